package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

// overall sums up the groups' verdicts. It only counts them, and so claims nothing new.
func overall(groups []record.Group, partial bool) string {
	wins := map[string]int{}
	ties, open, unfinished, empty := 0, 0, 0, 0
	for _, g := range groups {
		switch {
		case partial && !g.Complete:
			unfinished++
		case len(ranked(g)) == 0:
			empty++
		case g.Verdict.Kind == record.Winner && len(g.Verdict.Best) > 0:
			wins[g.Verdict.Best[0]]++
		case g.Verdict.Kind == record.Tie:
			ties++
		default:
			open++
		}
	}
	var parts []string
	for _, name := range slices.SortedFunc(maps.Keys(wins), func(x, y string) int { return cmp.Or(wins[y]-wins[x], cmp.Compare(x, y)) }) {
		if wins[name] == len(groups) && !partial {
			return fmt.Sprintf("%s is the fastest in all %d groups.", name, len(groups))
		}
		parts = append(parts, name+" wins "+itoa(wins[name]))
	}
	are := func(n int, one, many string) string { return when(n == 1, "1 "+one) + when(n > 1, itoa(n)+" "+many) }
	parts = append(parts, are(ties, "is a tie", "are ties"), are(open, "is undecided", "are undecided"),
		are(empty, "has no result", "have no result"), are(unfinished, "is unfinished", "are unfinished"))
	parts = slices.DeleteFunc(parts, func(s string) bool { return s == "" })
	last := len(parts) - 1
	return fmt.Sprintf("Of %d groups, %s.", len(groups), join(" and ", strings.Join(parts[:last], ", "), parts[last]))
}

// notCounted has a sentence for each contender that dropped out of a group, since the groups are folded away.
func notCounted(groups []record.Group) (sentences []string) {
	const most = 5
	var order []string
	where, reasons := map[string][]string{}, map[string]string{}
	for i, g := range groups {
		for _, c := range g.Contenders {
			if c.Status == record.StatusOK || c.Status == "" {
				continue
			}
			what := c.Name + when(c.Status != record.StatusFailed, " was") + " " + c.Status
			if where[what] == nil {
				order, reasons[what] = append(order, what), c.Reason
			}
			where[what] = append(where[what], groupTitle(g, i))
		}
	}
	for _, what := range order[:min(len(order), most)] {
		in := strings.Join(where[what], ", ")
		if n := len(where[what]); n > 2 {
			in = fmt.Sprintf("%d groups, first in %s", n, where[what][0])
		}
		sentences = append(sentences, strings.TrimSuffix(join(": ", what+" in "+in, reasons[what]), ".")+".")
	}
	if len(order) > most {
		sentences = append(sentences, fmt.Sprintf("%d more did not count; each group lists its own.", len(order)-most))
	}
	return sentences
}

func (b *builder) overview() *block {
	k := &block{Title: "All groups"}
	t := &table{Columns: []column{{Left: true}, {Head: "verdict", Left: true}, {Head: "best", Left: true}, {Head: "top req/s"},
		{Head: "lead", Optional: true}, {Head: "best behind a proxy", Left: true, Optional: true}, {Head: "not counted"}}}
	for i, g := range b.run.Groups {
		var top, proxied cell
		if field := ranked(g); len(field) > 0 {
			top = cell{Text: format.Rate(field[0].RPS), Marks: slices.Concat(b.marks(k, g.Name, "", throughputTopic), b.marks(k, g.Name, field[0].Name, throughputTopic))}
		}
		if g.Proxied != nil {
			proxied = text(bestOf(*g.Proxied))
		}
		verdict := cell{Text: g.Verdict.Kind, Tone: tones[g.Verdict.Kind]}
		if b.run.Partial && !g.Complete {
			verdict = cell{Text: "unfinished", Tone: warn}
		} else if top.Text == "" {
			verdict = cell{Text: "no result", Tone: bad}
		}
		out := len(g.Contenders) - len(running(g))
		t.add(0, false, text(groupTitle(g, i)), verdict, text(bestOf(g.Verdict)), top, ratioCell(g.Verdict.Lead), proxied, cell{Text: when(out > 0, itoa(out)), Tone: bad})
	}
	k.Table = t.compact()
	return k
}

func bestOf(v record.Verdict) string {
	if len(v.Best) > 2 {
		return v.Best[0] + " or " + itoa(len(v.Best)-1) + " others"
	}
	return strings.Join(v.Best, " or ")
}

