package capacity

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/race/racetest"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/load"
)

func findOne(t *testing.T, w *racetest.World, app racetest.App) (record.Capacity, []record.Warning) {
	t.Helper()
	result, err := simulate(t.Context(), t, w, study.Group{}, Options{SLO: mustSLO(t, "p99<20ms")}, app)
	if err != nil {
		t.Fatal(err)
	}
	return result.Capacities[0], result.Warnings
}

func TestAnAppThatTiresGetsTheRateThatLasts(t *testing.T) {
	const truth = 1000
	for name, app := range map[string]racetest.App{
		"after 3 s without a break": racetest.Turning(2000, 0.5, func(l racetest.Life) bool { return l.Unbroken > 3*time.Second }),
		"after 10 s of load":        racetest.Turning(2000, 0.5, func(l racetest.Life) bool { return l.Loaded > 10*time.Second }),
		"a limit near its CPU's":    {Rate: 1300, Limit: truth, Burst: 1000},
		"a limit with a long burst": {Rate: 2000, Limit: truth, Burst: 10000},
	} {
		c, warnings := findOne(t, &racetest.World{}, app)
		if c.Rate == nil || c.Rate.Estimate > truth || c.Rate.Estimate < 0.8*truth || c.Rate.High < truth {
			t.Errorf("%s: %s", name, c.Summary)
		}
		if len(warnings) != 1 || warnings[0].Code != "not-sustained" {
			t.Errorf("%s: warnings %v", name, warnings)
		}
	}
}

func TestABudgetTooSmallForTheObjectiveIsWarnedOf(t *testing.T) {
	result, err := simulate(t.Context(), t, &racetest.World{}, study.Group{Budget: 3 * time.Second}, Options{SLO: mustSLO(t, "p99<20ms")}, racetest.App{Rate: 2000})
	if err != nil || len(result.Warnings) != 1 || result.Warnings[0].Code != "short-windows" {
		t.Errorf("%v, warnings %v", err, result.Warnings)
	}
}

func TestAnAppThatTiresLateInALongWindowIsNotHalved(t *testing.T) {
	for factor, after := range map[float64]time.Duration{0.9: 10 * time.Second, 0.8: 9 * time.Second} {
		tiring := racetest.Turning(2000, factor, func(l racetest.Life) bool { return l.Unbroken > after })
		if c, _ := findOne(t, &racetest.World{}, tiring); c.Rate == nil || c.Rate.Estimate > 2000*factor || c.Rate.Estimate < 1600*factor {
			t.Errorf("to %v after %v: %s", factor, after, c.Summary)
		}
	}
}

func TestALateGeneratorExcusesNoOverload(t *testing.T) {
	long := endurance{windows: []window{{overloaded: true}, {generator: true}, {Step: record.Step{Met: true}}}}
	if long.heldBack() {
		t.Error("the generator is blamed")
	}
}

func TestPausesBetweenShortWindowsGiveNoFigure(t *testing.T) {
	for _, period := range []time.Duration{5 * time.Second, 10 * time.Second} {
		pausing := racetest.Turning(2000, 0.001, func(l racetest.Life) bool { return l.Age%period > period-300*time.Millisecond })
		if c, _ := findOne(t, &racetest.World{}, pausing); c.Outcome != record.CapacityUnmet || c.Rate != nil || !strings.Contains(c.Summary, "in none of 12s") {
			t.Errorf("every %v: %s", period, c.Summary)
		}
	}
}

func TestOneStallKeepsTheFigure(t *testing.T) {
	found, long := record.Interval{Estimate: 400, Low: 380, High: 420}, newEndurance(48*time.Second)
	for _, met := range []bool{false, true} {
		burst := long.burst(found)
		// A slow app's throughput reads low, by the wait for its last reply.
		long.observe(window{Step: record.Step{Rate: burst.Rate, Met: met}}, 0.95*burst.Rate)
	}
	if rate := long.revise(found); !long.done() || rate == nil || *rate != found || long.firstMiss() == nil {
		t.Errorf("%+v after %+v", rate, long.windows)
	}
}

