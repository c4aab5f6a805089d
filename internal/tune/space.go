package tune

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
)

// mostKnobValues keeps a search within what a budget of minutes can tell apart.
const mostKnobValues = 200

// Space is a starting point, and what may be changed about it.
type Space struct {
	// group has the load, and start alone as its contender.
	group study.Group
	start study.Contender
	// vias are those that the link may be changed to.
	vias  []study.Via
	knobs []study.Knob
	// only limits the dimensions, unless it is empty.
	only []string
	goal *Goal
	// servers limits those of a recipe, unless it is empty. recipeOnly leaves the proxy's settings alone.
	servers    []string
	recipeOnly bool
}

// Options narrow a space. Each of From is KEY=VALUE, and Only has names of dimensions.
type Options struct {
	From, Only, Servers []string
	RecipeOnly          bool
	// Goal is nil for a search for throughput.
	Goal *Goal
}

// NewSpace starts from the first contender of the study's first group that
// takes the settings in From. Its errors are bad input.
func NewSpace(s *study.Study, o Options) (*Space, error) {
	space := &Space{group: s.Groups[0], knobs: s.Knobs, goal: o.Goal, servers: o.Servers, recipeOnly: o.RecipeOnly}
	if all := space.group.Contenders; slices.ContainsFunc(all, func(c study.Contender) bool { return c.Limits != all[0].Limits }) {
		return nil, errors.New("settings are searched under one set of limits; give one --limits, or race several with compare or capacity")
	}
	// A recipe's servers are chosen behind a proxy, as they would be deployed.
	if space.project() != nil {
		space.group.Contenders = slices.SortedStableFunc(slices.Values(space.group.Contenders), func(a, b study.Contender) int {
			return cmp.Compare(rankOfVia(a, s), rankOfVia(b, s))
		})
	}
	if err := space.checkKnobs(); err != nil {
		return nil, err
	}
	var first error
	for _, c := range space.group.Contenders {
		err := space.startFrom(c, o.From)
		if first = cmp.Or(first, err); err == nil {
			first = nil
			break
		}
	}
	if first != nil {
		return nil, fmt.Errorf("--from: %w", first)
	}
	if space.start.App.URL != "" && len(s.Knobs) > 0 {
		return nil, errors.New("a server given by --url cannot be restarted with other knobs; pass --app")
	}
	space.findVias()
	space.group.Contenders = []study.Contender{space.start}
	for _, text := range o.Only {
		name, err := space.dimensionName(text, nil)
		if err != nil {
			return nil, fmt.Errorf("--search: %w", err)
		}
		space.only = append(space.only, name)
	}
	dimensions, err := space.dimensions(site{cores: 1, goApp: true})
	if err == nil && len(dimensions) == 0 && !o.RecipeOnly {
		err = space.nothingToSearch()
	}
	return space, err
}

// rankOfVia puts the first app's contenders that have a proxy before all others.
func rankOfVia(c study.Contender, s *study.Study) int {
	if c.App.Name == s.Groups[0].Contenders[0].App.Name && c.Via.Kind != study.Direct {
		return 0
	}
	return 1
}

func (s *Space) checkKnobs() error {
	values := 0
	for _, knob := range s.knobs {
		values += len(knob.Values)
		if name := knob.Name; name != gogc && slices.Contains(builtIn, name) || slices.Contains(s.recipeNames(), name) || slices.Contains([]string{"GOMAXPROCS", "PORT", "LISTEN"}, name) {
			return fmt.Errorf("servebench sets or searches %s itself; give the knob another name", name)
		}
	}
	if values > mostKnobValues {
		return fmt.Errorf("the knobs have %d values; the limit is %d", values, mostKnobValues)
	}
	return nil
}

func (s *Space) nothingToSearch() error {
	return &study.Error{Err: fmt.Errorf("nothing that was asked for can be changed about %s; put a proxy in front with --via nginx-http, name a --knob, or widen --search", s.start.Name())}
}

// dimensionName reads the name of a dimension, or one of also. "knobs" stands for all of those.
func (s *Space) dimensionName(text string, also []string) (string, error) {
	names := slices.Concat(s.recipeNames(), builtIn, also)
	if also == nil {
		names = append(names, "knobs")
	}
	for _, knob := range s.knobs {
		names = append(names, knob.Name)
	}
	if text = strings.TrimSpace(text); slices.Contains(names, text) {
		return text, nil
	}
	if i := slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, text) }); i >= 0 {
		return names[i], nil
	}
	return "", study.Unknown("setting", text, names)
}

func (s *Space) startFrom(c study.Contender, from []string) error {
	for _, knob := range s.knobs {
		c.App = withEnv(c.App, knob.Name, knob.Values[0])
	}
	for _, setting := range from {
		key, value, ok := strings.Cut(setting, "=")
		if !ok {
			return fmt.Errorf("%.60q is not KEY=VALUE, such as pool=0", setting)
		}
		name, err := s.dimensionName(key, []string{"gzip", "tls", "http2", "stock"})
		if err != nil {
			return err
		}
		if c, err = s.set(c, name, strings.TrimSpace(value)); err != nil {
			return err
		}
	}
	s.start = c
	check := study.Study{Groups: []study.Group{{Contenders: []study.Contender{c}}}}
	return check.Validate()
}

