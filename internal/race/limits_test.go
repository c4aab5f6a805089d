package race_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/race/racetest"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
)

// underLimits has every contender under each of them.
func underLimits(field apps, limits ...study.Limits) *trial {
	tr := newTrial(1, field)
	tr.Apps = func(c study.Contender) racetest.App { return field[c.App.Name+"/"+c.Via.Name] }
	var all []study.Contender
	for _, c := range tr.group.Contenders {
		for _, c.Limits = range limits {
			all = append(all, c)
		}
	}
	tr.group.Contenders, tr.group.Budget = all, 0
	return tr
}

func TestAQuotaThatRefillsAtRestGainsNothing(t *testing.T) {
	for _, slice := range []time.Duration{0, 50 * time.Millisecond} {
		tr := underLimits(apps{"a/direct": {Rate: 2000}}, study.Limits{}, study.Limits{CPU: 0.5})
		tr.lab.Method.Slice = slice
		r := tr.race(t)
		free, half := r.Contenders[0], r.Contenders[1]
		corrected := slices.ContainsFunc(half.Corrections, func(k record.Correction) bool { return k.Name == record.CorrectQuota && k.Factor < 0.95 })
		if math.Abs(half.Ratio.Estimate-0.5) > 0.005 || !corrected || free.Tier("app").Throttled != nil {
			t.Errorf("slices of %v: ratio %+v, by %+v", slice, half.Ratio, half.Corrections)
		}
		if slice > 0 {
			wantWarnings(t, r, "short-slices")
			continue
		}
		wantWarnings(t, r)
		if r.SliceMS != 1000 || *half.Tier("app").Throttled < 0.7 || half.Why != fmt.Sprintf("The app used up its limit of 0.5 cores, and was throttled in %.0f%% of its periods.", 100**half.Tier("app").Throttled) {
			t.Errorf("slices of %v ms; %s", r.SliceMS, half.Why)
		}
	}
}

func TestLimitsBeyondTheMachineAreSaidToBe(t *testing.T) {
	r := underLimits(apps{"a/nginx-http": {Rate: 2000}}, study.Limits{CPU: 0.5, Replicas: 2}, study.Limits{CPU: 0.5, Replicas: 3}).race(t)
	if wantWarnings(t, r, "limits-over-cpus"); !slices.Equal(r.Warnings[0].Contenders, []string{"a/nginx-http@cpu=0.5,replicas=3"}) {
		t.Errorf("%+v", r.Warnings)
	}
}

func TestAGateComparesLikeLimits(t *testing.T) {
	gate := judge.Gate{Margin: 0.05, Groups: 1}
	tr := underLimits(apps{"a/direct": {Rate: 2000}, "b/direct": {Rate: 2000}}, study.Limits{CPU: 0.8}, study.Limits{CPU: 0.4})
	tr.lab.Gate = &gate
	if got, _ := gate.Judge([]record.Group{tr.race(t).Group}); got.Outcome != record.GatePassed || len(got.Checks) != 2 || got.Checks[1].Old != "a/direct@cpu=0.4" {
		t.Errorf("%+v", got)
	}
}

func TestAServerThatIsTakenAwayEndsTheRunWithNoVerdict(t *testing.T) {
	evicted := fmt.Errorf("%w: evicted", runner.ErrLost)
	for _, b := range []racetest.App{{Rate: 2000, DiesAfter: 10, Death: evicted}, {Rate: 2000, DiesAfter: 2500, Death: evicted}, {StartErr: evicted}} {
		tr := newTrial(1, apps{"a/direct": {Rate: 2000}, "b/direct": b})
		if r, err := tr.lab.Race(t.Context(), tr.group, nil); !errors.Is(err, evicted) || r.Complete || tr.Running() > 0 || r.Contenders[1].Status == record.StatusFailed {
			t.Errorf("%+v: got %v, and %+v", b, err, r.Verdict)
		}
	}
}

func TestAQuotaThatTheMachineDoesNotFillIsSaidSo(t *testing.T) {
	tr := underLimits(apps{"a/direct": {Rate: 2000}}, study.Limits{CPU: 0.4}, study.Limits{CPU: 1})
	tr.Neighbour = 0.3
	r := tr.race(t)
	if wantWarnings(t, r, "limits-over-cpus", "interference"); !slices.Equal(r.Warnings[0].Contenders, []string{"a/direct@cpu=1"}) {
		t.Errorf("%+v", r.Warnings)
	}
}
