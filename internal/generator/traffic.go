package generator

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/traffic"
	"github.com/servebench/servebench/load"
)

// firstSeq grows by ten million a second, which is faster than values are sent. So {{seq}} does not
// repeat what an earlier run has left in a database. JavaScript's numbers hold it exactly until 2053.
var firstSeq = max(1, int64(time.Since(time.Date(2025, 1, 1, 0, 0, 0, 0, time.UTC))/(100*time.Nanosecond)))

// mix puts a workload's routes in the place of the config's one target, which has their address and what they share.
func mix(config *load.Config, w *traffic.Workload, fastCGI bool) {
	common := config.Targets[0]
	config.Targets, config.Traffic = nil, &load.Traffic{Data: w.Data, FirstSeq: firstSeq}
	aimed := func(t load.Target, commonFirst bool) load.Target {
		var shared []load.Header
		for _, h := range common.Header {
			shared = append(shared, load.Header{Name: h.Name, Value: traffic.Literal(h.Value)})
		}
		if commonFirst {
			t.Header = overlay(t.Header, shared)
		} else {
			t.Header = overlay(shared, t.Header)
		}
		params := map[string]string{}
		maps.Copy(params, t.Params)
		maps.Copy(params, common.Params)
		if t.URL, t.Params = common.URL, nil; fastCGI {
			t.Params = params
		}
		return t
	}
	// A flag's header replaces a route's, which may be a recorded token that has run out. A login's are its form's own.
	for _, route := range w.Routes {
		route = aimed(route, true)
		if route.Expect.Status = cmp.Or(route.Expect.Status, common.Expect.Status); len(route.Expect.Contains) == 0 {
			route.Expect.Contains, route.Expect.Decode = common.Expect.Contains, common.Expect.Decode
		}
		config.Targets = append(config.Targets, route)
	}
	for _, step := range w.Login {
		step.Target = aimed(step.Target, false)
		config.Traffic.Login = append(config.Traffic.Login, step)
	}
}

// offerGzip leaves a route as it is if it, or any request recorded for it, says which encodings it takes.
func offerGzip(routes []load.Target) {
	says := func(header []load.Header) bool {
		return slices.ContainsFunc(header, func(h load.Header) bool { return strings.EqualFold(h.Name, "Accept-Encoding") })
	}
	for i, route := range routes {
		if !says(route.Header) && !slices.ContainsFunc(route.Samples, func(s load.Sample) bool { return says(s.Header) }) {
			routes[i].Header = append(route.Header, load.Header{Name: "Accept-Encoding", Value: "gzip"})
		}
	}
}

func overlay(below, above []load.Header) []load.Header {
	return append(slices.DeleteFunc(slices.Clone(below), func(h load.Header) bool {
		return slices.ContainsFunc(above, func(other load.Header) bool { return strings.EqualFold(h.Name, other.Name) })
	}), above...)
}

// part is one agent's share of a mix. Part 0 is this machine's, which fetches the references.
func (r *remote) part(whole *load.Traffic, l *link, firstUser int) *load.Traffic {
	if whole == nil {
		return nil
	}
	part := *whole
	part.Part, part.Parts, part.FirstUser = l.number, r.agents+1, firstUser
	return &part
}
