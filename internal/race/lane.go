package race

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stack"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/load"
)

// ErrDropped is returned by Measure when the contender has left the race. Its
// record has the reason.
var ErrDropped = errors.New("the contender is out of the race")

// resendDelay is the least time that TCP waits before it sends a dropped packet again.
const resendDelay = 200 * time.Millisecond

// Lane is one contender during one boot: its servers, and its connections to them.
type Lane struct {
	field   *Field
	entry   *entry
	server  Server
	gen     generator.Generator
	retired bool
	// rested is the tiers' use at the end of the last burst, taken at restedAt.
	rested   []stack.TierUsage
	restedAt time.Time
}

// Name is the contender's.
func (l *Lane) Name() string { return l.entry.Name() }

// Contender is the plan that the lane runs.
func (l *Lane) Contender() study.Contender { return l.entry.Contender }

// OK says whether the contender is still in the race.
func (l *Lane) OK() bool { return l.entry.ok() }

// Inspect reads each tier's memory, descriptors and threads.
func (l *Lane) Inspect() []stack.TierUsage { return l.server.Inspect() }

// Drop takes the contender out of the race, as failed or invalid, and stops its
// processes so that they cannot disturb the others.
func (l *Lane) Drop(status, reason string) {
	if !l.OK() {
		return
	}
	// A death explains whatever else was seen.
	if err := l.server.Err(); err != nil {
		status, reason = record.StatusFailed, err.Error()
	}
	l.entry.drop(status, reason, l.server.LogTail(logLines))
	l.retire()
	l.server.Stop()
}

func (l *Lane) checkAlive() {
	if err := l.server.Err(); err != nil {
		l.Drop(record.StatusFailed, err.Error())
	}
}

// config is the group's request, aimed at this lane.
func (l *Lane) config() (load.Config, error) {
	request := l.field.group.Request
	if request.Path == "" {
		request.Path = pathOf(l.entry.App)
	}
	cfg, err := generator.RequestConfig(request, l.server.URL())
	if ca := l.server.CAPEM(); ca != nil {
		cfg.CAPEM = ca
	}
	return cfg, err
}

// pathOf is the path in an app's URL, if it has one. That of a unix socket's URL is the socket.
func pathOf(app study.App) string {
	u, err := url.Parse(app.URL)
	if err != nil || u.Host == "" {
		return ""
	}
	return u.RequestURI()
}

// open gives the lane a generator that checks every response against the reference.
func (l *Lane) open(ctx context.Context, connections int) error {
	l.closeGenerator()
	lab := l.field.lab
	cfg, err := l.config()
	if err != nil {
		return err
	}
	cfg.Connections = connections
	cfg.Threads = max(1, min(lab.Threads, connections))
	cfg.CPUs = lab.GeneratorCPUs
	l.entry.ref.apply(&cfg.Targets[0].Expect)
	l.gen, err = lab.Source.Open(ctx, cfg)
	return err
}

func (l *Lane) closeGenerator() {
	if l.gen != nil {
		l.gen.Close()
		l.gen = nil
	}
}

// Measure sends one burst and accounts for it. Failed requests are the caller's
// to judge; a tier's death gives ErrDropped, and a lost generator a
// *generator.LostError. When ctx is cancelled the sample has what ran so far.
func (l *Lane) Measure(ctx context.Context, burst load.Burst) (*Sample, error) {
	return l.measureAfter(ctx, 0, burst)
}

// Slice measures one slice as the race does: of the planned length, after its lead-in.
func (l *Lane) Slice(ctx context.Context) (*Sample, error) {
	return l.measureAfter(ctx, l.field.plan.leadIn, load.Burst{Duration: l.field.plan.slice})
}

func (l *Lane) measureAfter(ctx context.Context, leadIn time.Duration, burst load.Burst) (*Sample, error) {
	for l.OK() {
		s, err := l.measure(ctx, leadIn, burst)
		if err != nil {
			return s, err
		}
		l.checkAlive()
		if !l.OK() {
			break
		}
		if s.Errors[load.CauseBody] == 0 || !l.relearn(ctx) {
			return s, nil
		}
		// The body holds a clock or a counter that stood still until now.
		l.closeGenerator()
	}
	return nil, ErrDropped
}

