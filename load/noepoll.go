//go:build !linux

package load

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"
)

const haveEpoll = false

func newLoops(*plan) ([]worker, error) { return nil, errors.ErrUnsupported }

// unacknowledged reports whether a socket holds bytes that its peer never took.
func unacknowledged(fd int) bool {
	const darwinNWrite = 0x1024 // SO_NWRITE
	if runtime.GOOS != "darwin" {
		return false
	}
	n, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, darwinNWrite)
	return err == nil && n > 0
}

func usableCPUs() int { return runtime.NumCPU() }
