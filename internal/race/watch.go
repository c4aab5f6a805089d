package race

import (
	"context"
	"errors"

	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

// Watch sends one long burst, and calls see after each of its steps until that
// returns false. The burst may end early, when a generator is lost or the
// reference widens; the caller then sends another. A driver reports only at its
// end, so it sends one step.
func (l *Lane) Watch(ctx context.Context, burst load.Burst, see func(load.Second) bool) (*load.Result, error) {
	f := l.field
	watched, stop := context.WithCancel(ctx)
	defer stop()
	paused, spoilt := f.lab.Machine.Paused(), false
	burst.OnSecond = func(step load.Second) {
		switch {
		case watched.Err() != nil:
			return
		case f.lab.Machine.Paused() > paused:
			// What timed out or fell due meanwhile says nothing about the server.
			f.Warnings.Add(warning.Paused)
			spoilt = true
		case f.mixed() && l.relearnRoute(ctx, step.Refused), !f.mixed() && step.Failed > 0 && l.relearn(ctx, l.entry.ref, l.fetch):
			spoilt = true
		}
		if spoilt || l.server.Err() != nil || !see(step) {
			stop()
		}
	}
	driver := f.lab.Source.Info().Driver
	if driver {
		burst.Duration = burst.Step
	}
	r, err := l.run(watched, burst)
	if driver && err == nil {
		burst.OnSecond(load.Second{Width: r.Duration, OK: r.OK, Failed: r.Failed, Latency: r.Latency})
	}
	if spoilt {
		l.closeGenerator()
	}
	for i := 0; spoilt && r != nil && i < len(r.Targets); i++ {
		// Its failures are not the server's, and the step that has them is not seen either.
		t := &r.Targets[i]
		t.Requests, t.Failed, t.Errors = t.OK, 0, nil
	}
	if ctx.Err() == nil && (watched.Err() != nil || spoiled(err) || errors.Is(err, errDropped)) {
		err = nil
	}
	if r == nil {
		return &load.Result{}, err
	}
	return &r.Result, err
}
