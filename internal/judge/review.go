package judge

import (
	"slices"
	"time"

	"github.com/servebench/servebench/internal/finding"
	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/warning"
)

// review returns the warnings so far, and those that the figures call for.
func (ev *Evidence) review(g record.Group) warning.List {
	warnings := slices.Clone(ev.Warnings)
	var first *record.Contender
	for i, e := range ev.Entries {
		c := g.Contenders[i]
		warn := func(w warning.Warning) { warnings.Add(w, c.Name) }
		if e.Overflows > 0 {
			warn(warning.ListenOverflow)
		}
		if !e.OK() || c.Response == nil {
			continue
		}
		if first == nil {
			first = &c
		}
		ev.reviewAnswer(e, c, *first, warn)
		switch {
		case !c.Unsteady():
		case ev.Method.Warmup > 0:
			warn(warning.WarmingUp)
		case e.Warmups[0].Steady:
			warn(warning.Outgrown.With((2 * (e.Warmups[0].Elapsed + e.Audits[0].Wall)).Round(time.Second)))
		default:
			warn(warning.NotSteady.With(ev.WarmupLimit, format.Rate(e.Warmups[0].Speed()), max(4*ev.WarmupLimit, 2*time.Minute)))
		}
		if len(c.BootRPS) > 0 {
			ev.reviewLoad(e, c, warn)
			ev.reviewOpenLoop(e, warn)
		}
	}
	if ev.Boots > 0 && ev.Slice < ev.SliceNeeded/2 {
		warnings.Add(warning.ShortSlices.With(ev.Slice, ev.SliceNeeded))
	}
	ev.reviewAudits(&warnings)
	ev.reviewMachine(&warnings)
	return warnings
}

// reviewAnswer holds a contender's answer against that of the first.
func (ev *Evidence) reviewAnswer(e *Entry, c, first record.Contender, warn func(warning.Warning)) {
	got, want := c.Response, first.Response
	if e.BodyChanges {
		warn(warning.BodyChanges.With(got.Checked))
	}
	for _, route := range e.LooseRoutes {
		warn(warning.LooseRoute.With(route))
	}
	if got.Differs != nil {
		warn(warning.AppsDiffer.With(c.App, ev.entry(got.Differs.From).App.Name, got.Differs.Text))
	}
	if gap := max(got.HeaderBytes-want.HeaderBytes, want.HeaderBytes-got.HeaderBytes); gap > headerGap && int64(gap) > want.BodyBytes/10 {
		warn(warning.HeadersDiffer.With(got.HeaderBytes, want.HeaderBytes, first.Name))
	}
}

func (ev *Evidence) reviewLoad(e *Entry, c record.Contender, warn func(warning.Warning)) {
	if e.App.URL != "" {
		warn(warning.NoReboot)
	}
	if c.Bottleneck == record.LimitGenerator {
		warn(warning.GeneratorLimit)
	}
	if ShortOfCPUs(c, ev.Machine.ServerCores) {
		warn(warning.ShortOfCPUs.With(c.Tier("app").Cores, c.Limits.Cores()))
	}
	cpu := map[string]float64{}
	for _, tier := range c.Tiers {
		cpu[tier.Name] = tier.CPUPerRequest
	}
	// Our own config passes everything on, but for static files.
	if app, known := cpu["app"]; known && e.Via.Settings.OwnFiles() && !e.Outside && app < leastAppShare*cpu["proxy"] {
		warn(warning.AppBypassed)
	}
	if e.Rested > time.Second && share(e.IdleWork, e.Rested) > busyRest {
		warn(warning.BusyAtRest)
	}
	if e.Total.Starved > 0 {
		warn(warning.Starved.With(e.Total.Starved, ev.Connections))
	}
	switch {
	case !c.Disagrees() || c.Unsteady():
	case c.Sustained.RPS > c.RPS:
		warn(warning.LosesByResting.With(format.Rate(c.Sustained.RPS), format.Rate(c.RPS)))
	default:
		warn(warning.GainsByResting.With(format.Rate(c.Sustained.RPS), format.Rate(c.RPS)))
	}
	if c.Sustained != nil && c.Sustained.Shared {
		warn(warning.SlicesReadLow)
	}
}

func (ev *Evidence) reviewOpenLoop(e *Entry, warn func(warning.Warning)) {
	open := together(e.Windows)
	switch due := float64(open.Requests + open.Unsent); {
	case float64(open.OK) < record.HeldRate*due:
		warn(warning.RateNotHeld.With(100*float64(open.OK)/due, ev.Rate))
	case float64(open.Failed) > MostFailures*due:
		warn(warning.OpenLoopFailures.With(ev.Rate, finding.Failures(&open, ev.Group.Request.ExpectStatus)))
	}
}

// reviewAudits names those that a finished race rests on, and that had no audit.
func (ev *Evidence) reviewAudits(warnings *warning.List) {
	if !ev.Complete {
		return
	}
	unbudgeted := ev.Group
	unbudgeted.Budget = 0
	for _, e := range ev.DueForAudit() {
		if len(e.Audits) == 0 {
			warnings.Add(warning.Unaudited.With(max(unbudgeted.TimeUnderLoad(), 2*ev.Budget)), e.Name())
		}
	}
}

// reviewMachine reports CPU time that went to none of the race's processes. A
// server that is not accounted would be taken for another program.
func (ev *Evidence) reviewMachine(warnings *warning.List) {
	if slices.ContainsFunc(ev.Entries, func(e *Entry) bool { return e.Outside || e.App.URL != "" }) {
		return
	}
	programs, stolen, interrupts := ev.ServerCPUs.unowned()
	if programs+stolen > interference {
		warnings.Add(tookCPU("servers'", programs, stolen))
	} else if programs, stolen, _ := ev.GeneratorCPUs.unowned(); programs+stolen > 2*interference {
		// The generator has time to spare, so more must be taken before it matters.
		warnings.Add(tookCPU("generator's", programs, stolen))
	}
	if interrupts > interference {
		warnings.Add(warning.InterruptTime.With(format.Percent(interrupts)))
	}
}

// tookCPU blames whichever took more.
func tookCPU(whose string, programs, stolen float64) warning.Warning {
	if stolen > programs {
		return warning.Hypervisor.With(format.Percent(stolen), whose)
	}
	return warning.OtherPrograms.With(format.Percent(programs), whose)
}
