package report

import (
	"cmp"
	"math"
	"slices"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

// A metric is a quantity that a soak follows, of the load or of each tier.
type metric struct {
	key, name string
	show      func(float64) string
	ofLoad    func(record.Point) float64
	ofTier    func(record.TierSample) float64
}

var metrics = []metric{
	{key: "rps", name: "req/s", show: format.Rate, ofLoad: func(p record.Point) float64 { return p.RPS }},
	{key: "errors", name: "failed requests", show: format.Percent, ofLoad: func(p record.Point) float64 { return float64(p.Failed) }},
	{key: "p99_ms", name: "p99", show: format.Millis, ofLoad: func(p record.Point) float64 { return p.P99MS }},
	{key: "cpu_us_per_req", name: "CPU a request", show: format.Micros, ofTier: func(t record.TierSample) float64 { return t.Cores }},
	{key: "memory_bytes", name: "memory", show: format.Bytes[float64], ofTier: func(t record.TierSample) float64 { return float64(t.MemoryBytes) }},
	{key: "descriptors", name: "descriptors", show: tenths, ofTier: func(t record.TierSample) float64 { return float64(t.Descriptors) }},
	{key: "threads", name: "threads", show: tenths, ofTier: func(t record.TierSample) float64 { return float64(t.Threads) }},
}

// tenths is for a mean of whole numbers.
func tenths(v float64) string { return exact(float64(int64(math.Round(v*10))) / 10) }

func (b *builder) soak() {
	soak := b.run.Soak
	var g record.Group
	if len(b.run.Groups) > 0 {
		g = b.run.Groups[0]
	}
	if soak == nil {
		b.addSection(section{Blocks: []*block{b.asides(g, false)}})
		return
	}
	b.conclude(cmp.Or(soak.Summary, "The soak did not finish, so it has no verdict."), cmp.Or(soak.Outcome, "unfinished"))
	b.addSection(section{Subtitle: join(dot, soak.Contender, format.Seconds(soak.DurationS)+" under load",
		when(soak.Rate > 0, "open loop at "+format.Rate(soak.Rate)+" req/s"), when(soak.WarmupS > 0, format.Seconds(soak.WarmupS)+" of warm-up"), describeParams(g.Params)),
		Blocks: []*block{b.soakTotals(soak, g), b.asides(g, false), trends(soak), b.routes(g.Contenders, routesCaption(soak.Rate > 0)), b.resources(soak), b.reasons(running(g))}})
}

func (b *builder) soakTotals(soak *record.Soak, g record.Group) *block {
	var points []record.Point
	var worst float64
	var failed int64
	for _, s := range soak.Samples {
		points = append(points, s.Point)
		failed, worst = failed+s.Failed, max(worst, s.P99MS)
	}
	if len(points) == 0 {
		return nil
	}
	k := &block{Charts: drawable(loadCharts(b.style(soak.Contender), points))}
	k.Facts = []fact{
		{Label: "Throughput", Value: format.Rate(meanRate(soak)) + " req/s", Detail: "mean of the whole soak",
			Marks: slices.Concat(b.marks(k, g.Name, ""), b.marks(k, g.Name, soak.Contender))},
		{Label: "Failed", Value: format.Plural(failed, "request")},
	}
	if soak.Throttled != nil {
		k.Facts = append(k.Facts, fact{Label: "Throttled", Value: wholePercent(*soak.Throttled), Detail: "of the app's periods"})
	}
	if worst > 0 {
		k.Facts = append(k.Facts, fact{Label: "Worst p99", Value: format.Millis(worst), Detail: "of " + format.Plural(len(points), "sample") + when(soak.Rate == 0, "; mostly queueing")})
	}
	return k
}

func meanRate(soak *record.Soak) float64 {
	var ok, seconds float64
	for _, s := range soak.Samples {
		ok, seconds = ok+s.RPS*s.WidthS, seconds+s.WidthS
	}
	return share(ok, seconds)
}

func trends(soak *record.Soak) *block {
	// A short soak's slope, stretched to an hour, would be a figure that nobody measured.
	hours, period := 1.0, "an hour"
	if soak.DurationS < 1800 {
		hours, period = soak.DurationS/3600, "in "+format.Seconds(soak.DurationS)
	}
	t := &table{Columns: []column{{Left: true}, {Picture: true, Left: true}, {Head: "early"}, {Head: "late"}, {Head: "change " + period, Optional: true}, {Head: "trend", Left: true}}}
	for _, trend := range soak.Trends {
		m := metric{name: trend.Metric, show: format.Number}
		if i := slices.IndexFunc(metrics, func(m metric) bool { return m.key == trend.Metric }); i >= 0 {
			m = metrics[i]
		}
		verdict := text("no drift found")
		if trend.Drifting {
			verdict = cell{Text: "drifting", Tone: warn}
		}
		span := hours
		if trend.SpanS > 0 && hours < 1 {
			span = trend.SpanS / 3600
		}
		show := signed(func(perHour float64) string { return m.show(perHour * span) })
		change := estimate(&trend.PerHour, show)
		if change.Range != "" {
			change.Range = show(trend.PerHour.Low) + " to " + show(trend.PerHour.High)
		}
		t.add(0, trend.Drifting, text(join(" ", trend.Tier, m.name)), text(sparkline(m.values(soak.Samples, trend.Tier))), text(m.show(trend.From)), text(m.show(trend.To)), change, verdict)
	}
	if len(t.Rows) == 0 {
		return nil
	}
	return &block{Title: "Trends", Caption: "Each quantity in the first and last quarter after the warm-up, or before and after a drift, and its slope with a 95% interval.", Table: t.compact()}
}

func (m metric) values(samples []record.SoakSample, tier string) []float64 {
	var values []float64
	for _, s := range samples {
		if m.ofLoad != nil {
			values = append(values, m.ofLoad(s.Point))
		}
		for _, t := range s.Tiers {
			if m.ofTier != nil && t.Name == tier {
				values = append(values, m.ofTier(t))
			}
		}
	}
	return values
}

// sparkline starts at zero, so that noise does not look like drift.
func sparkline(values []float64) string {
	const width = 12
	levels := []rune("▁▂▃▄▅▆▇")
	means := make([]float64, min(width, len(values)))
	for i := range means {
		part := values[i*len(values)/len(means) : (i+1)*len(values)/len(means)]
		for _, v := range part {
			means[i] += max(v, 0) / float64(len(part))
		}
	}
	var line []rune
	for _, mean := range means {
		line = append(line, levels[int(share(mean, slices.Max(means))*float64(len(levels)-1)+0.5)])
	}
	return string(line)
}

func (b *builder) resources(soak *record.Soak) *block {
	var tiers []string
	for _, s := range soak.Samples {
		for _, t := range s.Tiers {
			if !slices.Contains(tiers, t.Name) {
				tiers = append(tiers, t.Name)
			}
		}
	}
	byTier := func(title, unit string, value func(record.TierSample) float64) *chart {
		c := &chart{Title: title, Kind: "lines", X: timeAxis, Y: axis{Unit: unit}}
		for i, name := range tiers {
			line := series{Name: name, Style: b.style(soak.Contender), Variant: (i - max(slices.Index(tiers, "app"), 0) + len(tiers)) % len(tiers)}
			for _, s := range soak.Samples {
				if at := slices.IndexFunc(s.Tiers, func(t record.TierSample) bool { return t.Name == name }); at >= 0 {
					line.add(s.AtS, value(s.Tiers[at]))
				}
			}
			if slices.Max(line.Y) > 0 {
				c.add(line)
			}
		}
		return c
	}
	charts := drawable(
		byTier("Memory", "MiB", func(t record.TierSample) float64 { return mebibytes(t.MemoryBytes) }),
		byTier("CPU", "cores", func(t record.TierSample) float64 { return t.Cores }),
		byTier("Open descriptors", "", func(t record.TierSample) float64 { return float64(t.Descriptors) }),
		byTier("Threads", "", func(t record.TierSample) float64 { return float64(t.Threads) }))
	if len(charts) == 0 {
		return nil
	}
	return &block{Title: "Resources", Caption: "What each tier held, child processes included.", Charts: charts, PageOnly: true}
}
