package fcgi

import (
	"syscall"
	"time"
)

const (
	// readSlack is the part of a wait by which its deadline may be late.
	readSlack = 32
	// stallLooks is how often in a StallTimeout a blocked write is tried again. The kernel wakes a
	// writer only once much of its buffer is free, so a slow peer's progress shows in no other way.
	stallLooks = 64
)

// timedReader reads the socket under the deadline that fits the connection's state.
type timedReader struct{ c *conn }

func (t timedReader) Read(p []byte) (int, error) {
	c := t.c
	c.mu.Lock()
	c.midRecord = len(p) < readBufferSize || c.midRecord
	c.armRead()
	c.mu.Unlock()
	return c.socket.Read(p)
}

// armRead sets the read deadline. The caller holds mu.
func (c *conn) armRead() {
	lim := &c.srv.limits
	var by time.Time
	var slack time.Duration
	if c.running == 0 && len(c.requests) == 0 {
		wait := lim.idle
		if c.midRecord || c.lastID == 0 || c.closing {
			wait = lim.header
		} else if c.owed && lim.stall > 0 {
			wait = lim.stall
		}
		if d := c.srv.drain.Load(); d != nil && (wait < 0 || d.grace < wait) {
			wait = max(d.grace, 1)
		}
		by, slack = after(c.srv.now(), wait), wait/readSlack
	}
	for _, r := range c.requests {
		if !r.started {
			by = earlier(by, after(r.began, lim.header))
		}
	}
	if moveDeadline(&c.readBy, by, slack) {
		_ = c.rwc.SetReadDeadline(c.readBy) // a failure shows in the read
	}
}

// resumable says whether a write may go on after it has timed out. Under TLS it
// may not, and any wrapper may hide TLS.
func (c *conn) resumable() bool {
	_, plain := c.rwc.(syscall.Conn)
	return plain
}

// armWrite sets the write deadline. The caller holds mu.
func (c *conn) armWrite(now time.Time) {
	wait := c.srv.limits.stall
	slack := wait / stallLooks
	if wait > 0 && c.resumable() {
		wait = max(slack, 1)
	}
	by := after(now, wait)
	if r := c.writer; r != nil && !r.writeBy.IsZero() {
		by, slack = earlier(by, r.writeBy), 0
	}
	if moveDeadline(&c.writeBy, by, slack) {
		_ = c.rwc.SetWriteDeadline(c.writeBy) // a failure shows in the write
	}
}

// mayResume says whether a write that has timed out, and last moved at the
// given time, is tried again. The caller holds mu.
func (c *conn) mayResume(moved, now time.Time) bool {
	by := after(moved, c.srv.limits.stall)
	if c.writer != nil {
		by = earlier(by, c.writer.writeBy)
	}
	return c.resumable() && (by.IsZero() || now.Before(by))
}

// moveDeadline leaves a deadline alone if it is at most slack late, which
// spares a busy connection two timer updates a request.
func moveDeadline(current *time.Time, want time.Time, slack time.Duration) (moved bool) {
	if want.IsZero() {
		moved, *current = !current.IsZero(), want
		return moved
	}
	if !current.Before(want) && current.Sub(want) <= slack {
		return false
	}
	*current = want.Add(slack)
	return true
}

// after returns the deadline d after t, or none if d is not positive.
func after(t time.Time, d time.Duration) time.Time {
	if d <= 0 {
		return time.Time{}
	}
	return t.Add(d)
}

func earlier(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
