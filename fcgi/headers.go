package fcgi

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// appendStatus writes even a 200, since without it a Location header means a redirect.
func appendStatus(dst []byte, status int) []byte {
	dst = strconv.AppendInt(append(dst, "Status: "...), int64(status), 10)
	dst = append(append(dst, ' '), cmp.Or(http.StatusText(status), "Unknown")...)
	return append(dst, "\r\n"...)
}

// appendHeaders writes the handler's headers in sorted order, and notes which
// ones are left for the server to add. As in net/http, a key with no value
// turns the automatic header off.
func (w *response) appendHeaders(dst []byte) []byte {
	keys := make([]string, 0, 16)
	for key := range w.header {
		keys = append(keys, key)
	}
	slices.Sort(keys)

	hasBody, dated := bodyAllowed(w.status), false
	w.sniff, w.measure = hasBody, hasBody
	for _, key := range keys {
		values := w.header[key]
		switch key {
		case "Content-Type":
			if w.sniff = false; w.status == http.StatusNotModified {
				continue
			}
		case "Content-Length":
			if w.measure = false; !hasBody || !w.declare(values) {
				continue
			}
			values = values[:1]
		case "Content-Encoding":
			w.sniff = w.sniff && w.header.Get(key) == ""
		case "Date":
			dated = true
		case "Connection", "Transfer-Encoding":
			continue // these describe an HTTP connection, which is the web server's
		}
		// A header named Status would replace the real status.
		if !isToken(key) || strings.EqualFold(key, "Status") {
			continue
		}
		for _, value := range values {
			dst = appendField(dst, key, value)
		}
	}
	if !dated {
		dst = append(dst, dateLine(time.Now())...)
	}
	return dst
}

// declare takes the handler's Content-Length, and reports whether it is valid.
func (w *response) declare(values []string) bool {
	if len(values) == 0 {
		return false
	}
	n, err := strconv.ParseUint(strings.TrimSpace(values[0]), 10, 63)
	if err != nil {
		w.request.conn.srv.logf("invalid Content-Length of %q", values[0])
		w.measure = true
		return false
	}
	w.declared = int64(n)
	return true
}

// appendField turns line breaks into spaces, so that a value cannot add a header.
func appendField(dst []byte, key, value string) []byte {
	dst = append(append(dst, key...), ": "...)
	start := len(dst)
	dst = append(dst, strings.Trim(value, " \t\r\n")...)
	for i, c := range dst[start:] {
		if c == '\r' || c == '\n' || c == 0 {
			dst[start+i] = ' '
		}
	}
	return append(dst, "\r\n"...)
}

func isToken(s string) bool {
	for i := range len(s) {
		c := s[i]
		if lower := c | 0x20; (lower < 'a' || lower > 'z') && (c < '0' || c > '9') && strings.IndexByte("-!#$%&'*+.^_`|~", c) < 0 {
			return false
		}
	}
	return s != ""
}

type date struct {
	second int64
	line   string
}

var lastDate atomic.Pointer[date]

// dateLine formats the Date header once a second.
func dateLine(now time.Time) string {
	d := lastDate.Load()
	if d == nil || d.second != now.Unix() {
		d = &date{now.Unix(), "Date: " + now.UTC().Format(http.TimeFormat) + "\r\n"}
		lastDate.Store(d)
	}
	return d.line
}
