package load

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// form is what changes in a route's request from one time to the next.
type form struct {
	host, uri, body template
	header          []template // for each of the request's
	samples         []Sample
	params          map[string]string
}

// compile gives r its form, unless it is the same every time.
func (r *request) compile(t Target, c compiler) (err error) {
	f := &form{samples: t.Samples, params: t.Params}
	fixed := len(t.Samples) == 0 && len(c.Login) == 0
	compile := func(text string, escapeAfter func(string) escape) template {
		compiled, problem := c.compile(text, escapeAfter)
		err, fixed = cmp.Or(err, problem), fixed && !strings.Contains(text, "{{")
		return compiled
	}
	f.host = compile(string(r.host), always(inURL))
	path, _, _ := strings.Cut(cmp.Or(t.Path, string(r.uri)), "#")
	f.uri = compile(path, always(inURL))
	for i := range f.uri {
		f.uri[i].text = string(inRequestLine(nil, f.uri[i].text))
	}
	contentType := ""
	for _, h := range r.header {
		escape := inHeader
		switch strings.ToLower(h.name) {
		case "cookie":
			escape = inCookie
		case "content-type":
			contentType = string(h.value)
		}
		f.header = append(f.header, compile(string(h.value), always(escape)))
	}
	f.body = compile(string(t.Body), escapeInBody(contentType, t.Body))
	for _, s := range t.Samples {
		err = cmp.Or(err, s.check())
	}
	if !fixed {
		r.form = f
	}
	return err
}

func (s Sample) check() error {
	if !strings.HasPrefix(s.Path, "/") {
		return fmt.Errorf("bad path %.60q in a sample: start it with /", s.Path)
	}
	for _, h := range s.Header {
		if !isToken(h.Name) || slices.Contains([]string{"content-length", "transfer-encoding", "connection"}, strings.ToLower(h.Name)) {
			return fmt.Errorf("a sample cannot have the header %.60q: leave it out", h.Name)
		}
	}
	return nil
}

// Varies reports whether a route's request can differ from one time, or one user, to the next.
func (t Target) Varies() bool {
	return len(t.Samples) > 1 || strings.Contains(t.Path, "{{") || strings.Contains(string(t.Body), "{{") ||
		slices.ContainsFunc(t.Header, func(h Header) bool { return strings.Contains(h.Value, "{{") })
}

// visitor is a connection as a virtual user. It fills in one request at a time, in memory that it keeps.
type visitor struct {
	number int
	user   User
	values values
	filled request
}

func (p *plan) newVisitor(connection int) *visitor {
	if p.Traffic == nil {
		return nil
	}
	return &visitor{number: p.Traffic.FirstUser + connection}
}

// fill returns the route's request for a draw. It is valid until the next call.
func (v *visitor) fill(p *plan, route *request, draw Draw) *request {
	f := route.form
	if f == nil {
		return route
	}
	v.user = p.Traffic.user(draw.User)
	v.values = values{chanceAt(p.Traffic.Seed, draw.Position), &v.user}
	r := &v.filled
	r.manner = route.manner
	r.host, r.header = f.host.append(r.host[:0], &v.values), r.header[:0]
	for i, value := range f.header {
		h := r.addField(route.header[i].name)
		h.value = value.append(h.value, &v.values)
	}
	if len(f.samples) > 0 {
		r.take(&f.samples[v.values.chance.sample(f.samples)], route, &v.values)
	} else {
		r.uri, r.body = f.uri.append(r.uri[:0], &v.values), f.body.append(r.body[:0], &v.values)
	}
	r.addCookies(v.values.user.Cookies)
	// Parameters can be too long only by a value, and the server then refuses the request that lacks them.
	_ = r.encode(p.RequestsPerConn, f.params)
	return r
}

// take makes r a sample of the route.
func (r *request) take(s *Sample, route *request, v *values) {
	r.uri, r.body = inRequestLine(r.uri[:0], s.Path), append(r.body[:0], s.Body...)
	if len(s.Body) == 0 {
		r.body = route.form.body.append(r.body, v)
	}
	r.sized = r.sized || len(r.body) > 0
	for _, h := range s.Header {
		switch {
		case strings.EqualFold(h.Name, "Host"):
			if !route.ownHost {
				r.host = inHeader(r.host[:0], h.Value)
			}
		case route.field(h.Name) == nil:
			field := r.addField(h.Name)
			field.value = inHeader(field.value, h.Value)
		}
	}
}

// addField adds an empty header, in the memory of the one that stood there last.
func (r *request) addField(name string) *field {
	r.header = slices.Grow(r.header, 1)[:len(r.header)+1]
	h := &r.header[len(r.header)-1]
	h.name, h.value = name, h.value[:0]
	return h
}

func (r *request) field(name string) *field {
	for i := range r.header {
		if strings.EqualFold(r.header[i].name, name) {
			return &r.header[i]
		}
	}
	return nil
}

// addCookies puts a login's cookies last, where most servers take them over older ones of the same name.
func (r *request) addCookies(cookies []Cookie) {
	var h *field
	for _, c := range cookies {
		if !c.covers(r.uri) {
			continue
		}
		if h = cmp.Or(h, r.field("Cookie")); h == nil {
			h = r.addField("Cookie")
		}
		if len(h.value) > 0 {
			h.value = append(h.value, "; "...)
		}
		h.value = inCookie(append(inCookie(h.value, c.Name), '='), c.Value)
	}
}
