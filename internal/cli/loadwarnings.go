package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/load"
)

// loadWarnings qualify a load run's figures. err is what ended the run, or nil.
func loadWarnings(plan loadPlan, r *generator.Result, info generator.Info, err error) []record.Warning {
	var warnings []record.Warning
	warn := func(code, message string) {
		if message != "" {
			warnings = append(warnings, record.Warning{Code: code, Message: message})
		}
	}
	interrupted := errors.Is(err, context.Canceled)
	if interrupted {
		warn("interrupted", fmt.Sprintf("Interrupted after %s. Requests in flight then are not counted.", format.Duration(r.Duration)))
	} else if err != nil {
		warn("generator-stalled", fmt.Sprintf("The %v, so the server may be faster than it looks. Run it again.", err))
	}
	warn("failures", failuresWarning(&r.Result))
	warn("source-ports", sourcePortsWarning(&r.Result))
	warn("starved", starvedWarning(plan, &r.Result))
	warn("resent", resentWarning(&r.Result))
	warn("redirects", redirectsWarning(plan, &r.Result))
	if plan.openLoop() {
		if missed := rateWarning(plan, &r.Result, interrupted); missed != "" {
			warn("rate-not-reached", missed)
		} else {
			warn("queued", queuedWarning(plan, &r.Result))
		}
		warn("send-lag", sendLagWarning(&r.Result))
	}
	for _, use := range r.Generators {
		warn("generator-limit", generatorLimitWarning(use, r.Duration))
	}
	if len(info.Unverified) > 0 {
		warn("driver-unverified", fmt.Sprintf("%s sent the load, and cannot verify: %s. Leave out --driver to have these checked.",
			info.Name, strings.Join(info.Unverified, "; ")))
	}
	return warnings
}

func failuresWarning(r *load.Result) string {
	if r.OK == 0 || r.Failed*1000 <= r.Requests {
		return ""
	}
	return fmt.Sprintf("%s of the requests failed, most often with the cause '%s'. The rate counts only the others; fix the cause before you trust it.",
		format.Percent(float64(r.Failed)/float64(r.Requests)), commonestCause(r))
}

func sourcePortsWarning(r *load.Result) string {
	if r.Errors[load.CausePorts] == 0 {
		return ""
	}
	return fmt.Sprintf("%s could not be sent. %s", format.Plural(r.Errors[load.CausePorts], "request"), load.CausePorts.Advice())
}

func starvedWarning(plan loadPlan, r *load.Result) string {
	if r.Starved == 0 {
		return ""
	}
	return fmt.Sprintf("%s of %s starved: never answered, while the others were. Raise the server's limit on connections or workers, or lower -c.",
		format.Count(r.Starved), format.Plural(plan.config.Connections, "connection"))
}

func resentWarning(r *load.Result) string {
	if r.Resent*100 <= r.Requests || r.Resent < 10 {
		return ""
	}
	return fmt.Sprintf("%s had to be sent again, because the server closed a kept connection without saying so. "+
		"Check its keep-alive settings, or use --no-keepalive.", format.Plural(r.Resent, "request"))
}

func redirectsWarning(plan loadPlan, r *load.Result) string {
	redirects := r.Status[301] + r.Status[302] + r.Status[303] + r.Status[307] + r.Status[308]
	if plan.config.Targets[0].Expect.Status != 0 || redirects*2 <= r.Requests {
		return ""
	}
	return fmt.Sprintf("%s of the responses were redirects, often to a login page, and are not followed. Use the final URL, or give --expect-status.",
		format.Percent(float64(redirects)/float64(r.Requests)))
}

func rateWarning(plan loadPlan, r *load.Result, interrupted bool) string {
	asked, label := plan.burst.Rate, ""
	if plan.burst.RateEnd != 0 {
		// A ramp that is cut short has asked for only its first part.
		part := 1.0
		if interrupted || r.Requests+r.Unsent == plan.burst.Requests {
			part = min(1, r.Duration.Seconds()/plan.burst.Duration.Seconds())
		}
		asked, label = asked+(plan.burst.RateEnd-asked)*part/2, " on average"
	}
	// The last reply takes its time however well the server keeps up.
	sending := r.Duration - r.RawLatency.Min()
	if r.OK == 0 || r.Unsent*100 <= r.Requests && float64(r.OK+1) >= 0.95*asked*sending.Seconds() {
		return ""
	}
	message := fmt.Sprintf("Asked for %s requests a second%s, and reached %s.", format.Rate(asked), label, format.Rate(r.RPS()))
	switch {
	case r.Unsent > 0:
		return fmt.Sprintf("%s %s fell due and found no free connection by the end, so the true latency is higher still. Lower -R, or raise -c.",
			message, format.Plural(r.Unsent, "request"))
	case r.Failed*20 > r.Requests:
		return message + " Failed requests do not count; fix their cause, or lower -R."
	}
	return message + " The latency includes the time that requests waited. Lower -R, or raise -c."
}

func queuedWarning(plan loadPlan, r *load.Result) string {
	if r.Queued*100 <= r.Requests || r.Latency.Quantile(0.99) < r.RawLatency.Quantile(0.99)*3/2+10*time.Millisecond {
		return ""
	}
	return fmt.Sprintf("%s of the requests waited for one of the %s. Latency includes that wait and raw latency does not. If real clients would open more, raise -c.",
		format.Percent(float64(r.Queued)/float64(r.Requests)), format.Plural(plan.config.Connections, "connection"))
}

func sendLagWarning(r *load.Result) string {
	lag := r.SendLag.Quantile(0.99)
	if lag < 5*time.Millisecond || lag < r.Latency.Quantile(0.99)/4 {
		return ""
	}
	return fmt.Sprintf("The generator sent 1%% of the requests %s late or more, and that is in the latency. Give it an idle CPU, or use --generator.",
		format.Millis(lag.Seconds()*1e3))
}

func generatorLimitWarning(use generator.Use, duration time.Duration) string {
	// A short run's CPU is mostly the cost of starting.
	busy := generatorBusy(use, duration)
	if busy < 0.9 || duration < time.Second/2 {
		return ""
	}
	return fmt.Sprintf("Generator '%s' was %s busy on %s, so the server may do more than this. Raise -t, or add a machine with --generator.",
		use.Name, format.Percent(busy), format.Plural(use.Threads, "thread"))
}
