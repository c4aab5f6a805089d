// Package capacity finds the highest open-loop rate that each contender holds
// within an objective. Only this file and scout.go send load; the objective, the
// search and the words are pure. It may import every stage but report and cli.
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
	"github.com/servebench/servebench/load"
)

const (
	usualBoots  = 5
	fewestBoots = 2
	scoutStep   = 150 * time.Millisecond
	// longestSaturation is unbroken load enough to use up the usual burst of a rate limit.
	longestSaturation = 10 * time.Second
)

// Options say what to look for.
type Options struct {
	SLO SLO
	// TargetRate, if not 0, asks for the cores that it needs.
	TargetRate float64
}

// Result is a group's contenders, and the capacity of each that could be measured.
type Result struct {
	race.Result
	Capacities []record.Capacity
}

// Budget is a group's time under load.
func Budget(g study.Group) time.Duration {
	return cmp.Or(g.Budget, max(40*time.Second, time.Duration(len(g.Contenders))*25*time.Second))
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
	connections int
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
	if f.field, err = lab.Within(f.progress).Field(ctx, g); err != nil {
		return Result{}, err
	}
	for until := 0.0; until < 1 && f.progress() < 1 && err == nil; {
		until, err = f.boot(ctx, until)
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
			return until, nil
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
		l, err := scout(ctx, lane, f.most, min(scoutStep, max(share/100, 20*time.Millisecond)), min(share/8, longestSaturation))
		if l == nil {
			return err
		}
		share -= min(f.lab.Machine.Now().Sub(began), share/5)
		s = &subject{lane.Name(), l, newSearch(f.SLO, l.saturated.RPS, l.latency, share), cmp.Or(f.group.Connections, l.connections(f.SLO, f.most))}
		f.subjects[s.name] = s
	}
	// This opens the connections, those of a proxy too, outside the windows.
	_, err := lane.Measure(ctx, load.Burst{Duration: scoutStep, Connections: s.connections})
	return err
}

func (f *finder) window(ctx context.Context, lane *race.Lane) error {
	s := f.subjects[lane.Name()]
	burst := s.next()
	burst.Connections = s.connections
	f.lab.Report(fmt.Sprintf("%s at %s a second", s.name, format.Rate(burst.Rate)), f.progress())
	if s.saturated.Bottleneck == "" && burst.Rate > s.saturated.RPS {
		// Where its CPU cannot be seen, a rate limit cannot be told from a slow spell
		// of the machine. Full load first uses up what a limit has saved at rest.
		if _, err := lane.Measure(ctx, load.Burst{Duration: burst.Duration / 2, Connections: s.enough}); err != nil {
			return err
		}
	}
	sample, err := lane.Measure(ctx, burst)
	if sample == nil {
		return err
	}
	// Overload explains timeouts and 502s, but not a wrong body.
	if float64(sample.Errors[load.CauseBody]) > judge.MostFailures*float64(sample.Requests) {
		lane.DropFor(&sample.Result.Result)
		return nil
	}
	s.observe(burst, &sample.Result.Result, s.borrowed(burst.Rate, sample))
	if sample.Errors[load.CauseTimeout] > 0 {
		// The server still holds the requests that were given up. One more waits behind them.
		_, err = lane.Measure(ctx, load.Burst{Requests: 1, Duration: scoutStep, Connections: 1})
	}
	return err
}

// progress is the share of the group's work that is done.
func (f *finder) progress() (done float64) {
	for _, s := range f.subjects {
		done += s.progress() / float64(len(f.subjects))
	}
	return done
}

func (f *finder) result(complete bool) Result {
	r := Result{Result: f.field.Unraced(complete)}
	r.Params.Connections = 0
	for _, c := range r.Contenders {
		s := f.subjects[c.Name]
		if s == nil || c.Status != record.StatusOK {
			continue
		}
		capacity := s.record(f.TargetRate)
		capacity.Group = f.group.Name
		r.Capacities = append(r.Capacities, capacity)
		r.Params.Connections = max(r.Params.Connections, s.connections)
		for _, w := range s.warnings(capacity) {
			w.Group, w.Contenders = f.group.Name, []string{c.Name}
			r.Warnings = append(r.Warnings, w)
		}
	}
	r.Params.Connections = cmp.Or(r.Params.Connections, f.most)
	if complete && len(r.Capacities) > 1 {
		r.Verdict = verdict(r.Capacities)
	}
	return r
}
