// Package stack starts and stops contenders: an app, the proxy in front of it
// and the services behind it, each a tier whose processes it accounts for. It
// may import study, host, tools and load. Its folders write the configs.
package stack

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/stack/keeper"
)

const loopback = "127.0.0.1"

// Options hold for every contender of a Stack.
type Options struct {
	// Self is the servebench binary. Empty means this executable.
	Self string
	// ServerCPUs are where every tier runs. Empty means all that we were allowed.
	ServerCPUs []int
	// Connections is how many clients the proxies are sized for. 0 means 100.
	Connections int
	// Listen is the host of each contender's front. Empty means 127.0.0.1.
	Listen string
	// ReadyHeader has the "Name: value" lines that requests will carry.
	ReadyHeader []string
	// Programs replaces a tool by another, such as nginx by nginx-current.
	Programs map[string]string
}

// Stack is a private directory and the contenders that run in it.
type Stack struct {
	dir string
	// sockets has a short, plain path. It is dir when that has one.
	sockets string
	janitor *keeper.Janitor

	mu        sync.Mutex
	options   Options
	instances map[*Instance]bool
	prepared  map[string]func() (string, error)
	serial    int
	closed    bool
}

// Open makes a Stack. However this process ends, nothing of it is left.
func Open(options Options) (*Stack, error) {
	if err := options.complete(); err != nil {
		return nil, err
	}
	dirs, err := privateDirs()
	if err != nil {
		return nil, err
	}
	janitor, err := keeper.NewJanitor(options.Self, dirs...)
	if err != nil {
		for _, dir := range dirs {
			os.Remove(dir)
		}
		return nil, err
	}
	return &Stack{dir: dirs[0], sockets: dirs[len(dirs)-1], janitor: janitor, options: options,
		instances: map[*Instance]bool{}, prepared: map[string]func() (string, error){}}, nil
}

func (o *Options) complete() (err error) {
	if o.Self == "" {
		o.Self, err = os.Executable()
	} else {
		o.Self, err = filepath.Abs(o.Self)
	}
	if err != nil {
		return fmt.Errorf("finding the servebench binary: %w", err)
	}
	if len(o.ServerCPUs) == 0 {
		o.ServerCPUs = host.AllowedCPUs()
	}
	// Binding turns a name into one address, and proves that it is this machine's.
	probe, err := net.Listen("tcp", net.JoinHostPort(strings.Trim(cmp.Or(o.Listen, loopback), "[]"), "0"))
	if err != nil {
		return fmt.Errorf("servers cannot listen on %s: %w; name an address of this machine", cmp.Or(o.Listen, loopback), err)
	}
	if o.Listen != "0.0.0.0" { // Go reports it as [::]
		o.Listen = probe.Addr().(*net.TCPAddr).IP.String()
	}
	return probe.Close()
}

// privateDirs makes a directory under TMPDIR, and a second one for sockets if
// the first has a path that is too long for them or that configs would trip on.
func privateDirs() ([]string, error) {
	// A socket's path may have 103 bytes on macOS and 107 on Linux; this leaves room for its name.
	const longest = 80
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp(temp, keeper.DirPrefix)
	if err != nil {
		return nil, fmt.Errorf("making a private directory: %w; set TMPDIR to a directory that you can write", err)
	}
	if len(dir) <= longest && plainPath.MatchString(dir) {
		return []string{dir}, nil
	}
	for _, short := range []string{"/tmp", "/var/tmp", "/dev/shm"} {
		if sockets, err := os.MkdirTemp(short, keeper.DirPrefix); err == nil {
			return []string{dir, sockets}, nil
		}
	}
	os.Remove(dir)
	return nil, fmt.Errorf("%s cannot hold unix sockets and /tmp is not writable; set TMPDIR to a short path without spaces", temp)
}

// SetConnections changes Options.Connections for the contenders started from now on.
func (s *Stack) SetConnections(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options.Connections = n
}

// SetReadyHeader changes Options.ReadyHeader for the contenders started from now on.
func (s *Stack) SetReadyHeader(lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.options.ReadyHeader = lines
}

func (s *Stack) currentOptions() Options {
	s.mu.Lock()
	defer s.mu.Unlock()
	options := s.options
	options.Connections = cmp.Or(options.Connections, defaultConnections)
	return options
}

// place is a directory and a socket path that nothing else uses.
type place struct{ dir, socket string }

func (s *Stack) newPlace() (place, error) {
	s.mu.Lock()
	s.serial++
	name := strconv.Itoa(s.serial)
	s.mu.Unlock()
	p := place{filepath.Join(s.dir, name), filepath.Join(s.sockets, name+".sock")}
	return p, os.Mkdir(p.dir, 0o700)
}

func (p place) remove() {
	os.RemoveAll(p.dir)
	os.Remove(p.socket)
}

// once does a piece of preparation the first time that key asks for it.
func (s *Stack) once(key string, prepare func() (string, error)) (string, error) {
	s.mu.Lock()
	if s.prepared[key] == nil {
		s.prepared[key] = sync.OnceValues(prepare)
	}
	result := s.prepared[key]
	s.mu.Unlock()
	return result()
}

var errClosed = errors.New("the stack is closed")

// Close stops every contender and removes the private directory.
func (s *Stack) Close() error {
	s.mu.Lock()
	if s.closed {
		s.mu.Unlock()
		return nil
	}
	s.closed = true
	var stopping sync.WaitGroup
	for instance := range s.instances {
		stopping.Go(instance.Stop)
	}
	s.mu.Unlock()
	stopping.Wait()
	return s.janitor.Close()
}
