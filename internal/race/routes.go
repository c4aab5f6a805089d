package race

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/answer"
	"github.com/servebench/servebench/internal/finding"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

// This file learns and checks the answers of a mix, route by route.

const (
	// A route's reference is of up to routeSamples different requests, and firstSamples repeats of one.
	// They end early after routeSampleTime for each contender, or once routeBytes are held, but not before fewestSamples.
	routeSamples, fewestSamples = 128, 4
	routeSampleTime             = 2 * time.Second
	routeBytes                  = 1 << 20
	// repeats of a refused request, and of one that passed, show that its values decide, and not chance.
	repeats = 3
)

// route is one route of one contender, across boots.
type route struct {
	*answer.Route
	name string
	// varies says that its requests differ in their values. changing says that its answers may differ
	// for that, or by user, or by what the mix writes.
	varies, changing bool
	// control is a request that has passed.
	control load.Draw
}

// asker sends one request of a route, on a connection of its own.
func (l *Lane) asker(index int, draw load.Draw) asker {
	return func(ctx context.Context) (*load.Response, error) {
		cfg, err := l.config()
		if err != nil {
			return nil, err
		}
		cfg.Targets, cfg.Traffic.Position, cfg.Traffic.FirstUser = cfg.Targets[index:index+1], draw.Position, draw.User
		return l.field.lab.Fetch(ctx, cfg)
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
	return l.field.lab.Fetch(ctx, cfg)
}

// sampling is what one route of one contender has answered so far.
type sampling struct {
	varied, pinned []*load.Response
	draws          []load.Draw
	err            error
}

func reads(t load.Target) bool {
	return slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, t.Method)
}

// learnRoutes sends every contender the same requests. Contenders and routes take
// turns, so that what one writes shows in the others' answers as something that changes.
func (b *Boot) learnRoutes(ctx context.Context) {
	f, lanes := b.field, b.live()
	targets := f.Group.Request.Traffic.Workload().Routes
	all := map[*Lane][]sampling{}
	for _, lane := range lanes {
		all[lane] = make([]sampling, len(targets))
	}
	held := make([]int, len(targets))
	deadline := f.lab.Machine.Now().Add(routeSampleTime * time.Duration(len(lanes)))
	for pass := 0; pass < routeSamples && ctx.Err() == nil && (pass < fewestSamples || f.lab.Machine.Now().Before(deadline)); pass++ {
		for i, t := range targets {
			if pass >= fewestSamples && held[i] > routeBytes*len(lanes) {
				continue
			}
			// A write is not repeated, since it may not bear that.
			pin := pass < firstSamples && reads(t) && (t.Varies() || f.users > 1)
			for _, lane := range lanes {
				held[i] += all[lane][i].take(ctx, lane, i, load.Draw{Position: int64(1 + pass*len(targets) + i), User: pass}, pin)
			}
		}
	}
	writes := slices.ContainsFunc(targets, func(t load.Target) bool { return !reads(t) })
	for _, lane := range lanes {
		if ctx.Err() == nil {
			lane.makeRoutes(all[lane], writes || f.users > 0)
		}
	}
}

// take returns the bytes that it has added. Errors are left to the slices to count, unless there is no answer at all.
func (s *sampling) take(ctx context.Context, l *Lane, index int, draw load.Draw, pin bool) (bytes int) {
	if s.err != nil && len(s.varied) == 0 {
		return 0
	}
	response, err := l.asker(index, draw)(ctx)
	if s.err = err; err != nil {
		return 0
	}
	s.varied, s.draws = append(s.varied, response), append(s.draws, draw)
	if pin {
		if again, err := l.asker(index, s.draws[0])(ctx); err == nil {
			s.pinned = append(s.pinned, again)
		}
	}
	return len(readable(response))
}

func (l *Lane) makeRoutes(all []sampling, stateful bool) {
	cfg, err := l.config()
	if err != nil {
		l.Drop(record.StatusFailed, err.Error())
		return
	}
	var routes []*route
	var refusals []finding.RouteRefusal
	var weights, latency float64
	for i, t := range cfg.Targets {
		s := all[i]
		if len(s.varied) == 0 {
			l.Drop(record.StatusFailed, fmt.Sprintf("does not answer the route %s: %v. If it is slow to answer, pass --timeout.", t.Name, s.err))
			return
		}
		usual := usualStatus(s.varied)
		if refusal := l.routeRefusal(cfg.Traffic, t, usual[0]); refusal != "" {
			refusals = append(refusals, finding.RouteRefusal{Route: t.Name, Refusal: refusal})
			continue
		}
		if first := usual[0]; t.Expect.Status == 0 && first.Status/100 == 3 && first.Status != http.StatusNotModified && reads(t) {
			l.field.Warnings.Add(warning.RouteRedirects.With(t.Name, first.Status, finding.To(first.Get("Location"))), l.Name())
		}
		r := &route{name: t.Name, varies: t.Varies(), changing: t.Varies() || stateful}
		r.Route = answer.NewRoute(usual, usualStatus(s.pinned), len(t.Expect.Contains) > 0, l.field.secrets.Mask)
		r.control = s.draws[slices.Index(s.varied, r.First())]
		for _, response := range s.varied {
			if r.changing && !r.Accepts(response) && mayPass(cfg.Traffic, t, response) {
				r.Admit(response, r.varies)
			}
		}
		routes, weights, latency = append(routes, r), weights+t.Weight, latency+t.Weight*float64(r.Latency())
	}
	if len(refusals) > 0 {
		l.Drop(record.StatusInvalid, finding.RefusedRoutes(refusals, l.field.Group.Request.Traffic.Recording() != nil))
		return
	}
	l.entry.routes, l.entry.latency = routes, time.Duration(latency/weights)
}

