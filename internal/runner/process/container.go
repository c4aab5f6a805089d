package process

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/internal/cgroup"
	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/runner/process/keeper"
	"github.com/servebench/servebench/internal/topology"
)

// This file runs an image as a tier. Its keeper creates the container, stays attached to it, and removes it.

// container is what a tier has that runs an image.
type container struct {
	engine
	name string
	port int
	// ownNetwork says that it has an address of its own, so that its copies can all have one port.
	ownNetwork bool

	// seen says that its group has been found.
	seen      atomic.Bool
	asked     sync.Once
	oomKilled bool
}

// endNoticed is how long an engine's client may outlive its container.
const endNoticed = 5 * time.Second

// endedForMemory asks the engine, once the container has been killed and its group has gone.
func (c *container) endedForMemory(t *tier) bool {
	if c.seen.Load() && t.group.Used() == 0 {
		select {
		case <-t.program.Ended():
		case <-time.After(endNoticed):
		}
	}
	if !t.program.Killed() {
		return false
	}
	c.asked.Do(func() {
		var state inspected
		c.oomKilled = c.inspect(context.Background(), &state, "container", c.name) == nil && state.State.OOMKilled
	})
	return c.oomKilled
}

// launchContainer starts one replica.
func (in *Instance) launchContainer(ctx context.Context, t *tier, services map[string]string) error {
	app, r := in.topology.App, in.runner
	e, _ := r.engine(ctx) // the image is one of its
	found, err := r.image(ctx, app)
	if err != nil {
		return err
	}
	// Services listen on our loopback, and remote generators know only the address that they were given.
	c := &container{engine: e, name: r.uniqueName(filepath.Base(t.Dir)), ownNetwork: !e.rootless && len(app.Services) == 0 && t.listener.IP() == loopback}
	create := []string{e.path, "create", "--name", c.name, "--label", "servebench", "--log-driver", "none", "--stop-timeout", "0", "--no-healthcheck"}
	ip := t.listener.IP()
	if c.ownNetwork {
		ip, c.port = "0.0.0.0", cmp.Or(app.Port, found.port(), topology.UsualPort)
	} else {
		create, c.port = append(create, "--network", "host"), cmp.Or(app.Port, t.listener.Port())
	}
	if !c.ownNetwork && app.Port != 0 {
		release, err := claim(app.Port)
		if err != nil {
			return &runner.StartError{Tier: topology.AppTier, Collision: true, Reason: fmt.Sprintf(
				"the app has the host's network here, where only one of its copies can have the port %d; have it read PORT, and leave --port out", app.Port)}
		}
		in.onStop(release)
	}
	t.container, t.limits, t.command = c, in.topology.Limits, app.Image
	t.listener = in.topology.Link().At(net.JoinHostPort(ip, strconv.Itoa(c.port)), "")

	given, err := in.topology.Container(ip, c.port, services)
	if err != nil {
		return err
	}
	variables, err := variableFlags(given.Env, filepath.Join(t.Dir, "env"))
	if err != nil {
		return err
	}
	return in.adopt(t, keeper.Spec{
		Before: slices.Concat(create, []string{"--cpuset-cpus", host.FormatCPUs(r.options.ServerCPUs)}, topology.EngineFlags(t.limits), variables, []string{found.ID}, given.Args),
		Argv:   []string{e.path, "start", "--attach", c.name}, Job: true,
		CPUs:  host.AllowedCPUs(), // this only copies its log, which is not the app's work
		After: []string{e.path, "rm", "--force", "--volumes", c.name},
	})
}

// variableFlags keeps values off the command line, which every user can read. A file cannot hold one of several lines.
func variableFlags(env map[string]string, file string) ([]string, error) {
	flags, lines := []string{"--env-file", file}, ""
	for _, name := range slices.Sorted(maps.Keys(env)) {
		if line := name + "=" + env[name]; strings.ContainsAny(line, "\r\n") {
			flags = append(flags, "--env", line)
		} else {
			lines += line + "\n"
		}
	}
	return flags, os.WriteFile(file, []byte(lines), 0o600)
}

