// Package race measures: it boots a group's contenders, checks that they answer
// alike, warms them, and loads them in interleaved slices and without a break.
// What it saw goes to package judge, uncorrected.
//
// It reaches servers through runner.Runner and load through generator.Source, so its
// tests need no process and no clock.
package race

import (
	"cmp"
	"context"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

// Machine is the host's clock and counters.
type Machine interface {
	Now() time.Time
	Sleep(time.Duration)
	// ListenOverflows counts connections dropped from full listen queues so far.
	ListenOverflows() int64
	// Times says how these CPUs have spent their time so far, if that is known.
	Times(cpus []int) (host.Times, bool)
	// OwnCPU is what this process has used so far.
	OwnCPU() time.Duration
	// Tick is the longest that the CPU time of a running thread takes to show.
	Tick() time.Duration
	// Paused is the time for which this process has been suspended so far.
	Paused() time.Duration
}

// Lab is what the groups of a study share.
type Lab struct {
	Method  study.Method
	Runner  runner.Runner
	Source  generator.Source
	Machine Machine
	// Fetch and LogIn are those of package load, from a machine that reaches the servers.
	Fetch func(context.Context, load.Config) (*load.Response, error)
	LogIn func(context.Context, load.Config, int) (load.User, error)

	// GeneratorCPUs and ServerCPUs are empty where nothing is pinned.
	GeneratorCPUs, ServerCPUs []int
	// Threads is the most threads that a generator may use, and Workers what a server gets by default.
	Threads, Workers int
	// ServerCores is the CPU that the servers can have. SharedCPU says that the
	// generator draws on it too.
	ServerCores float64
	SharedCPU   bool
	// Quota is a cgroup's limit, in cores, on the generator and the servers together, or 0.
	Quota float64
	// OpenFiles is the limit on descriptors, or 0 if it is not known.
	OpenFiles int

	// Gate, if set, is the question that the races are to settle.
	Gate *judge.Gate
	// Secrets are the values that the study took from the environment.
	Secrets []string
	// Conceal, if set, hears of those that a login was given.
	Conceal func(secrets []string)
	// Profile asks for a CPU profile of each app that offers pprof.
	Profile bool
	// Keep, if set, stores a config, log or profile under the run's directory.
	Keep func(path string, data []byte)
	// Progress, if set, hears what is being done and what fraction of the group is.
	Progress func(activity string, done float64)

	// sizedFor is the fewest connections that servers are set up for.
	sizedFor int
	staging  topology.Staging
	// within, if set, says whether a burst kept to the objective.
	within func(*load.Result) bool
}

// Resolve sizes a contender for a group. Its configs are the same in every boot,
// although the first may yet choose fewer connections.
func (l *Lab) Resolve(g study.Group, c study.Contender) topology.Topology {
	connections := max(l.sizedFor, cmp.Or(g.Connections, l.mostFor(g)))
	return topology.Resolve(c, topology.Load{Connections: connections, Cores: l.Workers, Request: g.Request, Staging: l.staging})
}

// Result is a group's record, with what the run as a whole keeps of it.
type Result struct {
	record.Group
	Warnings warning.List
	Versions map[string]string
}

func (l *Lab) keep(path string, data []byte) {
	if l.Keep != nil {
		l.Keep(path, data)
	}
}
