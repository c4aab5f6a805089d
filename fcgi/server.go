package fcgi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"math"
	"net"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// drainGrace is how long Shutdown leaves an idle connection for its peer to close.
const drainGrace = time.Second

// A Server serves FastCGI. Its zero value is ready to use, and its fields must
// not change once it serves. A zero timeout or limit means the default, and a
// negative timeout means none.
type Server struct {
	// Handler answers the requests. The default is [http.DefaultServeMux].
	Handler http.Handler

	// ReadHeaderTimeout bounds the wait for a new connection's first record, for
	// the rest of a record, and for all of a request's params. The default is 30 s.
	ReadHeaderTimeout time.Duration
	// StallTimeout bounds how long a read of the body or a write of the response
	// may make no progress. The default is one minute.
	StallTimeout time.Duration
	// ReadTimeout and WriteTimeout bound reading the whole body and writing the
	// whole response, from the start of the request. The default is none.
	ReadTimeout, WriteTimeout time.Duration
	// IdleTimeout bounds the wait for the next request on a kept connection. Keep
	// it above the web server's own. The default is ten minutes.
	IdleTimeout time.Duration

	// MaxParamsBytes bounds a request's params, which hold its headers. The
	// default is [http.DefaultMaxHeaderBytes], 1 MiB. All the requests of one
	// connection may hold four times as much, and always 4 MiB.
	MaxParamsBytes int
	// MaxSpoolBytes bounds the temporary file that takes a body which the handler
	// has not read when it starts to answer. The default is 256 MiB.
	MaxSpoolBytes int64
	// MaxTotalSpoolBytes bounds all such files together. The default is four
	// times MaxSpoolBytes.
	MaxTotalSpoolBytes int64
	// MaxRequestsPerConn bounds the requests in progress on one connection. More
	// are refused as overloaded. The default is 256.
	MaxRequestsPerConn int
	// MaxConns bounds the open connections. More wait to be served. The default
	// is no limit.
	MaxConns int

	// ErrorLog takes panics and faults of peers. The default is the standard logger.
	ErrorLog *log.Logger
	// BaseContext returns the parent of every request's context on a listener.
	BaseContext func(net.Listener) context.Context

	once     sync.Once
	limits   limits
	epoch    time.Time
	slots    chan struct{} // holds a token for each connection, if MaxConns is set
	watchdog watchdog
	spooled  atomic.Int64          // the size of all temporary files
	drain    atomic.Pointer[drain] // set once the server stops

	mu        sync.Mutex
	listeners map[*net.Listener]struct{}
	conns     map[*conn]struct{}
	stopped   chan struct{} // closed when no listener and no connection is left
}

// limits are a Server's fields with the defaults filled in.
type limits struct {
	header, stall, idle time.Duration
	params, requests    int
	spool, totalSpool   int64
}

type drain struct {
	began time.Time
	grace time.Duration
}

func (s *Server) init() {
	s.limits = limits{
		header:   cmp.Or(s.ReadHeaderTimeout, 30*time.Second),
		stall:    cmp.Or(s.StallTimeout, time.Minute),
		idle:     cmp.Or(s.IdleTimeout, 10*time.Minute),
		params:   cmp.Or(max(s.MaxParamsBytes, 0), http.DefaultMaxHeaderBytes),
		requests: cmp.Or(max(s.MaxRequestsPerConn, 0), 256),
		spool:    cmp.Or(max(s.MaxSpoolBytes, 0), 256<<20),
	}
	s.limits.totalSpool = cmp.Or(max(s.MaxTotalSpoolBytes, 0), 4*min(s.limits.spool, math.MaxInt64/4))
	if s.MaxConns > 0 {
		s.slots = make(chan struct{}, s.MaxConns)
	}
	s.epoch = time.Now()
	s.listeners = map[*net.Listener]struct{}{}
	s.conns = map[*conn]struct{}{}
	s.stopped = make(chan struct{})
}