func withEnv(app study.App, name, value string) study.App {
	env := map[string]string{}
	maps.Copy(env, app.Env)
	env[name], app.Env = value, env
	return app
}

// set changes one thing about a contender.
func (s *Space) set(c study.Contender, name, value string) (_ study.Contender, err error) {
	switch {
	case c.App.Recipe != nil && slices.Contains(s.recipeNames(), name):
		return s.setInRecipe(c, name, value)
	case name == link:
		c.Via, err = s.relink(c.Via, value)
	case name == gomaxprocs:
		// The variable would override the field.
		c.App.Env = maps.Clone(c.App.Env)
		delete(c.App.Env, "GOMAXPROCS")
		c.App.GOMAXPROCS, err = study.ParseGOMAXPROCS(value)
	case name == gogc || s.isKnob(name):
		c.App = withEnv(c.App, name, value)
	case c.Via.Kind == study.Direct:
		err = fmt.Errorf("%s has no proxy for %s to act on; add --via nginx-http", c.Name(), name)
	default:
		err = c.Via.Settings.Set(name, value)
		// A stock proxy has no pool of ours, so giving it one makes it the tuned kind.
		c.Via.Settings.Stock = c.Via.Settings.Stock && name != pool
	}
	return c, err
}

func (s *Space) isKnob(name string) bool {
	return slices.ContainsFunc(s.knobs, func(k study.Knob) bool { return k.Name == name })
}

// relink gives a via another kind, and keeps the settings that the new one takes.
func (s *Space) relink(old study.Via, kind string) (study.Via, error) {
	via, err := study.NewVia(kind)
	if err != nil {
		return old, err
	}
	if i := slices.IndexFunc(s.vias, func(v study.Via) bool { return v.Kind == kind }); i >= 0 {
		via.Settings.Params = s.vias[i].Settings.Params
	}
	for key, value := range old.Settings.Values() {
		if setting, entry, ok := strings.Cut(key, "."); ok {
			key, value = setting, entry+"="+value
		}
		if via.Takes(key) {
			err = cmp.Or(err, via.Settings.Set(key, value))
		}
	}
	return via, err
}

// findVias lists the other links of the start's proxy, and the app's other vias
// in the study. A proxy is there for a reason, and so are TLS and the user's own
// template, so no via that lacks them is listed.
func (s *Space) findVias() {
	resolve := func(via study.Via) topology.Topology {
		return topology.Resolve(study.Contender{App: s.start.App, Via: via}, topology.Load{})
	}
	start := resolve(s.start.Via)
	if start.Via.Settings.Template != "" || start.Via.Kind == study.OwnConf {
		return
	}
	add := func(via study.Via) {
		listed := slices.ContainsFunc(s.vias, func(v study.Via) bool { return sameWay(resolve(v), resolve(via)) })
		relinked, _ := s.relink(start.Via, via.Kind)
		if !listed && !sameWay(start, resolve(via)) && via.Kind != study.Direct && via.Kind != study.OwnConf &&
			slices.Contains(start.App.Links(), via.Link()) && sameFront(start, resolve(relinked)) {
			s.vias = append(s.vias, via)
		}
	}
	for _, c := range s.group.Contenders {
		if c.App.Name == start.App.Name {
			add(c.Via)
		}
	}
	for _, kind := range study.ViaKinds() {
		if via, _ := study.NewVia(kind); resolve(via).Proxy == start.Proxy {
			add(via)
		}
	}
}

func sameWay(a, b topology.Topology) bool { return a.Proxy == b.Proxy && a.Link() == b.Link() }

// sameFront says that clients would be served alike.
func sameFront(a, b topology.Topology) bool {
	return a.TLS == b.TLS && a.HTTP2 == b.HTTP2 && a.Settings.Gzip == b.Settings.Gzip && maps.Equal(a.Settings.Static, b.Settings.Static)
}

// contender is the start with changes. It is an error if they do not go together.
func (s *Space) contender(c changes) (contender study.Contender, err error) {
	contender = s.start
	names := slices.Sorted(maps.Keys(c))
	// The server and then the link go first, since they decide which settings there are.
	order := []string{link, server}
	slices.SortStableFunc(names, func(a, b string) int { return slices.Index(order, b) - slices.Index(order, a) })
	for _, name := range names {
		if contender, err = s.set(contender, name, c[name]); err != nil {
			return contender, err
		}
	}
	check := study.Study{Groups: []study.Group{{Contenders: []study.Contender{contender}}}}
	return contender, check.Validate()
}

// OnEachServer is the start, and then the same on each other server of its recipe that may be tried. leftOut says why any cannot be.
func (s *Space) OnEachServer() (all []study.Contender, leftOut []error) {
	all = []study.Contender{s.start}
	dimensions, _ := s.recipeDimensions(site{cores: 1}) // NewSpace has seen to them
	if len(dimensions) == 0 {
		return all, nil
	}
	for _, name := range dimensions[0].values {
		if c, err := s.contender(changes{server: name}); err != nil {
			leftOut = append(leftOut, err)
		} else if name != dimensions[0].start {
			all = append(all, c)
		}
	}
	return all, leftOut
}

// Start is the load, with the starting point as its only contender.
func (s *Space) Start() study.Group { return s.group }
