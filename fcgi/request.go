package fcgi

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"runtime/debug"
	"sync"
	"time"
)

var errFinished = errors.New("fcgi: the handler has returned")

// A request is never reused, since a handler may keep any part of it.
type request struct {
	conn  *conn
	id    uint16
	began time.Time

	// These belong to the reader.
	rawParams  []byte
	paramsDone bool

	// These are written under conn.mu.
	keepConn    bool
	stdinDone   bool
	started     bool
	ended       error // why no more may be written
	writeBy     time.Time
	body        *body // nil if the body was known to be empty at the start
	cancel      context.CancelCauseFunc
	interrupted bool
	gone        chan bool // CloseNotify's, if it was called

	params   string
	ctx      requestContext
	http     http.Request
	url      url.URL
	response response

	envOnce sync.Once
	env     map[string]string
}

type requestKey struct{}

// requestContext lets ProcessEnv find the request without an allocation.
type requestContext struct {
	context.Context
	request *request
}

func (c *requestContext) Value(key any) any {
	if key == (requestKey{}) {
		return c.request
	}
	return c.Context.Value(key)
}

// start readies the request for its handler. The caller holds conn.mu.
func (r *request) start() {
	r.started = true
	r.writeBy = after(r.began, r.conn.srv.WriteTimeout)
	r.ctx.request = r
	r.ctx.Context, r.cancel = context.WithCancelCause(r.conn.ctx)
	r.http = *r.http.WithContext(&r.ctx)
	r.response = response{request: r, head: r.http.Method == http.MethodHead, declared: -1}

	if r.body == nil && r.stdinDone && r.http.ContentLength <= 0 {
		r.http.Body, r.http.ContentLength = http.NoBody, 0
		return
	}
	if r.body == nil {
		r.body = newBody(r)
		if r.stdinDone {
			r.body.finish(io.EOF)
		}
		if r.http.ContentLength < 0 && (r.http.Method == http.MethodGet || r.response.head) {
			r.http.ContentLength = 0
		}
	}
	r.http.Body = r.body
}

// interrupt cancels the context, and fails a body that is still arriving.
func (r *request) interrupt(why error) {
	r.conn.mu.Lock()
	cancel, body := r.cancel, r.body
	if r.gone != nil && !r.interrupted {
		r.gone <- true
	}
	r.interrupted = true
	r.conn.mu.Unlock()
	if body != nil {
		body.finish(why)
	}
	if cancel != nil {
		cancel(why)
	}
}

// run calls the handler and ends the request. It reports whether the calling
// goroutine is the connection's reader.
func (r *request) run() (reader bool) {
	c := r.conn
	returned := false
	defer func() {
		if !returned {
			if v := recover(); v != nil && v != http.ErrAbortHandler { //nolint:errorlint // a panic value, never wrapped
				c.srv.logf("panic serving %s: %v\n%s", r.http.RemoteAddr, v, debug.Stack())
			}
			c.replaceReader() // after runtime.Goexit this goroutine does not come back
		}
		r.cancel(nil)
		if r.body != nil {
			_ = r.body.Close()
		}
		r.response.finish(returned)
		if form := r.http.MultipartForm; form != nil {
			_ = form.RemoveAll()
		}
		reader = c.handlerDone(r)
	}()
	handler := c.srv.Handler
	if handler == nil {
		handler = http.DefaultServeMux
	}
	handler.ServeHTTP(&r.response, &r.http)
	returned = true
	return false
}
