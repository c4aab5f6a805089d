package soak

import (
	"math"
	"slices"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

const (
	// blocks is how many values a series is reduced to. Samples that follow each
	// other are far from independent; blocks are nearly so.
	blocks = 12
	// leastSamples gives each block two.
	leastSamples = 2 * blocks
)

// metric says how to read one quantity, and how much of a change matters.
type metric struct {
	name string
	// level reduces the samples of a block to one value.
	level func([]float64) float64
	// falls says that a fall is what is bad.
	falls bool
	// A worsening matters from this share of the first level, and from this amount.
	share, amount float64
	// collapse is the factor of a lasting step that counts as a drift, or 0 if none does.
	collapse float64
	// held marks what a tier holds, of which the highest sample counts as usual, and not the highest block.
	held bool
}

// What a tier holds is read at its lowest in a block, which a collector's sawtooth does not move.
var (
	throughput  = metric{name: "rps", level: median, falls: true, share: 0.2, collapse: 2}
	failures    = metric{name: "errors", level: mean, amount: 0.0005}
	tail        = metric{name: "p99_ms", level: median, share: 1, amount: 2, collapse: 10}
	cost        = metric{name: "cpu_us_per_req", level: median, share: 0.4, amount: 5, collapse: 3}
	memory      = metric{name: "memory_bytes", level: slices.Min[[]float64], share: 0.05, amount: 8 << 20, held: true}
	descriptors = metric{name: "descriptors", level: slices.Min[[]float64], amount: 10, held: true}
	threads     = metric{name: "threads", level: slices.Min[[]float64], amount: 10, held: true}
)

func mean(xs []float64) float64 { return stats.Mean(xs).Estimate }

func median(xs []float64) float64 {
	sorted := slices.Sorted(slices.Values(xs))
	return (sorted[(len(xs)-1)/2] + sorted[len(xs)/2]) / 2
}

// trend reads values, taken at those hours, of which there are at least
// leastSamples. young are the values of the warm-up before them.
func (m metric) trend(hours, young, values []float64) record.Trend {
	levels := reduce(values, m.level)
	slope := slopeOf(reduce(hours, mean), levels)
	q := quarters(levels)
	t := record.Trend{Metric: m.name, PerHour: slope, From: q[0], To: q[3], Drifting: m.worsens(slope, q)}
	middle := func(hours []float64) float64 { return math.Round(mean(hours) * 3600) }
	last := func(hours []float64, part int) float64 { return middle(hours[len(hours)-len(hours)/part:]) }
	t.FromS, t.ToS = middle(hours[:len(hours)/4]), last(hours, 4)

	// A drift may begin late. The slope that is reported is then the one that it has.
	for _, part := range []int{2, 4} {
		begin := len(values) - len(values)/part
		if t.Drifting || len(values)-begin < leastSamples {
			break
		}
		late := reduce(values[begin:], m.level)
		slope, q = slopeOf(reduce(hours[begin:], mean), late), quarters(late)
		usual := m.worst(levels[:blocks-blocks/part])
		if m.held {
			usual = slices.Max(values[:begin])
		}
		if m.worsens(slope, q) && m.matters(usual, q[3]) {
			t.PerHour, t.To, t.ToS, t.Drifting = slope, q[3], last(hours[begin:], 4), true
			t.SpanS = math.Round((hours[len(hours)-1] - hours[begin]) * 3600)
		}
	}
	if t.Drifting {
		return t
	}

	// A collapse may come in the last block, or so early that only the warm-up was whole.
	if m.endsInCollapse(levels) {
		t.To, t.ToS, t.Drifting = levels[blocks-1], last(hours, blocks), true
	} else if len(young) > 0 && m.collapses(m.level(young), m.best(levels[blocks/4:])) {
		t.From, t.FromS, t.Drifting = m.level(young), math.Round(hours[0]*3600/2), true
	}
	return t
}

// endsInCollapse says that the last blocks are far worse than the whole first quarter.
// Where such a dip has passed before, they have to fill a quarter.
func (m metric) endsInCollapse(levels []float64) bool {
	usual := m.worst(levels[:blocks/4])
	fallen := func(level float64) bool { return m.collapses(usual, level) }
	since := blocks
	for since > 0 && fallen(levels[since-1]) {
		since--
	}
	return since <= blocks-blocks/4 || since < blocks && !slices.ContainsFunc(levels[:since], fallen)
}

func (m metric) worst(levels []float64) float64 {
	if m.falls {
		return slices.Min(levels)
	}
	return slices.Max(levels)
}

func (m metric) best(levels []float64) float64 {
	if m.falls {
		return slices.Max(levels)
	}
	return slices.Min(levels)
}

func reduce(values []float64, level func([]float64) float64) []float64 {
	levels := make([]float64, blocks)
	for i := range levels {
		levels[i] = level(values[i*len(values)/blocks : (i+1)*len(values)/blocks])
	}
	return levels
}

func quarters(levels []float64) (q [4]float64) {
	for i := range q {
		q[i] = mean(levels[i*blocks/4 : (i+1)*blocks/4])
	}
	return q
}

// slopeOf widens the usual interval by as much as neighbouring blocks still resemble each other.
func slopeOf(hours, levels []float64) record.Interval {
	slope := stats.Slope(hours, levels)
	middle, level := mean(hours), mean(levels)
	var squares, products, previous float64
	for i := range levels {
		residual := levels[i] - level - slope.Estimate*(hours[i]-middle)
		squares, products, previous = squares+residual*residual, products+residual*previous, residual
	}
	margin := slope.High - slope.Estimate
	if squares > 0 {
		// The residuals of a short, fitted series understate their correlation by about 3/n.
		r := min(max(products/squares+3.0/blocks, 0), 0.85)
		margin *= math.Sqrt((1 + r) / (1 - r))
	}
	return record.Interval{Estimate: slope.Estimate, Low: slope.Estimate - margin, High: slope.Estimate + margin}
}

func (m metric) matters(from, to float64) bool {
	worse := to - from
	if m.falls {
		worse = -worse
	}
	return worse > 0 && worse >= m.amount && worse >= m.share*from
}

// worsens says whether a change is sure, matters, and went on in every quarter.
// The last rules out a single step, a wave, and a cache that fills and is done.
func (m metric) worsens(slope record.Interval, q [4]float64) bool {
	if slope.Low <= 0 && slope.High >= 0 || !m.matters(q[0], q[3]) {
		return false
	}
	if m.falls {
		// Throughput falls ever more slowly as the time for a request grows evenly.
		for i := range q {
			q[i] = math.Log1p(q[i])
		}
	}
	part := func(i int) float64 { return (q[i] - q[i-1]) / (q[3] - q[0]) }
	// A straight line has a third of its change in each part.
	return part(1) >= 0.08 && part(2) >= 0.08 && part(3) >= 0.16
}

// collapses says whether one level is far worse than another. A first level of 0 was not measured.
func (m metric) collapses(from, to float64) bool {
	return m.collapse > 0 && from > 0 && m.matters(from, to) && max(from, to) > m.collapse*min(from, to)
}
