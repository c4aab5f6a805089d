package study

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/topology/endpoint"
)

// contenders pairs each app of the document with its vias.
func (r *reader) contenders(root *node, doc document) []Contender {
	if len(doc.apps) == 0 {
		r.failf(cmp.Or(root.get("apps"), root), "the study has no apps; list one under apps:, with a command or a url")
	}
	shared := r.vias(doc.vias, nil)
	services := r.services(doc.services)
	var all []Contender
	for _, entry := range doc.apps {
		if r.err != nil {
			return nil
		}
		app := r.app(entry, doc, services)
		entry.value.Speaks = app.Speaks // a recipe has its own
		if slices.ContainsFunc(all, func(c Contender) bool { return c.App.Name == app.Name }) {
			r.failf(entry.at, "two apps are named %s; give each its own name", app.Name)
		}
		for _, via := range r.viasOf(entry, shared, doc.method.Runner) {
			c := Contender{App: app, Via: via.value}
			r.check(via.at, c.validate())
			all = append(all, c)
		}
		if len(all) > MaxContenders {
			r.failf(entry.at, "this makes more than %d contenders, which is the limit; split the study", MaxContenders)
		}
	}
	for _, via := range shared {
		if !slices.ContainsFunc(all, func(c Contender) bool { return c.Via.Name == via.value.Name }) {
			r.failf(via.at, "no app uses the via %s, which needs %s; add that to an app's speaks, name the via in its vias, or remove it", via.value.Name, via.value.Link())
		}
	}
	return all
}

// vias looks up each via that is only a name: among the shared ones, then among the kinds.
func (r *reader) vias(written, shared []located[Via]) []located[Via] {
	known := map[string]Via{}
	for _, kind := range ViaKinds() {
		known[kind] = Via{Name: kind, Kind: kind}
	}
	for _, via := range shared {
		known[via.value.Name] = via.value
	}
	var all []located[Via]
	for _, via := range written {
		name := via.value.Name
		if via.value.Kind == "" {
			via.value = known[name]
		}
		if via.value.Kind == "" {
			r.check(via.at, Unknown("via", name, slices.Sorted(maps.Keys(known))))
		}
		if slices.ContainsFunc(all, func(other located[Via]) bool { return other.value.Name == name }) {
			r.failf(via.at, "two vias are named %s; give one its own name", name)
		}
		if r.err != nil {
			return nil
		}
		all = append(all, via)
	}
	return all
}

func (r *reader) viasOf(entry located[appEntry], shared []located[Via], runner string) []located[Via] {
	app := entry.value.App
	var vias []located[Via]
	switch {
	case entry.value.vias != nil:
		vias = r.vias(entry.value.vias, shared)
	case len(shared) > 0:
		// Beside other vias, direct means HTTP; an app's own vias may ask for it on another link.
		vias = slices.DeleteFunc(slices.Clone(shared), func(via located[Via]) bool {
			anyLink := via.value.Kind == Direct && (app.URL != "" || len(shared) == 1)
			return !anyLink && !slices.Contains(app.Links(), via.value.linkTo(app))
		})
	case app.URL != "" && app.Links()[0] != endpoint.UWSGI, runner == RunnerKubernetes:
		vias = []located[Via]{{entry.at, Via{Name: Direct, Kind: Direct}}}
	default:
		for _, via := range app.DefaultVias() {
			vias = append(vias, located[Via]{entry.at, via})
		}
	}
	if len(vias) == 0 {
		r.failf(entry.at, "no via reaches this app; give it vias, or add their links to what it speaks")
	}
	return vias
}

func (r *reader) services(written []located[Service]) []Service {
	var all []Service
	for _, entry := range written {
		service := entry.value
		service.Kind = cmp.Or(service.Kind, ServiceCommand)
		r.check(entry.at, service.validate())
		if slices.ContainsFunc(all, func(other Service) bool { return other.Name == service.Name }) {
			r.failf(entry.at, "two services are named %s; give each its own name", service.Name)
		}
		all = append(all, service)
	}
	return all
}

