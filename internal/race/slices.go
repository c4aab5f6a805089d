package race

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/load"
)

const (
	// stretchLength is how much of a contender's load is saved as one point.
	stretchLength = 100 * time.Millisecond
	// restWork is the share of a contender's work done between its slices from
	// which the race waits for it. Less is charged too, but waiting would cost more than it mends.
	restWork = 0.02
)

// account is one lane during one run of rounds.
type account struct {
	*Lane
	judge.Tally
	before []runner.TierUsage
	// uncounted is CPU that it used for no counted slice.
	uncounted time.Duration
	// stretch is the point that is being filled, and latency its requests.
	stretch judge.Stretch
	latency load.Histogram
}

// slice is one burst, until its round is whole.
type slice struct {
	*generator.Result
	at    time.Duration
	tally judge.Tally
}

// bursts is what each contender gets in one round.
type bursts struct{ leadIn, slice time.Duration }

// bursts has a lead-in in the first round, so that every boot has one.
func (f *Field) bursts(round int) bursts {
	if f.plan.finest > 0 && round%roundsToALeadIn > 0 {
		return bursts{slice: f.plan.finest}
	}
	return bursts{f.LeadIn, f.Slice}
}

// slices races the lanes for about that long, and returns what each did. With
// an error, the rounds until then still count.
func (b *Boot) slices(ctx context.Context, length time.Duration) (map[*Lane]judge.Tally, error) {
	f, machine := b.field, b.field.lab.Machine
	f.progress("racing")
	if err := each(b.Shuffled(), func(l *Lane) error { return l.wake(ctx) }); err != nil {
		return nil, err
	}
	var accounts []*account
	for _, lane := range b.live() {
		accounts = append(accounts, &account{Lane: lane, before: lane.server.Usage(runner.CPUOnly)})
		lane.used()
	}
	// The first round waits in any case, since what its contenders put off may not be known yet.
	f.waitsForRest = true
	endWatch := f.watchCPUs()
	var err error
	for rounds, elapsed := 0, time.Duration(0); err == nil && len(b.live()) > 0 && (rounds == 0 || elapsed+elapsed/time.Duration(2*rounds) < length); {
		roundBegan := machine.Now()
		if err = b.round(ctx, accounts, f.bursts(rounds)); spoiled(err) {
			err = nil
			continue
		}
		rounds, elapsed = rounds+1, elapsed+machine.Now().Sub(roundBegan)
		f.plan.sliced += machine.Now().Sub(roundBegan)
	}

	tallies := map[*Lane]judge.Tally{}
	var servers time.Duration
	for _, a := range accounts {
		servers += a.close(ctx)
		tallies[a.Lane] = a.Tally
	}
	if len(b.live()) == len(accounts) {
		endWatch(servers)
	}
	return tallies, err
}

// wake sends a little untimed load to a lane that has rested for long, and whose server may have closed its connections.
func (l *Lane) wake(ctx context.Context) error {
	if l.field.lab.Source.Info().Driver || l.field.reconnects() {
		return nil
	}
	_, err := l.untimed(ctx, load.Burst{Duration: judge.FineSlice, Position: l.field.cursors.leadIns.at})
	l.field.cursors.leadIns.advance()
	if l.OK() {
		l.awaitRest(ctx, judge.FineSlice)
	}
	return err
}

// round gives each contender one slice, in random order. It counts whole or not
// at all, so that contenders are always compared over the same stretch of time.
func (b *Boot) round(ctx context.Context, accounts []*account, lengths bursts) error {
	f := b.field
	sent := make([]*slice, len(accounts))
	f.cursors.leadIns.advance()
	f.cursors.slices.advance()
	for _, i := range f.rng.Perm(len(accounts)) {
		var err error
		if sent[i], err = accounts[i].slice(ctx, accounts, lengths); err != nil && !errors.Is(err, errDropped) {
			for j, s := range sent {
				if s != nil {
					accounts[j].uncounted += s.tally.CPU
				}
			}
			return err
		}
	}
	f.Boots = f.Booted
	for i, s := range sent {
		if a := accounts[i]; a.Lane.OK() {
			a.count(s)
		}
	}
	f.waitsForRest = slices.ContainsFunc(accounts, (*account).worksAtRest)
	return nil
}

// worksAtRest says whether the contender puts off enough work to wait for. One
// collection after one short slice is not yet a habit.
func (a *account) worksAtRest() bool {
	sum := a.entry.Sliced()
	sum.Add(a.Tally)
	return a.Lane.OK() && float64(sum.RestCPU) > restWork*float64(max(sum.Wall, 3*stretchLength))
}

// slice sends one slice, and books the CPU that every lane used meanwhile. With
// an error there is no result, but there may be CPU to take off the account.
func (a *account) slice(ctx context.Context, all []*account, lengths bursts) (*slice, error) {
	f, machine := a.field, a.field.lab.Machine
	a.readRest()
	if f.reconnects() {
		defer a.discount(ctx, a.hangUp)
		var err error
		if a.discount(ctx, func() { err = a.connect(ctx) }); err != nil {
			return nil, err
		}
	}
	for _, other := range all {
		other.readRest()
	}
	s := &slice{at: machine.Now().Sub(f.began)}
	var err error
	s.Result, s.tally, err = a.sendSlice(ctx, lengths)
	machine.Sleep(fallAsleep)
	if s.tally.CPU, _ = a.used(); err != nil {
		return s, err
	}
	for _, other := range all {
		if other != a {
			s.tally.RivalsCPU += other.readRest()
		}
	}
	if f.waitsForRest {
		a.awaitRest(ctx, s.Duration)
		a.chargeRest(a.used())
	}
	return s, nil
}

