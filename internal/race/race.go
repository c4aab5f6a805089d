package race

import (
	"context"
	"slices"

	"github.com/servebench/servebench/internal/finding"
	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/load"
)

// Race runs the whole method on one group, and calls save after each boot but
// the last. With an error, the result has what was measured until then.
//
// If an audit shows that a warm-up had ended too soon, what was measured is that
// of a young process. The race then starts over, once, with a longer warm-up.
func (l *Lab) Race(ctx context.Context, g study.Group, save func(Result) error) (Result, error) {
	f, err := l.Field(ctx, g)
	if err != nil {
		return Result{}, err
	}
	if err = f.race(ctx, save, l.Method.Warmup == 0); err != nil || f.Complete {
		return f.Result(), err
	}
	again, err := l.Field(ctx, g)
	if err != nil {
		return f.Result(), err
	}
	for i, e := range f.entries {
		again.entries[i].leastWarmup = e.leastWarmup
		if !e.OK() {
			again.entries[i].Record, again.entries[i].Total = e.Record, e.Total
		}
	}
	err = again.race(ctx, save, false)
	return again.Result(), err
}

// race leaves the field incomplete, with no error, if it may and should start over.
func (f *Field) race(ctx context.Context, save func(Result) error, mayStartOver bool) error {
	for len(f.running()) > 0 {
		if err := f.raceBoot(ctx); err != nil || f.lost != nil {
			return f.Cause(err)
		}
		if mayStartOver && f.lengthenWarmups() {
			return nil
		}
		if !f.goesOn() {
			break
		}
		f.restBeaten()
		if save != nil {
			if err := save(f.Result()); err != nil {
				return err
			}
		}
	}
	f.Complete = true
	return nil
}

func (f *Field) raceBoot(ctx context.Context) error {
	b, err := f.Boot(ctx)
	if err != nil {
		return err
	}
	defer b.Stop()
	share := f.shareBoot()
	f.chooseFinest()
	if f.probes() {
		if err := b.probe(ctx, share/probeShare); err != nil {
			return err
		}
		share -= share / probeShare
	}
	sliced, err := b.slices(ctx, share)
	if err != nil {
		return err
	}
	if err := b.audit(ctx, sliced, share); err != nil {
		return err
	}
	if err := b.openLoop(ctx); err != nil {
		return err
	}
	if f.probes() {
		if err := b.levelWrites(ctx); err != nil {
			return err
		}
	}
	// Every contender still runs in this boot, and has been under load for a while.
	if f.lab.Profile && f.Booted == auditBoot {
		return b.profile(ctx)
	}
	return nil
}

// goesOn says whether there is another boot: by the plan, for an audit that is
// due, or because the question is open and the budget may grow.
func (f *Field) goesOn() bool {
	if f.Booted < f.plan.lastBoot {
		return true
	}
	f.DropFailing()
	if len(f.auditsDue()) > 0 {
		return true
	}
	if f.plan.look+1 >= f.Looks || !f.wantsMore() {
		return false
	}
	f.extend()
	return true
}

// wantsMore says whether the race is undecided for a lack of boots.
func (f *Field) wantsMore() bool {
	f.Complete = true
	g := f.Result().Group
	f.Complete = false
	if f.lab.Gate != nil {
		return f.lab.Gate.WantsMore(g)
	}
	return g.Verdict.BudgetToSettleS > 0 || g.Proxied != nil && g.Proxied.BudgetToSettleS > 0
}

// restBeaten leaves the remaining boots to the contenders that may yet win. Once
// rested, a contender stays so, since its boots could no longer be paired.
func (f *Field) restBeaten() {
	if f.plan.windows > 0 {
		return
	}
	beaten := f.Beaten()
	for _, e := range f.entries {
		e.beaten = e.beaten || slices.Contains(beaten, e.Entry)
	}
}

// DropFailing makes invalid every contender that has failed too many requests in all.
func (f *Field) DropFailing() {
	for _, e := range f.entries {
		if e.failsBeyond(1) {
			e.drop(record.StatusInvalid, finding.Failures(&e.Total, f.Group.Request.ExpectStatus), e.lastLog)
		}
		for _, r := range []*load.Result{&e.Total, &e.probed} {
			if route := judge.FailingRoute(r); route != nil && f.mixed() {
				e.drop(record.StatusInvalid, finding.RouteFailures(*route, r), e.lastLog)
			}
		}
	}
}
