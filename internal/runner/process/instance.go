package process

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/servebench/servebench/internal/cgroup"
	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/runner/process/keeper"
	"github.com/servebench/servebench/internal/runner/relay"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

// Instance is the runner.Server of processes. It is safe for concurrent use.
type Instance struct {
	runner   *Runner
	topology topology.Topology

	front, app endpoint.Endpoint
	// replicas are the app's other copies.
	replicas []endpoint.Endpoint
	info     runner.Info
	tap      *relay.Tap
	// portTaken says that the start failed because another program got to a port first.
	portTaken bool
	// started is closed when ready says how the start went.
	started chan struct{}
	ready   bool

	mu       sync.Mutex
	tiers    []*tier // front to back
	cleanups []func()
	stopped  bool
	stopping sync.Mutex
}

// tier is one program in the path, with its child processes.
type tier struct {
	topology.Tier
	topology.Place
	listener endpoint.Endpoint
	program  *keeper.Program
	spec     keeper.Spec
	// earlierLog is the output of the programs that ran in its place before.
	earlierLog string
	// It has a command if the user wrote one, and otherwise a plan.
	command string
	plan    program.Plan
	// outside says that its listener belongs to no process of ours.
	outside bool
	account runner.Account

	// An app is one tier for each replica, counted from 0. group holds it to its limits, or is its container's.
	replica   int
	limits    study.Limits
	group     cgroup.Group
	container *container
	// starved says that it has run out of memory.
	starved atomic.Bool
}

func (r *Runner) newInstance(t topology.Topology) (*Instance, error) {
	in := &Instance{runner: r, topology: t, started: make(chan struct{})}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return nil, errClosed
	}
	r.instances[in] = true
	return in, nil
}

// copiesOf lists the other instances that run the same command.
func (r *Runner) copiesOf(in *Instance) []*Instance {
	r.mu.Lock()
	defer r.mu.Unlock()
	var copies []*Instance
	for other := range r.instances {
		if a, b := other.topology.App, in.topology.App; other != in && a.Command != "" && a.Image == b.Image && a.Command == b.Command && a.Dir == b.Dir {
			copies = append(copies, other)
		}
	}
	return copies
}

func (t *tier) log() string { return t.earlierLog + t.program.Log.String() }

// adopt starts a tier in the place of one of its name, or else in front of the others.
func (in *Instance) adopt(t *tier, spec keeper.Spec) (err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.stopped {
		return errClosed
	}
	if spec.CPUs == nil {
		spec.CPUs = in.runner.options.ServerCPUs
	}
	if t.program, err = in.runner.janitor.Start(spec); err != nil {
		return fmt.Errorf("starting the %s: %w", t.Name, err)
	}
	t.spec, in.tiers = spec, slices.Clone(in.tiers)
	if i := slices.IndexFunc(in.tiers, func(old *tier) bool { return old.Name == t.Name && old.replica == t.replica }); i >= 0 {
		in.tiers[i] = t
	} else {
		in.tiers = slices.Insert(in.tiers, 0, t)
	}
	return nil
}

func (in *Instance) onStop(cleanup func()) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.cleanups = append(in.cleanups, cleanup)
}

func (in *Instance) allTiers() []*tier {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.tiers
}

// tier returns nil when the contender has none of that name.
func (in *Instance) tier(name string) *tier {
	for _, t := range in.allTiers() {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// dead returns the backmost tier that has ended by itself, since that takes
// down those in front, or nil.
func (in *Instance) dead() (t *tier, how string) {
	for _, t := range slices.Backward(in.allTiers()) {
		if how, _ := t.outcome(); how != "" {
			return t, how
		}
	}
	return nil, ""
}

// Err says which tier has died and how, or is nil.
func (in *Instance) Err() error {
	t, how := in.dead()
	if t == nil {
		return nil
	}
	if t.Name == topology.AppTier && addressInUse.MatchString(t.program.Log.String()) {
		how += fixedAddress
	}
	return fmt.Errorf("the %s %s", t.Name, how)
}

// Stop ends the tiers, front to back, and returns when their processes are gone.
func (in *Instance) Stop() {
	in.stopping.Lock()
	defer in.stopping.Unlock()
	in.mu.Lock()
	tiers, cleanups := in.tiers, in.cleanups
	in.stopped, in.cleanups = true, nil
	in.mu.Unlock()

	for _, t := range tiers {
		t.program.Stop()
	}
	for _, cleanup := range cleanups {
		cleanup()
	}
	in.runner.mu.Lock()
	defer in.runner.mu.Unlock()
	delete(in.runner.instances, in)
}
