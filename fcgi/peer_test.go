package fcgi

import (
	"bufio"
	"bytes"
	"io"
	"log"
	"net"
	"net/http"
	"net/textproto"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// patience only bounds a test that has already gone wrong.
const patience = 30 * time.Second

// A peer plays the web server, record by record.
type peer struct {
	t *testing.T
	net.Conn
	stdout map[uint16][]byte
}

// A pipeListener has no kernel buffers, so back-pressure is exact, and it works
// under synctest's fake clock.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: "pipe"} }

func start(t *testing.T, s *Server) (dial func() *peer) {
	return startOn(t, s, func(c net.Conn) net.Conn { return plainPipe{c} })
}

func startOn(t *testing.T, s *Server, wrap func(net.Conn) net.Conn) (dial func() *peer) {
	if s.ErrorLog == nil {
		s.ErrorLog = log.New(io.Discard, "", 0)
	}
	l := &pipeListener{conns: make(chan net.Conn), closed: make(chan struct{})}
	go func() { _ = s.Serve(l) }()
	t.Cleanup(func() {
		s.Close()
		<-s.stopped
	})
	return func() *peer {
		ours, theirs := net.Pipe()
		l.conns <- wrap(theirs)
		t.Cleanup(func() { ours.Close() })
		return &peer{t, ours, map[uint16][]byte{}}
	}
}

func dialHandler(t *testing.T, h http.HandlerFunc) *peer { return start(t, &Server{Handler: h})() }

func beginRecord(id uint16, role, flags byte) []byte {
	return appendRecord(nil, typeBeginRequest, id, []byte{0, role, flags, 0, 0, 0, 0, 0})
}

func pairs(list ...string) (b []byte) {
	for pair := range slices.Chunk(list, 2) {
		b = appendPair(b, pair[0], pair[1])
	}
	return b
}

func stream(kind byte, id uint16, data []byte) (b []byte) {
	for chunk := range slices.Chunk(data, maxContent) {
		b = appendRecord(b, kind, id, chunk)
	}
	return b
}

func endOf(kind byte, id uint16) []byte { return appendHeader(nil, kind, id, 0) }

// opening is a kept request up to the end of its params.
func opening(id uint16, uri string, params ...string) []byte {
	all := pairs(append([]string{"REQUEST_METHOD", "POST", "SERVER_PROTOCOL", "HTTP/1.1", "REQUEST_URI", uri}, params...)...)
	return slices.Concat(beginRecord(id, roleResponder, flagKeepConn), stream(typeParams, id, all), endOf(typeParams, id))
}

func whole(id uint16, uri, body string, params ...string) []byte {
	return slices.Concat(opening(id, uri, params...), stream(typeStdin, id, []byte(body)), endOf(typeStdin, id))
}

func (p *peer) send(records ...[]byte) {
	p.t.Helper()
	if _, err := p.Write(slices.Concat(records...)); err != nil {
		p.t.Fatalf("sending: %v", err)
	}
}

// offer sends what the server may never take.
func (p *peer) offer(records ...[]byte) {
	go func() { _, _ = p.Write(slices.Concat(records...)) }()
}

func (p *peer) next() (header, []byte) {
	p.t.Helper()
	b := make([]byte, headerSize)
	if _, err := io.ReadFull(p, b); err != nil {
		p.t.Fatalf("reading a record: %v", err)
	}
	h, err := parseHeader(b)
	content := make([]byte, h.length)
	if _, readErr := io.ReadFull(p, content); err != nil || readErr != nil {
		p.t.Fatalf("reading a record: %v, %v", err, readErr)
	}
	if h.kind == typeStdout {
		p.stdout[h.id] = append(p.stdout[h.id], content...)
	}
	return h, content
}

type reply struct {
	id       uint16
	protocol byte
	header   textproto.MIMEHeader
	body     string
}

// reply reads up to the next END_REQUEST.
func (p *peer) reply() reply {
	p.t.Helper()
	for {
		h, content := p.next()
		if h.kind != typeEndRequest {
			continue
		}
		in := bufio.NewReader(bytes.NewReader(p.stdout[h.id]))
		delete(p.stdout, h.id)
		header, _ := textproto.NewReader(in).ReadMIMEHeader()
		body, _ := io.ReadAll(in)
		return reply{h.id, content[4], header, string(body)}
	}
}

func (p *peer) expect(id uint16, status, body string) {
	p.t.Helper()
	if r := p.reply(); r.id != id || !strings.HasPrefix(r.header.Get("Status"), status) || r.body != body {
		p.t.Fatalf("got request %d, %v, %d bytes %.80q; want request %d, %s, %d bytes %.80q", r.id, r.header, len(r.body), r.body, id, status, len(body), body)
	}
}

func (p *peer) expectClosed() {
	p.t.Helper()
	if rest, err := io.ReadAll(p); err != nil || len(rest) > 0 {
		p.t.Fatalf("got %.80q, %v; want the connection closed", rest, err)
	}
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	w.Write(append([]byte(r.RequestURI), body...))
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
