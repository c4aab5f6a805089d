package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"github.com/servebench/servebench/internal/host"
)

// server is a copy of an app that runs outside any race, on the CPUs that a race would give it.
type server struct {
	addr     string
	group    int // the id of its process group
	lifeline *os.File
	ended    chan struct{}
}

// dieWithParent ends the shell's process group once descriptor 3 closes, so that a killed bench leaves nothing.
const dieWithParent = "{ trap '' HUP; read -r _ <&3; kill -s KILL 0; } >/dev/null 2>&1 &\n"

// startServer runs a shell command with PORT and LISTEN set, and waits until it accepts a connection.
func startServer(ctx context.Context, command string) (*server, error) {
	_, cpus, err := host.SplitCPUs(nil)
	if err != nil {
		return nil, err
	}
	probe, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	addr := probe.Addr().(*net.TCPAddr)
	probe.Close()
	watched, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer watched.Close()

	var output bytes.Buffer
	cmd := exec.Command("sh", "-c", dieWithParent+command)
	cmd.Env = append(os.Environ(), fmt.Sprintf("PORT=%d", addr.Port), "LISTEN=http://"+addr.String())
	cmd.Stdout, cmd.Stderr = &output, &output
	cmd.ExtraFiles = []*os.File{watched}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.WaitDelay = time.Second
	if err := startPinned(cmd, cpus); err != nil {
		lifeline.Close()
		return nil, err
	}
	s := &server{addr: addr.String(), group: cmd.Process.Pid, lifeline: lifeline, ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // it ends by our signal, or awaitListening reports it
		close(s.ended)
	}()
	if err := s.awaitListening(ctx); err != nil {
		s.stop()
		return nil, fmt.Errorf("%s: %w\n%s", command, err, &output)
	}
	return s, nil
}

func (s *server) awaitListening(ctx context.Context) error {
	// As long as compare waits by default.
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		if conn, err := net.DialTimeout("tcp", s.addr, time.Second); err == nil {
			return conn.Close()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.ended:
			return errors.New("ended before it listened")
		case <-time.After(20 * time.Millisecond):
		}
	}
}

func (s *server) url() string { return "http://" + s.addr + "/" }

func (s *server) signal(signal syscall.Signal) error { return syscall.Kill(-s.group, signal) }

func (s *server) stop() {
	_ = s.signal(syscall.SIGKILL) // it fails only if nothing is left
	<-s.ended
	s.lifeline.Close()
}

// startPinned starts cmd on cpus. bench itself stays unpinned, since compare divides the CPUs that it inherits.
func startPinned(cmd *exec.Cmd, cpus []int) error {
	started := make(chan error)
	go func() {
		// Never unlocked, so that the pinned thread ends with this goroutine.
		runtime.LockOSThread()
		err := host.PinThread(cpus)
		if err == nil {
			err = cmd.Start()
		}
		started <- err
	}()
	return <-started
}
