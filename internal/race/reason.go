package race

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/servebench/servebench/internal/record"
)

// Bottlenecks that are not a tier.
const (
	LimitGenerator = "generator"
	LimitWaiting   = "waiting"
)

const (
	// generatorBusy is the share of its threads' time from which a generator holds the servers back.
	generatorBusy = 0.9
	// saturated is the share of their CPUs from which servers count as always busy.
	saturated = 0.85
)

// explain names what limits a contender's throughput.
func (f *Field) explain(c *record.Contender, e *entry) {
	var busiest record.Generator
	if len(c.Generators) > 0 {
		busiest = slices.MaxFunc(c.Generators, func(a, b record.Generator) int { return cmp.Compare(a.Busy, b.Busy) })
	}
	if t := &e.tally; busiest.Busy > 0.5 && t.serverIdle.busy() < saturated {
		// Some kernels book the network's work to no process.
		busiest.Busy = max(busiest.Busy, t.generatorIdle.busy())
	}
	if busiest.Busy >= generatorBusy {
		c.Bottleneck = LimitGenerator
		c.Why = fmt.Sprintf("The generator was %.0f%% busy, so the servers could have done more.", 100*busiest.Busy)
	}
	if !accounted(*c) || f.warned("outside-processes", e) {
		return
	}

	var cores float64
	for _, tier := range c.Tiers {
		cores += tier.Cores
	}
	top := slices.MaxFunc(c.Tiers, func(a, b record.Tier) int { return cmp.Compare(a.Cores, b.Cores) })
	busy := cores / f.lab.ServerCores
	var generatorCores float64
	if !f.lab.Source.Info().Remote {
		generatorCores = perSecond(e.tally.total.CPU.Seconds(), e.tally.span)
	}
	if f.lab.SharedCPU {
		busy += generatorCores / f.lab.ServerCores
	}
	if f.lab.Quota > 0 {
		busy = max(busy, (cores+generatorCores)/f.lab.Quota)
	}
	if busy > 0.5 {
		busy = max(busy, e.tally.serverIdle.busy())
	}
	c.IdleCPU = new(rounded(max(0, 1-busy)))
	switch {
	case c.Bottleneck != "":
	case busy >= saturated:
		c.Bottleneck = top.Name
		c.Why = fmt.Sprintf("The servers' CPU was %.0f%% busy, and the %s took %.0f%% of what they used.", 100*min(1, busy), top.Name, 100*top.Cores/cores)
	case top.Cores >= saturated && top.Cores < 1.2 && top.Workers == nil:
		c.Bottleneck = top.Name
		c.Why = fmt.Sprintf("The %s kept one core busy while %.0f%% of the CPU stood idle; more workers may help.", top.Name, 100**c.IdleCPU)
	default:
		c.Bottleneck = LimitWaiting
		c.Why = fmt.Sprintf("The servers' CPU was %.0f%% idle: requests wait on something else, such as a lock, a pool or I/O.", 100**c.IdleCPU)
	}
}

// accounted says whether the app's CPU is known, which it is not for one that we did not start.
func accounted(c record.Contender) bool {
	return slices.ContainsFunc(c.Tiers, func(t record.Tier) bool { return t.Name == "app" && t.CPUPerRequest > 0 })
}

func (f *Field) warned(code string, e *entry) bool {
	return slices.ContainsFunc(f.warnings, func(w record.Warning) bool {
		return w.Code == code && slices.Contains(w.Contenders, e.Name())
	})
}

func cpuPerRequest(c record.Contender) (sum float64) {
	for _, tier := range c.Tiers {
		sum += tier.CPUPerRequest
	}
	return sum
}

// addHopCosts sets each proxied contender against the same app served directly.
func (f *Field) addHopCosts(contenders []record.Contender) {
	for i, direct := range contenders {
		if f.entries[i].Via.Proxy() != "" || len(direct.BootRPS) == 0 {
			continue
		}
		for j := range contenders {
			c := &contenders[j]
			if c.App != direct.App || f.entries[j].Via.Proxy() == "" || len(c.BootRPS) == 0 || cpuPerRequest(*c) == 0 {
				continue
			}
			c.HopCost = &record.HopCost{CPUPerRequest: rounded(cpuPerRequest(*c) - cpuPerRequest(direct))}
			if c.OpenLoop != nil && direct.OpenLoop != nil {
				c.HopCost.LatencyMS = new(rounded(c.OpenLoop.P50.Estimate - direct.OpenLoop.P50.Estimate))
			}
		}
	}
}
