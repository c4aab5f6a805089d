package report

import (
	"slices"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

func (b *builder) latency(g record.Group, field []record.Contender) *block {
	k := &block{Title: "Latency", Caption: "These figures come from full load in a closed loop, where latency is mostly queueing: it mirrors throughput, and is not what a user would wait."}
	paced := ""
	first := slices.IndexFunc(field, func(c record.Contender) bool { return c.OpenLoop != nil })
	open := first >= 0
	if open {
		rate := format.Rate(field[first].OpenLoop.Rate)
		paced = "ms at " + rate + " req/s, open loop"
		k.Caption = "Every contender got the same steady " + rate + " requests a second, each timed from when it was due; the charts show that. " +
			"Under full load latency is mostly queueing, and only mirrors throughput."
	}
	saturated := "ms at full load, mostly queueing"
	if open {
		saturated = "mostly queueing"
	}
	t := &table{Columns: []column{{Left: true, Marks: b.marks(k, g.Name, "", latencyTopic)},
		{Over: paced, Head: "p50"}, {Over: paced, Head: "p99"}, {Over: paced, Head: "reached"},
		{Over: saturated, Head: when(open, "full-load ") + "p50", Optional: open}, {Over: saturated, Head: "p99", Optional: open}, {Over: saturated, Head: "max"}}}
	for _, c := range field {
		var p50, p99, reached cell
		if o := c.OpenLoop; o != nil && o.P50.Estimate > 0 {
			p50, p99 = estimate(&o.P50, bareMillis), estimate(&o.P99, bareMillis)
			reached = cell{Text: when(o.Reached > 0 && o.Reached < o.Rate*record.HeldRate, format.Rate(o.Reached)+"/s"), Tone: warn}
		}
		t.add(b.style(c.Name), false, cell{Text: c.Name, Marks: b.marks(k, g.Name, c.Name, latencyTopic)}, p50, p99, reached,
			positive(c.Latency.P50, bareMillis), positive(c.Latency.P99, bareMillis), text(when(!open && c.Latency.Max > 0, bareMillis(c.Latency.Max))))
	}
	k.Table, k.Charts = t.compact(), b.latencyCharts(field, open)
	return k
}

// latencyCharts never mix open-loop and closed-loop figures.
func (b *builder) latencyCharts(field []record.Contender, open bool) []*chart {
	percentiles, histogram := percentileChart(), histogramChart()
	medians := &chart{Title: "p50 over time", Kind: "lines", X: timeAxis, Y: latencyAxis}
	tails := &chart{Title: "p99 over time", Kind: "lines", X: timeAxis, Y: latencyAxis}
	for _, c := range field {
		var distribution *record.Distribution
		var points []record.Point
		if !open {
			distribution = c.Distribution
			for _, s := range c.Slices {
				points = append(points, record.Point{AtS: s.AtS, P50MS: s.P50MS, P99MS: s.P99MS})
			}
		} else if c.OpenLoop != nil {
			distribution, points = c.OpenLoop.Distribution, c.OpenLoop.Series
		}
		style := b.style(c.Name)
		percentiles.add(percentileSeries(c.Name, style, distribution))
		histogram.add(histogramSeries(c.Name, style, distribution))
		medians.add(overTime(c.Name, style, 0, points, pointP50))
		tails.add(overTime(c.Name, style, 0, points, pointP99))
	}
	charts := drawable(percentiles, histogram, medians, tails)
	for _, c := range charts {
		c.Title += when(!open, ", at full load")
	}
	return charts
}

// buckets is the histogram that the study asked for.
func (b *builder) buckets(field []record.Contender) *block {
	t := &table{Columns: []column{{Left: true}}}
	for _, c := range field {
		if c.OpenLoop == nil || len(c.OpenLoop.Buckets) == 0 {
			continue
		}
		buckets := c.OpenLoop.Buckets
		if len(t.Rows) == 0 {
			for _, bucket := range buckets {
				t.Columns = append(t.Columns, column{Head: bucketLabel(bucket)})
			}
		}
		cells := []cell{text(c.Name)}
		for _, bucket := range buckets {
			cells = append(cells, cell{Text: format.Count(bucket.Count), Range: format.Percent(share(float64(bucket.Count), bucketTotal(buckets)))})
		}
		if len(cells) == len(t.Columns) {
			t.add(b.style(c.Name), false, cells...)
		}
	}
	if len(t.Rows) == 0 {
		return nil
	}
	return &block{Title: "Latency buckets", Caption: "Responses of the open loop. A bucket includes its lower edge.", Table: t}
}

func bucketTotal(buckets []record.Bucket) (total float64) {
	for _, b := range buckets {
		total += float64(b.Count)
	}
	return total
}
