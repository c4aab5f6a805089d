package judge

import (
	"slices"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

// contenders gives figures to the ok ones alone, so that no report can rank another by mistake.
func (ev *Evidence) contenders() []record.Contender {
	all := make([]record.Contender, len(ev.Entries))
	for i, e := range ev.Entries {
		all[i] = ev.Contender(e)
	}
	ev.shareWakingUp(all)
	scaleRested(all)
	return all
}

// racing lists the contenders that have figures.
func (ev *Evidence) racing() []record.Contender { return withFigures(ev.contenders()) }

func withFigures(all []record.Contender) []record.Contender {
	return slices.DeleteFunc(slices.Clone(all), func(c record.Contender) bool { return len(c.BootRPS) == 0 })
}

func (ev *Evidence) entry(name string) *Entry {
	return ev.Entries[slices.IndexFunc(ev.Entries, func(e *Entry) bool { return e.Name() == name })]
}

// Contender is an entry's record, without what depends on its rivals.
func (ev *Evidence) Contender(e *Entry) record.Contender {
	c := e.Record
	c.Requests, c.Failed, c.ListenOverflows, c.Warmup = e.Total.Requests, e.Total.Failed, e.Overflows, ev.warmup(e)
	for cause, n := range e.Total.Errors {
		if c.Errors == nil {
			c.Errors = map[string]int64{}
		}
		c.Errors[string(cause)] = n
	}
	if c.Routes = ev.routes(e); !e.OK() || len(e.Boots) == 0 {
		return c
	}
	sum := e.Sliced()
	c.Sustained, c.Measured = ev.sustained(e), &record.Measured{
		OK: sum.OK, WallS: rounded(sum.Wall.Seconds()), WarmOK: sum.Warm.OK, WarmWallS: rounded(sum.Warm.Duration.Seconds()),
		LeadInOK: sum.LeadIn.OK, LeadInWallS: rounded(sum.LeadIn.Duration.Seconds()),
		CPUS: rounded(sum.CPU.Seconds()), RestCPUS: rounded(sum.RestCPU.Seconds()), RivalsCPUS: rounded(sum.RivalsCPU.Seconds()),
	}
	c.BytesPerResponse = rounded(float64(e.Total.BytesIn) / float64(max(1, e.Total.Requests)))
	c.Latency, c.Distribution = record.LatencyOf(e.Total.Latency), record.DistributionOf(e.Total.Latency)
	c.OpenLoop = openLoop(e.Windows, ev.Rate, ev.Group.Latency.Buckets)
	for _, s := range e.Stretches {
		c.Slices = append(c.Slices, record.Slice{
			Boot: s.Boot, AtS: rounded(s.At.Seconds()), DurationS: rounded(s.Wall.Seconds()), CPUS: rounded(s.CPU.Seconds()),
			OK: s.OK, Failed: s.Failed, RPS: rounded(perSecond(float64(s.OK), s.Wall)), P50MS: millis(s.P50), P99MS: millis(s.P99),
		})
	}
	for _, tier := range e.Tiers {
		c.Tiers = append(c.Tiers, record.Tier{
			Name: tier.Name, Program: tier.Program, PeakMemoryBytes: tier.PeakMemory, Workers: tier.shares(),
			Cores: rounded(share(tier.CPU, sum.Span(ev.Machine.ServerCores))), Throttled: Throttled(tier.Periods, tier.Throttled),
		})
	}
	ev.addThroughput(&c, e, ev.wakingUp(e))
	for _, use := range e.Generators {
		c.Generators = append(c.Generators, record.Generator{
			Name: use.Name, CPUPerRequest: microsEach(use.CPU, use.Requests), Busy: rounded(share(use.CPU, use.ThreadTime)),
		})
	}
	ev.addLimit(&c, e)
	return c
}

// shares matches processes across boots by their rank, and leaves out those
// that do next to nothing, such as nginx's master.
func (t *TierUse) shares() []float64 {
	var ranks []time.Duration
	var total time.Duration
	for _, times := range t.Workers {
		for i, cpu := range slices.SortedFunc(slices.Values(times), descending) {
			if i == len(ranks) {
				ranks = append(ranks, 0)
			}
			ranks[i] += cpu
			total += cpu
		}
	}
	var shares []float64
	for _, cpu := range ranks {
		// Gunicorn's master takes up to a percent beside one worker.
		if part := share(cpu, total); part >= 0.002 && cpu*50 >= ranks[0] {
			shares = append(shares, rounded(part))
		}
	}
	if len(shares) < 2 {
		return nil
	}
	return shares
}

// Throttled is the share of some periods that ran out, or nil if there were none.
func Throttled(periods, throttled int64) *float64 {
	if periods == 0 {
		return nil
	}
	return new(rounded(float64(throttled) / float64(periods)))
}

func microsEach(cpu time.Duration, requests int64) float64 {
	if requests == 0 {
		return 0
	}
	return rounded(cpu.Seconds() * 1e6 / float64(requests))
}

func interval(i stats.Interval) record.Interval {
	return record.Interval{Estimate: rounded(i.Estimate), Low: rounded(i.Low), High: rounded(i.High)}
}