func TestALateGeneratorNeitherConfirmsNorRefutes(t *testing.T) {
	found, long := record.Interval{Estimate: 400, Low: 380, High: 420}, newEndurance(48*time.Second)
	for !long.done() {
		rate := long.burst(found).Rate
		long.observe(window{Step: record.Step{Rate: rate, Met: rate < 300}, generator: rate >= 300}, rate)
	}
	if rate := long.revise(found); rate == nil || rate.Estimate != 190 || !long.heldBack() {
		t.Errorf("%+v after %+v", rate, long.windows)
	}
}

func TestAnAppThatBreaksInALongWindowDropsOut(t *testing.T) {
	status := 200
	w := &racetest.World{OnBurst: func(_ string, burst load.Burst) error {
		if burst.Rate > 0 && burst.Duration > 10*time.Second {
			status = 500
		}
		return nil
	}}
	app := racetest.App{Rate: 1000, Answer: func(int, int64) (int, string) { return status, "hello" }}
	result, err := simulate(t.Context(), t, w, study.Group{}, Options{SLO: mustSLO(t, "p99<20ms")}, app)
	if c := result.Contenders[0]; err != nil || c.Status != record.StatusInvalid || len(result.Capacities) > 0 {
		t.Errorf("%v: %s, with %d capacities", err, c.Status, len(result.Capacities))
	}
}

func TestAnInterruptedLongWindowGivesNoFigure(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	w := &racetest.World{OnBurst: func(_ string, burst load.Burst) error {
		if burst.Rate > 0 && burst.Duration > 10*time.Second {
			cancel()
		}
		return ctx.Err()
	}}
	result, err := simulate(ctx, t, w, study.Group{}, Options{SLO: mustSLO(t, "p99<20ms")}, racetest.App{Rate: 1000})
	if c := result.Capacities[0]; err == nil || c.Outcome != record.CapacityUnfinished || c.Rate != nil || strings.Contains(c.Summary, "--budget") {
		t.Errorf("%v: %s", err, c.Summary)
	}
}

func TestVerdicts(t *testing.T) {
	found := record.Capacity{Contender: "a", SLO: "p99<1s", Outcome: record.CapacityFound, Rate: &record.Interval{Estimate: 400, Low: 380, High: 420}}
	unmet := record.Capacity{Contender: "b", Outcome: record.CapacityUnmet}
	heldBack := record.Capacity{Contender: "b", Outcome: record.CapacityUnmet, Saturates: record.LimitGenerator}
	unfinished := record.Capacity{Contender: "a", Outcome: record.CapacityUnfinished}
	failing := []record.Contender{{Name: "a", Response: &record.Response{Differs: &record.Difference{From: "b", OtherKind: true}}}}
	working := []record.Contender{{Name: "b", Response: &record.Response{Differs: &record.Difference{From: "a", OtherKind: true}}}}
	for want, got := range map[string]record.Verdict{
		"a holds the most: 400 requests a second within p99<1s.":                                        verdict([]record.Capacity{found, unmet}, nil),
		"a holds the most: 400 requests a second within p99<1s. a gives another kind of answer than b.": verdict([]record.Capacity{found, unmet}, failing),
		"a holds the most: 400 requests a second within p99<1s. b gives another kind of answer than a.": verdict([]record.Capacity{found, unmet}, working),
		"Undecided: a is ahead, with 400 requests a second within p99<1s, but not surely of b.":         verdict([]record.Capacity{found, heldBack}, nil),
		"Undecided: no search gave a figure.":                                                           verdict([]record.Capacity{unfinished, unmet}, nil),
	} {
		if got.Summary != want || strings.HasPrefix(want, "a holds") != slices.Equal(got.Best, []string{"a"}) {
			t.Errorf("%+v, want %q", got, want)
		}
	}
}
