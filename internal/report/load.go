package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

func (b *builder) load() {
	l := b.run.Load
	if l == nil {
		return
	}
	b.conclude(loadSentence(l), "no failures")
	switch b.doc.Tone = good; {
	case l.OK == 0:
		b.doc.Badge, b.doc.Tone = "no result", bad
	case l.Failed > 0:
		b.doc.Badge, b.doc.Tone = format.Percent(share(float64(l.Failed), float64(l.Requests)))+" failed", warn
	}
	pace := "closed loop"
	if l.Rate > 0 || l.RateEnd > 0 {
		pace = "open loop at " + askedRate(l) + when(l.Poisson, ", Poisson arrivals")
	}
	b.addSection(section{
		Subtitle: join(dot, cmp.Or(l.URL, when(len(l.Targets) > 0, format.Plural(len(l.Targets), "target"))),
			when(len(l.Routes) > 0, format.Plural(len(l.Routes), "route")), when(l.Connections > 0, format.Plural(l.Connections, "connection"))+when(l.Streams > 0, " of "+format.Plural(l.Streams, "stream")),
			when(l.Threads > 0, format.Plural(l.Threads, "thread")), pace),
		Blocks: []*block{b.loadTotals(l), b.loadLatency(l), loadPercentiles(l.Distribution), loadBuckets(l.Buckets), loadErrors(l), loadTargets(l.Targets),
			b.routes([]record.Contender{{Routes: l.Routes}}, routesCaption(l.Rate > 0 || l.RateEnd > 0))},
	})
}

func askedRate(l *record.LoadResult) string {
	return format.Rate(l.Rate) + when(l.RateEnd > 0, " to "+format.Rate(l.RateEnd)) + " req/s"
}

func loadSentence(l *record.LoadResult) string {
	switch {
	case l.Requests == 0:
		return "No request was completed, so there is no rate."
	case l.OK == 0:
		return join(": ", "There is no rate, as every request failed", counts(l.Errors)) + "."
	}
	failed := "none failed"
	if l.Failed > 0 {
		failed = format.Count(l.Failed) + " of " + format.Count(l.Requests) + " failed"
	}
	return fmt.Sprintf("%s requests a second over %s%s; %s.", format.Rate(l.RPS), format.Seconds(l.DurationS),
		when(l.Latency.P99 > 0, ", 99% within "+format.Millis(l.Latency.P99)), failed)
}

func (b *builder) loadTotals(l *record.LoadResult) *block {
	k := &block{}
	add := func(known bool, f fact) {
		if known {
			k.Facts = append(k.Facts, f)
		}
	}
	add(true, fact{Label: "Requests", Value: format.Count(l.Requests), Detail: join(", ", format.Count(l.OK)+" ok", format.Count(l.Failed)+" failed",
		when(l.Resent > 0, format.Count(l.Resent)+" sent again"), when(l.Queued > 0, format.Count(l.Queued)+" waited for a connection"),
		when(l.Unsent > 0, format.Count(l.Unsent)+" more due but never sent"))})
	if l.OK > 0 {
		add(true, fact{Label: "Throughput", Value: format.Rate(l.RPS) + " req/s", Marks: b.marks(k, "", "", throughputTopic, costTopic),
			Detail: join(", ", "ok responses only", when(l.Rate > 0 || l.RateEnd > 0, "asked for "+askedRate(l)))})
	}
	add(l.BytesIn > 0, fact{Label: "Transfer", Value: format.Bytes(share(float64(l.BytesIn), l.DurationS)) + "/s",
		Detail: join(", ", format.Bytes(l.BytesIn)+" in", when(l.BytesOut > 0, format.Bytes(l.BytesOut)+" out"))})
	add(true, fact{Label: "Duration", Value: format.Seconds(l.DurationS), Detail: when(l.Connects > 0, format.Plural(l.Connects, "connection")+" opened")})
	add(counts(l.Status) != "", fact{Label: "Status", Value: counts(l.Status)})
	for _, g := range l.Generators {
		add(g.CPUPerRequest > 0, fact{Label: "Generator", Value: wholePercent(g.Busy) + " busy",
			Detail: join(", ", format.Micros(g.CPUPerRequest)+" of CPU a request", when(len(l.Generators) > 1, g.Name))})
	}
	rate, latency := loadCharts(1, l.Series)
	k.Charts = drawable(rate, latency)
	return k
}

