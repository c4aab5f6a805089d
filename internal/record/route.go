package record

import (
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/load"
)

// Traffic describes a mix.
type Traffic = study.Traffic

// Route is one route's part of a mix.
type Route struct {
	Name     string           `json:"name"`
	Requests int64            `json:"requests"`
	OK       int64            `json:"ok"`
	Failed   int64            `json:"failed"`
	Errors   map[string]int64 `json:"errors,omitempty"`
	// Latency is under the load that the counts are of. In a race that is full load, where it is mostly queueing.
	Latency Latency `json:"latency_ms"`
	// OpenLoop is its latency at a race's common rate.
	OpenLoop *Latency `json:"open_loop_latency_ms,omitempty"`
	// AloneMS is its time with nothing else in flight, by which a gate judges it. BootAloneMS
	// has that for each boot, or 0 where it failed.
	AloneMS     float64   `json:"alone_ms,omitempty"`
	BootAloneMS []float64 `json:"boot_alone_ms,omitempty"`
	Response    *Response `json:"response,omitempty"`
}

// RoutesOf has the counts and latency of each.
func RoutesOf(targets []load.TargetResult) (routes []Route) {
	for _, t := range targets {
		routes = append(routes, Route{Name: t.Name, Requests: t.Requests, OK: t.OK, Failed: t.Failed, Latency: LatencyOf(t.Latency), Errors: ByCause(t.Errors)})
	}
	return routes
}

// ByCause is a count of failures as it is saved.
func ByCause(errors map[load.Cause]int64) map[string]int64 {
	counts := map[string]int64{}
	for cause, n := range errors {
		counts[string(cause)] = n
	}
	return counts
}

// SetLoad gives the contender the counts and latency of other load than a race's. Its references stay.
func (c *Contender) SetLoad(targets []load.TargetResult) {
	if len(c.Routes) != len(targets) {
		return
	}
	for i, r := range RoutesOf(targets) {
		r.Response = c.Routes[i].Response
		c.Routes[i] = r
	}
}
