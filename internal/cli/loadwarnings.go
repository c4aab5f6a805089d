package cli

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/finding"
	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

// loadWarnings qualify a load run's figures. err is what ended the run, or nil.
func loadWarnings(plan loadPlan, r *generator.Result, info generator.Info, err error) (warnings warning.List) {
	share := func(n int64) string { return format.Percent(float64(n) / float64(r.Requests)) }
	connections := format.Plural(plan.config.Connections, "connection")
	interrupted := errors.Is(err, context.Canceled)
	if interrupted {
		warnings.Add(warning.Interrupted.With(r.Duration))
	} else if err != nil {
		warnings.Add(warning.GeneratorStalled.With(err))
	}
	if r.OK > 0 && float64(r.Failed) > judge.MostFailures*float64(r.Requests) {
		warnings.Add(warning.Failures.With(share(r.Failed), commonestCause(&r.Result)))
	} else if route := judge.FailingRoute(&r.Result); r.OK > 0 && route != nil && plan.traffic != nil {
		warnings.Add(warning.RouteFails.With(format.Percent(float64(route.Failed)/float64(route.Requests)), route.Name))
	}
	if n := r.Errors[load.CausePorts]; n > 0 {
		warnings.Add(warning.SourcePorts.With(format.Plural(n, "request"), load.CausePorts.Advice()))
	}
	if r.Starved > 0 {
		warnings.Add(warning.NeverAnswered.With(format.Count(r.Starved), connections))
	}
	if r.Resent*100 > r.Requests && r.Resent >= 10 {
		warnings.Add(warning.Resent.With(format.Plural(r.Resent, "request")))
	}
	redirects := r.Status[301] + r.Status[302] + r.Status[303] + r.Status[307] + r.Status[308] - r.Errors[load.CauseLogin]
	if plan.config.Targets[0].Expect.Status == 0 && redirects*2 > r.Requests {
		warnings.Add(warning.Redirects.With(share(redirects), finding.To(r.Location)))
	}
	if plan.openLoop() {
		p99, lag := r.Latency.Quantile(0.99), r.SendLag.Quantile(0.99)
		if missed, ok := missedRate(plan.burst, &r.Result, interrupted); ok {
			warnings.Add(missed)
		} else if r.Queued*100 > r.Requests && p99 >= r.RawLatency.Quantile(0.99)*3/2+10*time.Millisecond {
			warnings.Add(warning.Queued.With(share(r.Queued), connections))
		}
		if lag >= max(5*time.Millisecond, p99/4) {
			warnings.Add(warning.SendLag.With(format.Millis(lag.Seconds() * 1e3)))
		}
	}
	for _, use := range r.Generators {
		// A short run's CPU is mostly the cost of starting.
		if busy := generatorBusy(use, r.Duration); busy >= judge.GeneratorBusy && r.Duration >= time.Second/2 {
			warnings.Add(warning.GeneratorBusy.With(use.Name, format.Percent(busy), format.Plural(use.Threads, "thread")))
		}
	}
	if len(info.Unverified) > 0 {
		warnings.Add(warning.DriverUnverified.With(info.Name, strings.Join(info.Unverified, "; ")))
	}
	return warnings
}

func missedRate(burst load.Burst, r *load.Result, interrupted bool) (_ warning.Warning, missed bool) {
	asked, label := burst.Rate, ""
	if burst.RateEnd != 0 {
		// A ramp that is cut short has asked for only its first part.
		part := 1.0
		if interrupted || r.Requests+r.Unsent == burst.Requests {
			part = min(1, r.Duration.Seconds()/burst.Duration.Seconds())
		}
		asked, label = asked+(burst.RateEnd-asked)*part/2, " on average"
	}
	// The last reply takes its time however well the server keeps up.
	sending := r.Duration - r.RawLatency.Min()
	missed = r.OK > 0 && (r.Unsent*100 > r.Requests || float64(r.OK+1) < 0.95*asked*sending.Seconds())
	switch rate, reached := format.Rate(asked), format.Rate(r.RPS()); {
	case r.Unsent > 0:
		return warning.RateUnsent.With(rate, label, reached, format.Plural(r.Unsent, "request")), missed
	case r.Failed*20 > r.Requests:
		return warning.RateFailed.With(rate, label, reached), missed
	default:
		return warning.RateWaited.With(rate, label, reached), missed
	}
}
