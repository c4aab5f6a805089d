// Package drill disturbs contenders that run as their exports would, and accounts for every request meanwhile.
// Each drill is a file, and a line in the table.
package drill

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
)

// kind is one drill.
type kind struct {
	name string
	// warm asks for servers at their full speed, and tapped for a relay between the proxy and the app.
	warm, tapped bool
	// waits says that it mostly does, so that all contenders can have it at once.
	waits bool
	// ownProcesses says that it signals the app's.
	ownProcesses bool
	run          func(*trial, context.Context) error
}

// kinds are in the order in which they run, so that one life of the servers does for several.
var kinds = []kind{
	{name: study.Overload, warm: true, run: (*trial).overload},
	{name: study.ColdStart, warm: true, ownProcesses: true, run: (*trial).coldStart},
	{name: study.SlowClients, run: (*trial).slowClients},
	{name: study.Restart, ownProcesses: true, run: (*trial).restart},
	{name: study.Crash, tapped: true, ownProcesses: true, run: (*trial).crash},
	{name: study.Idle, tapped: true, waits: true, run: (*trial).idle},
}

// Result is the contenders as they started, and their drills.
type Result struct {
	race.Result
	Drills []record.Drill
}

// subject is one contender across drills.
type subject struct {
	study.Contender
	// started is how its first start went, and stage is its servers while they are fit for another drill.
	started *race.Result
	stage   *stage
	// cured has the changes that have been confirmed.
	cured  map[string]string
	drills []record.Drill
}

type driller struct {
	lab      *race.Lab
	group    study.Group
	subjects []*subject
	save     func(Result) error
}

// Run gives each contender of the group the drills of the lab's method, and calls save after each.
// With an error, the result has those that were done.
func Run(ctx context.Context, lab *race.Lab, g study.Group, save func(Result) error) (Result, error) {
	d := &driller{group: g, save: save}
	for _, c := range g.Contenders {
		d.subjects = append(d.subjects, &subject{Contender: c, cured: map[string]string{}})
	}
	d.lab = lab.Within(d.done)
	err := d.runAll(ctx)
	for _, s := range d.subjects {
		s.strike()
	}
	return d.result(err == nil), err
}

func (d *driller) runAll(ctx context.Context) error {
	chosen := slices.DeleteFunc(slices.Clone(kinds), func(k kind) bool { return !slices.Contains(d.lab.Method.Drills, k.name) })
	for _, s := range d.subjects {
		for _, k := range chosen {
			if k.waits {
				continue
			}
			if err := d.drill(ctx, k, s); err != nil {
				return err
			}
		}
		s.strike()
	}
	for _, k := range chosen {
		if k.waits {
			return d.drill(ctx, k, d.subjects...)
		}
	}
	return nil
}

// drill runs one on some contenders side by side, and then tries the cures for each that failed.
func (d *driller) drill(ctx context.Context, k kind, subjects ...*subject) error {
	trials, errs := make([]*trial, len(subjects)), make([]error, len(subjects))
	for i, s := range subjects {
		var err error
		if trials[i], err = d.prepare(ctx, k, s); err != nil {
			return err
		}
	}
	var running sync.WaitGroup
	for i, t := range trials {
		if t.Outcome == "" {
			d.lab.Report(fmt.Sprintf("%s: %s", subjects[i].Name(), k.name), d.done())
			running.Go(func() { errs[i] = t.run(ctx) })
		}
	}
	running.Wait()
	for i, s := range subjects {
		if errs[i] != nil {
			return errs[i]
		}
		if trials[i].Outcome != record.DrillHeld || k.waits {
			s.strike()
		}
	}
	for i, s := range subjects {
		t := trials[i]
		s.drills = append(s.drills, record.Drill{Contender: s.Name(), Drill: k.name, DrillTrial: t.DrillTrial, Harm: t.harm})
		fix, err := d.cure(ctx, s, t)
		if s.drills[len(s.drills)-1].Fix = fix; err != nil {
			return err
		}
	}
	return d.save(d.result(false))
}

// prepare returns a trial that has its stage, or else its outcome.
func (d *driller) prepare(ctx context.Context, k kind, s *subject) (*trial, error) {
	t := &trial{kind: k}
	switch {
	case s.App.URL != "" || s.Limits.Copies() > 1:
		reason := "It was given by --url, and drills disturb only servers that servebench starts. Give its command with --app."
		if s.App.URL == "" {
			reason = "It has replicas, and drills follow one copy of an app. Leave replicas out of its limits."
		}
		s.started = &race.Result{Group: record.Group{Contenders: []record.Contender{
			{Name: s.Name(), App: s.App.Name, Via: s.Via.Name, Limits: s.Limits, Status: record.StatusSkipped, Reason: reason}}}}
		t.pass(reason)
		return t, nil
	case k.name == study.Idle && s.Via.Kind == study.Direct:
		t.pass("No proxy keeps connections to it, and a browser sends a request again by itself.")
		// It must still be seen to start.
		if s.started != nil {
			return t, nil
		}
	case s.started != nil && s.started.Contenders[0].Status != record.StatusOK:
		t.skip("It did not start with its production config.")
		return t, nil
	}
	if s.stage == nil || !s.stage.suits(k) {
		if err := d.start(ctx, k, s); err != nil {
			return nil, err
		}
	}
	if t.stage = s.stage; t.unfit(k) != "" {
		t.skip("%s", t.unfit(k))
	}
	return t, nil
}

