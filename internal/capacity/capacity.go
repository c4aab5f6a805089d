// Package capacity finds the highest open-loop rate that each contender holds within an
// objective. Only this file and scout.go send load; the objective, the search, the check
// by long windows and the words are pure.
package capacity

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

const (
	usualBoots  = 5
	fewestBoots = 2
	scoutStep   = 150 * time.Millisecond
	// quotaScoutStep spans several of a quota's periods.
	quotaScoutStep = 400 * time.Millisecond
	// longestSaturation is unbroken load enough to use up the usual burst of a rate limit.
	longestSaturation = 10 * time.Second
)

// Options say what to look for.
type Options struct {
	SLO SLO
	// TargetRate, if not 0, asks for the cores that it needs.
	TargetRate float64
	// Part says that the group's budget is only a part of the user's.
	Part bool
}

// Result is a group's contenders, and the capacity of each that could be measured.
type Result struct {
	race.Result
	Capacities []record.Capacity
}

// Budget is a group's time under load.
func Budget(g study.Group) time.Duration {
	return cmp.Or(g.Budget, max(48*time.Second, time.Duration(len(g.Contenders))*36*time.Second))
}

// finder is the search of one group.
type finder struct {
	Options
	lab   *race.Lab
	group study.Group
	field *race.Field
	// most is the connections that an open loop may have.
	most     int
	subjects map[string]*subject
	save     func(Result) error
}

// subject is one contender across boots.
type subject struct {
	name string
	*limits
	*search
	long        endurance
	connections int
	// memory is the most that has been seen after a window.
	memory int64
}

// found is the search's conclusion, held to what the closed loop showed.
func (s *subject) found() (outcome string, rate *record.Interval) {
	if outcome, rate = s.conclude(); rate != nil && rate.Estimate > s.ceiling() {
		rate.Estimate = rounded(s.ceiling())
		rate.Low = min(rate.Low, rounded(rate.Estimate*(1-overload)))
	}
	return outcome, rate
}

// telling is the highest window that met the objective, up to the rate that was found, or else the lowest.
func (s *subject) telling(found *record.Interval) (best window) {
	for _, w := range slices.Concat(s.windows, s.long.windows) {
		w.Met = w.Met && (found == nil || w.Rate <= found.Estimate)
		higherHold := w.Met && (!best.Met || w.Rate >= best.Rate)
		lowerMiss := !w.Met && !best.Met && w.Rate < best.Rate
		if best.Rate == 0 || higherHold || lowerMiss {
			best = w
		}
	}
	return best
}

// due gives the next long window, if the search has a rate that needs one.
func (s *subject) due() (burst load.Burst, ok bool) {
	if s.long.done() {
		return burst, false
	}
	_, found := s.found()
	if found == nil {
		return burst, false
	}
	return s.long.burst(*found), true
}

// Find searches a group, and calls save after each round of windows. With an
// error, the result has what was measured until then.
func Find(ctx context.Context, lab *race.Lab, g study.Group, o Options, save func(Result) error) (Result, error) {
	g.Budget = Budget(g)
	if g.Request.Timeout == 0 {
		g.Request.Timeout = max(load.DefaultTimeout, 2*o.SLO.loosest())
	}
	f := &finder{Options: o, lab: lab, group: g, most: g.Connections, subjects: map[string]*subject{}, save: save}
	if f.most == 0 {
		lab, f.most = lab.ForOpenLoop()
	}
	var err error
	if f.field, err = lab.Within(f.shown).Field(ctx, g); err != nil {
		return Result{}, err
	}
	for until := 0.0; until < 1 && f.progress() < 1 && err == nil; {
		until, err = f.boot(ctx, until)
		err = f.field.Cause(err)
	}
	return f.result(err == nil), err
}

// boot takes every search one boot's share beyond from, and returns how far that is.
func (f *finder) boot(ctx context.Context, from float64) (until float64, err error) {
	began := f.lab.Machine.Now()
	boot, err := f.field.Boot(ctx)
	if err != nil {
		return 0, err
	}
	defer boot.Stop()
	// Restarts may take as long as the load does, but no longer.
	boots := min(max(f.group.Budget/max(f.lab.Machine.Now().Sub(began), time.Millisecond), fewestBoots), usualBoots)
	if until = from + 1/float64(boots); until > 0.95 {
		until = 1
	}

	// The next boot warms up in a closed loop, which must not have the open loop's connections.
	defer boot.SetConnections(f.field.Connections)
	boot.SetConnections(f.most)
	for _, lane := range boot.Shuffled() {
		if err := f.enter(ctx, lane); err != nil {
			return 0, err
		}
	}
	for {
		lanes := slices.DeleteFunc(boot.Shuffled(), func(l *race.Lane) bool { return f.subjects[l.Name()].progress() >= until })
		if len(lanes) == 0 {
			return until, f.endure(ctx, boot)
		}
		for _, lane := range lanes {
			if err := f.window(ctx, lane); err != nil {
				return 0, err
			}
		}
		if err := f.save(f.result(false)); err != nil {
			return 0, err
		}
	}
}

