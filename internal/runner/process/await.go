package process

import (
	"context"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/topology/endpoint"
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

func (t *tier) failure(format string, args ...any) *runner.StartError {
	return &runner.StartError{Tier: t.Name, Reason: "the " + t.Name + " " + fmt.Sprintf(format, args...), Log: t.program.Log.Tail(logLines)}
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
	if conn, err := dial(ctx, w.listener, time.Second); err == nil {
		defer conn.Close()
		if listens, err := w.serves(conn); listens || err != nil {
			return listens, err
		}
	}
	if time.Since(w.looked) > 250*time.Millisecond {
		w.lookElsewhere(ctx)
	}
	timeout := runner.DefaultStartTimeout
	if w.command != "" {
		timeout = w.in.startTimeout()
	}
	timedOut := time.Since(w.start) > timeout
	switch {
	case len(w.otherPorts) > 0 && (timedOut || time.Since(w.elsewhere) > w.patience()):
		return false, w.failure("listens on port %s, not on %s; %s", strings.Join(w.otherPorts, " and "), w.listener.Addr, w.advice())
	case timedOut:
		return false, w.failure("did not listen on %s within %v; %s", w.listener.Addr, timeout, w.advice())
	}
	return false, nil
}

func (w *listenerWatch) advice() string {
	const slow = "; if it is only slow, raise --start-timeout"
	switch {
	case w.command == "":
		return "see its log"
	case w.Name != topology.AppTier:
		return "put {port} in its command" + slow
	case w.listener.Unix:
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
	case w.in.topology.App.StartTimeout > 0:
		return w.in.topology.App.StartTimeout
	case w.listener.Unix && mentionsSocket.MatchString(w.command), !w.listener.Unix && mentionsPort.MatchString(w.command):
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
		case !w.listener.Unix && l.Port == w.listener.Port():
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
	if w.Name != topology.AppTier || w.listener.Addr != net.JoinHostPort(loopback, port) {
		return
	}
	for _, addr := range []string{w.listener.Addr, net.JoinHostPort("::1", port)} {
		if conn, err := dial(ctx, endpoint.Endpoint{Addr: addr}, time.Second); err == nil {
			conn.Close()
			w.listener.Addr = addr
			return
		}
	}
}

// serves decides whether it was the tier that accepted conn, and whether it is ready.
func (w *listenerWatch) serves(conn net.Conn) (listens bool, err error) {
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
	if w.plan.Ready == "" {
		return true, nil
	}
	if err := conn.SetDeadline(time.Now().Add(time.Second)); err != nil {
		return false, err
	}
	// A tier that is not ready may hang up at any point, and is asked again.
	answer := make([]byte, 256)
	_, _ = io.WriteString(conn, w.plan.Probe)
	n, _ := conn.Read(answer)
	return strings.Contains(string(answer[:n]), w.plan.Ready), nil
}

// heldByStranger is false where the system cannot tell.
func (w *listenerWatch) heldByStranger(conn net.Conn) bool {
	_, processes := w.program.Meter.CPU()
	if unix, ok := conn.(*net.UnixConn); ok {
		pid, known := host.ListenerOf(unix)
		return known && !w.program.Meter.Has(pid)
	}
	listeners, known := host.Listeners(processes)
	port := w.listener.Port()
	return known && slices.Contains(listeners, host.Listener{Port: port}) && !slices.Contains(listeners, host.Listener{Port: port, Ours: true})
}

func (w *listenerWatch) portTaken() error {
	w.in.portTaken = true
	return w.failure("could not listen on %s, because another program took the port", w.listener.Addr)
}

func (w *listenerWatch) endedEarly() error {
	how, failed := w.outcome()
	if how == "" {
		return errClosed
	}
	if starved := w.starvation(); starved != "" {
		return w.failure("%s", starved)
	}
	w.program.Stop()
	if !w.listener.Unix && addressInUse.MatchString(w.program.Log.String()) && tryPort(w.listener.Port()) != nil {
		return w.portTaken()
	}
	if !failed && w.command != "" {
		return w.failure("%s before it listened on %s; its command must run the server in the foreground, or else start it yourself and use --url", how, w.listener.Addr)
	}
	if w.plan.Advice != "" {
		return w.failure("%s before it listened on %s; %s", how, w.listener.Addr, w.plan.Advice)
	}
	return w.failure("%s before it listened on %s", how, w.listener.Addr)
}
