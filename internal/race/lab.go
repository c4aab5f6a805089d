// Package race measures: it boots a group's contenders, checks that they answer
// alike, warms them, and loads them in interleaved slices and without a break.
// What it saw goes to package judge, uncorrected.
//
// It reaches servers through Starter and load through generator.Source, so its
// tests need no process and no clock. It may import every stage but report and cli.
package race

import (
	"context"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stack"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

// Starter starts contenders.
type Starter interface {
	// Prepare finds a contender's tools and builds its app.
	Prepare(ctx context.Context, c study.Contender) error
	// Expect tells the servers that start from now on what load they will get.
	Expect(connections int, request study.Request)
	// Start is called for all of a group's contenders at once.
	Start(ctx context.Context, c study.Contender) (Server, error)
}

// Server is one life of a contender's processes. *stack.Instance documents it.
type Server interface {
	URL() string
	AppURL() string
	CAPEM() []byte
	CPU() time.Duration
	Compiling() time.Duration
	Usage() []stack.TierUsage
	Inspect() []stack.TierUsage
	WatchUpstream() func() (opened int64, ok bool)
	Err() error
	LogTail(n int) []string
	Files() []stack.File
	Notes() []warning.Warning
	Versions() map[string]string
	Stop()
}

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
	Starter Starter
	Source  generator.Source
	Machine Machine
	// Fetch sends one request; it is load.Fetch outside tests.
	Fetch func(context.Context, load.Config) (*load.Response, error)

	// GeneratorCPUs and ServerCPUs are empty where nothing is pinned.
	GeneratorCPUs, ServerCPUs []int
	// Threads is the most threads that a generator may use.
	Threads int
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
	// Profile asks for a CPU profile of each app that offers pprof.
	Profile bool
	// Keep, if set, stores a config, log or profile under the run's directory.
	Keep func(path string, data []byte)
	// Progress, if set, hears what is being done and what fraction of the group is.
	Progress func(activity string, done float64)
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
