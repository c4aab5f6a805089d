package fcgi

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
)

// paramsPerConn bounds the params of all a connection's requests, in multiples of
// MaxParamsBytes or of its default, whichever is more.
const paramsPerConn = 4

// read is the reader's loop. Handlers start only when the buffered records are
// used up, so a small request has arrived whole by then.
func (c *conn) read() {
	for {
		if len(c.ready) > 0 && !c.recordBuffered() && !c.dispatch() {
			return
		}
		if err := c.readRecord(); err != nil {
			c.readFailed(err)
			return
		}
	}
}

func (c *conn) recordBuffered() bool {
	if c.in.Buffered() < headerSize {
		return false
	}
	b, _ := c.in.Peek(headerSize)
	h, err := parseHeader(b)
	return err == nil && c.in.Buffered() >= headerSize+h.length+h.padding
}

func (c *conn) readFailed(err error) {
	c.mu.Lock()
	expected := !c.midRecord && len(c.requests) == 0 || c.unread
	c.mu.Unlock()
	var socketErr *net.OpError
	switch {
	case errors.Is(err, io.EOF):
		c.peerClosed()
	case errors.Is(err, os.ErrDeadlineExceeded) && !expected:
		c.close(errors.New("the peer stalled in the middle of a request"))
	case errors.As(err, &socketErr):
		c.close(nil) // resets and idle timeouts are routine
	default:
		c.close(err)
	}
}

// dispatch starts the ready handlers, and reports whether the calling goroutine
// is still the reader.
func (c *conn) dispatch() bool {
	var inline *request
	c.mu.Lock()
	for _, r := range c.ready {
		if r.ended != nil {
			continue
		}
		r.start()
		c.running++
		if r.stdinDone && !c.multiplexed && c.in.Buffered() == 0 {
			inline = r
		} else {
			go r.run()
		}
	}
	c.mu.Unlock()
	clear(c.ready)
	c.ready = c.ready[:0]
	return inline == nil || c.runInline(inline)
}

func (c *conn) readRecord() error {
	b, err := c.in.Peek(headerSize)
	if err != nil {
		return err
	}
	h, err := parseHeader(b)
	if err != nil {
		return err
	}
	if c.in.Buffered() < headerSize+h.length+h.padding {
		c.setMidRecord(true)
		defer func() { c.setMidRecord(err != nil) }()
	}
	_, _ = c.in.Discard(headerSize)
	if err = c.handleRecord(h); err == nil {
		_, err = c.in.Discard(h.padding)
	}
	return err
}

func (c *conn) setMidRecord(mid bool) {
	c.mu.Lock()
	c.midRecord = mid
	c.mu.Unlock()
}

// handleRecord consumes the record's content.
func (c *conn) handleRecord(h header) error {
	if h.id == 0 {
		return c.manage(h)
	}
	c.mu.Lock()
	r, shared := c.find(h.id), len(c.requests) > 1
	c.midRecord = c.midRecord && c.in.Buffered() < h.length+h.padding
	c.owed = c.owed && (h.kind != typeStdin || h.length > 0)
	c.mu.Unlock()
	switch {
	case h.kind == typeBeginRequest && r != nil:
		return fmt.Errorf("request %d began twice", h.id)
	case h.kind == typeBeginRequest:
		return c.begin(h)
	case r == nil: // the rest of a request that has ended
	case h.kind == typeParams:
		return c.readParams(r, h.length)
	case h.kind == typeStdin:
		return c.readStdin(r, h.length, shared)
	case h.kind == typeAbortRequest:
		c.end(r, ErrRequestAborted, appendEnd(nil, r.id, statusComplete))
	}
	_, err := c.in.Discard(h.length)
	return err
}

// content passes the next n bytes to use, as they arrive.
func (c *conn) content(n int, use func([]byte)) error {
	for n > 0 {
		b, err := c.in.Peek(max(min(n, c.in.Buffered()), 1))
		if err != nil {
			return err
		}
		use(b)
		n -= len(b)
		_, _ = c.in.Discard(len(b))
	}
	return nil
}

func (c *conn) begin(h header) error {
	if h.length != beginSize {
		return fmt.Errorf("BEGIN_REQUEST has %d bytes, not %d", h.length, beginSize)
	}
	b, err := c.in.Peek(beginSize)
	if err != nil {
		return err
	}
	role := binary.BigEndian.Uint16(b)
	r := &request{conn: c, id: h.id, keepConn: b[2]&flagKeepConn != 0, began: c.srv.now()}
	_, _ = c.in.Discard(beginSize)

	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return &net.OpError{Op: "read", Err: net.ErrClosed}
	}
	full := c.closing || max(len(c.requests), c.running-1) >= c.srv.limits.requests
	c.multiplexed = c.multiplexed || len(c.requests) > 0
	c.requests = append(c.requests, r)
	c.lastID = r.id
	c.mu.Unlock()
	switch {
	case role != roleResponder:
		c.end(r, errFinished, appendEnd(nil, r.id, statusUnknownRole))
	case full:
		c.end(r, errFinished, appendEnd(nil, r.id, statusOverloaded))
	}
	return nil
}

