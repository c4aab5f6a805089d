package race

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/load"
)

const (
	fewConnections = 8
	probeLength    = 100 * time.Millisecond
	// bearableQueue is the wait that the default connections may cause.
	bearableQueue = 50 * time.Millisecond
	// gain is the rise in throughput that counts as more than noise between two bursts.
	gain = 1.15
)

// calibrate warms the first boot up, and from what it sees chooses the
// connections and divides the budget. restart is how long the boot took to start.
func (b *Boot) calibrate(ctx context.Context, restart time.Duration) error {
	f, lab := b.field, b.field.lab
	if f.connections == 0 {
		f.connections = fewConnections
	}
	if lab.Method.Warmup > 0 {
		if err := b.warmUp(ctx, lab.Method.Warmup); err != nil {
			return err
		}
	}
	began := lab.Machine.Now()
	if f.group.Connections == 0 {
		if err := b.chooseConnections(ctx); err != nil {
			return err
		}
	}
	info := lab.Source.Info()
	n := needs{method: lab.Method, latency: f.group.Latency, slice: usualSlice, shortestBurst: info.MinBurst}
	n.latency.Off = n.latency.Off || !info.OpenLoop
	for _, lane := range b.Shuffled() {
		if err := lane.probe(ctx, &n); err != nil {
			return err
		}
	}
	if n.contenders = len(b.live()); n.contenders == 0 {
		return nil
	}
	n.drain /= time.Duration(n.contenders)
	n.restart = restart + time.Duration(n.contenders)*lab.Method.Warmup
	// What calibrating took comes off the budget, but never more than a small part of it.
	n.budget = f.group.TimeUnderLoad()
	n.whole = n.budget
	n.budget -= min(lab.Machine.Now().Sub(began), n.budget/5)
	f.plan = n.plan()
	return nil
}

// burst sends untimed closed-loop load. It gives no sample if the contender is out.
func (l *Lane) burst(ctx context.Context, d time.Duration) (*Sample, error) {
	s, err := l.Insist(ctx, load.Burst{Duration: d})
	if s != nil && s.OK == 0 {
		l.DropFor(&s.Result.Result)
		return nil, nil
	}
	return s, err
}

// discarded says whether err only cost a sample, with other generators left to go on.
func discarded(err error) bool {
	var lost *generator.LostError
	return errors.As(err, &lost) && !errors.Is(err, generator.ErrNoGenerators)
}

func (b *Boot) warmUp(ctx context.Context, d time.Duration) error {
	for _, lane := range b.Shuffled() {
		b.field.progress("warming up " + lane.Name())
		if _, err := lane.burst(ctx, d); err != nil {
			return err
		}
	}
	return nil
}

// chooseConnections doubles the connections for as long as some contender gains
// by it. Once all are quick enough for the default to add little queueing, it takes that.
func (b *Boot) chooseConnections(ctx context.Context) error {
	f := b.field
	best := map[*Lane]float64{}
	for f.connections < defaultConnections {
		f.progress(fmt.Sprintf("trying %d connections", f.connections))
		quick, gaining := true, false
		for _, lane := range b.live() {
			s, err := lane.burst(ctx, probeLength/2)
			if err != nil {
				return err
			}
			if s != nil {
				// Little's law, which a burst's ragged end does not bias.
				rate := perSecond(float64(f.connections), s.Latency.Mean())
				quick = quick && rate*bearableQueue.Seconds() >= defaultConnections
				gaining = gaining || rate > gain*best[lane]
				best[lane] = max(best[lane], rate)
			}
		}
		switch {
		case quick:
			b.SetConnections(defaultConnections)
		case gaining:
			b.SetConnections(min(2*f.connections, defaultConnections))
		default:
			return nil
		}
	}
	return nil
}

// probe loads a lane until its speed stops rising, checks its link meanwhile,
// and raises n to what the lane needs.
func (l *Lane) probe(ctx context.Context, n *needs) error {
	f := l.field
	f.progress("warming up " + l.Name())
	limit := f.group.TimeUnderLoad() / time.Duration(8*len(f.entries))
	length := min(probeLength, max(shortestSlice, limit/2))
	last, err := l.burst(ctx, length)
	if last == nil {
		return err
	}
	upstream := l.server.WatchUpstream()
	var requests int64
	var warmup time.Duration
	ragged := raggedEnd(last)
	for rising := true; rising; {
		s, err := l.burst(ctx, length)
		if s == nil {
			upstream()
			return err
		}
		requests += s.Requests
		// A hiccup of the machine lengthens one burst, and a tail all of them.
		ragged = min(ragged, raggedEnd(s))
		if rising = s.Rate() > gain*last.Rate() && warmup < limit; rising {
			warmup += last.Span
		}
		last = s
	}
	if opened, ok := upstream(); ok && opened > requests/5 && opened > 2*int64(f.connections) && !f.reconnects() {
		f.warn("no-upstream-keepalive", "The proxy opens a new connection to the app for most requests, which costs much throughput. "+
			"Give it an upstream pool (in nginx, 'keepalive N'), and see that the app keeps connections open.", l.Name())
	}
	// The first burst pays for opening connections, which is no sign of a slow warm-up.
	n.warmup = max(n.warmup, warmup-length)
	// A slice loses its ragged end, which is on average half an unqueued request
	// or more. These lengths keep the loss to about 2%.
	n.slice = max(n.slice, 30*l.entry.ref.latency, 40*ragged, 3*last.Latency.Mean())
	n.drain += max(0, last.Duration-length)
	return nil
}

// raggedEnd is the time that a burst lost while its last replies trickled in.
// A queue drains at full speed and loses none; a long latency tail does.
func raggedEnd(s *Sample) time.Duration {
	// A burst shorter than the queue is nearly all drain, and says nothing of a tail.
	if s.Steady.OK <= s.OK/2 {
		return 0
	}
	lost := s.Duration - time.Duration(float64(s.Steady.Duration)*float64(s.OK)/float64(s.Steady.OK))
	// A drain at over a third of full speed is a queue's, on a machine that slowed.
	if drain := s.Duration - s.Steady.Duration; lost < drain*2/3 {
		return 0
	}
	return lost
}