func (b *builder) loadLatency(l *record.LoadResult) *block {
	if l.OK == 0 {
		return nil
	}
	k := &block{Title: "Latency", Caption: "In a closed loop each connection waits for its reply, so a stall holds back the requests that would have shown it. Set a rate with -R to see what users would wait."}
	t := &table{Columns: []column{{Left: true, Marks: b.marks(k, "", "", latencyTopic)},
		{Head: "mean", Optional: true}, {Head: "p50"}, {Head: "p90"}, {Head: "p99"}, {Head: "p99.9"}, {Head: "max"}}}
	add := func(name string, l *record.Latency) {
		if l != nil {
			t.add(0, false, slices.Concat([]cell{text(name)}, millisCells(l.Mean, l.P50, l.P90, l.P99, l.P999, l.Max))...)
		}
	}
	if l.Rate > 0 || l.RateEnd > 0 {
		k.Caption = "Corrected latency runs from when a request was due, so it includes any wait to be sent. Raw latency runs from when it was sent. Send lag is the gap."
		add("corrected (from due)", &l.Latency)
		add("raw (from sent)", l.RawLatency)
		add("send lag", l.SendLag)
	} else {
		add("closed loop", &l.Latency)
	}
	percentiles, histogram := percentileChart(), histogramChart()
	percentiles.add(percentileSeries("latency", 1, l.Distribution))
	histogram.add(histogramSeries("responses", 1, l.Distribution))
	k.Table, k.Charts = t.compact(), drawable(percentiles, histogram)
	return k
}

func millisCells(values ...float64) []cell {
	var cells []cell
	for _, ms := range values {
		cells = append(cells, positive(ms, format.Millis))
	}
	return cells
}

// loadPercentiles picks the round ones; the page's chart has them all.
func loadPercentiles(d *record.Distribution) *block {
	if d == nil || len(d.Percentiles) == 0 {
		return nil
	}
	t := &table{Columns: []column{{Left: true}, {Head: "latency"}, {Picture: true, Left: true}}}
	slowest := d.Percentiles[len(d.Percentiles)-1].MS
	for _, p := range d.Percentiles {
		if slices.Contains([]float64{10, 25, 50, 75, 90, 95, 99, 99.9, 99.99, 99.999}, p.P) {
			t.add(0, false, text("p"+exact(p.P)), text(format.Millis(p.MS)), cell{Bar: share(p.MS, slowest)})
		}
	}
	if len(t.Rows) == 0 {
		return nil
	}
	return &block{Title: "Percentiles", Table: t, OffPage: true}
}

func loadBuckets(buckets []record.Bucket) *block {
	if len(buckets) == 0 {
		return nil
	}
	t := &table{Columns: []column{{Left: true}, {Head: "responses"}, {Head: "share"}, {Picture: true, Left: true}}}
	for _, bucket := range buckets {
		part := share(float64(bucket.Count), bucketTotal(buckets))
		t.add(0, false, text(bucketLabel(bucket)), text(format.Count(bucket.Count)), text(format.Percent(part)), cell{Bar: part})
	}
	return &block{Title: "Latency buckets", Caption: "A bucket includes its lower edge.", Table: t}
}

func loadErrors(l *record.LoadResult) *block {
	k := &block{Title: "Errors"}
	for _, cause := range slices.SortedFunc(maps.Keys(l.Errors), func(x, y string) int { return cmp.Or(cmp.Compare(l.Errors[y], l.Errors[x]), cmp.Compare(x, y)) }) {
		if n := l.Errors[cause]; n > 0 {
			k.Lines = append(k.Lines, join(": ", format.Count(n)+" "+cause+when(l.Examples[cause] != "", " ("+l.Examples[cause]+")"), l.Advice[cause]))
		}
	}
	if len(k.Lines) == 0 {
		return nil
	}
	return k
}

// Up to mostTargets get a row each. Of more, worstTargets do.
const mostTargets, worstTargets = 50, 20

func loadTargets(targets []record.Target) *block {
	if len(targets) < 2 {
		return nil
	}
	k := &block{Title: "Targets"}
	if len(targets) > mostTargets {
		targets = slices.SortedStableFunc(slices.Values(targets), func(x, y record.Target) int {
			return cmp.Or(cmp.Compare(y.Failed, x.Failed), cmp.Compare(y.Latency.P99, x.Latency.P99))
		})
		var others record.Counts
		for _, target := range targets[worstTargets:] {
			others.OK, others.Failed = others.OK+target.OK, others.Failed+target.Failed
		}
		k.Lines = []string{fmt.Sprintf("These %d failed most, or have the highest p99. The other %s had %s ok and %s failed; CSV and JSON list them all.",
			worstTargets, format.Count(len(targets)-worstTargets), format.Count(others.OK), format.Count(others.Failed))}
		targets = targets[:worstTargets]
	}
	t := &table{Columns: []column{{Left: true}, {Head: "ok"}, {Head: "failed"}, {Head: "req/s", Optional: true}, {Head: "p50"}, {Head: "p99"}, {Head: "max", Optional: true}}}
	for _, target := range targets {
		t.add(0, false, slices.Concat([]cell{text(join(" ", target.Method, target.URL)), text(format.Count(target.OK)), text(format.Count(target.Failed)),
			positive(target.RPS, format.Rate)}, millisCells(target.Latency.P50, target.Latency.P99, target.Latency.Max))...)
	}
	k.Table = t.compact()
	return k
}
