package traffic

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/load"
)

const (
	// mostRoutes keeps a report readable. The rarest beyond it become one route for each method.
	mostRoutes = 40
	// More than manyNames different segments in one place are values, and so are manySlugs such as a-post-title.
	manyNames, manySlugs = 24, 5
	// A word among values is a name of its own if one request in heavy has it, as /users/me may.
	heavy = 20
	// mostEndpoints is how many names there may be right under an apiRoot.
	mostEndpoints = 200
	// deepest is the segments of a path that tell routes apart.
	deepest = 12
	anyID   = "{id}"
)

// group makes a route of the requests that have one method, and one path but for its values. The busiest comes first.
func group(requests []kept) []load.Target {
	byMethod := map[string][]*kept{}
	for i := range requests {
		byMethod[requests[i].method] = append(byMethod[requests[i].method], &requests[i])
	}
	groups := map[string][]*kept{}
	for method, list := range byMethod {
		divide(groups, method+" ", list, 0)
	}
	busiest := func() []string {
		return slices.SortedFunc(maps.Keys(groups), func(a, b string) int { return cmp.Or(len(groups[b])-len(groups[a]), strings.Compare(a, b)) })
	}
	if len(groups) > mostRoutes {
		for _, name := range busiest()[mostRoutes-1:] {
			rest := groups[name][0].method + " (other paths)"
			groups[rest] = append(groups[rest], groups[name]...)
			delete(groups, name)
		}
	}
	var routes []load.Target
	for _, name := range busiest() {
		routes = append(routes, route(name, groups[name]))
	}
	return routes
}

// apiRoot matches a path under which many words are the names of endpoints.
var apiRoot = regexp.MustCompile(`/(api|v\d+|rest|rpc|admin)$`)

// divide sorts requests whose paths agree up to a segment by that segment.
func divide(groups map[string][]*kept, name string, requests []*kept, depth int) {
	bySegment := map[string][]*kept{}
	for _, r := range requests {
		switch text, ok := segment(r.Path, depth); {
		case !ok:
			groups[name] = append(groups[name], r)
		case depth == deepest:
			groups[name+"/..."] = append(groups[name+"/..."], r)
		case isValue(text):
			bySegment[asValue(text)] = append(bySegment[asValue(text)], r)
		default:
			bySegment[text] = append(bySegment[text], r)
		}
	}
	texts := slices.DeleteFunc(slices.Sorted(maps.Keys(bySegment)), func(text string) bool { return text == "" || strings.HasPrefix(text, anyID) })
	slugs := len(slices.DeleteFunc(slices.Clone(texts), func(text string) bool { return !isSlug(text) }))
	if apiRoot.MatchString(name) && len(texts) <= mostEndpoints {
		texts = nil
	}
	for _, text := range texts {
		list := bySegment[text]
		// At the top, most words are an app's own, and rarer ones count.
		named := !isSlug(text) && (len(list)*heavy > len(requests) || depth == 0 && len(list)*10*heavy > len(requests) && len(list) > 1)
		if len(texts) > manyNames && !named || slugs >= manySlugs && isSlug(text) {
			bySegment[asValue(text)] = append(bySegment[asValue(text)], list...)
			delete(bySegment, text)
		}
	}
	for text, list := range bySegment {
		divide(groups, name+"/"+text, list, depth+1)
	}
}

func segment(target string, depth int) (text string, ok bool) {
	rest, _, _ := strings.Cut(target[1:], "?")
	for range depth {
		if _, rest, ok = strings.Cut(rest, "/"); !ok {
			return "", false
		}
	}
	text, _, _ = strings.Cut(rest, "/")
	return text, true
}

// isValue says that a segment looks like a number, a key or typed text. It lets v2 and oauth2 pass as names.
func isValue(text string) bool {
	text = strings.TrimSuffix(text, extension(text))
	var digits, numbers, capitals int
	for i := range len(text) {
		switch {
		case text[i]-'A' < 26:
			capitals++
		case text[i]-'0' > 9:
		case i == 0 || text[i-1]-'0' > 9:
			numbers++
			fallthrough
		default:
			digits++
		}
	}
	// Words in camel case have fewer capitals than a random key.
	random := len(text) >= 8 && (numbers >= 2 || 10*capitals >= 3*len(text) && strings.ToUpper(text) != text)
	return digits > 0 && digits == len(text) || digits >= 3 || random || len(text) >= 32 || strings.ContainsAny(text, "%@=;{")
}

func isSlug(text string) bool { return strings.Count(text, "-") >= 2 }

var fileType = regexp.MustCompile(`^\.[a-z][a-z0-9]{1,4}$`)

func extension(text string) string {
	if ext := path.Ext(text); ext != "" && fileType.MatchString(ext) && !strings.Contains(text, "@") {
		return ext
	}
	return ""
}

// asValue keeps a file's type, so that one route does not answer with both scripts and images.
func asValue(text string) string { return anyID + extension(text) }

// route has each request as a sample, repeats included, so that a popular value stays popular.
func route(name string, requests []*kept) load.Target {
	t := load.Target{Name: name, Method: requests[0].method, Weight: float64(len(requests))}
	for _, h := range requests[0].Header {
		// A route's own headers are filled in, so one with braces stays with its samples.
		if !strings.Contains(h.Value, "{") && !slices.ContainsFunc(requests, func(r *kept) bool { return !hasOnly(r.Header, h) }) {
			t.Header = append(t.Header, h)
		}
	}
	t.Samples = make([]load.Sample, len(requests))
	for i, r := range requests {
		t.Samples[i] = r.Sample
		t.Samples[i].Header = slices.DeleteFunc(r.Header, func(h load.Header) bool { return slices.Contains(t.Header, h) })
	}
	if !slices.ContainsFunc(t.Samples, func(s load.Sample) bool { return !reflect.DeepEqual(s, t.Samples[0]) }) {
		t.Samples = slices.Clone(t.Samples[:1])
	}
	return t
}

// hasOnly says that h is among the headers, and no other of its name.
func hasOnly(headers []load.Header, h load.Header) bool {
	return slices.Contains(headers, h) && !slices.ContainsFunc(headers, func(other load.Header) bool { return other != h && strings.EqualFold(other.Name, h.Name) })
}