// Serve accepts connections on l, or on standard input if l is nil, and closes
// the listener when it returns. After Shutdown or Close it returns
// [http.ErrServerClosed]. If FCGI_WEB_SERVER_ADDRS is set, only the IP addresses
// that it lists may connect.
func (s *Server) Serve(l net.Listener) error {
	s.once.Do(s.init)
	if l == nil {
		var err error
		if l, err = net.FileListener(os.Stdin); err != nil {
			return fmt.Errorf("fcgi: standard input is not a listening socket; pass a listener: %w", err)
		}
	}
	defer func() { _ = l.Close() }()
	peers, err := parsePeers(os.Getenv("FCGI_WEB_SERVER_ADDRS"))
	if err != nil {
		return err
	}
	if !s.addListener(&l) {
		return http.ErrServerClosed
	}
	defer s.update(func() { delete(s.listeners, &l) })

	ctx := context.Background()
	if s.BaseContext != nil {
		ctx = s.BaseContext(l)
	}
	// httputil.ReverseProxy aborts a broken response only if it finds a server here.
	ctx = context.WithValue(ctx, http.ServerContextKey, &http.Server{Handler: s.Handler, ErrorLog: s.ErrorLog})
	for {
		rwc, err := s.accept(l)
		if err != nil {
			return err
		}
		if !peers.allow(rwc.RemoteAddr()) {
			s.logf("refused %v, which is not in FCGI_WEB_SERVER_ADDRS", rwc.RemoteAddr())
			_ = rwc.Close()
			continue
		}
		if s.slots != nil {
			s.slots <- struct{}{}
		}
		c := newConn(ctx, s, rwc)
		s.update(func() { s.conns[c] = struct{}{} })
		if d := s.drain.Load(); d != nil && d.grace == 0 {
			c.close(nil)
		}
		go c.read()
	}
}

// accept waits out passing faults, such as a lack of file descriptors.
func (s *Server) accept(l net.Listener) (net.Conn, error) {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		rwc, err := l.Accept()
		if err == nil {
			return rwc, nil
		}
		if s.drain.Load() != nil {
			return nil, http.ErrServerClosed
		}
		var passing interface{ Temporary() bool }
		if !errors.As(err, &passing) || !passing.Temporary() || errors.Is(err, os.ErrDeadlineExceeded) {
			return nil, err
		}
		s.logf("%v; trying again in %v", err, pause)
		time.Sleep(pause)
	}
}

// Shutdown stops accepting, and waits until every request is answered or ctx
// ends. A kept connection is not closed under a web server that may be sending
// on it: the peer is prompted to close it, and gets a second to do so.
func (s *Server) Shutdown(ctx context.Context) error {
	grace := drainGrace
	if deadline, ok := ctx.Deadline(); ok {
		grace = max(min(grace, time.Until(deadline)/2), time.Millisecond)
	}
	conns, err := s.stop(grace)
	for _, c := range conns {
		go c.beginDrain()
	}
	select {
	case <-s.stopped:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Close ends every listener and connection at once, and cancels the requests.
func (s *Server) Close() error {
	conns, err := s.stop(0)
	for _, c := range conns {
		c.close(nil)
	}
	return err
}

func (s *Server) stop(grace time.Duration) (conns []*conn, err error) {
	s.once.Do(s.init)
	s.update(func() {
		s.drain.Store(&drain{time.Now(), grace})
		for l := range s.listeners {
			if e := (*l).Close(); !errors.Is(e, net.ErrClosed) {
				err = errors.Join(err, e)
			}
		}
		conns = slices.Collect(maps.Keys(s.conns))
	})
	return conns, err
}

func (s *Server) addListener(l *net.Listener) (added bool) {
	s.update(func() {
		if added = s.drain.Load() == nil; added {
			s.listeners[l] = struct{}{}
		}
	})
	return added
}

func (s *Server) forget(c *conn) {
	if s.slots != nil {
		<-s.slots
	}
	s.update(func() { delete(s.conns, c) })
}

// update changes the sets of listeners and connections, and notices the end of a shutdown.
func (s *Server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	if s.drain.Load() == nil || len(s.listeners)+len(s.conns) > 0 {
		return
	}
	select {
	case <-s.stopped:
	default:
		close(s.stopped)
	}
}

// now is for deadlines. It reads the monotonic clock alone, at half the cost of time.Now.
func (s *Server) now() time.Time { return s.epoch.Add(time.Since(s.epoch)) }

func (s *Server) logf(format string, args ...any) {
	cmp.Or(s.ErrorLog, log.Default()).Printf("fcgi: "+format, args...)
}

// peerList holds the addresses that may connect. An empty one allows all.
type peerList []netip.Addr

func parsePeers(list string) (peerList, error) {
	var peers peerList
	for _, field := range strings.Fields(strings.ReplaceAll(list, ",", " ")) {
		addr, err := netip.ParseAddr(field)
		if err != nil {
			return nil, fmt.Errorf("fcgi: FCGI_WEB_SERVER_ADDRS must list IP addresses: %w", err)
		}
		peers = append(peers, addr.Unmap())
	}
	return peers, nil
}

func (p peerList) allow(addr net.Addr) bool {
	if len(p) == 0 {
		return true
	}
	tcp, ok := addr.(*net.TCPAddr)
	return ok && slices.Contains(p, tcp.AddrPort().Addr().Unmap())
}
