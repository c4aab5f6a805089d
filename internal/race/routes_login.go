package race

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/answer"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

// This file tells a user's answers from a stranger's, where the status does not.

const (
	// A glance at a route is of up to glanceSamples requests of a user, and as many of a stranger.
	glanceSamples, glanceTime = 16, 100 * time.Millisecond
	// What it suggests is confirmed with up to proofSamples of each.
	proofSamples, proofTime = 256, 5 * time.Second
)

// stranger sends a route's known request with no login. It is nil where that would tell nothing.
func (l *Lane) stranger(index int, r *route) asker {
	cfg, err := l.config()
	if err != nil || len(l.users) == 0 || r.writes || r.Described() || cfg.Traffic.LeadsToLogin(cfg.Targets[index].Path) {
		return nil
	}
	cfg.Traffic.Users, cfg.Traffic.Position, cfg.Traffic.FirstUser = nil, r.control.Position, r.control.User
	cfg.Targets = cfg.Targets[index : index+1]
	return func(ctx context.Context) (*load.Response, error) { return l.field.fetch(ctx, cfg) }
}

// passesStranger says that a stranger's answer would count as a success. One that would not is seen under load.
func (l *Lane) passesStranger(ctx context.Context, index int, r *route) bool {
	ask := l.stranger(index, r)
	if ask == nil {
		return false
	}
	response, err := ask(ctx)
	return err == nil && r.Accepts(response)
}

// checkSessions looks for routes that answer one user now as such, and now as a stranger. A page may do
// that by design, so only a rival that keeps its user surely more often makes a contender invalid.
func (b *Boot) checkSessions(ctx context.Context, all map[*Lane][]sampling) {
	for index, t := range b.field.Group.Request.Traffic.Workload().Routes {
		lanes := b.live()
		if ctx.Err() != nil || !slices.ContainsFunc(lanes, func(l *Lane) bool { return l.mayLoseSessions(ctx, index, all[l][index]) }) {
			continue
		}
		visits := make([]answer.Visit, len(lanes))
		for i, l := range lanes {
			visits[i] = answer.NewVisit(l.visit(ctx, index, proofSamples, proofTime))
		}
		for i, v := range visits {
			switch rival := slices.IndexFunc(visits, v.WorseThan); {
			case !v.SurelyMixed():
			case rival < 0:
				b.field.Warnings.Add(warning.SessionLapses.With(t.Name), lanes[i].Name())
			default:
				lanes[i].Drop(record.StatusInvalid, fmt.Sprintf("its route %s gives one user a stranger's answer in %d of %d requests, and that of %s in %d of %d. %s",
					t.Name, v.AsStranger, v.Requests, lanes[rival].Name(), visits[rival].AsStranger, visits[rival].Requests, load.CauseLogin.Advice()))
			}
		}
	}
}

// mayLoseSessions goes by a glance, and by the first responses, which are more where a route is slow.
func (l *Lane) mayLoseSessions(ctx context.Context, index int, first sampling) bool {
	if !l.passesStranger(ctx, index, l.entry.routes[index]) {
		return false
	}
	strangers, users := l.visit(ctx, index, glanceSamples, glanceTime)
	repeated := first.pinned
	if !l.entry.routes[index].varies {
		repeated = slices.Concat(repeated, first.varied)
	}
	return answer.NewVisit(strangers, users).Mixed() || answer.NewVisit(strangers, repeated).Mixed()
}

// visit sends the user's requests in a row, so that they reach every replica that takes its turn. The
// stranger's come before and after them, so that what changes with the time is seen to vary.
func (l *Lane) visit(ctx context.Context, index, n int, limit time.Duration) (strangers, users []*load.Response) {
	r := l.entry.routes[index]
	stranger := l.stranger(index, r)
	if stranger == nil {
		return nil, nil
	}
	strangers = l.sample(ctx, stranger, n/2, limit/2)
	users = l.sample(ctx, l.asker(index, r.control), n, limit)
	if strangers = append(strangers, l.sample(ctx, stranger, n/2, limit/2)...); len(strangers) == 0 {
		return nil, nil
	}
	return usualStatus(strangers), users
}
