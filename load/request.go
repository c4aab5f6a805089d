package load

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// request is a target, checked and encoded once.
type request struct {
	name     string
	endpoint *endpoint
	expect   Expect

	method, host, uri string
	header            []Header // without Host, Content-Length and Transfer-Encoding
	body              []byte
	sized, chunked    bool // how the body is framed, if at all
	closes            bool // the user's own headers ask for a close

	// The bytes for a connection that stays open, and for its last request.
	keeping, closing []byte
}

func (c Config) newRequest(t Target) (*request, place, error) {
	u, where, err := c.locate(t.URL)
	if err != nil {
		return nil, where, err
	}
	r := &request{method: cmp.Or(t.Method, "GET"), host: withoutZone(u.Host), body: t.Body, expect: t.Expect}
	r.name = cmp.Or(t.Name, r.method+" "+describeURL(t))
	r.sized = len(r.body) > 0 || slices.Contains([]string{"POST", "PUT", "PATCH"}, r.method)
	switch {
	case !isToken(r.method):
		err = fmt.Errorf("bad method %q: give one word, such as GET or POST", r.method)
	case r.method == "CONNECT":
		err = fmt.Errorf("%s opens a tunnel and has no response to time: use another method", r.method)
	case len(t.Params) > 0 && !where.fcgi:
		err = fmt.Errorf("params are for FastCGI, and %s is not: use an fcgi:// or fcgi+unix:// URL, or headers", u.Redacted())
	default:
		err = cmp.Or(r.setURI(cmp.Or(t.Path, u.RequestURI())), r.setHeader(t.Header, u.User), t.Expect.check())
	}
	if err != nil {
		return nil, where, err
	}

	encode := r.encodeHTTP
	if where.fcgi {
		params, err := r.encodeParams(t.Params)
		if err != nil {
			return nil, where, err
		}
		encode = func(last bool) []byte { return encodeFastCGI(params, r.body, last) }
	}
	if !r.closes && c.RequestsPerConn != 1 {
		r.keeping = encode(false)
	}
	if r.closes || c.RequestsPerConn > 0 {
		r.closing = encode(true)
	}
	return r, where, nil
}

// describeURL names a target without its password.
func describeURL(t Target) string {
	text := t.URL
	if u, err := url.Parse(text); err == nil && u.User != nil {
		text = u.Redacted()
	}
	return strings.TrimSpace(text + " " + t.Path)
}

// withoutZone drops the interface from an IPv6 address: it means nothing to the server.
func withoutZone(host string) string {
	if zone, end := strings.IndexByte(host, '%'), strings.IndexByte(host, ']'); 0 <= zone && zone < end {
		return host[:zone] + host[end:]
	}
	return host
}

// setURI escapes only what cannot stand in a request line, so that the server
// sees the path as the user wrote it.
func (r *request) setURI(uri string) error {
	if uri[0] != '/' && uri != "*" {
		return fmt.Errorf("bad path %q: start it with /", uri)
	}
	uri, _, _ = strings.Cut(uri, "#")
	var escaped []byte
	for _, c := range []byte(uri) {
		switch {
		case c < ' ' || c == 0x7f:
			return fmt.Errorf("bad path %q: percent-encode its control characters", uri)
		case c == ' ' || c > '~':
			escaped = fmt.Appendf(escaped, "%%%02X", c)
		default:
			escaped = append(escaped, c)
		}
	}
	r.uri = string(escaped)
	return nil
}

func (r *request) setHeader(header []Header, user *url.Userinfo) error {
	for _, h := range header {
		h.Value = strings.Trim(h.Value, " \t")
		if !isToken(h.Name) {
			return fmt.Errorf("bad header name %q: use letters, digits and hyphens", h.Name)
		}
		if strings.ContainsFunc(h.Value, func(c rune) bool { return c < ' ' && c != '\t' || c == 0x7f }) {
			return fmt.Errorf("the value of header %s holds a line break or a control character: remove it", h.Name)
		}
		switch strings.ToLower(h.Name) {
		case "host":
			r.host = h.Value
			continue
		case "content-length":
			if h.Value != strconv.Itoa(len(r.body)) {
				return fmt.Errorf("header Content-Length says %s, but the body has %d bytes: leave the header out", h.Value, len(r.body))
			}
			r.sized = true
			continue
		case "transfer-encoding":
			if r.chunked = strings.EqualFold(h.Value, "chunked"); !r.chunked {
				return fmt.Errorf("cannot send Transfer-Encoding %q: use chunked, or leave the header out", h.Value)
			}
			continue
		case "connection":
			r.closes = r.closes || hasToken([]byte(h.Value), "close")
		case "authorization":
			user = nil
		}
		r.header = append(r.header, h)
	}
	if user != nil {
		password, _ := user.Password()
		secret := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		r.header = append(r.header, Header{"Authorization", "Basic " + secret})
	}
	return nil
}

// encodeHTTP adds no header that the protocol does not need, since each one
// costs the server time.
func (r *request) encodeHTTP(last bool) []byte {
	out := fmt.Appendf(nil, "%s %s HTTP/1.1\r\nHost: %s\r\n", r.method, r.uri, r.host)
	for _, h := range r.header {
		if !last || !strings.EqualFold(h.Name, "Connection") {
			out = fmt.Appendf(out, "%s: %s\r\n", h.Name, h.Value)
		}
	}
	if last {
		out = append(out, "Connection: close\r\n"...)
	}
	if r.chunked {
		out = append(out, "Transfer-Encoding: chunked\r\n\r\n"...)
		if len(r.body) > 0 {
			out = fmt.Appendf(out, "%x\r\n%s\r\n", len(r.body), r.body)
		}
		return append(out, "0\r\n\r\n"...)
	}
	if r.sized {
		out = fmt.Appendf(out, "Content-Length: %d\r\n", len(r.body))
	}
	return append(append(out, "\r\n"...), r.body...)
}

// idempotent reports whether it does no harm if the server sees r twice.
func (r *request) idempotent() bool {
	return slices.Contains([]string{"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"}, r.method)
}

func isToken(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(c rune) bool {
		return c <= ' ' || c > '~' || strings.ContainsRune(`"(),/:;<=>?@[\]{}`, c)
	})
}
