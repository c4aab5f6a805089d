package export

import (
	"fmt"
	"slices"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
)

// This file carries what drills have found into an export.

// bestDrilled prefers the contender with the fewest failures that have no cure of its own, and then with the fewest at all.
func bestDrilled(run *record.Run, field []record.Contender) (name, basis string, err error) {
	field = slices.DeleteFunc(field, func(c record.Contender) bool {
		return len(run.DrillsWith(record.DrillHeld, c.Name))+len(run.DrillsWith(record.DrillFailed, c.Name)) == 0
	})
	if len(field) == 0 {
		return "", "", fmt.Errorf("%w: no drill could be run; choose a contender with --contender", ErrNoResult)
	}
	standing := func(c record.Contender) []int {
		failed := run.DrillsWith(record.DrillFailed, c.Name)
		all := len(failed)
		return []int{len(slices.DeleteFunc(failed, func(d record.Drill) bool { return d.Cured() && newVia(d) == "" })), all}
	}
	name = slices.MinFunc(field, func(a, b record.Contender) int { return slices.Compare(standing(a), standing(b)) }).Name
	return name, fmt.Sprintf("No contender came through the drills better than %s; they do not compare speed. %s", name, run.DrillSummary), nil
}

// newVia is the kind of via that a confirmed fix puts in the contender's place, or empty.
func newVia(d record.Drill) string {
	if !d.Cured() {
		return ""
	}
	return d.Fix.Settings[study.ViaKey]
}

// takeFixes applies those that were confirmed. One that is another via is not forced on a contender that the user chose.
func (c *choice) takeFixes(run *record.Run, chosen bool) error {
	failed := run.DrillsWith(record.DrillFailed, c.result.Name)
	if i := slices.IndexFunc(failed, func(d record.Drill) bool { return newVia(d) != "" }); i >= 0 && !chosen {
		d := failed[i]
		if err := c.change(d); err != nil {
			return err
		}
		c.basis += fmt.Sprintf(" This is %s, since %s fails %s; --contender exports that all the same.", c.planned.Name(), c.result.Name, d.Drill)
		failed = slices.Delete(failed, i, i+1)
		if j := slices.IndexFunc(c.group.Contenders, func(r record.Contender) bool {
			return r.Name == c.planned.Name() && len(run.DrillsWith(record.DrillHeld, r.Name)) > 0
		}); j >= 0 {
			planned, err := findPlan(run, c.group, c.planned.Name(), c.planned.Cores)
			if c.result, c.planned, failed = c.group.Contenders[j], planned, run.DrillsWith(record.DrillFailed, planned.Name()); err != nil {
				return err
			}
		} else {
			c.notes = append(c.notes, fmt.Sprintf("The other drills were of %s, and %s has had no more. To see it through all, drill with --via %s.", c.result.Name, c.planned.Name(), newVia(d)))
			c.result.Name, c.result.Path = c.planned.Name(), nil
			// The pool of a via that the drills did not have is not ours to change.
			failed = slices.DeleteFunc(failed, func(d record.Drill) bool { return d.Cured() && d.Fix.Settings[study.InheritKey] == "" })
		}
	}
	if c.result.OwnSocket {
		c.planned.App.InheritSocket = new(false)
	}
	for _, d := range failed {
		if !d.Cured() || newVia(d) != "" {
			c.notes = append(c.notes, fmt.Sprintf("It fails the drill %s, and these files do not cure that: %s.%s", d.Drill, d.Harm, remedy(d.Fix)))
		} else if err := c.change(d); err != nil {
			return err
		}
	}
	return nil
}

func remedy(fix *record.Fix) string {
	switch {
	case fix == nil:
		return ""
	case fix.Trial != nil && !fix.Confirmed:
		return " This was tried, and did not hold: " + fix.Change + "."
	}
	return " What would help: " + fix.Change + "."
}

func (c *choice) change(d record.Drill) error {
	changed, err := c.planned.With(d.Fix.Settings)
	if err != nil {
		return fmt.Errorf("the fix for %s cannot be made (%w); was run.json edited?", d.Drill, err)
	}
	c.planned = topology.Resolve(changed, c.planned.Load)
	whose := "which the export carries"
	if changed.Via.NeedsEdit(d.Fix.Settings) {
		whose = "which you must make in your own config"
	}
	c.notes = append(c.notes, fmt.Sprintf("The drill %s confirmed this fix, %s: %s.", d.Drill, whose, d.Fix.Change))
	return nil
}
