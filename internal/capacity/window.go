package capacity

import (
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/load"
)

const (
	// overload is the smallest excess over a server's throughput that a window must notice.
	overload = 0.01
)

// window is one stretch of open-loop load, judged.
type window struct {
	record.Step
	requests int64
	targets  []load.TargetResult
	// generator says that the miss was the generator's doing.
	generator bool
	// overloaded says that its queue grew, outlasted a miss, or was shed.
	overloaded bool
}

// newWindow holds what came of a burst against the objective.
func newWindow(slo SLO, burst load.Burst, r *load.Result) window {
	missed, behind := slo.missed(r), fallingBehind(burst, r)
	if missed == "" && behind > overload {
		missed = "it fell behind by " + format.Percent(behind) + ", so its queue was growing"
	}
	// An overload fails all routes alike, and the objective says how much of that is allowed.
	if route := judge.FailingRoute(r); missed == "" && route != nil && float64(route.Failed) > 2*errorRate(r)*float64(route.Requests) {
		missed = format.Percent(float64(route.Failed)/float64(route.Requests)) + " of the requests for its route " + route.Name + " failed"
	}
	return window{
		Step: record.Step{
			Rate: burst.Rate, Reached: rounded(r.RPS()), Latency: record.LatencyOf(r.Latency), ErrorRate: rounded(errorRate(r)),
			Bounded: slo.measured(r.Latency), Met: missed == "", Missed: missed, DurationS: burst.Duration.Seconds(),
		},
		requests:   r.Requests,
		targets:    r.Targets,
		generator:  missed != "" && generatorsFault(slo, r),
		overloaded: max(behind, errorRate(r)) > overload || missed != "" && r.Unsent > 0,
	}
}

// fallingBehind estimates by what share the load exceeded the server's
// throughput. An overload of 1% makes every request wait 10 ms more with each
// second, so it shows in the median long before it breaks a lenient objective.
func fallingBehind(burst load.Burst, r *load.Result) float64 {
	unsent := float64(r.Unsent) / float64(max(1, r.Requests+r.Unsent))
	early, late := load.NewHistogram(), load.NewHistogram()
	half := burst.Duration / 2
	for _, second := range r.Series {
		switch middle := second.Start + second.Width/2; {
		case middle < half:
			early.Merge(second.Latency)
		case middle > half && second.Start < burst.Duration:
			late.Merge(second.Latency)
		}
	}
	if burst.Duration < shortestWindow || early.Count() == 0 || late.Count() == 0 {
		// With no halves to compare, the wait for the last reply stands for the backlog.
		return max(unsent, (r.Duration-burst.Duration-r.Latency.Quantile(0.1)).Seconds()/burst.Duration.Seconds())
	}
	// A window of an odd number of seconds leaves its middle one out.
	apart := (half + time.Second/2).Truncate(time.Second)
	growth := (late.Quantile(0.5) - early.Quantile(0.5)).Seconds() / apart.Seconds()
	if burst.Poisson || len(r.Targets) > 1 {
		// Clumps and slow routes move the median by chance. A queue that grows delays the quickest requests too.
		growth = min(growth, (late.Quantile(0.1)-early.Quantile(0.1)).Seconds()/apart.Seconds())
	}
	return max(unsent, growth)
}

// generatorsFault says whether the servers answered well what they were sent,
// and the generator sent it late or had no CPU left.
func generatorsFault(slo SLO, r *load.Result) bool {
	if r.Failed > 0 || r.RawLatency.Count() == 0 || slo.tooSlow(r.RawLatency, 0) != "" {
		return false
	}
	busy := r.CPU.Seconds() / (float64(max(1, r.Threads)) * r.Duration.Seconds())
	lateByItself := r.Queued+r.Unsent == 0 && slo.missed(r) != "" && r.SendLag.Quantile(0.99) > r.RawLatency.Quantile(0.99)/2
	return busy >= judge.GeneratorBusy || lateByItself
}
