package load

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestQuantilesAreWithinTheStatedError(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, n := range []int{1, 2, 10, 100, 20000} {
		var parts [3]Histogram
		values := make([]time.Duration, n)
		for i := range values {
			values[i] = time.Duration(math.Exp(random.Float64() * 30))
			parts[i%3].Record(values[i])
		}
		h, coarse := NewHistogram(), &Histogram{coarse: true}
		for i := range parts {
			h.Merge(&parts[i])
			coarse.Merge(&parts[i])
		}
		slices.Sort(values)
		for percent := 1; percent <= 100; percent++ {
			want := float64(values[(percent*n+99)/100-1])
			for tolerance, h := range map[float64]*Histogram{0.004: h, 0.032: coarse} {
				if got := float64(h.Quantile(float64(percent) / 100)); math.Abs(got-want) > want*tolerance {
					t.Errorf("p%d of %d values: got %v, want %v", percent, n, got, want)
				}
			}
		}
		equal(t, "min", h.Min(), values[0])
		equal(t, "max", h.Max(), values[n-1])
		equal(t, "ranges that meet", h.Between(0, time.Second)+h.Between(time.Second, math.MaxInt64), int64(n))
	}
}

func TestFiveMillionValuesInAFewKilobytes(t *testing.T) {
	var h Histogram
	for i := range 5_000_000 {
		h.Record(time.Millisecond + time.Duration(i))
	}
	equal(t, "count", h.Count(), 5_000_000)
	equal(t, "mean", h.Mean().Round(time.Microsecond), 3500*time.Microsecond)
	equal(t, "p90", h.Quantile(0.9).Round(50*time.Microsecond), 5500*time.Microsecond)
	equal(t, "deviation", h.StdDev().Round(10*time.Microsecond), 1440*time.Microsecond)
	if size := 8 * cap(h.counts); size > 4<<10 {
		t.Errorf("%d bytes", size)
	}
}

func TestHistogramEdges(t *testing.T) {
	var none *Histogram
	equal(t, "nil", none.Quantile(0.5)+none.Mean()+none.Max()+none.StdDev()+time.Duration(none.Between(0, 1)), 0)
	var h Histogram
	h.Record(-5)
	h.Record(math.MaxInt64)
	h.Record(math.MaxInt64)
	equal(t, "a negative value", h.Min(), 0)
	if median := h.Quantile(0.5); median < math.MaxInt64/100*99 {
		t.Errorf("the median is %v", median)
	}
	for _, text := range []string{`{"buckets":"AQ=="}`, `{"buckets":"gA=="}`, `{"max_ns":5,"buckets":"/38B"}`, `{"min_ns":-1}`} {
		if json.Unmarshal([]byte(text), &h) == nil {
			t.Errorf("read %s", text)
		}
	}
}

func TestPacer(t *testing.T) {
	for _, c := range []struct {
		burst          Burst
		halfway, total int64
	}{
		{Burst{Rate: 20000, Duration: time.Hour}, 36_000_000, 72_000_000},
		{Burst{Rate: 3, Duration: 10 * time.Second}, 15, 30},
		{Burst{Rate: 0.1, Duration: time.Minute}, 3, 6},
		{Burst{RateEnd: 200, Duration: 10 * time.Second}, 250, 1000},
		{Burst{Rate: 300, RateEnd: 100, Duration: 10 * time.Second}, 1250, 2000},
	} {
		p := newPacer(c.burst)
		equal(t, "due by halfway", p.before(c.burst.Duration/2), c.halfway)
		equal(t, "due by the end", p.before(c.burst.Duration), c.total)
	}
	equal(t, "due at 20,000 a second", pacer{rate: 20000}.due(1_000_000_001), 50000*time.Second+50*time.Microsecond)
}

func TestSharesAddUp(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 300 {
		connections := make([]int, 1+random.IntN(5))
		for i := range connections {
			connections[i] = 1 + random.IntN(4)
		}
		b := Burst{Requests: 1 + random.Int64N(200), Rate: float64(1000 * random.IntN(2))}
		byTarget, due := make([]int64, 1+random.IntN(6)), map[time.Duration]bool{}
		var total int64
		for _, share := range divide(b, connections, random.IntN(9), len(byTarget)) {
			for share.offers(0) {
				target, when := share.take()
				byTarget[target]++
				due[when] = true
				total++
			}
		}
		equal(t, "requests", total, b.Requests)
		if slices.Max(byTarget)-slices.Min(byTarget) > 1 {
			t.Errorf("uneven targets: %v", byTarget)
		}
		if b.open() && (int64(len(due)) != total || !due[time.Duration(total-1)*time.Millisecond]) {
			t.Errorf("%d requests were not each due a millisecond apart", total)
		}
	}
}

// playSeries records one ok response in the middle of each second, on a fake clock.
func playSeries(length time.Duration) []Second {
	line := timeline{burst: Burst{Series: true}, meters: []*meter{{step: time.Second}, {step: time.Second}}}
	for at := time.Second / 2; at < length; at += time.Second {
		line.meters[at/time.Second%2].record(at, 0, "", time.Millisecond)
		line.advance(at - 3*time.Second) // a collector that is late
	}
	return line.finish(length)
}

func checkSeries(t *testing.T, points []Second, length time.Duration, perSecond int64) {
	t.Helper()
	var end time.Duration
	for _, point := range points {
		if point.Start != end || point.OK != int64(point.Width/time.Second)*perSecond || point.Latency.Count() != point.OK {
			t.Fatalf("after %v comes %+v", end, point)
		}
		end += point.Width
	}
	if end != length || len(points) > MaxSeries {
		t.Errorf("%d points end at %v, want %v", len(points), end, length)
	}
}

func TestSeriesStaysBounded(t *testing.T) {
	for length, points := range map[time.Duration]int{10 * time.Minute: 600, 601 * time.Second: 301, 5 * time.Hour: 563} {
		series := playSeries(length)
		checkSeries(t, series, length, 1)
		equal(t, "points", len(series), points)
	}
}

func TestMergeAndAppend(t *testing.T) {
	const length = 8 * time.Minute
	one := &Result{
		Requests: 3, OK: 2, Failed: 1, Duration: length, Threads: 1, Steady: Span{2, length}, Series: playSeries(length),
		Errors: map[Cause]int64{CauseReset: 1}, Latency: NewHistogram(), Targets: []TargetResult{{Name: "a", OK: 2}},
	}
	one.Latency.RecordN(time.Second, 2)
	var beside, after Result
	for range 2 {
		beside.Merge(one)
		after.Append(one)
	}
	equal(t, "rate side by side", beside.RPS(), 2*one.RPS())
	equal(t, "rate in turn", after.RPS(), one.RPS())
	equal(t, "steady rate in turn", after.Steady.RPS(), one.RPS())
	equal(t, "threads", [2]int{beside.Threads, after.Threads}, [2]int{2, 1})
	equal(t, "sums", [3]int64{beside.Errors[CauseReset], beside.Latency.Count(), beside.Targets[0].OK}, [3]int64{2, 4, 4})
	checkSeries(t, beside.Series, length, 2)
	checkSeries(t, after.Series, 2*length, 1)
	checkSeries(t, one.Series, length, 1)
	equal(t, "the source's latencies", one.Latency.Count(), 2)
}
