// Package serve runs an [http.Handler] on whichever link the environment names:
// HTTP or FastCGI, over TCP or a unix socket.
//
//	LISTEN          http://HOST:PORT, http+unix:///PATH, fcgi://HOST:PORT or fcgi+unix:///PATH
//	PORT            without LISTEN, HTTP on this port of every interface
//	LISTEN_MODE     the mode of a unix socket, in octal; 0666 by default
//	DRAIN_TIMEOUT   how long requests get to finish after SIGTERM; 30s by default
//	STALL_TIMEOUT   how long an upload or a response may stand still; 1m by default
//
// A socket passed by systemd is used in place of the address; LISTEN then only
// names the protocol. The package imports the standard library and fcgi only.
package serve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/servebench/servebench/fcgi"
)

// A server is either protocol's.
type server interface {
	Serve(net.Listener) error
	Shutdown(context.Context) error
	Close() error
}

// Run serves handler where the environment says. On SIGTERM or SIGINT it stops
// accepting, answers the requests in progress and returns nil. A second signal
// ends the process at once. A nil handler means [http.DefaultServeMux].
func Run(handler http.Handler) error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop)
	return RunContext(ctx, handler)
}

// RunContext is [Run] for apps that handle signals themselves: it drains when ctx ends.
func RunContext(ctx context.Context, handler http.Handler) error {
	timeout, drainErr := duration("DRAIN_TIMEOUT", 30*time.Second)
	stall, stallErr := duration("STALL_TIMEOUT", time.Minute)
	if err := errors.Join(drainErr, stallErr); err != nil {
		return fmt.Errorf("serve: %w", err)
	}
	l, addr, err := Listen()
	if err != nil {
		return fmt.Errorf("serve: %w", err)
	}
	if handler == nil {
		handler = http.DefaultServeMux
	}
	var srv server = &fcgi.Server{Handler: handler, StallTimeout: stall}
	if addr.Protocol == "http" {
		srv = newHTTPServer(handler, stall)
	}
	var serveErr error
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		serveErr = srv.Serve(l)
	}()
	select {
	case <-stopped:
		return errors.Join(fmt.Errorf("serve: %s: %w", addr, serveErr), srv.Close())
	case <-ctx.Done():
	}

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
	defer cancel()
	err = srv.Shutdown(ctx)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.Join(fmt.Errorf("serve: requests were cut off after %v; raise DRAIN_TIMEOUT to wait longer", timeout), srv.Close())
	}
	<-stopped
	return err
}

func duration(variable string, unset time.Duration) (time.Duration, error) {
	s := strings.TrimSpace(os.Getenv(variable))
	if s == "" {
		return unset, nil
	}
	d, err := time.ParseDuration(s)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%s: %q is not a length of time; write it as in 30s", variable, s)
	}
	return d, nil
}
