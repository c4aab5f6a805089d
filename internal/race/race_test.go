package race_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/race/racetest"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stack"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/load"
)

// apps maps APP/VIA to its behaviour.
type apps map[string]racetest.App

// trial is a group in a simulated world. Its contenders are in the order of their names.
type trial struct {
	*racetest.World
	lab   *race.Lab
	group study.Group
}

func newTrial(seed int64, field apps) *trial {
	w := &racetest.World{Apps: func(c study.Contender) racetest.App { return field[c.Name()] }}
	tr := &trial{World: w, lab: w.Lab(seed), group: study.Group{Budget: 10 * time.Second}}
	for _, name := range slices.Sorted(maps.Keys(field)) {
		app, via, _ := strings.Cut(name, "/")
		tr.group.Contenders = append(tr.group.Contenders, study.Contender{
			App: study.App{Name: app, Command: app}, Via: study.Via{Name: via, Kind: via},
		})
	}
	return tr
}

func (tr *trial) race(t *testing.T) race.Result {
	t.Helper()
	result, err := tr.lab.Race(t.Context(), tr.group, nil)
	if err != nil {
		t.Fatal(err)
	}
	if tr.Running() > 0 {
		t.Errorf("%d servers were left running", tr.Running())
	}
	return result
}

func wantWarnings(t *testing.T, r race.Result, want ...string) {
	t.Helper()
	var codes []string
	for _, w := range r.Warnings {
		codes = append(codes, w.Code)
	}
	if !slices.Equal(codes, want) {
		t.Errorf("warnings %+v, want %v", r.Warnings, want)
	}
}

func wantVerdict(t *testing.T, v record.Verdict, kind string, best ...string) {
	t.Helper()
	if v.Kind != kind || !slices.Equal(slices.Sorted(slices.Values(v.Best)), best) {
		t.Errorf("verdict %+v, want %s %v", v, kind, best)
	}
}

func within(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if math.Abs(got/want-1) > tolerance {
		t.Errorf("%s is %g, want %g", what, got, want)
	}
}

func TestCleanRace(t *testing.T) {
	tr := newTrial(1, apps{"a/direct": {Rate: 20000}, "a/nginx-http": {Rate: 10000}, "a/nginx-http-unix": {Rate: 12500}})
	tr.group.Budget = 0
	saves := 0
	r, err := tr.lab.Race(t.Context(), tr.group, func(r race.Result) error {
		if saves++; r.Boots != saves || r.Complete || r.Verdict.Kind != record.Undecided {
			t.Errorf("save %d has %d boots and the verdict %+v", saves, r.Boots, r.Verdict)
		}
		return nil
	})
	if err != nil || saves != 9 || r.Boots != 10 || r.Params.Connections != 100 || r.Baseline != "a/direct" {
		t.Fatalf("%v: %d saves, %d boots, %+v, baseline %s", err, saves, r.Boots, r.Params, r.Baseline)
	}
	wantWarnings(t, r)
	wantVerdict(t, r.Verdict, record.Winner, "a/direct")
	wantVerdict(t, *r.Proxied, record.Winner, "a/nginx-http-unix")
	if !strings.HasPrefix(r.Verdict.Summary, "a/direct wins, with 60.0% more throughput than a/nginx-http-unix") {
		t.Error(r.Verdict.Summary)
	}
	c := r.Contenders[1]
	within(t, "time under load", tr.Loaded.Seconds(), 30, 0.03)
	within(t, "throughput", c.RPS, 10000, 0.001)
	within(t, "ratio", c.Ratio.Estimate, 0.5, 0.001)
	within(t, "CPU per request", c.Tiers[0].CPUPerRequest, 100, 0.001)
	within(t, "the hop's CPU", c.HopCost.CPUPerRequest, 50, 0.001)
	within(t, "the common rate", c.OpenLoop.Rate, 5000, 0.03)
	within(t, "open-loop p50", c.OpenLoop.P50.Estimate, 0.1, 0.02)
	if c.Bottleneck != "app" || c.OpenLoop.Windows != 3 {
		t.Errorf("bottleneck %q, %d windows", c.Bottleneck, c.OpenLoop.Windows)
	}
}

// The machine's speed swings by 15% from second to second, which would ruin "A, then B".
func TestVerdictsUnderDrift(t *testing.T) {
	winners := func(slower float64) (n int) {
		for seed := range int64(40) {
			tr := newTrial(seed, apps{"a/direct": {Rate: 8000}, "b/direct": {Rate: 8000 * slower}})
			tr.Drift, tr.BootSpread, tr.group.Budget = 0.15, 0.03, 15*time.Second
			if v := tr.race(t).Verdict; v.Kind == record.Winner && (slower == 1 || v.Best[0] == "a/direct") {
				n++
			}
		}
		return n
	}
	if n := winners(1); n > 5 {
		t.Errorf("identical apps had a winner in %d of 40 races", n)
	}
	if n := winners(0.9); n < 36 {
		t.Errorf("an app that is 10%% slower lost only %d of 40 races", n)
	}
}

