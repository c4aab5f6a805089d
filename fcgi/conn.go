package fcgi

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const readBufferSize = 8 << 10

// A conn is one connection from the web server. One goroutine at a time is its
// reader; handlers write to it themselves.
type conn struct {
	srv    *Server
	rwc    net.Conn
	socket io.ReadWriter // reads and writes rwc
	ctx    context.Context

	// These belong to the reader.
	in          *bufio.Reader
	ready       []*request // have their params, and wait for a handler
	spareParams []byte
	multiplexed bool // the peer has had two requests open at once

	paramsHeld atomic.Int64 // bytes, from their arrival until their handlers return

	writeMu sync.Mutex // taken before mu

	mu        sync.Mutex
	requests  []*request // begun and not yet ended
	running   int        // handlers, which can outlive their requests
	inline    *request   // the request whose handler the reader is running
	watched   bool       // the watchdog will look at this connection
	writer    *request   // the request that wrote last
	lastID    uint16     // zero until the first request
	midRecord bool
	closing   bool // take no more requests, and close after the last
	unread    bool // a request ended before its body did
	owed      bool // the rest of that body has yet to come
	peerDone  bool // the peer has closed its side
	closed    bool
	forgotten bool
	readBy    time.Time
	writeBy   time.Time
}

func newConn(ctx context.Context, srv *Server, rwc net.Conn) *conn {
	c := &conn{srv: srv, rwc: rwc, ctx: context.WithValue(ctx, http.LocalAddrContextKey, rwc.LocalAddr())}
	c.socket = newSocket(rwc)
	c.in = bufio.NewReaderSize(timedReader{c}, readBufferSize)
	return c
}

// write sends whole records for r, or for the connection itself if r is nil.
// With last set they end r, unless an abort has ended it already.
func (c *conn) write(r *request, records []byte, last bool) error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	c.mu.Lock()
	if r != nil && r.ended != nil {
		c.mu.Unlock()
		return r.ended
	}
	if last {
		// The peer may reuse the id as soon as it reads these records.
		c.remove(r, errFinished)
		if r.keepConn && c.srv.drain.Load() != nil {
			records = appendGoodbye(records, r.id)
		}
	}
	c.writer = r
	now := c.srv.now()
	for moved := now; ; {
		c.armWrite(now)
		c.mu.Unlock()
		n, err := c.socket.Write(records)
		if err == nil {
			return nil
		}
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			c.close(nil)
			return ErrConnClosed
		}
		now, records = c.srv.now(), records[n:]
		if n > 0 {
			moved = now
		}
		c.mu.Lock()
		if !c.mayResume(moved, now) {
			c.mu.Unlock()
			c.close(errors.New("the response was not taken in time"))
			return err
		}
	}
}

// find returns the open request with the given id, or nil. The caller holds mu.
func (c *conn) find(id uint16) *request {
	for _, r := range c.requests {
		if r.id == id {
			return r
		}
	}
	return nil
}

// remove ends an open request. The caller holds mu.
func (c *conn) remove(r *request, why error) {
	r.ended = why
	i := slices.Index(c.requests, r)
	c.requests = slices.Delete(c.requests, i, i+1)
	c.closing = c.closing || !r.keepConn
	c.unread = !r.stdinDone
	c.owed = c.unread && !errors.Is(why, ErrRequestAborted)
}

// runInline runs r's handler on the reader's goroutine, and reports whether
// that goroutine is still the reader.
func (c *conn) runInline(r *request) bool {
	c.mu.Lock()
	c.inline = r
	first := !c.watched
	c.watched = true
	c.mu.Unlock()
	if first {
		c.srv.watchdog.watch(c)
	}
	return r.run()
}

// replaceReader starts a new reader if the present one is inside a handler.
func (c *conn) replaceReader() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.watched = false
	if c.inline != nil {
		c.inline = nil
		go c.read()
	}
}

// handlerDone reports whether the calling goroutine is the reader.
func (c *conn) handlerDone(r *request) (reader bool) {
	c.paramsHeld.Add(-int64(len(r.params)))
	c.mu.Lock()
	c.running--
	if reader = c.inline == r; reader {
		c.inline = nil
	}
	// A peer that still sends after the grace has ignored the goodbye.
	if d := c.srv.drain.Load(); d != nil && time.Since(d.began) > d.grace && len(c.requests) == 0 {
		c.closing = true
	}
	quiet := reader && !c.closing && !c.closed
	c.mu.Unlock()
	if !quiet {
		c.settle()
	}
	return reader
}

// settle closes the connection if its work is over, or else renews its deadline.
func (c *conn) settle() {
	c.mu.Lock()
	over := c.running == 0 && (c.closed || c.peerDone || c.closing && len(c.requests) == 0)
	linger := c.unread && !c.closed && !c.peerDone
	c.armRead()
	c.mu.Unlock()
	if !over {
		return
	}
	// Closing with a body still on its way would reset the connection, and the
	// peer could lose the response. The reader discards until the peer closes.
	if half, ok := c.rwc.(interface{ CloseWrite() error }); ok && linger && half.CloseWrite() == nil {
		return
	}
	c.close(nil)
}

// beginDrain prompts the peer to close an idle connection. A busy one gets the
// same prompt behind its response.
func (c *conn) beginDrain() {
	c.mu.Lock()
	id := c.lastID
	idle := id != 0 && len(c.requests) == 0 && !c.closing
	c.armRead()
	c.mu.Unlock()
	if idle {
		_ = c.write(nil, appendGoodbye(nil, id), false) // a failure closes the connection
	}
}

// peerClosed cancels the handlers, but lets them answer: the peer may have
// closed only its sending side.
func (c *conn) peerClosed() {
	c.mu.Lock()
	c.peerDone = true
	requests := slices.Clone(c.requests)
	c.mu.Unlock()
	for _, r := range requests {
		r.interrupt(ErrConnClosed)
	}
	c.settle()
}

// close ends the connection at once, and logs the fault if there is one.
func (c *conn) close(fault error) {
	c.mu.Lock()
	first := !c.closed
	c.closed = true
	requests := c.requests
	c.requests = nil
	for _, r := range requests {
		r.ended = ErrConnClosed
	}
	forget := c.running == 0 && !c.forgotten
	c.forgotten = c.forgotten || forget
	c.mu.Unlock()

	if first {
		if fault != nil {
			c.srv.logf("closing the connection from %v: %v", c.rwc.RemoteAddr(), fault)
		}
		_ = c.rwc.Close()
	}
	for _, r := range requests {
		r.interrupt(ErrConnClosed)
	}
	if forget {
		c.srv.forget(c)
	}
}
