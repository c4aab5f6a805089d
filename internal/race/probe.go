package race

import (
	"context"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/load"
)

// This file times each route with nothing else in flight. Under a saturated mix all
// routes wait in the same queues, so there one that got slower slows them all.

const (
	// probeShare of a gate's time for slices goes to this.
	probeShare = 3
	// probeLength is long beside waking up, and short beside the machine's changes of speed.
	probeLength = 2 * time.Millisecond
	mostProbed  = 32
	// Writes count as level within one part in so many, which is small beside any margin.
	levelWithin = 100
)

func (f *Field) probes() bool {
	return f.lab.Gate != nil && f.mixed() && len(f.Group.Request.Traffic.Routes) > 1
}

// probe gives each route a few requests on every contender in turn, again and again for about that long.
func (b *Boot) probe(ctx context.Context, length time.Duration) error {
	f, machine := b.field, b.field.lab.Machine
	if err := b.levelWrites(ctx); err != nil {
		return err
	}
	f.progress("timing each route")
	routes := len(f.Group.Request.Traffic.Routes)
	sums, rounds := map[*Lane][]time.Duration{}, make([]time.Duration, routes)
	for _, lane := range b.live() {
		sums[lane] = make([]time.Duration, routes)
		defer lane.hangUp()
	}
	began := machine.Now()
	for first := true; len(b.live()) > 0 && (first || machine.Now().Sub(began) < length); first = false {
		for _, route := range f.rng.Perm(routes) {
			times, err := b.probeRoute(ctx, route)
			if err != nil {
				return err
			}
			for lane, d := range times {
				sums[lane][route] += d
			}
			rounds[route] += time.Duration(min(1, len(times)))
		}
	}
	f.plan.sliced += machine.Now().Sub(began)
	for _, lane := range b.live() {
		// The mean, since a route that is far slower for a few values has got slower.
		for route := range routes {
			sums[lane][route] /= max(1, rounds[route])
		}
		lane.entry.Alone = append(lane.entry.Alone, sums[lane])
	}
	return nil
}

// probeRoute sends every contender the very same requests, and gives the mean time of each. It counts for all or for none.
func (b *Boot) probeRoute(ctx context.Context, route int) (map[*Lane]time.Duration, error) {
	slowest := time.Microsecond
	for _, lane := range b.live() {
		slowest = max(slowest, lane.entry.routes[route].Latency())
	}
	burst := load.Burst{Routes: []int{route}, User: b.field.rng.IntN(b.field.Connections), Connections: 1, Requests: int64(min(1+probeLength/slowest, mostProbed))}
	times, whole := map[*Lane]time.Duration{}, true
	err := b.field.together(b.Shuffled(), func(l *Lane) error {
		r, err := l.sendWhole(ctx, burst)
		if r != nil {
			l.entry.probed.Append(&r.Result)
			l.refill(r.Duration)
		}
		if whole = whole && r != nil && r.Failed == 0; whole {
			times[l] = max(r.Latency.Mean(), 1)
		}
		return err
	})
	if !whole {
		return nil, err
	}
	return times, err
}

// refill waits until the quota has earned what one request at a time can have used, or a pause would be put down to some route.
func (l *Lane) refill(used time.Duration) {
	if quota := l.entry.Limits.CPU; quota > 0 && quota < 1 {
		l.field.lab.Machine.Sleep(time.Duration(float64(used) * (1/quota - 1)))
	}
}

func (l *Lane) countSent(targets []load.TargetResult) {
	for i, t := range targets {
		if i == len(l.sent) {
			l.sent = append(l.sent, 0)
		}
		l.sent[i] += t.Requests
	}
}

// levelWrites sends each contender the writes that it is behind by. Load goes by time, so a faster
// build has stored more, and its lists would take longer for that. A store may outlive a boot, so a boot also ends with this.
// They go as mixed as ever, since one may undo another.
func (b *Boot) levelWrites(ctx context.Context) error {
	var writes []int
	for route, t := range b.field.Group.Request.Traffic.Workload().Routes {
		if !reads(t) {
			writes = append(writes, route)
		}
	}
	written := func(l *Lane) (n int64) {
		for _, route := range writes {
			n += l.sent[route]
		}
		return n
	}
	lanes := slices.DeleteFunc(b.live(), func(l *Lane) bool { return len(l.sent) == 0 })
	var most int64
	for _, l := range lanes {
		most = max(most, written(l))
	}
	for _, l := range lanes {
		if most-written(l) <= most/levelWithin {
			continue
		}
		if _, err := l.sendWhole(ctx, load.Burst{Routes: writes, Requests: most - written(l), Duration: max(time.Second, 2*l.loaded)}); err != nil {
			return err
		}
		if most-written(l) > most/levelWithin {
			l.entry.Record.WritesBehind = true
		}
		if l.OK() {
			l.awaitRest(ctx, judge.FineSlice)
		}
	}
	return nil
}
