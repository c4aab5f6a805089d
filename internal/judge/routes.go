package judge

import (
	"slices"

	"github.com/servebench/servebench/internal/finding"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
	"github.com/servebench/servebench/load"
)

// routes has a mix's counts, and for a contender that counts its figures.
func (ev *Evidence) routes(e *Entry) []record.Route {
	if ev.Group.Request.Traffic == nil {
		return nil
	}
	routes, open := record.RoutesOf(e.Total.Targets), together(e.Windows).Targets
	// Where no race was run there are only references, to which the command adds its own load.
	for i := len(routes); i < len(e.Answers); i++ {
		routes = append(routes, record.Route{Name: ev.Group.Request.Traffic.Routes[i].Name})
	}
	for i := range routes {
		r := &routes[i]
		if i < len(e.Answers) {
			r.Response = e.Answers[i]
		}
		if !e.OK() {
			r.Latency = record.Latency{}
			continue
		}
		if i < len(open) && open[i].Latency.Count() > 0 {
			r.OpenLoop = new(record.LatencyOf(open[i].Latency))
		}
		for _, boot := range e.Alone {
			r.BootAloneMS = append(r.BootAloneMS, millis(boot[i]))
		}
		r.AloneMS = rounded(stats.GeoMean(slices.DeleteFunc(slices.Clone(r.BootAloneMS), func(ms float64) bool { return ms == 0 })).Estimate)
	}
	return routes
}

// FailingRoute is the first route that fails too often, however few its requests are among all, or nil.
func FailingRoute(total *load.Result) *load.TargetResult {
	for i, t := range total.Targets {
		if t.Failed >= fewestRouteFailures && float64(t.Failed) > mostRouteFailures*float64(t.Requests) {
			return &total.Targets[i]
		}
	}
	return nil
}

// routeChecks sets each route of the new build against the old one's, by its time with nothing else in flight.
//
// Any of the run's route checks can fail the gate, so for that they share the risk. A pass
// needs every one of them to pass, so for that each has the whole.
func (rule Gate) routeChecks(of finding.Check, looks, sharing int) (checks []finding.Check) {
	now, old := of.New, of.Old
	if of.Ratio == nil || len(now.Routes) != len(old.Routes) || len(now.Routes) < 2 {
		return nil
	}
	for i, route := range now.Routes {
		race := stats.Race{Boots: make([][]float64, 2), Alpha: stats.Alpha / float64(max(1, looks))}
		for boot := range min(len(route.BootAloneMS), len(old.Routes[i].BootAloneMS)) {
			if was, is := old.Routes[i].BootAloneMS[boot], route.BootAloneMS[boot]; was > 0 && is > 0 {
				race.Boots[0], race.Boots[1] = append(race.Boots[0], was), append(race.Boots[1], is)
			}
		}
		if len(race.Boots[0]) < FewestBoots {
			checks = append(checks, finding.Check{Old: old, New: now, Route: route.Name, Ground: finding.Untimed})
			continue
		}
		own, least := race.Ratio(0, 1), 1-rule.Margin
		race.Alpha /= float64(sharing)
		check := finding.Check{Old: old, New: now, Route: route.Name, Margin: rule.Margin, Ground: finding.Imprecise, Ratio: new(interval(race.Ratio(0, 1)))}
		switch {
		case check.Ratio.High < least && now.Unsteady():
			check.Ground = finding.NewIsInDoubt
		case check.Ratio.High < least && old.WritesBehind, own.Low >= least && now.WritesBehind:
			check.Ground = finding.UnequalData
		case check.Ratio.High < least:
			check.Ground = finding.Loss
		case own.Low >= least && old.Unsteady():
			check.Ground = finding.OldIsInDoubt
		case own.Low >= least:
			check.Ground, check.Ratio = finding.NoLoss, new(interval(own))
		}
		checks = append(checks, check)
	}
	return checks
}

// routesIn counts the route checks that a run of so many groups like this one has.
func routesIn(g record.Group, groups int) (n int) {
	for _, c := range g.Contenders {
		if c.App != g.Contenders[0].App {
			n += len(c.Routes)
		}
	}
	return max(1, n*max(1, groups))
}
