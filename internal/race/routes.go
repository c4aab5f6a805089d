package race

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/servebench/servebench/internal/answer"
	"github.com/servebench/servebench/load"
)

// This file holds the answers of a mix to their references, route by route.

// repeats of a refused request, and of one that passed, show that its values decide, and not chance.
const repeats = 3

// route is one route of one contender, across boots.
type route struct {
	*answer.Route
	name string
	// varies says that its requests differ in their values. changing says that its answers may differ
	// for that, or by user, or by what the mix writes.
	varies, changing bool
	// control is a request that has passed.
	control load.Draw
	// writes says that its requests may not bear a repeat. upserts says that they may both create and update.
	writes, upserts bool
	// statuses counts those of its first responses, as they were sent.
	statuses map[int]int64
}

// upserts says whether 200 and 201 mean the same for a route. Which one comes depends on what was
// written before, also by a rival that shares the database.
func upserts(t load.Target) bool { return !reads(t) && t.Expect.Status == 0 }

func asUpdate(response *load.Response) *load.Response {
	if response != nil && response.Status == http.StatusCreated {
		response = new(*response)
		response.Status = http.StatusOK
	}
	return response
}

// status is the usual one, as it was sent.
func (r *route) status() int {
	if status := r.First().Status; !r.upserts || r.statuses[status] >= r.statuses[http.StatusCreated] {
		return status
	}
	return http.StatusCreated
}

func (r *route) apply(e *load.Expect) {
	r.Apply(e)
	if r.upserts && e.Status == http.StatusOK {
		e.OrStatus = http.StatusCreated
	}
}

// fetchRoute sends one request of a route, on a connection of its own.
func (l *Lane) fetchRoute(ctx context.Context, index int, draw load.Draw) (*load.Response, error) {
	cfg, err := l.config()
	if err != nil {
		return nil, err
	}
	cfg.Targets, cfg.Traffic.Position, cfg.Traffic.FirstUser = cfg.Targets[index:index+1], draw.Position, draw.User
	return l.field.fetch(ctx, cfg)
}

// asker is fetchRoute, for holding the response against the route's reference.
func (l *Lane) asker(index int, draw load.Draw) asker {
	return func(ctx context.Context) (*load.Response, error) {
		response, err := l.fetchRoute(ctx, index, draw)
		if l.entry.routes[index].upserts {
			response = asUpdate(response)
		}
		return response, err
	}
}

// greetRoutes is greet for a mix.
func (b *Boot) greetRoutes(ctx context.Context) error {
	for _, lane := range b.live() {
		lane.awaitAnswer(ctx, lane.knock)
	}
	if err := b.logIn(ctx); err != nil {
		return err
	}
	if b.field.Booted == 1 {
		b.learnRoutes(ctx)
		return ctx.Err()
	}
	for _, lane := range b.live() {
		for i := 0; i < len(lane.entry.routes) && lane.OK() && ctx.Err() == nil; i++ {
			lane.checkRoute(ctx, i)
		}
	}
	return ctx.Err()
}

// knock sends the first thing that a user would.
func (l *Lane) knock(ctx context.Context) (*load.Response, error) {
	cfg, err := l.config()
	if err != nil {
		return nil, err
	}
	if login := cfg.Traffic.Login; len(login) > 0 {
		cfg.Targets = []load.Target{login[0].Target}
	}
	return l.field.fetch(ctx, cfg)
}

// checkRoute drops a contender that has come back from a restart with another answer.
func (l *Lane) checkRoute(ctx context.Context, index int) {
	r := l.entry.routes[index]
	ask := l.asker(index, r.control)
	if r.writes && r.varies {
		return // it may not bear a repeat, and the slices check it
	}
	first, err := ask(ctx)
	if err != nil || r.Accepts(first) || (l.field.writes() || len(l.users) > 0) && r.Admit(first, false) {
		return
	}
	l.checkReference(ctx, r.Reference, ask, first, "its route "+r.name+" ")
}

// relearnRoute sends again a request that the generator refused, if there is one, and says whether its reference has widened.
func (l *Lane) relearnRoute(ctx context.Context, refused *load.Draw) bool {
	if refused == nil {
		return false
	}
	i, r := refused.Target, l.entry.routes[refused.Target]
	// What no values explain may be a clock or a counter, which a known request then shows too.
	switch {
	case r.changing && l.admit(ctx, i, *refused):
		return true
	case !r.varies:
		return l.relearn(ctx, r.Reference, l.asker(i, *refused))
	}
	return !r.writes && !l.passes(ctx, i, r.control) && l.relearn(ctx, r.Reference, l.asker(i, r.control))
}

func (l *Lane) passes(ctx context.Context, index int, draw load.Draw) bool {
	response, err := l.asker(index, draw)(ctx)
	return err == nil && l.entry.routes[index].Accepts(response)
}

// admit learns the answer to a refused request, if the evidence allows.
func (l *Lane) admit(ctx context.Context, index int, draw load.Draw) bool {
	r := l.entry.routes[index]
	cfg, err := l.config()
	again, fetchErr := l.asker(index, draw)(ctx)
	if cmp.Or(err, fetchErr) != nil || r.Accepts(again) || l.routeRefusal(cfg.Traffic, cfg.Targets[index], again) != "" {
		return false
	}
	// Where nothing is written, a known request has no reason to be answered differently too.
	if !l.field.writes() && !l.passes(ctx, index, r.control) {
		return false
	}
	if admitted := r.Admit(again, false); admitted || !r.varies {
		return admitted
	}
	// To repeat a write changes its answer, so there only a variant is learned, such as "updated" for "created".
	if r.writes {
		return !r.OtherKind(again) && r.Admit(again, true)
	}
	for range repeats {
		if l.passes(ctx, index, draw) || !l.passes(ctx, index, r.control) {
			return false
		}
	}
	// Where a rival gives the usual answer for these values, they are not what makes this one odd.
	if r.OtherKind(again) && slices.ContainsFunc(l.boot.live(), func(rival *Lane) bool {
		if rival == l {
			return false
		}
		response, err := rival.asker(index, draw)(ctx)
		return err == nil && response.Status == r.First().Status && !r.OtherKind(response)
	}) {
		return false
	}
	return r.Admit(again, true)
}
