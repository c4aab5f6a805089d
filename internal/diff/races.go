package diff

import (
	"cmp"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

// pair is one thing in both runs. A side that lacks it is nil.
type pair[T any] struct{ old, new *T }

// match pairs items by the first rule that fits, each item once. What is left
// over is paired with nil.
func match[T any](before, after []T, rules ...func(a, b T) bool) []pair[T] {
	pairs := make([]pair[T], len(after))
	taken := make([]bool, len(before))
	for j := range after {
		pairs[j].new = &after[j]
	}
	for _, same := range rules {
		for j := range after {
			for i := range before {
				if !taken[i] && pairs[j].old == nil && same(before[i], after[j]) {
					pairs[j].old, taken[i] = &before[i], true
				}
			}
		}
	}
	for i := range before {
		if !taken[i] {
			pairs = append(pairs, pair[T]{old: &before[i]})
		}
	}
	return pairs
}

// lone returns the item that only one run has, with the reason for its row, or nil.
func (p pair[T]) lone() (*T, string) {
	switch {
	case p.old == nil:
		return p.new, "only in the new run"
	case p.new == nil:
		return p.old, "only in the old run"
	}
	return nil, ""
}

func matchGroups(before, after []record.Group) []pair[record.Group] {
	sameLoad := func(a, b record.Group) bool { return reflect.DeepEqual(flatten(a.Params), flatten(b.Params)) }
	return match(before, after,
		func(a, b record.Group) bool { return a.Name == b.Name && sameLoad(a, b) },
		sameLoad,
		func(a, b record.Group) bool { return a.Name == b.Name })
}

// matchContenders goes by name, or by via where each run has one app, whatever its name.
func matchContenders(before, after []record.Contender) []pair[record.Contender] {
	oneApp := func(all []record.Contender) bool {
		return !slices.ContainsFunc(all, func(c record.Contender) bool { return c.App != all[0].App })
	}
	renamed := oneApp(before) && oneApp(after)
	return match(before, after, func(a, b record.Contender) bool { return a.Name == b.Name || renamed && a.Way() == b.Way() })
}

func (d *Diff) compareRaces(before, after *record.Run) {
	for _, groups := range matchGroups(before.Groups, after.Groups) {
		if g, reason := groups.lone(); g != nil {
			for _, c := range g.Contenders {
				d.Rows = append(d.Rows, Row{Group: g.Name, Contender: c.Name, Outcome: NotCompared, Reason: "its group is " + reason})
			}
			continue
		}
		// Another number of connections still measures the same work; another request does not.
		otherWork := groups.old.Params.Request != groups.new.Params.Request
		if was, is := mixOf(before, groups.old.Name), mixOf(after, groups.new.Name); was != "" || is != "" {
			otherWork = was != is
		}
		for _, contenders := range matchContenders(groups.old.Contenders, groups.new.Contenders) {
			row := raceRow(contenders, otherWork)
			row.Group = groups.new.Name
			d.Rows = append(d.Rows, row)
		}
	}
}

// mixOf is the digest of a group's traffic, or empty.
func mixOf(run *record.Run, group string) string {
	if run.Study == nil || planOf(run, group).Request.Traffic == nil {
		return ""
	}
	return planOf(run, group).Request.Traffic.Digest
}

func raceRow(p pair[record.Contender], otherWork bool) Row {
	if c, reason := p.lone(); c != nil {
		return Row{Contender: c.Name, Outcome: NotCompared, Reason: reason}
	}
	row := Row{Contender: p.new.Name, Outcome: NotCompared}
	if p.old.Name != p.new.Name {
		row.Was = p.old.Name
	}
	if row.Reason = cmp.Or(unusable(p.new, "new"), unusable(p.old, "old")); row.Reason != "" {
		return row
	}
	if otherWork {
		row.Reason = "the runs sent different requests"
		return row
	}
	ratio := record.Interval(stats.WelchRatio(p.new.BootRPS, p.old.BootRPS))
	row.RPS = change(stats.GeoMean(p.old.BootRPS).Estimate, stats.GeoMean(p.new.BootRPS).Estimate)
	row.Ratio = &ratio
	row.Outcome, row.Reason = outcomeOf(ratio)
	if p.old.Bottleneck == "generator" || p.new.Bottleneck == "generator" {
		row.Outcome, row.Reason = Undecided, "the generator was the limit, so read CPU per request"
	}
	if a, b := p.old.OpenLoop, p.new.OpenLoop; a != nil && b != nil && a.Rate == b.Rate {
		row.P50, row.P99 = change(a.P50.Estimate, b.P50.Estimate), change(a.P99.Estimate, b.P99.Estimate)
	}
	for _, t := range match(p.old.Tiers, p.new.Tiers, func(a, b record.Tier) bool { return a.Name == b.Name }) {
		if lone, _ := t.lone(); lone == nil {
			row.Tiers = append(row.Tiers, Tier{
				Name:   t.new.Name,
				CPU:    change(t.old.CPUPerRequest, t.new.CPUPerRequest),
				Memory: change(float64(t.old.PeakMemoryBytes), float64(t.new.PeakMemoryBytes)),
			})
		}
	}
	return row
}

// unusable says why a contender has no figure that counts, or is "".
func unusable(c *record.Contender, side string) string {
	switch {
	case c.Status != record.StatusOK:
		return fmt.Sprintf("%s in the %s run: %s", c.Status, side, c.Reason)
	case len(c.BootRPS) == 0 || slices.Min(c.BootRPS) <= 0:
		return fmt.Sprintf("not measured in the %s run", side)
	}
	return ""
}

func outcomeOf(ratio record.Interval) (outcome, reason string) {
	switch {
	case ratio.High == 0:
		return Undecided, "a run has only one boot, so there is no interval"
	case max(-math.Log(ratio.Low), math.Log(ratio.High)) <= math.Log1p(stats.Level):
		return Level, ""
	case ratio.Low > 1:
		return Higher, ""
	case ratio.High < 1:
		return Lower, ""
	}
	return Undecided, ""
}
