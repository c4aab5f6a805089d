package race

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/load"
)

const (
	// connectionStep is the factor between the numbers of connections that are
	// tried. A coarse one makes the same choice from run to run.
	connectionStep = 4
	// worthwhile is the gain in throughput for which the next step is taken.
	worthwhile = 1.1
	// quick is a latency, with connecting, at which a server empties a short queue
	// while the generator is being woken. Such servers skip the first step.
	quick = time.Millisecond
	// batchingEnds is the latency beyond which a busy server gains nothing by finding more requests waiting.
	batchingEnds = 5 * time.Millisecond
)

// mostConnections is the most that a race chooses. A proxy's workers get
// connections by a hash, and need some dozens each to be evenly busy.
func (l *Lab) mostConnections() int {
	return l.withinOpenFiles(max(100, 32*int(math.Ceil(l.ServerCores))))
}

// mostFor leaves room for the group's streams.
func (l *Lab) mostFor(g study.Group) int { return max(l.mostConnections(), l.leastFor(g)) }

// leastFor is the requests in flight that give every generator a connection, and every replica several.
func (l *Lab) leastFor(g study.Group) int {
	connections := l.Source.Info().Agents
	for _, c := range g.Contenders {
		if c.Limits.Copies() > 1 {
			connections = max(connections, connectionStep*c.Limits.Copies())
		}
	}
	return max(l.withinOpenFiles(connections*max(1, g.Request.Streams)), l.leastForStreams(g))
}

// leastForStreams gives every worker of a proxy some HTTP/2 connections, since each stays with one worker.
func (l *Lab) leastForStreams(g study.Group) int {
	workers := l.Workers
	for _, c := range g.Contenders {
		workers = max(workers, c.Via.Settings.Workers)
	}
	switch {
	case g.Request.Streams < 2:
		return 1
	case workers < 2:
		return g.Request.Streams
	}
	return l.withinOpenFiles(g.Request.Streams * connectionStep * workers)
}

func (l *Lab) withinOpenFiles(connections int) int {
	if l.OpenFiles == 0 {
		return connections
	}
	return max(1, min(connections, (l.OpenFiles-spareFiles)/2))
}

// calibrate warms the first boot up, and from what it sees chooses the
// connections and the length of a slice.
func (b *Boot) calibrate(ctx context.Context) error {
	f := b.field
	if err := b.warmFirst(ctx); err != nil {
		return err
	}
	f.SliceNeeded = finestSlice
	err := each(b.Shuffled(), func(l *Lane) error {
		need, err := l.sliceNeeded(ctx)
		if f.SliceNeeded = max(f.SliceNeeded, need); err != nil {
			return err
		}
		return l.checkLink(ctx)
	})
	f.divideBudget()
	for _, lane := range b.live() {
		lane.noteUncompressed()
		lane.noteFewConnections()
	}
	return err
}

// warmFirst is the first boot's warm-up, at the connections that it chooses.
func (b *Boot) warmFirst(ctx context.Context) error {
	if err := b.chooseConnections(ctx); err != nil {
		return err
	}
	if err := b.warmUp(ctx); err != nil {
		return err
	}
	// A warm JIT may want more connections than a cold one, and so may a server whose workers have all started.
	if b.field.lab.within != nil || slices.ContainsFunc(b.live(), func(l *Lane) bool { return l.entry.compiles || l.entry.Warmups[0].GainedMuch() }) {
		return b.chooseConnections(ctx)
	}
	return nil
}

// chooseConnections takes just enough to saturate every contender, unless the user has chosen.
func (b *Boot) chooseConnections(ctx context.Context) error {
	f := b.field
	if f.lab.within != nil {
		return b.chooseOwnConnections(ctx)
	}
	if f.Group.Connections > 0 {
		return nil
	}
	most := f.lab.mostFor(f.Group)
	chosen := connectionStep * int(math.Ceil(f.lab.ServerCores))
	if !slices.ContainsFunc(b.live(), (*Lane).slow) {
		chosen *= connectionStep
	}
	chosen = min(max(chosen, f.lab.leastFor(f.Group)), most)
	for _, lane := range b.live() {
		// A server that takes one request at a time must get through them all before a timeout.
		chosen = max(1, min(chosen, int(f.Group.Request.Timeout/2/max(1, lane.entry.latency))))
	}
	b.SetConnections(most)
	b.logInUpTo(ctx, chosen)
	defer func() { b.SetConnections(chosen); b.logInUpTo(ctx, chosen) }()
	for wanted := true; wanted && chosen < most; {
		more := min(connectionStep*chosen, most)
		f.progress(fmt.Sprintf("trying %d connections", more))
		wanted = false
		for _, lane := range b.live() {
			gains, err := lane.gainsBy(ctx, chosen, more)
			if lane.hangUp(); err != nil {
				return err
			}
			if gains {
				wanted, chosen = true, more
				break
			}
		}
	}
	return nil
}

