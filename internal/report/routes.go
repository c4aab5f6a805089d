package report

import (
	"slices"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

// What a table of routes says of its latency, by the load that it is of.
const (
	routesAtFullLoad = "At full load all routes wait in the same queues, so their latency says little about each."
	routesAtRate     = "Latency runs from when each request was due."
	routesAtCapacity = "Of the highest window that met the objective, or else the lowest that was tried. " + routesAtRate
)

func routesCaption(open bool) string {
	if open {
		return routesAtRate
	}
	return routesAtFullLoad
}

// routes has a row for each route of each contender, with those of one route together.
func (b *builder) routes(field []record.Contender, caption string) *block {
	var names []string
	open, alone := false, false
	for _, c := range field {
		for _, r := range c.Routes {
			if !slices.Contains(names, r.Name) && len(names) < mostRoutes {
				names = append(names, r.Name)
			}
			open, alone = open || r.OpenLoop != nil, alone || r.AloneMS > 0
		}
	}
	if len(names) == 0 {
		return nil
	}
	full := when(open || alone, "full load")
	t := &table{Columns: []column{{Left: true}, {Left: true}, {Head: "share"}, {Head: "ok", Optional: len(field) > 1}, {Head: "failed"}, {Head: "alone"},
		{Over: "open loop", Head: "p50"}, {Over: "open loop", Head: "p99"}, {Over: full, Head: "p50", Optional: open}, {Over: full, Head: "p99", Optional: open}}}
	byName, totals := make([]map[string]record.Route, len(field)), make([]float64, len(field))
	for i, c := range field {
		byName[i] = map[string]record.Route{}
		for _, r := range c.Routes {
			byName[i][r.Name], totals[i] = r, totals[i]+float64(r.Requests)
		}
	}
	for _, name := range names {
		for i, c := range field {
			r, ok := byName[i][name]
			if !ok {
				continue
			}
			paced, style := &record.Latency{}, 0
			if r.OpenLoop != nil {
				paced = r.OpenLoop
			}
			if len(field) > 1 {
				style = b.style(c.Name)
			}
			t.add(style, false, slices.Concat([]cell{text(name), text(when(len(field) > 1, c.Name)), positive(share(float64(r.Requests), totals[i]), format.Percent),
				text(format.Count(r.OK)), {Text: when(r.Failed > 0, format.Count(r.Failed)), Tone: warn}},
				millisCells(r.AloneMS, paced.P50, paced.P99, r.Latency.P50, r.Latency.P99))...)
		}
	}
	return &block{Title: "Routes", Table: t.compact(), Caption: join(" ", when(alone, "Alone is a route's time with nothing else in flight, by which the gate judges it."), caption)}
}

// mostRoutes is more than a run can have, and bounds the work for one that was edited.
const mostRoutes = 200

// routeAnswers lists what each route of the first contender sent, and what was checked of it.
func routeAnswers(field []record.Contender) *block {
	t := &table{Columns: []column{{Left: true}, {Head: "status"}, {Head: "body"}, {Head: "checked", Left: true}}}
	for _, r := range field[0].Routes {
		if a := r.Response; a != nil {
			t.add(0, false, text(r.Name), text(itoa(a.Status)), text(join(" ", format.Bytes(a.BodyBytes), a.Encoding)), text(a.Checked))
		}
	}
	if len(t.Rows) == 0 {
		return nil
	}
	return &block{Title: "The routes' answers", Caption: "What " + field[0].Name + " sent, and what was checked of every response.", Table: t.compact(), PageOnly: true}
}

// routes follow a sheet's other rows, and are told from them by having a route.
func (s *sheet) routes(group, contender string, routes []record.Route) {
	for _, r := range routes {
		s.newRow()
		if contender != "" {
			s.text("group", group)
			s.text("contender", contender)
		}
		s.text("route", r.Name)
		s.set("requests", itoa(r.Requests))
		s.set("ok", itoa(r.OK))
		s.set("failed", itoa(r.Failed))
		s.latency(r.OK > 0, r.Latency)
		if r.OpenLoop != nil {
			s.number("open_p50_ms", true, r.OpenLoop.P50)
			s.number("open_p99_ms", true, r.OpenLoop.P99)
		}
		if r.AloneMS > 0 {
			s.number("alone_ms", true, r.AloneMS)
		}
	}
}
