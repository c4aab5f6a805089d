package keeper

import (
	"fmt"
	"os"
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

func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func signalAll(_ int, signal syscall.Signal) {
	for _, p := range host.Descendants(os.Getpid()) {
		_ = syscall.Kill(p.PID, signal) // it may have ended already
	}
}

// widenPipe lets a program log a good deal between two reads.
func widenPipe(fd int) { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, 256<<10) }
