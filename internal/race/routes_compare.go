package race

import (
	"fmt"

	"github.com/servebench/servebench/internal/answer"
)

// onRoutes gives the first thing that compare finds between a via's answers and those of another via of its app.
func onRoutes(usual, via *entry, compare func(usual, via *answer.Route) string) string {
	for i, r := range via.routes {
		if found := compare(usual.routes[i].Route, r.Route); found != "" {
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
		if was := old.routes[i]; r.upserts && len(r.statuses) == 1 && len(was.statuses) == 1 && r.status() != was.status() {
			d = answer.Difference{Kind: answer.OtherKind, Text: fmt.Sprintf("status %d, not %d", r.status(), was.status())}
		}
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
		response := responseOf(r.Reference, r.Checked())
		response.Status, e.Answers = r.status(), append(e.Answers, response)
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
