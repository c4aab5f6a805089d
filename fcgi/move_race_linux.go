//go:build race && (amd64 || arm64)

package fcgi

import (
	"errors"
	"syscall"
)

// move uses the calls that tell the race detector of the bytes that the kernel
// touches, and that a write comes before its read.
func move(trap, fd uintptr, p []byte) (int, syscall.Errno) {
	call := syscall.Read
	if trap == syscall.SYS_SENDTO {
		call = syscall.Write
	}
	n, err := call(int(fd), p)
	errno, _ := errors.AsType[syscall.Errno](err)
	return n, errno
}
