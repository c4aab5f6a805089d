package judge

import (
	"slices"
	"time"

	"github.com/servebench/servebench/internal/finding"
	"github.com/servebench/servebench/internal/record"
)

// review returns the warnings so far, and those that the figures call for.
func (ev *Evidence) review(g record.Group) finding.List {
	warnings := slices.Clone(ev.Warnings)
	var first *record.Contender
	for i, e := range ev.Entries {
		c := g.Contenders[i]
		warn := func(f finding.Finding) { warnings.Add(f, c.Name) }
		if e.Overflows > 0 {
			warn(finding.ListenOverflow)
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
			warn(finding.WarmingUp)
		case e.Warmups[0].Steady:
			warn(finding.Outgrown(2 * (e.Warmups[0].Elapsed + e.Audits[0].Wall)))
		default:
			warn(finding.NotSteady(ev.WarmupLimit))
		}
		if len(c.BootRPS) > 0 {
			ev.reviewLoad(e, c, warn)
			ev.reviewOpenLoop(e, warn)
		}
	}
	if ev.Boots > 0 && ev.Slice < ev.SliceNeeded/2 {
		warnings.Add(finding.ShortSlices(ev.Slice, ev.SliceNeeded))
	}
	ev.reviewAudits(&warnings)
	ev.reviewMachine(&warnings)
	return warnings
}

// reviewAnswer holds a contender's answer against that of the first.
func (ev *Evidence) reviewAnswer(e *Entry, c, first record.Contender, warn func(finding.Finding)) {
	got, want := c.Response, first.Response
	if e.BodyChanges {
		warn(finding.BodyChanges(got.Checked))
	}
	if got.Differs != nil {
		warn(finding.AppsDiffer(c.App, ev.entry(got.Differs.From).App.Name, got.Differs.Text))
	}
	if gap := max(got.HeaderBytes-want.HeaderBytes, want.HeaderBytes-got.HeaderBytes); gap > headerGap && int64(gap) > want.BodyBytes/10 {
		warn(finding.HeadersDiffer(got.HeaderBytes, want.HeaderBytes, first.Name))
	}
}

func (ev *Evidence) reviewLoad(e *Entry, c record.Contender, warn func(finding.Finding)) {
	if e.App.URL != "" {
		warn(finding.NoReboot)
	}
	if c.Bottleneck == record.LimitGenerator {
		warn(finding.GeneratorLimit)
	}
	if e.Rested > time.Second && share(e.IdleWork, e.Rested) > busyRest {
		warn(finding.BusyAtRest)
	}
	if e.Total.Starved > 0 {
		warn(finding.Starved(e.Total.Starved, ev.Connections))
	}
	if c.Disagrees() && !c.Unsteady() {
		warn(finding.SlicesDisagree(c.RPS, *c.Sustained))
	}
	if c.Sustained != nil && c.Sustained.Shared {
		warn(finding.SlicesReadLow)
	}
}

func (ev *Evidence) reviewOpenLoop(e *Entry, warn func(finding.Finding)) {
	open := together(e.Windows)
	switch due := float64(open.Requests + open.Unsent); {
	case float64(open.OK) < heldRate*due:
		warn(finding.RateNotHeld(float64(open.OK)/due, ev.Rate))
	case float64(open.Failed) > MostFailures*due:
		warn(finding.OpenLoopFailures(ev.Rate, &open))
	}
}

// reviewAudits names those that a finished race rests on, and that had no audit.
func (ev *Evidence) reviewAudits(warnings *finding.List) {
	if !ev.Complete {
		return
	}
	unbudgeted := ev.Group
	unbudgeted.Budget = 0
	for _, e := range ev.DueForAudit() {
		if len(e.Audits) == 0 {
			warnings.Add(finding.Unaudited(max(unbudgeted.TimeUnderLoad(), 2*ev.Budget)), e.Name())
		}
	}
}

// reviewMachine reports CPU time that went to none of the race's processes. A
// server that is not accounted would be taken for another program.
func (ev *Evidence) reviewMachine(warnings *finding.List) {
	if slices.ContainsFunc(ev.Entries, func(e *Entry) bool { return e.Outside || e.App.URL != "" }) {
		return
	}
	programs, stolen, interrupts := ev.ServerCPUs.unowned()
	if programs+stolen > interference {
		warnings.Add(finding.Interference("servers'", programs, stolen))
	} else if programs, stolen, _ := ev.GeneratorCPUs.unowned(); programs+stolen > 2*interference {
		// The generator has time to spare, so more must be taken before it matters.
		warnings.Add(finding.Interference("generator's", programs, stolen))
	}
	if interrupts > interference {
		warnings.Add(finding.InterruptTime(interrupts))
	}
}
