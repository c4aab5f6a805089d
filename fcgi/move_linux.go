//go:build !race && (amd64 || arm64)

package fcgi

import (
	"syscall"
	"unsafe"
)

// move sends or receives once, behind the scheduler's back.
func move(trap, fd uintptr, p []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(trap, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), syscall.MSG_DONTWAIT|syscall.MSG_NOSIGNAL, 0, 0)
	return int(n), errno
}
