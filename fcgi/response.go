package fcgi

import (
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// responseBuffer is the largest body that goes out in one write, with its length.
const responseBuffer = 32 << 10

// buffers are pooled, and no handler ever holds a reference into them.
type buffers struct{ head, body, records []byte }

var bufferPool = sync.Pool{New: func() any { return new(buffers) }}

// A response is the handler's http.ResponseWriter.
type response struct {
	request  *request
	header   http.Header
	buf      *buffers // set from WriteHeader until the handler returns
	status   int
	declared int64 // the handler's Content-Length, or -1
	written  int64
	err      error // once set, every write fails with it
	head     bool  // the method is HEAD
	sniff    bool  // Content-Type is ours to add
	measure  bool  // Content-Length is ours to add
	sent     bool  // the headers have gone out
	duplex   bool
}

func (w *response) Header() http.Header {
	if w.header == nil {
		w.header = http.Header{}
	}
	return w.header
}

func (w *response) WriteHeader(status int) {
	if w.status != 0 {
		w.request.conn.srv.logf("superfluous WriteHeader(%d) after status %d", status, w.status)
		return
	}
	if status < 100 || status > 999 {
		panic(fmt.Sprintf("invalid WriteHeader code %v", status))
	}
	// CGI has no interim responses: a web server would take one as final.
	if status < 200 && status != http.StatusSwitchingProtocols {
		return
	}
	w.status = status
	w.buf = bufferPool.Get().(*buffers)
	w.buf.body = w.buf.body[:0]
	w.buf.head = w.appendHeaders(appendStatus(w.buf.head[:0], status))
}

func (w *response) Write(p []byte) (int, error) { return write(w, p) }

func (w *response) WriteString(s string) (int, error) { return write(w, s) }

func write[T string | []byte](w *response, p T) (int, error) {
	if w.status == 0 {
		w.WriteHeader(http.StatusOK)
	}
	switch {
	case w.err != nil:
		return 0, w.err
	case len(p) == 0:
		return 0, nil
	case !bodyAllowed(w.status):
		return 0, http.ErrBodyNotAllowed
	case w.declared >= 0 && w.written+int64(len(p)) > w.declared:
		return 0, http.ErrContentLength
	}
	w.written += int64(len(p))
	for done := 0; ; {
		n := min(len(p)-done, responseBuffer-len(w.buf.body))
		w.buf.body = append(w.buf.body, p[done:done+n]...)
		if done += n; done == len(p) {
			return done, nil
		}
		if err := w.FlushError(); err != nil {
			return done - n, err
		}
	}
}

// Flush implements [http.Flusher].
func (w *response) Flush() { _ = w.FlushError() }

// FlushError sends the headers and what has been written.
func (w *response) FlushError() error {
	if w.status == 0 {
		w.WriteHeader(http.StatusOK)
	}
	if w.err != nil {
		return w.err
	}
	w.awaitBody()
	if records := w.take(false); len(records) > 0 {
		w.err = w.request.conn.write(w.request, records, false)
	}
	return w.err
}

func (w *response) awaitBody() {
	if body := w.request.body; body != nil && !w.sent && !w.duplex && body.collect() {
		w.request.conn.close(errBodyStalled)
	}
}

// take turns what is buffered into records. whole says that no more will be written.
func (w *response) take(whole bool) []byte {
	b := w.buf
	if !w.sent {
		w.sent = true
		if w.sniff && len(b.body) > 0 {
			b.head = appendField(b.head, "Content-Type", http.DetectContentType(b.body))
		}
		// An empty answer to HEAD says nothing of the length that GET would have.
		if w.measure && whole && (!w.head || len(b.body) > 0) {
			b.head = append(b.head, "Content-Length: "...)
			b.head = append(strconv.AppendInt(b.head, int64(len(b.body)), 10), "\r\n"...)
		}
		b.head = append(b.head, "\r\n"...)
	}
	if w.head {
		b.body = b.body[:0]
	}
	b.records = appendStdout(b.records[:0], w.request.id, b.head, b.body)
	b.head, b.body = b.head[:0], b.body[:0]
	return b.records
}

// finish ends the response. returned is false after a panic.
func (w *response) finish(returned bool) {
	if w.status == 0 {
		w.WriteHeader(http.StatusOK)
	}
	w.awaitBody()
	r, b := w.request, w.buf
	short := w.written < w.declared && !w.head && bodyAllowed(w.status)
	// A failed write has closed the connection, so its error needs no handling.
	switch {
	case w.err != nil:
	case !returned && !w.sent:
		// Clients get a 502 when net/http drops the connection after a panic.
		// Dropping it here could pass for an empty response.
		_ = r.conn.write(r, appendRefusal(nil, r.id, http.StatusBadGateway), true)
	case !returned || short:
		if r.conn.write(r, appendBreak(w.take(false)), false) == nil {
			r.conn.close(nil)
		}
	default:
		b.records = appendEnd(appendHeader(w.take(true), typeStdout, r.id, 0), r.id, statusComplete)
		_ = r.conn.write(r, b.records, true)
	}
	w.buf, w.err = nil, errFinished
	if cap(b.head) <= responseBuffer {
		bufferPool.Put(b)
	}
}

// SetReadDeadline serves [http.ResponseController].
func (w *response) SetReadDeadline(t time.Time) error {
	if b := w.request.body; b != nil {
		b.setDeadline(t)
	}
	return nil
}

// SetWriteDeadline serves [http.ResponseController].
func (w *response) SetWriteDeadline(t time.Time) error {
	r, c := w.request, w.request.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	r.writeBy = t
	if c.writer == r {
		c.armWrite(c.srv.now())
	}
	return nil
}

// CloseNotify implements [http.CloseNotifier], which gin's Stream takes for granted.
func (w *response) CloseNotify() <-chan bool {
	r := w.request
	r.conn.mu.Lock()
	defer r.conn.mu.Unlock()
	if r.gone == nil {
		r.gone = make(chan bool, 1)
		if r.interrupted {
			r.gone <- true
		}
	}
	return r.gone
}

// EnableFullDuplex serves [http.ResponseController]: the response then starts
// without waiting for the rest of the body.
func (w *response) EnableFullDuplex() error {
	w.duplex = true
	return nil
}

func bodyAllowed(status int) bool {
	return status >= 200 && status != http.StatusNoContent && status != http.StatusNotModified
}

// appendRefusal adds a whole response that consists of its status.
func appendRefusal(dst []byte, id uint16, status int) []byte {
	text := fmt.Sprintf("%d %s\n", status, http.StatusText(status))
	head := appendField(appendStatus(nil, status), "Content-Type", "text/plain; charset=utf-8")
	head = append(appendField(head, "Content-Length", strconv.Itoa(len(text))), "\r\n"...)
	dst = appendStdout(dst, id, head, []byte(text))
	return appendEnd(appendHeader(dst, typeStdout, id, 0), id, statusComplete)
}
