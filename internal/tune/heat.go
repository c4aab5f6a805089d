package tune

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/load"
)

const (
	fewestRounds  = 2
	shortestSlice = 50 * time.Millisecond
	// warmup is about what a boot spends on each contender before the first round.
	warmup = 200 * time.Millisecond
)

// heat is the search's heatFunc on real servers.
func (t *tuner) heat(ctx context.Context, candidates []changes, budget time.Duration) ([]showing, time.Duration, error) {
	t.lab.Report(fmt.Sprintf("round %d: %s against %s", t.search.round+1, format.Plural(len(candidates)-1, "change"), candidates[0]),
		searchShare*t.search.spent.Seconds()/t.search.budget.Seconds())
	g := t.space.group
	// The budget only sizes the slices and the warm-up here.
	g.Contenders, g.Budget = nil, 10*budget
	for i, c := range candidates {
		contender, err := t.space.contender(c)
		if err != nil {
			return nil, 0, err
		}
		contender.Via.Name = "trial-" + strconv.Itoa(i)
		g.Contenders = append(g.Contenders, contender)
	}
	field, err := t.trials.Field(ctx, g)
	if err != nil {
		return nil, 0, err
	}
	boot, err := field.Boot(ctx)
	if err != nil {
		return nil, 0, err
	}
	slice := field.Slice()
	if t.lab.Method.Slice == 0 {
		// A heat only ranks, so where time is short it gives up length of slice, and keeps its rounds.
		slice = min(slice, max(shortestSlice, budget/time.Duration(len(candidates)*2*fewestRounds)))
	}
	rates, spent, err := t.rounds(ctx, boot, slice, budget)
	boot.Stop()

	showings := make([]showing, len(candidates))
	for i, c := range field.Result().Contenders {
		if showings[i].rates = rates[c.Name]; c.Status != record.StatusOK {
			showings[i] = showing{out: c.Status + ": " + c.Reason}
		}
	}
	return showings, spent, err
}

// rounds gives each lane a slice in turn until the budget is spent, and drops those that fail requests.
func (t *tuner) rounds(ctx context.Context, boot *race.Boot, slice, budget time.Duration) (map[string][]float64, time.Duration, error) {
	rates, totals := map[string][]float64{}, map[*race.Lane]*load.Result{}
	spent := warmup * time.Duration(len(boot.Lanes))
	for round := 0; len(boot.Shuffled()) > 1 && (round < fewestRounds || spent < budget); round++ {
		for _, lane := range boot.Shuffled() {
			s, err := lane.Insist(ctx, load.Burst{Duration: slice})
			switch {
			case err != nil:
				return nil, spent, err
			case s == nil:
				continue
			case totals[lane] == nil:
				totals[lane] = &load.Result{}
			}
			total := totals[lane]
			total.Append(&s.Result.Result)
			spent += s.Duration
			rates[lane.Name()] = append(rates[lane.Name()], s.Rate())
			if s.OK == 0 || float64(total.Failed) > race.MostFailures*float64(total.Requests) {
				lane.DropFor(total)
			}
		}
	}
	return rates, spent, nil
}