// end lets the reader end a request, without waiting for its handler.
func (c *conn) end(r *request, why error, records []byte) {
	if !r.started {
		c.paramsHeld.Add(-int64(len(r.rawParams) + len(r.params)))
	}
	r.rawParams = nil
	c.mu.Lock()
	open := r.ended == nil
	if open {
		c.remove(r, why)
	}
	c.mu.Unlock()
	if open {
		r.interrupt(why)
		_ = c.write(nil, records, false) // a failure closes the connection
		c.settle()
	}
}

func (c *conn) readParams(r *request, n int) error {
	if r.paramsDone {
		if n > 0 {
			return fmt.Errorf("request %d has params after their end", r.id)
		}
		return nil
	}
	if n == 0 {
		return c.endParams(r)
	}
	limit, held := c.srv.limits.params, c.paramsHeld.Load()+int64(n)
	if len(r.rawParams)+n > limit || held/paramsPerConn > int64(max(limit, http.DefaultMaxHeaderBytes)) {
		c.srv.logf("closing the connection from %v: a request's %d bytes of params, or the connection's %d, exceed what MaxParamsBytes (%d) allows",
			c.rwc.RemoteAddr(), len(r.rawParams)+n, held, limit)
		c.mu.Lock()
		r.keepConn = false
		c.mu.Unlock()
		c.end(r, errFinished, appendRefusal(nil, r.id, http.StatusRequestHeaderFieldsTooLarge))
		_, err := c.in.Discard(n)
		return err
	}
	if r.rawParams == nil {
		r.rawParams, c.spareParams = c.spareParams, nil
	}
	c.paramsHeld.Add(int64(n))
	return c.content(n, func(b []byte) { r.rawParams = append(r.rawParams, b...) })
}

// endParams copies the params into one string. Everything that the handler sees
// is cut from it, so nothing that it keeps is ever reused.
func (c *conn) endParams(r *request) error {
	r.params, r.paramsDone = string(r.rawParams), true
	if cap(r.rawParams) <= readBufferSize {
		c.spareParams = r.rawParams[:0]
	}
	r.rawParams = nil
	switch err := r.parseParams(); {
	case errors.Is(err, errBadPair):
		return err
	case err != nil:
		c.srv.logf("bad request from %v: %v", c.rwc.RemoteAddr(), err)
		c.end(r, errFinished, appendRefusal(nil, r.id, http.StatusBadRequest))
	default:
		c.ready = append(c.ready, r)
	}
	return nil
}

func (c *conn) readStdin(r *request, n int, shared bool) error {
	switch {
	case !r.paramsDone:
		return fmt.Errorf("request %d has a body before the end of its params", r.id)
	case r.stdinDone:
		_, err := c.in.Discard(n)
		return err
	case n == 0:
		c.mu.Lock()
		r.stdinDone, c.owed = true, false
		c.mu.Unlock()
		if r.body != nil {
			r.body.finish(io.EOF)
		}
		return nil
	case r.body == nil:
		c.mu.Lock()
		r.body = newBody(r)
		c.mu.Unlock()
	}
	return c.content(n, func(b []byte) { r.body.push(b, shared) })
}

// manage answers a management record.
func (c *conn) manage(h header) error {
	var query []byte
	if err := c.content(h.length, func(b []byte) { query = append(query, b...) }); err != nil {
		return err
	}
	c.setMidRecord(c.in.Buffered() < h.padding)
	reply := appendRecord(nil, typeUnknownType, 0, []byte{h.kind, 0, 0, 0, 0, 0, 0, 0})
	if h.kind == typeGetValues {
		values, err := c.srv.values(string(query))
		if err != nil {
			return err
		}
		reply = appendRecord(nil, typeGetValuesResult, 0, values)
	}
	_ = c.write(nil, reply, false) // a failure closes the connection
	return nil
}

// values answers each known name in a GET_VALUES query once.
func (s *Server) values(query string) (pairs []byte, err error) {
	known := map[string]int{
		"FCGI_MAX_CONNS":  cmp.Or(max(s.MaxConns, 0), 1<<16-1),
		"FCGI_MAX_REQS":   s.limits.requests,
		"FCGI_MPXS_CONNS": min(s.limits.requests-1, 1),
	}
	err = eachPair(query, func(name, _ string) {
		if value, ok := known[name]; ok {
			pairs = appendPair(pairs, name, strconv.Itoa(value))
			delete(known, name)
		}
	})
	return pairs, err
}