// mayPass says that nothing but its reference speaks against a response.
func mayPass(traffic *load.Traffic, t load.Target, r *load.Response) bool {
	return t.Expect.Check(r.Status, readable(r)) == "" && (t.Expect.Status != 0 || r.Status/100 != 3 || !traffic.LeadsToLogin(r.Get("Location")))
}

func (l *Lane) routeRefusal(traffic *load.Traffic, t load.Target, usual *load.Response) string {
	if t.Expect.Status == 0 && usual.Status/100 == 3 && traffic.LeadsToLogin(usual.Get("Location")) {
		return "redirects to the login. " + load.CauseLogin.Advice()
	}
	return l.refusal(usual, t.Expect.Status)
}

// checkRoute drops a contender that has come back from a restart with another answer.
func (l *Lane) checkRoute(ctx context.Context, index int) {
	r := l.entry.routes[index]
	ask := l.asker(index, r.control)
	if target := l.field.Group.Request.Traffic.Workload().Routes[index]; !reads(target) && r.varies {
		return // it may not bear a repeat, and the slices check it
	}
	first, err := ask(ctx)
	if err != nil || r.Accepts(first) || r.changing && r.Admit(first, false) {
		return
	}
	l.checkReference(ctx, r.Reference, ask, first, "its route "+r.name+" ")
}

// relearnRoutes sends again each request that the generator refused, and says whether a reference has widened.
func (l *Lane) relearnRoutes(ctx context.Context, result *load.Result) (widened bool) {
	for i, target := range result.Targets {
		if target.Refused == nil {
			continue
		}
		r, ask := l.entry.routes[i], l.asker(i, *target.Refused)
		switch {
		case r.changing && l.admit(ctx, i, *target.Refused):
			widened = true
		case !r.varies && target.Errors[load.CauseBody] > 0:
			widened = l.relearn(ctx, r.Reference, ask) || widened
		}
	}
	return widened
}

func (l *Lane) admit(ctx context.Context, index int, draw load.Draw) bool {
	r := l.entry.routes[index]
	cfg, err := l.config()
	again, fetchErr := l.asker(index, draw)(ctx)
	if cmp.Or(err, fetchErr) != nil || r.Accepts(again) || !mayPass(cfg.Traffic, cfg.Targets[index], again) {
		return false
	}
	if admitted := r.Admit(again, false); admitted || !r.varies {
		return admitted
	}
	passes := func(lane *Lane, draw load.Draw) bool {
		response, err := lane.asker(index, draw)(ctx)
		return err == nil && lane.entry.routes[index].Accepts(response)
	}
	for range repeats {
		if passes(l, draw) || !passes(l, r.control) {
			return false
		}
	}
	// Where a rival gives the usual answer for these values, they are not what makes this one odd.
	if r.OtherKind(again) && slices.ContainsFunc(l.boot.live(), func(rival *Lane) bool {
		response, err := rival.asker(index, draw)(ctx)
		return rival != l && err == nil && response.Status == r.First().Status && !r.OtherKind(response)
	}) {
		return false
	}
	return r.Admit(again, true)
}

// routesDisagree says how a via's answers differ from the usual ones of its app.
func routesDisagree(usual, via *entry) string {
	for i, r := range via.routes {
		if found := answer.RoutesDisagree(usual.routes[i].Route, r.Route); found != "" {
			return "on the route " + r.name + ", " + found
		}
	}
	return ""
}

// routesDiffer gives the gravest difference between two apps, on any route.
func routesDiffer(old, now *entry) answer.Difference {
	worst := answer.Difference{Kind: answer.Same}
	for i, r := range now.routes {
		d := answer.CompareRoutes(old.routes[i].Route, r.Route)
		// Across vias, a body that echoes the request differs in what the proxy adds.
		if d.Kind == answer.Same || old.Via.Name != now.Via.Name && answer.RoutesDisagree(old.routes[i].Route, r.Route) == "" {
			continue
		}
		if worst.Kind == answer.Same || worst.Kind == answer.Edited && d.Kind == answer.OtherKind {
			worst = answer.Difference{Kind: d.Kind, Text: "on the route " + r.name + ", " + d.Text}
		}
	}
	return worst
}

// describeRoutes records each route's reference. The contender's own is that of the first.
func (f *Field) describeRoutes(e *entry) {
	e.Answers = nil
	var loose []string
	for _, r := range e.routes {
		e.Answers = append(e.Answers, responseOf(r.Reference, r.Checked()))
		if r.Loose() {
			loose = append(loose, r.name)
		}
	}
	e.LooseRoutes = loose
	e.Record.Response = new(*e.Answers[0])
	e.Record.Response.Checked = "each route against its own reference"
	if old := f.counterpart(e); old != nil {
		// What routes are compared by learns no more, so once is enough.
		if e.comparedWith != old {
			e.comparedWith, e.difference = old, routesDiffer(old, e)
		}
		e.Record.Response.Differs = differenceFrom(old, e.difference)
	}
}
