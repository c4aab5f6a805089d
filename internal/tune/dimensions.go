package tune

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
)

// The dimensions that every app may have. A knob is one more, under its own name.
const (
	link       = "link"
	workers    = "workers"
	pool       = "pool"
	buffering  = "buffering"
	gomaxprocs = "gomaxprocs"
	gogc       = "GOGC"
	// server is a recipe's.
	server = "server"
)

var builtIn = []string{link, workers, pool, buffering, gomaxprocs, gogc}

// changes are the values in which a candidate differs from the start, by dimension.
type changes map[string]string

func (c changes) String() string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(c)) {
		parts = append(parts, name+"="+cmp.Or(c[name], "default"))
	}
	return cmp.Or(strings.Join(parts, " "), "start")
}

// dimension is one thing to vary. start is its value at the starting point.
type dimension struct {
	name, start string
	values      []string
	// together says that a goal's search tries it in every combination with the others that are.
	together bool
	// open says that it may also try numbers between and beyond its values.
	open bool
}

// number is the value in c of a dimension that is open, unless that is a word.
func (d dimension) number(c changes) (int, bool) {
	n, err := strconv.Atoi(cmp.Or(c[d.name], d.start))
	return n, d.open && err == nil
}

// alone says that a and b differ in nothing else.
func (d dimension) alone(a, b changes) bool {
	return maps.Equal(a.with(d, d.start), b.with(d, d.start))
}

// with returns a copy of c in which d has that value.
func (c changes) with(d dimension, value string) changes {
	next := changes{}
	maps.Copy(next, c)
	if next[d.name] = value; value == d.start {
		delete(next, d.name)
	}
	return next
}

// site is what only a running start can tell.
type site struct {
	// cores are the servers', and connections the study's, which may be 0.
	cores, connections int
	goApp              bool
	// bootTime is what it takes to start and warm up. derived says that the goal's objective was.
	bootTime time.Duration
	derived  bool
}

// dimensions lists what can be varied at a site.
func (s *Space) dimensions(at site) ([]dimension, error) {
	all, err := s.recipeDimensions(at)
	all = slices.DeleteFunc(all, func(d dimension) bool {
		return len(s.only) > 0 && !slices.Contains(s.only, d.name) || !slices.ContainsFunc(d.values, func(value string) bool { return value != d.start })
	})
	add := func(name, start string, values ...string) {
		// A recipe's name hides ours.
		if s.recipeOnly && name != link || slices.ContainsFunc(s.recipeNames(), func(own string) bool { return strings.EqualFold(own, name) }) {
			return
		}
		d := dimension{name: name, start: start, values: []string{start}, together: s.isKnob(name)}
		for _, value := range values {
			if !slices.Contains(d.values, value) {
				d.values = append(d.values, value)
			}
		}
		wanted := len(s.only) == 0 || slices.Contains(s.only, name) || s.isKnob(name) && slices.Contains(s.only, "knobs")
		if wanted && len(d.values) > 1 {
			all = append(all, d)
		}
	}
	via, app, cores := s.start.Via, s.start.App, at.cores
	own := s.start.Limits.Threads(cores)
	threads := numbers(1, max(1, own/2), own, 2*own)

	var kinds []string
	for _, other := range s.vias {
		kinds = append(kinds, other.Kind)
	}
	add(link, via.Kind, kinds...)
	now := topology.Resolve(s.start, topology.Load{Connections: at.connections, Cores: cores}).Settings.Values()
	// usual is what a via with no settings gets on so many cores.
	usual := func(setting string, cores int) string {
		plain := study.Contender{App: app, Via: study.Via{Kind: via.Kind}}
		return topology.Resolve(plain, topology.Load{Connections: at.connections, Cores: cores}).Settings.Values()[setting]
	}
	if via.Takes(workers) {
		add(workers, now[workers], "1", usual(workers, cores/2), usual(workers, cores), usual(workers, 2*cores))
	}
	if via.Takes(pool) {
		add(pool, cmp.Or(now[pool], "stock"), usual(pool, cores), "16", "0")
	}
	if via.Takes(buffering) {
		add(buffering, now[buffering], "true", "false")
	}
	// Asking for a Go setting by name overrules the guess that the app is not Go.
	forGo := func(name string) bool { return app.URL == "" && (at.goApp || slices.Contains(s.only, name)) }
	if forGo(gomaxprocs) || strings.Contains(app.Command, "{gomaxprocs}") {
		usual := strconv.Itoa(own)
		if app.Image != "" { // it is given none, and chooses by itself
			usual = "unset"
		}
		add(gomaxprocs, cmp.Or(app.Env["GOMAXPROCS"], numberOrNone(app.GOMAXPROCS), usual), threads...)
	}
	if forGo(gogc) && !s.isKnob(gogc) {
		add(gogc, cmp.Or(app.Env[gogc], os.Getenv(gogc), "100"), "200", "400")
	}
	for _, knob := range s.knobs {
		add(knob.Name, app.Env[knob.Name], knob.Values...)
	}
	return all, err
}

func numbers(ns ...int) (texts []string) {
	for _, n := range ns {
		texts = append(texts, strconv.Itoa(n))
	}
	return texts
}

func numberOrNone(n int) string {
	if n <= 0 {
		return ""
	}
	return strconv.Itoa(n)
}
