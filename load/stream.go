package load

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	streamBufferSize = 8 << 10
	// smallRequest fits in any socket's buffer, so writing it cannot block.
	smallRequest = 4 << 10
)

// traffic counts what passes over a caller's sockets.
type traffic struct{ in, out, connects atomic.Int64 }

func (t *traffic) drain() (in, out, connects int64) {
	return t.in.Swap(0), t.out.Swap(0), t.connects.Swap(0)
}

type countedConn struct {
	net.Conn
	traffic *traffic
	ended   atomic.Bool // a read has met the close
	// beforeRead, if set, is called when all that has been read is used up, also by TLS.
	beforeRead func()
}

func (c *countedConn) Read(p []byte) (int, error) {
	if c.beforeRead != nil {
		c.beforeRead()
	}
	n, err := c.Conn.Read(p)
	if errors.Is(err, io.EOF) {
		c.ended.Store(true)
	}
	c.traffic.in.Add(int64(n))
	return n, err
}

func (c *countedConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	c.traffic.out.Add(int64(n))
	return n, err
}

// stream is an open connection of the portable engine. It speaks HTTP/1.1 or FastCGI
// with the same bytes and the same parser as the epoll engine.
type stream struct {
	plan     *plan
	endpoint *endpoint
	socket   net.Conn
	counted  *countedConn
	conn     net.Conn // the socket, counted and perhaps encrypted
	buffer   []byte

	served int
	kept   bool          // it was open before the present request
	rested time.Time     // since when
	idle   time.Duration // how long, when the present request was sent
	last   bool          // the request asked the server to close
	spent  bool          // it cannot carry another request
}

func dialStream(ctx context.Context, p *plan, e *endpoint, t *traffic) (*stream, error) {
	socket, err := e.dial(ctx)
	if err != nil {
		return nil, err
	}
	t.connects.Add(1)
	counted := &countedConn{Conn: socket, traffic: t}
	s := &stream{plan: p, endpoint: e, socket: socket, counted: counted, conn: counted, buffer: make([]byte, streamBufferSize)}
	if e.tls == nil {
		return s, nil
	}
	secure := tls.Client(s.conn, e.tls)
	err = secure.HandshakeContext(ctx)
	declined := err != nil && strings.Contains(err.Error(), "no application protocol")
	if p.HTTP2 && (declined || err == nil && secure.ConnectionState().NegotiatedProtocol != "h2") {
		err = &Error{CauseProtocol, errors.New("the server does not offer HTTP/2")}
	} else if err != nil && causeOf(err) != CauseTimeout {
		err = &Error{CauseTLS, fmt.Errorf("TLS handshake: %w", err)}
	}
	if err != nil {
		socket.Close()
		return nil, err
	}
	s.conn = secure
	return s, nil
}

// exchange sends a request and reads the response into r, which has begun.
func (s *stream) exchange(ctx context.Context, deadline time.Time, r *reply) error {
	stop := context.AfterFunc(ctx, func() { s.socket.Close() })
	defer func() { s.spent = !stop() || s.spent }()
	if err := s.socket.SetDeadline(deadline); err != nil {
		return err
	}
	s.idle = time.Since(s.rested)
	var data []byte
	data, s.last = s.plan.encoded(r.request, s.served)
	if len(data) <= smallRequest {
		n, _ := s.conn.Write(data) // reading tells more than this error would
		return s.explainEnd(r, s.read(r), n)
	}
	// A server may answer, or echo, before it has read a large request.
	written := make(chan int, 1)
	go func() {
		n, _ := s.conn.Write(data)
		written <- n
	}()
	err := s.read(r)
	_ = s.socket.SetWriteDeadline(time.Now()) // fails only if closed, which ends the write too
	n := <-written
	s.spent = s.spent || n < len(data)
	return s.explainEnd(r, err, n)
}

func (s *stream) read(r *reply) error {
	for {
		n, err := s.conn.Read(s.buffer)
		if n > 0 {
			if done, err := r.feed(s.buffer[:n]); done || err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) && r.endsAtClose() {
			// TLS stops reading at its closing alert, so to meet the close is to have had none (RFC 9112, 9.8).
			if s.endpoint.secure && s.counted.ended.Load() {
				return errNoClosingAlert
			}
			s.spent = true
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// explainEnd turns the end of the connection into errUnread or a plain account.
func (s *stream) explainEnd(r *reply, err error, written int) error {
	if err == nil || causeOf(err) != CauseReset || errors.Is(err, errNoClosingAlert) {
		return err
	}
	reset := errors.Is(err, syscall.ECONNRESET)
	if s.kept && !r.started {
		h := hangup{served: s.served, idle: s.idle, unsent: written == 0, reset: reset}
		withDescriptor(s.socket, func(fd int) { h.unacked = unacknowledged(fd) })
		if h.unread(r.request) {
			return errUnread
		}
	}
	if reset {
		return syscall.ECONNRESET
	}
	return &Error{CauseReset, r.cutShort()}
}

// settle follows a response. It reports whether the connection can be kept.
func (s *stream) settle(r *reply) bool {
	s.served++
	s.endpoint.noteAnswer(s.served)
	if s.spent {
		return false
	}
	if !s.last && r.reusable() {
		s.kept, s.rested = true, time.Now()
		return true
	}
	if s.endpoint.closesFirst() && s.socket.SetDeadline(time.Now().Add(closeGrace)) == nil {
		// Past TLS, since its closing alert comes before the close itself.
		_, err := io.Copy(io.Discard, s.socket)
		s.endpoint.noteClose(!errors.Is(err, os.ErrDeadlineExceeded))
	}
	return false
}

// stale reports whether the server has given up on the connection. It looks only if it has rested: one that is used again at
// once is left to [hangup.unread].
func (s *stream) stale() bool {
	if time.Since(s.rested) < time.Millisecond {
		return false
	}
	var err error
	withDescriptor(s.socket, func(fd int) { _, _, err = unix.Recvfrom(fd, s.buffer[:1], unix.MSG_PEEK|unix.MSG_DONTWAIT) })
	if errors.Is(err, unix.EAGAIN) {
		return false
	}
	if !s.endpoint.secure {
		return true
	}
	// What waits may be only a session ticket, which a read consumes.
	if s.socket.SetDeadline(time.Now().Add(200*time.Microsecond)) != nil {
		return true
	}
	_, err = s.conn.Read(s.buffer)
	return !errors.Is(err, os.ErrDeadlineExceeded)
}

func (s *stream) close() {
	// The timer keeps TLS's closing alert from blocking on a full socket.
	timer := time.AfterFunc(closeGrace, func() { s.socket.Close() })
	s.conn.Close()
	timer.Stop()
}

// withDescriptor calls f with a socket's descriptor, unless it is closed.
func withDescriptor(socket net.Conn, f func(fd int)) bool {
	owner, ok := socket.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := owner.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) { f(int(fd)) }) == nil
}
