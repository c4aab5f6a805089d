package record

import (
	"math"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/load"
)

// percentiles are closer together in the tail, where a latency plot spreads them out.
var percentiles = []float64{0, 1, 5, 10, 20, 25, 30, 40, 50, 60, 70, 75, 80, 85, 90, 93, 95, 97, 98, 99,
	99.5, 99.8, 99.9, 99.95, 99.99, 99.999}

const bucketsPerDecade = 8

// LatencyOf sums up a histogram, which may be nil.
func LatencyOf(h *load.Histogram) Latency {
	return Latency{
		Mean: milliseconds(h.Mean()),
		P50:  milliseconds(h.Quantile(0.5)),
		P90:  milliseconds(h.Quantile(0.9)),
		P99:  milliseconds(h.Quantile(0.99)),
		P999: milliseconds(h.Quantile(0.999)),
		Max:  milliseconds(h.Max()),
	}
}

// DistributionOf is nil for an empty histogram.
func DistributionOf(h *load.Histogram) *Distribution {
	if h.Count() == 0 {
		return nil
	}
	d := &Distribution{}
	for _, p := range percentiles {
		// A percentile with no response beyond it is only the maximum again.
		if beyond := float64(h.Count()) * (100 - p) / 100; p > 50 && beyond < 0.999 {
			break
		}
		d.Percentiles = append(d.Percentiles, Percentile{P: p, MS: milliseconds(h.Quantile(p / 100))})
	}
	from, left := time.Duration(0), h.Count()
	for step := 0; left > 0 && step <= 12*bucketsPerDecade; step++ {
		to := time.Duration(significant(math.Pow(10, float64(step)/bucketsPerDecade)) * float64(time.Microsecond))
		if count := h.Between(from, to); count > 0 || len(d.Histogram) > 0 {
			d.Histogram = append(d.Histogram, Bucket{FromMS: milliseconds(from), ToMS: milliseconds(to), Count: count})
			left -= count
		}
		from = to
	}
	return d
}

// BucketsOf counts latencies by the lower edges given. The last bucket has no upper edge.
func BucketsOf(h *load.Histogram, edges []time.Duration) []Bucket {
	var buckets []Bucket
	for i, from := range edges {
		bucket := Bucket{FromMS: float64(from) / 1e6, Count: h.Count() - h.Between(0, from)}
		if i+1 < len(edges) {
			bucket.ToMS, bucket.Count = float64(edges[i+1])/1e6, h.Between(from, edges[i+1])
		}
		buckets = append(buckets, bucket)
	}
	return buckets
}

// PointsOf turns a generator's series into points to draw.
func PointsOf(series []load.Second) []Point {
	var points []Point
	for _, second := range series {
		if second.Width <= 0 {
			continue
		}
		points = append(points, Point{
			AtS:    second.Start.Round(time.Millisecond).Seconds(),
			WidthS: significant(second.Width.Seconds()),
			RPS:    math.Round(float64(second.OK)/second.Width.Seconds()*100) / 100,
			Failed: second.Failed,
			P50MS:  milliseconds(second.Latency.Quantile(0.5)),
			P99MS:  milliseconds(second.Latency.Quantile(0.99)),
		})
	}
	return points
}

func milliseconds(d time.Duration) float64 { return significant(float64(d) / 1e6) }

// significant keeps four digits, which is more than a histogram holds.
func significant(x float64) float64 { return format.Significant(x, 4) }
