package diff

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/record"
)

func (d *Diff) compareCapacity(before, after *record.Run) {
	same := func(a, b record.Capacity) bool { return a.Group == b.Group && a.Contender == b.Contender }
	for _, p := range match(before.Capacity, after.Capacity, same) {
		if c, reason := p.lone(); c != nil {
			d.Rows = append(d.Rows, Row{Group: c.Group, Contender: c.Contender, Outcome: NotCompared, Reason: reason})
			continue
		}
		d.differ("objective", p.old.SLO, p.new.SLO)
		d.Rows = append(d.Rows, capacityRow(p.old, p.new))
	}
}

// capacityRow calls a change only where the two ranges are apart. They come
// from a search, not from samples, so their ratio has no 95% interval.
func capacityRow(before, after *record.Capacity) Row {
	row := Row{Group: after.Group, Contender: after.Contender, Outcome: NotCompared}
	if before.SLO != after.SLO {
		row.Reason = "the objectives differ"
		return row
	}
	if row.Reason = cmp.Or(noCapacity(after, "new"), noCapacity(before, "old")); row.Reason != "" {
		return row
	}
	a, b := before.Rate, after.Rate
	row.RPS, row.Ratio = change(a.Estimate, b.Estimate), &record.Interval{Estimate: b.Estimate / a.Estimate}
	row.Reason = fmt.Sprintf("the ranges are %s to %s, and %s to %s",
		format.Rate(a.Low), format.Rate(a.High), format.Rate(b.Low), format.Rate(b.High))
	switch row.Outcome = Undecided; {
	case a.High == 0 || b.High == 0:
		row.Reason = "a run gives no range"
	case b.Low > a.High:
		row.Outcome = Higher
	case b.High < a.Low:
		row.Outcome = Lower
	}
	return row
}

func noCapacity(c *record.Capacity, side string) string {
	if c.Outcome == "found" && c.Rate != nil && c.Rate.Estimate > 0 {
		return ""
	}
	return fmt.Sprintf("the %s run found no limit: %s", side, cmp.Or(c.Summary, c.Outcome))
}

// loadSettings are what a load run was asked to do.
type loadSettings struct {
	URL         string   `json:"url"`
	Connections int      `json:"connections"`
	Threads     int      `json:"threads"`
	Rate        float64  `json:"rate"`
	RateEnd     float64  `json:"rate_end"`
	Targets     []string `json:"targets"`
	Traffic     string   `json:"traffic"`
	Command     []string `json:"command"`
}

func settingsOf(run *record.Run) loadSettings {
	l := run.Load
	s := loadSettings{URL: l.URL, Connections: l.Connections, Threads: l.Threads, Rate: l.Rate, RateEnd: l.RateEnd}
	if l.Traffic != nil {
		s.Traffic = l.Traffic.Digest
	}
	for _, target := range l.Targets {
		s.Targets = append(s.Targets, target.Method+" "+target.URL)
	}
	// Headers, the body and the rest are saved only in the command.
	s.Command = slices.DeleteFunc(run.Arguments(), func(arg string) bool { return arg == "--json" })
	return s
}

func (d *Diff) compareLoad(before, after *record.Run) {
	a, b := before.Load, after.Load
	if a == nil || b == nil {
		return
	}
	was, now := settingsOf(before), settingsOf(after)
	d.differ("load", was, now)
	row := Row{Contender: cmp.Or(b.URL, "targets"), Outcome: NotCompared}
	switch row.Reason = cmp.Or(failedLoad(b, "new"), failedLoad(a, "old")); {
	case row.Reason != "":
	case was.Traffic != now.Traffic:
		row.Reason = "the runs sent different requests"
	case a.Rate != b.Rate || a.RateEnd != b.RateEnd || a.Poisson != b.Poisson:
		row.Reason = "the runs were not paced alike"
	default:
		row.Outcome, row.Reason = Undecided, "a load run is one sample, so there is no interval"
		row.RPS = change(a.RPS, b.RPS)
		if a.Rate == 0 && a.RateEnd == 0 {
			row.Ratio = &record.Interval{Estimate: b.RPS / a.RPS}
		} else {
			row.Reason += "; the rate was set, so read the latency"
		}
		if a.Connections == b.Connections && a.Streams == b.Streams {
			row.P50, row.P99 = change(a.Latency.P50, b.Latency.P50), change(a.Latency.P99, b.Latency.P99)
		}
	}
	d.Rows = append(d.Rows, row)
}

func failedLoad(l *record.LoadResult, side string) string {
	if l.RPS > 0 && float64(l.Failed) <= judge.MostFailures*float64(l.Requests) {
		return ""
	}
	return fmt.Sprintf("%s of %s requests failed in the %s run", format.Count(l.Failed), format.Count(l.Requests), side)
}
