package apps

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/internal/programs/program"
)

// Proxy is httputil.ReverseProxy in front of one upstream. It passes on the client's Host.
type Proxy struct {
	Upstream string // http://HOST:PORT, https://HOST:PORT or http+unix:///PATH
	// Tuned keeps Pool idle upstream connections instead of two, and reuses copy buffers.
	Tuned bool
	Pool  int
	// Idle, if set, is how long an idle upstream connection is kept.
	Idle time.Duration
}

// Handler checks the settings and returns the proxy.
func (p Proxy) Handler() (http.Handler, error) { return p.Balancer(nil) }

// Balancer is Handler for an upstream with further replicas, each HOST:PORT, which get requests in turn with it.
func (p Proxy) Balancer(replicas []string) (http.Handler, error) {
	if err := inRange("pool", p.Pool, 0, 1<<20); err != nil {
		return nil, err
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	// HTTP_PROXY in the environment would add a hop that nobody asked to measure.
	transport.Proxy = nil

	target, err := url.Parse(p.Upstream)
	if socket, ok := strings.CutPrefix(p.Upstream, "http+unix://"); ok && strings.HasPrefix(socket, "/") {
		target = &url.URL{Scheme: "http", Host: "localhost"}
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", socket)
		}
	} else if err != nil || target.Host == "" || target.Scheme != "http" && target.Scheme != "https" {
		return nil, fmt.Errorf("--upstream is %q; use http://HOST:PORT, https://HOST:PORT or http+unix:///PATH", p.Upstream)
	}

	hosts := append([]string{target.Host}, replicas...)
	var turn atomic.Uint64
	proxy := httputil.NewSingleHostReverseProxy(target)
	aim := proxy.Director                    //nolint:staticcheck // as NewSingleHostReverseProxy has it
	proxy.Director = func(r *http.Request) { //nolint:staticcheck // likewise
		for _, name := range program.Claims {
			r.Header.Del(name)
		}
		r.Header.Del("X-Forwarded-For") // ReverseProxy adds the client's address
		r.Header.Set("X-Forwarded-Proto", "http")
		r.Header.Set("X-Forwarded-Host", r.Host)
		aim(r)
		if len(replicas) > 0 {
			r.URL.Host = hosts[turn.Add(1)%uint64(len(hosts))]
		}
	}
	proxy.Transport = transport
	if p.Tuned {
		transport.MaxIdleConns, transport.MaxIdleConnsPerHost = p.Pool, p.Pool
		transport.DisableKeepAlives = p.Pool == 0
		transport.IdleConnTimeout = 0
		transport.DisableCompression = true
		proxy.BufferPool = new(bufferPool)
	}
	if p.Idle > 0 {
		transport.IdleConnTimeout = p.Idle
	}
	return proxy, nil
}

// copyBuffer is pooled by pointer, since putting a slice in a sync.Pool allocates.
type copyBuffer [32 << 10]byte

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.pool.Get().(*copyBuffer); ok {
		return buffer[:]
	}
	return new(copyBuffer)[:]
}

func (p *bufferPool) Put(b []byte) { p.pool.Put((*copyBuffer)(b)) }
