package race

import (
	"context"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/stack"
	"github.com/servebench/servebench/internal/study"
)

// Processes is the Starter that starts real programs.
type Processes struct{ *stack.Stack }

// Expect sizes the proxies, and lets readiness probes carry the request's headers.
func (p Processes) Expect(connections int, request study.Request) {
	p.SetConnections(connections)
	p.SetReadyHeader(request.Headers)
}

// Start starts a contender's tiers.
func (p Processes) Start(ctx context.Context, c study.Contender) (Server, error) {
	instance, err := p.Stack.Start(ctx, c)
	if err != nil {
		return nil, err
	}
	return instance, nil
}

// Host is the Machine that this program runs on.
type Host struct{}

// Now is the real time.
func (Host) Now() time.Time { return time.Now() }

// Sleep waits.
func (Host) Sleep(d time.Duration) { time.Sleep(d) }

// ListenOverflows covers this network namespace, and is 0 where it cannot be read.
func (Host) ListenOverflows() int64 {
	n, _ := host.ListenOverflows()
	return n
}

// Idle moves in steps of 10 ms, whose errors cancel over many slices.
func (Host) Idle(cpus []int) (time.Duration, bool) {
	idle, _, _, ok := host.Idle(cpus)
	return idle, ok
}
