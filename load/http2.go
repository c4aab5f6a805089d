package load

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// http2Session carries one stream at a time over a connection of net/http.
type http2Session struct {
	*stream
	client *http.ClientConn
}

// startHTTP2 takes over a stream that has been dialled, and has agreed on h2 if
// it is encrypted.
func startHTTP2(ctx context.Context, s *stream) (session, error) {
	dial := func(context.Context, string, string) (net.Conn, error) { return s.conn, nil }
	transport := &http.Transport{
		DialContext: dial, DialTLSContext: dial, Protocols: &http.Protocols{},
		DisableCompression: true, MaxResponseHeaderBytes: MaxHeaderBytes,
	}
	transport.Protocols.SetHTTP2(s.endpoint.secure)
	transport.Protocols.SetUnencryptedHTTP2(!s.endpoint.secure)
	client, err := transport.NewClientConn(ctx, s.endpoint.scheme(), "server:1") // dial ignores the address
	if err != nil {
		s.close()
		return nil, err
	}
	return &http2Session{s, client}, nil
}

func (e *endpoint) scheme() string {
	if e.secure {
		return "https"
	}
	return "http"
}

func (r *request) forHTTP2(ctx context.Context) *http.Request {
	path, query, asks := strings.Cut(string(r.uri), "?")
	target := &url.URL{Scheme: r.endpoint.scheme(), Host: string(r.host), Path: path, RawPath: path, RawQuery: query, ForceQuery: asks}
	if decoded, err := url.PathUnescape(path); err == nil {
		target.Path = decoded
	}
	out := &http.Request{Method: r.method, URL: target, Host: string(r.host), Header: http.Header{"User-Agent": nil}}
	for _, h := range r.header {
		if !strings.EqualFold(h.name, "Connection") { // HTTP/2 forbids it
			out.Header.Add(h.name, string(h.value))
		}
	}
	if body := r.body; len(body) > 0 {
		if r.reused {
			body = bytes.Clone(body) // the transport may read on after an early answer
		}
		out.Body, out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(r.body))
	}
	return out.WithContext(ctx)
}

func (s *http2Session) exchange(ctx context.Context, deadline time.Time, r *reply) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	response, err := s.client.RoundTrip(r.request.forHTTP2(ctx))
	if err != nil {
		return s.explain(err)
	}
	defer response.Body.Close()
	r.started, r.status, r.location = true, response.StatusCode, response.Header.Get("Location")
	r.body.setCoding(codingOf([]byte(response.Header.Get("Content-Encoding"))))
	if r.capture != nil {
		for _, name := range slices.Sorted(maps.Keys(response.Header)) {
			for _, value := range response.Header[name] {
				r.capture.Header = append(r.capture.Header, Header{name, value})
				r.headBytes += len(name) + len(value) + len(": \r\n")
			}
		}
	}
	for err == nil {
		var n int
		n, err = response.Body.Read(s.buffer)
		r.writeBody(s.buffer[:n])
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return classifyHTTP2(err)
}

// explain finds the errors by which HTTP/2 promises that a request was not
// processed, as when nginx retires a connection. net/http exports none of them.
func (s *http2Session) explain(err error) error {
	unprocessed := []string{"graceful shutdown GOAWAY", "client conn not usable", "client conn is closed", "client conn could not be established", "REFUSED_STREAM"}
	if s.kept && mentions(err, unprocessed) {
		return errUnread
	}
	if s.served == 0 && !s.endpoint.secure && causeOf(err) != CauseTimeout && !mentions(err, []string{"stream error"}) {
		return &Error{CauseProtocol, errors.New("the server does not seem to speak HTTP/2 without TLS: " + err.Error())}
	}
	return classifyHTTP2(err)
}

func classifyHTTP2(err error) error {
	if mentions(err, []string{"received from peer", "GOAWAY", "connection lost"}) {
		return &Error{CauseReset, err}
	}
	return err
}

func mentions(err error, phrases []string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}

func (s *http2Session) settle(r *reply) bool {
	_, last := s.plan.encoded(r.request, s.served)
	s.served++
	s.kept = true
	return !last
}

func (s *http2Session) stale() bool {
	return s.client.Err() != nil || s.client.Available() == 0 && s.client.InFlight() == 0
}

func (s *http2Session) close() {
	s.stream.close()
	s.client.Close()
}
