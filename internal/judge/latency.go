package judge

import (
	"math"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
	"github.com/servebench/servebench/load"
)

// CommonRate is the study's, or else about half of the slowest contender's
// throughput, which all can hold.
func (ev *Evidence) CommonRate() float64 {
	if ev.Group.Latency.Rate > 0 {
		return ev.Group.Latency.Rate
	}
	slowest := math.Inf(1)
	for _, c := range ev.racing() {
		slowest = min(slowest, c.RPS)
	}
	unit := math.Pow(10, math.Floor(math.Log10(slowest/2))-1)
	return rounded(math.Floor(slowest/2/unit) * unit)
}

// together adds windows up, without their series.
func together(windows []load.Result) (total load.Result) {
	for _, window := range windows {
		window.Series = nil
		total.Append(&window)
	}
	return total
}

func openLoop(windows []load.Result, rate float64, buckets []time.Duration) *record.OpenLoop {
	total := together(windows)
	if total.Latency.Count() == 0 {
		return nil
	}
	open := &record.OpenLoop{
		Rate: rate, Reached: rounded(total.RPS()), Windows: len(windows),
		P50: percentile(0.5, total.Latency, windows), P99: percentile(0.99, total.Latency, windows),
		Latency: record.LatencyOf(total.Latency), Distribution: record.DistributionOf(total.Latency),
		SendLagP99MS: millis(total.SendLag.Quantile(0.99)),
	}
	var elapsed time.Duration
	for _, window := range windows {
		for _, point := range record.PointsOf(window.Series) {
			point.AtS = rounded(point.AtS + elapsed.Seconds())
			open.Series = append(open.Series, point)
		}
		elapsed += window.Duration
	}
	if len(buckets) > 0 {
		open.Buckets = record.BucketsOf(total.Latency, buckets)
	}
	return open
}

// percentile is taken from all requests together, since a mean over windows
// would hide a stall that only some of them met. Its interval is that of the
// windows' own percentiles, stretched to hold it.
func percentile(q float64, all *load.Histogram, windows []load.Result) record.Interval {
	at := func(h *load.Histogram) float64 { return millis(max(time.Microsecond, h.Quantile(q))) }
	var each []float64
	for _, window := range windows {
		if window.Latency.Count() > 0 {
			each = append(each, at(window.Latency))
		}
	}
	result := stats.Interval{Estimate: at(all)}
	if spread := stats.GeoMean(each); len(each) > 1 {
		result.Low, result.High = min(spread.Low, result.Estimate), max(spread.High, result.Estimate)
	}
	return interval(result)
}
