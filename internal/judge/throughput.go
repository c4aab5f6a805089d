package judge

import (
	"math"
	"slices"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

// addThroughput takes a factor for waking up for each boot.
func (ev *Evidence) addThroughput(c *record.Contender, e *Entry, wakingUp []float64) {
	cores := ev.Machine.ServerCores
	var wall, undisturbed, worked, span []float64
	c.BootRPS, c.Corrections = nil, nil
	for i, boot := range e.Boots {
		c.BootRPS = append(c.BootRPS, rounded(boot.sliced(cores)*wakingUp[i]))
		wall, undisturbed, span = append(wall, boot.Wall.Seconds()), append(undisturbed, boot.undisturbed(cores).Seconds()), append(span, boot.Span(cores).Seconds())
		worked = append(worked, boot.worked(cores).Seconds())
	}
	correct(c, record.CorrectRivals, stats.PairedRatio(wall, undisturbed).Estimate)
	correct(c, record.CorrectDeferred, stats.PairedRatio(undisturbed, worked).Estimate)
	correct(c, record.CorrectQuota, stats.PairedRatio(worked, span).Estimate)
	factor := stats.GeoMean(wakingUp[:len(e.Boots)]).Estimate
	correct(c, record.CorrectWakingUp, factor)
	// Waking up takes CPU as it takes time.
	for i, tier := range e.Tiers {
		c.Tiers[i].CPUPerRequest = microsEach(scaled(tier.CPU, 1/factor), e.Sliced().OK)
	}

	rps := stats.GeoMean(c.BootRPS)
	c.RPS = rounded(rps.Estimate)
	if len(c.BootRPS) > 1 {
		down, up := doubt(*c)
		rps.Low, rps.High = rps.Low/math.Exp(down), rps.High*math.Exp(up)
		if c.Sustained != nil && c.Sustained.Shared {
			rps.High = max(rps.High, c.Sustained.RPS*c.Sustained.Noise)
		}
		c.RPSInterval = new(interval(rps))
	}
}

func (ev *Evidence) wakingUp(e *Entry) (factors []float64) {
	for _, boot := range e.Boots {
		factors = append(factors, boot.wakingUp(ev.Machine.ServerCores))
	}
	return factors
}

// kinds sorts the contenders that have figures, by their index, into those that slicing treats alike.
func (ev *Evidence) kinds(all []record.Contender, alpha float64) (kinds [][]int) {
	for i, c := range all {
		if len(c.BootRPS) == 0 {
			continue
		}
		k := slices.IndexFunc(kinds, func(kind []int) bool { return alike(c, all[kind[0]]) && ev.wakeAlike(i, kind[0], alpha) })
		if k < 0 {
			k, kinds = len(kinds), append(kinds, nil)
		}
		kinds[k] = append(kinds[k], i)
	}
	return kinds
}

// wakeAlike is true unless two contenders' factors for waking up surely differ.
func (ev *Evidence) wakeAlike(a, b int, alpha float64) bool {
	gap := stats.Race{Boots: [][]float64{ev.wakingUp(ev.Entries[a]), ev.wakingUp(ev.Entries[b])}, Alpha: alpha}.Ratio(0, 1)
	return gap.High == 0 || gap.Low <= 1.001 && gap.High >= 0.999
}

// AllAlike says that, for all that is known so far, slicing treats these contenders alike.
func (ev *Evidence) AllAlike(entries []*Entry) bool {
	among := *ev
	among.Entries = entries
	return !slices.ContainsFunc(entries, func(e *Entry) bool { return !sameWay(e.Record, entries[0].Record) }) &&
		len(among.kinds(among.contenders(), suspectAlpha)) <= 1
}

// shareWakingUp gives contenders of a kind the mean of their factors in each
// boot. The factor then cancels in their ratio, which so rests on all their load,
// where that of unlike contenders rests on the slices after a lead-in alone.
func (ev *Evidence) shareWakingUp(all []record.Contender) {
	for _, kind := range ev.kinds(all, partAlpha) {
		byBoot := make([][]float64, ev.Boots)
		for _, i := range kind {
			for boot, factor := range ev.wakingUp(ev.Entries[i]) {
				byBoot[boot] = append(byBoot[boot], factor)
			}
		}
		shared := make([]float64, ev.Boots)
		for boot, factors := range byBoot {
			shared[boot] = stats.GeoMean(factors).Estimate
		}
		for _, i := range kind {
			ev.addThroughput(&all[i], ev.Entries[i], shared)
		}
	}
}

// correct lists a correction, unless it is too small to show in any figure.
func correct(c *record.Contender, name string, factor float64) {
	if math.Abs(factor-1) >= 0.0005 {
		c.Corrections = append(c.Corrections, record.Correction{Name: name, Factor: rounded(factor)})
	}
}

// scaleRested moves each rested contender's throughput by as much as the
// machine's speed moved after it, so that the figures keep the order of the ratios.
func scaleRested(all []record.Contender) {
	longest := slices.MaxFunc(all, func(a, b record.Contender) int { return len(a.BootRPS) - len(b.BootRPS) }).BootRPS
	for i := range all {
		c := &all[i]
		if n := len(c.BootRPS); n > 1 && n < len(longest) {
			factor := stats.GeoMean(longest).Estimate / stats.GeoMean(longest[:n]).Estimate
			c.RPSInterval = new(interval(stats.Interval{Estimate: c.RPS * factor, Low: c.RPSInterval.Low * factor, High: c.RPSInterval.High * factor}))
			c.RPS = c.RPSInterval.Estimate
			correct(c, record.CorrectRested, factor)
		}
	}
}