// inspected is what an engine says of a container.
type inspected struct {
	ID    string
	State struct {
		Pid       int
		OOMKilled bool
	}
	NetworkSettings struct {
		Networks map[string]struct{ IPAddress string }
	}
}

// awaitContainer returns when it listens, and has been seen to be pinned and limited.
func (in *Instance) awaitContainer(ctx context.Context, t *tier) error {
	c, began := t.container, time.Now()
	var state inspected
	err := poll(ctx, func() (bool, error) {
		err := c.inspect(ctx, &state, "container", c.name)
		if t.group = cgroup.Of(state.State.Pid); state.State.Pid == 0 && time.Since(began) > in.startTimeout() {
			return false, t.failure("was not started by %s within %v (%v); see whether the engine is stuck", c.engine.name(), in.startTimeout(), err)
		}
		return state.State.Pid > 0, t.endedUnheard()
	})
	if err != nil {
		return err
	}
	if !strings.Contains(t.group.Account, state.ID) {
		return t.unseen(ctx)
	}
	pid, found, cpus := state.State.Pid, t.group.Limits(), host.CPUsOf(state.State.Pid)
	c.seen.Store(true)
	t.program.Meter = host.NewGroupMeter(t.group, 0)
	if c.ownNetwork {
		for _, network := range state.NetworkSettings.Networks {
			t.listener.Addr = net.JoinHostPort(network.IPAddress, strconv.Itoa(c.port))
		}
		err = in.awaitPort(ctx, t, pid)
	} else if err = in.awaitListener(ctx, t); err == nil && t.outside {
		return t.failure("cannot have the port %d, on which another program listens; have it read PORT, and leave --port out", c.port)
	}
	if err == nil && !slices.Equal(cpus, in.runner.options.ServerCPUs) {
		return t.failure("was to run on CPUs %s, and %s gave it %s; %s", host.FormatCPUs(in.runner.options.ServerCPUs), c.engine.name(), host.FormatCPUs(cpus), delegation)
	}
	return cmp.Or(err, runner.CheckLimits(found, t.limits, delegation))
}

// endedUnheard is the failure of a container that has ended before it listened, or nil.
func (t *tier) endedUnheard() error {
	if how, _ := t.outcome(); how != "" {
		return t.death(how, "before it listened; see its log")
	}
	select {
	case <-t.program.Ended():
		return errClosed
	default:
		return nil
	}
}

// unseen explains a container whose process is not to be found. It may have just ended, which takes a moment to be heard of.
func (t *tier) unseen(ctx context.Context) error {
	select {
	case <-t.program.Ended():
		return t.endedUnheard()
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(endNoticed):
	}
	return t.failure("runs where its cgroup cannot be seen, as in Docker Desktop's virtual machine or on another host; run servebench where the engine is, or start the container yourself and use --url")
}

func (in *Instance) awaitPort(ctx context.Context, t *tier, pid int) error {
	watch := runner.PortWatch{Port: t.container.port, Timeout: in.topology.App.StartTimeout}
	return poll(ctx, func() (bool, error) {
		listens, err := watch.Listens(time.Now(), host.PortsOf(pid))
		if err != nil {
			return false, t.failure("%v", err)
		}
		return listens, t.endedUnheard()
	})
}

// describeImage notes which image its name stood for, and on what engine.
func (in *Instance) describeImage(ctx context.Context, c *container) {
	app := in.topology.App
	found, _ := in.runner.image(ctx, app) // it runs
	in.info.Versions[c.engine.name()], in.info.ImageID = c.version, fmt.Sprint("sha256:", strings.TrimPrefix(found.ID, "sha256:"))
	if in.info.Port = c.port; !c.ownNetwork {
		in.info.Port = cmp.Or(app.Port, found.port(), topology.UsualPort)
	}
}
