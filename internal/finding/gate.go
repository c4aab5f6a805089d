package finding

import (
	"fmt"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

// Ground is what the outcome of a gate's check rests on.
type Ground int

// The grounds.
const (
	NewIsBroken Ground = iota
	OldIsBroken
	OtherAnswer
	Loss
	SustainedLoss
	NoLoss
	GeneratorHides
	NewIsInDoubt
	OldIsInDoubt
	LowAudit
	Crowded
	TooClose
	Imprecise
	Untimed
	UnequalData
)

// Check is one new build set against an old one.
type Check struct {
	Old, New record.Contender
	Ground   Ground
	// Route is set for the check of one route, whose Ratio is of its speed with nothing else in flight.
	Route string
	// Ratio is the new build's throughput over the old one's.
	Ratio  *record.Interval
	Margin float64
}

// Reason is the check in one sentence.
func (c Check) Reason() string {
	switch c.Ground {
	case NewIsBroken:
		return fmt.Sprintf("%s is %s.", c.New.Name, c.New.Status)
	case OldIsBroken:
		return c.Old.Name + " gave no result to compare with."
	case Untimed:
		return fmt.Sprintf("The route %s failed too often to be timed on %s and %s; see their logs.", c.Route, c.Old.Name, c.New.Name)
	case OtherAnswer:
		return fmt.Sprintf("%s gives another kind of answer than %s: %s. If that is meant, pass --allow-different.",
			c.New.Name, c.Old.Name, c.New.Response.Differs.Text)
	}
	figures := fmt.Sprintf("%s has %+.1f%% throughput against %s (%s)", c.New.Name, 100*(c.Ratio.Estimate-1), c.Old.Name, percentInterval(*c.Ratio))
	margin := fmt.Sprintf("the %.4g%% margin", 100*c.Margin)
	if c.Route != "" {
		slower := record.Interval{Estimate: 1 / c.Ratio.Estimate, Low: 1 / c.Ratio.High, High: 1 / c.Ratio.Low}
		figures = fmt.Sprintf("%s takes %+.1f%% time for the route %s against %s (%s)", c.New.Name, 100*(slower.Estimate-1), c.Route, c.Old.Name, percentInterval(slower))
		c.New.Sustained = nil // the audit was of the whole mix
	}
	return figures + map[Ground]string{
		Loss:           ", a loss beyond " + margin + ".",
		SustainedLoss:  " under unbroken load, a loss beyond " + margin + ".",
		NoLoss:         ", which rules out a loss beyond " + margin + unbroken(c.New),
		GeneratorHides: ", but the generator was the limit; compare CPU per request.",
		NewIsInDoubt:   ", but " + inDoubt(c.New) + ".",
		OldIsInDoubt:   ", but " + inDoubt(c.Old) + ".",
		LowAudit:       " in slices, but over a quarter less under unbroken load, which this machine is too noisy to confirm; try a quieter one.",
		Crowded:        ", but one build took CPU from the other while it rested; turn its background work off.",
		UnequalData:    ", but one build writes so much faster that it held more data; gate the reads in a mix of their own.",
		TooClose:       "; short slices cannot hold such unlike builds to " + margin + ", but --slice 1s --budget 10m would.",
		Imprecise:      ", which may or may not be beyond " + margin + "; raise --budget, or pass --max-budget.",
	}[c.Ground]
}

// unbroken ends the sentence of a pass with how well the audit could see, which is less than the slices do.
func unbroken(c record.Contender) string {
	if c.Sustained == nil {
		return "."
	}
	return fmt.Sprintf(" in slices. Unbroken load, good to about %.0f%%, did not contradict them.", 100*(c.Sustained.Noise-1))
}

func inDoubt(c record.Contender) string {
	if c.Unsteady() {
		return c.Name + " was still getting faster when its warm-up ended"
	}
	return c.Name + " runs at another speed under unbroken load than in slices"
}

// GateSummary is the gate in one sentence, from the reason of the check that decided it.
func GateSummary(outcome, reason string, undecidedFails bool) string {
	switch {
	case outcome == record.GateFailed:
		return "The gate fails: " + reason
	case outcome == record.GatePassed:
		return "The gate passes: " + reason
	case reason == "":
		return "The gate is undecided: the old build gave no result to compare with."
	case undecidedFails:
		return "The gate is undecided, which counts as a failure: " + reason
	}
	return "The gate is undecided, and does not fail: " + reason
}

// MoreRoutes follows the reason of the route that lost most.
func MoreRoutes(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(" The report has %s of a route that failed.", format.Plural(n, "more check"))
}
