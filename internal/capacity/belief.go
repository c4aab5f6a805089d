package capacity

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

const (
	// gridStep is the distance between two rates of the grid, as a log ratio.
	gridStep = 0.005
	// headroom is how far the grid reaches above the closed loop's throughput,
	// which a disturbed moment may have made too low.
	headroom = 4
	// fluke is the chance that a window passes far above the edge.
	fluke = 0.002
)

// belief is a probability for each rate of being the edge: the rate at which a
// window is as likely to miss the objective as to meet it. Unlike a bisection,
// it recovers from a window that a stall of the machine spoiled, and it knows
// how sure it is.
type belief struct {
	lowest float64
	models []*model
}

// model is one guess at how noisy the windows are. The evidence weighs the guesses too.
type model struct {
	// bootSpread is how much the edge moves from boot to boot, in grid steps.
	bootSpread int
	// passes has the chance of a pass for each distance from the edge, which is at its middle.
	passes []float64
	// earlier is the weight of each edge after the finished boots, and current
	// the likelihood of this boot's windows for each edge of its own.
	earlier, current []float64
}

type weighted struct{ value, weight float64 }

var (
	// blurs are how gradually passing turns into failing, as a log ratio.
	blurs       = []weighted{{0.003, 0.3}, {0.01, 0.25}, {0.03, 0.2}, {0.08, 0.15}, {0.2, 0.1}}
	bootSpreads = []weighted{{0, 0.45}, {0.03, 0.35}, {0.1, 0.2}}
	// lapses are the chance that a window fails far below the edge.
	lapses = []weighted{{0.02, 0.7}, {0.25, 0.3}}
)

// newBelief expects the edge near the closed loop's throughput. Its grid goes
// on below floor, the lowest rate to try, to stand for "no rate will do".
func newBelief(peak, floor float64) *belief {
	b := &belief{lowest: floor / math.E}
	prior := make([]float64, b.index(headroom*peak)+1)
	for i := range prior {
		distance := math.Log(b.rate(i) / peak)
		switch {
		case distance > 0:
			prior[i] = 0.002 + 2*math.Exp(-distance/0.08)
		case b.rate(i) < floor:
			prior[i] = 0.1
		default:
			prior[i] = 0.04 + 2*math.Exp(distance/0.25)
		}
	}
	for _, blur := range blurs {
		for _, lapse := range lapses {
			passes := make([]float64, 2*len(prior)+1)
			for i := range passes {
				above := float64(i-len(prior)) * gridStep
				passes[i] = fluke + (1-fluke-lapse.value)/(1+math.Exp(above/blur.value))
			}
			for _, spread := range bootSpreads {
				m := &model{int(spread.value / gridStep), passes, slices.Clone(prior), slices.Repeat([]float64{1}, len(prior))}
				floats.Scale(blur.weight*lapse.weight*spread.weight, m.earlier)
				b.models = append(b.models, m)
			}
		}
	}
	return b
}

func (b *belief) index(rate float64) int {
	return int(math.Round(math.Log(rate/b.lowest) / gridStep))
}

func (b *belief) rate(i int) float64 { return b.lowest * math.Exp(float64(i)*gridStep) }

// observe takes in one window of the current boot.
func (b *belief) observe(rate float64, met bool) {
	for _, m := range b.models {
		n := len(m.current)
		at := min(max(b.index(rate), 0), n-1)
		for edge := range m.current {
			chance := m.passes[n+at-edge]
			if !met {
				chance = 1 - chance
			}
			// Doubling keeps the products of a long search within range.
			m.current[edge] *= 2 * chance
		}
	}
}

// reboot closes a boot. Its windows shared their processes, so they count as
// evidence of that boot's edge, and only through it of the contender's.
func (b *belief) reboot() {
	var total float64
	for _, m := range b.models {
		m.earlier = m.weights()
		total += floats.Sum(m.earlier)
		m.current = slices.Repeat([]float64{1}, len(m.current))
	}
	for _, m := range b.models {
		floats.Scale(1/total, m.earlier)
	}
}

// weights has the weight of each edge, the current boot included.
func (m *model) weights() []float64 {
	// Three running means in a row are close to a normal distribution as wide as one's reach.
	weights := slices.Clone(m.current)
	if m.bootSpread > 0 {
		sums := make([]float64, len(weights)+1)
		for range 3 {
			smooth(weights, sums, m.bootSpread)
		}
	}
	floats.Mul(weights, m.earlier)
	return weights
}

// smooth averages each value with those within reach on either side. sums is scratch space, one longer than xs.
func smooth(xs, sums []float64, reach int) {
	floats.CumSum(sums[1:], xs)
	for i := range xs {
		from, to := max(i-reach, 0), min(i+reach+1, len(xs))
		xs[i] = max(0, sums[to]-sums[from]) / float64(to-from)
	}
}

// quantiles returns, for each probability, the rate that the edge lies below with it.
func (b *belief) quantiles(probabilities ...float64) []float64 {
	sums := make([]float64, len(b.models[0].earlier))
	for _, m := range b.models {
		floats.Add(sums, m.weights())
	}
	total := floats.CumSum(sums, sums)[len(sums)-1]
	rates := make([]float64, len(probabilities))
	for i, p := range probabilities {
		edge, _ := slices.BinarySearch(sums, p*total)
		rates[i] = b.rate(edge)
	}
	return rates
}
