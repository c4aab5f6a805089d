package load

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http2/hpack"
)

// request is a target, checked and encoded once, or a route as it was filled in.
type request struct {
	manner
	form *form // nil if it is the same every time

	host, uri, body []byte
	header          []field // without Host, Content-Length and Transfer-Encoding

	// The bytes for a connection that stays open, and for its last request.
	keeping, closing []byte
	fields           []hpack.HeaderField // in their place, for HTTP/2
}

// manner is the part of a request in which nothing is filled in.
type manner struct {
	name, method   string
	scheme         string // set for HTTP/2 only
	endpoint       *endpoint
	expect         *Expect
	timeout        time.Duration
	fcgi           bool
	sized, chunked bool // how the body is framed, if at all
	closes         bool // the user's own headers ask for a close
	ownHost        bool // they name the Host
}

type field struct {
	name  string
	value []byte
}

// newRequest may fill in the names that a login has captured.
func (c Config) newRequest(t Target, captured []string) (*request, place, error) {
	u, where, err := c.locate(t.URL)
	if err != nil {
		return nil, where, err
	}
	r := &request{host: []byte(withoutZone(u.Host)), body: t.Body}
	r.manner = manner{method: cmp.Or(t.Method, "GET"), expect: &t.Expect, timeout: cmp.Or(t.Timeout, c.Timeout), fcgi: where.fcgi}
	if c.HTTP2 {
		r.scheme = u.Scheme
	}
	r.name = cmp.Or(t.Name, r.method+" "+describeURL(t))
	r.sized = len(r.body) > 0 || slices.Contains([]string{"POST", "PUT", "PATCH"}, r.method)
	switch {
	case !isToken(r.method):
		err = fmt.Errorf("bad method %q: give one word, such as GET or POST", r.method)
	case r.method == "CONNECT":
		err = fmt.Errorf("%s opens a tunnel and has no response to time: use another method", r.method)
	case t.Timeout < 0 || t.Timeout > longest:
		err = fmt.Errorf("a timeout of %v: give a positive one, such as 2s", t.Timeout)
	case len(t.Params) > 0 && !where.fcgi:
		err = fmt.Errorf("params are for FastCGI, and %s is not: use an fcgi:// or fcgi+unix:// URL, or headers", u.Redacted())
	default:
		err = cmp.Or(r.setURI(cmp.Or(t.Path, u.RequestURI())), r.setHeader(t.Header, u.User), t.Expect.check())
	}
	if err == nil && c.Traffic != nil {
		err = r.compile(t, compiler{Traffic: c.Traffic, captured: captured})
	}
	if err == nil {
		err = r.encode(c.RequestsPerConn, t.Params)
	}
	return r, where, err
}

// encode sets the bytes that a connection which closes after so many requests can need.
func (r *request) encode(perConn int, params map[string]string) (err error) {
	if r.scheme != "" {
		r.listFields()
		return nil
	}
	appendWhole := r.appendHTTP
	if r.fcgi {
		var encoded []byte
		encoded, err = r.encodeParams(params)
		appendWhole = func(_ []byte, last bool) []byte { return encodeFastCGI(encoded, r.body, last) }
	}
	if !r.closes && perConn != 1 {
		r.keeping = appendWhole(r.keeping[:0], false)
	}
	if r.closes || perConn > 0 {
		r.closing = appendWhole(r.closing[:0], true)
	}
	return err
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
	if strings.ContainsFunc(uri, isControl) || strings.Contains(uri, "\t") {
		return fmt.Errorf("bad path %q: percent-encode its control characters", uri)
	}
	r.uri = inRequestLine(nil, uri)
	return nil
}

func (r *request) setHeader(header []Header, user *url.Userinfo) error {
	for _, h := range header {
		h.Value = strings.Trim(h.Value, " \t")
		if !isToken(h.Name) {
			return fmt.Errorf("bad header name %q: use letters, digits and hyphens", h.Name)
		}
		if strings.ContainsFunc(h.Value, isControl) {
			return fmt.Errorf("the value of header %s holds a line break or a control character: remove it", h.Name)
		}
		switch strings.ToLower(h.Name) {
		case "host":
			r.host, r.ownHost = []byte(h.Value), true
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
		r.header = append(r.header, field{h.Name, []byte(h.Value)})
	}
	if user != nil {
		password, _ := user.Password()
		secret := base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
		r.header = append(r.header, field{"Authorization", []byte("Basic " + secret)})
	}
	return nil
}

// appendHTTP adds no header that the protocol does not need, since each one
// costs the server time.
func (r *request) appendHTTP(out []byte, last bool) []byte {
	out = append(append(append(out, r.method...), ' '), r.uri...)
	out = append(append(append(out, " HTTP/1.1\r\nHost: "...), r.host...), "\r\n"...)
	for _, h := range r.header {
		if !last || !strings.EqualFold(h.name, "Connection") {
			out = append(append(append(append(out, h.name...), ": "...), h.value...), "\r\n"...)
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
		out = append(strconv.AppendInt(append(out, "Content-Length: "...), int64(len(r.body)), 10), "\r\n"...)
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
