package race

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/servebench/servebench/internal/finding"
	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

var (
	// errDropped says that the contender has left the race. Its record has the reason.
	errDropped = errors.New("the contender is out of the race")
	errSpoiled = errors.New("the burst has to be repeated")
)

// resendDelay is the least time that TCP waits before it sends a dropped packet again.
const resendDelay = 200 * time.Millisecond

// Lane is one contender during one boot: its servers, and its connections to them.
type Lane struct {
	field  *Field
	boot   *Boot
	entry  *entry
	server runner.Server
	gen    generator.Generator
	users  []load.User
	// sent counts the requests of each route in this boot.
	sent    []int64
	strays  map[int]strays
	retired bool
	// loaded is its time under load in this boot.
	loaded time.Duration
	rest
}

// Name is the contender's.
func (l *Lane) Name() string { return l.entry.Name() }

// Contender is the plan that the lane runs.
func (l *Lane) Contender() study.Contender { return l.entry.Contender }

// OK says whether the contender is still in the race.
func (l *Lane) OK() bool { return l.entry.OK() }

// Inspect reads each tier's memory, descriptors and threads.
func (l *Lane) Inspect() []runner.TierUsage { return l.server.Usage(runner.Footprint) }

// GoApp says whether the app was built by Go.
func (l *Lane) GoApp() bool { return l.server.Info().GoApp }

// Drop takes the contender out of the race, as failed or invalid, and stops its
// processes so that they cannot disturb the others.
func (l *Lane) Drop(status, reason string) {
	if !l.OK() {
		return
	}
	// A death explains whatever else was seen.
	if err := l.server.Err(); errors.Is(err, runner.ErrLost) {
		l.field.noteLoss(err) // this ends the run, and is not the contender's fault
		return
	} else if err != nil {
		status, reason = record.StatusFailed, err.Error()
	}
	l.entry.drop(status, reason, l.server.Logs().Tail)
	l.retire()
	l.server.Stop()
}

func (l *Lane) checkAlive() {
	if err := l.server.Err(); err != nil {
		l.Drop(record.StatusFailed, err.Error())
	}
}

// config is the request, aimed at this lane.
func (l *Lane) config() (load.Config, error) {
	cfg, err := generator.RequestConfig(l.entry.topology.ClientRequest(), l.server.Info().URL)
	if ca := l.server.Info().CAPEM; ca != nil {
		cfg.CAPEM = ca
	}
	cfg.Replicas = l.server.Info().Replicas
	l.join(&cfg)
	return cfg, err
}

// open gives the lane a generator that checks every response against the reference.
func (l *Lane) open(ctx context.Context) error {
	f := l.field
	cfg, err := l.config()
	if err != nil {
		return err
	}
	cfg.Connections = f.Connections
	cfg.Threads = max(1, min(f.lab.Threads, cfg.Connections))
	cfg.CPUs, cfg.Portable = f.lab.GeneratorCPUs, f.portable()
	for i, asked := range cfg.Targets {
		expect := &cfg.Targets[i].Expect
		l.expect(i, expect)
		l.watchRedirects(i, asked, expect)
	}
	l.gen, err = f.lab.Source.Open(ctx, cfg)
	return err
}

// expect fills in what has been learned of a target's answer.
func (l *Lane) expect(target int, e *load.Expect) {
	if l.field.mixed() {
		l.entry.routes[target].apply(e)
	} else {
		l.entry.ref.Apply(e)
	}
}

func (l *Lane) closeGenerator() {
	if l.gen != nil {
		l.gen.Close()
		l.gen = nil
	}
}

