package serve

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// defaultMode lets a proxy under any user connect, as a loopback port would.
const defaultMode fs.FileMode = 0o666

// firstInheritedFD is where systemd puts the sockets that it passes.
const firstInheritedFD = 3

// Listen returns the listener that [Run] would serve on, with the address from
// [AddressFromEnv]. It is for apps that bring their own server.
func Listen() (net.Listener, Address, error) {
	addr, err := AddressFromEnv()
	if err != nil {
		return nil, addr, err
	}
	if activated() {
		l, err := inherit()
		if err != nil {
			return nil, addr, err
		}
		addr.Network, addr.Addr = l.Addr().Network(), l.Addr().String()
		return l, addr, nil
	}
	mode := defaultMode
	if s := strings.TrimSpace(os.Getenv("LISTEN_MODE")); s != "" {
		bits, err := strconv.ParseUint(s, 8, 9)
		if err != nil {
			return nil, addr, fmt.Errorf("LISTEN_MODE: %q is not a file mode; use octal, as in 0660", s)
		}
		mode = fs.FileMode(bits)
	}
	l, err := addr.Listen(mode)
	return l, addr, err
}

// Listen opens the address. A unix socket gets the given mode. It replaces a
// socket that a dead process left behind, but never a live one or another kind
// of file.
func (a Address) Listen(mode fs.FileMode) (net.Listener, error) {
	if a.Network != "unix" {
		return net.Listen(a.Network, a.Addr)
	}
	if limit := len(syscall.RawSockaddrUnix{}.Path) - 1; len(a.Addr) > limit {
		return nil, fmt.Errorf("the socket path %s has %d bytes and the system allows %d; choose a shorter one", a.Addr, len(a.Addr), limit)
	}
	if err := removeStale(a.Addr); err != nil {
		return nil, err
	}
	l, err := net.Listen("unix", a.Addr)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(a.Addr, mode); err != nil {
		return nil, errors.Join(err, l.Close())
	}
	return l, nil
}

func removeStale(path string) error {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case info.Mode().Type() != fs.ModeSocket:
		return fmt.Errorf("%s exists and is not a socket; move it or choose another path", path)
	}
	// Only a refusal proves that nobody listens: a full backlog fails in another way.
	conn, err := net.DialTimeout("unix", path, time.Second)
	if errors.Is(err, syscall.ECONNREFUSED) {
		return os.Remove(path)
	}
	if err != nil {
		return fmt.Errorf("%s may be in use (%w); stop its server or choose another path", path, err)
	}
	_ = conn.Close()
	return fmt.Errorf("%s is in use by a running server; stop it or choose another path", path)
}

// activated reports whether systemd passed sockets to this very process.
func activated() bool {
	return os.Getenv("LISTEN_FDS") != "" && os.Getenv("LISTEN_PID") == strconv.Itoa(os.Getpid())
}

func inherit() (net.Listener, error) {
	if n := os.Getenv("LISTEN_FDS"); n != "1" {
		return nil, fmt.Errorf("LISTEN_FDS is %q, and one socket is needed; keep one ListenStream in the socket unit", n)
	}
	// The descriptor is about to close, so nothing may try to take it again.
	for _, name := range []string{"LISTEN_PID", "LISTEN_FDS", "LISTEN_FDNAMES"} {
		_ = os.Unsetenv(name)
	}
	file := os.NewFile(firstInheritedFD, "inherited socket")
	defer func() { _ = file.Close() }()
	l, err := net.FileListener(file)
	if err != nil {
		return nil, fmt.Errorf("the inherited socket is unusable (%w); it needs ListenStream and Accept=no", err)
	}
	return l, nil
}
