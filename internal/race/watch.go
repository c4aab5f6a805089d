package race

import (
	"context"
	"errors"
	"maps"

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
	paused := f.lab.Machine.Paused()
	// spoilt has the causes of failure that are not the server's in the step that ended the burst.
	var spoilt []load.Cause
	var seenFailures int64
	burst.OnSecond = func(step load.Second) {
		switch {
		case watched.Err() != nil:
			return
		case f.lab.Machine.Paused() > paused:
			// What timed out or fell due meanwhile says nothing about the server.
			f.Warnings.Add(warning.Paused)
			spoilt = []load.Cause{load.CauseTimeout}
		case f.mixed() && l.relearnRoute(ctx, step.Refused), !f.mixed() && step.Failed > 0 && l.relearn(ctx, l.entry.ref, l.fetch):
			spoilt = []load.Cause{load.CauseBody, load.CauseStatus}
		default:
			seenFailures += step.Failed
		}
		if spoilt != nil || l.server.Err() != nil || !see(step) {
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
	if spoilt != nil {
		l.closeGenerator()
	}
	if ctx.Err() == nil && (watched.Err() != nil || spoiled(err) || errors.Is(err, errDropped)) {
		err = nil
	}
	if r == nil {
		return &load.Result{}, err
	}
	forgive(&r.Result, r.Failed-seenFailures, spoilt)
	return &r.Result, err
}

// forgive takes up to so many failures of these causes out of a burst. Those of the steps before stay.
func forgive(r *load.Result, most int64, causes []load.Cause) {
	for _, cause := range causes {
		for i := range r.Targets {
			t := &r.Targets[i]
			n := min(most, t.Errors[cause])
			// A status that is an error is never refused for want of learning.
			if n <= 0 || cause == load.CauseStatus && t.Refused == nil {
				continue
			}
			most -= n
			t.Requests, t.Failed, t.Errors = t.Requests-n, t.Failed-n, without(t.Errors, cause, n)
			r.Requests, r.Failed, r.Errors = r.Requests-n, r.Failed-n, without(r.Errors, cause, n)
		}
	}
}

func without(counts map[load.Cause]int64, cause load.Cause, n int64) map[load.Cause]int64 {
	counts = maps.Clone(counts)
	counts[cause] -= n
	maps.DeleteFunc(counts, func(_ load.Cause, n int64) bool { return n == 0 })
	return counts
}
