package load

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
)

// Cause is why a request failed.
type Cause string

// The causes. Ports and descriptors are the generator's problem, not the server's.
const (
	CauseRefused     Cause = "refused"     // nothing listens
	CauseUnreachable Cause = "unreachable" // no such host, no route or no permission
	CauseReset       Cause = "reset"       // the connection ended before the response did
	CauseTimeout     Cause = "timeout"
	CauseProtocol    Cause = "protocol" // the reply is malformed
	CauseStatus      Cause = "status"
	CauseBody        Cause = "body"
	CausePorts       Cause = "ports"
	CauseDescriptors Cause = "descriptors"
	CauseTLS         Cause = "tls"
	CauseLogin       Cause = "login" // a route redirected to the login
)

var advice = map[Cause]string{
	CauseRefused:     "Nothing listens there. Check the address, and that the server is running.",
	CauseUnreachable: "The address cannot be reached from here. Check the host name, the route and, for a socket, its permissions.",
	CauseReset:       "The server closed the connection before it had answered. Look in its log for a crash or a connection limit.",
	CauseTimeout:     "No complete response came in time. Lower the load, or raise the timeout.",
	CauseProtocol:    "The reply was malformed. Check that the URL's scheme is what the server speaks on that port.",
	CauseStatus:      "The server answered with an unexpected status. Check the path and headers, or give the status that you expect.",
	CauseBody:        "The body was not the expected one. Fetch it once and compare.",
	CausePorts:       "The generator ran out of source ports; the server is not at fault. Use keep-alive or a unix socket, or widen net.ipv4.ip_local_port_range.",
	CauseDescriptors: "The generator ran out of file descriptors; the server is not at fault. Raise `ulimit -n`, or use fewer connections.",
	CauseLogin:       "The login did not hold. Check its name and password, and that its session is kept where every worker finds it.",
	CauseTLS:         "The TLS handshake failed. Check that the port speaks TLS; for a private certificate, give its CA file or skip the check.",
}

// Advice says what the cause means and what to try next.
func (c Cause) Advice() string { return advice[c] }

// Error is a failure to reach a server or to get its response, as [New],
// [Generator.Connect] and [Fetch] report it.
type Error struct {
	Cause Cause
	Err   error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// causeOf classifies an error from dialling, writing or reading.
func causeOf(err error) Cause {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Cause
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return causeOfErrno(errno)
	}
	// Package tls names its alerts so. In TLS 1.3 a server refuses a client only after the handshake.
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "remote error" || op.Op == "local error") {
		return CauseTLS
	}
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded), errors.Is(err, context.DeadlineExceeded):
		return CauseTimeout
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return CauseReset
	}
	return CauseProtocol
}

func causeOfErrno(errno syscall.Errno) Cause {
	switch errno {
	case syscall.ECONNREFUSED, syscall.ENOENT, syscall.ENOTSOCK:
		return CauseRefused
	case syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE, syscall.ENOTCONN:
		return CauseReset
	case syscall.ETIMEDOUT:
		return CauseTimeout
	case syscall.EADDRNOTAVAIL, syscall.EADDRINUSE:
		return CausePorts
	case syscall.EMFILE, syscall.ENFILE, syscall.ENOBUFS, syscall.ENOMEM, syscall.ENOSPC:
		return CauseDescriptors
	}
	return CauseUnreachable
}

// Examples for [Result.FirstError], in the same words from both engines.
var (
	errConnectTimeout = errors.New("the server did not accept the connection in time")
	errNoAnswer       = errors.New("no response came in time")
	errSlowAnswer     = errors.New("the response began, but did not end in time")
	errClosedEarly    = errors.New("the server closed the connection without answering")
	errClosedMidway   = errors.New("the server closed the connection in the middle of a response")
	errLoggedOut      = errors.New("the server redirected to the login")
	errNoClosingAlert = &Error{CauseReset, errors.New("the body has no length and TLS ended without its closing alert, so it may be cut short; have the server send Content-Length")}
)

func connectError(e *endpoint, err error) error {
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		err = op.Err // it would name the address again
	}
	return fmt.Errorf("connecting to %s: %w", e, err)
}

// overdue describes a timeout in the middle of r.
func (r *reply) overdue() error {
	if r.started {
		return errSlowAnswer
	}
	return errNoAnswer
}

// cutShort describes a close in the middle of r.
func (r *reply) cutShort() error {
	if r.started {
		return errClosedMidway
	}
	return errClosedEarly
}
