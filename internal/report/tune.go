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
	b.addSection(section{Title: "The search", Blocks: []*block{trials(t)}})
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

func trials(tune *record.Tune) *block {
	if len(tune.Trials) == 0 {
		return nil
	}
	// A candidate's last trial says how far it got.
	var last []record.Trial
	for _, trial := range slices.SortedStableFunc(slices.Values(tune.Trials), func(p, q record.Trial) int { return p.Round - q.Round }) {
		last = append(slices.DeleteFunc(last, func(t record.Trial) bool { return t.Name == trial.Name }), trial)
	}
	// Trials ran at different times, so only their ratios can be set side by side.
	slices.SortStableFunc(last, func(p, q record.Trial) int { return cmp.Or(q.Round-p.Round, cmp.Compare(q.Ratio, p.Ratio)) })
	top := slices.MaxFunc(last, func(p, q record.Trial) int { return cmp.Compare(p.Ratio, q.Ratio) }).Ratio

	k := &block{Title: "Candidates", Caption: "Each candidate in the last round that it reached. These short trials only choose whom to race: the gain comes from the confirming race alone."}
	t := &table{Columns: []column{{Left: true}, {Head: "round"}, {Head: "req/s"}, {Head: "vs best so far"}, {Picture: true, Left: true},
		{Head: "fate", Left: true}, {Head: "why", Left: true, Optional: true}, {Head: "settings", Left: true, Optional: true}}}
	bars := &chart{Title: "Throughput over the best so far", Kind: "bars"}
	for _, trial := range last[:min(len(last), maxTrials)] {
		fate, variant := text("dropped"), 2
		if trial.Kept {
			fate, variant = cell{Text: "kept", Tone: good}, 1
		}
		t.add(0, false, text(trial.Name), text(itoa(trial.Round)), positive(trial.RPS, format.Rate), positive(trial.Ratio, format.Ratio),
			cell{Bar: share(trial.Ratio, top)}, fate, text(trial.Reason), text(when(!namesAll(trial), pairs(trial.Settings, "="))))
		if trial.Ratio > 0 {
			bars.Bars = append(bars.Bars, bar{Name: trial.Name, Variant: variant, Values: []float64{short(trial.Ratio)}, Text: format.Ratio(trial.Ratio) + when(trial.Kept, ", kept")})
		}
	}
	if n := len(last) - maxTrials; n > 0 {
		k.Lines = []string{"And " + format.Count(n) + " more; servebench report --format csv lists every trial."}
	}
	k.Table, k.Charts = t.compact(), drawable(bars)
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
