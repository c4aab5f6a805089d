// Package process runs a contender's tiers as processes or containers of this machine, each under
// a keeper and in a private directory, and accounts for them.
package process

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/runner/process/keeper"
	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/internal/topology"
)

const loopback = "127.0.0.1"

// Options hold for every contender of a Runner.
type Options struct {
	// Self is the servebench binary. Empty means this executable.
	Self string
	// ServerCPUs are where every tier runs. Empty means all that we were allowed.
	ServerCPUs []int
	// Listen is the host of each contender's front. Empty means 127.0.0.1.
	Listen string
	// Programs replaces a tool by another, such as nginx by nginx-current.
	Programs map[string]string
	// Engine runs the images: docker or podman. Empty means the first that answers.
	Engine string
}

// Runner is a private directory and the contenders that run in it.
type Runner struct {
	dir string
	// sockets has a short, plain path. It is dir when that has one.
	sockets string
	janitor *keeper.Janitor
	options Options
	serial  atomic.Int64

	mu        sync.Mutex
	instances map[*Instance]bool
	prepared  map[string]any
	closed    bool
}

// Open makes a Runner. However this process ends, nothing of it is left.
func Open(options Options) (*Runner, error) {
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
	return &Runner{dir: dirs[0], sockets: dirs[len(dirs)-1], janitor: janitor, options: options,
		instances: map[*Instance]bool{}, prepared: map[string]any{}}, nil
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

// plainPath means the same to a shell and in every config, with or without quotes.
var plainPath = regexp.MustCompile(`^[\w./+-]+$`)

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

// newPlace makes a directory, and names a socket, that nothing else uses.
func (r *Runner) newPlace() (topology.Place, error) {
	name := strconv.Itoa(int(r.serial.Add(1)))
	at := topology.Place{Dir: filepath.Join(r.dir, name), Socket: filepath.Join(r.sockets, name+".sock")}
	return at, os.Mkdir(at.Dir, 0o700)
}

// find returns the path of a tool, or of the one that replaces it.
func (r *Runner) find(tool string) (string, error) {
	return tools.Find(cmp.Or(r.options.Programs[tool], tool))
}

// once does a piece of preparation the first time that key asks for it.
func once[T any](r *Runner, key string, prepare func() (T, error)) (T, error) {
	r.mu.Lock()
	if r.prepared[key] == nil {
		r.prepared[key] = sync.OnceValues(prepare)
	}
	result := r.prepared[key].(func() (T, error))
	r.mu.Unlock()
	return result()
}

var errClosed = errors.New("the runner is closed")

// Close stops every contender and removes the private directory.
func (r *Runner) Close() error {
	r.mu.Lock()
	if r.closed {
		r.mu.Unlock()
		return nil
	}
	r.closed = true
	var stopping sync.WaitGroup
	for instance := range r.instances {
		stopping.Go(instance.Stop)
	}
	r.mu.Unlock()
	stopping.Wait()
	return r.janitor.Close()
}
