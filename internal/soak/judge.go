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
	// notableDips is the share of the time at under half the usual throughput from which the summary says so.
	notableDips = 0.05
	// Where a request takes more than mostOfASample, a healthy app's replies come in waves,
	// which fill some samples and miss others. A block evens them out if it holds fewestWaves.
	mostOfASample = 0.5
	fewestWaves   = 4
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
	wave := usualRequest(s.Samples)
	var changes []string
	s.WarmupS = math.Round(warmup*10) / 10
	s.Trends, changes = trends(s.Samples, len(s.Samples)-len(samples), s.Rate > 0, wave)

	if text := drifts(s.Trends); text != "" {
		s.Outcome = record.SoakDrifting
		s.Summary = fmt.Sprintf("%s is drifting: in a soak of %s, %s.", s.Contender, format.Seconds(s.DurationS), text)
		return
	}
	watched := "throughput, errors, p99, CPU, memory, descriptors or threads"
	if !slices.ContainsFunc(samples[0].Tiers, func(t record.TierSample) bool { return t.Name == "app" }) {
		watched = "throughput, errors or p99. The app's CPU, memory, descriptors and threads could not be seen, since it was already running"
	}
	s.Outcome = record.SoakSteady
	if share, usual := dips(samples); share >= notableDips && wave <= mostOfASample {
		changes = append(changes, fmt.Sprintf("for %s of the time, throughput was under half of its usual %s a second", format.Percent(share), format.Rate(usual)))
	}
	if len(changes) > 0 {
		s.Summary = fmt.Sprintf("%s shows no sure drift over %s, but it was not even: %s. A longer soak would tell whether that goes on.",
			s.Contender, format.Seconds(s.DurationS), strings.Join(changes, "; "))
		return
	}
	if hidesCollapse(wave, len(samples)) {
		s.Summary = fmt.Sprintf("%s shows no sure drift over %s, but its requests take too long for a sudden fall in throughput to show; soak it for longer with -d.",
			s.Contender, format.Seconds(s.DurationS))
		return
	}
	s.Summary = fmt.Sprintf("%s is steady over %s at %s requests a second, with no drift that matters in %s.",
		s.Contender, format.Seconds(s.DurationS), format.Rate(meanRate(s.Samples)), watched)
}

// hidesCollapse says that a block of so many samples has too few waves of replies to even them out.
func hidesCollapse(wave float64, samples int) bool { return fewestWaves*wave > float64(samples)/blocks }

// dips is the share of the samples that have under half of the usual throughput.
func dips(samples []record.SoakSample) (share, usual float64) {
	var rates []float64
	for _, sample := range samples {
		rates = append(rates, sample.RPS)
	}
	slices.Sort(rates)
	// The upper quartile stays the usual rate even if most of the time is dips.
	usual = rates[len(rates)*3/4]
	below, _ := slices.BinarySearch(rates, usual/2)
	return float64(below) / float64(len(rates)), usual
}

// usualRequest is how long a request took at the start, in samples.
func usualRequest(samples []record.SoakSample) float64 {
	var lengths []float64
	for _, sample := range samples[:len(samples)/4] {
		if sample.RPS > 0 {
			lengths = append(lengths, sample.P50MS/1e3/sample.WidthS)
		}
	}
	if len(lengths) == 0 {
		return math.Inf(1)
	}
	return median(lengths)
}

func meanRate(samples []record.SoakSample) float64 {
	var answered, seconds float64
	for _, s := range samples {
		answered, seconds = answered+s.RPS*s.WidthS, seconds+s.WidthS
	}
	return answered / seconds
}

// trends reads each quantity, after the first young samples. In a closed loop a rising cost
// shows as falling throughput; at a fixed rate only the CPU shows it, until it runs out.
// changes words each that is large enough to matter, be it a drift, a step or a wave.
func trends(samples []record.SoakSample, young int, fixedRate bool, wave float64) (all []record.Trend, changes []string) {
	column := func(read func(record.SoakSample) float64) []float64 {
		values := make([]float64, len(samples))
		for i, sample := range samples {
			values[i] = read(sample)
		}
		return values
	}
	hours := column(func(s record.SoakSample) float64 { return (s.AtS + s.WidthS/2) / 3600 })
	add := func(tier string, m metric, read func(record.SoakSample) float64) {
		values := column(read)
		t := m.trend(hours[young:], values[:young], values[young:])
		t.Tier = tier
		all = append(all, t)
		if m.matters(t.From, t.To) {
			change, _ := describe(t)
			changes = append(changes, change)
		}
	}
	rate := throughput
	if wave > mostOfASample {
		rate.level = mean
	}
	if hidesCollapse(wave, len(samples)-young) {
		rate.collapse = 0
	}
	add("", rate, func(s record.SoakSample) float64 { return s.RPS })
	add("", failures, func(s record.SoakSample) float64 { return float64(s.Failed) / max(1, float64(s.Failed)+s.RPS*s.WidthS) })
	add("", tail, func(s record.SoakSample) float64 { return s.P99MS })
	for i, tier := range samples[0].Tiers {
		if fixedRate {
			add(tier.Name, cost, func(s record.SoakSample) float64 { return 1e6 * s.Tiers[i].Cores / max(s.RPS, 1/s.WidthS) })
		}
		add(tier.Name, memory, func(s record.SoakSample) float64 { return float64(s.Tiers[i].MemoryBytes) })
		add(tier.Name, descriptors, func(s record.SoakSample) float64 { return float64(s.Tiers[i].Descriptors) })
		add(tier.Name, threads, func(s record.SoakSample) float64 { return float64(s.Tiers[i].Threads) })
	}
	return all, changes
}

// drifts words the trends that are drifting.
func drifts(trends []record.Trend) string {
	var parts []string
	for _, t := range trends {
		if !t.Drifting {
			continue
		}
		change, slope := describe(t)
		// A collapse is a step, with no sure slope or even a recovery after it.
		if t.To > t.From && t.PerHour.Low > 0 || t.To < t.From && t.PerHour.High < 0 {
			change += " (" + slope + ")"
		}
		parts = append(parts, change)
	}
	return strings.Join(parts, "; ")
}

// describe words a change for the worse, and its slope. The levels are not those of the ends, so each has its time.
func describe(t record.Trend) (change, slope string) {
	what, show := "the "+t.Tier+"'s "+t.Metric, func(v float64) string { return format.Count(int64(math.Round(v))) }
	from, to := format.Seconds(t.FromS), format.Seconds(t.ToS)
	switch t.Metric {
	case throughput.name:
		return fmt.Sprintf("throughput fell from %s requests a second around %s to %s around %s", format.Rate(t.From), from, format.Rate(t.To), to),
			format.Rate(math.Abs(t.PerHour.Estimate)) + " less each hour"
	case failures.name:
		what, show = "errors", format.Percent
	case tail.name:
		what, show = "p99", format.Millis
	case cost.name:
		what, show = "the "+t.Tier+"'s CPU per request", format.Micros
	case memory.name:
		what, show = "the "+t.Tier+"'s memory", format.Bytes[float64]
	}
	return fmt.Sprintf("%s rose from %s around %s to %s around %s", what, show(t.From), from, show(t.To), to), show(t.PerHour.Estimate) + " an hour"
}
