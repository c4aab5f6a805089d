package race

import (
	"context"
	"errors"
	"time"

	"github.com/servebench/servebench/internal/study"
)

// MostFailures is the share of failed requests beyond which a contender is invalid.
const MostFailures = 0.001

// Race runs the whole method on one group, and calls save after each boot but
// the last. With an error, the result has what was measured until then.
func (l *Lab) Race(ctx context.Context, g study.Group, save func(Result) error) (Result, error) {
	f, err := l.Field(ctx, g)
	if err != nil {
		return Result{}, err
	}
	for len(f.live()) > 0 {
		if err := f.raceBoot(ctx); err != nil {
			return f.Result(), err
		}
		if f.booted >= f.plan.boots {
			break
		}
		if save != nil {
			if err := save(f.Result()); err != nil {
				return f.Result(), err
			}
		}
	}
	f.complete = true
	return f.Result(), nil
}

func (f *Field) raceBoot(ctx context.Context) error {
	b, err := f.Boot(ctx)
	if err != nil {
		return err
	}
	defer b.Stop()
	p := f.plan
	f.steps = time.Duration(p.boots*p.rounds)*p.pace + time.Duration(p.windows)*p.window
	for round := 0; round < p.rounds && len(b.live()) > 0; {
		switch err := b.round(ctx); {
		case err == nil:
			round++
		case !discarded(err):
			return err
		}
	}
	if f.booted > p.boots-p.windows {
		if err := b.openLoop(ctx); err != nil {
			return err
		}
	}
	if f.lab.Profile && f.booted == p.boots {
		return b.profile(ctx)
	}
	return nil
}

// round gives each contender one slice. It counts whole or not at all, so that
// contenders are always compared over the same stretch of time.
func (b *Boot) round(ctx context.Context) error {
	f := b.field
	lanes := b.Shuffled()
	samples := make([]*Sample, len(lanes))
	for i, lane := range lanes {
		f.progress(lane.Name())
		s, err := lane.Slice(ctx)
		if err != nil && !errors.Is(err, ErrDropped) {
			return err
		}
		samples[i] = s
	}
	f.boots = f.booted
	f.done += f.plan.pace
	for i, s := range samples {
		if s != nil {
			lanes[i].count(s)
		}
	}
	return nil
}

// count adds a slice to the contender's tally, and drops the contender once
// even a faultless remainder could not bring its failures within the limit.
func (l *Lane) count(s *Sample) {
	f, t := l.field, &l.entry.tally
	t.add(f.booted, s)
	whole := float64(f.plan.boots*f.plan.rounds) / float64(len(t.slices))
	switch {
	case s.OK == 0:
		l.DropFor(&s.Result.Result)
	case float64(t.total.Failed) > MostFailures*float64(t.total.Requests)*whole:
		l.DropFor(&t.total)
	}
}
