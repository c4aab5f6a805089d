package generator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/servebench/servebench/load"
)

// ErrStalled is inside the LostError of a burst that an agent spoiled by pausing.
// Run returns the spoiled Result with it. The agent is kept, unless it has
// spoiled three bursts in a row.
var ErrStalled = errors.New("stalled")

// A pause shorter than this, or than a tenth of the burst, is ordinary noise.
const stallFloor = 250 * time.Millisecond

func (t *team) Run(ctx context.Context, burst load.Burst) (*Result, error) {
	if err := t.source.loss(); err != nil {
		return nil, err
	}
	changed, err := t.regroup(ctx)
	if changed && err == nil {
		// A server that refuses shows in the burst's own errors.
		_ = t.tellAll(ctx, opConnect)
	}
	if err != nil {
		return nil, err
	}
	replies, err := t.runTogether(ctx, burst)
	if lost := t.source.loss(); lost != nil {
		return nil, lost
	}
	if err != nil {
		return nil, err
	}
	result := t.merge(replies)
	if ctx.Err() != nil {
		return result, ctx.Err()
	}
	return result, t.findStall(replies, result.Duration)
}

// runTogether names a moment that the farthest agent can still make, and gives
// it to each on its own clock.
func (t *team) runTogether(ctx context.Context, burst load.Burst) ([]reply, error) {
	parts := split(burst, t.config.Connections, t.streams(), len(t.members))
	var farthest time.Duration
	for _, l := range t.members {
		farthest = max(farthest, l.clock().roundTrip)
	}
	start := time.Since(epoch) + farthest + 2*time.Millisecond

	// One failure spoils the burst, so the others need not finish it.
	shared, abort := context.WithCancel(ctx)
	defer abort()
	emit, drain := relay(burst.OnSecond)
	defer drain()
	progress := &secondMerger{parts: len(parts), emit: emit, waiting: map[time.Duration]*partialSecond{}}
	replies := make([]reply, len(parts))
	errs := inParallel(len(parts), func(i int) (err error) {
		l := t.members[i]
		o := order{Op: opRun, Generator: t.id, Burst: &parts[i], Progress: burst.OnSecond != nil}
		o.At = start + l.clock().offset + stagger(burst.Rate, i)
		if replies[i], err = l.do(shared, o, progress.add); err == nil && replies[i].Error != "" && shared.Err() == nil {
			err = l.complaint(replies[i])
		}
		if err != nil {
			abort()
		}
		return err
	})
	return replies, cmp.Or(errs...)
}

// relay has see called on a goroutine of its own, until drain returns. On that of a link it could not wait for a reply, as a fetch does.
func relay(see func(load.Second)) (emit func(load.Second), drain func()) {
	if see == nil {
		return nil, func() {}
	}
	// This many are minutes of a soak's shortest steps.
	const behind = 4096
	seconds, ended, drained := make(chan load.Second, behind), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(drained)
		for {
			select {
			case s := <-seconds:
				see(s)
			case <-ended:
				for range len(seconds) {
					see(<-seconds)
				}
				return
			}
		}
	}()
	return func(s load.Second) { seconds <- s }, func() { close(ended); <-drained }
}

// stagger lets the agents of an open loop take turns, as one generator's sends would.
func stagger(rate float64, i int) time.Duration {
	if rate == 0 {
		return 0
	}
	return time.Duration(min(float64(i)/rate, 0.02) * float64(time.Second))
}

// split shares a burst among at most n agents that hold the given connections between them.
func split(burst load.Burst, connections, streams, n int) []load.Burst {
	used := connections
	if burst.Connections > 0 {
		used = min(used, burst.Connections)
	}
	// A share of 0 would mean no limit, so an agent with nothing to do is left out.
	active := min(n, sockets(used, streams))
	if burst.Requests > 0 {
		active = int(min(int64(active), burst.Requests))
	}
	parts := make([]load.Burst, active)
	for i := range parts {
		parts[i] = burst
		parts[i].Connections = shareWhole(used, streams, n, i)
		parts[i].Requests = share(burst.Requests, active, i)
		parts[i].Rate = burst.Rate / float64(active)
		parts[i].RateEnd = burst.RateEnd / float64(active)
		// Each has arrivals of its own, and 0 stays 0.
		parts[i].Seed = burst.Seed * int64(2*i+1)
	}
	return parts
}

// merge adds the agents' counts and histograms. The duration runs from the
// first start to the last end, so that a late start cannot raise the rate.
func (t *team) merge(replies []reply) *Result {
	merged := &Result{}
	earliest, latest := replies[0].Late, replies[0].Late
	var end time.Duration
	for i, r := range replies {
		if r.Result == nil {
			continue
		}
		merged.Merge(r.Result)
		merged.Generators = append(merged.Generators, alone(t.members[i].name, r.Result).Generators...)
		earliest, latest, end = min(earliest, r.Late), max(latest, r.Late), max(end, r.Late+r.Result.Duration)
	}
	merged.Duration = max(0, end-earliest)
	if merged.Steady.Duration > 0 {
		merged.Steady.Duration += latest - earliest
	}
	return merged
}

func (t *team) findStall(replies []reply, duration time.Duration) error {
	var found error
	for i, r := range replies {
		var stall error
		if pause := max(r.Late, r.Pause); pause > max(stallFloor, duration/10) {
			stall = fmt.Errorf("%w for %v", ErrStalled, pause.Round(time.Millisecond))
			found = &LostError{Generator: t.members[i].name, Err: stall}
		}
		t.members[i].noteStall(stall)
	}
	return cmp.Or(t.source.loss(), found)
}

// secondMerger passes a second on once every agent has reported it.
type secondMerger struct {
	parts int
	emit  func(load.Second)

	mu      sync.Mutex
	waiting map[time.Duration]*partialSecond
}

type partialSecond struct {
	load.Second
	heard int
}

func (m *secondMerger) add(s load.Second) {
	m.mu.Lock()
	defer m.mu.Unlock()
	key := s.Start
	sum := m.waiting[key]
	if sum == nil {
		sum = &partialSecond{Second: load.Second{Start: s.Start, Latency: load.NewHistogram()}}
		m.waiting[key] = sum
		// An agent that has sent its share of a count reports no more seconds.
		delete(m.waiting, key-60*s.Width)
	}
	sum.Width, sum.OK, sum.Failed = max(sum.Width, s.Width), sum.OK+s.OK, sum.Failed+s.Failed
	sum.Latency.Merge(s.Latency)
	sum.Refused, sum.Failures = cmp.Or(sum.Refused, s.Refused), sum.Failures.Plus(s.Failures)
	if sum.heard++; sum.heard == m.parts {
		delete(m.waiting, key)
		m.emit(sum.Second)
	}
}
