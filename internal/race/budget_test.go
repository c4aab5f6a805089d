package race_test

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/race/racetest"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
)

var races = flag.Int("races", 10, "simulated races in each cell of TestFalseWinners")

// Among identical contenders any winner is false. From five on, the last two are
// slower, so that they are rested.
func TestFalseWinners(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the simulation of many races")
	}
	for _, k := range []int{2, 5, 10} {
		for _, flips := range []time.Duration{0, 700 * time.Millisecond} {
			for _, most := range []int{0, 8} {
				t.Run(fmt.Sprintf("of%d/flips=%v/budgets=%d", k, flips, max(1, most)), func(t *testing.T) { countFalseWinners(t, k, flips, most) })
			}
		}
	}
}

func countFalseWinners(t *testing.T, k int, flips time.Duration, most int) {
	t.Parallel()
	field := apps{}
	for i := range k {
		field[fmt.Sprintf("%c/direct", 'a'+i)] = racetest.App{Rate: 9000 / float64(1+i/max(2, k-2))}
	}
	winners, rested := 0, 0
	for seed := range int64(*races) {
		tr := newTrial(seed, field)
		// With this much noise no interval fits within the 3% of a tie, which would hide false winners.
		tr.Flips, tr.BootSpread, tr.group.Latency.Off = flips, 0.08, true
		tr.group.Budget = time.Duration(k) * 5 * time.Second
		tr.lab.Method.MaxBudget, tr.lab.Method.Slice = time.Duration(most)*tr.group.Budget, 50*time.Millisecond
		r := tr.race(t)
		if r.Verdict.Kind == record.Winner {
			winners++
		}
		if len(r.Contenders[k-1].BootRPS) < r.Boots {
			rested++
		}
	}
	n := float64(*races)
	t.Logf("%.1f%% false winners; some rested in %.0f%%", 100*float64(winners)/n, 100*float64(rested)/n)
	if float64(winners) > 0.05*n+3*math.Sqrt(0.05*0.95*n) || k > 2 && rested == 0 {
		t.Errorf("%d contenders: %d false winners in %d races, %d with a rested contender", k, winners, *races, rested)
	}
}

func TestFivePercentShowsOnAMachineThatFlips(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the simulation of many races")
	}
	lost, tied := 0, 0
	for seed := range int64(20) {
		for rate, count := range map[float64]*int{9000 / 1.05: &lost, 9000: &tied} {
			tr := newTrial(seed, apps{"a/direct": {Rate: 9000}, "b/direct": {Rate: rate}})
			tr.group.Budget, tr.Flips, tr.BootSpread = 0, 700*time.Millisecond, 0.015
			if v := tr.race(t).Verdict; v.Kind == record.Tie && rate == 9000 || v.Kind == record.Winner && rate < 9000 && v.Best[0] == "a/direct" {
				*count++
			}
		}
	}
	if lost < 18 || tied < 16 {
		t.Errorf("of 20 races, a costlier build lost %d, and identical ones tied in %d", lost, tied)
	}
}

func TestBeatenContendersRest(t *testing.T) {
	tr := newTrial(1, apps{"a/direct": {Rate: 3000}, "b/direct": {Rate: 9000}, "c/direct": {Rate: 8000}, "d/direct": {Rate: 4000}})
	tr.group.Budget, tr.Flips = time.Minute, 20*time.Second
	r := tr.race(t)
	wantVerdict(t, r.Verdict, record.Winner, "b/direct")
	for i, c := range r.Contenders {
		if rested := len(c.BootRPS) < r.Boots; rested != (i == 3) {
			t.Errorf("%s ran %d of %d boots", c.Name, len(c.BootRPS), r.Boots)
		}
	}
	d := r.Contenders[3]
	within(t, "the rested one's throughput over the baseline's", d.RPS/r.Contenders[0].RPS, 4.0/3, 0.01)
	if d.OpenLoop.Windows != 3 || !slices.ContainsFunc(d.Corrections, func(c record.Correction) bool { return c.Name == record.CorrectRested }) {
		t.Errorf("%d windows, corrections %+v", d.OpenLoop.Windows, d.Corrections)
	}
}

func TestMaxBudgetIsSpentOnlyOnAnOpenQuestion(t *testing.T) {
	run := func(rival racetest.App) record.Group {
		tr := newTrial(3, apps{"a/direct": {Rate: 9000}, "b/direct": rival})
		tr.BootSpread, tr.lab.Method.MaxBudget = 0.06, 160*time.Second
		return tr.race(t).Group
	}
	if g := run(racetest.App{Rate: 4500}); g.BudgetS != 10 || g.Verdict.Kind != record.Winner || g.Looks != 4 {
		t.Errorf("a clear race took %g s and %d looks: %s", g.BudgetS, g.Looks, g.Verdict.Summary)
	}
	if g := run(racetest.App{Rate: 8550}); g.BudgetS <= 10 || g.BudgetS > 160 || g.Verdict.Kind != record.Winner {
		t.Errorf("a close race took %g s: %s", g.BudgetS, g.Verdict.Summary)
	}
	if g := run(unsettled); g.BudgetS != 10 {
		t.Errorf("a race that no budget can settle took %g s", g.BudgetS)
	}
	r, outcome, _ := gate(t, 3, racetest.App{Rate: 9000}, racetest.App{Rate: 8750}, func(tr *trial) {
		tr.BootSpread, tr.lab.Method.MaxBudget = 0.06, 10*time.Minute
	})
	if r.BudgetS <= 30 || outcome.Outcome != record.GatePassed {
		t.Errorf("a close gate took %g s: %s", r.BudgetS, outcome.Summary)
	}
}

