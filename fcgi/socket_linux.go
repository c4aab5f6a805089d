//go:build amd64 || arm64

package fcgi

import (
	"io"
	"net"
	"os"
	"syscall"
)

// A socket reads and writes without telling the scheduler of each system call.
// The calls never block, but a write wakes the web server, which on a shared CPU
// then runs first; the runtime would take that for a stuck call and hand the
// goroutines to another thread. Waiting and deadlines stay with package net.
type socket struct {
	raw         syscall.RawConn
	read, write transfer
}

// A transfer is the state of one direction, kept here so that a call allocates nothing.
type transfer struct {
	data  []byte
	n     int
	errno syscall.Errno
	try   func(fd uintptr) (done bool)
}

// newSocket leaves a wrapped connection alone, since it may count or encrypt its bytes.
func newSocket(conn net.Conn) io.ReadWriter {
	switch conn.(type) {
	case *net.TCPConn, *net.UnixConn:
	default:
		return conn
	}
	raw, err := conn.(syscall.Conn).SyscallConn()
	if err != nil {
		return conn
	}
	s := &socket{raw: raw}
	s.read.try = func(fd uintptr) bool { return s.read.call(syscall.SYS_RECVFROM, fd) }
	s.write.try = func(fd uintptr) bool {
		for s.write.call(syscall.SYS_SENDTO, fd) {
			if s.write.errno != 0 || s.write.n == len(s.write.data) {
				return true
			}
		}
		return false
	}
	return s
}

// call makes one system call, and returns false if the socket is not ready.
func (t *transfer) call(trap, fd uintptr) bool {
	n, errno := move(trap, fd, t.data[t.n:])
	if errno == syscall.EAGAIN {
		return false
	}
	t.errno = errno
	if errno == 0 {
		t.n += n
	}
	return true
}

func (t *transfer) run(op string, wait func(func(uintptr) bool) error, p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	t.data, t.n, t.errno = p, 0, 0
	err := wait(t.try)
	t.data = nil
	switch {
	case err != nil:
	case t.errno != 0:
		err = &net.OpError{Op: op, Err: os.NewSyscallError(op, t.errno)}
	case t.n == 0:
		err = io.EOF
	}
	return t.n, err
}

func (s *socket) Read(p []byte) (int, error) { return s.read.run("read", s.raw.Read, p) }

func (s *socket) Write(p []byte) (int, error) { return s.write.run("write", s.raw.Write, p) }
