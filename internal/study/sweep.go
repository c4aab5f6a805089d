package study

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// study makes a group of each combination of the swept values. The document is
// read anew for each combination of vars, so that {NAME} works in any value.
func (r *reader) study(root *node, overrides Overrides) *Study {
	var swept sweep
	if n := root.get("sweep"); n != nil {
		r.vars, r.key = nil, "sweep"
		swept = sweepShape.read(r, n)
		r.key = ""
	}
	overrides.changeSweep(&swept)
	requests := cmp.Or(root.get("requests"), &node{})
	if count := swept.combinations() * float64(max(1, len(requests.asList()))); count > MaxGroups {
		r.failf(cmp.Or(root.get("sweep"), root), "the sweep and the requests make %.0f groups, and the limit is %d; sweep fewer values at once", count, MaxGroups)
	}
	if r.err != nil {
		return nil
	}
	var s *Study
	for _, r.vars = range swept.varSets() {
		doc := documentShape.read(r, root)
		overrides.change(&doc)
		if s == nil {
			s = r.frame(root, doc)
		} else if !reflect.DeepEqual(doc.method.Method, s.Method) {
			r.failf(root.get("method"), "of the method, only the budget can differ between groups; give the rest fixed values")
		}
		base := Group{Vars: r.vars, Latency: doc.latency, Budget: doc.method.budget, limits: doc.limits}
		base.Contenders = r.contenders(root, doc)
		s.Groups = append(s.Groups, swept.groups(base, r.requests(doc))...)
		if r.err != nil {
			return nil
		}
	}
	r.check(&node{}, s.validate())
	return s
}

// frame is the study without its groups.
func (r *reader) frame(root *node, doc document) *Study {
	s := &Study{Name: doc.name, Description: strings.TrimSpace(doc.description), Method: doc.method.Method}
	for i, knob := range doc.knobs {
		if _, swept := r.vars[knob.name]; swept {
			r.failf(root.get("knobs").keys[i], "%s is both a knob and a swept var; keep one", knob.name)
		}
		s.Knobs = append(s.Knobs, Knob{Name: knob.name, Values: knob.value})
	}
	return s
}

// requests names those of several that have no name, since groups are told apart by it.
func (r *reader) requests(doc document) []Request {
	var all []Request
	var urls []string
	for _, app := range doc.apps {
		urls = append(urls, app.value.URL)
	}
	for _, entry := range orElse(doc.requests, located[Request]{at: &node{}}) {
		request, traffic := entry.value, doc.flagTraffic
		r.check(entry.at, request.Validate())
		if traffic == nil && doc.traffic != nil && r.err == nil {
			traffic = r.traffic(doc.traffic, hostsOf(request, urls))
		}
		if traffic != nil {
			r.check(entry.at, traffic.Into(&request))
		}
		taken := func(other Request) bool { return other.Name == request.Name }
		if request.Name == "" && len(doc.requests) > 1 {
			// The path as typed, which holds no secret.
			request.Name = cmp.Or(request.Method, "GET") + " " + cmp.Or(entry.at.get("path"), &node{text: "/"}).text
			if doc.requestsChanged && slices.ContainsFunc(all, taken) {
				request.Name += fmt.Sprintf(" (%d)", len(all)+1)
			}
		}
		if slices.ContainsFunc(all, taken) {
			r.failf(entry.at, "two requests go by %q; give each its own name", request.Name)
		}
		all = append(all, request)
	}
	return all
}

func orElse[V any](values []V, fallback V) []V {
	if len(values) == 0 {
		return []V{fallback}
	}
	return values
}

// combinations is a float, which cannot wrap around.
func (s sweep) combinations() float64 {
	count := float64(max(1, len(s.connections))) * float64(max(1, len(s.gomaxprocs))*max(1, len(s.keepAlive)))
	for _, v := range s.vars {
		count *= float64(len(v.value))
	}
	return count
}

func (s sweep) varSets() []map[string]string {
	sets := []map[string]string{nil}
	for _, v := range s.vars {
		var longer []map[string]string
		for _, set := range sets {
			for _, value := range v.value {
				next := map[string]string{v.name: value}
				maps.Copy(next, set)
				longer = append(longer, next)
			}
		}
		sets = longer
	}
	return sets
}

func (s sweep) groups(base Group, requests []Request) []Group {
	var groups []Group
	for _, request := range requests {
		for _, keepAlive := range orElse(s.keepAlive, true) {
			for _, connections := range orElse(s.connections, 0) {
				for _, procs := range orElse(s.gomaxprocs, 0) {
					g := base
					g.Request, g.Connections, g.GOMAXPROCS = request, connections, procs
					if !keepAlive {
						g.Request.PerConnection = 1
					}
					g.Contenders = slices.Clone(base.Contenders)
					for i := range g.Contenders {
						app := &g.Contenders[i].App
						app.GOMAXPROCS, app.Env = cmp.Or(app.GOMAXPROCS, procs), maps.Clone(app.Env)
					}
					g.Name = s.name(g, keepAlive, len(requests) > 1)
					g.Connections *= max(1, request.Streams)
					groups = append(groups, g)
				}
			}
		}
	}
	return groups
}

// name has only the values that tell g from the other groups.
func (s sweep) name(g Group, keepAlive, severalRequests bool) string {
	var parts []string
	add := func(varies bool, part string) {
		if varies {
			parts = append(parts, part)
		}
	}
	add(severalRequests, g.Request.Name)
	add(len(s.connections) > 1, "c="+strconv.Itoa(g.Connections))
	add(len(s.gomaxprocs) > 1, "gomaxprocs="+FormatGOMAXPROCS(g.GOMAXPROCS))
	add(len(s.keepAlive) > 1, "keepalive="+map[bool]string{true: "on", false: "off"}[keepAlive])
	for _, v := range s.vars {
		add(len(v.value) > 1, v.name+"="+g.Vars[v.name])
	}
	return strings.Join(parts, " ")
}

// FormatGOMAXPROCS is the reverse of ParseGOMAXPROCS.
func FormatGOMAXPROCS(n int) string {
	if n <= 0 {
		return "all"
	}
	return strconv.Itoa(n)
}

// placeholders are filled in when an app starts.
var placeholders = []string{"port", "addr", "socket", "listen", "dir", "servebench", "connections", "gomaxprocs"}

// checkOwnVariable checks the name of a swept var or a knob.
func checkOwnVariable(name string) error {
	switch {
	case name == "GOMAXPROCS":
		return fmt.Errorf("servebench sets %s itself; use the gomaxprocs key", name)
	case name == "PORT" || name == "LISTEN" || slices.Contains(placeholders, name):
		return fmt.Errorf("servebench sets %s itself; choose another name", name)
	}
	return checkVariable("variable", name)
}
