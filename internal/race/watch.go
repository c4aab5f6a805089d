package race

import (
	"context"
	"errors"
	"slices"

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
	// A mix says which request failed only at its end, so that step waits.
	var doubted *load.Second
	burst.OnSecond = func(step load.Second) {
		switch {
		case watched.Err() != nil:
			return
		case f.lab.Machine.Paused() > paused:
			// What timed out or fell due meanwhile says nothing about the server.
			f.Warnings.Add(warning.Paused)
			spoilt = true
		case step.Failed > 0 && f.mixed() && !l.failsForGood:
			step.Latency = step.Latency.Clone()
			doubted = &step
		case step.Failed > 0 && !f.mixed() && l.relearn(ctx, l.entry.ref, l.fetch):
			spoilt = true
		}
		if spoilt || doubted != nil || l.server.Err() != nil || !see(step) {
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
	if doubted != nil && r != nil && l.OK() {
		if spoilt = l.widensFor(ctx, &r.Result); spoilt {
			r.Targets = withoutFailures(r.Targets)
		} else {
			l.failsForGood = slices.ContainsFunc(r.Targets, func(t load.TargetResult) bool { return t.Failed > 1 })
			see(*doubted)
		}
	}
	if spoilt {
		l.closeGenerator()
	}
	if ctx.Err() == nil && (watched.Err() != nil || spoiled(err) || errors.Is(err, errDropped)) {
		err = nil
	}
	if r == nil {
		return &load.Result{}, err
	}
	return &r.Result, err
}

func withoutFailures(targets []load.TargetResult) []load.TargetResult {
	for i, t := range targets {
		targets[i].Requests, targets[i].Failed, targets[i].Errors = t.OK, 0, nil
	}
	return targets
}
