// Package soak keeps one contender under load for a long time, and says whether it is
// steady or drifting. Only this file sends load; the history and the trends are pure.
package soak

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/finding"
	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

const (
	shortestStep = 100 * time.Millisecond
	longestStep  = 2 * time.Second
	// usualSamples is what a soak aims for, where its steps are within those bounds.
	// That leaves the last quarter after the warm-up enough for a trend of its own.
	usualSamples = 125
	// patience is how long a contender may give no correct answer.
	patience  = 30 * time.Second
	saveEvery = 30 * time.Second
	// heldRate is the share of an open loop's rate that must be reached.
	heldRate = 0.9
)

// Options say how to load.
type Options struct {
	Duration time.Duration
	// Rate is 0 for a closed loop.
	Rate float64
}

// Result is the contender's status and configs, and its soak.
type Result struct {
	race.Result
	Soak record.Soak
}

type soaker struct {
	Options
	lab     *race.Lab
	field   *race.Field
	history history
	// total has the causes of failures. Only steps count, since they leave pauses out.
	total      load.Result
	ok, failed int64
	elapsed    time.Duration
	// periods and throttled are those of the app's quota.
	periods, throttled int64
	save               func(Result) error
}

// Run soaks the group's only contender, and calls save now and then. With an
// error, the result has what was measured until then.
func Run(ctx context.Context, lab *race.Lab, g study.Group, o Options, save func(Result) error) (Result, error) {
	s := &soaker{Options: o, lab: lab, save: save}
	most := g.Connections
	if o.Rate > 0 && most == 0 {
		lab, most = lab.ForOpenLoop()
	}
	// The budget sizes only the warm-up and the checks of the first boot.
	g.Budget = o.Duration
	var err error
	if s.field, err = lab.Within(func() float64 { return 0 }).Field(ctx, g); err != nil {
		return Result{}, err
	}
	boot, err := s.field.Boot(ctx)
	if err != nil {
		return s.result(false), err
	}
	for _, lane := range boot.Shuffled() {
		if most > g.Connections {
			err = s.widen(ctx, boot, lane, most)
		}
		if err == nil {
			err = s.load(ctx, lane)
		}
	}
	boot.Stop()
	err = s.field.Cause(err)
	return s.result(err == nil), err
}

// widen gives an open loop four times the connections that Little's law asks
// for, and opens them now, so that they do not look like a leak later.
func (s *soaker) widen(ctx context.Context, boot *race.Boot, lane *race.Lane, most int) error {
	alone, err := lane.Measure(ctx, load.Burst{Duration: shortestStep, Connections: 1})
	if alone == nil {
		return err
	}
	need := math.Ceil(4 * s.Rate * alone.Latency.Mean().Seconds())
	boot.SetConnections(max(s.field.Connections, int(min(need, float64(most)))))
	_, err = lane.Measure(ctx, load.Burst{Duration: shortestStep})
	return err
}

// step is the length of a sample.
func (s *soaker) step() time.Duration {
	length := min(max(s.Duration/usualSamples, shortestStep), longestStep)
	// A slow app must answer many requests in a step, but a trend needs its samples.
	length = max(length, min(s.field.SliceNeeded, s.Duration/(2*leastSamples)))
	// A step of a closed loop that ended within a period would get more or less than its share.
	if s.field.Group.HasQuota() {
		length = max(shortestStep, length.Round(shortestStep))
	}
	if s.Rate > 0 {
		// A whole number of requests keeps the rate true.
		length = time.Duration(math.Ceil(s.Rate*length.Seconds()) / s.Rate * float64(time.Second))
	}
	return max(10*time.Millisecond, min(length, s.Duration, time.Minute))
}

