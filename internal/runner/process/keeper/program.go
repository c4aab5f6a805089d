package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/servebench/servebench/internal/host"
)

// Program is a running program with all its descendants.
type Program struct {
	// Log has its output.
	Log *Log
	// Meter accounts for its processes, without the keeper.
	Meter *host.Meter

	keeper *os.Process
	// first is the program's own process, which leads its group.
	first    atomic.Int64
	release  io.Closer
	stopping atomic.Bool
	once     sync.Once
	end      event
	ended    chan struct{}
	gone     chan struct{}
}

// Start runs a program under a keeper. One that cannot be run ends at once.
func (j *Janitor) Start(spec Spec) (*Program, error) {
	log, output, err := newLog()
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd := keeperCommand(j.self)
	cmd.Env = append(os.Environ(), spec.Env...)
	cmd.ExtraFiles = []*os.File{output, j.lease}
	if spec.Socket != nil {
		cmd.ExtraFiles, spec.Inherits = append(cmd.ExtraFiles, spec.Socket), true
	}
	release, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	events, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("starting a keeper: %w", err)
	}
	p := &Program{Log: log, Meter: host.NewMeter(cmd.Process.Pid), keeper: cmd.Process, release: release,
		ended: make(chan struct{}), gone: make(chan struct{})}
	go func() {
		defer close(p.gone)
		p.follow(events)
		group := int(p.first.Load())
		if err := cmd.Wait(); err != nil && group > 0 && !cmd.ProcessState.Exited() {
			_ = syscall.Kill(-group, syscall.SIGKILL) // the keeper was killed; this is all that we can still find
		}
		p.finish(event{Ended: "was stopped from outside", Failed: true})
	}()
	// If the keeper has died already, follow reports it.
	_ = json.NewEncoder(release).Encode(spec)
	return p, nil
}

// follow reads events until the keeper ends.
func (p *Program) follow(events io.Reader) {
	for decoder := json.NewDecoder(events); ; {
		var e event
		if decoder.Decode(&e) != nil {
			return
		}
		if e.PID != 0 {
			p.first.Store(int64(e.PID))
		} else {
			p.finish(e)
		}
	}
}

func (p *Program) finish(e event) {
	p.once.Do(func() {
		if !p.stopping.Load() {
			p.end = e
		}
		close(p.ended)
	})
}

// Ended is closed when the program has ended.
func (p *Program) Ended() <-chan struct{} { return p.ended }

// Outcome says how the program ended by itself, as in "exited with status 1".
// It is empty while it runs, and when Stop ended it.
func (p *Program) Outcome() (how string, failed bool) {
	select {
	case <-p.ended:
		return p.end.Ended, p.end.Failed
	default:
		return "", false
	}
}

// Killed says that it has ended by a SIGKILL that was not ours.
func (p *Program) Killed() bool {
	how, _ := p.Outcome()
	return how != "" && p.end.Killed
}

// Stop ends every process, and returns when they are gone. It can be called again.
func (p *Program) Stop() {
	p.stopping.Store(true)
	p.release.Close()
	awaitKeeper(p.keeper, p.gone)
}

// Signal goes to the first process of a program that runs.
func (p *Program) Signal(signal syscall.Signal) error {
	first := int(p.first.Load())
	if !slices.ContainsFunc(host.Descendants(p.keeper.Pid), func(process host.Process) bool { return process.PID == first }) {
		return errors.New("the program has ended")
	}
	return syscall.Kill(first, signal)
}

// Terminate is Stop with a longer wait: it sends every process SIGTERM, and
// waits for them until ctx is done. It reports whether any was left then.
func (p *Program) Terminate(ctx context.Context, signalled func()) (overdue bool) {
	defer p.Stop()
	p.stopping.Store(true)
	for _, process := range host.Descendants(p.keeper.Pid) {
		_ = syscall.Kill(process.PID, syscall.SIGTERM) // it may have ended already
	}
	signalled()
	for len(host.Descendants(p.keeper.Pid)) > 0 {
		select {
		case <-ctx.Done():
			return true
		case <-time.After(2 * time.Millisecond):
		}
	}
	return false
}