// settings are a group's parameters, by the names that label an axis.
func settings(p record.Params) map[string]string {
	all := map[string]string{"connections": itoa(p.Connections), "keep-alive": strconv.FormatBool(p.KeepAlive),
		"GOMAXPROCS": itoa(p.GOMAXPROCS), "request": p.Request}
	maps.Copy(all, p.Vars)
	return all
}

// sweptSettings are those that differ between groups, the one with the most values first.
func sweptSettings(groups []record.Group) []string {
	values := map[string]map[string]bool{}
	for _, g := range groups {
		for name, value := range settings(g.Params) {
			if values[name] == nil {
				values[name] = map[string]bool{}
			}
			values[name][value] = true
		}
	}
	maps.DeleteFunc(values, func(_ string, seen map[string]bool) bool { return len(seen) < 2 })
	return slices.SortedFunc(maps.Keys(values), func(x, y string) int { return cmp.Or(len(values[y])-len(values[x]), cmp.Compare(x, y)) })
}

// sweeps draws a curve along the setting with the most values, for each choice of the others.
func (b *builder) sweeps() *block {
	groups := b.run.Groups
	swept := sweptSettings(groups)
	var charts []*chart
	if len(swept) > 0 {
		facets := map[string][]record.Group{}
		var order []string
		for _, g := range groups {
			rest := settings(g.Params)
			maps.DeleteFunc(rest, func(name, _ string) bool { return !slices.Contains(swept[1:], name) })
			key := strings.NewReplacer("keep-alive true", "keep-alive", "keep-alive false", "no keep-alive").Replace(pairs(rest, " "))
			if facets[key] == nil {
				order = append(order, key)
			}
			facets[key] = append(facets[key], g)
		}
		for _, key := range order {
			if x, positions := numericAxis(facets[key], swept[0]); len(positions) > 1 {
				charts = append(charts, b.sweepCharts(facets[key], x, positions, key)...)
			}
		}
	}
	if len(charts) == 0 {
		x := axis{Label: "group"}
		for i, g := range groups {
			x.Ticks, x.Names = append(x.Ticks, float64(i)), append(x.Names, groupTitle(g, i))
		}
		charts = b.sweepCharts(groups, x, x.Ticks, "")
	}
	if charts = drawable(charts...); len(charts) == 0 {
		return nil
	}
	return &block{Title: "Across the sweep", Charts: charts, PageOnly: true,
		Caption: "Contenders took turns within a group, but the groups ran one after another, so the machine's drift is part of each curve."}
}

// numericAxis gives no positions unless the setting is a different number in each group.
func numericAxis(groups []record.Group, setting string) (x axis, positions []float64) {
	for _, g := range groups {
		v, err := strconv.ParseFloat(settings(g.Params)[setting], 64)
		if err != nil || math.IsNaN(v) || math.IsInf(v, 0) || slices.Contains(positions, v) {
			return axis{}, nil
		}
		positions = append(positions, v)
	}
	x = axis{Label: setting, Ticks: slices.Sorted(slices.Values(positions))}
	if low := x.Ticks[0]; low > 0 && x.Ticks[len(x.Ticks)-1] >= 8*low {
		x.Scale = "log"
	}
	return x, positions
}

func (b *builder) sweepCharts(groups []record.Group, x axis, positions []float64, facet string) []*chart {
	rate := &chart{Title: join(", ", "Throughput by "+x.Label, facet), Kind: "lines", X: x, Y: rateAxis}
	cpu := &chart{Title: join(", ", "CPU per request by "+x.Label, facet), Kind: "lines", X: x, Y: axis{Unit: "µs"}}
	for _, name := range slices.SortedFunc(maps.Keys(b.styles), func(p, q string) int { return b.styles[p] - b.styles[q] }) {
		rates, costs := series{Name: name, Style: b.style(name)}, series{Name: name, Style: b.style(name)}
		for _, at := range x.Ticks {
			for _, c := range ranked(groups[slices.Index(positions, at)]) {
				if c.Name != name {
					continue
				}
				if rates.addRange(at, c.RPS, c.RPSInterval); c.CPUPerRequest() > 0 {
					costs.add(at, c.CPUPerRequest())
				}
			}
		}
		rate.add(rates)
		cpu.add(costs)
	}
	return []*chart{rate, cpu}
}
