// Package soak keeps one contender under load for a long time, and says whether
// it is steady or drifting. Only this file sends load; the history and the
// trends are pure. It may import every stage but report and cli.
package soak

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/load"
)

const (
	shortestBurst = 100 * time.Millisecond
	longestBurst  = 2 * time.Second
	// usualSamples is what a soak aims for, where its bursts are within those bounds.
	usualSamples = 100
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
	total   load.Result
	elapsed time.Duration
	save    func(Result) error
}

// Run soaks the group's only contender, and calls save now and then. With an
// error, the result has what was measured until then.
func Run(ctx context.Context, lab *race.Lab, g study.Group, o Options, save func(Result) error) (Result, error) {
	s := &soaker{Options: o, lab: lab, save: save}
	most := g.Connections
	if o.Rate > 0 && most == 0 {
		lab, most = lab.Widened()
	}
	g.Budget = 0
	var err error
	if s.field, err = lab.Quiet().Field(ctx, g); err != nil {
		return Result{}, err
	}
	lab.Report("starting", 0)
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
	return s.result(err == nil), err
}

// widen gives an open loop four times the connections that Little's law asks
// for, and opens them now, so that they do not look like a leak later.
func (s *soaker) widen(ctx context.Context, boot *race.Boot, lane *race.Lane, most int) error {
	alone, err := lane.Insist(ctx, load.Burst{Duration: shortestBurst, Connections: 1})
	if alone == nil {
		return err
	}
	need := math.Ceil(4 * s.Rate * alone.Latency.Mean().Seconds())
	boot.SetConnections(max(s.field.Connections(), int(min(need, float64(most)))))
	_, err = lane.Insist(ctx, load.Burst{Duration: shortestBurst})
	return err
}

// burst is one sample's load. The rest between two is a few milliseconds, in
// which the tiers are read with no request in flight.
func (s *soaker) burst() load.Burst {
	length := min(max(s.Duration/usualSamples, shortestBurst), longestBurst)
	// A slow app's ragged ends must stay a small part of a burst, but a trend needs its samples.
	length = max(length, min(s.field.Slice(), s.Duration/(2*leastSamples)))
	if s.Rate > 0 {
		// A whole number of requests keeps the rate true.
		length = time.Duration(math.Ceil(s.Rate*length.Seconds()) / s.Rate * float64(time.Second))
	}
	return load.Burst{Duration: min(length, s.Duration), Rate: s.Rate}
}

func (s *soaker) load(ctx context.Context, lane *race.Lane) error {
	burst, began := s.burst(), s.lab.Machine.Now()
	var answered, saved time.Duration
	for s.elapsed < s.Duration {
		s.lab.Report("soaking "+lane.Name(), s.elapsed.Seconds()/s.Duration.Seconds())
		got, err := lane.Insist(ctx, burst)
		if got == nil {
			return err
		}
		s.note(lane, got)
		if s.elapsed = s.lab.Machine.Now().Sub(began); got.OK > 0 {
			answered = s.elapsed
		} else if s.elapsed-answered > max(patience, 10*burst.Duration) {
			lane.DropFor(&got.Result.Result)
			return nil
		}
		if s.elapsed-saved >= saveEvery {
			if err := s.save(s.result(false)); err != nil {
				return err
			}
			saved = s.elapsed
		}
	}
	if float64(s.total.Failed) > race.MostFailures*float64(s.total.Requests) {
		lane.DropFor(&s.total)
	}
	return nil
}

func (s *soaker) note(lane *race.Lane, got *race.Sample) {
	s.total.Append(&got.Result.Result)
	next := sample{at: s.elapsed, width: max(got.Duration, time.Microsecond), ok: got.OK, failed: got.Failed + got.Unsent, latency: load.NewHistogram()}
	next.latency.Merge(got.Latency)
	for i, tier := range lane.Inspect() {
		next.tiers = append(next.tiers, record.TierSample{
			Name: tier.Name, Cores: got.Tiers[i].CPU.Seconds() / next.width.Seconds(),
			MemoryBytes: tier.Memory, Descriptors: tier.Descriptors, Threads: tier.Threads,
		})
	}
	s.history.add(next)
}

func (s *soaker) result(complete bool) Result {
	r := Result{Result: s.field.Unraced(complete)}
	r.BudgetS = s.Duration.Seconds()
	c := &r.Contenders[0]
	c.Requests, c.Failed = s.total.Requests, s.total.Failed
	r.Soak = record.Soak{Contender: c.Name, DurationS: s.elapsed.Round(time.Millisecond).Seconds(), Rate: s.Rate, Samples: s.history.record()}
	judge(&r.Soak)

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
	} else if reached := s.total.RPS(); s.elapsed > 0 && reached < heldRate*s.Rate {
		r.Warnings = append(r.Warnings, record.Warning{Code: "rate-not-held", Contenders: []string{c.Name}, Message: fmt.Sprintf(
			"It reached %s of the %s requests a second asked for, so this was a soak at saturation. Lower -R, or raise -c.", format.Rate(reached), format.Rate(s.Rate))})
	}
	return r
}
