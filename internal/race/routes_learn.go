package race

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/answer"
	"github.com/servebench/servebench/internal/finding"
	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

// This file makes the references of a mix, in the first boot.

const (
	// A route's reference is of up to routeSamples different requests, and firstSamples repeats of one.
	// They end early after routeSampleTime for each contender, or once routeBytes are held, but not before fewestSamples.
	routeSamples, fewestSamples = 128, 4
	routeSampleTime             = 2 * time.Second
	routeBytes                  = 1 << 20
)

// sampling is what one route of one contender has answered so far.
type sampling struct {
	varied, pinned []*load.Response
	draws          []load.Draw
	err            error
}

func reads(t load.Target) bool {
	return slices.Contains([]string{"", http.MethodGet, http.MethodHead, http.MethodOptions}, t.Method)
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
			for turn := range lanes {
				// Each is first in turn, and so the one that creates what they share.
				lane := lanes[(pass+turn)%len(lanes)]
				held[i] += all[lane][i].take(ctx, lane, i, load.Draw{Position: int64(1 + pass*len(targets) + i), User: pass}, pin)
			}
		}
	}
	for _, lane := range lanes {
		if ctx.Err() == nil {
			lane.makeRoutes(ctx, all[lane], f.writes() || f.users > 0)
		}
	}
	b.checkSessions(ctx, all)
}

// take returns the bytes that it has added. Errors are left to the slices to count, unless there is no answer at all.
func (s *sampling) take(ctx context.Context, l *Lane, index int, draw load.Draw, pin bool) (bytes int) {
	if s.err != nil && len(s.varied) == 0 {
		return 0
	}
	response, err := l.fetchRoute(ctx, index, draw)
	if s.err = err; err != nil {
		return 0
	}
	s.varied, s.draws = append(s.varied, response), append(s.draws, draw)
	if pin {
		// Its user changes, so that what belongs to a session shows as something that varies.
		if again, err := l.fetchRoute(ctx, index, load.Draw{Position: s.draws[0].Position, User: draw.User}); err == nil {
			s.pinned = append(s.pinned, again)
		}
	}
	return len(readable(response))
}

func (l *Lane) makeRoutes(ctx context.Context, all []sampling, stateful bool) {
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
		r, refusal := l.makeRoute(cfg.Traffic, t, s, stateful)
		if r != nil && answer.AsksPassword(r.First()) && l.passesStranger(ctx, i, r) {
			refusal = "asks for a password, as it does of a stranger. If it is a public page, give the route an expect_body. If not: " + load.CauseLogin.Advice()
		}
		if refusal != "" {
			refusals = append(refusals, finding.RouteRefusal{Route: t.Name, Refusal: refusal})
			continue
		}
		routes, weights, latency = append(routes, r), weights+t.Weight, latency+t.Weight*float64(r.Latency())
	}
	if len(refusals) > 0 {
		l.Drop(record.StatusInvalid, finding.RefusedRoutes(refusals, l.field.Group.Request.Traffic.Recording() != nil))
		return
	}
	l.entry.routes, l.entry.latency = routes, time.Duration(latency/weights)
}

// makeRoute gives no route, and the reason, if the first responses are not fit to race on.
func (l *Lane) makeRoute(traffic *load.Traffic, t load.Target, s sampling, stateful bool) (*route, string) {
	r := &route{name: t.Name, varies: t.Varies(), changing: t.Varies() || stateful, writes: !reads(t), upserts: upserts(t), statuses: map[int]int64{}}
	counts, refusal := load.TargetResult{Requests: int64(len(s.varied))}, ""
	for i, response := range s.varied {
		if why := l.routeRefusal(traffic, t, response); why != "" {
			counts.Failed, refusal = counts.Failed+1, why
		}
		if r.statuses[response.Status]++; r.upserts {
			s.varied[i] = asUpdate(response)
		}
	}
	// A PUT may create with a body, and update without one.
	replaces, all := t.Method == http.MethodPut && r.upserts, s.varied
	if replaces && r.statuses[http.StatusNoContent] < counts.Requests {
		all = slices.DeleteFunc(slices.Clone(all), func(response *load.Response) bool { return response.Status == http.StatusNoContent })
	}
	usual := usualStatus(all)
	if why := l.routeRefusal(traffic, t, usual[0]); why != "" {
		return nil, why
	}
	if judge.FailingRoute(&load.Result{Targets: []load.TargetResult{counts}}) != nil {
		return nil, fmt.Sprintf("fails %d of its first %d requests: it %s", counts.Failed, counts.Requests, refusal)
	}
	if first := usual[0]; t.Expect.Status == 0 && first.Status/100 == 3 && first.Status != http.StatusNotModified && !r.writes {
		l.field.Warnings.Add(warning.RouteRedirects.With(t.Name, first.Status, finding.To(first.Get("Location"))), l.Name())
	}
	r.Route = answer.NewRoute(all, usual, usualStatus(s.pinned), len(t.Expect.Contains) > 0, l.field.mask)
	r.OneSession = len(l.users) == 1
	r.control = s.draws[slices.Index(s.varied, r.First())]
	if replaces && r.First().Status == http.StatusOK {
		r.AcceptStatus(http.StatusNoContent)
	}
	// An answer of another kind needs the evidence that admit gathers, once the load meets it.
	for _, response := range usual {
		if r.changing && !r.Accepts(response) {
			r.Admit(response, false)
		}
	}
	return r, ""
}

// routeRefusal says why a response has no status to race on, or is empty.
func (l *Lane) routeRefusal(traffic *load.Traffic, t load.Target, response *load.Response) string {
	if t.Expect.Status == 0 && response.Status/100 == 3 && traffic.LeadsToLogin(response.Get("Location")) {
		return "redirects to the login. " + load.CauseLogin.Advice()
	}
	return l.refusal(response, t.Expect.Status)
}
