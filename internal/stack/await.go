package stack

import (
	"context"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/host"
)

const (
	// foreignPatience is how long a program gets to notice that its port is taken.
	foreignPatience = time.Second
	// A program may open a debug port before its own. It gets longer for that
	// when its command shows that it was told where to listen.
	elsewherePatience     = 5 * time.Second
	toldElsewherePatience = 75 * time.Second
)

// poll calls try until it is done: often at first, since most tiers start in
// milliseconds, and then less, to leave the CPU to a slow one.
func poll(ctx context.Context, try func() (done bool, err error)) error {
	for start := time.Now(); ; {
		if done, err := try(); done || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(time.Millisecond+time.Since(start)/25, 100*time.Millisecond)):
		}
	}
}

func (t *tier) failure(format string, args ...any) *StartError {
	return &StartError{Tier: t.Tier, Reason: "the " + t.Tier + " " + fmt.Sprintf(format, args...), Log: t.program.Log.Tail(logLines)}
}

// listenerWatch follows one tier from its start until it listens.
type listenerWatch struct {
	in *Instance
	*tier
	start, looked time.Time
	// foreign and elsewhere are since when a stranger has been on the tier's
	// port, and the tier on other ports.
	foreign, elsewhere time.Time
	otherPorts         []string
}

func (in *Instance) awaitListener(ctx context.Context, t *tier) error {
	w := listenerWatch{in: in, tier: t, start: time.Now(), looked: time.Now()}
	return poll(ctx, func() (bool, error) { return w.step(ctx) })
}

func (w *listenerWatch) step(ctx context.Context) (listens bool, err error) {
	select {
	case <-w.program.Ended():
		return false, w.endedEarly()
	default:
	}
	if conn, err := w.listener.dial(ctx, time.Second); err == nil {
		defer conn.Close()
		if listens, err := w.judge(conn); listens || err != nil {
			return listens, err
		}
	}
	if time.Since(w.looked) > 250*time.Millisecond {
		w.lookElsewhere(ctx)
	}
	timeout := DefaultStartTimeout
	if w.command != "" {
		timeout = w.in.startTimeout()
	}
	timedOut := time.Since(w.start) > timeout
	switch {
	case len(w.otherPorts) > 0 && (timedOut || time.Since(w.elsewhere) > w.patience()):
		return false, w.failure("listens on port %s, not on %s; %s", strings.Join(w.otherPorts, " and "), w.listener.addr, w.advice())
	case timedOut:
		return false, w.failure("did not listen on %s within %v; %s", w.listener.addr, timeout, w.advice())
	}
	return false, nil
}

func (w *listenerWatch) advice() string {
	const slow = "; if it is only slow, raise --start-timeout"
	switch {
	case w.command == "":
		return "see its log"
	case w.Tier != AppTier:
		return "put {port} in its command" + slow
	case w.listener.unix:
		return "put {socket} in its command or have it read LISTEN, or else narrow --speaks" + slow
	}
	return "put {port} in its command or have it read PORT, or start it yourself and use --url" + slow
}

var (
	mentionsPort   = regexp.MustCompile(`\{(port|addr|listen)\}|\$\{?(PORT|LISTEN)\b`)
	mentionsSocket = regexp.MustCompile(`\{(socket|addr|listen)\}|\$\{?LISTEN\b`)
)

func (w *listenerWatch) patience() time.Duration {
	switch {
	case w.in.contender.App.StartTimeout > 0:
		return w.in.contender.App.StartTimeout
	case w.listener.unix && mentionsSocket.MatchString(w.command), !w.listener.unix && mentionsPort.MatchString(w.command):
		return toldElsewherePatience
	}
	return elsewherePatience
}

func (w *listenerWatch) lookElsewhere(ctx context.Context) {
	w.looked, w.otherPorts = time.Now(), nil
	_, processes := w.program.Meter.CPU()
	listeners, _ := host.Listeners(processes)
	for _, l := range listeners {
		port := strconv.Itoa(l.Port)
		switch {
		case !l.Ours:
		case !w.listener.unix && l.Port == w.listener.port():
			w.tryIPv6(ctx, port)
		case !slices.Contains(w.otherPorts, port):
			w.otherPorts = append(w.otherPorts, port)
		}
	}
	if len(w.otherPorts) == 0 {
		w.elsewhere = time.Time{}
	} else if w.elsewhere.IsZero() {
		w.elsewhere = time.Now()
	}
}

// tryIPv6 follows an app that binds "localhost" and gets ::1 alone, as Node can.
func (w *listenerWatch) tryIPv6(ctx context.Context, port string) {
	if w.Tier != AppTier || w.listener.addr != net.JoinHostPort(loopback, port) {
		return
	}
	for _, addr := range []string{w.listener.addr, net.JoinHostPort("::1", port)} {
		if conn, err := (endpoint{addr: addr}).dial(ctx, time.Second); err == nil {
			conn.Close()
			w.listener.addr = addr
			return
		}
	}
}

// judge decides whether it was the tier that accepted conn.
func (w *listenerWatch) judge(conn net.Conn) (listens bool, err error) {
	if w.heldByStranger(conn) {
		if w.foreign.IsZero() {
			w.foreign = time.Now()
		}
		if time.Since(w.foreign) < foreignPatience {
			return false, nil
		}
		if w.command == "" {
			return false, w.portTaken()
		}
		// The user's command lives on and has not complained: it had another program listen.
		w.outside = true
	}
	if w.greets {
		if err := conn.SetReadDeadline(time.Now().Add(time.Second)); err != nil {
			return false, err
		}
		n, _ := conn.Read(make([]byte, 1))
		return n > 0, nil
	}
	return true, nil
}

// heldByStranger is false where the system cannot tell.
func (w *listenerWatch) heldByStranger(conn net.Conn) bool {
	_, processes := w.program.Meter.CPU()
	if unix, ok := conn.(*net.UnixConn); ok {
		pid, known := host.ListenerOf(unix)
		return known && !w.program.Meter.Has(pid)
	}
	listeners, known := host.Listeners(processes)
	port := w.listener.port()
	return known && slices.Contains(listeners, host.Listener{Port: port}) && !slices.Contains(listeners, host.Listener{Port: port, Ours: true})
}

func (w *listenerWatch) portTaken() *StartError {
	failure := w.failure("could not listen on %s, because another program took the port", w.listener.addr)
	failure.portTaken = true
	return failure
}

func (w *listenerWatch) endedEarly() error {
	how, failed := w.program.Outcome()
	if how == "" {
		return errClosed
	}
	w.program.Stop()
	if !w.listener.unix && addressInUse.MatchString(w.program.Log.String()) && tryPort(w.listener.port()) != nil {
		return w.portTaken()
	}
	if !failed && w.command != "" {
		return w.failure("%s before it listened on %s; its command must run the server in the foreground, or else start it yourself and use --url", how, w.listener.addr)
	}
	return w.failure("%s before it listened on %s", how, w.listener.addr)
}
