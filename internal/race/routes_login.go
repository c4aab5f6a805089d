package race

import (
	"context"
	"fmt"
	"time"

	"github.com/servebench/servebench/internal/answer"
	"github.com/servebench/servebench/load"
)

// This file tells a user's answers from a stranger's, where the status does not.

const (
	// A glance at a route is of up to glanceSamples requests of a user, and as many of a stranger.
	glanceSamples, glanceTime = 16, 100 * time.Millisecond
	// What it suggests is confirmed with up to proofSamples of each.
	proofSamples, proofTime = 96, 5 * time.Second
)

// loggedOut says how a route answers a logged-in user as it does a stranger, or is empty.
func (l *Lane) loggedOut(ctx context.Context, cfg load.Config, index int, r *route) string {
	if len(l.users) == 0 || r.writes || r.Described() || cfg.Traffic.LeadsToLogin(cfg.Targets[index].Path) {
		return ""
	}
	anonymous := *cfg.Traffic
	anonymous.Users, anonymous.Position, anonymous.FirstUser = nil, r.control.Position, r.control.User
	cfg.Traffic, cfg.Targets = &anonymous, cfg.Targets[index:index+1]
	stranger := func(ctx context.Context) (*load.Response, error) { return l.field.fetch(ctx, cfg) }
	// An answer that the route refuses is counted under load.
	if response, err := stranger(ctx); err != nil || !r.Accepts(response) {
		return ""
	}
	if answer.AsksPassword(r.First()) {
		return "asks for a password, as it does of a stranger. If it is a public page, give the route an expect_body. If not: " + load.CauseLogin.Advice()
	}
	user := func(ctx context.Context) (*load.Response, error) { return l.fetchRoute(ctx, index, r.control) }
	if l.visit(ctx, user, stranger, glanceSamples, glanceTime).Mixed() {
		if v := l.visit(ctx, user, stranger, proofSamples, proofTime); v.SurelyMixed() {
			return fmt.Sprintf("gives one user a stranger's answer in %d of %d requests. If that is right, give the route an expect_body. If not: %s",
				v.AsStranger, v.Requests, load.CauseLogin.Advice())
		}
	}
	return ""
}

// visit sends the user's requests in a row, so that they reach every replica that takes its turn. The
// stranger's come before and after them, so that what changes with the time is seen to vary.
func (l *Lane) visit(ctx context.Context, user, stranger asker, n int, limit time.Duration) answer.Visit {
	strangers := l.sample(ctx, stranger, n/2, limit/2)
	users := l.sample(ctx, user, n, limit)
	if strangers = append(strangers, l.sample(ctx, stranger, n/2, limit/2)...); len(strangers) == 0 {
		return answer.Visit{}
	}
	return answer.NewVisit(usualStatus(strangers), users)
}
