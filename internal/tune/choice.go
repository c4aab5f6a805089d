package tune

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
)

// This file chooses among the finalists of a goal, and words the choice. It is pure.

const (
	// matters is the ratio from which a choice of server or setting does. A race of unlike contenders cannot show a much smaller one.
	matters = 1.2
	// leaner is the share of another's memory that is a reason by itself.
	leaner = 0.75
)

// faster says that it surely beats the start. As in any verdict, no lead counts over one that was still warming up.
func (f *finalist) faster(start *finalist) bool {
	return !start.Unsteady() && f.Ratio.Low > 1+stats.Level
}

// asFast says that it is not surely slower than the start, and surely not by a margin that matters.
func (f *finalist) asFast(start *finalist) bool {
	return !start.Unsteady() && f.Ratio.High >= 1 && f.Ratio.Low > 1/matters
}

// under says that it surely stays below that ratio to the start.
func (f *finalist) under(ratio float64) bool {
	return !f.Unsteady() && f.Ratio.High > 0 && f.Ratio.High < ratio
}

// preferred puts the valid finalists in order. Those that fit come first. Of them, what surely beats the start comes before
// what does as well in much less memory, that before the start, and that before the rest. Memory settles near ties.
func preferred(finalists []*finalist, goal Goal) []*finalist {
	start := finalists[0]
	rank := func(f *finalist) int {
		switch {
		case !goal.fits(f.memory):
			return 4
		case f == start:
			return 2
		case f.faster(start):
			return 0
		case f.asFast(start) && float64(f.memory) < leaner*float64(start.memory):
			return 1
		}
		return 3
	}
	valid := slices.DeleteFunc(slices.Clone(finalists), func(f *finalist) bool { return f.Status != record.StatusOK })
	return slices.SortedStableFunc(slices.Values(valid), func(a, b *finalist) int {
		return cmp.Or(rank(a)-rank(b), cmp.Compare(goal.worth(b.Ratio.Estimate, b.memory), goal.worth(a.Ratio.Estimate, a.memory)))
	})
}

// keeps says that it fits, and has met the objective at some rate.
func keeps(f *finalist, goal Goal) bool {
	return goal.fits(f.memory) && f.capacity != nil && f.capacity.Outcome != record.CapacityUnmet && f.capacity.Held() != nil
}

// outcomeOf says how the best stands among the finalists, of which the start is the first.
func outcomeOf(finalists []*finalist, best *finalist, goal Goal) string {
	start := finalists[0]
	rivals := slices.DeleteFunc(slices.Clone(finalists[1:]), func(f *finalist) bool { return f.Status != record.StatusOK || !goal.fits(f.memory) })
	all := func(holds func(*finalist) bool) bool {
		return len(rivals) > 0 && !slices.ContainsFunc(rivals, func(f *finalist) bool { return !holds(f) })
	}
	switch {
	case best == nil:
		return record.GoalUnmet
	case best != start && (best.faster(start) || !keeps(start, goal)):
		return record.GoalWinner
	case best == start && all(func(f *finalist) bool { return f.under(1 - stats.Level) }):
		return record.GoalWinner
	case best != start && best.asFast(start), all(func(f *finalist) bool { return f.under(matters) }):
		return record.GoalNoDifference
	}
	return record.GoalUndecided
}

func (t *tuner) concludeGoal(finalists []*finalist, best *finalist, s *survey, at site) {
	tune, goal, start := &t.result.Tune, *t.space.goal, finalists[0]
	tune.Goal.Outcome, tune.Outcome = outcomeOf(finalists, best, goal), record.TuneNoGain
	if best == nil {
		near := nearestMiss(finalists, goal)
		tune.Outcome, tune.Goal.Nearest, tune.Goal.PeakMemoryBytes = record.TuneUnmet, near.Name, near.memory
		tune.Summary = fmt.Sprintf("Nothing that was tried keeps to %s. The nearest miss is %s: %s", tune.Goal, near.words(), near.miss(goal))
		return
	}
	tune.Best, tune.Goal.Rate, tune.Goal.PeakMemoryBytes = best.Name, best.capacity.Held(), best.memory
	if best != start {
		tune.Outcome, tune.Changes, tune.Gain, tune.From = record.TuneGain, best.changes, &best.Ratio, map[string]string{}
		tune.Edits = edits(start.plan, best.plan, topology.Load{Connections: at.connections, Cores: at.cores})
		for _, d := range s.dimensions {
			if _, changed := best.changes[d.name]; changed {
				tune.From[d.name] = d.start
			}
		}
	}
	seen := s.coverage()
	if tune.Summary = lead(finalists, best, tune.Goal.Outcome, goal, seen); start.Unsteady() {
		tune.Summary += " The starting point was still getting faster when its warm-up ended, so it reads low; give it a longer one."
	}
	tune.Summary += " " + best.holding(tune.Goal)
	if seen.partial() {
		tune.Summary += fmt.Sprintf(" There was time for only %d of %d combinations; a larger --budget tries more.", seen.tried, seen.grid)
	}
}

// nearestMiss prefers one that fits, and then the lowest latency at a low rate.
func nearestMiss(finalists []*finalist, goal Goal) *finalist {
	latency := func(f *finalist) float64 {
		if f.capacity == nil || len(f.capacity.Curve) == 0 {
			return float64(f.memory) // far above any latency in milliseconds
		}
		return f.capacity.Curve[0].Latency.P99
	}
	over := func(f *finalist) int64 {
		if goal.fits(f.memory) {
			return 0
		}
		return f.memory
	}
	return slices.MinFunc(preferred(finalists, goal), func(a, b *finalist) int {
		return cmp.Or(cmp.Compare(over(a), over(b)), cmp.Compare(latency(a), latency(b)))
	})
}

