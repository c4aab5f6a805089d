package export

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
)

// ErrNoResult means that the run has nothing fit to deploy. Other errors are bad input.
var ErrNoResult = errors.New("nothing to export")

// A choice is the contender to export, and the grounds for it.
type choice struct {
	group   record.Group
	result  record.Contender
	planned topology.Topology
	basis   string
	notes   []string
}

func choose(run *record.Run, o Options) (c choice, err error) {
	if run.Study == nil || len(run.Groups) == 0 {
		return c, fmt.Errorf("%w: this %s run has no contenders; give a run of compare, tune, capacity or drill", ErrNoResult, run.Kind)
	}
	index := cmp.Or(o.Group, 1) - 1
	if index < 0 || index >= len(run.Groups) {
		return c, fmt.Errorf("there is no group %d; the run has %s", o.Group, listGroups(run))
	}
	c.group = run.Groups[index]
	if o.Group == 0 && len(run.Groups) > 1 {
		c.notes = append(c.notes, "This is group 1, and --group picks another. The run has "+listGroups(run)+".")
	}
	if run.Partial {
		c.notes = append(c.notes, "The run was cut short, so its evidence is thinner than planned.")
	}
	var name string
	if o.Contender != "" {
		name, err = byName(c.group, o.Contender)
		c.basis = strings.TrimSpace("You chose " + name + ". " + c.group.Verdict.Summary)
	} else {
		name, c.basis, err = best(run, c.group, o.Proxied)
	}
	if err != nil {
		return c, err
	}
	i := slices.IndexFunc(c.group.Contenders, func(r record.Contender) bool { return r.Name == name })
	if i < 0 {
		return c, fmt.Errorf("the run names %s as best but has no such contender; was run.json edited?", name)
	}
	if c.result = c.group.Contenders[i]; c.result.Status != record.StatusOK {
		return c, fmt.Errorf("%w: %s was %s (%s); choose another with --contender", ErrNoResult, name, c.result.Status, c.result.Reason)
	}
	if c.planned, err = findPlan(run, c.group, name, o.Cores); err != nil || index > 0 {
		return c, err
	}
	err = c.takeFixes(run, o.Contender != "")
	return c, err
}

func listGroups(run *record.Run) string {
	var names []string
	for i, g := range run.Groups {
		names = append(names, fmt.Sprintf("%d (%s)", i+1, cmp.Or(g.Name, format.Plural(g.Params.Connections, "connection"))))
	}
	return strings.Join(names, ", ")
}

// byName also takes a via or an app alone, where that leaves no doubt.
func byName(g record.Group, name string) (string, error) {
	var all, matches []string
	for _, c := range g.Contenders {
		if c.Name == name {
			return name, nil
		}
		if all = append(all, c.Name); c.Via == name || c.Way() == name || c.App == name {
			matches = append(matches, c.Name)
		}
	}
	switch len(matches) {
	case 0:
		return "", study.Unknown("contender", name, all)
	case 1:
		return matches[0], nil
	}
	return "", fmt.Errorf("%q could be %s; give the whole name", name, strings.Join(matches, " or "))
}

// findPlan resolves a contender as the run did, but for so many cores if that is not 0.
func findPlan(run *record.Run, group record.Group, name string, forCores int) (topology.Topology, error) {
	cores := cmp.Or(len(run.Host.ServerCPUs), run.Host.CPUs)
	if quota := run.Host.CPUQuota; quota > 0 {
		cores = min(cores, int(math.Ceil(quota)))
	}
	for _, g := range run.Study.Groups {
		for _, c := range g.Contenders {
			if c.Name() == name && (g.Name == group.Name || len(run.Study.Groups) == 1) {
				return topology.Resolve(c, topology.Load{Connections: cmp.Or(group.SizedFor, group.Params.Connections), Cores: cmp.Or(forCores, cores), Request: g.Request}), c.Via.Validate()
			}
		}
	}
	return topology.Topology{}, fmt.Errorf("the run's study does not describe %s; was run.json edited?", name)
}

