package stats

import (
	"cmp"
	"math"
	"slices"
)

// Level is the difference in throughput below which contenders count as equal.
const Level = 0.03

// LeastRoom, a logarithm, is the narrowest interval worth racing for: less would take hours.
const LeastRoom = Level / 6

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
	// probably settle it. It is 0 if none would, since slack covers the lead.
	MoreData float64
	// Open has the rivals that the fastest neither beats nor is level with.
	Open []int
}

// Race is the throughputs of a field, and the rule by which they are compared.
type Race struct {
	// Boots[i][j] is contender i's throughput in boot j. One may lack the last boots.
	Boots [][]float64
	// Alpha is the error rate of each test and interval.
	Alpha float64
	// Slack, if set, is how much of a's lead over b may come from the way of
	// measuring, which no number of boots removes. It is a logarithm, and may be infinite.
	Slack func(a, b int) float64
}

// lead is the logarithm of one contender's throughput over another's.
type lead struct {
	estimate
	// down and up are the slack on either side.
	down, up float64
}

func (r Race) lead(a, b int) lead {
	l := lead{estimate: pairedLogRatio(r.Boots[a], r.Boots[b])}
	if r.Slack != nil && a != b {
		l.down, l.up = r.Slack(a, b), r.Slack(b, a)
	}
	return l
}

func (l lead) low(alpha float64) float64  { return l.mean - l.margin(alpha) - l.down }
func (l lead) high(alpha float64) float64 { return l.mean + l.margin(alpha) + l.up }

func (l lead) level(alpha float64) bool {
	return max(-l.low(alpha), l.high(alpha)) <= math.Log1p(Level)
}

// Ratio is a's throughput over b's, with the slack in its interval.
func (r Race) Ratio(a, b int) Interval {
	l := r.lead(a, b)
	if l.df < 1 {
		return Interval{Estimate: math.Exp(l.mean)}
	}
	return Interval{math.Exp(l.mean), math.Exp(l.low(r.Alpha)), math.Exp(l.high(r.Alpha))}
}

// Judge sets the fastest contender against each rival. A winner has to beat
// every rival, so the tests need no correction for their number.
func (r Race) Judge() Verdict {
	v := Verdict{Kind: Undecided, Order: r.Order()}
	if len(r.Boots) < 2 {
		v.Best = v.Order
		return v
	}
	fastest := v.Order[0]
	v.Best = []int{fastest}
	for _, rival := range v.Order[1:] {
		switch l := r.lead(fastest, rival); {
		case l.level(r.Alpha):
			v.Best = append(v.Best, rival)
		case l.low(r.Alpha) <= 0:
			v.Open = append(v.Open, rival)
			v.MoreData = max(v.MoreData, l.moreData())
		}
	}
	switch {
	case len(v.Open) > 0:
		v.Best = r.unbeaten(v.Order)
	case len(v.Best) > 1:
		v.Kind = Tie
	default:
		v.Kind = Winner
	}
	if math.IsInf(v.MoreData, 1) {
		v.MoreData = 0
	}
	return v
}

// Order lists the contenders, fastest first. Each is set against one that ran
// every boot, so that the machine's speed in boots that it missed plays no part.
func (r Race) Order() []int {
	order, speed := make([]int, len(r.Boots)), make([]float64, len(r.Boots))
	for i := range r.Boots {
		longest := slices.MaxFunc(r.Boots, func(a, b []float64) int { return len(a) - len(b) })
		order[i], speed[i] = i, pairedLogRatio(r.Boots[i], longest).mean
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(speed[b], speed[a]) })
	return order
}

// unbeaten lists those that nobody beats. Any one rival can put a contender
// out, so here Alpha is shared among them.
func (r Race) unbeaten(order []int) []int {
	shared := r.Alpha / float64(len(order)-1)
	return slices.DeleteFunc(slices.Clone(order), func(i int) bool {
		return slices.ContainsFunc(order, func(other int) bool {
			l := r.lead(other, i)
			return l.low(shared) > 0 && !l.level(r.Alpha)
		})
	})
}

// moreData is the factor by which the boots must grow until, four times in
// five, the lead is either significant or shown to be level. It takes the lead
// seen so far for the truth.
func (l lead) moreData() float64 {
	const z = 1.96 + 0.84
	room := max(l.mean-l.down, math.Log1p(Level)-max(l.mean+l.up, l.down-l.mean))
	if room < LeastRoom {
		return math.Inf(1)
	}
	shrink := z * l.stderr / room
	return max(2, shrink*shrink)
}
