package study

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"time"
)

// Overrides are what flags say. They change the document before its sweep is
// multiplied out, so that a group's name is true of it. A zero field changes nothing.
type Overrides struct {
	// Full applies the file's full block first.
	Full bool
	Apps []App
	// Vias are those of Apps, or else the ones to keep of the file's.
	Vias []string
	// Conf is a via with the user's own config, to add to those.
	Conf                    *Via
	Connections, GOMAXPROCS []int
	Budget                  time.Duration
	Limits                  []Limits
	Runner                  string
	Cluster                 Cluster
	// App and Request change each of those. SetsKeepAlive says that Request leaves none to sweep.
	App           func(*App)
	Request       func(*Request)
	SetsKeepAlive bool
	// Traffic replaces the study's own, and what its requests ask for and expect.
	Traffic *Traffic
}

func (o Overrides) changeSweep(s *sweep) {
	if len(o.Connections) > 0 {
		s.connections = o.Connections
	}
	if len(o.GOMAXPROCS) > 0 {
		s.gomaxprocs = o.GOMAXPROCS
	}
	if o.SetsKeepAlive {
		s.keepAlive = nil
	}
}

func (o Overrides) change(doc *document) {
	nowhere := &node{}
	for _, app := range o.Apps {
		entry := appEntry{App: app}
		for _, name := range o.Vias {
			via := Via{Name: name}
			if name == OwnConf && o.Conf != nil {
				via = *o.Conf
			}
			entry.vias = append(entry.vias, located[Via]{nowhere, via})
		}
		doc.name, doc.apps = "apps", append(doc.apps, located[appEntry]{nowhere, entry})
	}
	doc.method.budget = cmp.Or(o.Budget, doc.method.budget)
	if len(o.Limits) > 0 {
		doc.limits = o.Limits
	}
	// A file's cluster is of no use to another runner that a flag asks for.
	if o.Runner != "" && o.Runner != RunnerKubernetes {
		doc.method.Cluster = Cluster{}
	}
	doc.method.Runner, doc.method.Cluster = cmp.Or(o.Runner, doc.method.Runner), o.Cluster.Over(doc.method.Cluster)
	if o.App != nil {
		for i := range doc.apps {
			o.App(&doc.apps[i].value.App)
		}
	}
	if doc.flagTraffic = o.Traffic; o.Request == nil {
		return
	}
	var requests []located[Request]
	for _, request := range orElse(doc.requests, located[Request]{at: nowhere}) {
		written := request.value
		if q := &request.value; o.Traffic != nil {
			q.Name, q.Method, q.Path, q.Body, q.ExpectStatus, q.ExpectBody = "", "", "", nil, 0, ""
		}
		o.Request(&request.value)
		doc.requestsChanged = doc.requestsChanged || !reflect.DeepEqual(written, request.value)
		if request.value.Path != written.Path {
			request.at = overlay(request.at, &node{form: mapping, keys: []*node{{text: "path"}}, items: []*node{{form: scalar, text: request.value.Path}}})
		}
		// Requests that flags have made the same are one.
		same := func(other located[Request]) bool { return reflect.DeepEqual(other.value, request.value) }
		if !doc.requestsChanged || !slices.ContainsFunc(requests, same) {
			requests = append(requests, request)
		}
	}
	doc.requests = requests
}

// addVia puts each app that speaks its link behind a via too, in place of any of that name. If none does, the first is, to be refused.
func (s *Study) addVia(added *Via) {
	if added == nil {
		return
	}
	via := *added
	for i := range s.Groups {
		g := &s.Groups[i]
		var all []Contender
		for j, c := range g.Contenders {
			if c.Via.Name != via.Name {
				all = append(all, c)
			}
			last := j+1 == len(g.Contenders) || g.Contenders[j+1].App.Name != c.App.Name
			if last && slices.Contains(c.App.Links(), via.linkTo(c.App)) {
				all = append(all, Contender{App: c.App, Via: via})
			}
		}
		if !slices.ContainsFunc(all, func(c Contender) bool { return c.Via.Name == via.Name }) {
			all = append(all, Contender{App: g.Contenders[0].App, Via: via})
		}
		g.Contenders = all
	}
}

// keepVias keeps the study's contenders that go by the named vias. A kind of
// via that the study lacks is put in front of its first app.
func (s *Study) keepVias(names []string) error {
	if len(names) == 0 {
		return nil
	}
	for i := range s.Groups {
		g := &s.Groups[i]
		var chosen []Contender
		for _, name := range names {
			found := slices.DeleteFunc(slices.Clone(g.Contenders), func(c Contender) bool { return c.Via.Name != name })
			if len(found) == 0 {
				via, err := NewVia(name)
				if err != nil {
					return fmt.Errorf("--via: %w", err)
				}
				found = []Contender{{App: g.Contenders[0].App, Via: via}}
			}
			chosen = append(chosen, found...)
		}
		// Apps stay in the study's order, so that the first is still the baseline.
		place := func(c Contender) int {
			return slices.IndexFunc(g.Contenders, func(d Contender) bool { return d.App.Name == c.App.Name })
		}
		slices.SortStableFunc(chosen, func(a, b Contender) int { return place(a) - place(b) })
		g.Contenders = chosen
	}
	return nil
}
