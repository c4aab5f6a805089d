package report

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

func (b *builder) capacity() {
	var names []string
	for _, g := range b.run.Groups {
		names = append(names, g.Name)
	}
	for _, c := range b.run.Capacity {
		if !slices.Contains(names, c.Group) && len(b.run.Groups) != 1 {
			names = append(names, c.Group)
		}
	}
	for i, name := range names {
		results := slices.DeleteFunc(slices.Clone(b.run.Capacity), func(c record.Capacity) bool { return len(names) > 1 && c.Group != name })
		slices.SortStableFunc(results, func(x, y record.Capacity) int { return cmp.Compare(capacityOf(y), capacityOf(x)) })
		g := record.Group{Name: name}
		if i < len(b.run.Groups) {
			g = b.run.Groups[i]
		}
		s := section{Subtitle: describeParams(g.Params), Blocks: []*block{b.capacities(name, results), b.asides(g, false), b.curves(results), b.reasons(running(g))}}
		if len(results) > 0 {
			s.Subtitle = join(dot, "objective "+results[0].SLO, s.Subtitle)
			b.conclude(about(results[0].Contender, results[0].Summary), results[0].Outcome)
			b.doc.Badge = cmp.Or(capacityOutcomes[results[0].Outcome], b.doc.Badge)
			if len(results) > 1 && g.Verdict.Summary != "" {
				b.conclude(g.Verdict.Summary, g.Verdict.Kind)
			}
		}
		if len(names) > 1 {
			s.Title = groupTitle(g, i)
			if len(results) > 0 {
				s.Verdicts = []string{b.doc.Verdict}
				b.conclude(fmt.Sprintf("Capacity within %s was sought in %d groups; each has its own answer.", results[0].SLO, len(names)), format.Plural(len(names), "group"))
			}
		}
		b.addSection(s)
	}
}

var capacityOutcomes = map[string]string{record.CapacityUnmet: "not met", record.CapacityGenerator: "lower bound"}

func running(g record.Group) []record.Contender {
	return slices.DeleteFunc(slices.Clone(g.Contenders), func(c record.Contender) bool { return c.Status != record.StatusOK })
}

func capacityOf(c record.Capacity) float64 {
	if c.Rate == nil {
		return 0
	}
	return c.Rate.Estimate
}

func (b *builder) capacities(group string, results []record.Capacity) *block {
	if len(results) == 0 {
		return nil
	}
	k := &block{Title: "Capacity", Caption: "The highest steady rate that each contender holds within the objective, and the range in which it lies."}
	t := &table{Columns: []column{{Left: true}, {Head: "req/s", Marks: b.marks(k, group, "")}, {Picture: true, Left: true},
		{Head: "outcome", Left: true}, {Head: "saturates", Left: true}}}
	bars := &chart{Title: "Requests a second within " + results[0].SLO, Kind: "bars", X: rateAxis, Wide: true}
	for _, c := range results {
		rate, interval := estimate(c.Rate, format.Rate), c.Rate
		if c.Rate != nil && c.Outcome != record.CapacityFound {
			// The search stopped below the limit, so there is no upper end to show.
			rate, interval = text("≥ "+rate.Text), nil
		}
		rate.Marks = b.marks(k, group, c.Contender)
		outcome := cell{Text: when(c.Outcome != record.CapacityFound, cmp.Or(capacityOutcomes[c.Outcome], c.Outcome)), Tone: tones[c.Outcome]}
		if c.Rate == nil {
			outcome.Marks = rate.Marks
			rate.Marks = nil
		} else {
			bar := rateBar(c.Contender, b.style(c.Contender), c.Rate.Estimate, interval, slices.Concat(t.Columns[1].Marks, rate.Marks))
			bar.Text = rate.Text
			bars.Bars = append(bars.Bars, bar)
		}
		t.add(b.style(c.Contender), false, text(c.Contender), rate, cell{Bar: share(capacityOf(c), capacityOf(results[0]))}, outcome, text(c.Saturates))
		if len(results) > 1 && c.Outcome != record.CapacityFound && c.Summary != "" {
			k.Lines = append(k.Lines, about(c.Contender, c.Summary))
		}
		if len(c.CoresNeeded) > 0 && (len(results) > 1 || !strings.Contains(c.Summary, " core")) {
			var parts []string
			for _, tier := range slices.Sorted(maps.Keys(c.CoresNeeded)) {
				parts = append(parts, tier+" "+format.Number(c.CoresNeeded[tier]))
			}
			k.Lines = append(k.Lines, fmt.Sprintf("%s: cores needed for %s req/s: %s.", c.Contender, format.Rate(c.TargetRate), join(", ", parts...)))
		}
	}
	k.Table, k.Charts = t.compact(), drawable(bars)
	return k
}

func (b *builder) curves(results []record.Capacity) *block {
	t := &table{Columns: []column{{Left: true}, {Head: "asked"}, {Head: "for", Optional: true}, {Head: "reached", Optional: true}, {Head: "p50"}, {Head: "p99"}, {Head: "errors"}, {Head: "objective", Left: true}}}
	var misses []string
	x := axis{Unit: "req/s", Label: "load"}
	medians := &chart{Title: "p50 against load", Kind: "lines", X: x, Y: latencyAxis}
	tails := &chart{Title: "p99 against load", Kind: "lines", X: x, Y: latencyAxis}
	for _, c := range results {
		style := b.style(c.Contender)
		p50, p99 := series{Name: c.Contender, Style: style}, series{Name: c.Contender, Style: style}
		for _, step := range c.Curve {
			met := cell{Text: "missed", Tone: bad}
			if step.Met {
				met = cell{Text: "met", Tone: good}
			}
			t.add(style, false, text(c.Contender), text(format.Rate(step.Rate)), positive(step.DurationS, format.Seconds), text(format.Rate(step.Reached)),
				positive(step.Latency.P50, format.Millis), positive(step.Latency.P99, format.Millis), positive(step.ErrorRate, format.Percent), met)
			if step.Missed != "" {
				misses = append(misses, fmt.Sprintf("%s at %s req/s: %s.", c.Contender, format.Rate(step.Rate), step.Missed))
			}
			if step.Latency.P50 > 0 {
				p50.add(step.Rate, step.Latency.P50)
				p99.add(step.Rate, step.Latency.P99)
			}
		}
		medians.add(p50)
		tails.add(p99)
		medians.Limit, tails.Limit = objective(c.SLO, "p50"), objective(c.SLO, "p99")
	}
	if len(t.Rows) == 0 {
		return nil
	}
	return &block{Title: "Latency against load", Table: t.compact(), Lines: misses, Charts: drawable(tails, medians),
		Caption: "Each step is a window of open-loop load, timed from when each request was due.",
		// Many curves would push the answer off the screen.
		PageOnly: len(results) > 2}
}

// objective finds the limit that an objective sets on one percentile.
func objective(slo, percentile string) *limit {
	match := regexp.MustCompile(`\b` + percentile + `\s*<=?\s*([^,\s]+)`).FindStringSubmatch(slo)
	if match == nil {
		return nil
	}
	d, err := time.ParseDuration(match[1])
	if err != nil || d <= 0 {
		return nil
	}
	return &limit{Name: "objective " + match[1], Value: d.Seconds() * 1000}
}
