package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/runner/process/keeper"
	"github.com/servebench/servebench/internal/runner/relay"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

// This file plays systemd's part for a contender that runs as its export would.

// reloadTime is how long a proxy has to start new workers.
const reloadTime = 10 * time.Second

// holdSocket listens in the app's place, as a socket unit does.
func (in *Instance) holdSocket(t *tier) (*os.File, error) {
	l, err := net.Listen(t.listener.Network(), t.listener.Addr)
	if err != nil {
		return nil, fmt.Errorf("opening the app's socket: %w", err)
	}
	socket, err := l.(interface{ File() (*os.File, error) }).File()
	in.onStop(func() { l.Close(); socket.Close() })
	return socket, err
}

// tapApp puts a relay before the app, and returns where that listens.
func (in *Instance) tapApp() (endpoint.Endpoint, error) {
	t, err := in.newTier(topology.Tier{})
	if err != nil {
		return endpoint.Endpoint{}, err
	}
	at := in.topology.Link().At(t.TCP, t.Socket)
	if in.tap, err = relay.NewTap(at, in.app); err == nil {
		in.onStop(in.tap.Close)
	}
	return at, err
}

// Tap is the relay between the proxy and the app, or nil.
func (in *Instance) Tap() *relay.Tap { return in.tap }

// SlowFront leads to the first tier.
func (in *Instance) SlowFront(pause time.Duration) (string, *relay.Slow, error) {
	at, err := in.runner.newPlace()
	if err != nil {
		return "", nil, err
	}
	slow, err := relay.NewSlow(endpoint.HTTPUnix.At("", at.Socket), in.front, pause)
	return at.Socket, slow, err
}

// StopApp signals every process of the app, as systemd does a unit's.
func (in *Instance) StopApp(ctx context.Context, signalled func()) (killed bool) {
	ctx, cancel := context.WithTimeout(ctx, topology.StopTimeout)
	defer cancel()
	return in.tier(topology.AppTier).program.Terminate(ctx, signalled)
}

// ReloadApp is systemctl reload.
func (in *Instance) ReloadApp() error {
	return in.tier(topology.AppTier).program.Signal(unix.SignalNum("SIG" + in.topology.App.Reload))
}

// AppEnded is about the app's first process.
func (in *Instance) AppEnded() <-chan struct{} { return in.tier(topology.AppTier).program.Ended() }

// StartApp runs the same command in the same place.
func (in *Instance) StartApp(ctx context.Context) (err error) {
	old := in.tier(topology.AppTier)
	old.program.Stop()
	if old.spec.Socket == nil {
		os.Remove(old.Socket) // the unit removes a stale one too
	}
	next := &tier{Tier: old.Tier, Place: old.Place, listener: old.listener, command: old.command, earlierLog: old.log(), limits: old.limits, group: old.group}
	return in.run(ctx, next, old.spec)
}

// WatchWorkers goes by the CPU that each process uses meanwhile.
func (in *Instance) WatchWorkers() func(signalled func()) error {
	meter := in.tier(topology.AppTier).program.Meter
	_, before := meter.CPU()
	return func(signalled func()) error {
		_, now := meter.CPU()
		if len(now) == 0 {
			return errors.New("the app has no process left")
		}
		worker := slices.MaxFunc(now, func(a, b host.Process) int { return cmp.Compare(work(a, before, now), work(b, before, now)) })
		if err := syscall.Kill(worker.PID, syscall.SIGKILL); err != nil {
			return fmt.Errorf("killing a worker: %w", err)
		}
		signalled()
		// A parent that does not wait for its child leaves the number in use.
		ctx, cancel := context.WithTimeout(context.Background(), 100*time.Millisecond)
		defer cancel()
		_ = poll(ctx, func() (bool, error) { return syscall.Kill(worker.PID, 0) != nil, nil })
		return nil
	}
}

// work counts a parent's at a quarter, since one that hands connections to its children can be as busy as they.
func work(p host.Process, before, now []host.Process) time.Duration {
	i := slices.IndexFunc(before, func(old host.Process) bool { return old.PID == p.PID })
	switch {
	case i < 0: // it may be some request's helper
		return 0
	case slices.ContainsFunc(now, func(child host.Process) bool { return child.Parent == p.PID }):
		return (p.CPU - before[i].CPU) / 4
	}
	return p.CPU - before[i].CPU
}

// ReloadProxy returns when the new config is at work.
func (in *Instance) ReloadProxy(ctx context.Context) (bool, error) {
	t := in.tier(topology.ProxyTier)
	switch {
	case t != nil && t.plan.Reload != nil:
		return true, in.runner.runJob(ctx, "reload", keeper.Spec{Argv: t.plan.Reload, Env: t.plan.Env, Dir: t.Dir})
	case t == nil || t.plan.ReloadSignal == 0:
		return false, nil
	}
	_, before := t.program.Meter.CPU()
	if err := t.program.Signal(t.plan.ReloadSignal); err != nil {
		return true, err
	}
	began := time.Now()
	return true, poll(ctx, func() (bool, error) {
		if time.Since(began) > reloadTime {
			return false, t.failure("started no new worker within %v of the signal to reload", reloadTime)
		}
		_, now := t.program.Meter.CPU()
		return slices.ContainsFunc(now, func(p host.Process) bool {
			return !slices.ContainsFunc(before, func(old host.Process) bool { return old.PID == p.PID })
		}), nil
	})
}
