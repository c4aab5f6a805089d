package record

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/servebench/servebench/load"
)

// oneToThousandMS has each whole number of milliseconds from 1 to 1,000 once.
func oneToThousandMS() *load.Histogram {
	h := load.NewHistogram()
	for ms := range 1000 {
		h.Record(time.Duration(ms+1) * time.Millisecond)
	}
	return h
}

func TestLatencyOf(t *testing.T) {
	got := LatencyOf(oneToThousandMS())
	for want, ms := range map[float64]float64{500.5: got.Mean, 500: got.P50, 900: got.P90, 990: got.P99, 999: got.P999, 1000: got.Max} {
		if math.Abs(ms/want-1) > 0.005 {
			t.Errorf("got %v in %+v; want %v", ms, got, want)
		}
	}
	if got := LatencyOf(nil); got != (Latency{}) {
		t.Errorf("no histogram gives %+v", got)
	}
}

func TestDistributionOf(t *testing.T) {
	d := DistributionOf(oneToThousandMS())
	if last := d.Percentiles[len(d.Percentiles)-1]; last.P != 99.9 {
		t.Errorf("1,000 responses support p99.9, and the last is %+v", last)
	}
	var total int64
	for i, bucket := range d.Histogram {
		total += bucket.Count
		if i > 0 && bucket.FromMS != d.Histogram[i-1].ToMS {
			t.Errorf("a gap before %+v", bucket)
		}
	}
	if total != 1000 || len(d.Histogram) > 3*bucketsPerDecade+2 {
		t.Errorf("%d buckets hold %d responses", len(d.Histogram), total)
	}
	if d := DistributionOf(load.NewHistogram()); d != nil {
		t.Errorf("an empty histogram gives %+v", d)
	}
}

func TestBucketsOf(t *testing.T) {
	got := BucketsOf(oneToThousandMS(), []time.Duration{0, 2500 * time.Microsecond, 10500 * time.Microsecond})
	if want := []Bucket{{0, 2.5, 2}, {2.5, 10.5, 8}, {10.5, 0, 990}}; !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}

func TestPointsOf(t *testing.T) {
	got := PointsOf([]load.Second{{Start: 4 * time.Second, Width: 2 * time.Second, OK: 101, Failed: 3}, {Start: 6 * time.Second}})
	if want := []Point{{AtS: 4, WidthS: 2, RPS: 50.5, Failed: 3}}; !slices.Equal(got, want) {
		t.Errorf("got %v; want %v", got, want)
	}
}
