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
		s := section{Subtitle: describeParams(g.Params), Blocks: []*block{b.capacities(name, results), b.asides(g, false), b.curves(results), b.routes(running(g), routesAtCapacity), b.reasons(running(g))}}
		if len(results) > 0 {
			s.Subtitle = join(dot, "objective "+results[0].SLO, s.Subtitle)
			b.conclude(about(results[0].Contender, results[0].Summary), results[0].Outcome)
			b.doc.Badge = cmp.Or(capacityOutcomes[results[0].Outcome], b.doc.Badge)
			if len(results) > 1 && g.Verdict.Summary != "" {
				b.conclude(g.Verdict.Summary, g.Verdict.Kind)
			}
			b.doc.Context = planFor(results[0])
			if g.Cheapest != nil {
				b.doc.Context = []string{b.doc.Verdict}
				b.conclude(g.Cheapest.Summary, cmp.Or(when(g.Cheapest.Contender != "", record.CapacityFound), when(len(g.Cheapest.Open) > 0, record.Undecided), record.CapacityUnmet))
			}
		}
		if len(names) > 1 {
			s.Title = groupTitle(g, i)
			if len(results) > 0 {
				s.Verdicts, b.doc.Context = append(b.doc.Context, b.doc.Verdict), nil
				b.conclude(fmt.Sprintf("Capacity within %s was sought in %d groups; each has its own answer.", results[0].SLO, len(names)), format.Plural(len(names), "group"))
			}
		}
		b.addSection(s)
	}
}

// planFor gives the rate that the evidence carries, which is below the estimate.
func planFor(c record.Capacity) []string {
	if !hasRange(c.Rate) || c.Outcome != record.CapacityFound {
		return nil
	}
	return []string{fmt.Sprintf("With %s on this machine, plan for a peak of %s requests a second, the low end of its interval.", c.Contender, format.Rate(c.Rate.Low))}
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
		{Head: "outcome", Left: true}, {Head: "saturates", Left: true}, {Head: "throttled"}}}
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
		t.add(b.style(c.Contender), false, text(c.Contender), rate, cell{Bar: share(capacityOf(c), capacityOf(results[0]))}, outcome, text(c.Saturates), throttled(c.Throttled))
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
	if len(results) == 0 {
		return nil
	}
	names, limits := objectives(results[0].SLO)
	t := &table{Columns: []column{{Left: true}, {Head: "asked"}, {Head: "for", Optional: true}, {Head: "reached", Optional: true}}}
	var charts []*chart
	for _, name := range names {
		t.Columns = append(t.Columns, column{Head: name})
		c := &chart{Title: name + " against load", Kind: "lines", X: axis{Unit: "req/s", Label: "load"}, Y: latencyAxis, Limit: limits[name]}
		for _, result := range results {
			line := series{Name: result.Contender, Style: b.style(result.Contender)}
			for _, step := range result.Curve {
				if ms := latencyAt(step, name); ms > 0 {
					line.add(step.Rate, ms)
				}
			}
			c.add(line)
		}
		charts = append(charts, c)
	}
	t.Columns = append(t.Columns, column{Head: "errors"}, column{Head: "objective", Left: true})
	var misses []string
	for _, c := range results {
		for _, step := range c.Curve {
			met := cell{Text: "missed", Tone: bad}
			if step.Met {
				met = cell{Text: "met", Tone: good}
			}
			cells := []cell{text(c.Contender), text(format.Rate(step.Rate)), positive(step.DurationS, format.Seconds), text(format.Rate(step.Reached))}
			for _, name := range names {
				cells = append(cells, positive(latencyAt(step, name), format.Millis))
			}
			t.add(b.style(c.Contender), false, append(cells, positive(step.ErrorRate, format.Percent), met)...)
			if step.Missed != "" {
				misses = append(misses, fmt.Sprintf("%s at %s req/s: %s.", c.Contender, format.Rate(step.Rate), step.Missed))
			}
		}
	}
	if len(t.Rows) == 0 {
		return nil
	}
	return &block{Title: "Latency against load", Table: t.compact(), Lines: misses, Charts: drawable(charts...),
		Caption: "Each step is a window of open-loop load, timed from when each request was due.",
		// Many curves would push the answer off the screen.
		PageOnly: len(results) > 2}
}

// latencyAt is 0 for a percentile that an older run did not save.
func latencyAt(step record.Step, name string) float64 {
	l := step.Latency
	usual := map[string]float64{"mean": l.Mean, "p50": l.P50, "p90": l.P90, "p99": l.P99, "p99.9": l.P999, "max": l.Max}
	return cmp.Or(usual[name], step.Bounded[name])
}

var latencyBound = regexp.MustCompile(`(mean|max|p[\d.]+)<=?([^,]+)`)

// objectives lists the latencies to show, which are those that slo bounds and at least two.
func objectives(slo string) (names []string, limits map[string]*limit) {
	const most = 32 // more than fit in an objective that servebench takes
	limits = map[string]*limit{}
	for _, match := range latencyBound.FindAllStringSubmatch(slo, most) {
		if d, err := time.ParseDuration(match[2]); err == nil && d > 0 {
			names, limits[match[1]] = append(names, match[1]), &limit{Name: "objective " + match[2], Value: d.Seconds() * 1000}
		}
	}
	if len(names) < 2 && limits["p50"] == nil {
		names = slices.Insert(names, 0, "p50")
	}
	if len(names) < 2 {
		names = append(names, "p99")
	}
	return names, limits
}