func TestTieAndUndecided(t *testing.T) {
	field := apps{"a/direct": {Rate: 9000}, "b/direct": {Rate: 9050}, "c/direct": {Rate: 4500}}
	wantVerdict(t, newTrial(1, field).race(t).Verdict, record.Tie, "a/direct", "b/direct")

	noisy := newTrial(1, field)
	noisy.BootSpread = 0.1
	v := noisy.race(t).Verdict
	wantVerdict(t, v, record.Undecided, "a/direct", "b/direct")
	if v.BudgetToSettleS < 20 || !strings.Contains(v.Summary, "--budget") {
		t.Errorf("no budget is suggested: %+v", v)
	}
}

func TestSeedFixesTheOrder(t *testing.T) {
	order := func(seed int64) (names []string) {
		tr := newTrial(seed, apps{"a/direct": {Rate: 5000}, "b/direct": {Rate: 5000}, "c/direct": {Rate: 5000}})
		tr.OnBurst = func(name string, _ load.Burst) error { names = append(names, name); return nil }
		tr.race(t)
		return names
	}
	if first := order(1); !slices.Equal(first, order(1)) || slices.Equal(first, order(2)) {
		t.Error("the order of slices does not follow the seed")
	}
}

func answering(wrong func(boot int, n int64) bool, status int, body string) racetest.App {
	return racetest.App{Rate: 50000, Answer: func(boot int, n int64) (int, string) {
		if wrong(boot, n) {
			return status, body
		}
		return 200, "hello"
	}}
}

func TestAFaultyContenderCannotWin(t *testing.T) {
	always := func(int, int64) bool { return true }
	for name, tc := range map[string]struct {
		app            racetest.App
		status, reason string
	}{
		"no tool":          {racetest.App{PrepareErr: &tools.MissingError{Name: "nginx"}}, record.StatusSkipped, "servebench setup nginx"},
		"no start":         {racetest.App{StartErr: &stack.StartError{Reason: "exited", Log: []string{"x"}}}, record.StatusFailed, "exited"},
		"dies":             {racetest.App{Rate: 50000, DiesAfter: 20000}, record.StatusFailed, "exited with status 1"},
		"hangs":            {racetest.App{Rate: 50000, HangsAfter: 8}, record.StatusFailed, "stopped answering"},
		"404":              {answering(always, 404, "no"), record.StatusInvalid, "status 404"},
		"another body":     {answering(always, 200, "bye"), record.StatusInvalid, `differently from a/direct: a body of 3 bytes with "bye"`},
		"another number":   {answering(always, 201, "hello"), record.StatusInvalid, "status 201, not 200"},
		"quick 502s":       {answering(func(_ int, n int64) bool { return n%2 == 0 && n > 20 }, 502, ""), record.StatusInvalid, "status"},
		"rarely wrong":     {answering(func(_ int, n int64) bool { return n%500 == 0 }, 200, "oops"), record.StatusInvalid, "body"},
		"wrong at first":   {answering(func(_ int, n int64) bool { return n%8 == 3 }, 200, "oops"), record.StatusInvalid, "body"},
		"wrong later":      {answering(func(_ int, n int64) bool { return n > 12000 }, 200, "oops"), record.StatusInvalid, "body"},
		"wrong in boot 10": {answering(func(boot int, _ int64) bool { return boot == 10 }, 200, "oops"), record.StatusInvalid, "after a restart"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newTrial(1, apps{"a/direct": {Rate: 9000}, "a/nginx-fcgi": tc.app, "a/nginx-http": {Rate: 6000}}).race(t)
			c := r.Contenders[1]
			if c.Status != tc.status || !strings.Contains(c.Reason, tc.reason) || c.RPS != 0 || (len(c.Log) == 0) != (c.Status == record.StatusSkipped) {
				t.Errorf("%s at %g a second: %s; log %q", c.Status, c.RPS, c.Reason, c.Log)
			}
			wantVerdict(t, r.Verdict, record.Winner, "a/direct")
		})
	}
}

