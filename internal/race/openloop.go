package race

import (
	"context"

	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/load"
)

// openLoop gives each contender this boot's windows at the group's common rate.
// They come in the first boots, while no contender rests: one in each, if there are enough.
func (b *Boot) openLoop(ctx context.Context) error {
	f, p := b.field, &b.field.plan
	if p.windows == 0 || len(b.live()) == 0 {
		return nil
	}
	if f.Rate == 0 {
		f.Rate = f.CommonRate()
	}
	// An open loop must never lack a connection, and just enough to saturate may be too few.
	if f.Group.Connections == 0 {
		defer b.SetConnections(f.Connections)
		b.SetConnections(f.lab.mostConnections())
	}
	boots := max(1, p.lastBoot-f.Booted+1)
	for range (p.windows + boots - 1) / boots {
		if err := f.together(b.Shuffled(), func(l *Lane) error { return l.window(ctx) }); err != nil {
			return err
		}
		p.windows--
	}
	return nil
}

func (l *Lane) window(ctx context.Context) error {
	f, e := l.field, l.entry
	f.progress("latency of " + l.Name())
	if err := l.wake(ctx); err != nil {
		return err
	}
	s, err := l.Measure(ctx, load.Burst{Duration: f.plan.window, Rate: f.Rate, Series: true})
	switch {
	case s == nil:
	case float64(s.Errors[load.CauseBody]) > judge.MostFailures*float64(s.Requests+e.Total.Requests):
		// Overload explains timeouts and 502s, but not a wrong body.
		l.DropFor(&s.Result.Result)
	default:
		e.Windows = append(e.Windows, s.Result.Result)
	}
	return err
}
