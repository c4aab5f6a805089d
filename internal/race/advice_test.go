package race_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/race/racetest"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/internal/warning/warningtest"
	"github.com/servebench/servebench/load"
)

var timeFlag = regexp.MustCompile(`--([a-z-]+) (\d\w*)`)

// follow gives the trial each flag that the advice names with a time.
func (tr *trial) follow(t *testing.T, advice string) {
	t.Helper()
	m := &tr.lab.Method
	flags := timeFlag.FindAllStringSubmatch(advice, -1)
	for _, flag := range flags {
		d, err := time.ParseDuration(flag[2])
		if err != nil {
			t.Fatal(err)
		}
		*map[string]*time.Duration{"budget": &tr.group.Budget, "slice": &m.Slice, "warmup": &m.Warmup, "max-warmup": &m.MaxWarmup}[flag[1]] = d
	}
	if len(flags) == 0 {
		t.Fatalf("there is no flag to follow in %q", advice)
	}
}

func TestAWarningGoesWhenItsAdviceIsFollowed(t *testing.T) {
	long := func(rate, factor float64, after time.Duration) racetest.App {
		return racetest.Turning(rate, factor, func(l racetest.Life) bool { return l.Unbroken > after })
	}
	pair := apps{"a/direct": {Rate: 9000}, "b/direct": {Rate: 4500}}
	// crowded spoils the bursts that have over 8 connections.
	crowded := func(spoil func(*load.Result)) func(*trial) {
		return func(tr *trial) {
			tr.group.Connections, tr.lab.Machine = 64, &overflowing{Machine: tr.lab.Machine}
			tr.lab.Source = tampered{Source: tr.lab.Source, alter: func(_ load.Burst, r *load.Result) {
				if tr.group.Connections > 8 {
					spoil(r)
				}
			}}
		}
	}
	lowerC := func(tr *trial) { tr.group.Connections = 8 }
	for _, c := range []struct {
		warning warning.Warning
		field   apps
		// cause brings it about. remedy is for advice that gives no figure, and names holds its flag.
		cause, remedy func(*trial)
		names         string
	}{
		{warning: warning.GainsByResting, field: apps{"a/direct": {Rate: 3500}, "b/direct": long(5000, 0.4, time.Second)}},
		{warning: warning.LosesByResting, field: apps{"a/direct": {Rate: 3000}, "b/direct": long(2500, 2, 300*time.Millisecond)}},
		{warning: warning.SlicesReadLow, field: apps{"a/direct": long(4000, 1.6, 60*time.Millisecond), "b/direct": long(4200, 1.6, 60*time.Millisecond)}},
		{warning: warning.Unaudited, field: pair, cause: func(tr *trial) { tr.group.Budget = 3 * time.Second }},
		{warning: warning.NotSteady, field: apps{"a/direct": jit(6750, 50*time.Second)}, cause: func(tr *trial) { tr.lab.Method.MaxWarmup = 10 * time.Second }},
		{warning: warning.Outgrown, field: apps{"a/direct": {Rate: 3500}, "b/direct": racetest.Turning(2000, 2.5, func(l racetest.Life) bool { return l.Loaded > 4*time.Second })},
			cause: func(tr *trial) { tr.lab.Method.MaxWarmup = 1500 * time.Millisecond }},
		{warning.WarmingUp, apps{"a/direct": jit(6000, 10*time.Second)}, func(tr *trial) { tr.lab.Method.Warmup = 4 * time.Second }, func(tr *trial) { tr.lab.Method.Warmup = 0 }, "--warmup, or none"},
		{warning.ShortSlices, apps{"a/direct": {Rate: 1000, Delay: 200 * time.Millisecond}}, func(tr *trial) { tr.group.Budget = 10 * time.Second }, func(tr *trial) { tr.group.Budget = 2 * time.Minute }, "Raise --budget"},
		{warning.RateNotHeld, pair, func(tr *trial) { tr.group.Latency.Rate = 6000 }, func(tr *trial) { tr.group.Latency.Rate = 3000 }, "Lower --rate"},
		{warning.UnevenReplicas, apps{"a/direct": {Rate: 2000, Pods: 4}}, func(tr *trial) { tr.group.Connections = 6 }, func(tr *trial) { tr.group.Connections = 8 }, "-c a multiple"},
		{warning.Starved, pair, crowded(func(r *load.Result) { r.Starved = 1 }), lowerC, "lower -c"},
		{warning.ListenOverflow, pair, crowded(func(r *load.Result) { r.Latency.Record(time.Second) }), lowerC, "lower -c"},
		{warning.OtherPrograms, pair, func(tr *trial) { tr.Neighbour, tr.lab.Machine = 0.3, neighbourOnCPU1{tr.World} }, func(tr *trial) { tr.lab.ServerCPUs = []int{2} }, "--cpus"},
		{warning.GeneratorLimit, pair, func(tr *trial) { tr.GeneratorRate = 8000 }, func(tr *trial) { tr.GeneratorRate *= 2 }, "add a --generator"},
	} {
		t.Run(c.warning.Code, func(t *testing.T) {
			troubled := func() *trial {
				tr := newTrial(1, c.field)
				if tr.group.Budget = 0; c.cause != nil {
					c.cause(tr)
				}
				return tr
			}
			before := troubled().race(t).Warnings
			i := slices.IndexFunc(before, func(w record.Warning) bool { return warningtest.Is(w, c.warning) })
			if i < 0 || !strings.Contains(before[i].Message, c.names) {
				t.Fatalf("got %+v", before)
			}
			advised := troubled()
			if c.remedy != nil {
				c.remedy(advised)
			} else {
				advised.follow(t, before[i].Message)
			}
			wantWarnings(t, advised.race(t))
		})
	}
}

