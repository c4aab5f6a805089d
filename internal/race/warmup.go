package race

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/load"
)

const (
	// warmBurst is the shortest burst of a warm-up, and warmRequests the fewest
	// requests from which its speed is read.
	warmBurst    = 50 * time.Millisecond
	warmRequests = 30
	// quotaBurst is that under a quota: three of its periods, in each of which the app may run and then stand still.
	quotaBurst = 300 * time.Millisecond
	// shortestWarmup opens the connections, and lets a heap reach its size.
	shortestWarmup = 100 * time.Millisecond
	// youngRequests for each server CPU take a forked worker past copying its parent's pages and
	// its first full collection. They cost Django about 5% more, which is too little to see in one warm-up.
	youngRequests = 500
	// briefWarmup is one so short that a change in the machine's speed may be all that asked for it.
	briefWarmup = 3 * time.Second
	// compilerPace is how often a JIT's threads are read, which takes milliseconds.
	compilerPace = 500 * time.Millisecond
)

// warmUp loads each contender in turn, without a break.
func (b *Boot) warmUp(ctx context.Context) error {
	f := b.field
	lengths := f.warmups()
	return each(b.Shuffled(), func(l *Lane) (err error) {
		switch {
		case f.Method.Warmup > 0:
			err = l.warm(ctx, f.Method.Warmup, func(*judge.Warming) bool { return false })
		case f.Booted == 1:
			err = l.warmUntilSteady(ctx)
		default:
			err = l.warmAgain(ctx, lengths[l.entry])
		}
		if err == nil && l.OK() {
			l.restAfterWarmup(ctx)
		}
		return err
	})
}

// warmups has each contender's warm-up in the boots after the first. Those on one
// via that need about as much get the same, so that the chance of what the first
// boot saw cannot favour one of two builds in every later boot.
func (f *Field) warmups() map[*entry]time.Duration {
	lengths := map[*entry]time.Duration{}
	for _, e := range f.running() {
		lengths[e] = max(f.Method.Warmup, e.warmFor)
		for _, other := range f.running() {
			if other.Way() == e.Way() && other.warmFor <= max(4*e.warmFor, briefWarmup) {
				lengths[e] = max(lengths[e], other.warmFor)
			}
		}
	}
	return lengths
}

// warmUntilSteady finds out, in the first boot, how much warm-up a contender needs.
func (l *Lane) warmUntilSteady(ctx context.Context) error {
	earlier := l.loaded
	e := l.entry
	settled := func(w *judge.Warming) bool { return w.Settled() && w.Elapsed >= e.leastWarmup }
	if err := l.warm(ctx, l.field.WarmupLimit, settled); err != nil || !l.OK() {
		return err
	}
	e.warmFor = shortestWarmup
	if w := e.Warmups[0]; w.Steady {
		e.warmFor = min(max(l.enough(earlier+w.Needed()), e.leastWarmup/2), l.field.WarmupLimit)
	}
	return nil
}

// lengthenWarmups asks twice the load that an audit's boot had for each contender
// that it made faster, and says whether there is one that could get more.
func (f *Field) lengthenWarmups() (lengthened bool) {
	for _, e := range f.running() {
		if f.Outgrown(e.Entry) && e.Warmups[0].Steady && e.Warmups[0].Elapsed < f.WarmupLimit {
			e.leastWarmup, lengthened = 2*(e.Warmups[len(e.Warmups)-1].Elapsed+f.plan.audit), true
		}
	}
	return lengthened
}

// enough adds a quarter to the load after which a speed was reached, for a boot on a slower machine.
// It also covers a process's youth, as far as the first warm-up did.
func (l *Lane) enough(reached time.Duration) time.Duration {
	first := l.entry.Warmups[0]
	youth := min(youngRequests*l.field.lab.ServerCores/first.Speed(), first.Elapsed.Seconds(), briefWarmup.Seconds())
	return max(shortestWarmup, reached*5/4, time.Duration(youth*float64(time.Second)))
}

func (l *Lane) warmAgain(ctx context.Context, length time.Duration) error {
	e := l.entry
	first := e.Warmups[0]
	return l.warm(ctx, l.field.WarmupLimit, func(w *judge.Warming) bool {
		if (e.warmFor <= briefWarmup || !first.GainedMuch()) && w.Matches(first) {
			e.warmFor = min(e.warmFor, l.enough(w.Elapsed))
		}
		return w.Elapsed >= length+max(0, w.Yielded-first.Yielded) && (!w.Compiling() || !first.Steady)
	})
}

// warm sends one burst after another until done says so, or limit is reached.
//
// A JIT's threads share the CPU with one for each request under way, so an automatic
// warm-up keeps to one request a core while they have a backlog. On one core
// Spring Boot is then compiled in a third of the time that it takes at 16 connections.
func (l *Lane) warm(ctx context.Context, limit time.Duration, done func(*judge.Warming) bool) error {
	w := judge.Warming{Limit: limit}
	var compilerRead time.Duration
	awaited := l.field.Method.Warmup == 0 && (l.field.Booted == 1 || l.entry.Warmups[0].Steady)
	mayYield := awaited && !l.field.lab.Source.Info().Driver
	activity := "warming up " + l.Name()
	l.field.progress(activity)
	// A JIT can take no more of the time than the quota grants.
	shortest, granted := warmBurst, 1.0
	if limits := l.entry.Limits; limits.CPU > 0 {
		shortest, granted = quotaBurst, min(1, limits.Cores())
	}
	for length := shortest; !w.Steady && w.Elapsed < limit; {
		burst, light := load.Burst{Duration: min(length, limit-w.Elapsed)}, mayYield && w.ShouldYield()
		if light {
			burst.Connections = int(math.Ceil(l.field.lab.ServerCores))
		}
		r, err := l.untimed(ctx, burst)
		if r == nil {
			return err
		}
		if light {
			w.AddLight(r.Duration)
		} else {
			w.Add(r.RPS(), r.Duration)
		}
		if (l.entry.compiles || l.field.Booted == 1) && w.Elapsed >= compilerRead {
			cpu, engines := time.Duration(0), 0
			for _, tier := range l.server.Usage(runner.Compilers) {
				cpu, engines = cpu+tier.Compiling, engines+tier.JavaScript
			}
			w.NoteCompilers(time.Duration(float64(cpu)/granted), engines)
			l.entry.compiles, compilerRead = l.entry.compiles || cpu > 0 || engines > 0, w.Elapsed+compilerPace
		}
		w.Steady = !light && done(&w)
		length = max(shortest, w.Elapsed/100, 4*r.Latency.Mean(), min(time.Second, warmRequests*r.Duration/time.Duration(r.OK)))
		if w.Elapsed >= time.Second {
			l.field.progress(fmt.Sprintf("%s: %s a second after %s", activity, format.Rate(r.RPS()), format.Duration(w.Elapsed.Truncate(time.Second))))
		}
	}
	w.Steady = w.Steady || !w.StillImproving()
	l.entry.Warmups = append(l.entry.Warmups, w)
	l.hangUp()
	return nil
}
