package stack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/servebench/servebench/internal/stack/keeper"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools"
)

// Instance is one life of a contender's processes. It is safe for concurrent use.
type Instance struct {
	stack     *Stack
	options   Options
	contender study.Contender

	front, app endpoint
	caPEM      []byte
	opened     func() (int64, error)

	// settled is closed when ready says how the start went.
	settled chan struct{}
	ready   bool

	mu       sync.Mutex
	tiers    []*tier // front to back
	cleanups []func()
	stopped  bool
	stopping sync.Mutex
}

// tier is one program in the path, with its child processes.
type tier struct {
	Hop
	place
	listener endpoint
	program  *keeper.Program

	// command is set when the user wrote it, and tool when we found the program.
	command, tool string
	configName    string
	config        []byte
	// greets says that it speaks first, and is not ready until it has.
	greets bool
	// outside says that its listener belongs to no process of ours.
	outside bool
}

func (s *Stack) newInstance(c study.Contender) (*Instance, error) {
	in := &Instance{stack: s, options: s.currentOptions(), contender: c, settled: make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	s.instances[in] = true
	return in, nil
}

// copiesOf lists the other instances that run the same command.
func (s *Stack) copiesOf(in *Instance) []*Instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	var copies []*Instance
	for other := range s.instances {
		if a, b := other.contender.App, in.contender.App; other != in && a.Command != "" && a.Command == b.Command && a.Dir == b.Dir {
			copies = append(copies, other)
		}
	}
	return copies
}

func (in *Instance) settle(ready bool) {
	in.ready = ready
	close(in.settled)
}

// adopt starts a tier in front of the others.
func (in *Instance) adopt(t *tier, spec keeper.Spec) (err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.stopped {
		return errClosed
	}
	if t.program, err = in.stack.janitor.Start(spec); err != nil {
		return fmt.Errorf("starting the %s: %w", t.Tier, err)
	}
	in.tiers = append([]*tier{t}, in.tiers...)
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
		if t.Tier == name {
			return t
		}
	}
	return nil
}

// URL is where to send load: a LISTEN form or an https URL, without a path.
func (in *Instance) URL() string { return in.front.String() }

// AppURL is the app's own listener, in the same form.
func (in *Instance) AppURL() string { return in.app.String() }

// CAPEM is the certificate to trust when our proxy ends TLS, and otherwise nil.
// It names localhost and the address in URL.
func (in *Instance) CAPEM() []byte { return in.caPEM }

// Settings are the via's, with the defaults that were filled in.
func (in *Instance) Settings() study.Settings {
	return Effective(in.contender.Via, in.options.Connections, in.options.ServerCPUs)
}

// dead returns the backmost tier that has ended by itself, since that takes
// down those in front, or nil.
func (in *Instance) dead() (t *tier, how string) {
	for _, t := range slices.Backward(in.allTiers()) {
		if how, _ := t.program.Outcome(); how != "" {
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
	if t.Tier == AppTier && addressInUse.MatchString(t.program.Log.String()) {
		how += fixedAddress
	}
	return fmt.Errorf("the %s %s", t.Tier, how)
}

// LogTail returns the last n lines of the tier that died, or else about n lines
// from the app and the proxy. Each starts with its tier's name.
func (in *Instance) LogTail(n int) []string {
	tiers := []*tier{in.tier(AppTier), in.tier(ProxyTier)}
	if t, _ := in.dead(); t != nil {
		tiers = []*tier{t}
	}
	tiers = slices.DeleteFunc(tiers, func(t *tier) bool { return t == nil || len(t.program.Log.Tail(1)) == 0 })
	var lines []string
	for i, t := range tiers {
		left := len(tiers) - i
		for _, line := range t.program.Log.Tail((n - len(lines) + left - 1) / left) {
			lines = append(lines, t.Tier+": "+line)
		}
	}
	return lines
}

// Files returns each tier's config, and its log if it printed anything. They
// are still there after Stop.
func (in *Instance) Files() []File {
	var files []File
	for _, t := range in.allTiers() {
		if name := t.configName; name != "" {
			if t.Tier != ProxyTier {
				name = t.Tier + "-" + name
			}
			files = append(files, File{name, t.config})
		}
		if log := t.program.Log.String(); log != "" {
			files = append(files, File{t.Tier + ".log", []byte(log)})
		}
	}
	return files
}

// Versions has the version of each program that we found for the contender.
// Each is asked for once in the life of a Stack.
func (in *Instance) Versions() map[string]string {
	names := slices.Clone(in.contender.App.Requires)
	for _, t := range in.allTiers() {
		names = append(names, t.tool)
	}
	versions := map[string]string{}
	for _, name := range names {
		tool := cmp.Or(in.options.Programs[name], name)
		// An unknown program might take --version for work to do.
		if !slices.Contains(tools.Names(), tool) {
			continue
		}
		version, _ := in.stack.once("version "+tool, func() (string, error) { return tools.Version(context.Background(), tool), nil })
		if version != "" {
			versions[name] = version
		}
	}
	return versions
}

// Stop ends the tiers, front to back, and returns when their processes are
// gone. Close the clients' connections first: an app may wait for them.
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
	in.stack.mu.Lock()
	defer in.stack.mu.Unlock()
	delete(in.stack.instances, in)
}