func TestTheBudgetThatWouldProbablySettleItMostlyDoes(t *testing.T) {
	noisy := func(seed int64) *trial {
		tr := newTrial(seed, apps{"a/direct": {Rate: 9000}, "b/direct": {Rate: 8300}})
		tr.BootSpread = 0.07
		return tr
	}
	advised, settled := 0, 0
	for seed := range int64(20) {
		if v := noisy(seed).race(t).Verdict; v.BudgetToSettleS > 0 {
			again := noisy(100 + seed)
			again.follow(t, v.Summary)
			advised++
			if again.race(t).Verdict.Kind != record.Undecided {
				settled++
			}
		}
	}
	if advised < 5 || 2*settled <= advised {
		t.Errorf("%d of %d were settled", settled, advised)
	}
}

func TestAnImpreciseGateIsSettledByEitherBudget(t *testing.T) {
	outcome := func(adjust func(*trial)) *record.Gate {
		_, g, _ := gate(t, 1, racetest.App{Rate: 9000}, racetest.App{Rate: 8900}, func(tr *trial) {
			tr.BootSpread, tr.group.Budget = 0.06, 10*time.Second
			adjust(tr)
		})
		return g
	}
	if g := outcome(func(*trial) {}); g.Outcome != record.GateUndecided || !strings.Contains(g.Summary, "raise --budget, or pass --max-budget") {
		t.Fatal(g.Summary)
	}
	for _, g := range []*record.Gate{
		outcome(func(tr *trial) { tr.group.Budget = 5 * time.Minute }),
		outcome(func(tr *trial) { tr.lab.Method.MaxBudget = 5 * time.Minute }),
	} {
		if g.Outcome != record.GatePassed {
			t.Error(g.Summary)
		}
	}
}

// neighbourOnCPU1 is a machine whose other program keeps to that CPU.
type neighbourOnCPU1 struct{ *racetest.World }

func (m neighbourOnCPU1) Times(cpus []int) (host.Times, bool) {
	if !slices.Contains(cpus, 0) && !slices.Contains(cpus, 1) {
		m.Neighbour = 0
	}
	return m.World.Times(cpus)
}
