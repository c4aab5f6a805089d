package fcgi

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"
)

const (
	// bodyWindow is how much of a body waits in memory before the peer is held back.
	bodyWindow = 64 << 10
	// peerPause is the silence after which a peer is taken to be waiting for the response.
	peerPause = 500 * time.Millisecond
	// discardWait is the longest that a response waits for a body which nobody will read.
	discardWait = 2 * time.Second
)

var errBodyStalled = errors.New("the peer stalled in the middle of a request body")

// A body carries STDIN from the reader to the handler. Normally a full window
// blocks the reader. Where that could deadlock, or hold up other requests on the
// connection, the excess goes to a temporary file.
type body struct {
	conn   *conn
	stated int64 // CONTENT_LENGTH, or -1

	mu        sync.Mutex
	changed   sync.Cond
	memory    bytes.Buffer // older than what is in the file
	file      *os.File
	from, to  int64 // the unread part of the file
	size      int64 // of the file, which is used again from its start once it has been read
	received  int64
	answering bool // the handler is writing, and may not read until it has done so
	closed    bool
	err       error // what follows the data; nil while more may come
	readBy    time.Time
}

func newBody(r *request) *body {
	b := &body{conn: r.conn, stated: r.http.ContentLength, readBy: after(r.began, r.conn.srv.ReadTimeout)}
	b.changed.L = &b.mu
	return b
}

// push adds data from the peer. shared says that other requests use the connection.
func (b *body) push(p []byte, shared bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer b.changed.Broadcast()
	b.received += int64(len(p))
	for b.err == nil && !b.closed {
		switch {
		case b.to == 0 && b.memory.Len() < bodyWindow:
			b.memory.Write(p)
			return
		case (shared || b.answering) && b.reserve(b.to+int64(len(p))):
			if err := b.spool(p); err != nil {
				b.err = fmt.Errorf("fcgi: keeping the unread request body: %w", err)
			}
			return
		case b.answering:
			b.err = ErrSpoolFull
		default:
			b.changed.Wait()
		}
	}
}

// reserve says whether the file may grow to size, and counts that against the server's total.
func (b *body) reserve(size int64) bool {
	s, growth := b.conn.srv, max(size-b.size, 0)
	for size <= s.limits.spool {
		total := s.spooled.Load()
		if total+growth > s.limits.totalSpool {
			break
		}
		if s.spooled.CompareAndSwap(total, total+growth) {
			b.size += growth
			return true
		}
	}
	return false
}

func (b *body) spool(p []byte) error {
	if b.file == nil {
		file, err := os.CreateTemp("", "fcgi-body-")
		if err != nil {
			return err
		}
		// Without a name, the file cannot outlive even a crash.
		b.file = file
		if err := os.Remove(file.Name()); err != nil {
			return err
		}
	}
	n, err := b.file.WriteAt(p, b.to)
	b.to += int64(n)
	return err
}

// finish marks the end of the data. The first reason stands.
func (b *body) finish(why error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if errors.Is(why, io.EOF) && b.received < b.stated {
		why = io.ErrUnexpectedEOF
	}
	if b.err == nil {
		b.err = why
	}
	b.changed.Broadcast()
}

// collect takes in the rest of the body before the response starts. nginx stops
// sending a body once it sees a response, and Caddy reads no response until it
// has sent the body, so a handler that writes first would wait for ever. Even a
// closed body gets a moment, since HAProxy can hang after an early response.
func (b *body) collect() (stalled bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.answering = true
	b.changed.Broadcast()
	limit := b.readBy
	if b.closed {
		limit = earlier(limit, time.Now().Add(discardWait))
	}
	for b.err == nil {
		seen, until := b.received, time.Now().Add(peerPause)
		// A peer that has sent this much without an answer is slow, not waiting.
		slow := seen < b.stated && b.to > 0
		if slow {
			until = after(time.Now(), b.conn.srv.limits.stall)
		}
		for b.err == nil && b.received == seen {
			if !b.wait(earlier(until, limit)) {
				return slow && earlier(until, limit).Equal(until)
			}
		}
	}
	return false
}

// wait sleeps until something changes. It returns false if the deadline has passed.
func (b *body) wait(deadline time.Time) bool {
	if !deadline.IsZero() {
		left := time.Until(deadline)
		if left <= 0 {
			return false
		}
		timer := time.AfterFunc(left, func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.changed.Broadcast()
		})
		defer timer.Stop()
	}
	b.changed.Wait()
	return true
}

func (b *body) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	n, stalled, err := b.read(p)
	if stalled {
		b.conn.close(errBodyStalled)
	}
	return n, err
}

func (b *body) read(p []byte) (n int, stalled bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	stallAt := after(time.Now(), b.conn.srv.limits.stall)
	for {
		switch {
		case b.closed:
			return 0, false, http.ErrBodyReadAfterClose
		case b.err == nil && !b.readBy.IsZero() && !time.Now().Before(b.readBy):
			return 0, false, os.ErrDeadlineExceeded
		case b.memory.Len() > 0:
			b.changed.Broadcast()
			n, err = b.memory.Read(p)
			return n, false, err
		case b.to > 0:
			b.changed.Broadcast()
			n, err = b.file.ReadAt(p[:min(int64(len(p)), b.to-b.from)], b.from)
			if b.from += int64(n); b.from == b.to {
				b.from, b.to = 0, 0
			}
			return n, false, err
		case b.err != nil:
			return 0, false, b.err
		case !stallAt.IsZero() && !time.Now().Before(stallAt):
			return 0, true, os.ErrDeadlineExceeded
		}
		b.wait(earlier(stallAt, b.readBy))
	}
}

// Close drops the rest of the body, now and as it arrives.
func (b *body) Close() (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.file != nil {
		err = b.file.Close()
	}
	if b.size > 0 {
		b.conn.srv.spooled.Add(-b.size)
	}
	b.memory, b.file, b.from, b.to, b.size = bytes.Buffer{}, nil, 0, 0, 0
	b.closed = true
	b.changed.Broadcast()
	return err
}

func (b *body) setDeadline(t time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.readBy = t
	b.changed.Broadcast()
}
