package load

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// refusalPause keeps a closed loop from spinning on a server that is down.
	refusalPause = 10 * time.Millisecond

	// backlogPause is the wait before knocking again on a unix socket whose
	// backlog is full. Over TCP the kernel does the same for us.
	backlogPause = time.Millisecond

	// closeGrace is how long a server gets to close first. Whoever does keeps
	// the TIME_WAIT, and on our side that would use up a source port.
	closeGrace = 20 * time.Millisecond

	// longIdle is a rest after which a reset is put down to an idle timeout.
	longIdle = 500 * time.Millisecond
)

// endpoint is a place, and what has been learnt about it. Threads share it, and
// write to it only when they learn something.
type endpoint struct {
	place
	index int
	tls   *tls.Config

	addresses []netip.AddrPort
	preferred atomic.Int32 // the address to try first
	// replicas, if set, are its addresses, and dealt counts the connections that they have shared.
	replicas []netip.AddrPort
	dealt    atomic.Uint32

	keepsAlive atomic.Bool // it has answered twice on one connection
	// closeCredit falls below zero if the server usually ignores a request to
	// close, which makes waiting for it a waste.
	closeCredit atomic.Int32
}

// resolve looks the host up once, so that no lookup is ever timed.
func (e *endpoint) resolve(ctx context.Context) error {
	if e.socket != "" {
		return nil
	}
	if len(e.replicas) > 0 {
		e.addresses = e.replicas
		return nil
	}
	var found []netip.Addr
	if literal, err := netip.ParseAddr(e.host); err == nil {
		found = append(found, literal)
	} else if strings.EqualFold(e.host, "localhost") {
		// Many hosts files list only one of the two.
		found = append(found, netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback())
	} else if found, err = net.DefaultResolver.LookupNetIP(ctx, "ip", e.host); err != nil {
		return &Error{CauseUnreachable, fmt.Errorf("cannot find host %s; check its spelling: %w", e.host, err)}
	}
	for _, address := range found {
		e.addresses = append(e.addresses, netip.AddrPortFrom(address.Unmap(), uint16(e.port)))
	}
	if len(found) > 1 {
		if usable := slices.DeleteFunc(slices.Clone(e.addresses), unroutable); len(usable) > 0 {
			e.addresses = usable
		}
	}
	return nil
}

// unroutable asks the kernel for a route. Connecting a UDP socket sends nothing.
func unroutable(address netip.AddrPort) bool {
	conn, err := net.DialUDP("udp", nil, net.UDPAddrFromAddrPort(address))
	if err != nil {
		return true
	}
	conn.Close()
	return false
}

// first is the address that a new connection tries.
func (e *endpoint) first() int32 {
	if len(e.replicas) > 0 && e.socket == "" {
		return int32((e.dealt.Add(1) - 1) % uint32(len(e.replicas)))
	}
	return e.preferred.Load()
}

// passOver notes that connecting to an address failed, and returns the one to
// try next. It reports false if no other address could do better.
func (e *endpoint) passOver(address int32, cause Cause) (next int32, ok bool) {
	if len(e.addresses) < 2 || len(e.replicas) > 0 || cause == CausePorts || cause == CauseDescriptors {
		return address, false
	}
	next = (address + 1) % int32(len(e.addresses))
	e.preferred.CompareAndSwap(address, next)
	return next, true
}

// dial opens a plain connection, trying each address.
func (e *endpoint) dial(ctx context.Context) (net.Conn, error) {
	dialer := net.Dialer{KeepAlive: -1}
	for e.socket != "" {
		conn, err := dialer.DialContext(ctx, "unix", e.socket)
		if !errors.Is(err, syscall.EAGAIN) {
			return conn, err
		}
		sleep(ctx, backlogPause)
	}
	address := e.first()
	for tries := 1; ; tries++ {
		conn, err := dialer.DialContext(ctx, "tcp", e.addresses[address].String())
		if err == nil || errors.Is(err, context.Canceled) {
			return conn, err
		}
		next, ok := e.passOver(address, causeOf(err))
		if !ok || tries == len(e.addresses) || causeOf(err) == CauseTimeout {
			return nil, err
		}
		address = next
	}
}

// noteAnswer records that a connection has now served so many responses.
func (e *endpoint) noteAnswer(served int) {
	if served == 2 {
		e.keepsAlive.Store(true)
	}
}

func (e *endpoint) closesFirst() bool { return e.closeCredit.Load() >= 0 }

// noteClose records whether the server closed within closeGrace.
func (e *endpoint) noteClose(closed bool) {
	if !closed {
		e.closeCredit.Add(-1)
	} else if e.closeCredit.Load() < 1<<20 {
		e.closeCredit.Add(1)
	}
}

// hangup describes a kept connection that ended before any of a response came.
type hangup struct {
	served  int
	idle    time.Duration // how long it had rested before the request
	unsent  bool          // not a byte of the request could be written
	reset   bool          // it ended with a reset, not an orderly close
	unacked bool          // the server's kernel never acknowledged the request
}

// unread reports whether the server closed without reading r, so that r should
// be sent again. A wrong yes hides a failure and a wrong no invents one, so a
// guess is made only where one explanation is far the likelier.
func (h hangup) unread(r *request) bool {
	switch {
	case h.unsent, h.unacked && !h.reset:
		return true // the close came first
	case h.reset && r.endpoint.socket != "":
		return true // a unix socket resets only if it is closed with data unread
	}
	// A server that closes after each response, or after a rest, without saying so.
	return r.idempotent() && (h.served == 1 && !r.endpoint.keepsAlive.Load() || h.reset && h.idle >= longIdle)
}

// sleep waits for d, or until ctx is done.
func sleep(ctx context.Context, d time.Duration) {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-ctx.Done():
	}
}
