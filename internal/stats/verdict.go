package stats

import (
	"cmp"
	"math"
	"slices"
)

// Level is the difference in throughput below which contenders count as equal.
const Level = 0.03

// Kind is the sort of a verdict.
type Kind string

// The kinds of verdict.
const (
	Winner    Kind = "winner"
	Tie       Kind = "tie"
	Undecided Kind = "undecided"
)

// Verdict names contenders by their index.
type Verdict struct {
	Kind Kind
	// Order has every contender, fastest first.
	Order []int
	// Best is in the same order.
	Best []int
	// MoreData is, for an undecided race, how many times as many boots would
	// probably settle it.
	MoreData float64
}

// Judge sets the fastest contender against each rival. boots[i][j] is contender
// i's throughput in boot j. A winner has to beat every rival, so the tests need
// no correction for their number.
func Judge(boots [][]float64) Verdict {
	v := Verdict{Kind: Undecided, Order: rank(boots)}
	if len(boots) < 2 {
		v.Best = v.Order
		return v
	}
	fastest := v.Order[0]
	v.Best = []int{fastest}
	for _, rival := range v.Order[1:] {
		lead := pairedLogRatio(boots[fastest], boots[rival])
		switch {
		case lead.level():
			v.Best = append(v.Best, rival)
		case lead.p() >= Alpha:
			v.MoreData = max(v.MoreData, lead.moreData())
		}
	}
	switch {
	case v.MoreData > 0:
		v.Best = unbeaten(boots, v.Order)
	case len(v.Best) > 1:
		v.Kind = Tie
	default:
		v.Kind = Winner
	}
	return v
}

func rank(boots [][]float64) []int {
	order := make([]int, len(boots))
	speed := make([]float64, len(boots))
	for i := range boots {
		order[i], speed[i] = i, meanOf(logs(boots[i])).mean
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(speed[b], speed[a]) })
	return order
}

func (e estimate) level() bool {
	i := e.interval()
	return e.df >= 1 && max(-i.Low, i.High) <= math.Log1p(Level)
}

// unbeaten lists those that nobody beats. Any one rival can put a contender
// out, so here Alpha is shared among them.
func unbeaten(boots [][]float64, order []int) []int {
	threshold := Alpha / float64(len(boots)-1)
	return slices.DeleteFunc(slices.Clone(order), func(i int) bool {
		return slices.ContainsFunc(boots, func(other []float64) bool {
			lead := pairedLogRatio(other, boots[i])
			return lead.mean > 0 && !lead.level() && lead.p() < threshold
		})
	})
}

// moreData is the factor by which the boots must grow until, four times in
// five, the lead is either significant or shown to be level. It takes the lead
// seen so far for the truth.
func (e estimate) moreData() float64 {
	const z = 1.96 + 0.84
	room := max(math.Abs(e.mean), math.Log1p(Level)-math.Abs(e.mean))
	shrink := z * e.stderr / room
	return max(2, shrink*shrink)
}
