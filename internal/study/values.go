package study

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/topology/endpoint"
	"github.com/servebench/servebench/load"
)

var anyScalar = schema{"type": []string{"string", "number", "boolean"}}

// The shapes of single values.
var (
	plainText = shape[string]{anyScalar, func(r *reader, n *node) string { return r.text(n, false) }}
	// secretText may take values from the environment.
	secretText = shape[string]{anyScalar, func(r *reader, n *node) string { return r.text(n, true) }}

	switchSchema = orPlaceholder(schema{"type": "boolean"}, schema{"enum": []string{"on", "off", "yes", "no"}})
	onOff        = parsed(switchSchema, parseSwitch)

	timeSchema = orPlaceholder(pattern(`^([0-9.]+ ?(ns|us|µs|ms|s|m|h) ?)+$`))
	duration   = parsed(timeSchema, parseDuration)

	threads = parsed(orPlaceholder(schema{"type": "integer", "minimum": 1, "maximum": maxWorkers}, schema{"const": "all"}), ParseGOMAXPROCS)
	link    = converted(oneOf("link", Links()...), func(name string) endpoint.Link { return endpoint.Link(name) })
	rate    = parsed(orPlaceholder(schema{"type": "number", "exclusiveMinimum": 0}, pattern(`^[0-9.]+[kKM/]`)), load.ParseRate)
	seed    = parsed(orPlaceholder(schema{"type": "integer"}), parseSeed)
	cpus    = checked(plainText, func(list string) error { _, err := host.ParseCPUs(list); return err })
	urlPath = checked(secretText, checkPath)
	params  = textMap(func(name string) error { return checkVariable("FastCGI param", name) }, secretText)

	buckets = shape[[]time.Duration]{setOf(shape[string]{schema: anyOf(schema{"const": 0}, timeSchema)}).schema, func(r *reader, n *node) []time.Duration {
		list := strings.ReplaceAll(strings.Join(setOf(plainText).read(r, n), ","), " ", "")
		if only, err := load.ParseDuration(list); err == nil && only == 0 {
			return nil // one bucket for everything is no histogram
		}
		edges, err := load.ParseBuckets(list)
		r.check(n, err)
		return edges
	}}

	directory = shape[string]{anyScalar, func(r *reader, n *node) string {
		dir := r.path(n)
		if info, err := os.Stat(dir); err != nil || !info.IsDir() {
			r.failf(n, "there is no directory %.200q; a relative path starts from the study file", dir)
		}
		return dir
	}}
	fileBytes = shape[[]byte]{anyScalar, (*reader).file}
	filePath  = shape[string]{anyScalar, func(r *reader, n *node) string { r.file(n); return r.path(n) }}
	fileText  = shape[string]{anyScalar, func(r *reader, n *node) string {
		text, problem := cleanText(r.file(n))
		if problem != nil {
			problem.File = r.path(n)
			r.check(n, problem)
		} else if strings.TrimSpace(text) == "" {
			r.failf(n, "%s is empty; fill it, or remove the key", r.path(n))
		}
		return text
	}}
)

// headerLines takes each way of writing headers: a mapping, a list of lines,
// and a list of lines without quotes, which YAML reads as mappings.
var headerLines = shape[[]string]{
	listOf(shape[string]{schema: anyOf(schema{"type": "string"}, schema{"type": "object", "additionalProperties": anyScalar})}).schema,
	func(r *reader, n *node) (lines []string) {
		add := func(at *node, line string) {
			r.check(at, checkHeader(line))
			lines = append(lines, line)
		}
		for _, item := range n.asList() {
			if item.form != mapping {
				add(item, r.text(item, true))
			}
			for i, name := range item.keys {
				add(name, name.text+": "+r.text(item.items[i], true))
			}
		}
		return lines
	},
}

func label(what string) shape[string] {
	return checked(plainText, func(name string) error { return checkName(what, name) })
}

func pointer[V any](s shape[V]) shape[*V] { return converted(s, func(value V) *V { return &value }) }

func parseSeed(text string) (int64, error) {
	seed, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%.60q is not a whole number of at most 18 digits", text)
	}
	return seed, nil
}
