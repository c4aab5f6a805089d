package race

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/load"
)

// This file has what a mix of routes needs of a boot: its place in the sequence, and its users.

// loginTime is what the users of spare connections may take for each contender and boot.
const loginTime = 300 * time.Millisecond

// cursor is a place in the sequence of a mix. Contenders that are to be compared all
// begin there. It then moves on as far as any came, so that none is sent the same values again.
type cursor struct{ at, reached int64 }

// cursors lie far apart, and beyond the positions from which references are learned.
type cursors struct{ leadIns, slices, others cursor }

func newCursors() cursors {
	const apart = 1 << 40
	return cursors{cursor{at: apart}, cursor{at: 2 * apart}, cursor{at: 3 * apart}}
}

func (c *cursor) note(requests int64) { c.reached = max(c.reached, c.at+requests) }

func (c *cursor) advance() { c.at = max(c.at, c.reached) }

func (f *Field) mixed() bool { return f.Group.Request.Traffic != nil }

func (f *Field) writes() bool {
	return slices.ContainsFunc(f.Group.Request.Traffic.Workload().Routes, func(t load.Target) bool { return !reads(t) })
}

// mask masks what an app has said.
func (f *Field) mask(text string) string {
	if f.users > 0 {
		return f.secrets.MaskPage(text)
	}
	return f.secrets.Mask(text)
}

// together is each, with every lane's load from the same place in the sequence.
func (f *Field) together(lanes []*Lane, do func(*Lane) error) error {
	f.holding = true
	defer func() { f.holding = false; f.cursors.others.advance() }()
	return each(lanes, do)
}

// shaped gives a burst its place in the mix and its arrivals. It returns the cursor that has to hear how far it came.
func (f *Field) shaped(burst load.Burst) (load.Burst, *cursor) {
	c := &f.cursors.others
	switch burst.Position {
	case f.cursors.leadIns.at:
		c = &f.cursors.leadIns
	case f.cursors.slices.at:
		c = &f.cursors.slices
	default:
		if !f.holding {
			c.advance()
		}
	}
	if burst.Position = 0; f.mixed() {
		burst.Position = c.at
	}
	if burst.Rate > 0 && f.Method.Poisson() {
		burst.Poisson, burst.Seed = true, f.Method.Seed^c.at
	}
	return burst, c
}

// join gives a config's mix the run's seed and this boot's users.
func (l *Lane) join(cfg *load.Config) {
	if t := cfg.Traffic; t != nil {
		t.Seed, t.Users, t.Parts = l.field.Method.Seed, l.users, l.field.lab.Source.Info().Agents+1
	}
}

// logIn gives every contender a user for each connection of the closed loop. The open
// loop's spare connections, which are seldom busy together, get their own as far as that is quick.
func (b *Boot) logIn(ctx context.Context) error {
	f, machine := b.field, b.field.lab.Machine
	if !f.Group.Request.Traffic.LogsIn {
		return nil
	}
	f.progress("logging in")
	if f.Booted == 1 {
		limit := machine.Now().Add(loginTime * time.Duration(len(b.live())))
		for f.users < cmp.Or(f.Group.Connections, f.lab.mostConnections()) && ctx.Err() == nil && (f.users < connectionStep || machine.Now().Before(limit)) {
			f.users++
			b.logInUpTo(ctx, f.users)
		}
	}
	b.logInUpTo(ctx, max(f.users, f.Connections))
	return ctx.Err()
}

func (b *Boot) logInUpTo(ctx context.Context, users int) {
	for _, lane := range b.live() {
		lane.logInUpTo(ctx, users)
	}
}

func (l *Lane) logInUpTo(ctx context.Context, users int) {
	for t := l.field.Group.Request.Traffic; t != nil && t.LogsIn && len(l.users) < users && l.OK() && ctx.Err() == nil; {
		l.closeGenerator()
		l.logIn(ctx, len(l.users))
	}
}

func (l *Lane) logIn(ctx context.Context, number int) {
	cfg, err := l.config()
	var user load.User
	if err == nil {
		user, err = l.field.lab.LogIn(ctx, cfg, number)
		l.field.noteLoss(err)
	}
	secrets := record.SecretsOfUser(user)
	if l.field.secrets.Learn(secrets); l.field.lab.Conceal != nil {
		l.field.lab.Conceal(secrets)
	}
	if l.users = append(l.users, user); err == nil || ctx.Err() != nil {
		return
	}
	status := record.StatusInvalid
	if failure, ok := errors.AsType[*load.Error](err); ok && !slices.Contains([]load.Cause{load.CauseStatus, load.CauseBody}, failure.Cause) {
		status = record.StatusFailed
	}
	l.Drop(status, fmt.Sprintf("could not log user %d in: %v. See the app's log, and the traffic's login.", number+1, err))
}
