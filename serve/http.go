package serve

import (
	"context"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

const (
	// idleGrace is how long kept connections must stay unused before a drain closes them.
	idleGrace = time.Second
	drainPoll = 2 * time.Millisecond
)

// An httpServer drains more gently than http.Server, whose Shutdown closes idle
// connections at once and so loses any request that a proxy is just sending on
// one. Here the responses say "Connection: close", and the proxy does the closing.
type httpServer struct {
	*http.Server
	handler  http.Handler
	stall    time.Duration
	draining atomic.Bool
	conns    atomic.Int64
	running  atomic.Int64

	stopAccepting chan struct{}
	served        chan struct{} // closed when Serve has returned
}

func newHTTPServer(handler http.Handler, stall time.Duration) *httpServer {
	s := &httpServer{handler: handler, stall: stall, stopAccepting: make(chan struct{}), served: make(chan struct{})}
	s.Server = &http.Server{
		Handler:           s,
		ReadHeaderTimeout: 30 * time.Second,
		IdleTimeout:       10 * time.Minute,
		ConnState: func(c net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.conns.Add(1)
			case http.StateActive:
				c.(*stallConn).uploading.Store(true)
			case http.StateHijacked:
				c.(*stallConn).release()
				s.conns.Add(-1)
			case http.StateClosed:
				s.conns.Add(-1)
			default:
			}
		},
	}
	return s
}

func (s *httpServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.running.Add(1)
	defer s.running.Add(-1)
	if s.draining.Load() {
		w.Header().Set("Connection", "close")
	}
	// An upload keeps net/http's own writer, which http.MaxBytesReader looks for.
	if own, ok := w.(responseWriter); ok && (r.Body == http.NoBody || r.Header.Get("Upgrade") != "") {
		w = hijackable{own}
	}
	s.handler.ServeHTTP(w, r)
}

// Serve may be called once.
func (s *httpServer) Serve(l net.Listener) error {
	defer close(s.served)
	go func() {
		select {
		case <-s.stopAccepting:
			_ = l.Close()
		case <-s.served:
		}
	}()
	return s.Server.Serve(stallListener{l, s.stall})
}

// Shutdown may be called once.
func (s *httpServer) Shutdown(ctx context.Context) error {
	s.draining.Store(true)
	close(s.stopAccepting)
	<-s.served

	grace := idleGrace
	if deadline, ok := ctx.Deadline(); ok {
		grace = min(grace, time.Until(deadline)/2)
	}
	open, lastUse := s.conns.Load(), time.Now()
	for open > 0 && time.Since(lastUse) < grace && ctx.Err() == nil {
		time.Sleep(drainPoll)
		if now := s.conns.Load(); now != open || s.running.Load() > 0 {
			open, lastUse = now, time.Now()
		}
	}
	return s.Server.Shutdown(ctx)
}