func (r *reader) app(entry located[appEntry], doc document, services []Service) App {
	app := entry.value.App
	if app.Name == "" && len(doc.apps) == 1 {
		app.Name = "app"
	}
	app = r.withRecipe(entry, app)
	entry.value.Env = app.Env
	r.check(entry.at, app.validate())
	if app.URL != "" {
		for _, k := range entry.at.keys {
			if slices.Contains([]string{"dir", "env", "build", "ref", "speaks", "gomaxprocs", "reload", "inherit_socket", "services"}, k.text) {
				r.failf(k, "%s has no effect on a server that is already running; remove it, or give a command in place of the url", k.text)
			}
		}
		return app
	}
	app.Dir = cmp.Or(app.Dir, r.dir)
	app.Services = r.servicesOf(entry.value, services)
	app.Env = r.environment(entry, doc.knobs)
	if r.err == nil {
		r.checkPlaceholders(cmp.Or(entry.at.get("command"), &node{}), app)
		for _, value := range cmp.Or(entry.at.get("env"), &node{}).items {
			r.checkPlaceholders(value, app)
		}
	}
	return app
}

func (r *reader) servicesOf(entry appEntry, services []Service) []Service {
	if entry.services == nil {
		return services
	}
	var names []string
	for _, service := range services {
		names = append(names, service.Name)
	}
	var used []Service
	for _, name := range entry.services {
		switch i := slices.Index(names, name.value); {
		case len(names) == 0:
			r.failf(name.at, "the study has no services; describe %.60q under services: at the top level", name.value)
		case i < 0:
			r.check(name.at, Unknown("service", name.value, names))
		case !slices.Contains(used, services[i]):
			used = append(used, services[i])
		}
	}
	return used
}

// environment adds the swept vars, and each knob's starting value, to an app's own env.
func (r *reader) environment(entry located[appEntry], knobs []named[[]string]) map[string]string {
	env := map[string]string{}
	maps.Copy(env, r.vars)
	for _, knob := range knobs {
		env[knob.name] = knob.value[0]
	}
	own := cmp.Or(entry.at.get("env"), &node{})
	for i, k := range own.keys {
		_, set := env[k.text]
		_, swept := r.vars[k.text]
		if set && (!swept || !strings.Contains(own.items[i].text, "{"+k.text+"}")) {
			r.failf(k, "%s is also a knob or a swept var, which sets it; remove it here", k.text)
		}
		if k.text == "PORT" || k.text == "LISTEN" || k.text == "GOMAXPROCS" {
			r.failf(k, "servebench sets %s for each contender; remove it here (for GOMAXPROCS there is the gomaxprocs key)", k.text)
		}
	}
	maps.Copy(env, entry.value.Env)
	if len(env) == 0 {
		return nil
	}
	return env
}

// checkPlaceholders catches a slip such as {prot}. Other braces are left to
// the shell and its programs, as in awk '{print}'.
func (r *reader) checkPlaceholders(n *node, app App) {
	known := append(slices.Clone(placeholders), slices.Sorted(maps.Keys(app.Env))...)
	for _, service := range app.Services {
		for _, value := range serviceValues {
			known = append(known, service.Name+"."+value)
		}
	}
	for _, parts := range placeholder.FindAllStringSubmatch(n.text, -1) {
		name := parts[2]
		if parts[1] != "" || slices.Contains(known, name) {
			continue
		}
		if Nearest(name, known) != "" || strings.HasSuffix(name, ".dsn") {
			r.check(n, Unknown("placeholder", name, known))
		}
	}
}

// serviceValues are what an app may fill in of a service, as {NAME.VALUE}.
var serviceValues = []string{"dsn", "url", "host", "port", "addr", "socket", "user", "password", "database", "dir"}