func TestRareFailuresAreCountedAndTolerated(t *testing.T) {
	c := newTrial(1, apps{"a/direct": answering(func(_ int, n int64) bool { return n%2000 == 0 }, 502, "")}).race(t).Contenders[0]
	if c.Status != record.StatusOK || c.Failed == 0 || c.Errors["status"] != c.Failed {
		t.Errorf("%s with %d failures: %v", c.Status, c.Failed, c.Errors)
	}
}

func TestBodiesThatChange(t *testing.T) {
	for name, body := range map[string]func(via, boot int, n int64) string{
		"a counter":    func(_, _ int, n int64) string { return fmt.Sprintf(`{"id":%d,"ok":true}`, n) },
		"a slow clock": func(_, _ int, n int64) string { return fmt.Sprintf("It is 10:%02d now", n/1500) },
		"a pid":        func(via, boot int, _ int64) string { return fmt.Sprintf("pid %d here", 100*boot+via) },
		"random words": func(via, _ int, n int64) string {
			return "<p>" + []string{"red", "green", "rose"}[(n+int64(via))%3] + "</p>"
		},
	} {
		t.Run(name, func(t *testing.T) {
			app := func(via int, rate float64) racetest.App {
				return racetest.App{Rate: rate, Answer: func(boot int, n int64) (int, string) { return 200, body(via, boot, n) }}
			}
			r := newTrial(1, apps{"a/direct": app(1, 9000), "a/nginx-http": app(2, 6000)}).race(t)
			wantWarnings(t, r, "body-changes")
			for _, c := range r.Contenders {
				if c.Status != record.StatusOK || c.Failed > 0 || !strings.Contains(c.Response.Checked, "first") {
					t.Errorf("%s is %s with %d failures: %s; checked %s", c.Name, c.Status, c.Failed, c.Reason, c.Response.Checked)
				}
			}
		})
	}
}

func TestViasThatAlwaysDifferInANumberDisagree(t *testing.T) {
	always := func(int, int64) bool { return true }
	r := newTrial(1, apps{"a/direct": answering(always, 200, "sum 4"), "a/nginx-http": answering(always, 200, "sum 5")}).race(t)
	if r.Contenders[0].Status != record.StatusOK || r.Contenders[1].Status != record.StatusInvalid {
		t.Errorf("%s and %s", r.Contenders[0].Status, r.Contenders[1].Status)
	}
}

func TestWarnings(t *testing.T) {
	always := func(int, int64) bool { return true }
	for code, field := range map[string]apps{
		"apps-differ":           {"a/direct": {Rate: 9000}, "b/direct": answering(always, 200, "bye")},
		"redirect":              {"a/direct": answering(always, 302, "")},
		"no-upstream-keepalive": {"a/direct": {Rate: 9000}, "a/nginx-http": {Rate: 5000, Reconnects: true}},
		"busy-at-rest":          {"a/direct": {Rate: 9000}, "b/direct": {Rate: 5000, Background: 0.3}},
		"short-slices":          {"a/direct": {Rate: 1000, Delay: 300 * time.Millisecond}},
	} {
		t.Run(code, func(t *testing.T) { wantWarnings(t, newTrial(1, field).race(t), code) })
	}
}

func TestNoWinnerWhenTheGeneratorIsTheLimit(t *testing.T) {
	tr := newTrial(1, apps{"a/direct": {Rate: 20000}, "b/direct": {Rate: 40000}, "c/direct": {Rate: 5000}})
	tr.GeneratorRate = 10000
	r := tr.race(t)
	wantWarnings(t, r, "generator-limit")
	wantVerdict(t, r.Verdict, record.Undecided, "a/direct", "b/direct")
	if !strings.Contains(r.Verdict.Summary, "b/direct used the least CPU per request") {
		t.Error(r.Verdict.Summary)
	}
}

func TestIdleCPUIsCountedWithinAQuota(t *testing.T) {
	for quota, want := range map[float64]float64{0: 0.75, 2: 0.5} {
		tr := newTrial(1, apps{"a/direct": {Rate: 9000}})
		tr.lab.ServerCores, tr.lab.Quota = 4, quota
		within(t, "idle CPU", *tr.race(t).Contenders[0].IdleCPU, want, 0.02)
	}
}

func TestDeferredWorkIsCharged(t *testing.T) {
	tr := newTrial(1, apps{"a/direct": {Rate: 10000, Deferred: 25 * time.Microsecond}})
	c := tr.race(t).Contenders[0]
	within(t, "throughput", c.RPS, 8000, 0.005)
	within(t, "CPU per request", c.Tiers[0].CPUPerRequest, 125, 0.005)
}

