// Package advise sums up a search within a goal, and the drills of its best, as advice on a project. It is pure.
package advise

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/recipes"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/warning"
)

// Chosen is the contender that a run's search advises, or its nearest miss.
func Chosen(run *record.Run) (study.Contender, bool) {
	if run.Tune == nil || run.Tune.Goal == nil {
		return study.Contender{}, false
	}
	name, all := cmp.Or(run.Tune.Best, run.Tune.Goal.Nearest), run.Study.Groups[0].Contenders
	i := slices.IndexFunc(all, func(c study.Contender) bool { return c.Name() == name })
	return all[max(0, i)], i >= 0
}

// Sum is the advice as far as the run has come, with a warning for each server that gave no figure.
// assumed says that the user has not said what they run today.
func Sum(p *recipes.Project, run *record.Run, assumed bool) (*record.Advice, warning.List) {
	a := &record.Advice{Language: p.Language, Framework: p.Name, Outcome: record.GoalUndecided, Summary: "The search was not finished, so there is no advice."}
	first := run.Study.Groups[0].Contenders[0].App.Recipe.Server
	if len(run.Groups) > 0 && run.Groups[0].Contenders[0].Status != record.StatusOK {
		a.Summary = fmt.Sprintf("The app gave no usable answer on %s, so there is no advice.", first)
		if run.Study.Groups[0].Contenders[0].Limits.Memory > 0 {
			a.Summary += " If it ran out of memory, start from smaller settings with --from."
		}
		return a, nil
	}
	var warnings warning.List
	if run.Tune != nil {
		a.Tried, warnings = tried(first, run.Tune.Trials)
	}
	best, ok := Chosen(run)
	if !ok {
		return a, warnings
	}
	goal := run.Tune.Goal
	a.Outcome, a.SLO, a.PeakMemoryBytes, a.Summary = goal.Outcome, goal.SLO, goal.PeakMemoryBytes, run.Tune.Summary
	a.Rate = *cmp.Or(goal.Rate, &record.Interval{})
	a.Best = &record.Setup{Contender: best.Name(), Server: best.App.Recipe.Server, Via: best.Via.Kind, Command: best.App.Command, Settings: best.App.Recipe.Settings}
	a.Best.Image, a.Best.Limits = best.App.Image, strings.TrimPrefix(best.Limits.Suffix(), "@")
	if drills := sumDrills(run, best); drills != "" {
		a.Summary += " " + drills
	}
	if assumed && a.Outcome != record.GoalUnmet {
		a.Summary += " If the starting point is not what you run today, give that with --from."
	}
	return a, warnings
}

func tried(first string, trials []record.Trial) (servers []string, warnings warning.List) {
	servers = []string{first}
	for _, t := range trials {
		if name := t.Settings["server"]; name != "" && t.MemoryBytes > 0 && !slices.Contains(servers, name) {
			servers = append(servers, name)
		}
	}
	// One failure of each server says enough.
	var named []string
	for _, t := range trials {
		name := cmp.Or(t.Settings["server"], first)
		if t.MemoryBytes > 0 || slices.Contains(named, name) {
			continue
		}
		if named = append(named, name); slices.Contains(servers, name) {
			name = t.Name
		}
		warnings.Add(warning.ServerLeftOut.With(name, strings.TrimSuffix(t.Reason, ".")))
	}
	return servers, warnings
}

func sumDrills(run *record.Run, best study.Contender) string {
	failed := run.DrillsWith(record.DrillFailed, "")
	if held := run.DrillsWith(record.DrillHeld, ""); len(failed) == 0 && len(held) > 0 {
		return "It held every drill that ran."
	}
	var sentences []string
	for _, d := range failed {
		switch {
		case d.Cured() && best.Via.NeedsEdit(d.Fix.Settings):
			sentences = append(sentences, fmt.Sprintf("In the drills %s; a change to your nginx config cures that, and the export's README gives it.", d.Harm))
		case d.Cured():
			sentences = append(sentences, fmt.Sprintf("In the drills %s; the export cures that.", d.Harm))
		default:
			sentences = append(sentences, fmt.Sprintf("In the drills %s, and the export does not cure that.", d.Harm))
		}
	}
	return strings.Join(sentences, " ")
}
