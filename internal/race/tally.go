package race

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stack"
	"github.com/servebench/servebench/load"
)

// tally adds up one contender's slices.
type tally struct {
	total  load.Result
	span   time.Duration
	boots  []load.Span
	slices []record.Slice
	tiers  []*tierTally
	uses   []*useTally

	overflows         int64
	starved           int
	restCPU, restTime time.Duration

	serverIdle, generatorIdle idleTime
}

type tierTally struct {
	name, program string
	cpu           time.Duration
	peak          int64
	// workers has the CPU of each process, for each boot.
	workers []map[int]time.Duration
}

// useTally is one machine's generator.
type useTally struct {
	name            string
	cpu, threadTime time.Duration
	requests        int64
}

func (t *tally) tier(u stack.TierUsage) *tierTally {
	i := slices.IndexFunc(t.tiers, func(tier *tierTally) bool { return tier.name == u.Name })
	if i < 0 {
		i, t.tiers = len(t.tiers), append(t.tiers, &tierTally{name: u.Name, program: u.Program})
	}
	return t.tiers[i]
}

func (t *tally) use(name string) *useTally {
	i := slices.IndexFunc(t.uses, func(u *useTally) bool { return u.name == name })
	if i < 0 {
		i, t.uses = len(t.uses), append(t.uses, &useTally{name: name})
	}
	return t.uses[i]
}

// add counts a slice of the given boot, the first of which is 1.
func (t *tally) add(boot int, s *Sample) {
	t.total.Append(&s.Result.Result)
	t.span += s.Span
	t.serverIdle.add(s.serverIdle)
	t.generatorIdle.add(s.generatorIdle)
	t.starved = max(t.starved, s.Starved)
	if len(t.boots) < boot {
		t.boots = append(t.boots, load.Span{})
	}
	t.boots[boot-1].OK += s.OK
	t.boots[boot-1].Duration += s.Span
	t.slices = append(t.slices, record.Slice{
		Boot: boot, AtS: rounded(s.At.Seconds()), DurationS: rounded(s.Span.Seconds()), OK: s.OK, Failed: s.Failed,
		RPS: rounded(s.Rate()), P50MS: millis(s.Latency.Quantile(0.5)), P99MS: millis(s.Latency.Quantile(0.99)),
	})
	for _, used := range s.Tiers {
		tier := t.tier(used)
		tier.cpu += used.CPU
		for len(tier.workers) < boot {
			tier.workers = append(tier.workers, map[int]time.Duration{})
		}
		for _, process := range used.Processes {
			tier.workers[boot-1][process.PID] += process.CPU
		}
	}
	for _, g := range s.Generators {
		use := t.use(g.Name)
		use.cpu += g.CPU
		use.threadTime += time.Duration(g.Threads) * s.Duration
		use.requests += g.Requests
	}
}

func (t *tally) notePeaks(usage []stack.TierUsage) {
	for _, u := range usage {
		tier := t.tier(u)
		tier.peak = max(tier.peak, u.PeakMemory, u.Memory)
	}
}

// rates has the throughput of each boot.
func (t *tally) rates() []float64 {
	rates := make([]float64, len(t.boots))
	for i, boot := range t.boots {
		rates[i] = perSecond(float64(boot.OK), boot.Duration)
	}
	return rates
}

func (t *tierTally) record(ok int64, span time.Duration) record.Tier {
	return record.Tier{
		Name: t.name, Program: t.program, PeakMemoryBytes: t.peak, Workers: t.shares(),
		CPUPerRequest: microsEach(t.cpu, ok), Cores: rounded(perSecond(t.cpu.Seconds(), span)),
	}
}

// shares matches processes across boots by their rank, and leaves out those
// that do next to nothing, such as nginx's master.
func (t *tierTally) shares() []float64 {
	var ranks []float64
	for _, boot := range t.workers {
		var times []time.Duration
		for _, cpu := range boot {
			times = append(times, cpu)
		}
		slices.SortFunc(times, func(a, b time.Duration) int { return cmp.Compare(b, a) })
		for i, cpu := range times {
			if i == len(ranks) {
				ranks = append(ranks, 0)
			}
			ranks[i] += float64(cpu) / float64(max(1, t.cpu))
		}
	}
	ranks = slices.DeleteFunc(ranks, func(share float64) bool { return share < 0.002 })
	if len(ranks) < 2 {
		return nil
	}
	for i := range ranks {
		ranks[i] = rounded(ranks[i])
	}
	return ranks
}

func (u *useTally) record() record.Generator {
	return record.Generator{
		Name: u.name, CPUPerRequest: microsEach(u.cpu, u.requests), Busy: rounded(perSecond(u.cpu.Seconds(), u.threadTime)),
	}
}

func microsEach(cpu time.Duration, requests int64) float64 {
	if requests == 0 {
		return 0
	}
	return rounded(cpu.Seconds() * 1e6 / float64(requests))
}

func millis(d time.Duration) float64 { return rounded(d.Seconds() * 1e3) }

// rounded keeps six significant digits, which is more than any measurement has.
func rounded(x float64) float64 {
	if x == 0 {
		return 0
	}
	scale := math.Pow(10, 5-math.Floor(math.Log10(math.Abs(x))))
	return math.Round(x*scale) / scale
}
