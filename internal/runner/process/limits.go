package process

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/cgroup"
	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/internal/topology"
)

// This file holds a plain process to its limits.

const delegation = "have systemd delegate the cpu and memory controllers to you (Delegate=cpu cpuset memory in user@.service), or run as root"

// Check refuses contenders whose limits cannot be set, or whose images cannot be run, on this machine.
func (r *Runner) Check(ctx context.Context, contenders []topology.Topology) (err error) {
	for _, t := range contenders {
		switch {
		case t.App.Image != "":
			_, err = r.engine(ctx)
		case t.Limits.Confine():
			_, err = r.maker(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// maker is how groups are made here.
func (r *Runner) maker(ctx context.Context) (cgroup.Maker, error) {
	return once(r, "cgroup", func() (m cgroup.Maker, err error) {
		below := host.Descendants(os.Getpid())
		m.Parent, err = cgroup.Parent(func(pid int) bool {
			return pid == os.Getpid() || slices.ContainsFunc(below, func(p host.Process) bool { return p.PID == pid })
		})
		if err == nil {
			return m, nil
		}
		try := func(options ...string) error {
			name := r.uniqueName(fmt.Sprint(r.serial.Add(1)))
			trial := cgroup.Order{Name: name, Limits: cgroup.Limits{CPU: 1, Memory: 1 << 30}, Maker: cgroup.Maker{Options: options}}
			_, err := tools.Ask(ctx, 20*time.Second, nil, append(trial.Scope(), "true")...)
			return err
		}
		if refused := try(); refused != nil {
			return m, fmt.Errorf("limits cannot be set here: %w, and systemd-run fails too (%w). "+
				"Run on Linux as root or in a systemd user session, or give the app as an --image", err, refused)
		}
		m.Options = slices.DeleteFunc(slices.Clone(cgroup.NewerOptions), func(option string) bool { return try(option) != nil })
		return m, nil
	})
}

// uniqueName is for what lives outside the private directory, such as a group or a container.
func (r *Runner) uniqueName(within string) string { return filepath.Base(r.dir) + "-" + within }

// confine orders a group for one replica of the app, if its limits take one.
func (in *Instance) confine(ctx context.Context, t *tier) (*cgroup.Order, error) {
	if t.limits = in.topology.Limits; !t.limits.Confine() {
		return nil, nil
	}
	maker, err := in.runner.maker(ctx)
	order := &cgroup.Order{Name: in.runner.uniqueName(filepath.Base(t.Dir)), Limits: runner.Quota(t.limits), Maker: maker}
	t.group = order.Group()
	return order, err
}

// confirmLimits reads back those of a process that listens, since systemd passes over what it has not been given the right to set.
func (t *tier) confirmLimits() error {
	if !t.limits.Confine() || t.container != nil {
		return nil
	}
	if t.worksOutside() {
		return t.failure("works outside the processes that servebench started, as under docker run, where its limits do not reach; give it as an --image")
	}
	_, processes := t.program.Meter.CPU()
	if len(processes) == 0 {
		return nil // its death is reported
	}
	found := cgroup.Of(processes[0].PID)
	// Under version 1, a controller that sets no limit leaves it in our own group.
	if t.group = (cgroup.Group{}); t.limits.CPU > 0 {
		t.group.CPU = found.CPU
	}
	if t.limits.Memory > 0 {
		t.group.Memory = found.Memory
	}
	return runner.CheckLimits(t.group.Limits(), t.limits, delegation)
}

// starvation says how it ran out of memory, or is empty. It lasts once the group has gone.
func (t *tier) starvation() string {
	if t.group.OutOfMemory() || t.container != nil && t.container.endedForMemory(t) {
		t.starved.Store(true)
	}
	switch {
	case t.starved.Load():
		return runner.OutOfMemory(t.limits)
	// systemd, or an engine, removes an empty group with its count of kills.
	case t.limits.Memory > 0 && t.program.Killed() && t.group.Limits().Memory == 0:
		return fmt.Sprintf("was killed, probably when it ran out of memory at its limit of %s; raise the limit, or run fewer workers", study.FormatSize(t.limits.Memory))
	}
	return ""
}

// outcome is that of its program, but a worker that ran out of memory ends the tier too.
func (t *tier) outcome() (how string, failed bool) {
	if how := t.starvation(); how != "" {
		return how, true
	}
	return t.program.Outcome()
}

// death is its failure at some point of its start.
func (t *tier) death(how, when string) *runner.StartError {
	if starved := t.starvation(); starved != "" {
		return t.failure("%s", starved)
	}
	return t.failure("%s %s", how, when)
}
