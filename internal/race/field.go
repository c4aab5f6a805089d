package race

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/answer"
	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

const (
	// defaultTimeout is generous, since a closed loop queues its own requests.
	defaultTimeout = 5 * time.Second
	// spareFiles covers pipes, logs and event loops.
	spareFiles = 256
	// mostRestingConnections bounds the kernel memory held by resting contenders.
	mostRestingConnections = 10000
	// mostPauses is how many bursts a suspended servebench sends again before it gives up.
	mostPauses = 50
)

// Field is a group's contenders, and what is known of them across boots.
type Field struct {
	judge.Evidence
	lab      *Lab
	entries  []*entry
	rng      *rand.Rand
	began    time.Time
	versions map[string]string
	secrets  record.Secrets

	plan plan
	// startTime is how long the latest boot took to start and answer.
	startTime time.Duration
	// waitsForRest says that some contender works on after its slices, so that everyone's is followed by a wait.
	waitsForRest bool
	// overflows is the latest reading of the listen queues' counter.
	overflows int64
	pauses    int
	// lost is why nothing more can be measured, where that is no contender's fault.
	lost error

	// cursors are its places in a mix, and holding keeps the last of them still.
	cursors cursors
	holding bool
	// users is how many log in whatever the connections.
	users int
}

// Check refuses a group that the limit on open files cannot hold.
func (l *Lab) Check(g study.Group) error {
	// A proxy holds a client's connection and an upstream one for each.
	need := spareFiles + g.Connections
	if slices.ContainsFunc(g.Contenders, func(c study.Contender) bool { return c.Via.Kind != study.Direct }) {
		need += g.Connections
	}
	if l.OpenFiles > 0 && need > l.OpenFiles {
		return fmt.Errorf("%d connections need %d open files, and the limit is %d; raise it with 'ulimit -n %d', or lower -c",
			g.Connections, need, l.OpenFiles, need)
	}
	return nil
}

// Field prepares a group's contenders. Those that lack a tool or do not build
// are set aside; an error means that the group cannot run at all.
func (l *Lab) Field(ctx context.Context, g study.Group) (*Field, error) {
	if err := l.Check(g); err != nil {
		return nil, err
	}
	if g.Request.Timeout == 0 {
		g.Request.Timeout = defaultTimeout
	}
	// Each group has its own stream, so that a resumed study draws the same order.
	stream := fnv.New64a()
	stream.Write([]byte(g.Name))
	budget := g.TimeUnderLoad()
	f := &Field{
		Evidence: judge.Evidence{
			Group: g, Method: l.Method, Gate: l.Gate, Connections: g.Connections,
			Budget: budget, WarmupLimit: l.Method.WarmupLimit(budget), Looks: judge.Looks(budget, l.Method.MaxBudget),
			Machine: judge.Machine{ServerCores: l.ServerCores, SharedCPU: l.SharedCPU, Quota: l.Quota, Remote: l.Source.Info().Remote},
		},
		lab: l, began: l.Machine.Now(), versions: map[string]string{}, overflows: l.Machine.ListenOverflows(),
		cursors: newCursors(), secrets: record.SecretsOf(g, l.Secrets), rng: rand.New(rand.NewPCG(uint64(l.Method.Seed), stream.Sum64())),
	}
	for _, c := range g.Contenders {
		e := newEntry(l.Resolve(g, c))
		f.entries, f.Entries = append(f.entries, e), append(f.Entries, e.Entry)
		if cores := c.Limits.Cores(); cores > l.ServerCores {
			f.Warnings.Add(warning.LimitsOverCPUs.With(cores, l.ServerCores), c.Name())
		}
		var missing *tools.MissingError
		switch err := l.Runner.Prepare(ctx, e.topology); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.As(err, &missing):
			e.drop(record.StatusSkipped, err.Error(), nil)
		case err != nil:
			f.failStart(e, err)
		}
	}
	f.noteUnlike()
	return f, nil
}

