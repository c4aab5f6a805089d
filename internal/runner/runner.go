// Package runner is all that a race knows of where contenders run. Its folder process runs
// them as processes and containers of this machine, and kubernetes as pods.
package runner

import (
	"context"
	"fmt"
	"net/netip"
	"time"

	"github.com/servebench/servebench/internal/cgroup"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/warning"
)

// Runner starts contenders. It is safe for concurrent use.
type Runner interface {
	// Prepare does a contender's slow work once, such as its build. A
	// *tools.MissingError means that the contender is to be skipped.
	Prepare(context.Context, topology.Topology) error
	// Start returns when the contender serves. The error is a *StartError when a tier is to blame.
	Start(context.Context, topology.Topology) (Server, error)
}

// Server is one life of a contender's tiers.
type Server interface {
	Info() Info
	// CPU is that of all tiers so far. It is cheap enough to call around every slice.
	CPU() time.Duration
	// Usage has each tier, front to back, and may take milliseconds. An app that was given by URL has none.
	Usage(Detail) []TierUsage
	// WatchUpstream starts to count the connections that the proxy opens to the app. Its
	// function gives the count, or false if that cannot be told. Call both while no load runs.
	WatchUpstream() func() (opened int64, ok bool)
	// Err says which tier has died and how, or is nil.
	Err() error
	// Logs is to be called after the load and before Stop.
	Logs() Logs
	// Stop returns when the tiers are gone. Close the clients' connections first: an app may wait for them.
	Stop()
}

// Info is what stays the same in a server's life.
type Info struct {
	// URL is where to send load, and AppURL the app's own listener. Neither has a path.
	URL, AppURL string
	// Replicas, if set, share the load's connections, since no proxy stands before them.
	Replicas []netip.AddrPort
	// An app that is an image has the ImageID that its name stood for, and the Port that it takes in a network of its own.
	ImageID string
	Port    int
	// CAPEM is the certificate to trust where our proxy ends TLS.
	CAPEM []byte
	// Versions are those of its programs, where known.
	Versions map[string]string
	// GoApp says that the app was built by Go.
	GoApp bool
	// WorkerPerConnection says that a kept connection holds a worker of the app, and Unpooled that the proxy has no pool for that.
	WorkerPerConnection, Unpooled bool
	// Changes are those that were made to a copy of the user's own config.
	Changes []string
}

// Detail is what Usage reads. Each includes the CPU.
type Detail int

// The details.
const (
	CPUOnly Detail = iota
	// Compilers fills in Compiling and JavaScript.
	Compilers
	// Footprint fills in memory, descriptors and threads. A peak may be only the largest that a call has seen.
	Footprint
)

// TierUsage is what one tier has used since it started.
type TierUsage struct {
	Name, Program string
	// CPU includes that of workers that have ended. Compiling is the part that just-in-time compilers took.
	CPU, Compiling time.Duration
	// JavaScript is how many of its processes are Node, Deno or Bun.
	JavaScript int
	// Workers has the CPU of each running worker, under a number that it keeps for life.
	Workers map[int]time.Duration
	// Memory is resident bytes, with pages that workers share counted once.
	Memory, PeakMemory   int64
	Descriptors, Threads int
	// Stats are those of its quota, if it has one.
	cgroup.Stats
}

// Logs is what a server leaves behind.
type Logs struct {
	// Tail has the last lines of the tier that died, or else of the app and the proxy.
	Tail     []string
	Files    []File
	Warnings []warning.Warning
	// Outside says that some of its work is in no tier's figures.
	Outside bool
}

// File is a config or a log. Logs have names that end in ".log".
type File struct {
	Name string
	Data []byte
}

// LogName is for a tier's replica, counted from 0.
func LogName(tier string, replica int) string {
	if replica == 0 {
		return tier + ".log"
	}
	return fmt.Sprintf("%s-%d.log", tier, replica+1)
}

// StartError says why a contender could not be built or started.
type StartError struct {
	// Tier is the one that failed, or the step, such as "build".
	Tier string
	// Reason is a whole sentence, with the next step where there is one.
	Reason string
	// Log has the last lines that the tier printed.
	Log []string
	// Collision says that copies of the app cannot run side by side.
	Collision bool
	Files     []File
}

func (e *StartError) Error() string { return e.Reason }