func (l *Lane) measure(ctx context.Context, leadIn time.Duration, burst load.Burst) (*Sample, error) {
	f, machine := l.field, l.field.lab.Machine
	if l.gen == nil {
		if err := l.open(ctx, f.connections); err != nil {
			return nil, l.refused(ctx, err)
		}
	}
	burst.Duration = max(burst.Duration, f.lab.Source.Info().MinBurst)
	l.noteRest(l.server.Usage(), machine.Now())
	asked := machine.Now().Sub(f.began)
	overflows := machine.ListenOverflows()
	if f.reconnects() {
		defer l.gen.Disconnect()
	}
	if err := l.leadIn(ctx, leadIn); err != nil {
		return nil, l.refused(ctx, err)
	}

	before, began := l.server.Usage(), machine.Now()
	serverIdle, generatorIdle := f.lab.watchIdle(f.lab.ServerCPUs), f.lab.watchIdle(f.lab.GeneratorCPUs)
	result, err := l.gen.Run(ctx, burst)
	if result == nil || err != nil && ctx.Err() == nil {
		return nil, l.refused(ctx, err)
	}
	s := &Sample{Result: *result, At: began.Sub(f.began)}
	// The counter covers other programs too. An overflow of ours fails a request or makes one wait for a resend.
	if s.Failed > 0 || max(s.Latency.Max(), s.At-asked) >= resendDelay {
		s.Overflows = machine.ListenOverflows() - overflows
	}
	s.serverIdle, s.generatorIdle = serverIdle(), generatorIdle()
	drained, settled := l.settle()
	s.Tiers = usedSince(before, settled)
	// The lead-in put work off too, in proportion, and that was done during the slice.
	for i, deferred := range usedSince(drained, settled) {
		s.Tiers[i].CPU -= time.Duration(deferred.CPU.Seconds() * perSecond(float64(leadIn), s.Duration))
	}
	s.Span = max(s.Duration, time.Duration(float64(s.CPU())/f.lab.ServerCores))
	l.entry.tally.overflows += s.Overflows
	return s, err
}

// leadIn sends untimed load for d, since a server that has rested is slow until
// the caches hold it again. Where each slice has new connections it first uses
// every one, so that a proxy's upstream connections are made too.
func (l *Lane) leadIn(ctx context.Context, d time.Duration) error {
	f := l.field
	var bursts []load.Burst
	if f.reconnects() && f.group.Request.PerConnection != 1 && f.lab.Source.Info().MinBurst == 0 {
		bursts = append(bursts, load.Burst{Requests: int64(f.connections)})
	}
	if d > 0 {
		bursts = append(bursts, load.Burst{Duration: d})
	}
	for _, burst := range bursts {
		if _, err := l.gen.Run(ctx, burst); err != nil {
			return err
		}
		// A thread's CPU time shows once it has gone to sleep. A longer rest would undo the lead-in.
		f.lab.Machine.Sleep(200 * time.Microsecond)
	}
	return nil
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
		l.field.warn("generator-lost", fmt.Sprintf("%v. Its round was discarded, and the other generators went on.", err))
		return err
	}
	l.Drop(record.StatusFailed, "could not be loaded: "+err.Error())
	return ErrDropped
}

// Failures says what went wrong in r, and what to do about its most common cause.
func Failures(r *load.Result) string {
	causes := slices.Sorted(maps.Keys(r.Errors))
	causes = slices.DeleteFunc(causes, func(c load.Cause) bool { return r.Errors[c] == 0 })
	slices.SortStableFunc(causes, func(a, b load.Cause) int { return int(r.Errors[b] - r.Errors[a]) })
	if len(causes) == 0 {
		return "no request was answered"
	}
	counts := make([]string, len(causes))
	for i, cause := range causes {
		counts[i] = fmt.Sprintf("%s %d", cause, r.Errors[cause])
	}
	text := fmt.Sprintf("%d of %d requests failed (%s)", r.Failed, r.Requests, strings.Join(counts, ", "))
	if example := r.FirstError[causes[0]]; example != "" {
		text += ": " + example
	}
	return text + ". " + causes[0].Advice()
}

// DropFor takes the contender out for its failed requests: as failed if it has
// stopped answering, and as invalid if it answers wrongly.
func (l *Lane) DropFor(r *load.Result) {
	// A dying process closes its sockets a moment before its exit is seen.
	l.field.lab.Machine.Sleep(100 * time.Millisecond)
	if r.OK == 0 && r.Errors[load.CauseStatus]+r.Errors[load.CauseBody] == 0 {
		l.Drop(record.StatusFailed, "stopped answering: "+Failures(r))
		return
	}
	l.Drop(record.StatusInvalid, Failures(r))
}