// sendSlice sends the lead-in and the slice with no pause between, and returns both together.
func (l *Lane) sendSlice(ctx context.Context, lengths bursts) (both *generator.Result, t judge.Tally, err error) {
	if lengths.leadIn > 0 {
		if both, err = l.send(ctx, load.Burst{Duration: lengths.leadIn, Position: l.field.cursors.leadIns.at}); err != nil {
			return nil, t, err
		}
	}
	timed, err := l.send(ctx, load.Burst{Duration: lengths.slice, Position: l.field.cursors.slices.at})
	if err != nil {
		return nil, t, err
	}
	l.entry.addGenerators(timed)
	if both == nil {
		both = timed
	} else {
		t.LeadIn, t.Warm = load.Span{OK: both.OK, Duration: both.Duration}, load.Span{OK: timed.OK, Duration: timed.Duration}
		both.Append(&timed.Result)
	}
	t.OK, t.Wall = both.OK, both.Duration
	return both, t, nil
}

// readRest books what a lane used since it came to rest, and returns that.
func (a *account) readRest() time.Duration {
	if !a.Lane.OK() {
		return 0
	}
	cpu, elapsed := a.used()
	a.entry.IdleWork += cpu
	a.entry.Rested += elapsed
	a.chargeRest(cpu, elapsed)
	return cpu
}

// chargeRest takes CPU used between slices for work that they put off, all but the background.
func (a *account) chargeRest(cpu, elapsed time.Duration) {
	deferred := a.beyondBackground(cpu, elapsed)
	a.RestCPU += deferred
	a.uncounted += cpu - deferred
}

// discount does something whose CPU is no part of any slice.
func (a *account) discount(ctx context.Context, do func()) {
	do()
	if a.Lane.OK() {
		a.awaitRest(ctx, 0)
		cpu, _ := a.used()
		a.uncounted += cpu
	}
}

// connect uses every connection once, so that a proxy's upstream connections are made too.
func (l *Lane) connect(ctx context.Context) error {
	if l.field.Group.Request.PerConnection == 1 || l.field.lab.Source.Info().Driver {
		return nil
	}
	_, err := l.send(ctx, load.Burst{Requests: int64(l.field.Connections)})
	return err
}

// hangUp closes the lane's connections, if there is no room to keep them while it rests.
func (l *Lane) hangUp() {
	if l.gen != nil && l.field.reconnects() {
		l.gen.Disconnect()
	}
}

func (a *account) count(s *slice) {
	if a.stretch.Wall == 0 {
		a.stretch.Boot, a.stretch.At = a.field.Booted, s.at
	}
	a.Add(s.tally)
	a.stretch.Add(s.tally)
	a.stretch.Failed += s.Failed
	a.latency.Merge(s.Latency)
	if a.stretch.Wall >= stretchLength {
		a.endStretch()
	}
	a.countRequests(&s.Result.Result)
}

func (a *account) endStretch() {
	if a.stretch.Wall > 0 {
		a.stretch.P50, a.stretch.P99 = a.latency.Quantile(0.5), a.latency.Quantile(0.99)
		a.entry.Stretches = append(a.entry.Stretches, a.stretch)
		a.stretch, a.latency = judge.Stretch{}, load.Histogram{}
	}
}

// close adds the account to its contender's boot, and returns all the CPU that its servers used.
func (a *account) close(ctx context.Context) time.Duration {
	if !a.Lane.OK() || a.Wall == 0 {
		return 0
	}
	a.readRest()
	a.awaitRest(ctx, a.field.Slice)
	a.chargeRest(a.used())
	a.endStretch()
	// The quick readings miss processes that were started meanwhile, and this one does not.
	used := a.entry.onlyLoaded(usedSince(a.before, a.server.Usage(runner.CPUOnly)), a.Wall)
	a.CPU, a.RestCPU = max(0, totalCPU(used)-a.uncounted), max(0, a.RestCPU)
	e := a.entry
	e.addTiers(used, a.CPU)
	a.Earned = e.earned(used, a.CPU)
	if len(e.Boots) < a.field.Booted {
		e.Boots = append(e.Boots, judge.Tally{})
	}
	e.Boots[len(e.Boots)-1].Add(a.Tally)
	return totalCPU(used)
}

// countRequests adds closed-loop load to the contender's total, and drops the
// contender once even a faultless remainder could not bring its failures within the limit.
func (l *Lane) countRequests(r *load.Result) {
	p, counted := l.field.plan, *r
	counted.Series = nil
	l.entry.Total.Append(&counted)
	switch {
	case r.OK == 0:
		l.DropFor(r)
	case l.entry.failsBeyond(float64(p.slices+p.audits) / float64(p.sliced+p.audited+r.Duration)):
		l.DropFor(&l.entry.Total)
	}
}

// failsBeyond says whether its failures would be too many among so many times its requests.
func (e *entry) failsBeyond(times float64) bool {
	return float64(e.Total.Failed) > judge.MostFailures*float64(e.Total.Requests)*max(1, times)
}
