package race

import (
	"context"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/load"
)

// Sample is one burst on one contender, with the work that it left behind.
type Sample struct {
	generator.Result
	Tally judge.Tally
	// Tiers has the CPU that each tier, and each of its workers, used.
	Tiers []runner.TierUsage

	cores float64
}

// Span is the time that the burst would have taken if the servers had put no work off.
func (s *Sample) Span() time.Duration { return s.Tally.Span(s.cores) }

// Rate is its throughput, as in a race.
func (s *Sample) Rate() float64 { return s.Tally.Rate(s.cores) }

// Throttled is the share of the app's periods that were, or nil without a quota.
func (s *Sample) Throttled() *float64 {
	app := AppUsage(s.Tiers)
	return judge.Throttled(app.Periods, app.Throttled)
}

// Lasting is the throughput that a long closed-loop sample with a series would keep.
func (s *Sample) Lasting() float64 { return s.audit().Lasting(s.cores) }

func (s *Sample) audit() judge.Audit {
	audit := judge.Audit{Tally: s.Tally}
	for _, second := range s.Series {
		if second.Start >= s.Steady.Duration/2 {
			audit.Late.OK += second.OK
			audit.Late.Duration += second.Width
		}
	}
	return audit
}

// Measure sends one burst, and again if a pause or a lost generator spoils it. It
// gives no sample when the contender is out of the race, or with an error. Failed
// requests are the caller's to judge.
func (l *Lane) Measure(ctx context.Context, burst load.Burst) (*Sample, error) {
	return repeat(func() (*Sample, error) { return l.measure(ctx, burst) })
}

func (l *Lane) measure(ctx context.Context, burst load.Burst) (*Sample, error) {
	defer l.hangUp()
	if l.field.reconnects() {
		if err := l.connect(ctx); err != nil {
			return nil, err
		}
	}
	before, rivalsBefore := l.server.Usage(runner.CPUOnly), l.rivalsCPU()
	r, err := l.send(ctx, burst)
	if err != nil {
		return nil, err
	}
	l.field.lab.Machine.Sleep(fallAsleep)
	rivals := max(0, l.rivalsCPU()-rivalsBefore)
	l.used()
	l.awaitRest(ctx, r.Duration)
	rested, elapsed := l.used()
	s := &Sample{Result: *r, Tiers: l.entry.onlyLoaded(usedSince(before, l.server.Usage(runner.CPUOnly)), r.Duration), cores: l.field.lab.ServerCores}
	deferred := max(0, l.beyondBackground(rested, elapsed))
	s.Tally = judge.Tally{OK: r.OK, Wall: r.Duration, CPU: max(0, totalCPU(s.Tiers)-rested+deferred), RestCPU: deferred, RivalsCPU: rivals}
	s.Tally.Earned = l.entry.earned(s.Tiers, s.Tally.CPU)
	return s, nil
}

func (l *Lane) rivalsCPU() (sum time.Duration) {
	for _, rival := range l.boot.live() {
		if rival != l {
			sum += rival.server.CPU()
		}
	}
	return sum
}

// Describe gives one closed-loop sample the figures of a race: its throughput,
// the cost of each tier, and the bottleneck.
func (l *Lane) Describe(s *Sample) record.Contender {
	e := newEntry(l.entry.topology)
	e.Boots, e.Total, e.Outside = []judge.Tally{s.Tally}, s.Result.Result, l.entry.Outside
	e.addTiers(s.Tiers, s.Tally.CPU)
	e.addGenerators(&s.Result)
	return l.field.Contender(e.Entry)
}
