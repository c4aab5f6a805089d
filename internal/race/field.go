package race

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools"
)

const (
	defaultConnections = 100
	// defaultTimeout is generous, since a closed loop queues its own requests.
	defaultTimeout = 5 * time.Second
	// spareFiles covers pipes, logs and event loops.
	spareFiles = 256
	// mostRestingConnections bounds the kernel memory held by resting contenders.
	mostRestingConnections = 10000
)

// Field is a group's contenders, and what is known of them across boots.
type Field struct {
	lab      *Lab
	group    study.Group
	entries  []*entry
	rng      *rand.Rand
	began    time.Time
	versions map[string]string
	warnings []record.Warning

	connections int
	plan        plan
	// booted counts the boots begun, and boots those that gave a number.
	booted, boots int
	// done and steps count slices and windows, weighted by their length.
	done, steps time.Duration
	rate        float64
	complete    bool
}

// entry is one contender across boots.
type entry struct {
	study.Contender
	status, reason string
	log            []string
	configs        map[string]string
	profile        string
	ref            *reference
	tally          tally
	open           openTally
}

func (e *entry) ok() bool { return e.status == record.StatusOK }

// drop takes a contender out of the race. The first reason stands.
func (e *entry) drop(status, reason string, log []string) {
	if e.ok() {
		e.status, e.reason, e.log = status, reason, log
	}
}

// Check refuses a group that the limit on open files cannot hold.
func (l *Lab) Check(g study.Group) error {
	// A proxy holds a client's connection and an upstream one for each.
	need := spareFiles + g.Connections
	if slices.ContainsFunc(g.Contenders, func(c study.Contender) bool { return c.Via.Proxy() != "" }) {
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
	f := &Field{
		lab: l, group: g, connections: g.Connections, began: l.Machine.Now(), versions: map[string]string{},
		rng: rand.New(rand.NewPCG(uint64(l.Method.Seed), stream.Sum64())),
	}
	for _, c := range g.Contenders {
		e := &entry{Contender: c, status: record.StatusOK}
		f.entries = append(f.entries, e)
		var missing *tools.MissingError
		switch err := l.Starter.Prepare(ctx, c); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case errors.As(err, &missing):
			e.drop(record.StatusSkipped, err.Error(), nil)
		case err != nil:
			f.failStart(e, err)
		}
	}
	return f, nil
}

// Connections is the group's connections. Where the study left them open, the
// first boot chooses.
func (f *Field) Connections() int { return f.connections }

// live lists the contenders that are still in the race.
func (f *Field) live() []*entry {
	return slices.DeleteFunc(slices.Clone(f.entries), func(e *entry) bool { return !e.ok() })
}

// reconnects says whether connections are opened for each slice, since all
// contenders' together would be too many.
func (f *Field) reconnects() bool {
	open := f.connections * len(f.entries)
	return open > mostRestingConnections || f.lab.OpenFiles > 0 && open+spareFiles > f.lab.OpenFiles
}

// warn adds a warning, or adds the contenders to an equal one.
func (f *Field) warn(code, message string, contenders ...string) {
	f.warnings = addWarning(f.warnings, code, message, contenders...)
}

func addWarning(list []record.Warning, code, message string, contenders ...string) []record.Warning {
	i := slices.IndexFunc(list, func(w record.Warning) bool { return w.Code == code && w.Message == message })
	if i < 0 {
		return append(list, record.Warning{Code: code, Message: message, Contenders: contenders})
	}
	for _, name := range contenders {
		if !slices.Contains(list[i].Contenders, name) {
			list[i].Contenders = append(slices.Clone(list[i].Contenders), name)
		}
	}
	return list
}

func (f *Field) progress(activity string) {
	if f.lab.Progress == nil {
		return
	}
	if f.steps == 0 {
		f.lab.Progress(activity, 0)
		return
	}
	f.lab.Progress(fmt.Sprintf("boot %d of %d: %s", f.booted, f.plan.boots, activity), float64(f.done)/float64(f.steps))
}
