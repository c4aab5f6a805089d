package report

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

func (b *builder) tune() {
	t := b.run.Tune
	if t == nil {
		return
	}
	b.conclude(cmp.Or(t.Summary, "The search did not finish, so no gain is claimed."), t.Outcome)
	b.addSection(section{Summary: true, Blocks: []*block{changes(t)}})
	b.addSection(section{Title: "The search", Blocks: []*block{b.trials(t)}})
	for _, g := range b.run.Groups {
		s := b.group(g)
		s.Title = "The confirming race"
		b.addSection(s)
	}
}

func changes(t *record.Tune) *block {
	if len(t.Changes) == 0 {
		return nil
	}
	k := &block{Title: "What to change"}
	if t.Outcome != record.TuneGain {
		k.Title = "The best candidate, not shown to be a gain"
	}
	for _, name := range slices.Sorted(maps.Keys(t.Changes)) {
		k.Facts = append(k.Facts, fact{Label: name, Value: t.Changes[name]})
	}
	if gain := ratioCell(t.Gain); gain.Text != "" {
		k.Facts = append(k.Facts, fact{Label: "Throughput", Value: gain.Text, Detail: "the starting point's" + when(gain.Range != "", " (95%: "+gain.Range+")")})
	}
	return k
}

// maxTrials is how many candidates the table of a search lists; the CSV has them all.
const maxTrials = 12

func (b *builder) trials(tune *record.Tune) *block {
	if len(tune.Trials) == 0 {
		return nil
	}
	// A candidate's last trial says how far it got.
	var last []record.Trial
	kept, dropped := series{Name: "kept", Variant: 1}, series{Name: "dropped", Variant: 2}
	x := axis{Label: "round"}
	for _, trial := range slices.SortedStableFunc(slices.Values(tune.Trials), func(p, q record.Trial) int { return p.Round - q.Round }) {
		last = append(slices.DeleteFunc(last, func(t record.Trial) bool { return t.Name == trial.Name }), trial)
		if !slices.Contains(x.Ticks, float64(trial.Round)) {
			x.Ticks = append(x.Ticks, float64(trial.Round))
		}
		if trial.Kept {
			kept.add(float64(trial.Round), trial.RPS)
		} else if trial.RPS > 0 {
			dropped.add(float64(trial.Round), trial.RPS)
		}
	}
	slices.SortStableFunc(last, func(p, q record.Trial) int { return cmp.Or(q.Round-p.Round, cmp.Compare(q.RPS, p.RPS)) })
	top := slices.MaxFunc(last, func(p, q record.Trial) int { return cmp.Compare(p.RPS, q.RPS) }).RPS

	k := &block{Title: "Candidates", Caption: "Each candidate in the last round that it reached. These short trials only choose whom to race: the gain comes from the confirming race alone."}
	t := &table{Columns: []column{{Left: true}, {Head: "round"}, {Head: "req/s"}, {Picture: true, Left: true},
		{Head: "vs best so far"}, {Head: "fate", Left: true}, {Head: "why", Left: true, Optional: true}, {Head: "settings", Left: true, Optional: true}}}
	for _, trial := range last[:min(len(last), maxTrials)] {
		fate := text("dropped")
		if trial.Kept {
			fate = cell{Text: "kept", Tone: good}
		}
		t.add(b.styles[trial.Name], false, text(trial.Name), text(itoa(trial.Round)), positive(trial.RPS, format.Rate),
			cell{Bar: share(trial.RPS, top)}, positive(trial.Ratio, format.Ratio), fate, text(trial.Reason), text(when(!namesAll(trial), pairs(trial.Settings, "="))))
	}
	if n := len(last) - maxTrials; n > 0 {
		k.Lines = []string{"And " + format.Count(n) + " more; servebench report --format csv lists every trial."}
	}
	rounds := &chart{Title: "Trials by round", Kind: "points", X: x, Y: rateAxis}
	rounds.add(kept)
	rounds.add(dropped)
	k.Table, k.Charts = t.compact(), drawable(rounds)
	return k
}

// namesAll reports whether a candidate's name already spells out its settings.
func namesAll(trial record.Trial) bool {
	for name, value := range trial.Settings {
		if !strings.Contains(trial.Name, name+"="+value) {
			return false
		}
	}
	return true
}
