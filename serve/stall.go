package serve

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// stallLooks is how often in a stall timeout a blocked write is tried again. The kernel wakes a
// writer only once much of its buffer is free, so a slow peer's progress shows in no other way.
const stallLooks = 64

// A socket is what TCP and unix connections have in common.
type socket interface {
	net.Conn
	syscall.Conn
	CloseRead() error
	CloseWrite() error
	File() (*os.File, error)
}

// A stallListener accepts stallConns.
type stallListener struct {
	net.Listener
	timeout time.Duration
}

func (l stallListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return newStallConn(conn.(socket), l.timeout), nil
}

// A stallConn gives up on a peer that neither sends its body nor takes its response.
// http.Server's own timeouts bound the whole of each, so they would also cut a long
// upload or an event stream.
type stallConn struct {
	socket
	timeout time.Duration
	// uploading lasts from a request's head until a read deadline is set: by net/http at
	// the end of the body, which may be at once, or by a handler that wants its own.
	uploading atomic.Bool

	mu       sync.Mutex
	writeBy  time.Time // the handler's own deadline
	lookAt   time.Time // when a write is next interrupted
	hijacked bool
}

func newStallConn(s socket, timeout time.Duration) *stallConn {
	c := &stallConn{socket: s, timeout: timeout}
	c.renew(time.Now())
	return c
}

// release leaves a hijacked connection's deadlines to its handler.
func (c *stallConn) release() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hijacked, c.lookAt = true, time.Time{}
	_ = c.armWrite() // a failure shows in the next write
}

func (c *stallConn) Read(p []byte) (int, error) {
	if !c.uploading.Load() {
		return c.socket.Read(p)
	}
	c.mu.Lock()
	if c.uploading.Load() {
		_ = c.socket.SetReadDeadline(time.Now().Add(c.timeout)) // a failure shows in the read
	}
	c.mu.Unlock()
	n, err := c.socket.Read(p)
	if err != nil {
		// The deadline stays in the past, so net/http does not wait once more to discard the rest.
		c.uploading.Store(false)
	}
	return n, err
}

func (c *stallConn) Write(p []byte) (int, error) {
	n, err := c.persist(func(done int64) (int64, error) {
		n, err := c.socket.Write(p[done:])
		return int64(n), err
	})
	return int(n), err
}

// ReadFrom keeps net/http's use of sendfile, which takes a file to a TCP socket. An interrupted
// copy goes on from the place in the file that it reached.
func (c *stallConn) ReadFrom(r io.Reader) (int64, error) {
	source, length := r, int64(0)
	part, limited := r.(*io.LimitedReader)
	if limited {
		source, length = part.R, part.N
	}
	file, isFile := source.(interface {
		io.Seeker
		syscall.Conn
	})
	writer := struct{ io.Writer }{c}
	if _, isTCP := c.socket.(*net.TCPConn); !isFile || !isTCP {
		return io.Copy(writer, r)
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil { // a pipe
		return io.Copy(writer, r)
	}
	return c.persist(func(done int64) (int64, error) {
		if _, err := file.Seek(start+done, io.SeekStart); err != nil {
			return 0, err
		}
		if limited {
			part.N = length - done
		}
		return io.Copy(c.socket, r)
	})
}

// persist calls write, with the bytes done so far, until it ends or has stood still for the timeout.
// The deadline is renewed only when a write runs into it, so most writes pay nothing for it.
func (c *stallConn) persist(write func(done int64) (int64, error)) (done int64, err error) {
	var moved time.Time
	for {
		n, err := write(done)
		done += n
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return done, err
		}
		now := time.Now()
		if n > 0 || moved.IsZero() {
			moved = now
		}
		if now.Sub(moved) >= c.timeout {
			_ = c.Close() // a handler that ignores the error must not keep the peer
			return done, err
		}
		if !c.renew(now) {
			return done, err
		}
	}
}

// renew sets the next look at a write, unless the handler's own deadline has passed.
func (c *stallConn) renew(now time.Time) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.hijacked || !c.writeBy.IsZero() && !now.Before(c.writeBy) {
		return false
	}
	c.lookAt = now.Add(max(c.timeout/stallLooks, time.Millisecond))
	return c.armWrite() == nil
}

// armWrite sets the earlier of the two deadlines. The caller holds mu.
func (c *stallConn) armWrite() error {
	if c.lookAt.IsZero() || !c.writeBy.IsZero() && c.writeBy.Before(c.lookAt) {
		return c.socket.SetWriteDeadline(c.writeBy)
	}
	return c.socket.SetWriteDeadline(c.lookAt)
}

func (c *stallConn) SetWriteDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if t.Equal(c.writeBy) {
		return nil
	}
	c.writeBy = t
	return c.armWrite()
}

func (c *stallConn) SetReadDeadline(t time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.uploading.Store(false)
	return c.socket.SetReadDeadline(t)
}

func (c *stallConn) SetDeadline(t time.Time) error {
	return errors.Join(c.SetReadDeadline(t), c.SetWriteDeadline(t))
}