// best names the contender that the run speaks for, and says how firmly.
func best(run *record.Run, g record.Group, proxied bool) (name, basis string, err error) {
	field := slices.DeleteFunc(slices.Clone(g.Contenders), func(c record.Contender) bool {
		return c.Status != record.StatusOK || proxied && !c.Proxied()
	})
	switch {
	case len(field) == 0 && proxied:
		return "", "", fmt.Errorf("%w: no contender behind a proxy has a valid result; leave out --proxied", ErrNoResult)
	case len(field) == 0:
		return "", "", fmt.Errorf("%w: no contender has a valid result; 'servebench report' shows why", ErrNoResult)
	case run.Tune != nil && (!proxied || run.Advice != nil && run.Advice.Best != nil && run.Advice.Best.Via != study.Direct):
		return bestTuned(run.Tune)
	case run.Kind == record.KindDrill:
		return bestDrilled(run, field)
	case g.Cheapest != nil && slices.ContainsFunc(field, func(c record.Contender) bool { return c.Name == g.Cheapest.Contender }):
		return g.Cheapest.Contender, g.Cheapest.Summary, nil
	case len(run.Capacity) > 0:
		if name, basis, err = bestCapacity(run.Capacity, g.Name, field); err != nil && run.Partial {
			err = fmt.Errorf("%w: the run ended before it had found a rate; --contender exports one all the same", ErrNoResult)
		}
		return name, strings.TrimSpace(basis + " " + cmp.Or(g.Cheapest, &record.Cheapest{}).Summary), err
	case len(field) == 1:
		return field[0].Name, field[0].Name + " is the only candidate with a valid result, so it has beaten nothing.", nil
	}
	verdict := g.Verdict
	if proxied && g.Proxied != nil {
		verdict = *g.Proxied
	}
	leaders := slices.DeleteFunc(field, func(c record.Contender) bool { return !slices.Contains(verdict.Best, c.Name) })
	if len(leaders) == 0 {
		return "", "", fmt.Errorf("%w: the run names no best contender; choose one with --contender", ErrNoResult)
	}
	name = slices.MaxFunc(leaders, func(a, b record.Contender) int { return cmp.Compare(a.RPS, b.RPS) }).Name
	summary := "The race was undecided."
	switch verdict.Kind {
	case record.Winner:
		return name, cmp.Or(verdict.Summary, name+" won."), nil
	case record.Tie:
		summary = "The race was a tie."
	}
	return name, fmt.Sprintf("%s With no winner, this is %s, which had the highest figure; --contender picks another.",
		cmp.Or(verdict.Summary, summary), name), nil
}

func bestTuned(t *record.Tune) (name, basis string, err error) {
	switch {
	case t.Outcome == record.TuneUnmet:
		return "", "", fmt.Errorf("%w: nothing kept to the goal; --contender %s exports the nearest miss", ErrNoResult, cmp.Or(t.Goal, &record.Goal{}).Nearest)
	case t.Goal != nil && t.Best != "":
		return t.Best, t.Summary, nil
	case t.Outcome == record.TuneGain:
		return t.Best, strings.TrimSpace("These are the tuned settings. " + t.Summary), nil
	}
	return t.Start, strings.TrimSpace("Tuning confirmed no gain, so these are the starting settings. " + t.Summary), nil
}

func bestCapacity(all []record.Capacity, group string, field []record.Contender) (name, basis string, err error) {
	held := slices.DeleteFunc(slices.Clone(all), func(c record.Capacity) bool {
		return c.Rate == nil || c.Group != "" && c.Group != group ||
			!slices.ContainsFunc(field, func(r record.Contender) bool { return r.Name == c.Contender })
	})
	if len(held) == 0 {
		return "", "", fmt.Errorf("%w: no contender met the objective at any rate; --contender exports one all the same", ErrNoResult)
	}
	top := slices.MaxFunc(held, func(a, b record.Capacity) int { return cmp.Compare(a.Rate.Estimate, b.Rate.Estimate) })
	basis = fmt.Sprintf("%s held the highest rate within %s: %s requests a second.", top.Contender, top.SLO, format.Rate(top.Rate.Estimate))
	var rivals []string
	for _, c := range held {
		// A search that did not end gives only a lower bound.
		if c.Contender != top.Contender && (c.Outcome != "found" || c.Rate.High >= top.Rate.Low) {
			rivals = append(rivals, c.Contender)
		}
	}
	if len(rivals) > 0 {
		basis += " That is undecided against " + strings.Join(rivals, ", ") + ", which may hold as much."
	}
	return top.Contender, basis, nil
}