func (f *finalist) miss(goal Goal) string {
	if !goal.fits(f.memory) || f.capacity == nil {
		return fmt.Sprintf("it takes %s, and needs a cap of %s to have room.", format.Bytes(f.memory), format.Bytes(float64(f.memory)/headroom))
	}
	return f.capacity.Summary
}

// words name a finalist by its server and settings, or else by what was changed.
func (f *finalist) words() string {
	launch := f.plan.App.Recipe
	switch {
	case launch == nil && len(f.changes) == 0:
		return f.Name
	case launch == nil:
		return f.changes.String()
	}
	settings := changes(maps.Clone(launch.Settings))
	for name, value := range f.changes {
		if name != server && value != "" {
			settings[name] = value
		}
	}
	if len(settings) == 0 {
		return launch.Server + " as it comes"
	}
	return launch.Server + " with " + settings.String()
}

func (f *finalist) ratio() string {
	return fmt.Sprintf("%s (95%% interval %s to %s)", format.Ratio(f.Ratio.Estimate), format.Ratio(f.Ratio.Low), format.Ratio(f.Ratio.High))
}

// lead says what to run, and why.
func lead(finalists []*finalist, best *finalist, outcome string, goal Goal, seen coverage) string {
	start := finalists[0]
	rivals := slices.DeleteFunc(preferred(finalists, goal), func(f *finalist) bool { return f == start || f == best || !goal.fits(f.memory) })
	switch {
	case best != start && best.faster(start):
		text := fmt.Sprintf("Run %s: in a fresh race it carried %s the traffic of %s.", best.words(), best.ratio(), start.words())
		if len(rivals) > 0 && rivals[0].Ratio.High >= best.Ratio.Low {
			text += fmt.Sprintf(" %s may do as well, in %s.", rivals[0].words(), format.Bytes(rivals[0].memory))
		}
		return text
	case best != start && !goal.fits(start.memory):
		return fmt.Sprintf("Run %s, since %s takes %s. In a fresh race it carried %s that one's traffic.", best.words(), start.words(), format.Bytes(start.memory), best.ratio())
	case best != start && !keeps(start, goal):
		return fmt.Sprintf("Run %s, since %s misses the objective.", best.words(), start.words())
	case best != start:
		return fmt.Sprintf("Run %s, for its memory: %s takes %s. In a fresh race it carried %s that one's traffic.", best.words(), start.words(), format.Bytes(start.memory), best.ratio())
	case len(rivals) == 0:
		return fmt.Sprintf("Keep %s: nothing else that was tried gave a figure within the goal.", start.words())
	}
	strongest := slices.MaxFunc(rivals, func(a, b *finalist) int { return cmp.Compare(a.Ratio.Estimate, b.Ratio.Estimate) })
	figure := fmt.Sprintf("In a fresh race the strongest rival, %s, carried %s its traffic.", strongest.words(), strongest.ratio())
	switch {
	case strongest.faster(start):
		return fmt.Sprintf("Keep %s. %s But at a steady rate it held less within the goal.", start.words(), figure)
	case outcome == record.GoalWinner:
		return fmt.Sprintf("Keep %s, which is the best. %s", start.words(), figure)
	case outcome == record.GoalNoDifference && start.plan.App.Image != "":
		return fmt.Sprintf("Nothing that was tried is worth a change: keep %s. %s An image that does not read these settings would race alike too.", start.words(), figure)
	case outcome == record.GoalNoDifference && strongest.asFast(start) && seen.settings && !seen.partial():
		return fmt.Sprintf("The choice does not matter for this app: keep %s. %s", start.words(), figure)
	case outcome == record.GoalNoDifference && strongest.asFast(start) && seen.servers:
		return fmt.Sprintf("The choice of server does not matter for this app: keep %s. %s", start.words(), figure)
	case outcome == record.GoalNoDifference:
		return fmt.Sprintf("Nothing that was tried is worth a change: keep %s. %s", start.words(), figure)
	case start.Unsteady():
		return fmt.Sprintf("Nothing is shown to beat %s, so keep it. %s", start.words(), figure)
	}
	return fmt.Sprintf("Nothing is shown to beat %s, so keep it. %s A larger --budget may tell.", start.words(), figure)
}

func (f *finalist) holding(goal *record.Goal) string {
	rate := "at least " + format.Rate(goal.Rate.Estimate) + " requests a second"
	if f.capacity.Outcome == record.CapacityFound {
		rate = fmt.Sprintf("%s requests a second (%s to %s)", format.Rate(goal.Rate.Estimate), format.Rate(goal.Rate.Low), format.Rate(goal.Rate.High))
	}
	where := format.Plural(goal.Cores, "CPU")
	if f.plan.Limits != (study.Limits{}) {
		where += ", with the limits " + f.plan.Limits.String() + ","
	}
	text := fmt.Sprintf("On %s the advised setup holds %s within %s, in %s.", where, rate, goal.SLO, format.Bytes(f.memory))
	if goal.Derived {
		text += " That objective is derived from its latency with no load; give your own with --slo."
	}
	return text
}
