package cli

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/servebench/servebench/internal/finding"
	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/load"
)

// loadRecord is the saved form of a load run's result.
func loadRecord(plan loadPlan, r *generator.Result) *record.LoadResult {
	whole := load.TargetResult{Requests: r.Requests, OK: r.OK, Failed: r.Failed, Errors: r.Errors, Status: r.Status, Latency: r.Latency}
	saved := &record.LoadResult{
		URL: plan.url, Connections: plan.config.Connections, Threads: r.Threads,
		Counts: loadCounts(whole, r.Duration), DurationS: r.Duration.Seconds(),
		BytesIn: r.BytesIn, BytesOut: r.BytesOut, Connects: r.Connects, Resent: r.Resent,
		Examples: map[string]string{}, Advice: map[string]string{},
		Distribution: record.DistributionOf(r.Latency),
		Buckets:      record.BucketsOf(r.Latency, plan.buckets),
		Series:       record.PointsOf(r.Series),
	}
	if n := plan.config.Streams; n > 1 {
		saved.Connections, saved.Streams = saved.Connections/n, n
	}
	for cause := range r.Errors {
		saved.Examples[string(cause)] = r.FirstError[cause]
		saved.Advice[string(cause)] = finding.Advice(&r.Result, cause, plan.config.Targets[0].Expect.Status)
	}
	if plan.openLoop() {
		saved.Rate, saved.RateEnd = plan.burst.Rate, plan.burst.RateEnd
		saved.Queued, saved.Unsent = r.Queued, r.Unsent
		saved.RawLatency = new(record.LatencyOf(r.RawLatency))
		if r.SendLag != nil {
			saved.SendLag = new(record.LatencyOf(r.SendLag))
		}
	}
	if saved.Poisson = plan.burst.Poisson; plan.traffic != nil {
		saved.Traffic, saved.Routes = plan.traffic, record.RoutesOf(r.Targets)
	} else if len(plan.config.Targets) == 1 {
		saved.URL = cmp.Or(plan.url, plan.config.Targets[0].URL)
	} else {
		for i, counts := range r.Targets {
			target := plan.config.Targets[i]
			saved.Targets = append(saved.Targets, record.Target{Method: target.Method, URL: target.URL, Counts: loadCounts(counts, r.Duration)})
		}
	}
	for _, use := range r.Generators {
		cost := record.Generator{Name: use.Name, Busy: generatorBusy(use, r.Duration)}
		if use.Requests > 0 {
			cost.CPUPerRequest = float64(use.CPU/time.Duration(use.Requests)) / 1e3
		}
		saved.Generators = append(saved.Generators, cost)
	}
	return saved
}

func (p loadPlan) openLoop() bool { return p.burst.Rate > 0 || p.burst.RateEnd > 0 }

func loadCounts(r load.TargetResult, duration time.Duration) record.Counts {
	counts := record.Counts{
		Requests: r.Requests, OK: r.OK, Failed: r.Failed, Errors: record.ByCause(r.Errors), Status: map[string]int64{},
		RPS: load.Span{OK: r.OK, Duration: duration}.RPS(), Latency: record.LatencyOf(r.Latency),
	}
	for status, n := range r.Status {
		counts.Status[strconv.Itoa(status)] = n
	}
	return counts
}

// generatorBusy is the fraction of a generator's threads' time that they spent on CPU.
func generatorBusy(use generator.Use, duration time.Duration) float64 {
	if duration <= 0 || use.Threads == 0 {
		return 0
	}
	return min(1, use.CPU.Seconds()/duration.Seconds()/float64(use.Threads))
}

// commonestCause needs a result with failures.
func commonestCause(r *load.Result) load.Cause {
	return slices.MaxFunc(slices.Sorted(maps.Keys(r.Errors)), func(a, b load.Cause) int { return cmp.Compare(r.Errors[a], r.Errors[b]) })
}
