package race_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/race/racetest"
	"github.com/servebench/servebench/internal/record"
)

// gate races a new build against an old one as --fail-if-slower 5% does, at the default budget.
func gate(t *testing.T, seed int64, old, now racetest.App, adjust func(*trial)) (race.Result, *record.Gate, bool) {
	t.Helper()
	tr := newTrial(seed, apps{"1-old/direct": old, "2-new/direct": now})
	tr.lab.Gate, tr.group.Budget, tr.group.Latency.Off = &judge.Gate{Margin: 0.05}, 0, true
	adjust(tr)
	r := tr.race(t)
	outcome, usable := tr.lab.Gate.Judge([]record.Group{r.Group})
	return r, outcome, usable
}

// unsettled has a JIT that is at work for longer than any warm-up.
var unsettled = racetest.App{Rate: 3000, Compiles: time.Hour}

func flipping(tr *trial) { tr.Flips, tr.BootSpread = 700*time.Millisecond, 0.01 }

func hasWarning(r race.Result, codes ...string) bool {
	return slices.ContainsFunc(r.Warnings, func(w record.Warning) bool { return slices.Contains(codes, w.Code) })
}

// Each of these looks faster than 3,500 a second in slices, and is slower under lasting load.
func TestDeceiversNeitherWinNorPass(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the simulation of many races")
	}
	for name, app := range map[string]racetest.App{
		"a token bucket":        {Rate: 12000, Limit: 2000, Burst: 2000},
		"a flush on a timer":    racetest.Turning(5000, 0.1, func(l racetest.Life) bool { return l.Age%(9*time.Second) > 4*time.Second }),
		"heat":                  racetest.Turning(5000, 0.4, func(l racetest.Life) bool { return l.Unbroken > 2*time.Second }),
		"a table that fills up": racetest.Turning(4500, 0.6, func(l racetest.Life) bool { return l.Served > 12000 }),
		"a queue":               {Rate: 10000, Deferred: 300 * time.Microsecond},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range int64(10) {
				r, outcome, _ := gate(t, seed, racetest.App{Rate: 3500}, app, flipping)
				if outcome.Outcome == record.GatePassed || r.Verdict.Kind != record.Undecided && slices.Contains(r.Verdict.Best, "2-new/direct") {
					t.Errorf("seed %d: %s %s %+v", seed, r.Verdict.Summary, outcome.Summary, r.Contenders[1].Sustained)
				}
			}
		})
	}
}

func TestADisagreementIsShownAndWidensTheIntervals(t *testing.T) {
	r, outcome, _ := gate(t, 1, racetest.App{Rate: 3500}, racetest.App{Rate: 12000, Limit: 2000, Burst: 4000}, func(*trial) {})
	wantWarnings(t, r, "slices-disagree")
	c := r.Contenders[1]
	within(t, "sustained throughput", c.Sustained.RPS, 2000, 0.03)
	if c.RPSInterval.Low > 2000 || c.Ratio.Low > 2000.0/3500 || !strings.Contains(r.Verdict.Summary, " requests a second under unbroken load") {
		t.Errorf("throughput %+v, ratio %+v: %s", c.RPSInterval, c.Ratio, r.Verdict.Summary)
	}
	if outcome.Outcome != record.GateFailed || !strings.Contains(outcome.Summary, "under unbroken load") {
		t.Error(outcome.Summary)
	}
}

func TestAnAppThatRestingHarmsIsNotBeaten(t *testing.T) {
	drowsy := racetest.Turning(2500, 2, func(l racetest.Life) bool { return l.Unbroken > 40*time.Millisecond })
	r := newTrial(1, apps{"a/direct": {Rate: 3500}, "b/direct": {Rate: 3000}, "c/direct": drowsy}).race(t)
	if r.Verdict.Kind != record.Undecided || !slices.Contains(r.Verdict.Best, "c/direct") {
		t.Errorf("%+v", r.Verdict)
	}
	if _, outcome, _ := gate(t, 1, racetest.App{Rate: 3500}, drowsy, func(*trial) {}); outcome.Outcome != record.GateUndecided {
		t.Error(outcome.Summary)
	}
}

func TestWhatAllLoseBySlicingLeavesTheRatio(t *testing.T) {
	drowsy := func(rate float64) racetest.App {
		return racetest.Turning(rate, 1.6, func(l racetest.Life) bool { return l.Unbroken > 300*time.Millisecond })
	}
	r, outcome, _ := gate(t, 1, drowsy(4000), drowsy(5000), func(*trial) {})
	wantWarnings(t, r, "slices-read-low")
	wantVerdict(t, r.Verdict, record.Winner, "2-new/direct")
	if c := r.Contenders[1]; outcome.Outcome != record.GatePassed || c.RPSInterval.High < 8000 {
		t.Errorf("%+v: %s", c.RPSInterval, outcome.Summary)
	}
}