// slow says that a lane is not quick. Its first responses were a cold app's, so its warm-up counts too.
func (l *Lane) slow() bool {
	warm := l.entry.Warmups
	return l.entry.latency > quick && (len(warm) == 0 || warm[0].Speed()*quick.Seconds() < l.field.lab.ServerCores)
}

// gainsBy says whether more connections raise the lane's throughput. The two
// numbers take turns, so that neither the machine's speed nor a warm-up decides.
func (l *Lane) gainsBy(ctx context.Context, few, more int) (bool, error) {
	f := l.field
	turns := 4
	if f.lab.Source.Info().Driver {
		turns = 1
	}
	l.logInUpTo(ctx, few)
	l.server.Usage(runner.CPUOnly)
	l.used()
	// The first burst gives the latency, by which the others are sized.
	r, err := l.untimed(ctx, load.Burst{Duration: judge.FineSlice, Connections: few})
	if r == nil {
		return false, err
	}
	cpu, _ := l.used()
	latency := r.Latency.Mean()
	queued := latency * time.Duration(more) / time.Duration(few)
	full := cpu.Seconds() > 0.9*f.lab.ServerCores*r.Duration.Seconds()
	if full && latency > batchingEnds || queued > f.Group.Request.Timeout/2 && latency > l.entry.latency*3/2 {
		return false, nil
	}
	l.logInUpTo(ctx, more)
	var sums [2]load.Result
	for turn := range turns + 1 {
		for i, n := range []int{few, more} {
			r, err := l.untimed(ctx, load.Burst{Duration: max(judge.FineSlice, min(3*latency, warmBurst)), Connections: n})
			if r == nil || r.Starved > 0 {
				return false, err
			}
			// The first turn opens connections, which is not what is asked about, unless every burst does.
			if turn > 0 || turns == 1 {
				sums[i].Append(&r.Result)
			}
		}
		if turns == 1 || sums[1].RPS() > 2*sums[0].RPS() {
			break
		}
	}
	return sums[1].RPS() > worthwhile*sums[0].RPS(), nil
}

// sliceNeeded is the shortest slice that loses no more than about 2% to its ends.
func (l *Lane) sliceNeeded(ctx context.Context) (time.Duration, error) {
	if l.field.lab.Source.Info().Driver {
		return 0, nil
	}
	defer l.hangUp()
	alone, err := l.untimed(ctx, load.Burst{Duration: judge.FineSlice, Connections: 1})
	if alone == nil {
		return 0, err
	}
	// The end of a burst may wait for the quota to refill, which is no latency tail.
	if l.entry.Limits.CPU > 0 {
		return l.sliceUnderQuota(ctx)
	}
	// A hiccup of the machine spoils one burst, and what is the app's own shows in all.
	need, length := time.Duration(math.MaxInt64), warmBurst
	for range 3 {
		r, err := l.untimed(ctx, load.Burst{Duration: length})
		if r == nil {
			return 0, err
		}
		// While the last replies come in, workers fall idle for about half a request
		// each. A server that takes one request at a time has none to lose.
		request := min(alone.Latency.Mean(), r.Latency.Mean())
		idle := max(0, request-r.Duration/time.Duration(r.OK))
		// Three rounds of requests keep the queue full for most of a slice.
		rounds := 3 * r.Latency.Mean()
		need, length = min(need, max(rounds, 25*idle, 40*raggedEnd(r))), max(length, rounds)
	}
	return need, nil
}

func (l *Lane) sliceUnderQuota(ctx context.Context) (time.Duration, error) {
	r, err := l.untimed(ctx, load.Burst{Duration: quotaBurst})
	if r == nil {
		return 0, err
	}
	return max(judge.QuotaSlice, 3*r.Latency.Mean()), nil
}

// raggedEnd is the time that a burst lost while its last replies trickled in.
// A queue drains at full speed and loses none; a long latency tail does.
func raggedEnd(r *generator.Result) time.Duration {
	// A burst shorter than the queue is nearly all drain, and says nothing of a tail.
	if r.Steady.OK <= r.OK/2 {
		return 0
	}
	lost := r.Duration - time.Duration(float64(r.Steady.Duration)*float64(r.OK)/float64(r.Steady.OK))
	// A drain at over a third of full speed is a queue's, on a machine that slowed.
	if drain := r.Duration - r.Steady.Duration; lost < drain*2/3 {
		return 0
	}
	return lost
}