// run sends one burst. Failed requests are the caller's to judge, and a tier's
// death gives errDropped. When ctx is cancelled the result has what ran so far.
func (l *Lane) run(ctx context.Context, burst load.Burst) (*generator.Result, error) {
	if l.field.lost != nil || !l.OK() {
		return nil, cmp.Or(l.field.lost, errDropped)
	}
	if l.gen == nil {
		if err := l.open(ctx); err != nil {
			return nil, l.refused(ctx, err)
		}
	}
	if burst.Duration > 0 {
		burst.Duration = max(burst.Duration, l.field.lab.Source.Info().MinBurst)
	}
	burst.Connections = cmp.Or(burst.Connections, l.entry.connections)
	burst, place := l.field.shaped(burst)
	result, err := l.gen.Run(ctx, burst)
	if result == nil || err != nil && ctx.Err() == nil {
		return nil, l.refused(ctx, err)
	}
	place.note(result.Requests)
	l.countSent(result.Targets)
	l.checkStrays(result.Targets)
	l.loaded += result.Duration
	l.noteOverflows(result)
	if l.checkAlive(); l.field.lost != nil || !l.OK() {
		return result, cmp.Or(l.field.lost, errDropped)
	}
	return result, err
}

// send is run, with an error for which spoiled is true if the burst says nothing about the server.
func (l *Lane) send(ctx context.Context, burst load.Burst) (*generator.Result, error) {
	machine := l.field.lab.Machine
	paused := machine.Paused()
	result, err := l.run(ctx, burst)
	switch {
	case err != nil:
		return nil, err
	case machine.Paused() > paused:
		return nil, l.field.notePause()
	case l.widensFor(ctx, &result.Result):
		// The body holds a clock or a counter that stood still until now, or data of a sort not seen before.
		l.closeGenerator()
		return nil, errSpoiled
	}
	return result, nil
}

// sendWhole is send, repeated while the burst is spoiled. It gives no result when
// the contender is out of the race, or with an error.
func (l *Lane) sendWhole(ctx context.Context, burst load.Burst) (*generator.Result, error) {
	return repeat(func() (*generator.Result, error) { return l.send(ctx, burst) })
}

func repeat[T any](try func() (*T, error)) (*T, error) {
	for {
		switch result, err := try(); {
		case err == nil:
			return result, nil
		case errors.Is(err, errDropped):
			return nil, nil
		case !spoiled(err):
			return nil, err
		}
	}
}

// untimed is sendWhole for load that does not count. A contender that answers none of it is out.
func (l *Lane) untimed(ctx context.Context, burst load.Burst) (*generator.Result, error) {
	r, err := l.sendWhole(ctx, burst)
	if r != nil && r.OK == 0 {
		l.DropFor(&r.Result)
		return nil, nil
	}
	return r, err
}

// spoiled says whether err only cost a burst.
func spoiled(err error) bool {
	var lost *generator.LostError
	return errors.Is(err, errSpoiled) || errors.As(err, &lost) && !errors.Is(err, generator.ErrNoGenerators)
}

// noteOverflows charges the lane with the listen queues' overflows since they
// were last read. The counter covers other programs too, and one of ours fails a
// request or makes one wait for a resend, so only such a burst is charged.
func (l *Lane) noteOverflows(r *generator.Result) {
	f := l.field
	if r.Failed > 0 || max(r.Latency.Max(), r.Duration-r.Steady.Duration) >= resendDelay {
		before := f.overflows
		f.overflows = f.lab.Machine.ListenOverflows()
		l.entry.Overflows += f.overflows - before
	}
}

// refused sorts a generator's error. One that is about this contender alone,
// such as a link that a driver does not speak, leaves the others racing.
func (l *Lane) refused(ctx context.Context, err error) error {
	var lost *generator.LostError
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, generator.ErrNoGenerators):
		return err
	case errors.As(err, &lost):
		l.field.Warnings.Add(warning.GeneratorLost.With(err))
		return err
	}
	l.Drop(record.StatusFailed, "could not be loaded: "+err.Error())
	return errDropped
}

// DropFor takes the contender out for its failed requests: as failed if it has
// stopped answering, and as invalid if it answers wrongly.
func (l *Lane) DropFor(r *load.Result) {
	// A dying process closes its sockets a moment before its exit is seen.
	l.field.lab.Machine.Sleep(100 * time.Millisecond)
	if r.OK == 0 && r.Errors[load.CauseStatus]+r.Errors[load.CauseBody]+r.Errors[load.CauseLogin] == 0 {
		l.Drop(record.StatusFailed, "stopped answering: "+finding.Failures(r, l.field.Group.Request.ExpectStatus))
		return
	}
	l.Drop(record.StatusInvalid, finding.Failures(r, l.field.Group.Request.ExpectStatus))
}