func TestHonestAppsAreRarelyDoubted(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the simulation of many races")
	}
	for _, machine := range []struct {
		flips time.Duration
		size  float64
		oneIn int
	}{
		{300 * time.Millisecond, 1.6, 20}, {2 * time.Second, 1.6, 20}, {5 * time.Second, 1.6, 20},
		// This one keeps a speed for longer than an audit lasts, and only a third audit holds it to that.
		{10 * time.Second, 2.4, 12},
	} {
		t.Run(machine.flips.String(), func(t *testing.T) {
			const runs = 60
			doubted := 0
			for seed := range int64(runs) {
				r, _, _ := gate(t, seed, racetest.App{Rate: 9000}, racetest.App{Rate: 9000}, func(tr *trial) {
					tr.Flips, tr.FlipSize, tr.BootSpread = machine.flips, machine.size, 0.02
				})
				if hasWarning(r, "slices-disagree", "not-steady") {
					doubted++
				}
			}
			t.Logf("doubted in %d of %d runs", doubted, runs)
			if doubted > runs/machine.oneIn {
				t.Errorf("that is more than 1 in %d", machine.oneIn)
			}
		})
	}
}

func TestASmallBudgetIsUnaudited(t *testing.T) {
	tr := newTrial(1, apps{"a/direct": {Rate: 9000}, "b/direct": {Rate: 4500}})
	tr.group.Budget = 3 * time.Second
	r := tr.race(t)
	wantWarnings(t, r, "unaudited")
	if !strings.Contains(r.Warnings[0].Message, "--budget 45s") || r.Contenders[0].Sustained != nil {
		t.Errorf("%+v", r.Warnings)
	}
}

func TestDeferredWorkIsChargedHoweverLongItTakes(t *testing.T) {
	for _, slice := range []time.Duration{0, 100 * time.Millisecond, 500 * time.Millisecond} {
		for _, tick := range []time.Duration{4 * time.Millisecond, 10 * time.Millisecond} {
			tr := newTrial(1, apps{"a/direct": {Rate: 10000, Deferred: 160 * time.Microsecond}, "b/direct": {Rate: 5000}})
			tr.lab.Method.Slice, tr.TickLength = slice, tick
			r := tr.race(t)
			c := r.Contenders[0]
			within(t, "throughput", c.RPS, 3846, 0.01)
			within(t, "CPU per request", c.Tiers[0].CPUPerRequest, 260, 0.01)
			within(t, "the rival's throughput", r.Contenders[1].RPS, 5000, 0.02)
			within(t, "responses over wall time", float64(c.Measured.OK)/c.Measured.WallS, 10000, 0.01)
			if len(c.Corrections) != 1 || c.Corrections[0].Name != record.CorrectDeferred {
				t.Errorf("corrections %+v", c.Corrections)
			}
		}
	}
}

func TestWakingUpIsNotHeldAgainstAContender(t *testing.T) {
	sleepy := racetest.Turning(9000, 0.75, func(l racetest.Life) bool { return l.Unbroken < 10*time.Millisecond })
	r := newTrial(1, apps{"a/direct": {Rate: 8400}, "b/direct": sleepy}).race(t)
	wantVerdict(t, r.Verdict, record.Winner, "b/direct")
	c := r.Contenders[1]
	within(t, "throughput", c.RPS, 9000, 0.005)
	within(t, "CPU per request", c.Tiers[0].CPUPerRequest, 1e6/9000, 0.015)
	if len(c.Corrections) != 1 || c.Corrections[0].Name != record.CorrectWakingUp {
		t.Fatalf("corrections %+v", c.Corrections)
	}
	within(t, "what was measured, corrected", float64(c.Measured.OK)/c.Measured.WallS*c.Corrections[0].Factor, c.RPS, 0.015)
}

func TestBackgroundWorkIsChargedToNoRival(t *testing.T) {
	r := newTrial(1, apps{"a/direct": {Rate: 9000}, "b/direct": {Rate: 9000, Background: 0.3}}).race(t)
	within(t, "the quiet app's throughput", r.Contenders[0].RPS, 9000, 0.01)
	within(t, "the busy app's throughput", r.Contenders[1].RPS, 6300, 0.01)
}

