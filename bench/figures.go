package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

func appCPU(c record.Contender) float64 { return c.Tiers[len(c.Tiers)-1].CPUPerRequest }

// bootRatios is b's throughput over a's, boot by boot.
func bootRatios(a, b record.Contender) []float64 {
	ratios := make([]float64, min(len(a.BootRPS), len(b.BootRPS)))
	for i := range ratios {
		ratios[i] = b.BootRPS[i] / a.BootRPS[i]
	}
	return ratios
}

func won(g record.Group, c record.Contender) bool {
	return g.Verdict.Kind == record.Winner && slices.Contains(g.Verdict.Best, c.Name)
}

func covers(i record.Interval, value float64) bool { return i.Low <= value && value <= i.High }

// halfWidth is a share of the estimate. It is infinite where there is no
// interval, so that a race without one cannot pass for a precise one.
func halfWidth(i record.Interval) float64 {
	if i.High == 0 {
		return math.Inf(1)
	}
	return (i.High - i.Low) / 2 / i.Estimate
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func count(happened bool) int {
	if happened {
		return 1
	}
	return 0
}

func showWidth(share float64) string {
	if math.IsInf(share, 1) {
		return "unbounded"
	}
	return fmt.Sprintf("±%.1f%%", 100*share)
}

func showRatio(i stats.Interval) string {
	if i.High == 0 {
		return fmt.Sprintf("%.3f (no interval)", i.Estimate)
	}
	return fmt.Sprintf("%.3f (%.3f to %.3f)", i.Estimate, i.Low, i.High)
}

func showCounts(counts map[string]int) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s %d", name, counts[name]))
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// showRun is the end of a race's line: what it decided, how, and with what doubts.
func showRun(run *record.Run) string {
	g := run.Groups[0]
	outcome := g.Verdict.Kind
	if outcome == record.Winner {
		outcome += " " + strings.Join(g.Verdict.Best, " ")
	}
	if run.Gate != nil {
		outcome += ", gate " + run.Gate.Outcome
	}
	for _, c := range g.Contenders {
		if c.Status != record.StatusOK {
			outcome += ", " + c.Name + " " + c.Status
		}
	}
	return fmt.Sprintf("%s; %d boots, -c %d, slices of %.0f ms, %.0f s; warnings %v",
		outcome, g.Boots, g.Params.Connections, g.SliceMS, run.ElapsedS, warningCodes(run))
}

// warningCodes has each of a run's codes once.
func warningCodes(run *record.Run) []string {
	var codes []string
	for _, w := range run.Warnings {
		codes = append(codes, w.Code)
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}

// showWarned counts the runs with each of the two warnings that withhold a verdict, and with any other.
func showWarned(runs []*record.Run) string {
	var disagree, unsteady, either, other int
	others := map[string]int{}
	for _, run := range runs {
		var withheld, warned bool
		for _, code := range warningCodes(run) {
			switch code {
			case "slices-disagree":
				disagree++
				withheld = true
			case "not-steady":
				unsteady++
				withheld = true
			default:
				others[code]++
				warned = true
			}
		}
		either += count(withheld)
		other += count(warned)
	}
	return fmt.Sprintf("of %d runs, slices-disagree in %d, not-steady in %d, either in %d; other warnings in %d %s",
		len(runs), disagree, unsteady, either, other, showCounts(others))
}