// enter readies a lane for its windows, and scouts it in its first boot.
func (f *finder) enter(ctx context.Context, lane *race.Lane) error {
	s := f.subjects[lane.Name()]
	if s != nil {
		s.reboot()
	} else {
		f.lab.Report("saturating "+lane.Name(), 0)
		share := f.group.Budget / time.Duration(len(f.group.Contenders))
		began := f.lab.Machine.Now()
		step := min(scoutStep, max(share/100, 20*time.Millisecond))
		if lane.Contender().Limits.CPU > 0 {
			step = quotaScoutStep
		}
		l, err := scout(ctx, lane, f.most, step, min(share/8, longestSaturation))
		if l == nil {
			return err
		}
		long := newEndurance(share)
		share -= min(f.lab.Machine.Now().Sub(began), share/5) + long.length
		s = &subject{name: lane.Name(), limits: l, search: newSearch(f.SLO, l.saturated.RPS, l.latency, share), long: long,
			connections: cmp.Or(f.group.Connections, l.connections(f.SLO, f.most))}
		f.subjects[s.name] = s
	}
	// This opens the connections, those of a proxy too, outside the windows.
	_, err := lane.Measure(ctx, load.Burst{Duration: scoutStep, Connections: s.connections})
	return err
}

func (f *finder) window(ctx context.Context, lane *race.Lane) error {
	s := f.subjects[lane.Name()]
	burst := s.next()
	sample, err := f.send(ctx, lane, burst)
	if sample != nil {
		s.observe(burst, &sample.Result.Result, s.borrowed(burst.Rate, sample))
		s.windows[len(s.windows)-1].Throttled = sample.Throttled()
	}
	return err
}

// endure gives long windows to those whose search has ended, while their processes are at their oldest.
func (f *finder) endure(ctx context.Context, boot *race.Boot) error {
	for _, lane := range boot.Shuffled() {
		s := f.subjects[lane.Name()]
		for burst, ok := s.due(); ok && lane.OK(); burst, ok = s.due() {
			sample, err := f.send(ctx, lane, burst)
			switch {
			case err != nil:
				return err
			case sample == nil:
			case sample.OK == 0:
				lane.DropFor(&sample.Result.Result)
			default:
				w := s.judged(burst, &sample.Result.Result, s.borrowed(burst.Rate, sample))
				w.Throttled = sample.Throttled()
				s.long.observe(w, sample.Lasting())
			}
		}
	}
	return nil
}

// send runs one window. It gives no sample if the contender drops out.
func (f *finder) send(ctx context.Context, lane *race.Lane, burst load.Burst) (*race.Sample, error) {
	s := f.subjects[lane.Name()]
	burst.Connections = s.connections
	f.lab.Report(fmt.Sprintf("%s at %s a second", s.name, format.Rate(burst.Rate)), f.shown())
	if s.saturated.Bottleneck == "" && burst.Rate > s.saturated.RPS {
		// Where its CPU cannot be seen, a rate limit cannot be told from a slow spell
		// of the machine. Full load first uses up what a limit has saved at rest.
		if _, err := lane.Measure(ctx, load.Burst{Duration: burst.Duration / 2, Connections: s.enough}); err != nil {
			return nil, err
		}
	}
	sample, err := lane.Measure(ctx, burst)
	if sample == nil {
		return nil, err
	}
	s.memory = lane.Memory()
	// Overload explains timeouts and 502s, but not a wrong body.
	if float64(sample.Errors[load.CauseBody]) > judge.MostFailures*float64(sample.Requests) {
		lane.DropFor(&sample.Result.Result)
		return nil, nil
	}
	if sample.Errors[load.CauseTimeout] > 0 {
		// The server still holds the requests that were given up. One more waits behind them.
		_, err = lane.Measure(ctx, load.Burst{Requests: 1, Duration: scoutStep, Connections: 1})
	}
	return sample, err
}

// shown is the share of the group's work that is done, long windows included.
func (f *finder) shown() float64 {
	done := f.progress() * (enduranceShare - 1)
	for _, s := range f.subjects {
		if len(s.long.windows) > 0 {
			done += 1 / float64(len(f.subjects))
		}
	}
	return done / enduranceShare
}

// progress is the share of the group's searches that is done.
func (f *finder) progress() (done float64) {
	for _, s := range f.subjects {
		done += s.progress() / float64(len(f.subjects))
	}
	return done
}

func (f *finder) result(complete bool) Result {
	r := Result{Result: f.field.Unraced(complete)}
	r.Params.Connections = 0
	for i, c := range r.Contenders {
		s := f.subjects[c.Name]
		if s == nil || c.Status != record.StatusOK {
			continue
		}
		capacity := s.record(f.TargetRate)
		telling := s.telling(capacity.Rate)
		capacity.Group, capacity.Throttled = f.group.Name, telling.Throttled
		r.Contenders[i].SetLoad(telling.targets)
		r.Capacities = append(r.Capacities, capacity)
		r.Params.Connections = max(r.Params.Connections, s.connections)
		warnings := s.warnings(capacity, f.Part)
		if judge.ShortOfCPUs(s.saturated, f.lab.ServerCores) {
			warnings = append(warnings, warning.ShortOfCPUs.With(s.saturated.Tier("app").Cores, c.Limits.Cores()))
		}
		for _, w := range warnings {
			w.Group, w.Contenders = f.group.Name, []string{c.Name}
			r.Warnings = append(r.Warnings, w)
		}
	}
	r.Params.Connections = cmp.Or(r.Params.Connections, f.most)
	if complete && len(r.Capacities) > 1 {
		r.Verdict = verdict(r.Capacities, r.Contenders)
	}
	if complete && f.TargetRate > 0 {
		r.Cheapest = cheapest(r.Contenders, r.Capacities, f.TargetRate, f.cramped)
	}
	return r
}

// cramped says that the machine did not give a contender all that its limits allow.
func (f *finder) cramped(c record.Contender) bool {
	s := f.subjects[c.Name]
	return c.Limits.Cores() > f.lab.ServerCores || s != nil && judge.ShortOfCPUs(s.saturated, f.lab.ServerCores)
}
