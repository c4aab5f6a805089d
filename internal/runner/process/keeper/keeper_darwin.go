package keeper

import (
	"os"
	"os/exec"
	"syscall"

	"github.com/servebench/servebench/internal/host"
)

// adoptOrphans cannot on macOS, where a process escapes once it has left both
// its parent and its process group.
func adoptOrphans() error { return nil }

func keeperAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// startBound starts cmd in a process group of its own. macOS cannot bind that to our life.
func startBound(cmd *exec.Cmd) error {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd.Start()
}

func signalAll(group int, signal syscall.Signal) {
	for _, p := range host.Descendants(os.Getpid()) {
		if own, err := syscall.Getpgid(p.PID); err == nil && own != group {
			_ = syscall.Kill(p.PID, signal) // it may have ended already
		}
	}
	_ = syscall.Kill(-group, signal)
}

func widenPipe(int) {}
