package keeper

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/servebench/servebench/internal/host"
)

// adoptOrphans keeps even a process that daemonises below this one.
func adoptOrphans() error {
	// Under another name, a keeper survives "killall -9 servebench" to clean up.
	_ = os.WriteFile("/proc/self/comm", []byte(processName), 0)
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return fmt.Errorf("becoming a subreaper: %w", err)
	}
	return nil
}

// keeperAttributes wake a stopped keeper when servebench dies, so that it can clean up.
func keeperAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGCONT}
}

// startBound starts cmd in a process group that the kernel kills if this process is killed.
//
// A parent-death signal reaches only the first process, which is usually a shell. So we also hold
// both ends of a pipe, each set to signal the whole group, with SIGKILL in place of SIGIO. When we
// die the kernel closes one of them first, and that is an event on the other.
func startBound(cmd *exec.Cmd) error {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return err
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	for _, step := range [][2]int{{unix.F_SETOWN, -cmd.Process.Pid}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
		for _, end := range ends {
			_, _ = unix.FcntlInt(uintptr(end), step[0], step[1]) // a sandbox may not offer this, and the program can run without
		}
	}
	return nil
}

func signalAll(_ int, signal syscall.Signal) {
	for _, p := range host.Descendants(os.Getpid()) {
		_ = syscall.Kill(p.PID, signal) // it may have ended already
	}
}

// widenPipe lets a program log a good deal between two reads.
func widenPipe(fd int) { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, 256<<10) }