func TestALeadThatSlicingCouldMakeNamesNoWinner(t *testing.T) {
	for _, lead := range []struct {
		rate   float64
		inLong string
		best   []string
	}{
		{9150, record.Tie, []string{"a/direct", "b/direct"}},
		// Slices were measured to move nginx this far beside direct.
		{9400, record.Winner, []string{"b/direct"}},
	} {
		field := apps{"a/direct": {Rate: 9000}, "b/direct": {Rate: lead.rate, Memory: 1 << 30}}
		r := newTrial(1, field).race(t)
		if c := r.Contenders[1]; r.Verdict.Kind != record.Undecided || c.Ratio.Low > 1 || !strings.Contains(r.Verdict.Summary, "--slice 1s") {
			t.Errorf("ratio %+v: %s", c.Ratio, r.Verdict.Summary)
		}
		advised := newTrial(1, field)
		advised.lab.Method.Slice, advised.group.Budget = time.Second, 10*time.Minute
		wantVerdict(t, advised.race(t).Verdict, lead.inLong, lead.best...)
	}
}

// drowsy gets to its rate only long after its lead-in.
func drowsy(rate float64) racetest.App {
	return racetest.App{Rate: rate, Memory: 1 << 30, Speed: func(l racetest.Life) float64 {
		switch {
		case l.Unbroken < 20*time.Millisecond:
			return 0.65
		case l.Unbroken < 100*time.Millisecond:
			return 0.89
		}
		return 1
	}}
}

func TestAGateAsksForLongSlicesWhereTheNewBuildWakesSlowly(t *testing.T) {
	_, outcome, _ := gate(t, 1, racetest.App{Rate: 9000}, drowsy(8800), func(*trial) {})
	if outcome.Outcome != record.GateUndecided || !strings.Contains(outcome.Summary, "--slice 1s") {
		t.Error(outcome.Summary)
	}
	if _, advised, _ := gate(t, 1, racetest.App{Rate: 9000}, drowsy(8800), func(tr *trial) { tr.follow(t, outcome.Summary) }); advised.Outcome != record.GatePassed {
		t.Error(advised.Summary)
	}
}

func TestNobodyWinsOnARivalsSlowWaking(t *testing.T) {
	r := newTrial(1, apps{"a/direct": {Rate: 9000}, "b/direct": drowsy(9300)}).race(t)
	ratio := r.Contenders[1].Ratio
	if r.Verdict.Kind != record.Undecided || ratio.Estimate > 0.94 || ratio.High < 9300.0/9000 || ratio.Low < 0.93*ratio.Estimate {
		t.Errorf("ratio %+v: %s", ratio, r.Verdict.Summary)
	}
}

func TestLongerSlicesStillAllowForSlowWaking(t *testing.T) {
	for _, slice := range []time.Duration{50 * time.Millisecond, 100 * time.Millisecond} {
		tr := newTrial(1, apps{"a/direct": {Rate: 9000}, "b/direct": drowsy(9300)})
		tr.lab.Method.Slice = slice
		if v := tr.race(t).Verdict; v.Kind != record.Undecided {
			t.Errorf("%v: %s", slice, v.Summary)
		}
		_, outcome, _ := gate(t, 1, drowsy(9300), racetest.App{Rate: 8750}, func(tr *trial) { tr.lab.Method.Slice = slice })
		if outcome.Outcome == record.GatePassed {
			t.Errorf("%v: %s", slice, outcome.Summary)
		}
	}
}

func TestSlowWakingExcusesNoLossThatAnAuditShows(t *testing.T) {
	slower := racetest.Turning(7200, 0.5, func(l racetest.Life) bool { return l.Unbroken < 20*time.Millisecond })
	if _, outcome, _ := gate(t, 1, racetest.App{Rate: 9000}, slower, func(*trial) {}); outcome.Outcome != record.GateFailed {
		t.Error(outcome.Summary)
	}
}

func TestBootsThatGetCheaperAreNotStarved(t *testing.T) {
	tr := newTrial(1, apps{"a/direct": {Rate: 9000}, "b/direct": {Rate: 9000}})
	started := 0
	tr.Apps = func(study.Contender) racetest.App {
		if started++; started < 11 {
			return racetest.App{Rate: 9000, StartTime: 1500 * time.Millisecond}
		}
		return racetest.App{Rate: 9000}
	}
	tr.group.Budget = 0
	loaded := map[int]float64{}
	for _, s := range tr.race(t).Contenders[0].Slices {
		loaded[s.Boot] += s.DurationS
	}
	for boot := range len(loaded) - 1 {
		if loaded[boot+1] < 0.15 {
			t.Errorf("boot %d of %d had %.3f s of slices", boot+1, len(loaded), loaded[boot+1])
		}
	}
}
