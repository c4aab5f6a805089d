// Package fcgi serves an [http.Handler] over FastCGI, in the responder role.
//
// It replaces [net/http/fcgi]: changing the import is enough. Handlers behave
// as they do under net/http, and a [Server] adds timeouts, limits and graceful
// shutdown. It imports the standard library only.
//
// A FastCGI peer is trusted to say who the client is, so only the web server
// should be able to reach the listener.
package fcgi

import (
	"errors"
	"net"
	"net/http"
)

// ErrRequestAborted is what a handler's reads and writes return, and the cause
// of its context's end, after the web server aborted the request.
var ErrRequestAborted = errors.New("fcgi: request aborted by web server")

// ErrConnClosed is what a handler's reads and writes return, and the cause of
// its context's end, after the connection to the web server closed.
var ErrConnClosed = errors.New("fcgi: connection to web server closed")

// ErrSpoolFull is what reading a request's body returns where the body outgrew
// [Server.MaxSpoolBytes] or [Server.MaxTotalSpoolBytes] while the handler was writing.
var ErrSpoolFull = errors.New("fcgi: the unread request body exceeds MaxSpoolBytes or MaxTotalSpoolBytes; read it before writing the response")

// Serve answers FastCGI requests on l with a [Server]'s defaults. A nil l means
// the listening socket on standard input, and a nil handler means
// [http.DefaultServeMux].
func Serve(l net.Listener, handler http.Handler) error {
	return (&Server{Handler: handler}).Serve(l)
}

// ProcessEnv returns the FastCGI params that have no place in r itself, such as
// REMOTE_USER and DOCUMENT_ROOT. It returns nil for a request that did not come
// through this package.
func ProcessEnv(r *http.Request) map[string]string {
	req, ok := r.Context().Value(requestKey{}).(*request)
	if !ok {
		return nil
	}
	req.envOnce.Do(func() { req.env = processEnv(req.params) })
	return req.env
}
