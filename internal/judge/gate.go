package judge

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/finding"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

// Gate is the rule by which every later app is set against the first, on each via and under each limit.
type Gate struct {
	// Margin is the loss of throughput that is allowed, as a fraction.
	Margin float64
	// AllowDifferent accepts a new build whose answer is of another kind.
	AllowDifferent bool
	// UndecidedFails is for the exit code and the wording; the outcome stays "undecided".
	UndecidedFails bool
	// Groups is how many the run has, whose routes all share one risk.
	Groups int
}

// Judge gives the gate's outcome. usable is false if the old build gave nothing
// to compare with, and the new one did not fail either.
func (rule Gate) Judge(groups []record.Group) (gate *record.Gate, usable bool) {
	gate = &record.Gate{Margin: rule.Margin, Outcome: record.GateUndecided, Checks: []record.GateCheck{}}
	for _, g := range groups {
		for _, check := range rule.checks(g) {
			gate.Checks = append(gate.Checks, record.GateCheck{
				Group: g.Name, Old: check.Old.Name, New: check.New.Name, Route: check.Route, Outcome: outcomeOf(check.Ground), Ratio: check.Ratio, Reason: check.Reason(),
			})
			usable = usable || check.Ground != finding.OldIsBroken
		}
	}
	reason := ""
	for _, outcome := range []string{record.GateFailed, record.GateUndecided, record.GatePassed} {
		if i := slices.IndexFunc(gate.Checks, func(c record.GateCheck) bool { return c.Outcome == outcome }); i >= 0 && usable {
			gate.Outcome, reason = outcome, gate.Checks[i].Reason
			break
		}
	}
	// Where a route is the cause, that is the thing to know, also if the total shows it.
	slower := slices.DeleteFunc(slices.Clone(gate.Checks), func(c record.GateCheck) bool { return c.Route == "" || c.Outcome != record.GateFailed })
	if len(slower) > 0 {
		worst := slices.MinFunc(slower, func(a, b record.GateCheck) int { return cmp.Compare(a.Ratio.Estimate, b.Ratio.Estimate) })
		if reason == slower[0].Reason {
			reason = ""
		}
		reason = strings.TrimSpace(reason + " " + worst.Reason + finding.MoreRoutes(len(slower)-1))
	}
	gate.Summary = finding.GateSummary(gate.Outcome, reason, rule.UndecidedFails)
	return gate, usable
}

// WantsMore says whether more boots could change a group's outcome.
func (rule Gate) WantsMore(g record.Group) bool {
	checks := rule.checks(g)
	return slices.ContainsFunc(checks, func(c finding.Check) bool { return c.Ground == finding.Imprecise }) &&
		!slices.ContainsFunc(checks, func(c finding.Check) bool { return outcomeOf(c.Ground) == record.GateFailed })
}

func outcomeOf(ground finding.Ground) string {
	switch ground {
	case finding.NewIsBroken, finding.OtherAnswer, finding.Loss, finding.SustainedLoss:
		return record.GateFailed
	case finding.NoLoss:
		return record.GatePassed
	}
	return record.GateUndecided
}

func (rule Gate) checks(g record.Group) (checks []finding.Check) {
	for _, c := range g.Contenders {
		oldApp := g.Contenders[0].App
		i := slices.IndexFunc(g.Contenders, func(old record.Contender) bool { return old.App == oldApp && old.Way() == c.Way() })
		if i < 0 || c.App == oldApp || c.Status == record.StatusSkipped {
			continue
		}
		check := finding.Check{Old: g.Contenders[i], New: c, Margin: rule.Margin}
		pair := field{[]record.Contender{c, check.Old}, time.Duration(g.SliceMS * float64(time.Millisecond)), g.Looks}
		check.Ground, check.Ratio = rule.ground(pair)
		checks = append(append(checks, check), rule.routeChecks(check, g.Looks, routesIn(g, rule.Groups))...)
	}
	return checks
}

// refuses says that a build counts as broken for its answer.
func (rule Gate) refuses(c record.Contender) bool {
	return c.AnswersOtherKind() && !rule.AllowDifferent
}

// ground judges a pair of the new build and the old one, in that order.
func (rule Gate) ground(pair field) (finding.Ground, *record.Interval) {
	now, old := pair.contenders[0], pair.contenders[1]
	switch {
	case now.Status != record.StatusOK:
		return finding.NewIsBroken, nil
	case len(old.BootRPS) < FewestBoots || len(now.BootRPS) < FewestBoots:
		return finding.OldIsBroken, nil
	case rule.refuses(now):
		return finding.OtherAnswer, nil
	}
	ratio, least := new(interval(pair.race().Ratio(0, 1))), 1-rule.Margin
	// A throughput that the generator limited is a lower bound, which can settle the question only one way.
	lowerBound := now.Bottleneck == record.LimitGenerator
	if now.Unsteady() || now.Disagrees() {
		if sustained := sustainedRatio(now, old); sustained != nil && sustained.High < least && !lowerBound {
			return finding.SustainedLoss, sustained
		}
		return finding.NewIsInDoubt, ratio
	}
	switch {
	case ratio.High < least && !lowerBound:
		return finding.Loss, ratio
	case ratio.High < least || old.Bottleneck == record.LimitGenerator:
		return finding.GeneratorHides, ratio
	case old.Unsteady() || old.Disagrees() && ratio.Low < least:
		return finding.OldIsInDoubt, ratio
	case ratio.Low >= least && ratio.Estimate*auditLoss(now, old) < least:
		return finding.LowAudit, ratio
	case ratio.Low >= least:
		return finding.NoLoss, ratio
	case crowded(now) || crowded(old):
		return finding.Crowded, ratio
	case withinSlack(pair, *ratio, least):
		return finding.TooClose, ratio
	}
	return finding.Imprecise, ratio
}

// auditLoss is the new build's audit over its slices, if that is too low to pass even
// where the machine may have made it, and the old build does not share the loss. Else it is 1.
func auditLoss(now, old record.Contender) float64 {
	if now.Sustained == nil || old.Sustained == nil {
		return 1
	}
	ours, theirs := math.Log(now.Sustained.RPS/now.RPS), math.Log(old.Sustained.RPS/old.RPS)
	if ours < -grossLoss && ours < theirs-leastDisagreement {
		return math.Exp(ours)
	}
	return 1
}

// withinSlack says that an interval is mostly slack, and that the margin lies within
// that or at its very edge, so that more boots would not move it off the margin.
func withinSlack(pair field, ratio record.Interval, least float64) bool {
	down, up, above := pair.slack(0, 1), pair.slack(1, 0), math.Log(ratio.Estimate/least)
	return above < down+stats.LeastRoom && -above < up+stats.LeastRoom && math.Log(ratio.High/ratio.Low) < 1.5*(down+up)
}

// sustainedRatio is the new build's throughput under unbroken load over the old
// one's. If the old build's audit agrees with its slices, the lower of the two
// stands for it, so that a loss which both builds share is not held against one.
func sustainedRatio(now, old record.Contender) *record.Interval {
	if now.Sustained == nil {
		return nil
	}
	base, noise := old.RPS, math.Log(now.Sustained.Noise)
	if old.Sustained != nil && (old.Disagrees() || old.Unsteady() || old.Sustained.RPS < old.RPS) {
		base, noise = old.Sustained.RPS, math.Hypot(noise, math.Log(old.Sustained.Noise))
	}
	ratio := now.Sustained.RPS / base
	return new(interval(stats.Interval{Estimate: ratio, Low: ratio / math.Exp(noise), High: ratio * math.Exp(noise)}))
}