// load is one burst from start to end, so that no queue ever gets to drain.
func (s *soaker) load(ctx context.Context, lane *race.Lane) (err error) {
	step, began := s.step(), s.lab.Machine.Now()
	var answered, saved time.Duration
	var saveErr error
	silent := func() bool { return s.elapsed-answered > max(patience, 10*step) }
	tiers := lane.Inspect()
	see := func(second load.Second) bool {
		before := tiers
		tiers = lane.Inspect()
		s.note(second, before, tiers)
		if s.elapsed = s.lab.Machine.Now().Sub(began); second.OK > 0 {
			answered = s.elapsed
		}
		s.lab.Report("soaking "+lane.Name(), s.elapsed.Seconds()/s.Duration.Seconds())
		if s.elapsed-saved >= saveEvery {
			saveErr, saved = s.save(s.result(false)), s.elapsed
		}
		return saveErr == nil && !silent()
	}
	var latest *load.Result
	for s.Duration-s.elapsed > step/2 && lane.OK() && err == nil && saveErr == nil {
		// The half step makes sure that the last whole one is reported.
		latest, err = lane.Watch(ctx, load.Burst{Duration: (s.Duration - s.elapsed).Round(step) + step/2, Rate: s.Rate, Step: step}, see)
		s.total.Append(latest)
		s.elapsed = s.lab.Machine.Now().Sub(began)
		if silent() {
			lane.DropFor(&load.Result{Requests: latest.Failed, Failed: latest.Failed, Errors: latest.Errors, FirstError: latest.FirstError})
		}
	}
	if err == nil && float64(s.failed) > judge.MostFailures*float64(s.ok+s.failed) {
		lane.DropFor(&s.total)
	} else if route := judge.FailingRoute(&s.total); err == nil && route != nil && len(s.total.Targets) > 1 {
		lane.Drop(record.StatusInvalid, finding.RouteFailures(*route, &s.total))
	}
	return cmp.Or(err, saveErr)
}

func (s *soaker) note(second load.Second, before, after []runner.TierUsage) {
	s.ok, s.failed = s.ok+second.OK, s.failed+second.Failed
	was, now := race.AppUsage(before), race.AppUsage(after)
	s.periods, s.throttled = s.periods+max(0, now.Periods-was.Periods), s.throttled+max(0, now.Throttled-was.Throttled)
	next := sample{at: s.elapsed, width: max(second.Width, time.Microsecond), ok: second.OK, failed: second.Failed, latency: second.Latency.Clone()}
	for i, tier := range after {
		next.tiers = append(next.tiers, record.TierSample{
			Name: tier.Name, Cores: (tier.CPU - before[i].CPU).Seconds() / next.width.Seconds(),
			MemoryBytes: tier.Memory, Descriptors: tier.Descriptors, Threads: tier.Threads,
		})
	}
	s.history.add(next)
}

func (s *soaker) result(complete bool) Result {
	r := Result{Result: s.field.Unraced(complete)}
	r.BudgetS = s.Duration.Seconds()
	c := &r.Contenders[0]
	c.Requests, c.Failed = s.ok+s.failed, s.failed
	if c.SetLoad(s.total.Targets); len(c.Routes) > 0 && complete {
		// Routes are counted by bursts, which run half a step longer.
		c.Requests, c.Failed = 0, 0
		for _, route := range c.Routes {
			c.Requests, c.Failed = c.Requests+route.Requests, c.Failed+route.Failed
		}
	}
	r.Soak = record.Soak{Contender: c.Name, DurationS: s.elapsed.Round(time.Millisecond).Seconds(), Rate: s.Rate, Throttled: judge.Throttled(s.periods, s.throttled), Samples: s.history.record()}
	conclude(&r.Soak)

	if c.Status != record.StatusOK {
		reason := strings.TrimSuffix(c.Reason, ".") + "."
		summary := fmt.Sprintf("%s failed after %s: %s", c.Name, format.Duration(s.elapsed), reason)
		if s.elapsed == 0 {
			summary = fmt.Sprintf("%s could not be soaked: %s", c.Name, reason)
		}
		// What drifted before a death is the likeliest cause of it.
		if r.Soak.Outcome == record.SoakDrifting {
			summary += " Before that, " + drifts(r.Soak.Trends) + "."
		}
		r.Soak.Outcome, r.Soak.Summary = record.SoakFailed, summary
	} else if reached := meanRate(r.Soak.Samples); len(r.Soak.Samples) > 0 && reached < heldRate*s.Rate {
		r.Warnings.Add(warning.SoakSaturated.With(format.Rate(reached), format.Rate(s.Rate)), c.Name)
	}
	return r
}
