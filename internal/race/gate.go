package race

import (
	"fmt"
	"slices"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

// Gate sets every later app against the first, via by via. margin is the loss
// of throughput that is allowed, as a fraction. usable is false if the old
// build gave nothing to compare with, and the new one did not fail either.
func Gate(groups []record.Group, margin float64) (gate *record.Gate, usable bool) {
	gate = &record.Gate{Margin: margin, Checks: []record.GateCheck{}}
	for _, g := range groups {
		for _, c := range g.Contenders {
			i := slices.IndexFunc(g.Contenders, func(old record.Contender) bool { return old.App == g.Contenders[0].App && old.Via == c.Via })
			if i < 0 || c.App == g.Contenders[0].App || c.Status == record.StatusSkipped {
				continue
			}
			check := checkBuild(g.Contenders[i], c, margin)
			check.Group = g.Name
			gate.Checks = append(gate.Checks, check)
			usable = usable || check.Ratio != nil || check.Outcome == record.GateFailed
		}
	}
	for _, outcome := range []struct{ name, opening string }{
		{record.GateFailed, "The gate fails: "},
		{record.GateUndecided, "The gate is undecided, and does not fail: "},
		{record.GatePassed, "The gate passes: "},
	} {
		if i := slices.IndexFunc(gate.Checks, func(c record.GateCheck) bool { return c.Outcome == outcome.name }); i >= 0 && usable {
			gate.Outcome, gate.Summary = outcome.name, outcome.opening+gate.Checks[i].Reason
			return gate, true
		}
	}
	gate.Outcome, gate.Summary = record.GateUndecided, "The gate is undecided: the old build gave no result to compare with."
	return gate, false
}

func checkBuild(old, now record.Contender, margin float64) record.GateCheck {
	check := record.GateCheck{Old: old.Name, New: now.Name, Outcome: record.GateUndecided}
	switch {
	case now.Status != record.StatusOK:
		check.Outcome, check.Reason = record.GateFailed, fmt.Sprintf("%s is %s.", now.Name, now.Status)
		return check
	case len(old.BootRPS) < fewestBoots || len(now.BootRPS) < fewestBoots:
		check.Reason = old.Name + " gave no result to compare with."
		return check
	}
	ratio := interval(stats.PairedRatio(now.BootRPS, old.BootRPS))
	check.Ratio = &ratio
	figures := fmt.Sprintf("%s has %+.1f%% throughput against %s (%s)", now.Name, 100*(ratio.Estimate-1), old.Name, percentInterval(ratio))
	allowed := fmt.Sprintf("the %.4g%% margin", 100*margin)
	// A throughput that the generator limited is a lower bound, which can settle the question only one way.
	switch {
	case ratio.High < 1-margin && now.Bottleneck != LimitGenerator:
		check.Outcome, check.Reason = record.GateFailed, figures+", a loss beyond "+allowed+"."
	case old.Bottleneck == LimitGenerator || ratio.High < 1-margin:
		check.Reason = figures + ", but the generator was the limit; compare CPU per request."
	case ratio.Low >= 1-margin:
		check.Outcome, check.Reason = record.GatePassed, figures+", which rules out a loss beyond "+allowed+"."
	default:
		check.Reason = figures + ", which may or may not be beyond " + allowed + "; raise --budget."
	}
	return check
}
