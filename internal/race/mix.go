package race

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

// This file has what a mix of routes needs of a boot: its place in the sequence, and its users.

const (
	// loginTime is what logging in may take for each contender in the first boot, where the race chooses the connections.
	loginTime = 3 * time.Second
	// cheapLogins are repeated in every boot, also those that only the open loop's spare connections need.
	cheapLogins = 300 * time.Millisecond
)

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

// together sends all that do sends from the same place in the sequence.
func (f *Field) together(do func() error) error {
	f.holding = true
	defer func() { f.holding = false; f.cursors.others.advance() }()
	return do()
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

// logIn gives every contender the same number of users: one for each connection, unless that would take too long.
func (b *Boot) logIn(ctx context.Context) error {
	f, machine := b.field, b.field.lab.Machine
	if !f.Group.Request.Traffic.LogsIn {
		return nil
	}
	f.progress("logging in")
	wanted, limit := cmp.Or(f.Group.Connections, f.lab.mostConnections()), time.Duration(math.MaxInt64)
	switch {
	case f.Group.Connections > 0:
	case f.Booted == 1:
		limit = loginTime * time.Duration(len(b.live()))
	case f.loginsTook > cheapLogins:
		wanted = min(f.users, f.Connections)
	}
	began, users := machine.Now(), 0
	for ; users < wanted && ctx.Err() == nil && (users < connectionStep || machine.Now().Sub(began) < limit); users++ {
		for _, lane := range b.live() {
			lane.logIn(ctx, users)
		}
	}
	if f.Booted == 1 {
		f.users, f.loginsTook = users, machine.Now().Sub(began)/time.Duration(max(1, len(b.Lanes)))
	}
	return ctx.Err()
}

func (l *Lane) logIn(ctx context.Context, number int) {
	cfg, err := l.config()
	var user load.User
	if err == nil {
		user, err = load.LogIn(ctx, cfg, number)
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

// noteSharing warns where the race has chosen more connections than it had time to log in.
func (f *Field) noteSharing() {
	if f.users > 0 && f.users < f.Connections {
		f.Warnings.Add(warning.SharedUsers.With(f.Connections, f.users))
	}
}
