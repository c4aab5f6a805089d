package host

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/cgroup"
)

// Process is one process at one moment.
type Process struct {
	PID, Parent int
	Name        string
	// CPU is its own, with that of its finished threads.
	CPU time.Duration
	// reaped is the CPU of the children that it has waited for, in whole ticks.
	reaped time.Duration
	// started tells it from a later process with the same PID.
	started int64
}

// RunsJavaScript says whether its program is Node, Deno or Bun.
// The program of another user's process, as in a container, is known only by its name.
func (p Process) RunsJavaScript() bool {
	return javaScript.MatchString(filepath.Base(cmp.Or(p.program(), p.Name)))
}

// javaScript allows for Fedora's node-22, npm's bun.exe, and a program that was upgraded while it ran.
var javaScript = regexp.MustCompile(`^(node|nodejs|deno|bun)(-?[0-9.]+)?(\.exe)?( \(deleted\))?$`)

// Footprint is what some processes hold together.
type Footprint struct {
	// Memory is resident bytes, with pages that they share counted once.
	Memory int64
	// Peak is Memory, or more if one of them has held more by itself.
	Peak                 int64
	Descriptors, Threads int
}

// Meter accounts for everything below a root process, or in a group, but not for the root.
// It is safe for concurrent use.
type Meter struct {
	root  int
	group *cgroup.Group

	mu    sync.Mutex
	seen  map[int]Process
	gone  time.Duration // the last seen CPU of processes that have ended
	total time.Duration
	quick time.Duration
	peak  int64
}

// NewMeter watches the descendants of root.
func NewMeter(root int) *Meter { return &Meter{root: root, seen: map[int]Process{}} }

// NewGroupMeter watches a container's group. watcher is a process in it that is not to count, or 0.
func NewGroupMeter(group cgroup.Group, watcher int) *Meter {
	return &Meter{root: watcher, group: &group}
}

// groupCPU keeps the last reading of a group that has gone. The caller holds the lock.
func (m *Meter) groupCPU() time.Duration {
	used := m.group.Used()
	if m.root != 0 {
		own, _ := processClock(m.root) // 0 if it cannot be read
		used -= own
	}
	m.total = max(m.total, used)
	return m.total
}

func (m *Meter) members() (all []Process) {
	for _, pid := range m.group.Processes() {
		if p, ok := readProcess(pid); ok && pid != m.root {
			all = append(all, p)
		}
	}
	return all
}

// CPU returns all the CPU used so far, also by processes that have ended, and
// the processes now at work.
func (m *Meter) CPU() (time.Duration, []Process) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.group != nil {
		return m.groupCPU(), withoutShells(m.members())
	}
	root, below := tree(m.root)

	// Two sums, each of which can only fall short. The kernel's is in ticks, and
	// misses children that nobody waits for; ours misses what happened between looks.
	kernel := root.reaped
	now := make(map[int]Process, len(below))
	for _, p := range below {
		kernel += p.CPU + p.reaped
		now[p.PID] = p
	}
	for pid, old := range m.seen {
		current, listed := now[pid]
		if !listed && stillRuns(old) {
			now[pid] = old // a walk can miss a process whose parent is just ending
		} else if !listed || current.started != old.started {
			m.gone += old.CPU
		}
	}
	m.seen = now
	ours := m.gone
	for _, p := range now {
		ours += p.CPU
	}
	m.total = max(m.total, kernel, ours)
	return m.total, withoutShells(below)
}

// QuickCPU is like CPU at a microsecond for each process, since it asks only
// those that CPU last saw. It never falls, and newer processes show after the
// next call of CPU.
func (m *Meter) QuickCPU() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.group != nil {
		return m.groupCPU()
	}
	total := m.total
	for pid, seen := range m.seen {
		if cpu, ok := processClock(pid); ok {
			total += max(0, cpu-seen.CPU)
		}
	}
	m.quick = max(m.quick, total)
	return m.quick
}

// Has says whether the last call of CPU saw that process.
func (m *Meter) Has(pid int) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	_, seen := m.seen[pid]
	return seen
}

// Footprint measures processes that CPU returned. Its Peak covers every call so far.
func (m *Meter) Footprint(processes []Process) Footprint {
	f := footprint(processes)
	// Another user's processes show no descriptors, nor which pages they share, which would then count for each.
	if m.group != nil && f.Descriptors == 0 && len(processes) > 1 {
		f.Memory = cmp.Or(m.group.Resident(), f.Memory)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.peak = max(m.peak, f.Peak, f.Memory)
	f.Peak = m.peak
	return f
}

// withoutShells drops each sh that only waits for the command that it started.
func withoutShells(processes []Process) []Process {
	return slices.DeleteFunc(slices.Clone(processes), func(p Process) bool {
		return (p.Name == "sh" || p.Name == "dash" || p.Name == "bash") &&
			slices.ContainsFunc(processes, func(child Process) bool { return child.Parent == p.PID })
	})
}

// Descendants lists every process below root, parents first.
func Descendants(root int) []Process {
	_, below := tree(root)
	return below
}

// treeAmong picks root and its descendants out of a list of all processes.
func treeAmong(all []Process, pid int) (root Process, below []Process) {
	children := map[int][]Process{}
	for _, p := range all {
		if p.PID == pid {
			root = p
		} else {
			children[p.Parent] = append(children[p.Parent], p)
		}
	}
	below = children[pid]
	for i := 0; i < len(below); i++ {
		below = append(below, children[below[i].PID]...)
	}
	return root, below
}
