package capacity

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/load"
)

// queue is workers behind one unbounded line, with evenly spaced arrivals.
type queue struct {
	workers int
	service func(*rand.Rand) float64
	// stalls is the chance that a window has a pause of 80 ms.
	stalls float64
	// bootSpread is how much its speed differs from boot to boot.
	bootSpread float64
}

func fixed(seconds float64) func(*rand.Rand) float64 {
	return func(*rand.Rand) float64 { return seconds }
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func (q queue) run(rng *rand.Rand, speed float64, burst load.Burst) *load.Result {
	r := &load.Result{Latency: load.NewHistogram(), Duration: burst.Duration, Threads: 1}
	free, stall := make([]float64, q.workers), math.Inf(1)
	if rng.Float64() < q.stalls {
		stall = rng.Float64() * burst.Duration.Seconds()
	}
	for ; float64(r.OK) < burst.Rate*burst.Duration.Seconds(); r.OK++ {
		due, worker := float64(r.OK)/burst.Rate, slices.Index(free, slices.Min(free))
		start := max(due, free[worker])
		if start >= stall {
			start = max(start, stall+0.08)
		}
		end := start + q.service(rng)/speed
		free[worker], r.Duration = end, max(r.Duration, duration(end))
		for len(r.Series) <= int(end) {
			r.Series = append(r.Series, load.Second{Start: duration(float64(len(r.Series))), Width: time.Second, Latency: load.NewHistogram()})
		}
		r.Series[int(end)].Latency.Record(duration(end - due))
		r.Latency.Record(duration(end - due))
	}
	r.Requests, r.RawLatency = r.OK, r.Latency
	return r
}

// find searches over five boots, from a closed-loop throughput that is a little off.
func (q queue) find(slo SLO, peak float64, seed uint64) (string, *record.Interval) {
	rng := rand.New(rand.NewPCG(seed, 1))
	s := newSearch(slo, peak*math.Exp(0.05*rng.NormFloat64()), duration(float64(q.workers)/peak), 38*time.Second)
	for boot := 1.0; boot <= usualBoots; boot++ {
		speed := math.Exp(q.bootSpread * rng.NormFloat64())
		for s.progress() < boot/usualBoots {
			burst := s.next()
			s.observe(burst, q.run(rng, speed, burst), "")
		}
		s.reboot()
	}
	return s.conclude()
}

// medianEdge is the rate at which half of many windows pass.
func (q queue) medianEdge(slo SLO, peak float64) float64 {
	rng := rand.New(rand.NewPCG(0, 0))
	low, high := peak/10, peak
	for range 9 {
		burst, passed := load.Burst{Rate: (low + high) / 2, Duration: 4 * time.Second}, 0
		for range 60 {
			if newWindow(slo, burst, q.run(rng, 1, burst)).Met {
				passed++
			}
		}
		if passed >= 30 {
			low = burst.Rate
		} else {
			high = burst.Rate
		}
	}
	return low
}

func TestIntervalsHoldTheTruth(t *testing.T) {
	const runs = 20
	even := queue{workers: 4, service: fixed(0.01)}
	random := queue{workers: 4, service: func(rng *rand.Rand) float64 { return 0.01 * rng.ExpFloat64() }}
	for _, c := range []struct {
		name, slo string
		queue     queue
		truth     float64
		// Nine in ten estimates lie within this share of the truth.
		within float64
	}{
		{"D/D/4", "p99<20ms", even, 400, 0.04},
		{"a lenient objective", "p99<5s", even, 400, 0.04},
		{"a machine that stalls", "p99<20ms", queue{workers: 4, service: fixed(0.01), stalls: 0.15}, 400, 0.1},
		{"boots that differ", "p99<20ms", queue{workers: 4, service: fixed(0.01), bootSpread: 0.05}, 400, 0.1},
		{"D/M/4", "p99<60ms", random, random.medianEdge(mustSLO(t, "p99<60ms"), 400), 0.1},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			var covered, near int
			var widths []float64
			for seed := range uint64(runs) {
				outcome, rate := c.queue.find(mustSLO(t, c.slo), 400, seed)
				if outcome != record.CapacityFound {
					t.Logf("seed %d: %s", seed, outcome)
					widths = append(widths, 1)
					continue
				}
				if rate.Low <= c.truth && c.truth <= rate.High {
					covered++
				}
				if math.Abs(rate.Estimate/c.truth-1) <= c.within {
					near++
				}
				widths = append(widths, (rate.High-rate.Low)/c.truth)
			}
			slices.Sort(widths)
			t.Logf("%.0f: %d covered, %d near, median width %.3f", c.truth, covered, near, widths[runs/2])
			if covered < runs*9/10 || near < runs*9/10 || widths[runs/2] > 3*c.within {
				t.Error("too few intervals hold the truth, too few estimates are near it, or the intervals are too wide")
			}
		})
	}
}

func TestOverloadDoesNotPassALenientObjective(t *testing.T) {
	q, rng := queue{workers: 4, service: fixed(0.01)}, rand.New(rand.NewPCG(1, 1))
	for _, length := range []time.Duration{500 * time.Millisecond, 2 * time.Second, 3 * time.Second, 10 * time.Second} {
		for rate, want := range map[float64]bool{396: true, 408: false, 800: false} {
			burst := load.Burst{Rate: rate, Duration: length}
			if w := newWindow(mustSLO(t, "p99<30s"), burst, q.run(rng, 1, burst)); w.Met != want {
				t.Errorf("%g a second for %v: met is %t (%s)", rate, length, w.Met, w.Missed)
			}
		}
	}
}

func TestNoFigureWhereNoRateWillDo(t *testing.T) {
	slowTail := func(rng *rand.Rand) float64 {
		if rng.Float64() < 0.025 {
			return 0.05
		}
		return 0.009
	}
	for text, q := range map[string]queue{"p99<5ms": {workers: 4, service: fixed(0.01)}, "p99<20ms": {workers: 4, service: slowTail}} {
		for seed := range uint64(10) {
			if outcome, rate := q.find(mustSLO(t, text), 400, seed); outcome != record.CapacityUnmet || rate != nil {
				t.Errorf("%s, seed %d: %s, %+v", text, seed, outcome, rate)
			}
		}
	}
}

func TestWhoseFaultAMissIs(t *testing.T) {
	all := func(d time.Duration) *load.Histogram {
		h := load.NewHistogram()
		h.RecordN(d, 1000)
		return h
	}
	const quick, slow = time.Millisecond, time.Second
	for name, c := range map[string]struct {
		r    load.Result
		want bool
	}{
		"a slow server":              {load.Result{RawLatency: all(slow), CPU: 2 * time.Second}, false},
		"a queue for connections":    {load.Result{RawLatency: all(quick), SendLag: all(quick), Queued: 900}, false},
		"a generator that sent late": {load.Result{RawLatency: all(quick), SendLag: all(slow)}, true},
		"a generator with no CPU":    {load.Result{RawLatency: all(quick), Queued: 900, CPU: 2 * time.Second}, true},
	} {
		r := c.r
		r.Requests, r.OK, r.Latency, r.Duration = 1000, 1000, all(slow), 2*time.Second
		if w := newWindow(mustSLO(t, "p99<20ms"), load.Burst{Rate: 500, Duration: r.Duration}, &r); w.Met || w.generator != c.want {
			t.Errorf("%s: %+v", name, w)
		}
	}
}
