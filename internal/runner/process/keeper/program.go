package keeper

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/servebench/servebench/internal/host"
)

// Program is a running program with all its descendants.
type Program struct {
	// Log has its output.
	Log *Log
	// Meter accounts for its processes, without the keeper.
	Meter *host.Meter

	keeper   *os.Process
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
		group := p.follow(events)
		if err := cmd.Wait(); err != nil && group > 0 && !cmd.ProcessState.Exited() {
			_ = syscall.Kill(-group, syscall.SIGKILL) // the keeper was killed; this is all that we can still find
		}
		p.finish(event{Ended: "was stopped from outside", Failed: true})
	}()
	// If the keeper has died already, follow reports it.
	_ = json.NewEncoder(release).Encode(spec)
	return p, nil
}

// follow reads events until the keeper ends, and returns the program's process group.
func (p *Program) follow(events io.Reader) (group int) {
	for decoder := json.NewDecoder(events); ; {
		var e event
		if decoder.Decode(&e) != nil {
			return group
		}
		if e.PID != 0 {
			group = e.PID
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

// Stop ends every process, and returns when they are gone. It can be called again.
func (p *Program) Stop() {
	p.stopping.Store(true)
	p.release.Close()
	awaitKeeper(p.keeper, p.gone)
}