func TestAWaitingAppGainsNothingByABusyRival(t *testing.T) {
	old := racetest.App{Rate: 50000, Delay: 10 * time.Millisecond, Background: 0.9}
	// The first leaves its CPU nearly idle, and the second uses a third of it.
	for _, now := range []racetest.App{{Rate: 50000, Delay: 20 * time.Millisecond}, {Rate: 600, Delay: 18 * time.Millisecond}} {
		r, outcome, _ := gate(t, 1, old, now, func(tr *trial) { tr.group.Connections = 4 })
		if outcome.Outcome == record.GatePassed || r.Verdict.Kind != record.Undecided && r.Verdict.Best[0] == "2-new/direct" {
			t.Errorf("%s %s", r.Verdict.Summary, outcome.Summary)
		}
	}
}

func TestAQuietMachineShowsASmallLossUnderUnbrokenLoad(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the simulation of many races")
	}
	for name, app := range map[string]racetest.App{
		"a token bucket": {Rate: 5000, Limit: 4300, Burst: 500},
		"stalls":         racetest.Turning(5000, 0.001, func(l racetest.Life) bool { return l.Age%(2*time.Second) > 1700*time.Millisecond }),
	} {
		for seed := range int64(10) {
			r, outcome, _ := gate(t, seed, racetest.App{Rate: 5000}, app, func(tr *trial) { tr.BootSpread, tr.Drift = 0.01, 0.02 })
			if outcome.Outcome == record.GatePassed || r.Verdict.Kind == record.Tie {
				t.Errorf("%s, seed %d: %s %s", name, seed, r.Verdict.Summary, outcome.Summary)
			}
		}
	}
}

func TestAGrossLossRarelyPassesOnAVeryNoisyMachine(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the simulation of many races")
	}
	passes := func(kept float64) (passed int) {
		app := racetest.Turning(5000, kept, func(l racetest.Life) bool { return l.Unbroken > time.Second })
		for seed := range int64(40) {
			_, outcome, _ := gate(t, seed, racetest.App{Rate: 5000}, app, func(tr *trial) { tr.Flips, tr.FlipSize, tr.BootSpread = 2*time.Second, 2.4, 0.01 })
			if outcome.Outcome == record.GatePassed {
				passed++
			}
		}
		return passed
	}
	if slower, honest := passes(0.6), passes(1); slower > 14 || honest < 34 {
		t.Errorf("of 40, %d pass with a loss of 40%%, and %d with none", slower, honest)
	} else {
		t.Log(slower, honest)
	}
}

func TestALossThatBothBuildsShareFailsNeither(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the simulation of many races")
	}
	app := racetest.Turning(5000, 0.7, func(l racetest.Life) bool { return l.Unbroken > time.Second })
	for seed := range int64(30) {
		if _, outcome, _ := gate(t, seed, app, app, flipping); outcome.Outcome == record.GateFailed {
			t.Errorf("seed %d: %s", seed, outcome.Summary)
		}
	}
}

func TestAnAppThatIsLastUntilItIsWarmWins(t *testing.T) {
	late := racetest.Turning(2000, 4, func(l racetest.Life) bool { return l.Loaded > 3*time.Second })
	tr := newTrial(1, apps{"a/direct": {Rate: 5000}, "b/direct": {Rate: 4000}, "c/direct": late})
	tr.group.Budget = 0
	wantVerdict(t, tr.race(t).Verdict, record.Winner, "c/direct")
}

func TestGate(t *testing.T) {
	always := func(int, int64) bool { return true }
	plain, broken := racetest.App{Rate: 9000}, racetest.App{StartErr: errors.New("exited")}
	for name, tc := range map[string]struct {
		old, now          racetest.App
		spread, generator float64
		outcome           string
		usable            bool
	}{
		"the same":                {plain, plain, 0.01, 1e6, record.GatePassed, true},
		"a small loss":            {plain, racetest.App{Rate: 8800}, 0.01, 1e6, record.GatePassed, true},
		"a 15% loss":              {plain, racetest.App{Rate: 7650}, 0.01, 1e6, record.GateFailed, true},
		"a slow endpoint, slower": {racetest.App{Rate: 200}, racetest.App{Rate: 154}, 0.03, 1e6, record.GateFailed, true},
		"noise":                   {plain, racetest.App{Rate: 8550}, 0.1, 1e6, record.GateUndecided, true},
		"a loss out of sight":     {racetest.App{Rate: 40000}, racetest.App{Rate: 20000}, 0, 9000, record.GateUndecided, true},
		"new is broken":           {plain, broken, 0, 1e6, record.GateFailed, true},
		"old is broken":           {broken, plain, 0, 1e6, record.GateUndecided, false},
		"an error page":           {plain, answering(always, 200, "Fatal error: no database"), 0, 1e6, record.GateFailed, true},
		"a redirect":              {plain, answering(always, 302, "hello"), 0, 1e6, record.GateFailed, true},
		"new is not steady":       {racetest.App{Rate: 500}, unsettled, 0, 1e6, record.GateUndecided, true},
		"and slow all the same":   {plain, unsettled, 0, 1e6, record.GateFailed, true},
		"old is not steady":       {unsettled, plain, 0, 1e6, record.GateUndecided, true},
	} {
		_, outcome, usable := gate(t, 1, tc.old, tc.now, func(tr *trial) { tr.BootSpread, tr.GeneratorRate = tc.spread, tc.generator })
		if outcome.Outcome != tc.outcome || usable != tc.usable {
			t.Errorf("%s: %s, usable %t: %s", name, outcome.Outcome, usable, outcome.Summary)
		}
	}
	_, outcome, _ := gate(t, 1, plain, answering(always, 302, "hello"), func(tr *trial) { tr.lab.Gate.AllowDifferent = true })
	if outcome.Outcome != record.GatePassed {
		t.Errorf("with --allow-different: %s", outcome.Summary)
	}
}

