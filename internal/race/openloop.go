package race

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
	"github.com/servebench/servebench/load"
)

// openTally adds up one contender's open-loop windows.
type openTally struct {
	total    load.Result
	p50, p99 []float64
	series   []record.Point
}

// openLoop gives each contender one window at the group's common rate.
func (b *Boot) openLoop(ctx context.Context) error {
	f := b.field
	if f.rate == 0 {
		f.rate = f.commonRate()
	}
	for _, lane := range b.Shuffled() {
		f.progress("latency of " + lane.Name())
		s, err := lane.Measure(ctx, load.Burst{Duration: f.plan.window, Rate: f.rate, Series: true})
		switch {
		case errors.Is(err, ErrDropped) || discarded(err):
		case err != nil:
			return err
		case s.Errors[load.CauseBody] > 0 && float64(s.Errors[load.CauseBody]) > MostFailures*float64(s.Requests+lane.entry.tally.total.Requests):
			// Overload explains timeouts and 502s, but not a wrong body.
			lane.DropFor(&s.Result.Result)
		default:
			lane.entry.open.add(s)
		}
	}
	f.done += f.plan.window
	return nil
}

// commonRate is the study's, or else about half of the slowest contender's
// throughput, which all can hold.
func (f *Field) commonRate() float64 {
	if f.group.Latency.Rate > 0 {
		return f.group.Latency.Rate
	}
	slowest := math.Inf(1)
	for _, e := range f.live() {
		slowest = min(slowest, stats.GeoMean(e.tally.rates()).Estimate)
	}
	unit := math.Pow(10, math.Floor(math.Log10(slowest/2))-1)
	return rounded(math.Floor(slowest/2/unit) * unit)
}

func (t *openTally) add(s *Sample) {
	for _, point := range record.PointsOf(s.Series) {
		point.AtS = rounded(point.AtS + t.total.Duration.Seconds())
		t.series = append(t.series, point)
	}
	window := s.Result.Result
	window.Series = nil
	t.total.Append(&window)
	if s.Latency.Count() > 0 {
		t.p50 = append(t.p50, millis(max(time.Microsecond, s.Latency.Quantile(0.5))))
		t.p99 = append(t.p99, millis(max(time.Microsecond, s.Latency.Quantile(0.99))))
	}
}

func (t *openTally) record(rate float64, buckets []time.Duration) *record.OpenLoop {
	if len(t.p50) == 0 {
		return nil
	}
	open := &record.OpenLoop{
		Rate: rate, Reached: rounded(t.total.RPS()), Windows: len(t.p50),
		P50: interval(stats.GeoMean(t.p50)), P99: interval(stats.GeoMean(t.p99)),
		Latency: record.LatencyOf(t.total.Latency), Distribution: record.DistributionOf(t.total.Latency),
		SendLagP99MS: millis(t.total.SendLag.Quantile(0.99)), Series: t.series,
	}
	if len(buckets) > 0 {
		open.Buckets = record.BucketsOf(t.total.Latency, buckets)
	}
	return open
}
