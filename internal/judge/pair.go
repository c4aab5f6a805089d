package judge

import (
	"math"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

// field is contenders with figures, and how they were raced.
type field struct {
	contenders []record.Contender
	slice      time.Duration
	looks      int
}

func (ev *Evidence) race(contenders []record.Contender) stats.Race {
	return field{contenders, ev.Slice, ev.Looks}.race()
}

// race is the rule for intervals. Each look for a verdict gets an equal part of the risk.
func (f field) race() stats.Race {
	r := stats.Race{Alpha: stats.Alpha / float64(max(1, f.looks)), Slack: f.slack}
	for _, c := range f.contenders {
		r.Boots = append(r.Boots, c.BootRPS)
	}
	return r
}

// strict is the rule for verdicts, in which no lead over a contender that was still improving counts.
func (f field) strict() stats.Race {
	r := f.race()
	r.Slack = func(a, b int) float64 {
		if f.contenders[b].Unsteady() {
			return math.Inf(1)
		}
		return f.slack(a, b)
	}
	return r
}

// slack is how much of a's lead over b slicing may have made, as a logarithm.
func (f field) slack(a, b int) float64 {
	x, y := f.contenders[a], f.contenders[b]
	down, _ := doubt(x)
	_, up := doubt(y)
	// Those of a kind share one factor for waking up.
	if alike(x, y) && factorOf(x, record.CorrectWakingUp) == factorOf(y, record.CorrectWakingUp) {
		return down + up
	}
	return down + up + max(slicingBias*fineness(f.slice), stillWaking(y, f.slice))
}

// stillWaking is how far a contender may read low after its lead-ins, as a logarithm.
// The slower it is in them, the longer it takes to wake: what it has yet to gain was
// measured to be about what it had gained, which is a fine slice's rate over that of
// the lead-in and the slice together. It cannot gain more than its audit leaves room for.
func stillWaking(c record.Contender, slice time.Duration) float64 {
	m := c.Measured
	if m == nil || m.WarmOK == 0 || m.LeadInWallS == 0 {
		return 0
	}
	slowness := float64(m.LeadInOK) / m.LeadInWallS / (float64(m.WarmOK) / m.WarmWallS)
	inLeadIn := share(LeadIn, LeadIn+FineSlice)
	gain := -math.Log(inLeadIn*slowness+1-inLeadIn) * fineness(slice)
	if c.Sustained != nil {
		gain = min(gain, math.Log(c.Sustained.RPS*c.Sustained.Noise/c.RPS))
	}
	return gain
}

// factorOf is what a contender was corrected by under that name.
func factorOf(c record.Contender, name string) float64 {
	if i := slices.IndexFunc(c.Corrections, func(k record.Correction) bool { return k.Name == name }); i >= 0 {
		return c.Corrections[i].Factor
	}
	return 1
}

// fineness is the share of a fine slice's bias that one of this length has. It falls
// with the logarithm of the length, since a rest has effects on many scales.
func fineness(slice time.Duration) float64 {
	left := math.Log(share(unbiasedSlice, max(slice, FineSlice))) / math.Log(share(unbiasedSlice, FineSlice))
	return max(0, left)
}

// doubt is how far below and above its figure a contender's true throughput may
// lie, as logarithms: as far as an audit that disagrees or that found it warmer,
// and down to what it did beside busy rivals.
func doubt(c record.Contender) (down, up float64) {
	if crowded(c) {
		down = math.Log(factorOf(c, record.CorrectRivals))
	}
	if !c.Disagrees() && !readsCold(c) {
		return down, 0
	}
	departure, noise := math.Log(c.Sustained.RPS/c.RPS), math.Log(c.Sustained.Noise)
	if departure < 0 {
		return down + noise - departure, 0
	}
	return down, noise + departure
}

// readsCold says that a contender which did not settle was faster in its audit than in its slices.
func readsCold(c record.Contender) bool {
	return c.Unsteady() && c.Sustained != nil && c.Sustained.RPS > c.RPS
}

// crowded says that a contender was given back much time that its rivals took.
// If it was waiting for something else meanwhile, none of that was its due.
func crowded(c record.Contender) bool { return factorOf(c, record.CorrectRivals) > 1+busyRest }

// alike says whether slicing treats two contenders alike, as it does two builds
// of one app: they go the same way at about the same speed, and use memory and CPU in the same manner.
func alike(a, b record.Contender) bool {
	restWork := func(c record.Contender) float64 {
		if c.Measured == nil {
			return 0
		}
		return c.Measured.RestCPUS / max(c.Measured.CPUS, c.Measured.WallS)
	}
	near := func(x, y float64) bool { return max(x, y) <= alikeSize*min(x, y) }
	return sameWay(a, b) && near(float64(a.PeakMemory()), float64(b.PeakMemory())) && near(slicedRate(a), slicedRate(b)) &&
		math.Abs(restWork(a)-restWork(b)) <= alikeRestWork && (a.IdleCPU == nil || b.IdleCPU == nil || math.Abs(*a.IdleCPU-*b.IdleCPU) <= alikeIdle)
}

// slicedRate is throughput before any correction, which depends on who is alike.
func slicedRate(c record.Contender) float64 {
	if c.Measured == nil {
		return c.RPS
	}
	return float64(c.Measured.OK) / c.Measured.WallS
}

func sameWay(a, b record.Contender) bool {
	return a.Limits == b.Limits && slices.EqualFunc(a.Path, b.Path, func(x, y record.Hop) bool {
		// An app's program is only the name that it was given.
		return x.Link == y.Link && x.Tier == y.Tier && (x.Program == y.Program || x.Tier == "app")
	})
}