func TestSlowAppsShapeThePlan(t *testing.T) {
	if n := newTrial(1, apps{"a/direct": {Rate: 1000}}).race(t).Params.Connections; n != 16 {
		t.Errorf("an app that one connection saturates got %d", n)
	}
	r := newTrial(1, apps{"a/direct": {Rate: 1e5, Delay: 20 * time.Millisecond}}).race(t)
	if r.Params.Connections != 100 || r.SliceMS < 600 || r.Contenders[0].Bottleneck != "waiting" {
		t.Errorf("an app that waits got %d connections and slices of %g ms, and is limited by %q", r.Params.Connections, r.SliceMS, r.Contenders[0].Bottleneck)
	}
	if boots := newTrial(1, apps{"a/direct": {Rate: 9000, StartTime: time.Minute}}).race(t).Boots; boots != 5 {
		t.Errorf("an app that takes a minute to start was booted %d times", boots)
	}
}

func TestAnInterruptedRaceKeepsItsFiguresAndNamesNoWinner(t *testing.T) {
	tr := newTrial(1, apps{"a/direct": {Rate: 9000}, "b/direct": {Rate: 4500}})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	tr.OnBurst = func(string, load.Burst) error {
		if tr.Loaded > 7*time.Second {
			cancel()
		}
		return nil
	}
	r, err := tr.lab.Race(ctx, tr.group, nil)
	if !errors.Is(err, context.Canceled) || r.Complete || tr.Running() > 0 {
		t.Fatalf("%v, complete %t, %d running", err, r.Complete, tr.Running())
	}
	wantVerdict(t, r.Verdict, record.Undecided, "a/direct")
	within(t, "ratio", r.Contenders[1].Ratio.Estimate, 0.5, 0.01)
}

func TestALostGeneratorCostsOneRound(t *testing.T) {
	field := apps{"a/direct": {Rate: 9000}, "b/direct": {Rate: 4500}}
	tr, bursts := newTrial(1, field), 0
	tr.OnBurst = func(string, load.Burst) error {
		if bursts++; bursts == 30 {
			return &generator.LostError{Generator: "ssh far", Err: errors.New("gone")}
		}
		return nil
	}
	r := tr.race(t)
	wantWarnings(t, r, "generator-lost")
	for i, c := range newTrial(1, field).race(t).Contenders {
		if got := r.Contenders[i]; len(got.Slices) != len(c.Slices) || got.RPS != c.RPS {
			t.Errorf("%s has %d slices and %g a second, want %d and %g", c.Name, len(got.Slices), got.RPS, len(c.Slices), c.RPS)
		}
	}
}

func TestTooFewDescriptorsAreRefusedWithTheFigure(t *testing.T) {
	tr := newTrial(1, apps{"a/nginx-http": {Rate: 9000}})
	tr.lab.OpenFiles, tr.group.Connections = 1024, 1000
	if _, err := tr.lab.Race(t.Context(), tr.group, nil); err == nil || !strings.Contains(err.Error(), "ulimit -n 2256") {
		t.Errorf("got %v", err)
	}
}

func TestGate(t *testing.T) {
	broken := racetest.App{StartErr: errors.New("exited")}
	for name, tc := range map[string]struct {
		old, now          racetest.App
		spread, generator float64
		outcome           string
		usable            bool
	}{
		"the same":            {racetest.App{Rate: 9000}, racetest.App{Rate: 9000}, 0.01, 1e6, record.GatePassed, true},
		"a small loss":        {racetest.App{Rate: 9000}, racetest.App{Rate: 8800}, 0.01, 1e6, record.GatePassed, true},
		"a 15% loss":          {racetest.App{Rate: 9000}, racetest.App{Rate: 7650}, 0.01, 1e6, record.GateFailed, true},
		"noise":               {racetest.App{Rate: 9000}, racetest.App{Rate: 8550}, 0.1, 1e6, record.GateUndecided, true},
		"a loss out of sight": {racetest.App{Rate: 40000}, racetest.App{Rate: 20000}, 0, 9000, record.GateUndecided, true},
		"new is broken":       {racetest.App{Rate: 9000}, broken, 0, 1e6, record.GateFailed, true},
		"old is broken":       {broken, racetest.App{Rate: 9000}, 0, 1e6, record.GateUndecided, false},
	} {
		tr := newTrial(1, apps{"1-old/direct": tc.old, "2-new/direct": tc.now})
		tr.BootSpread, tr.GeneratorRate = tc.spread, tc.generator
		if gate, usable := race.Gate([]record.Group{tr.race(t).Group}, 0.05); gate.Outcome != tc.outcome || usable != tc.usable {
			t.Errorf("%s: %s, usable %t: %s", name, gate.Outcome, usable, gate.Summary)
		}
	}
}
