package tune

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/capacity"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

// This file tunes for the most traffic within an objective and a memory cap. The survey names a
// few finalists, a fresh race sets them against the start, and capacity says what the chosen one holds.

const (
	// GoalBudget is the time under load. The survey and the race have their shares of it, and capacity the rest.
	GoalBudget             = 3 * time.Minute
	surveyShare, raceShare = 0.4, 0.3
	// leastCapacityTime is what a contender needs for any figure.
	leastCapacityTime = 8 * time.Second
	// surveyTime is how long the survey may take, starts and warm-ups included, for each second of its load.
	surveyTime = 3
	// headroom is the share of the cap that a setting may fill here, since a later run will not be quite the same.
	headroom = 0.95
	// An objective that is derived allows slack times a request's time alone, and at least leastLimit, which a busy machine's stalls stay under.
	slack, leastLimit = 10, 100 * time.Millisecond
)

// Goal is what a setting has to keep to.
type Goal struct {
	// SLO is nil for one that is derived from the start's latency. Memory is of the app and its proxy, in bytes, or 0.
	SLO    *capacity.SLO
	Memory int64
}

func (g Goal) fits(memory int64) bool {
	return g.Memory == 0 || float64(memory) <= headroom*float64(g.Memory)
}

// derivedSLO sends one request at a time, and goes by the slowest route.
func derivedSLO(ctx context.Context, lane *race.Lane) (*capacity.SLO, error) {
	alone, err := lane.Measure(ctx, load.Burst{Duration: time.Second, Connections: 1})
	if alone == nil {
		return nil, err
	}
	limit := leastLimit
	for _, route := range alone.Targets {
		limit = max(limit, slack*route.Latency.Quantile(0.5))
	}
	slo, err := capacity.ParseSLO(fmt.Sprintf("p99<%v", min(roundedUp(limit), time.Minute)))
	return &slo, err
}

// roundedUp is 1, 1.5, 2, 2.5, 3, 4, 5 or 7.5 times a power of ten.
func roundedUp(d time.Duration) time.Duration {
	unit := int64(math.Pow(10, math.Floor(math.Log10(float64(d))))) / 10
	steps := []int64{10, 15, 20, 25, 30, 40, 50, 75, 100}
	return time.Duration(unit * steps[slices.IndexFunc(steps, func(step int64) bool { return unit*step >= int64(d) })])
}

// finalist is a contender of the confirming race.
type finalist struct {
	changes changes
	plan    study.Contender
	record.Contender
	// memory is the most that it has held since the survey. capacity is nil until that is sought.
	memory   int64
	capacity *record.Capacity
}

func (t *tuner) pursue(ctx context.Context, at site, budget time.Duration, save func(Result) error) error {
	goal := *t.space.goal
	t.result.Tune.Goal = &record.Goal{SLO: goal.SLO.String(), Derived: at.derived, MemoryBytes: goal.Memory, Cores: at.cores}
	within := func(r *load.Result) bool { return goal.SLO.Excess(r) <= 1 }
	t.trials = t.trials.Bounded(within)
	s := &survey{goal: goal, heat: t.heat, now: t.lab.Machine.Now, budget: share(budget, surveyShare), bootTime: at.bootTime}
	s.valid = func(c changes) bool { _, err := t.space.contender(c); return err == nil }
	s.onRound = func() error { t.result.Tune.Trials = s.trials; return save(t.result) }
	var err error
	if s.grid, s.dimensions, err = t.space.candidates(at); err != nil {
		return &study.Error{Err: err}
	}
	onEach, _ := t.space.OnEachServer()
	s.servers = len(onEach)
	t.done = func() float64 { return surveyShare * min(1, s.spent.Seconds()/s.budget.Seconds()) }
	t.round = func() int { return s.round }
	chosen, err := s.run(ctx)
	if t.result.Tune.Trials = append([]record.Trial{}, s.trials...); err != nil {
		return err
	}
	finalists, err := t.final(ctx, t.lab.Bounded(within), chosen, share(budget, raceShare), save)
	if err != nil {
		return err
	}
	if finalists[0].Status != record.StatusOK {
		t.result.Tune.Summary = startFailed(finalists[0].Contender)
		return nil
	}
	best, err := t.holds(ctx, finalists, share(budget, 1-surveyShare-raceShare), save)
	// A recipe's server that keeps no connection, as gunicorn's sync worker, is raced as it is.
	t.result.Warnings = slices.DeleteFunc(t.result.Warnings, func(w warning.Warning) bool {
		return t.space.project() != nil && slices.Contains([]string{warning.NoUpstreamKeepalive.Code, warning.Unpooled.Code}, w.Code)
	})
	if err == nil {
		t.concludeGoal(finalists, best, s, at)
	}
	return err
}

