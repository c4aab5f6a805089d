package traffic

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"github.com/servebench/servebench/load"
)

// A HAR file holds the responses too, so it is read an entry at a time.
const (
	maxHAR      = 2 << 30
	maxHAREntry = 128 << 20
)

type harEntry struct {
	Request struct {
		Method, URL      string
		Headers, Cookies []load.Header
		PostData         struct {
			MimeType, Text, Encoding string
			Params                   []load.Header
		}
	}
	Response *struct{ Status json.Number }
	// Chrome's mark on what it answered from its own cache.
	FromCache string `json:"_fromCache"`
}

func readHAR(r io.Reader, c *collector) error {
	limited := &io.LimitedReader{R: r, N: maxHAREntry}
	decoder := json.NewDecoder(limited)
	err := cmp.Or(enter(decoder, "log"), enter(decoder, "entries"))
	if err == nil {
		_, err = decoder.Token()
	}
	for number := 1; err == nil && decoder.More() && decoder.InputOffset() < maxHAR; number++ {
		var entry harEntry
		limited.N = maxHAREntry
		if err = decoder.Decode(&entry); errors.As(err, new(*json.UnmarshalTypeError)) || err == nil && !isMethod(entry.method()) {
			c.unread(number, "no request with a method and a URL", nil)
			err = nil
		} else if err == nil && entry.FromCache != "" {
			c.omit(number, notForServer)
		} else if err == nil {
			c.add(number, entry.request())
		}
	}
	if err == nil {
		_, err = decoder.Token()
	}
	switch {
	case limited.N == 0 || decoder.InputOffset() >= maxHAR:
		return fmt.Errorf("it is over %d GiB, or has an entry of over %d MiB; save it without the responses' content", maxHAR>>30, maxHAREntry>>20)
	case errors.As(err, new(*json.SyntaxError)):
		c.unread(c.last+1, "not JSON, so the rest of the file is lost", nil)
		return nil
	case errors.Is(err, io.EOF):
		return io.ErrUnexpectedEOF
	}
	return err
}

// enter reads the start of an object, up to the value of one of its fields.
func enter(decoder *json.Decoder, field string) error {
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		var key json.Token
		if key, err = decoder.Token(); key == field {
			return nil
		} else if err == nil {
			err = decoder.Decode(new(json.RawMessage))
		}
	}
	return cmp.Or(err, errNothingReadable)
}

func (e harEntry) method() []byte {
	return []byte(strings.ToUpper(strings.TrimSpace(e.Request.Method)))
}

func (e harEntry) request() request {
	in, post := e.Request, e.Request.PostData
	r := request{method: e.method(), target: []byte(in.URL), body: []byte(post.Text), status: 200}
	if e.Response != nil {
		status, _ := e.Response.Status.Float64() // none is no answer
		r.status = cmp.Or(int(status), -1)
	}
	if decoded, err := base64.StdEncoding.DecodeString(post.Text); post.Encoding == "base64" && err == nil {
		r.body = decoded
	}
	if post.Text == "" && strings.Contains(post.MimeType, "urlencoded") {
		r.body = []byte(pairs(post.Params, "&", url.QueryEscape))
	}
	// HTTP/2 has a line for each cookie, and HTTP/1 wants them as one.
	var cookies []string
	for _, h := range in.Headers {
		if strings.EqualFold(h.Name, "Cookie") {
			cookies = append(cookies, h.Value)
		} else if !strings.EqualFold(h.Name, "Host") {
			r.header = append(r.header, h)
		}
	}
	r.header = withDefault(r.header, "Cookie", cmp.Or(strings.Join(cookies, "; "), pairs(in.Cookies, "; ", strings.TrimSpace)))
	if len(r.body) > 0 {
		r.header = withDefault(r.header, "Content-Type", post.MimeType)
	}
	return r
}

func pairs(list []load.Header, separator string, escape func(string) string) string {
	var all []string
	for _, pair := range list {
		all = append(all, escape(pair.Name)+"="+escape(pair.Value))
	}
	return strings.Join(all, separator)
}

// withDefault adds a header, unless there is one of that name or the value is empty.
func withDefault(headers []load.Header, name, value string) []load.Header {
	if value == "" || slices.ContainsFunc(headers, func(h load.Header) bool { return strings.EqualFold(h.Name, name) }) {
		return headers
	}
	return append(headers, load.Header{Name: name, Value: value})
}
