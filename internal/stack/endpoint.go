package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/stack/proxy"
)

// endpoint is where a tier listens.
type endpoint struct {
	// scheme is http, https or fcgi.
	scheme string
	unix   bool
	// addr is HOST:PORT, or the socket's path.
	addr string
	// authority is as a URL that the user gave spells it, if there was one.
	authority string
}

func (e endpoint) String() string {
	if e.unix {
		return e.scheme + "+unix://" + e.addr
	}
	return e.scheme + "://" + cmp.Or(e.authority, e.addr)
}

func (e endpoint) port() int {
	_, text, _ := net.SplitHostPort(e.addr)
	port, _ := strconv.Atoi(text)
	return port
}

func (e endpoint) dial(ctx context.Context, timeout time.Duration) (net.Conn, error) {
	network := "tcp"
	if e.unix {
		network = "unix"
	}
	return (&net.Dialer{Timeout: timeout}).DialContext(ctx, network, e.addr)
}

// parseEndpoint reads an app's URL, and drops its path.
func parseEndpoint(text string) (endpoint, error) {
	scheme, rest, _ := strings.Cut(text, "://")
	scheme, unix := strings.CutSuffix(strings.ToLower(scheme), "+unix")
	if unix && strings.HasPrefix(rest, "/") && (scheme == "http" || scheme == "fcgi") {
		return endpoint{scheme: scheme, unix: true, addr: rest}, nil
	}
	port, known := map[string]string{"http": "80", "https": "443", "fcgi": "9000"}[scheme]
	u, err := url.Parse(text)
	if err != nil || !known || unix || u.Hostname() == "" {
		return endpoint{}, errors.New("the app's URL must be http://HOST, https://HOST, fcgi://HOST:PORT, http+unix:///PATH or fcgi+unix:///PATH")
	}
	e := endpoint{scheme: scheme, addr: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port)), authority: u.Host}
	if u.User != nil {
		e.authority = u.User.String() + "@" + u.Host
	}
	return e, nil
}

// credentials returns the "user:password@" of a URL that the user gave, or "".
func (e endpoint) credentials() string {
	return e.authority[:strings.LastIndexByte(e.authority, '@')+1]
}

// forProxy describes the app to a proxy. One that was given by URL expects its
// own name as Host, unless the requests carry a Host of the user's choosing.
func (e endpoint) forProxy(header []string) proxy.App {
	name := strings.TrimPrefix(e.authority, e.credentials())
	e.authority = name
	app := proxy.App{URL: e.String(), Addr: e.addr, Unix: e.unix, FastCGI: e.scheme == "fcgi", TLS: e.scheme == "https",
		Host: name, ServerName: (&url.URL{Host: name}).Hostname()}
	for _, line := range header {
		if key, _, _ := strings.Cut(line, ":"); strings.EqualFold(strings.TrimSpace(key), "Host") {
			app.Host = ""
		}
	}
	return app
}

// reserved has the ports that this process has handed out.
var reserved sync.Map

// reservePort finds a free port that stays ours until release. It lies below
// the source ports, or the generator might take it before the server has.
func reservePort() (port int, release func(), err error) {
	const low, high, enough = 10_000, 32_000, 1000
	top, _ := host.EphemeralPorts()
	if top = min(top, high); top < low+enough {
		top = high
	}
	for range 200 {
		port = low + rand.IntN(top-low)
		if release, err = claim(port); err != nil {
			continue
		}
		if err = tryPort(port); err == nil {
			return port, release, nil
		}
		release()
	}
	return 0, nil, fmt.Errorf("no free port from %d to %d: %w", low, top, err)
}

// claim keeps a port from the rest of this process and, on Linux, from any other
// servebench: an abstract socket is a lock that has the same scope as a port.
func claim(port int) (release func(), err error) {
	if runtime.GOOS == "linux" {
		lock, err := net.ListenPacket("unixgram", "@servebench-port-"+strconv.Itoa(port))
		if err != nil {
			return nil, err
		}
		return func() { lock.Close() }, nil
	}
	if _, taken := reserved.LoadOrStore(port, true); taken {
		return nil, syscall.EADDRINUSE
	}
	return func() { reserved.Delete(port) }, nil
}

// tryPort binds as the plainest server would: on every address, and without
// SO_REUSEADDR. It holds off forks, whose copy of the socket would keep the port.
func tryPort(port int) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	var address syscall.Sockaddr = &syscall.SockaddrInet6{Port: port}
	fd, err := syscall.Socket(syscall.AF_INET6, syscall.SOCK_STREAM, 0)
	if err == nil {
		_ = syscall.SetsockoptInt(fd, syscall.IPPROTO_IPV6, syscall.IPV6_V6ONLY, 0) // off is the usual default
	} else {
		address = &syscall.SockaddrInet4{Port: port}
		if fd, err = syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0); err != nil {
			return err
		}
	}
	return errors.Join(syscall.Bind(fd, address), syscall.Close(fd))
}
