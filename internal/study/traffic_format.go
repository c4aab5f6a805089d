package study

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/traffic"
	"github.com/servebench/servebench/load"
)

// Limits on described traffic.
const (
	maxRoutes     = 100
	maxLoginSteps = 20
)

type trafficEntry struct {
	data   []named[load.Table]
	login  []located[routeEntry]
	routes []located[routeEntry]
}

// routeEntry is a route, or a step of the login.
type routeEntry struct {
	Request
	weight  float64
	samples []load.Sample
	capture []named[load.Capture]
}

// literalText is taken as it stands, with nothing filled in.
var literalText = shape[string]{anyScalar, func(r *reader, n *node) string {
	if n.form != scalar {
		r.failf(n, "one value is expected here; if this is text, put it in quotes")
	}
	return n.text
}}

var sampleObject = exclusive("body", "body_base64", object(
	key("path", "The path, with its query.",
		literalText, func(s *load.Sample) *string { return &s.Path }),
	key("headers", "A line of Name: value for each header.",
		listOf(converted(checked(literalText, checkHeader), header)), func(s *load.Sample) *[]load.Header { return &s.Header }),
	key("body", "The body, as text.",
		converted(literalText, func(text string) []byte { return []byte(text) }), func(s *load.Sample) *[]byte { return &s.Body }),
	key("body_base64", "A body that is not text.",
		parsed(anyScalar, base64.StdEncoding.DecodeString), func(s *load.Sample) *[]byte { return &s.Body }),
))

var captureObject = object(
	key("json", "The place of the value in a JSON body, such as .token.", literalText, func(c *load.Capture) *string { return &c.JSON }),
	key("header", "The name of a response header.", literalText, func(c *load.Capture) *string { return &c.Header }),
	key("cookie", "The name of a cookie.", literalText, func(c *load.Capture) *string { return &c.Cookie }),
)

// orText is an object, or one text that stands for it.
func orText[V any](object shape[V], fromText func(string) V) shape[V] {
	return shape[V]{anyOf(schema{"type": "string"}, object.schema), func(r *reader, n *node) V {
		if n.form == mapping {
			return object.read(r, n)
		}
		return fromText(literalText.read(r, n))
	}}
}

// requestAnd is an object with the keys of a request, and more.
func requestAnd(more ...field[routeEntry]) shape[routeEntry] {
	var fields []field[routeEntry]
	for _, f := range requestFields {
		fields = append(fields, field[routeEntry]{f.key, f.schema, func(r *reader, n *node, e *routeEntry) { f.read(r, n, &e.Request) }})
	}
	return exclusive("body", "body_file", object(append(fields, more...)...))
}

var routeShape = requestAnd(
	key("weight", "The route's share of the requests, beside the other weights. Default: 1.",
		parsed(orPlaceholder(schema{"type": "number", "exclusiveMinimum": 0}, pattern(`%$`)), parseWeight), func(e *routeEntry) *float64 { return &e.weight }),
	key("samples", "Recorded requests, in place of a path. Each request is one of them, with nothing filled in.",
		listOf(orText(sampleObject, func(path string) load.Sample { return load.Sample{Path: path} })), func(e *routeEntry) *[]load.Sample { return &e.samples }),
)

var stepShape = requestAnd(
	key("capture", "Values to take from the response, by name: a regular expression's group, or from json, a header or a cookie.",
		entries(func(string) error { return nil }, orText(captureObject, func(pattern string) load.Capture { return load.Capture{Pattern: pattern} })),
		func(e *routeEntry) *[]named[load.Capture] { return &e.capture }),
)

var tableFile = shape[load.Table]{anyScalar, func(r *reader, n *node) load.Table {
	table, err := traffic.ParseTable(fileText.read(r, n))
	if err != nil {
		r.failf(n, "%s: %v", r.path(n), err)
	}
	return table
}}

var trafficShape = object(
	key("data", "CSV files by name. {{NAME.COLUMN}} is from the virtual user's row, and {{pick NAME.COLUMN}} from any.",
		entries(func(name string) error { return checkVariable("table", name) }, tableFile), func(t *trafficEntry) *[]named[load.Table] { return &t.data }),
	key("login", "Requests that each virtual user sends first, untimed. Their cookies are kept.",
		listOf(locate(stepShape)), func(t *trafficEntry) *[]located[routeEntry] { return &t.login }),
	key("routes", "What is sent. {{int A B}}, {{seq}}, {{uuid}} and {{pick a b c}} are filled in, in paths, headers and bodies.",
		listOf(locate(routeShape)), func(t *trafficEntry) *[]located[routeEntry] { return &t.routes }),
)

func parseWeight(text string) (float64, error) {
	weight, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, "%")), 64)
	if err != nil || !(weight > 0 && weight <= 1e15) {
		return 0, fmt.Errorf("%.60q is not a weight; give a number above 0, or remove the route", text)
	}
	return weight, nil
}

func header(line string) load.Header {
	h, _ := load.ParseHeader(line) // its shape has checked it
	return h
}

// Target is the request as package load takes it, without an address.
func (q Request) Target() load.Target {
	t := load.Target{Name: q.Name, Method: q.Method, Path: q.Path, Body: q.Body, Params: q.Params, Expect: load.Expect{Status: q.ExpectStatus}}
	if q.ExpectBody != "" {
		t.Expect.Contains, t.Expect.Decode = []byte(q.ExpectBody), true
	}
	for _, line := range q.Headers {
		t.Header = append(t.Header, header(line))
	}
	return t
}

