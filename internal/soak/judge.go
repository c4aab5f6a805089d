package soak

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

const (
	// Shortest is the least time from which a trend is read.
	Shortest = 10 * time.Second
	// warmupShare of a soak is left out of the trends, since caches and pools fill in it.
	warmupShare = 0.2
)

// conclude fills in the trends, the outcome and the summary from the samples.
func conclude(s *record.Soak) {
	s.Trends = []record.Trend{}
	warmup := warmupShare * s.DurationS
	samples := slices.DeleteFunc(slices.Clone(s.Samples), func(sample record.SoakSample) bool { return sample.AtS < warmup })
	if s.DurationS < Shortest.Seconds() || len(samples) < leastSamples {
		s.Outcome = record.SoakTooShort
		s.Summary = fmt.Sprintf("%s ran for %s, which is too short to show a trend; soak it for longer with -d.", s.Contender, format.Seconds(s.DurationS))
		return
	}
	s.WarmupS, s.Trends = math.Round(warmup*10)/10, trends(samples, s.Rate > 0)

	if text := drifts(s.Trends); text != "" {
		s.Outcome = record.SoakDrifting
		s.Summary = fmt.Sprintf("%s is drifting: over %s, %s.", s.Contender, format.Seconds(s.DurationS), text)
		return
	}
	watched := "throughput, errors, p99, CPU, memory, descriptors or threads"
	if !slices.ContainsFunc(samples[0].Tiers, func(t record.TierSample) bool { return t.Name == "app" }) {
		watched = "throughput, errors or p99. The app's CPU, memory, descriptors and threads could not be seen, since it was already running"
	}
	s.Outcome = record.SoakSteady
	s.Summary = fmt.Sprintf("%s is steady over %s at %s requests a second, with no drift that matters in %s.",
		s.Contender, format.Seconds(s.DurationS), format.Rate(meanRate(s.Samples)), watched)
}

func meanRate(samples []record.SoakSample) float64 {
	var answered, seconds float64
	for _, s := range samples {
		answered, seconds = answered+s.RPS*s.WidthS, seconds+s.WidthS
	}
	return answered / seconds
}

// trends reads each quantity. In a closed loop a rising cost shows as falling
// throughput; at a fixed rate only the CPU shows it, until it runs out.
func trends(samples []record.SoakSample, fixedRate bool) []record.Trend {
	column := func(read func(record.SoakSample) float64) []float64 {
		values := make([]float64, len(samples))
		for i, sample := range samples {
			values[i] = read(sample)
		}
		return values
	}
	hours := column(func(s record.SoakSample) float64 { return (s.AtS + s.WidthS/2) / 3600 })
	all := []record.Trend{
		throughput.trend(hours, column(func(s record.SoakSample) float64 { return s.RPS })),
		failures.trend(hours, column(func(s record.SoakSample) float64 { return float64(s.Failed) / max(1, float64(s.Failed)+s.RPS*s.WidthS) })),
		tail.trend(hours, column(func(s record.SoakSample) float64 { return s.P99MS })),
	}
	for i, tier := range samples[0].Tiers {
		add := func(m metric, read func(record.TierSample) float64) {
			t := m.trend(hours, column(func(s record.SoakSample) float64 { return read(s.Tiers[i]) }))
			t.Tier = tier.Name
			all = append(all, t)
		}
		if fixedRate {
			t := cost.trend(hours, column(func(s record.SoakSample) float64 { return 1e6 * s.Tiers[i].Cores / max(s.RPS, 1/s.WidthS) }))
			t.Tier = tier.Name
			all = append(all, t)
		}
		add(memory, func(t record.TierSample) float64 { return float64(t.MemoryBytes) })
		add(descriptors, func(t record.TierSample) float64 { return float64(t.Descriptors) })
		add(threads, func(t record.TierSample) float64 { return float64(t.Threads) })
	}
	return all
}

// drifts words the trends that are drifting.
func drifts(trends []record.Trend) string {
	var parts []string
	for _, t := range trends {
		if t.Drifting {
			parts = append(parts, describe(t))
		}
	}
	return strings.Join(parts, "; ")
}

// describe words a drift, with its slope.
func describe(t record.Trend) string {
	what, show := "the "+t.Tier+"'s "+t.Metric, func(v float64) string { return format.Count(int64(math.Round(v))) }
	switch t.Metric {
	case throughput.name:
		return fmt.Sprintf("throughput fell from %s to %s requests a second (%s less each hour)",
			format.Rate(t.From), format.Rate(t.To), format.Rate(math.Abs(t.PerHour.Estimate)))
	case failures.name:
		what, show = "errors", format.Percent
	case tail.name:
		what, show = "p99", format.Millis
	case cost.name:
		what, show = "the "+t.Tier+"'s CPU per request", format.Micros
	case memory.name:
		what, show = "the "+t.Tier+"'s memory", format.Bytes[float64]
	}
	return fmt.Sprintf("%s rose from %s to %s (%s an hour)", what, show(t.From), show(t.To), show(t.PerHour.Estimate))
}
