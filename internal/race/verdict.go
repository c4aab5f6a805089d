package race

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

// verdict judges the contenders that have figures, and words the outcome.
func (f *Field) verdict(field []record.Contender) record.Verdict {
	v := record.Verdict{Kind: record.Undecided, Best: []string{}}
	if len(field) == 0 {
		v.Summary = "No contender gave a usable result."
		return v
	}
	boots := make([][]float64, len(field))
	for i, c := range field {
		boots[i] = c.BootRPS
	}
	judged := stats.Judge(boots)
	fastest := field[judged.Order[0]]
	if len(field) == 1 {
		v.Best = []string{fastest.Name}
		v.Summary = fastest.Name + " is the only contender with a result, so there is nothing to compare."
		return v
	}

	// Those that the generator held back may all be faster than they look.
	var best []record.Contender
	held := false
	for _, i := range judged.Order {
		limited := field[i].Bottleneck == LimitGenerator
		if held = held || limited; limited || f.boots < fewestBoots || slices.Contains(judged.Best, i) {
			best, v.Best = append(best, field[i]), append(v.Best, field[i].Name)
		}
	}
	if !held && f.complete {
		v.Kind = string(judged.Kind)
	}
	runnerUp := field[judged.Order[1]]
	if i := slices.IndexFunc(judged.Order, func(i int) bool { return !slices.Contains(judged.Best, i) }); i >= 0 && v.Kind == record.Tie {
		runnerUp = field[judged.Order[i]]
	}
	if f.boots > 1 {
		v.RunnerUp, v.Lead = runnerUp.Name, new(interval(stats.PairedRatio(fastest.BootRPS, runnerUp.BootRPS)))
	}

	switch {
	case !f.complete:
		v.Summary = fmt.Sprintf("Undecided: the race stopped in boot %d of %d, with %s ahead.", f.booted, f.plan.boots, fastest.Name)
	case held:
		v.Summary = heldSummary(best)
	case v.Kind == record.Winner:
		v.Summary = fmt.Sprintf("%s wins, with %s.", fastest.Name, lead(v))
	case v.Kind == record.Tie && len(best) < len(field):
		v.Summary = fmt.Sprintf("%s tie, within 3%%; the first has %s.", list(v.Best), lead(v))
	case v.Kind == record.Tie:
		v.Summary = fmt.Sprintf("%s tie: their throughput is the same within 3%%.", list(v.Best))
	default:
		settle := time.Duration(math.Ceil(f.group.TimeUnderLoad().Seconds()*judged.MoreData/10)) * 10 * time.Second
		v.BudgetToSettleS = settle.Seconds()
		v.Summary = fmt.Sprintf("Undecided: %s has %s; --budget %.0fs would probably settle it.", fastest.Name, lead(v), v.BudgetToSettleS)
		if v.Lead.Low > 1 {
			// The runner-up is beaten, so the doubt is about a noisier rival.
			v.Summary = fmt.Sprintf("Undecided: %s is ahead, but not surely of every rival; --budget %.0fs would probably settle it.", fastest.Name, v.BudgetToSettleS)
		}
	}
	return v
}

func heldSummary(best []record.Contender) string {
	const text = "No winner on throughput, since the generator was the limit"
	if len(best) < 2 || slices.ContainsFunc(best, func(c record.Contender) bool { return !accounted(c) }) {
		return text + "; compare CPU per request, or give the generator more CPUs."
	}
	cheapest := slices.MinFunc(best, func(a, b record.Contender) int { return cmp.Compare(cpuPerRequest(a), cpuPerRequest(b)) })
	return fmt.Sprintf("%s; of the leaders, %s used the least CPU per request (%.1f µs).", text, cheapest.Name, cpuPerRequest(cheapest))
}

// lead words a verdict's lead: in percent up to a doubling, in times beyond.
func lead(v record.Verdict) string {
	if v.Lead.Estimate >= 2 {
		return fmt.Sprintf("%.2f times the throughput of %s (95%% interval %.2f to %.2f)", v.Lead.Estimate, v.RunnerUp, v.Lead.Low, v.Lead.High)
	}
	return fmt.Sprintf("%.1f%% more throughput than %s (%s)", 100*(v.Lead.Estimate-1), v.RunnerUp, percentInterval(*v.Lead))
}

func percentInterval(ratio record.Interval) string {
	return fmt.Sprintf("95%% interval %+.1f%% to %+.1f%%", 100*(ratio.Low-1), 100*(ratio.High-1))
}

// list joins names as a sentence does.
func list(names []string) string {
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}
