package race

import (
	"cmp"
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
	seen := &load.Failures{}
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
		default:
			seen.Plus(step.Failures)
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
	if ctx.Err() == nil && (watched.Err() != nil || spoiled(err) || errors.Is(err, errDropped)) {
		err = nil
	}
	if err = cmp.Or(f.lost, err); r == nil {
		return &load.Result{}, err
	}
	if spoilt && len(r.Targets) > 0 {
		keepFailures(&r.Result, *seen)
	}
	return &r.Result, err
}

// keepFailures leaves a burst with those of the steps that were seen. The failures of the step that spoilt it are not the server's.
func keepFailures(r *load.Result, seen load.Failures) {
	r.Failed, r.Errors = 0, map[load.Cause]int64{}
	for i := range r.Targets {
		t := &r.Targets[i]
		t.Failed, t.Errors = 0, seen[i]
		for cause, n := range t.Errors {
			t.Failed, r.Failed, r.Errors[cause] = t.Failed+n, r.Failed+n, r.Errors[cause]+n
		}
		t.Requests = t.OK + t.Failed
	}
	r.Requests = r.OK + r.Failed
}