// target sends a body by POST unless it is told otherwise, as --body does.
func (e routeEntry) target() load.Target {
	t := e.Target()
	if t.Method = strings.ToUpper(cmp.Or(t.Method, "GET")); e.Method == "" && len(e.Body) > 0 {
		t.Method = "POST"
	}
	t.Path, t.Timeout, t.Samples = cmp.Or(t.Path, "/"), e.Timeout, e.samples
	return t
}

// ofConnection has the keys that cannot differ between the requests of one connection.
func (q Request) ofConnection() Request {
	return Request{PerConnection: q.PerConnection, HTTP2: q.HTTP2, Streams: q.Streams, Insecure: q.Insecure, CAFile: q.CAFile}
}

// environmentTable is a name that no table of the user's can have.
const environmentTable = "$env"

func inPath(text string) string { return traffic.Literal(strings.ReplaceAll(text, "#", "%23")) }

// asText keeps a value from the environment text in traffic, as a password with a & must be. In a
// query or a part of a body it becomes a table's, which load escapes. Elsewhere it may be several segments or cookies.
func (r *reader) asText(n *node, match, name, value string) string {
	before, _, _ := strings.Cut(n.text, match)
	switch {
	case r.fromEnv == nil:
	case r.key == "body" && strings.TrimSpace(n.text) != match, r.key == "path" && strings.Contains(before, "?"):
		r.fromEnv[name] = value
		return "{{" + environmentTable + "." + name + "}}"
	case r.key == "path":
		return inPath(value)
	case r.key == "body" || r.key == "headers":
		return traffic.Literal(value)
	}
	return value
}

func (r *reader) describedTraffic(root *node) *Traffic {
	r.fromEnv = map[string]string{}
	entry, environment := trafficShape.read(r, root), load.Table{Rows: make([][]string, 1)}
	for _, name := range slices.Sorted(maps.Keys(r.fromEnv)) {
		environment.Columns, environment.Rows[0] = append(environment.Columns, name), append(environment.Rows[0], r.fromEnv[name])
	}
	r.fromEnv = nil
	switch {
	case len(entry.routes) == 0:
		r.failf(root, "the traffic has no routes; list them under routes:, as in - {path: /items}")
	case len(entry.routes) > maxRoutes || len(entry.login) > maxLoginSteps:
		r.failf(root, "traffic may have up to %d routes and %d steps of a login; join paths into one route with {{pick}} or samples", maxRoutes, maxLoginSteps)
	}
	if r.err != nil {
		return nil
	}
	w := &traffic.Workload{Data: map[string]load.Table{}}
	if environment.Columns != nil {
		w.Data[environmentTable] = environment
	}
	for _, table := range entry.data {
		w.Data[table.name] = table.value
	}
	for _, step := range entry.login {
		next := load.Step{Target: step.value.target()}
		for _, capture := range step.value.capture {
			capture.value.Name = capture.name
			next.Capture = append(next.Capture, capture.value)
		}
		w.Login = append(w.Login, next)
		r.check(step.at, checkSendable(w, load.Target{}))
	}
	shared := entry.routes[0].value.ofConnection()
	sameParams := true
	for _, route := range entry.routes {
		w.Routes = append(w.Routes, r.route(route, w))
		sameParams = sameParams && maps.Equal(route.value.Params, entry.routes[0].value.Params)
	}
	for i, each := range slices.Concat(entry.routes, entry.login) {
		if own := each.value.ofConnection(); !reflect.DeepEqual(own, shared) && (i < len(entry.routes) || !reflect.ValueOf(own).IsZero()) {
			r.failf(each.at, "requests_per_conn, http2, streams, insecure and ca_file belong to a connection, which all routes share; give every route the same, or use the flags")
		}
	}
	t := r.newTraffic(w)
	if t.shared = shared; sameParams {
		t.shared.Params = entry.routes[0].value.Params
	}
	return t
}

func (r *reader) route(entry located[routeEntry], w *traffic.Workload) load.Target {
	t := entry.value.target()
	t.Weight = cmp.Or(entry.value.weight, 1)
	if len(t.Samples) > 0 && entry.value.Path != "" {
		r.failf(entry.at, "path and samples are both given; keep one")
	}
	taken := func(other load.Target) bool { return other.Name == t.Name }
	if t.Name == "" {
		// The path as typed holds no secret from the environment, but its query may hold its own.
		path, _, _ := strings.Cut(cmp.Or(entry.at.get("path"), &node{text: "/"}).text, "?")
		if len(t.Samples) > 0 {
			path = "(samples)"
		}
		t.Name = fmt.Sprintf("%s %.80s", t.Method, path)
		if slices.ContainsFunc(w.Routes, taken) {
			t.Name += fmt.Sprintf(" (%d)", len(w.Routes)+1)
		}
	}
	if slices.ContainsFunc(w.Routes, taken) {
		r.check(entry.at, errors.New("two routes have this name; give each its own"))
	}
	r.check(entry.at, checkSendable(w, t))
	return t
}

// checkSendable has package load check a route and the login, for a server that would take their params.
func checkSendable(w *traffic.Workload, route load.Target) error {
	route.URL = "fcgi://localhost:9000"
	return load.Config{Targets: []load.Target{route}, Traffic: &load.Traffic{Data: w.Data, Login: w.Login}}.Validate()
}
