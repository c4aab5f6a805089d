// Package keeper runs a program so that nothing of it outlives servebench.
//
// Each program gets a keeper: our own binary, run again in a session of its
// own, where Ctrl-C does not reach. The keeper adopts every orphan below it and
// watches a pipe from servebench. When the pipe closes, on purpose or because
// servebench was killed, it stops them all.
package keeper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/servebench/servebench/internal/cgroup"
	"github.com/servebench/servebench/internal/host"
)

// Command is the hidden command of the binary that calls Main.
const Command = "keeper"

// Descriptors that a keeper inherits.
const (
	logFD    = 3 // the program's output
	leaseFD  = 4 // held open until the program is gone, to keep the janitor waiting
	socketFD = 5 // Spec.Socket
)

// Spec is a program to keep.
type Spec struct {
	Argv []string
	// Env is added to our own environment.
	Env []string `json:"-"`
	Dir string
	// Stdin names a file to read from.
	Stdin string
	CPUs  []int
	// Grace is the wait between SIGTERM and SIGKILL.
	Grace time.Duration
	// Socket, if set, is passed to the program as systemd passes one. Inherits tells the keeper so.
	Socket   *os.File `json:"-"`
	Inherits bool
	// Job is for a program that is done when its first process is.
	Job bool
	// Group, if set, is made for the program, and removed after it.
	Group *cgroup.Order `json:",omitempty"`
	// Before and After are commands that make and remove what the program needs. Once the first has begun, the second runs whatever happens.
	Before, After []string `json:",omitempty"`
}

// event is a line from a keeper to servebench.
type event struct {
	PID    int    `json:",omitempty"`
	Ended  string `json:",omitempty"`
	Failed bool   `json:",omitempty"`
	Killed bool   `json:",omitempty"`
}

// Main is the life of a keeper. Given directories it is the janitor instead,
// which removes them once servebench and every keeper have gone.
func Main(dirs []string) error {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// The program inherits this thread's CPUs, and dies if the thread does.
	runtime.LockOSThread()
	if err := adoptOrphans(); err != nil {
		return err
	}
	if len(dirs) > 0 {
		_, _ = io.Copy(io.Discard, os.Stdin) // any end of the pipe means the same
		return removeAll(dirs)
	}

	var spec Spec
	if err := json.NewDecoder(os.Stdin).Decode(&spec); err != nil || len(spec.Argv) == 0 {
		return errors.New("servebench runs this command by itself")
	}
	events := json.NewEncoder(os.Stdout)
	if spec.Group != nil {
		defer spec.Group.Remove()
	}
	pid, err := launch(spec)
	if err != nil {
		_ = runAside(spec.After, nil) // there may be nothing to remove
		return events.Encode(event{Ended: fmt.Sprintf("failed (%v)", err), Failed: true})
	}
	// Nobody reads these once servebench is dead, and the work goes on.
	_ = events.Encode(event{PID: pid})

	ended, empty, released := make(chan event, 1), make(chan struct{}), make(chan struct{})
	go reap(pid, spec.Job, ended, empty)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		close(released)
	}()
	for waiting := true; waiting; {
		select {
		case e := <-ended:
			_ = events.Encode(e)
		case <-signals:
			waiting = false
		case <-released:
			waiting = false
		}
	}
	// This goes first, since Podman's helpers are among the processes below us. reap may take its status.
	_ = runAside(spec.After, nil)
	stopAll(pid, spec.Grace, empty)
	return nil
}

// asidePatience is how long a command before or after the program may take.
const asidePatience = time.Minute

func runAside(argv []string, log io.Writer) error {
	if len(argv) == 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), asidePatience)
	defer cancel()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stderr = log
	return cmd.Run()
}

func launch(spec Spec) (pid int, err error) {
	syscall.CloseOnExec(logFD)
	syscall.CloseOnExec(leaseFD)
	log := os.NewFile(logFD, "log")
	defer log.Close()
	if err := host.PinThread(spec.CPUs); err != nil {
		return 0, err
	}
	// Otherwise the program gets the shell's soft limit, which is often 1,024.
	if _, err := host.RaiseOpenFiles(0); err != nil {
		return 0, err
	}
	if err := runAside(spec.Before, log); err != nil {
		return 0, fmt.Errorf("%s refused it, with %w", filepath.Base(spec.Before[0]), err)
	}
	var passed []*os.File
	if spec.Inherits {
		syscall.CloseOnExec(socketFD)
		passed = []*os.File{os.NewFile(socketFD, "socket")}
		defer passed[0].Close()
		// Only the process itself knows its number before it runs.
		spec.Argv = append([]string{"/bin/sh", "-c", `export LISTEN_FDS=1 LISTEN_PID=$$; exec "$@"`, "sh"}, spec.Argv...)
	}
	if spec.Group != nil {
		prefix, err := spec.Group.Make()
		if err != nil {
			return 0, fmt.Errorf("setting its limits: %w", err)
		}
		spec.Argv = append(prefix, spec.Argv...)
	}
	cmd := exec.Command(spec.Argv[0], spec.Argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = spec.Dir, log, log, passed
	if spec.Stdin != "" {
		input, err := os.Open(spec.Stdin)
		if err != nil {
			return 0, err
		}
		defer input.Close()
		cmd.Stdin = input
	}
	if err := startBound(cmd); err != nil {
		return 0, err
	}
	return cmd.Process.Pid, nil
}

// reap waits for every child. A server has ended when its first process fails
// or when none is left: one that daemonises exits with 0 and lives on.
func reap(first int, job bool, ended chan<- event, empty chan<- struct{}) {
	defer close(empty)
	var last syscall.WaitStatus
	reported := false
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if errors.Is(err, syscall.EINTR) {
			continue
		}
		if err == nil {
			last = status
		}
		if !reported && (err != nil || pid == first && (job || status != 0)) {
			ended <- event{Ended: describe(last), Failed: last != 0, Killed: last.Signal() == syscall.SIGKILL || last.ExitStatus() == shellOffset+int(syscall.SIGKILL)}
			reported = true
		}
		if err != nil {
			return
		}
	}
}

// shellOffset plus its number is how sh, or an engine, reports a child's signal.
const shellOffset = 128

func describe(status syscall.WaitStatus) string {
	code := status.ExitStatus()
	switch {
	case status.Signaled():
		return fmt.Sprintf("was ended by signal %d (%v)", status.Signal(), status.Signal())
	case code > shellOffset && code < shellOffset+32:
		return fmt.Sprintf("exited with status %d (signal: %v)", code, syscall.Signal(code-shellOffset))
	}
	return fmt.Sprintf("exited with status %d", code)
}

// stopAll is a signal, a wait, then kills until no child is left.
func stopAll(group int, grace time.Duration, empty <-chan struct{}) {
	if grace > 0 {
		signalAll(group, syscall.SIGTERM)
		select {
		case <-empty:
		case <-time.After(grace):
		}
	}
	// A process that changed its user, or is stuck in the kernel, cannot be killed.
	giveUp := time.After(10 * time.Second)
	for {
		signalAll(group, syscall.SIGKILL)
		select {
		case <-empty:
			return
		case <-giveUp:
			return
		case <-time.After(5 * time.Millisecond):
		}
	}
}