func share(d time.Duration, part float64) time.Duration { return time.Duration(float64(d) * part) }

// final races the start, which comes first in what it returns, against the survey's best.
func (t *tuner) final(ctx context.Context, lab *race.Lab, chosen []changes, budget time.Duration, save func(Result) error) ([]*finalist, error) {
	finalists := []*finalist{{plan: t.space.start}}
	plan := t.space.group
	plan.Budget, plan.Latency, plan.Contenders = budget, study.Latency{Off: true}, []study.Contender{t.space.start}
	for _, c := range chosen {
		contender, err := t.space.contender(c)
		if err != nil {
			return finalists, err
		}
		label := cmp.Or(c[server], challengerName)
		contender.Via.Name = label
		for n := 2; slices.ContainsFunc(plan.Contenders, func(other study.Contender) bool { return other.Name() == contender.Name() }); n++ {
			contender.Via.Name = fmt.Sprint(label, "-", n)
		}
		finalists, plan.Contenders = append(finalists, &finalist{changes: c, plan: contender}), append(plan.Contenders, contender)
	}
	result, err := t.race(ctx, lab, plan, surveyShare, raceShare, save)
	for i, c := range result.Contenders {
		finalists[i].Contender, finalists[i].memory = c, c.ServerMemory()
	}
	return finalists, err
}

// holds seeks the capacity of the finalists in the order of preference, until one keeps to the goal. The start's is sought beside the first's.
func (t *tuner) holds(ctx context.Context, finalists []*finalist, budget time.Duration, save func(Result) error) (*finalist, error) {
	goal, start := *t.space.goal, finalists[0]
	lab := t.lab.Within(func() float64 { return 1 - (1-surveyShare-raceShare)/2 })
	lab.Keep = nil
	for _, f := range preferred(finalists, goal) {
		if !goal.fits(f.memory) {
			continue
		}
		measured := slices.DeleteFunc(slices.Compact([]*finalist{start, f}), func(f *finalist) bool { return f.capacity != nil })
		g := t.space.group
		g.Contenders, g.Budget = nil, time.Duration(len(measured))*max(leastCapacityTime, budget/2)
		for _, f := range measured {
			g.Contenders = append(g.Contenders, f.plan)
		}
		if len(measured) > 0 {
			found, err := capacity.Find(ctx, lab, g, capacity.Options{SLO: *goal.SLO, Part: true}, func(capacity.Result) error { return nil })
			if err != nil {
				return nil, err
			}
			t.takeCapacities(measured, found)
		}
		if err := save(t.result); err != nil {
			return nil, err
		}
		if keeps(f, goal) {
			if keeps(start, goal) && start.capacity.Rate != nil && f.capacity.Rate != nil && f.capacity.Outcome == record.CapacityFound && start.capacity.Rate.Low > f.capacity.Rate.High {
				return start, nil
			}
			return f, nil
		}
	}
	return nil, nil
}

func (t *tuner) takeCapacities(measured []*finalist, found capacity.Result) {
	for i, f := range measured {
		f.capacity = &record.Capacity{Contender: f.Name, Outcome: record.CapacityUnmet, Summary: fmt.Sprintf("%s is %s under open-loop load: %s", f.Name, found.Contenders[i].Status, found.Contenders[i].Reason)}
		if at := slices.IndexFunc(found.Capacities, func(c record.Capacity) bool { return c.Contender == f.Name }); at >= 0 {
			f.capacity = &found.Capacities[at]
		}
		f.memory = max(f.memory, f.capacity.PeakMemoryBytes)
		t.result.Capacities = append(t.result.Capacities, *f.capacity)
	}
	for _, w := range found.Warnings {
		t.result.Warnings.Add(w, w.Contenders...)
	}
}
