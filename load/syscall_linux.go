package load

import (
	"net"
	"net/netip"
	"runtime"
	"strconv"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The calls here never block, so they skip the Go scheduler. recvfrom and
// sendto also skip the file layer that read and write pass through.

func receive(fd int, buffer []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(unix.SYS_RECVFROM,
		uintptr(fd), uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), 0, 0, 0)
	return int(n), errno
}

func transmit(fd int, data []byte) (int, syscall.Errno) {
	n, _, errno := syscall.RawSyscall6(unix.SYS_SENDTO,
		uintptr(fd), uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)), unix.MSG_NOSIGNAL, 0, 0)
	return int(n), errno
}

// epollWait is the exception: it may block. With hold set it keeps the
// processor meanwhile. Giving it up and winning it back wakes the runtime's
// monitor thread, which under load costs more than the requests do. The runtime
// can still take it, by a signal that ends the wait with EINTR.
func epollWait(epoll int, events []unix.EpollEvent, milliseconds int, hold bool) (int, syscall.Errno) {
	var n uintptr
	var errno syscall.Errno
	if hold {
		n, _, errno = syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT,
			uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), uintptr(milliseconds), 0, 0)
	} else {
		n, _, errno = syscall.Syscall6(unix.SYS_EPOLL_PWAIT,
			uintptr(epoll), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), uintptr(milliseconds), 0, 0)
	}
	if errno != 0 {
		return 0, errno
	}
	return int(n), 0
}

// setTimer makes a timerfd fire once. Unlike a timeout of epoll, it is neither
// rounded to milliseconds nor given slack.
func setTimer(timer int, after time.Duration) syscall.Errno {
	spec := unix.ItimerSpec{Value: unix.NsecToTimespec(int64(max(after, 1)))}
	_, _, errno := syscall.RawSyscall6(unix.SYS_TIMERFD_SETTIME, uintptr(timer), 0, uintptr(unsafe.Pointer(&spec)), 0, 0, 0)
	return errno
}

func closeSocket(fd int) { _, _, _ = syscall.RawSyscall(unix.SYS_CLOSE, uintptr(fd), 0, 0) }

// sockaddr is an address in the kernel's form.
type sockaddr struct {
	raw  unix.RawSockaddrAny
	size uintptr
}

func unixSockaddr(path string) (a sockaddr) {
	raw := (*unix.RawSockaddrUnix)(unsafe.Pointer(&a.raw))
	raw.Family = unix.AF_UNIX
	name := unsafe.Slice((*byte)(unsafe.Pointer(&raw.Path)), len(raw.Path))
	a.size = unsafe.Offsetof(raw.Path) + uintptr(copy(name, path))
	if name[0] == '@' { // the abstract namespace
		name[0] = 0
	}
	return a
}

func inetSockaddr(address netip.AddrPort) (a sockaddr) {
	port := [2]byte{byte(address.Port() >> 8), byte(address.Port())}
	networkOrder := *(*uint16)(unsafe.Pointer(&port))
	ip := address.Addr()
	if ip.Is4() {
		*(*unix.RawSockaddrInet4)(unsafe.Pointer(&a.raw)) = unix.RawSockaddrInet4{Family: unix.AF_INET, Port: networkOrder, Addr: ip.As4()}
		a.size = unix.SizeofSockaddrInet4
		return a
	}
	zone, err := strconv.Atoi(ip.Zone())
	if err != nil && ip.Zone() != "" {
		if device, err := net.InterfaceByName(ip.Zone()); err == nil {
			zone = device.Index
		}
	}
	*(*unix.RawSockaddrInet6)(unsafe.Pointer(&a.raw)) = unix.RawSockaddrInet6{
		Family: unix.AF_INET6, Port: networkOrder, Addr: ip.As16(), Scope_id: uint32(zone),
	}
	a.size = unix.SizeofSockaddrInet6
	return a
}

// startConnect returns a non-blocking socket that is connected or connecting.
func startConnect(to *sockaddr) (int, syscall.Errno) {
	family := to.raw.Addr.Family
	fd, _, errno := syscall.RawSyscall(unix.SYS_SOCKET, uintptr(family), unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if errno != 0 {
		return -1, errno
	}
	if family != unix.AF_UNIX {
		on := int32(1)
		_, _, _ = syscall.RawSyscall6(unix.SYS_SETSOCKOPT, fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, uintptr(unsafe.Pointer(&on)), unsafe.Sizeof(on), 0)
	}
	_, _, errno = syscall.RawSyscall(unix.SYS_CONNECT, fd, uintptr(unsafe.Pointer(&to.raw)), to.size)
	if errno != 0 && errno != unix.EINPROGRESS {
		closeSocket(int(fd))
		return -1, errno
	}
	return int(fd), 0
}

// unacknowledged reports whether a socket holds bytes that its peer never took.
func unacknowledged(fd int) bool {
	n, err := unix.IoctlGetInt(fd, unix.SIOCOUTQ)
	return err == nil && n > 0
}

// pinThread moves the calling thread to one CPU and returns how to undo that.
func pinThread(cpu int) (undo func(), err error) {
	var before, only unix.CPUSet
	if err := unix.SchedGetaffinity(0, &before); err != nil {
		return nil, err
	}
	only.Set(cpu)
	if err := unix.SchedSetaffinity(0, &only); err != nil {
		return nil, err
	}
	return func() { _ = unix.SchedSetaffinity(0, &before) }, nil
}

// usableCPUs heeds a change of affinity, which runtime.NumCPU does not.
func usableCPUs() int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(0, &set) != nil {
		return runtime.NumCPU()
	}
	return set.Count()
}
