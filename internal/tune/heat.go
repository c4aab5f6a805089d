package tune

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

// laps is how many throughputs a heat gives each candidate, from whose spread a lead is judged.
const laps = 4

// heat is the search's heatFunc on real servers.
func (t *tuner) heat(ctx context.Context, candidates []changes, budget time.Duration) ([]showing, time.Duration, error) {
	g := t.space.group
	// A race has its slices in half of its budget, and five boots, so this sizes them for one boot.
	g.Contenders, g.Budget, g.Latency.Off = nil, 10*budget/laps, true
	for i, c := range candidates {
		contender, err := t.space.contender(c)
		if err != nil {
			return nil, 0, err
		}
		contender.Via.Name = "trial-" + strconv.Itoa(i)
		g.Contenders = append(g.Contenders, contender)
	}
	lab := *t.trials
	round := fmt.Sprintf("round %d, %s against %s: ", t.search.round+1, format.Plural(len(candidates)-1, "change"), candidates[0])
	lab.Progress = func(activity string, done float64) { t.trials.Report(round+activity, done) }
	field, err := lab.Field(ctx, g)
	if err != nil {
		return nil, 0, err
	}
	boot, err := field.Boot(ctx)
	if err != nil {
		return nil, 0, err
	}
	began, rates := lab.Machine.Now(), map[string][]float64{}
	for lap := 0; lap < laps && err == nil && len(boot.Shuffled()) > 1; lap++ {
		var latest map[string]float64
		latest, err = boot.Race(ctx, budget/laps)
		for name, rate := range latest {
			rates[name] = append(rates[name], rate)
		}
	}
	spent := max(budget, lab.Machine.Now().Sub(began))
	boot.Stop()
	field.DropFailing()

	showings := make([]showing, len(candidates))
	for i, c := range field.Result().Contenders {
		if showings[i].rates = rates[c.Name]; c.Status != record.StatusOK {
			showings[i] = showing{out: c.Status + ": " + c.Reason}
		}
	}
	return showings, spent, err
}