// running lists the contenders that the next boot starts.
func (f *Field) running() []*entry {
	return slices.DeleteFunc(slices.Clone(f.entries), func(e *entry) bool { return !e.OK() || e.beaten })
}

// portable says that some contender needs that engine. It costs more and reads later than epoll, so then all get it.
func (f *Field) portable() bool {
	return slices.ContainsFunc(f.entries, func(e *entry) bool {
		return e.Record.Status != record.StatusSkipped && (e.topology.HTTP2 || e.topology.FrontTLS())
	})
}

// reconnects says whether connections are opened for each slice, since all
// contenders' together would be too many.
func (f *Field) reconnects() bool {
	open := f.Connections * len(f.entries)
	return open > mostRestingConnections || f.lab.OpenFiles > 0 && open+spareFiles > f.lab.OpenFiles
}

// noteLoss keeps an error that ends the run.
func (f *Field) noteLoss(err error) {
	if errors.Is(err, runner.ErrLost) && !errors.Is(f.lost, runner.ErrLost) || errors.Is(err, generator.ErrNoGenerators) && f.lost == nil {
		f.lost = err
	}
}

// Cause is why a run that has ended with err did so. A lost cluster takes the generators with it, and may first be seen when a boot is stopped.
func (f *Field) Cause(err error) error {
	if errors.Is(err, generator.ErrNoGenerators) {
		return cmp.Or(f.lost, err)
	}
	return cmp.Or(err, f.lost)
}

// fetch sends one request, on a connection of its own.
func (f *Field) fetch(ctx context.Context, cfg load.Config) (*load.Response, error) {
	response, err := f.lab.Fetch(ctx, cfg)
	f.noteLoss(err)
	return response, err
}

// notePause returns the error for a burst during which this process was suspended.
func (f *Field) notePause() error {
	if f.pauses++; f.pauses > mostPauses {
		return fmt.Errorf("servebench was suspended under load %d times, so it cannot measure; run it where nothing pauses it", f.pauses)
	}
	f.Warnings.Add(warning.Paused)
	return errSpoiled
}

func (f *Field) progress(activity string) {
	switch {
	case f.lab.Progress == nil:
	case f.plan.lastBoot == 0:
		f.lab.Progress(activity, 0)
	default:
		last := max(f.plan.lastBoot, f.Booted)
		f.lab.Progress(fmt.Sprintf("boot %d of %d: %s", f.Booted, last, activity), float64(f.Booted-1)/float64(last))
	}
}

// entry is one contender across boots.
type entry struct {
	*judge.Entry
	topology topology.Topology
	// It has ref for one request, and routes for a mix. latency is that of a request with no other under way.
	ref     *answer.Reference
	routes  []*route
	latency time.Duration
	// probed has the requests by which its routes were timed alone.
	probed load.Result
	// difference is that of its routes from those of comparedWith.
	comparedWith *entry
	difference   answer.Difference
	// warmFor is the warm-up that it needs in the boots after the first, and
	// leastWarmup what an earlier race showed the first to need.
	warmFor, leastWarmup time.Duration
	// connections is its own number of those, or 0 for the field's.
	connections int
	// compiles says that it has a JIT that the runner knows.
	compiles bool
	// background is the cores that it uses whatever the load.
	background float64
	// beaten says that it rests for the remaining boots.
	beaten  bool
	lastLog []string
}

func newEntry(t topology.Topology) *entry {
	e := &entry{Entry: &judge.Entry{Contender: t.Contender}, topology: t}
	e.Record = record.Contender{Name: t.Name(), App: t.App.Name, Via: t.Via.Name, Limits: t.Limits, Status: record.StatusOK}
	for _, tier := range t.Tiers {
		e.Record.Path = append(e.Record.Path, record.Hop{Tier: tier.Name, Program: tier.Program, Link: tier.Link})
	}
	e.Record.Path[0].HTTP2 = t.HTTP2
	return e
}

// drop takes a contender out of the race. The first reason stands.
func (e *entry) drop(status, reason string, log []string) {
	if e.OK() {
		e.Record.Status, e.Record.Reason, e.Record.Log = status, reason, log
	}
}
