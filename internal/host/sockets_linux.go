package host

import (
	"bufio"
	"errors"
	"io/fs"
	"net"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// tcpSocket is a line of /proc/net/tcp.
type tcpSocket struct {
	local, remote, state int
	timer                time.Duration
	inode, address       string
}

// afterColon reads the hexadecimal number that ends a field.
func afterColon(text string) int {
	n, _ := strconv.ParseInt(text[strings.LastIndexByte(text, ':')+1:], 16, 64)
	return int(n)
}

// eachTCP visits the IPv4 table and then the IPv6 one, each until visit returns false.
func eachTCP(visit func(tcpSocket) bool) (ok bool) { return eachTCPIn("/proc/net", visit) }

func eachTCPIn(dir string, visit func(tcpSocket) bool) (ok bool) {
	for _, path := range []string{dir + "/tcp", dir + "/tcp6"} {
		file, err := os.Open(path)
		if err != nil {
			continue
		}
		ok = true
		lines := bufio.NewScanner(file)
		for lines.Scan(); lines.Scan(); {
			f := strings.Fields(lines.Text())
			if len(f) > 9 && !visit(tcpSocket{afterColon(f[1]), afterColon(f[2]), afterColon(f[3]), time.Duration(afterColon(f[5])) * tick, f[9], f[1]}) {
				break
			}
		}
		file.Close()
	}
	return ok
}

// Listeners lists the TCP listeners of this network namespace, and marks those
// that the processes hold. It is not ok when that cannot be seen.
func Listeners(processes []Process) (listeners []Listener, ok bool) {
	var sockets []tcpSocket
	ok = eachTCP(func(s tcpSocket) bool {
		if s.state == unix.BPF_TCP_LISTEN {
			sockets = append(sockets, s)
		}
		// Listeners come first, and the rest can be tens of thousands of lines.
		return s.state == unix.BPF_TCP_LISTEN
	})
	held := map[string]bool{}
	for _, p := range processes {
		fds, err := listNumbered(procPath(p.PID, "fd"))
		ok = ok && !errors.Is(err, fs.ErrPermission)
		for _, fd := range fds {
			target, err := os.Readlink(procPath(p.PID, "fd/"+strconv.Itoa(fd)))
			ok = ok && !errors.Is(err, fs.ErrPermission)
			held[target] = true
		}
	}
	for _, s := range sockets {
		listeners = append(listeners, Listener{s.local, held["socket:["+s.inode+"]"]})
	}
	return listeners, ok
}

// loopbackAddress matches 127.0.0.0/8, also within IPv6, and ::1, as the table has them on a little-endian machine.
var loopbackAddress = regexp.MustCompile(`^((0{16}FFFF0000)?[0-9A-F]{6}7F|0{24}01000000):`)

// PortsOf lists those in the network namespace of a process.
func PortsOf(pid int) (ports Ports) {
	eachTCPIn(procPath(pid, "net"), func(s tcpSocket) bool {
		switch {
		case s.state != unix.BPF_TCP_LISTEN:
			return false
		case loopbackAddress.MatchString(s.address):
			ports.Loopback = append(ports.Loopback, s.local)
		default:
			ports.Public = append(ports.Public, s.local)
		}
		return true
	})
	return ports
}

// ListenerOf returns the process that made the listener behind conn, if it still runs.
func ListenerOf(conn *net.UnixConn) (pid int, ok bool) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return 0, false
	}
	err = raw.Control(func(fd uintptr) {
		if peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			pid = int(peer.Pid)
			_, ok = readProcess(pid)
		}
	})
	return pid, ok && err == nil
}

// PeersOf lists the connections to a local TCP port, with those that closed in the last minute.
func PeersOf(port int) (Peers, bool) {
	peers := Peers{}
	ok := eachTCP(func(s tcpSocket) bool {
		source := s.remote
		if s.remote == port {
			source = s.local
		} else if s.local != port || s.state == unix.BPF_TCP_LISTEN {
			return true
		}
		var expires time.Time
		if s.state == unix.BPF_TCP_TIME_WAIT {
			expires = time.Now().Add(s.timer)
		}
		if _, known := peers[source]; !known || expires.IsZero() {
			peers[source] = expires
		}
		return true
	})
	return peers, ok
}
