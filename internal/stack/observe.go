package stack

import (
	"slices"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/warning"
)

// TierUsage is what one tier has used since it started.
type TierUsage struct {
	// Name is proxy, app, database, or a service's.
	Name, Program string
	// CPU includes that of processes that have ended.
	CPU       time.Duration
	Processes []ProcessUsage

	// Memory is resident bytes, with pages that its processes share counted once.
	Memory, PeakMemory   int64
	Descriptors, Threads int
}

// ProcessUsage is one running process of a tier.
type ProcessUsage struct {
	PID  int
	Name string
	CPU  time.Duration
}

// Usage returns each tier's CPU, front to back. It looks for processes, which
// may take milliseconds. An app that was given by URL has no tier.
func (in *Instance) Usage() []TierUsage { return in.usage(false) }

// CPU is that of all tiers together, from the processes that Usage last found.
// It is cheap enough to call around every slice.
func (in *Instance) CPU() (sum time.Duration) {
	for _, t := range in.allTiers() {
		sum += t.program.Meter.QuickCPU()
	}
	return sum
}

// Compiling is the CPU that just-in-time compilers have used in the tiers.
func (in *Instance) Compiling() (sum time.Duration) {
	for _, tier := range in.Usage() {
		for _, p := range tier.Processes {
			sum += host.Compiling(p.PID)
		}
	}
	return sum
}

// Inspect is Usage with memory, descriptors and threads. The peak of a tier of
// several processes is the largest that any call has seen, so call it under load.
func (in *Instance) Inspect() []TierUsage { return in.usage(true) }

func (in *Instance) usage(inspect bool) []TierUsage {
	var all []TierUsage
	for _, t := range in.allTiers() {
		cpu, processes := t.program.Meter.CPU()
		usage := TierUsage{Name: t.Tier, Program: t.Program, CPU: cpu}
		for _, p := range processes {
			usage.Processes = append(usage.Processes, ProcessUsage{p.PID, p.Name, p.CPU})
		}
		if inspect {
			f := t.program.Meter.Footprint(processes)
			usage.Memory, usage.PeakMemory, usage.Descriptors, usage.Threads = f.Memory, f.Peak, f.Descriptors, f.Threads
		}
		all = append(all, usage)
	}
	return all
}

// WatchUpstream starts to count the connections that the proxy opens to the
// app. The function that it returns gives the count so far, or false when there
// is no proxy or no sound way to tell. Make both calls while no load runs, and
// within a minute of each other.
//
// nginx and HAProxy are asked. For the others, the kernel's table shows
// connections to the app's port, which only the proxy knows.
func (in *Instance) WatchUpstream() func() (opened int64, ok bool) {
	if in.opened != nil {
		if before, err := in.opened(); err == nil {
			return func() (int64, bool) {
				after, err := in.opened()
				return max(0, after-before), err == nil
			}
		}
	}
	if in.tier(ProxyTier) == nil || in.tier(AppTier) == nil || in.app.unix {
		return func() (int64, bool) { return 0, false }
	}
	before, sawBefore := host.PeersOf(in.app.port())
	return func() (int64, bool) {
		after, sawAfter := host.PeersOf(in.app.port())
		return after.OpenedSince(before), sawBefore && sawAfter
	}
}

// remoteClients are programs whose work is done by a daemon or another machine.
var remoteClients = []string{"docker", "docker-compose", "nerdctl", "kubectl", "podman-remote"}

// Notes says what the figures do not cover, and what trouble the proxy has
// logged. Call it after the load and before Stop.
func (in *Instance) Notes() []warning.Warning {
	var notes []warning.Warning
	for _, t := range in.allTiers() {
		_, processes := t.program.Meter.CPU()
		if t.outside || slices.ContainsFunc(processes, func(p host.Process) bool { return slices.Contains(remoteClients, p.Name) }) {
			notes = append(notes, warning.OutsideProcesses.With(t.Tier))
		}
	}
	if t := in.tier(ProxyTier); t != nil {
		log := t.program.Log.String()
		for _, symptom := range slices.Concat(proxies[in.contender.Via.Proxy()].Symptoms, commonSymptoms) {
			if symptom.Pattern.MatchString(log) {
				notes = append(notes, symptom.Warning)
			}
		}
	}
	return notes
}