// start gives a subject a new stage. Where an export would only guess that the app takes a socket, it may turn out not to.
func (d *driller) start(ctx context.Context, k kind, s *subject) (err error) {
	s.strike()
	if s.stage, err = d.newStage(ctx, k, s.Contender, k.name); err != nil {
		return err
	}
	guessed := s.started == nil && s.App.InheritSocket == nil && d.lab.Resolve(d.group, s.Contender).Inherits()
	if guessed && s.stage.contender().Status == record.StatusFailed {
		s.strike()
		s.App.InheritSocket = new(false)
		if s.stage, err = d.newStage(ctx, k, s.Contender, k.name); err != nil {
			return err
		}
		s.stage.contender().OwnSocket = true
	}
	if s.started == nil {
		s.started = &s.stage.started
	}
	return nil
}

// strike stops a subject's servers.
func (s *subject) strike() {
	if s.stage != nil {
		s.stage.stop()
		s.stage = nil
	}
}

// cure runs a failed trial again with each of its cures, until one holds. Failing that, it gives the first.
func (d *driller) cure(ctx context.Context, s *subject, failed *trial) (first *record.Fix, _ error) {
	for _, c := range failed.cures {
		fix := &record.Fix{Change: c.change, Settings: c.settings}
		if first == nil {
			first = fix
		}
		if c.settings == nil {
			continue
		}
		started, err := d.tryFix(ctx, s, failed, fix)
		if fix.Confirmed && c.settings[study.ViaKey] == "" {
			maps.Copy(s.cured, c.settings)
		}
		if fix.Confirmed {
			return fix, err
		}
		if fix != first {
			first.AlsoTried = append(first.AlsoTried, fix.Change)
		}
		if err != nil || !started {
			return first, err
		}
	}
	return first, nil
}

// tryFix keeps the fixes that are confirmed, since they would be deployed together.
func (d *driller) tryFix(ctx context.Context, s *subject, failed *trial, fix *record.Fix) (started bool, err error) {
	c, err := s.With(s.cured)
	if err == nil {
		c, err = c.With(fix.Settings)
	}
	if err != nil {
		return false, err
	}
	// An app that cannot do with the change may hang.
	c.App.StartTimeout = max(c.App.StartTimeout, 10*time.Second+3*failed.field.StartTime())
	t := &trial{kind: failed.kind}
	if t.stage, err = d.newStage(ctx, t.kind, c, t.name+"-fix"); err != nil {
		return false, err
	}
	defer t.stop()
	if t.lane == nil {
		t.skip("%s", t.unfit(t.kind))
	} else {
		d.lab.Report(fmt.Sprintf("%s: %s, with a fix", s.Name(), t.name), d.done())
		if err := t.run(ctx); err != nil {
			return true, err
		}
	}
	fix.Trial, fix.Confirmed = &t.DrillTrial, t.Outcome == record.DrillHeld
	return t.lane != nil, nil
}

// done is the share of the drills that are.
func (d *driller) done() float64 {
	n := 0
	for _, s := range d.subjects {
		n += len(s.drills)
	}
	return float64(n) / float64(len(d.subjects)*len(d.lab.Method.Drills))
}

func (d *driller) result(complete bool) (r Result) {
	r.Name, r.Complete, r.Versions = d.group.Name, complete, map[string]string{}
	r.Verdict = record.Verdict{Kind: record.Undecided, Best: []string{}}
	for _, s := range d.subjects {
		r.Drills = append(r.Drills, slices.SortedFunc(slices.Values(s.drills), func(a, b record.Drill) int {
			return slices.Index(study.Drills, a.Drill) - slices.Index(study.Drills, b.Drill)
		})...)
		if s.started == nil {
			continue
		}
		if s.started.SizedFor > 0 {
			// Each drill chooses its own connections.
			r.Params, r.SizedFor = s.started.Params, s.started.SizedFor
			r.Params.Connections = 0
		}
		r.Contenders = append(r.Contenders, s.started.Contenders...)
		maps.Copy(r.Versions, s.started.Versions)
		for _, w := range s.started.Warnings {
			r.Warnings.Add(w, w.Contenders...)
		}
	}
	return r
}
