package race

import (
	"context"
	"math"
	"time"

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
)

func (f *Field) probes() bool {
	return f.lab.Gate != nil && f.mixed() && len(f.Group.Request.Traffic.Routes) > 1
}

// probe gives each route a few requests on every contender in turn, again and again for about that long.
func (b *Boot) probe(ctx context.Context, length time.Duration) error {
	f, machine := b.field, b.field.lab.Machine
	f.progress("timing each route")
	routes := len(f.Group.Request.Traffic.Routes)
	logs, rounds := map[*Lane][]float64{}, make([]float64, routes)
	for _, lane := range b.live() {
		logs[lane] = make([]float64, routes)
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
				logs[lane][route] += math.Log(d.Seconds())
			}
			rounds[route] += float64(min(1, len(times)))
		}
	}
	f.plan.sliced += machine.Now().Sub(began)
	for _, lane := range b.live() {
		alone := make([]time.Duration, routes)
		for route, sum := range logs[lane] {
			if rounds[route] > 0 {
				alone[route] = time.Duration(math.Exp(sum/rounds[route]) * float64(time.Second))
			}
		}
		lane.entry.Alone = append(lane.entry.Alone, alone)
	}
	return nil
}

// probeRoute sends every contender the very same requests, and gives the mean time of each. It counts for all or for none.
func (b *Boot) probeRoute(ctx context.Context, route int) (map[*Lane]time.Duration, error) {
	slowest := time.Microsecond
	for _, lane := range b.live() {
		slowest = max(slowest, lane.entry.routes[route].Latency())
	}
	burst := load.Burst{Route: route + 1, Connections: 1, Requests: int64(min(1+probeLength/slowest, mostProbed))}
	times, whole := map[*Lane]time.Duration{}, true
	err := b.field.together(b.Shuffled(), func(l *Lane) error {
		r, err := l.sendWhole(ctx, burst)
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