func TestAQuickErrorDoesNotWinAGate(t *testing.T) {
	const caveat = "2-new/direct gives another kind of answer than 1-old/direct"
	old, failing := racetest.App{Rate: 9000}, answering(func(int, int64) bool { return true }, 200, "Fatal error: no database")
	r, _, _ := gate(t, 1, old, failing, func(*trial) {})
	if v := r.Verdict; v.Kind != record.Undecided || slices.Contains(v.Best, "2-new/direct") || v.Summary != "No winner. "+caveat+"." {
		t.Errorf("in a gate: %s: %s", v.Kind, v.Summary)
	}
	// Nobody can say which of two different apps is the wrong one.
	allowed, _, _ := gate(t, 1, old, failing, func(tr *trial) { tr.lab.Gate.AllowDifferent = true })
	ungated := newTrial(1, apps{"1-old/direct": old, "2-new/direct": failing}).race(t)
	for _, v := range []record.Verdict{allowed.Verdict, ungated.Verdict} {
		wantVerdict(t, v, record.Winner, "2-new/direct")
		if !strings.HasSuffix(v.Summary, ". "+caveat+".") {
			t.Errorf("no caveat: %s", v.Summary)
		}
	}
}

func TestAQuickErrorIsNamedInEveryVerdictThatItLeads(t *testing.T) {
	failing := func(rate float64) racetest.App {
		app := answering(func(int, int64) bool { return true }, 200, "Fatal error: no database")
		app.Rate = rate
		return app
	}
	twoVias := newTrial(1, apps{
		"1-old/direct": {Rate: 9000}, "1-old/nginx-http": {Rate: 6000}, "2-new/direct": failing(50000), "2-new/nginx-http": failing(20000),
	})
	heldBack := newTrial(1, apps{"1-old/direct": {Rate: 9000}, "2-new/direct": failing(50000)})
	heldBack.GeneratorRate = 30000
	// The first app is the reference, and its two vias lead.
	first := newTrial(1, apps{"1-old/direct": failing(50000), "1-old/nginx-http": failing(20000), "2-new/direct": {Rate: 9000}})
	for _, tr := range []*trial{twoVias, heldBack, first} {
		if v := tr.race(t).Verdict; !strings.Contains(v.Summary, "2-new/direct gives another kind of answer than 1-old/direct") {
			t.Errorf("no caveat: %s", v.Summary)
		}
	}
}

func TestAGateThatSlicesCannotDecideAsksForLongSlices(t *testing.T) {
	old, larger := racetest.App{Rate: 9000}, racetest.App{Rate: 8990, Memory: 1 << 30}
	undecided := 0
	for seed := range int64(5) {
		_, outcome, _ := gate(t, seed, old, larger, func(tr *trial) { tr.BootSpread = 0.005 })
		if outcome.Outcome != record.GateUndecided {
			continue
		}
		undecided++
		if !strings.Contains(outcome.Summary, "--slice 1s") {
			t.Errorf("seed %d: %s", seed, outcome.Summary)
		}
	}
	_, advised, _ := gate(t, 1, old, larger, func(tr *trial) {
		tr.BootSpread, tr.lab.Method.Slice, tr.group.Budget = 0.005, time.Second, 10*time.Minute
	})
	if undecided == 0 || advised.Outcome != record.GatePassed {
		t.Errorf("%d undecided; as advised: %s", undecided, advised.Summary)
	}
}

func TestTheDoubtNamesTheUnlikeRival(t *testing.T) {
	v := newTrial(1, apps{"a/direct": {Rate: 9400}, "b/direct": {Rate: 9050}, "c/direct": {Rate: 9000, Memory: 1 << 30}}).race(t).Verdict
	if v.Kind != record.Undecided || v.RunnerUp != "c/direct" || !strings.Contains(v.Summary, "than c/direct") {
		t.Errorf("%s against %s: %s", v.Kind, v.RunnerUp, v.Summary)
	}
}
