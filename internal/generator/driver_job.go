package generator

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/load"
)

// guardScript waits for its input to close, which it does however servebench
// ends. It then removes the job's files and kills its own process group, which
// the tool has joined.
const guardScript = `trap '' INT TERM HUP; read -r _; rm -rf "$0"; kill -KILL 0`

// A job is one run of a driver's tool, with a private directory.
type job struct {
	driver *driver
	config load.Config
	burst  load.Burst
	dir    string
	cpu    time.Duration

	guard *exec.Cmd
	lease io.Closer
}

func newJob(d *driver, config load.Config, burst load.Burst) (j *job, err error) {
	j = &job{driver: d, config: config, burst: burst}
	if j.dir, err = os.MkdirTemp("", "servebench-"+d.info.Name+"-"); err != nil {
		return nil, err
	}
	j.guard = exec.Command("/bin/sh", "-c", guardScript, j.dir)
	j.guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if j.lease, err = j.guard.StdinPipe(); err == nil {
		err = j.guard.Start()
	}
	if err != nil {
		os.Remove(j.dir)
		return nil, err
	}
	return j, nil
}

func (j *job) close() {
	j.lease.Close()
	_ = j.guard.Wait() // it ends by killing itself
	os.RemoveAll(j.dir)
}

// file writes a file for the tool, and returns its path.
func (j *job) file(name string, data []byte) (string, error) {
	path := filepath.Join(j.dir, name)
	return path, os.WriteFile(path, data, 0o600)
}

// threads is the number asked for, or else what our own generator would take.
func (j *job) threads() int {
	return min(j.config.Connections, cmp.Or(j.config.Threads, len(j.config.CPUs), min(max(host.Parallelism(nil)/2, 1), 8)))
}

// command prepares the tool. Cancelling ctx interrupts it, so that it reports what ran.
func (j *job) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, j.driver.path, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: j.guard.Process.Pid}
	cmd.Env = append(os.Environ(), "LC_ALL=C")
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 3 * time.Second
	return cmd
}

// execute runs the tool on the configured CPUs, and notes the CPU time that it took.
func (j *job) execute(cmd *exec.Cmd) error {
	var said tail
	cmd.Stderr = &said
	started := make(chan error)
	go func() {
		// The thread stays locked, so that it ends here and its pinning with it.
		runtime.LockOSThread()
		err := host.PinThread(j.config.CPUs)
		if err == nil {
			err = cmd.Start()
		}
		started <- err
	}()
	err := <-started
	if err == nil {
		err = cmd.Wait()
		j.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	if err != nil {
		reason := cmp.Or(said.String(), err.Error())
		return &load.Error{Cause: causeInText(reason), Err: fmt.Errorf("%s failed: %s", j.driver.info.Name, reason)}
	}
	return nil
}
