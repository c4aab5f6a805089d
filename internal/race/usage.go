package race

import (
	"maps"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/topology"
)

func totalCPU(tiers []runner.TierUsage) (sum time.Duration) {
	for _, tier := range tiers {
		sum += tier.CPU
	}
	return sum
}

// usedSince subtracts two cumulative readings.
func usedSince(before, after []runner.TierUsage) []runner.TierUsage {
	used := slices.Clone(after)
	for i := range min(len(before), len(used)) {
		used[i].CPU = max(0, used[i].CPU-before[i].CPU)
		used[i].Periods, used[i].Throttled = max(0, used[i].Periods-before[i].Periods), max(0, used[i].Throttled-before[i].Throttled)
		used[i].Workers = maps.Clone(used[i].Workers)
		for worker := range used[i].Workers {
			used[i].Workers[worker] -= before[i].Workers[worker]
		}
	}
	return used
}

func (e *entry) tier(u runner.TierUsage) *judge.TierUse {
	i := slices.IndexFunc(e.Tiers, func(tier *judge.TierUse) bool { return tier.Name == u.Name })
	if i < 0 {
		i, e.Tiers = len(e.Tiers), append(e.Tiers, &judge.TierUse{Name: u.Name, Program: u.Program})
	}
	return e.Tiers[i]
}

// addTiers divides the CPU that counts among the tiers, in proportion to what each used.
func (e *entry) addTiers(used []runner.TierUsage, counted time.Duration) {
	for _, u := range used {
		tier := e.tier(u)
		tier.CPU += time.Duration(float64(counted) * float64(u.CPU) / float64(max(1, totalCPU(used))))
		tier.Periods, tier.Throttled = tier.Periods+u.Periods, tier.Throttled+u.Throttled
		tier.Workers = append(tier.Workers, slices.Sorted(maps.Values(u.Workers)))
	}
}

// AppUsage is the app's among the tiers', or zero where that is not known.
func AppUsage(tiers []runner.TierUsage) runner.TierUsage {
	if i := slices.IndexFunc(tiers, func(u runner.TierUsage) bool { return u.Name == topology.AppTier }); i >= 0 {
		return tiers[i]
	}
	return runner.TierUsage{}
}

// onlyLoaded keeps no more of the app's periods than its load lasted. The kernel also counts those of a rest in which a timer ran.
func (e *entry) onlyLoaded(used []runner.TierUsage, load time.Duration) []runner.TierUsage {
	periods := int64(load.Round(runner.Period)/runner.Period) * int64(e.Limits.Copies())
	for i := range used {
		used[i].Periods = min(used[i].Periods, max(1, periods, used[i].Throttled))
	}
	return used
}

// earned is the time in which the quota grants the app's part of the CPU that counts.
func (e *entry) earned(used []runner.TierUsage, counted time.Duration) time.Duration {
	if e.Limits.CPU == 0 {
		return 0
	}
	return time.Duration(float64(counted) * float64(AppUsage(used).CPU) / float64(max(1, totalCPU(used))) / e.Limits.Cores())
}

func (e *entry) notePeaks(usage []runner.TierUsage) {
	for _, u := range usage {
		tier := e.tier(u)
		tier.PeakMemory = max(tier.PeakMemory, u.PeakMemory, u.Memory)
	}
}

func (e *entry) addGenerators(r *generator.Result) {
	for _, g := range r.Generators {
		i := slices.IndexFunc(e.Generators, func(u *judge.GeneratorUse) bool { return u.Name == g.Name })
		if i < 0 {
			i, e.Generators = len(e.Generators), append(e.Generators, &judge.GeneratorUse{Name: g.Name})
		}
		use := e.Generators[i]
		use.CPU += g.CPU
		use.ThreadTime += time.Duration(g.Threads) * r.Duration
		use.Requests += g.Requests
	}
}

// watchCPUs starts to follow where the time of the servers' and the generator's
// CPUs goes. The function that it returns takes what the servers used meanwhile.
func (f *Field) watchCPUs() func(servers time.Duration) {
	machine := f.lab.Machine
	began, ownBefore := machine.Now(), machine.OwnCPU()
	watch := func(use *judge.CPUUse, cpus []int) func(ours time.Duration) {
		before, known := machine.Times(cpus)
		return func(ours time.Duration) {
			if after, ok := machine.Times(cpus); ok && known && len(cpus) > 0 {
				spent := after.Since(before)
				use.Total += time.Duration(len(cpus)) * machine.Now().Sub(began)
				use.Idle += spent.Idle
				use.Stolen += spent.Stolen
				use.Interrupts += spent.Interrupts
				use.Ours += ours
			}
		}
	}
	endServers, endGenerator := watch(&f.ServerCPUs, f.lab.ServerCPUs), watch(&f.GeneratorCPUs, f.lab.GeneratorCPUs)
	return func(servers time.Duration) {
		own := machine.OwnCPU() - ownBefore
		if f.Machine.SharedCPU || f.Machine.Remote {
			endServers(servers + own)
			return
		}
		endServers(servers)
		endGenerator(own)
	}
}
