package judge

import (
	"cmp"
	"slices"

	"github.com/servebench/servebench/internal/finding"
	"github.com/servebench/servebench/internal/record"
)

// addLimit names what limits a contender's throughput.
func (ev *Evidence) addLimit(c *record.Contender, e *Entry) {
	var generator, cores float64
	for _, g := range c.Generators {
		generator = max(generator, g.Busy)
	}
	for _, tier := range c.Tiers {
		cores += tier.Cores
	}
	busy, lost := ev.serversBusy(e, cores), 0.0
	// A process that wants a whole CPU gets only what others leave. One that gets
	// under a fair share is not being held back by them.
	if busy > fairShare {
		lost = ev.ServerCPUs.lost()
	}
	busy += lost
	if generator > fairShare && busy < saturated {
		generator += ev.GeneratorCPUs.lost()
	}
	if generator >= GeneratorBusy {
		c.Bottleneck, c.Why = record.LimitGenerator, finding.GeneratorBusy(generator)
	}
	if !accounted(*c) || e.Outside {
		return
	}

	idle := max(0, 1-busy)
	c.IdleCPU = new(rounded(idle))
	top := slices.MaxFunc(c.Tiers, func(a, b record.Tier) int { return cmp.Compare(a.Cores, b.Cores) })
	if lost < interference {
		lost = 0
	}
	switch {
	case c.Bottleneck != "":
	case atQuota(*c):
		c.Bottleneck, c.Why = "app", finding.AtQuota(c.Limits.CPU, c.Limits.Copies(), *c.Tier("app").Throttled)
	case busy >= saturated:
		c.Bottleneck, c.Why = top.Name, finding.ServersBusy(busy, lost, top.Name, top.Cores/cores)
	case throttled(*c):
		c.Bottleneck, c.Why = "app", finding.Throttled(*c.Tier("app").Throttled, c.Tier("app").Cores, c.Limits.Cores())
	default:
		c.Bottleneck, c.Why = limitWithSpareCPU(c.Tiers, e.App.GOMAXPROCS, idle)
	}
}

// atQuota says that the app uses its quota up. Throttling alone does not, since a burst can run out in a quiet period.
func atQuota(c record.Contender) bool {
	return throttled(c) && c.Tier("app").Cores >= quotaReached*c.Limits.Cores()
}

func throttled(c record.Contender) bool {
	share := c.Tier("app").Throttled
	return c.Limits.CPU > 0 && share != nil && *share >= mostlyThrottled
}

// ShortOfCPUs says that a contender whose limits would fit the servers' CPUs did not get that much, for what else ran there.
func ShortOfCPUs(c record.Contender, cores float64) bool {
	return c.Limits.CPU > 0 && c.Limits.Cores() <= cores && filledItsCPUs(c) && c.Tier("app").Cores < quotaReached*c.Limits.Cores()
}

// serversBusy is the share of their CPU that is in use, by the generator too where it draws on the same.
func (ev *Evidence) serversBusy(e *Entry, cores float64) float64 {
	m := ev.Machine
	var generatorCores float64
	for _, use := range e.Generators {
		if !m.Remote || m.SharedCPU {
			generatorCores += share(use.CPU, e.Sliced().Span(m.ServerCores))
		}
	}
	busy := cores / m.ServerCores
	if m.SharedCPU {
		busy += generatorCores / m.ServerCores
	}
	if m.Quota > 0 {
		busy = max(busy, (cores+generatorCores)/m.Quota)
	}
	return busy
}

// limitWithSpareCPU looks for workers that each fill a core. goThreads is the app's GOMAXPROCS, if that was set.
func limitWithSpareCPU(tiers []record.Tier, goThreads int, idle float64) (bottleneck, why string) {
	// A process that uses more than this has several threads, and one full core says nothing.
	const oneThread = 1.2
	for _, tier := range tiers {
		shares := tier.Workers
		if shares == nil {
			shares = []float64{1}
		}
		full, working := 0, 0
		for _, part := range shares {
			if used := part * tier.Cores; used >= saturated && used < oneThread {
				full++
			}
			// A master that only watches its workers is not one of them.
			if part >= shares[0]/10 {
				working++
			}
		}
		switch {
		case 2*full >= working:
			return tier.Name, finding.TooFewWorkers(tier.Name, working, idle)
		case full > 0:
			return tier.Name, finding.UnevenWorkers(tier.Name, full, working, idle)
		case tier.Name == "app" && goThreads > 0 && tier.Cores >= saturated*float64(goThreads*working):
			return tier.Name, finding.TooFewWorkers(tier.Name, goThreads*working, idle)
		}
	}
	return record.LimitWaiting, finding.Waiting(idle)
}

// accounted says whether the app's CPU is known, which it is not for one that we did not start.
func accounted(c record.Contender) bool {
	return slices.ContainsFunc(c.Tiers, func(t record.Tier) bool { return t.Name == "app" && t.CPUPerRequest > 0 })
}

// addHopCosts sets each proxied contender against the same app served directly.
func addHopCosts(contenders []record.Contender) {
	for _, direct := range withFigures(contenders) {
		for i := range contenders {
			c := &contenders[i]
			if direct.Proxied() || c.App != direct.App || c.Limits != direct.Limits || len(c.BootRPS) == 0 || !c.Proxied() || c.CPUPerRequest() == 0 {
				continue
			}
			c.HopCost = &record.HopCost{CPUPerRequest: rounded(c.CPUPerRequest() - direct.CPUPerRequest())}
			if c.OpenLoop != nil && direct.OpenLoop != nil {
				c.HopCost.LatencyMS = new(rounded(c.OpenLoop.P50.Estimate - direct.OpenLoop.P50.Estimate))
			}
			if filledItsCPUs(*c) && filledItsCPUs(direct) && c.Limits.CPU == 0 {
				c.HopCost.SpareCoresRatio = rounded(costliestTier(direct) / costliestTier(*c))
			}
		}
	}
}

func filledItsCPUs(c record.Contender) bool { return c.IdleCPU != nil && *c.IdleCPU <= 1-saturated }

// costliestTier is the CPU per request that would set the pace if each tier had as many cores as all share now.
func costliestTier(c record.Contender) (us float64) {
	for _, tier := range c.Tiers {
		us = max(us, tier.CPUPerRequest)
	}
	return us
}
