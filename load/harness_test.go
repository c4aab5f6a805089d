package load

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const (
	okReply = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
	// patient is the timeout of tests in which nothing should time out.
	patient = 30 * time.Second
)

// rig runs a test's load on one engine.
type rig struct {
	*testing.T
	portable bool
}

// eachEngine runs a test of behaviour on both engines, which must agree.
func eachEngine(t *testing.T, test func(rig)) {
	t.Helper()
	t.Run("portable", func(t *testing.T) { test(rig{t, true}) })
	if haveEpoll {
		t.Run("epoll", func(t *testing.T) { test(rig{t, false}) })
	}
}

func to(url string, connections int) Config {
	return Config{Targets: []Target{{URL: url}}, Connections: connections, Threads: 2, Timeout: patient}
}

func (t rig) generator(c Config) *Generator {
	t.Helper()
	c.Portable = t.portable
	g, err := New(c)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { g.Close() })
	return g
}

// burst also checks what must hold for every result.
func (t rig) burst(g *Generator, b Burst) *Result {
	t.Helper()
	r, err := g.Run(t.Context(), b)
	if err != nil {
		t.Fatal(err)
	}
	var failed int64
	for cause, n := range r.Errors {
		failed += n
		if r.FirstError[cause] == "" || cause.Advice() == "" {
			t.Errorf("cause %q has no example or no advice", cause)
		}
	}
	equal(t, "requests", r.Requests, r.OK+r.Failed)
	equal(t, "errors by cause", failed, r.Failed)
	equal(t, "latencies", r.Latency.Count(), r.OK+r.Errors[CauseTimeout])
	equal(t, "raw latencies", r.RawLatency.Count(), r.Latency.Count())
	return r
}

func (t rig) run(c Config, b Burst) *Result {
	t.Helper()
	return t.burst(t.generator(c), b)
}

func (t rig) allOK(r *Result, n int64) {
	t.Helper()
	if r.OK != n || r.Failed != 0 {
		t.Fatalf("%d ok and %d failed, want %d ok: %v", r.OK, r.Failed, n, r.FirstError)
	}
}

func (t rig) allFailed(r *Result, cause Cause, n int64) {
	t.Helper()
	if r.Errors[cause] != n || r.Requests != n {
		t.Fatalf("%d ok and errors %v, want %d of %s: %v", r.OK, r.Errors, n, cause, r.FirstError)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patient); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func listen(t testing.TB, network, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// socketPath is short, which a path under t.TempDir may not be.
func socketPath(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp("", "load")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "s")
}

func handlerURL(t testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// script is a server whose every byte a test decides.
type script struct {
	url                        string
	requests, accepted, closed atomic.Int64
}

// peer is one of a script's connections.
type peer struct {
	net.Conn
	script  *script
	reader  *bufio.Reader
	number  int64 // of the connection, from 1
	serial  int64 // of the last request among all, from 1
	request *http.Request
	over    <-chan struct{} // closed when the test ends
}

// next reads a request.
func (p *peer) next() bool {
	var err error
	if p.request, err = http.ReadRequest(p.reader); err != nil {
		return false
	}
	_, err = io.Copy(io.Discard, p.request.Body)
	p.serial = p.script.requests.Add(1)
	return err == nil
}

func (p *peer) say(text string) bool {
	_, err := io.WriteString(p, text)
	return err == nil
}

func answering(text string) func(*peer) {
	return func(p *peer) {
		for p.next() && p.say(text) {
		}
	}
}

func newScript(t testing.TB, serve func(*peer)) *script {
	return scriptOn(t, listen(t, "tcp", "127.0.0.1:0"), serve)
}

func scriptOn(t testing.TB, listener net.Listener, serve func(*peer)) *script {
	s := &script{url: "http://" + listener.Addr().String()}
	if listener.Addr().Network() == "unix" {
		s.url = "http+unix://" + listener.Addr().String()
	}
	var group sync.WaitGroup
	t.Cleanup(func() { listener.Close(); group.Wait() })
	group.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			p := &peer{Conn: conn, script: s, reader: bufio.NewReader(conn), number: s.accepted.Add(1), over: t.Context().Done()}
			group.Go(func() {
				serve(p)
				conn.Close()
				s.closed.Add(1)
			})
		}
	})
	return s
}
