package serve

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A pipe is a socket with no buffers, which works under synctest's fake clock.
type pipe struct {
	net.Conn
	unused
}

type unused struct{ *net.UnixConn }

func (pipe) CloseWrite() error { return nil }

// A oneConn accepts one connection.
type oneConn struct {
	conns  chan net.Conn
	closed sync.Once
}

func (l *oneConn) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l *oneConn) Close() error {
	l.closed.Do(func() { close(l.conns) })
	return nil
}

func (*oneConn) Addr() net.Addr { return &net.UnixAddr{} }

// request sends the head of a request to a new server.
func request(t *testing.T, head string, handler http.HandlerFunc) (*httpServer, net.Conn) {
	ours, theirs := net.Pipe()
	s, l := newHTTPServer(handler, time.Minute), &oneConn{conns: make(chan net.Conn, 1)}
	l.conns <- pipe{Conn: theirs}
	go func() { _ = s.Serve(l) }()
	t.Cleanup(func() { _, _ = ours.Close(), s.Close() })
	fmt.Fprintf(ours, "POST / HTTP/1.1\r\nHost: a\r\n%s\r\n\r\n", head)
	return s, ours
}

var large = bytes.Repeat([]byte("0123456789"), 20_000)

func TestAStallCountsFromTheLastByte(t *testing.T) {
	read := func(c net.Conn) { _, _ = c.Read(make([]byte, 10)) }
	send := func(c net.Conn) { fmt.Fprint(c, "1\r\nx\r\n") }
	for name, c := range map[string]struct {
		head    string
		handler http.HandlerFunc
		move    func(net.Conn)
	}{
		"a slow reader":               {"A: b", func(w http.ResponseWriter, _ *http.Request) { w.Write(large) }, read},
		"a reader of the ending":      {"A: b", func(w http.ResponseWriter, _ *http.Request) { w.Write(large[:1000]) }, read},
		"a slow upload":               {"Content-Length: 999", func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }, send},
		"a chunked one":               {"Transfer-Encoding: chunked", func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) }, send},
		"one that reaches no handler": {"Content-Length: 999\r\nExpect: nothing", nil, send},
		"one that is never read":      {"Content-Length: 999", func(http.ResponseWriter, *http.Request) {}, send},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, conn := request(t, c.head, c.handler)
				if c.head != "A: b" {
					go func() { _, _ = io.Copy(io.Discard, conn) }()
				}
				for range 10 {
					time.Sleep(55 * time.Second)
					c.move(conn)
				}
				time.Sleep(59 * time.Second)
				before := s.conns.Load()
				time.Sleep(5 * time.Second)
				if after := s.conns.Load(); before != 1 || after != 0 {
					t.Errorf("%d connections just before the limit, and %d soon after", before, after)
				}
			})
		})
	}
}

func wantBody(t *testing.T, from io.Reader, want string) {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(from), nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(response.Body); err != nil || string(got) != want {
		t.Errorf("got %d bytes %.40q, %v; want %d bytes %.40q", len(got), got, err, len(want), want)
	}
}

func TestAnIdleStreamIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for _, body := range []string{"", "hi"} {
			_, conn := request(t, fmt.Sprint("Content-Length: ", len(body)), func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(w, r.Body)
				w.(http.Flusher).Flush()
				time.Sleep(time.Hour)
				fmt.Fprint(w, r.Context().Err())
			})
			go fmt.Fprint(conn, body)
			wantBody(t, conn, body+"<nil>")
		}
	})
}

func TestAHandlersOwnDeadlinesHold(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results := make(chan string)
		request(t, "Content-Length: 2", func(w http.ResponseWriter, r *http.Request) {
			began, rc := time.Now(), http.NewResponseController(w)
			_, _ = rc.SetReadDeadline(began.Add(time.Hour)), rc.SetWriteDeadline(began.Add(time.Hour+5*time.Second))
			_, readErr := io.ReadAll(r.Body)
			read := time.Since(began)
			_, writeErr := w.Write(large)
			results <- fmt.Sprint(read, errors.Is(readErr, os.ErrDeadlineExceeded), time.Since(began), errors.Is(writeErr, os.ErrDeadlineExceeded))
		})
		if got := <-results; got != "1h0m0s true 1h0m5s true" {
			t.Error(got)
		}
	})
}

func TestAHijackedConnectionIsItsHandlers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, conn := request(t, "Content-Length: 2", func(w http.ResponseWriter, _ *http.Request) {
			if own, _, err := http.NewResponseController(w).Hijack(); err == nil {
				defer own.Close()
				_, _ = io.CopyN(own, own, 2)
			}
		})
		time.Sleep(time.Hour)
		fmt.Fprint(conn, "hi")
		time.Sleep(time.Hour)
		if got, err := io.ReadAll(conn); string(got) != "hi" {
			t.Errorf("got %q, %v", got, err)
		}
	})
}

type slowReader struct{ io.Reader }

func (r slowReader) Read(p []byte) (int, error) {
	time.Sleep(7 * time.Second)
	return r.Reader.Read(p[:min(len(p), 3001)])
}

func (r slowReader) Seek(offset int64, whence int) (int64, error) {
	return r.Reader.(io.Seeker).Seek(offset, whence)
}

func TestASlowSourceIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, conn := request(t, "A: b", func(w http.ResponseWriter, r *http.Request) {
			http.ServeContent(w, r, "a.txt", time.Time{}, slowReader{bytes.NewReader(large)})
		})
		wantBody(t, slowReader{conn}, string(large))
	})
}

func onTCP(t *testing.T, handler http.HandlerFunc) net.Conn {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := newHTTPServer(handler, 16*time.Second)
	go func() { _ = s.Serve(l) }()
	conn, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = conn.Close(), s.Close() })
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: a\r\nRange: bytes=5-\r\n\r\n")
	return conn
}

func TestAnInterruptedSendfileLosesNothing(t *testing.T) {
	path, content := filepath.Join(t.TempDir(), "a.txt"), bytes.Repeat(large, 100)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	conn := onTCP(t, func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, path) })
	time.Sleep(600 * time.Millisecond) // two looks at the blocked write
	wantBody(t, conn, string(content[5:]))
}

func TestHijackGivesTheSocketItself(t *testing.T) {
	conn := onTCP(t, func(w http.ResponseWriter, _ *http.Request) {
		if own, _, err := w.(http.Hijacker).Hijack(); err == nil {
			defer own.Close()
			fmt.Fprintf(own, "HTTP/1.1 200 OK\r\n\r\n%T", own)
		}
	})
	wantBody(t, conn, "*net.TCPConn")
}
