package race

import (
	"context"
	"errors"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/load"
)

// This file is for the commands that choose their own bursts: capacity, tune and soak.

// manyConnections is the most that an open loop gets unasked.
const manyConnections = 1000

// Widened returns a lab whose servers are sized for the connections that an
// open loop may need, and that number.
func (l *Lab) Widened() (*Lab, int) {
	most := manyConnections
	if l.OpenFiles > 0 {
		most = max(1, min(most, (l.OpenFiles-spareFiles)/2))
	}
	wide := *l
	wide.Starter = sizedStarter{l.Starter, most}
	return &wide, most
}

type sizedStarter struct {
	Starter
	least int
}

func (s sizedStarter) Expect(connections int, request study.Request) {
	s.Starter.Expect(max(connections, s.least), request)
}

// Quiet returns a lab that reports no progress, for a caller that reports its own.
func (l *Lab) Quiet() *Lab {
	quiet := *l
	quiet.Progress = nil
	return &quiet
}

// Report tells Progress, if that is set.
func (l *Lab) Report(activity string, done float64) {
	if l.Progress != nil {
		l.Progress(activity, done)
	}
}

// Slice is the length of a slice that the first boot chose.
func (f *Field) Slice() time.Duration { return f.plan.slice }

// Unraced is the field's record where no race was run: the contenders with
// their status and configs, and no verdict.
func (f *Field) Unraced(complete bool) Result {
	result := f.Result()
	result.Complete, result.Boots, result.SliceMS = complete, f.booted, 0
	result.Verdict = record.Verdict{Kind: record.Undecided, Best: []string{}}
	return result
}

// SetConnections changes the connections of every lane, and of later boots.
func (b *Boot) SetConnections(n int) {
	b.field.connections = n
	for _, lane := range b.Lanes {
		lane.closeGenerator()
	}
}

// Insist is Measure, repeated if a lost generator spoils the burst. It gives no
// sample when the contender is out of the race, or with an error.
func (l *Lane) Insist(ctx context.Context, burst load.Burst) (*Sample, error) {
	for {
		switch s, err := l.Measure(ctx, burst); {
		case err == nil:
			return s, nil
		case errors.Is(err, ErrDropped):
			return nil, nil
		case !discarded(err):
			return nil, err
		}
	}
}

// Describe gives one closed-loop sample the figures of a race: its throughput,
// the cost of each tier, and the bottleneck.
func (l *Lane) Describe(s *Sample) record.Contender {
	e := *l.entry
	e.tally = tally{}
	e.tally.add(1, s)
	return l.field.contender(&e)
}
