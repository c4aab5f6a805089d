package capacity

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
)

// cheapest chooses among several limits. It is nil where all contenders have the same. One that is cramped might hold more elsewhere.
func cheapest(contenders []record.Contender, capacities []record.Capacity, target float64, cramped func(record.Contender) bool) *record.Cheapest {
	if !slices.ContainsFunc(contenders, func(c record.Contender) bool { return c.Limits != contenders[0].Limits }) {
		return nil
	}
	found := map[string]record.Capacity{}
	for _, c := range capacities {
		found[c.Contender] = c
	}
	rate := func(c record.Contender) record.Interval { return *cmp.Or(found[c.Name].Rate, &record.Interval{}) }
	byCost := slices.SortedStableFunc(slices.Values(contenders), func(a, b record.Contender) int {
		return cmp.Or(slices.Compare(cost(a.Limits), cost(b.Limits)), cmp.Compare(rate(b).Low, rate(a).Low))
	})
	answer, goal := &record.Cheapest{}, format.Rate(target)+" requests a second"
	answer.Summary = fmt.Sprintf("None of these limits surely holds %s within the objective.", goal)
	for _, c := range byCost {
		if held := rate(c); held.Low >= target {
			answer.Contender = c.Name
			answer.Summary = fmt.Sprintf("%s is the cheapest that surely holds %s within %s: it holds at least %s%s.", c.Name, goal, found[c.Name].SLO, format.Rate(held.Low), price(c.Limits))
			break
		}
		if !ruledOut(found[c.Name], target) || cramped(c) {
			answer.Open = append(answer.Open, c.Name)
		}
	}
	if len(answer.Open) > 0 {
		answer.Summary += fmt.Sprintf(" %s may hold it, which this run could not tell.", strings.Join(answer.Open, " or "))
	} else if answer.Contender == "" {
		answer.Summary += " Try larger ones."
	}
	if slices.ContainsFunc(contenders, func(c record.Contender) bool {
		return c.Status == record.StatusFailed && c.Limits.Memory > 0 && slices.Contains(answer.Open, c.Name)
	}) {
		answer.Summary += " The search overloads each, which takes more memory than the target may; fewer connections (-c) take less."
	}
	return answer
}

// ruledOut is false for a contender that has no figure, since the search overloads it, which the target might not.
func ruledOut(c record.Capacity, target float64) bool {
	return c.Outcome == record.CapacityFound && c.Rate.High < target || c.Outcome == record.CapacityUnmet && c.Saturates != record.LimitGenerator
}

// cost is CPU, then memory, of all replicas together. No limit is dearer than any.
func cost(l study.Limits) []float64 {
	return []float64{cmp.Or(math.Round(1000*l.Cores()), math.Inf(1)), cmp.Or(float64(l.Memory)*float64(l.Copies()), math.Inf(1))}
}

func price(l study.Limits) string {
	var parts []string
	if l.CPU > 0 {
		parts = append(parts, fmt.Sprintf("%g cores", rounded(l.Cores())))
	}
	if l.Memory > 0 {
		parts = append(parts, format.Bytes(l.Memory*int64(l.Copies())))
	}
	if len(parts) == 0 {
		return ""
	}
	return ", on " + strings.Join(parts, " and ") + " in all"
}
