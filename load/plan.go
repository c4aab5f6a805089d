package load

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/url"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
)

// maxSocketPath is what fits in a sockaddr_un on Linux.
const maxSocketPath = 107

// plan is a checked Config with its defaults filled in and its requests encoded.
type plan struct {
	Config
	requests  []*request
	endpoints []*endpoint

	mix mix
	// position is that of the next request of a mix. All threads count on it, so that together they keep to the weights.
	position atomic.Int64
}

func newPlan(c Config) (*plan, error) {
	if err := c.checkNumbers(); err != nil {
		return nil, err
	}
	c.Connections = cmp.Or(c.Connections, DefaultConnections)
	if c.Streams == 0 || !c.HTTP2 {
		c.Streams = 1
	}
	c.Timeout = cmp.Or(c.Timeout, DefaultTimeout)
	c.Threads = min(cmp.Or(c.Threads, len(c.CPUs), min(runtime.NumCPU()/2, 8), 1), c.Connections)

	var roots *x509.CertPool
	if len(c.CAPEM) > 0 {
		if roots = x509.NewCertPool(); !roots.AppendCertsFromPEM(c.CAPEM) {
			return nil, errors.New("the CA file holds no certificate: give one in PEM form (-----BEGIN CERTIFICATE-----)")
		}
	}
	p := &plan{Config: c}
	var captured []string
	if c.Traffic != nil {
		p.mix, captured = newMix(c.Traffic.Seed, c.Targets, nil), c.Traffic.captured(len(c.Traffic.Login))
		p.seek(c.Traffic.Position)
		if err := c.checkLogin(); err != nil {
			return nil, err
		}
	}
	known := map[place]*endpoint{}
	for i, target := range c.Targets {
		r, where, err := c.newRequest(target, captured)
		if err != nil {
			if c.Traffic != nil && target.Name != "" {
				err = fmt.Errorf("route %s: %w", target.Name, err)
			} else if len(c.Targets) > 1 {
				err = fmt.Errorf("target %d: %w", i+1, err)
			}
			return nil, err
		}
		if known[where] == nil {
			known[where] = &endpoint{place: where, index: len(p.endpoints), tls: c.tlsConfig(where, roots), replicas: c.Replicas}
			p.endpoints = append(p.endpoints, known[where])
		}
		r.endpoint = known[where]
		p.requests = append(p.requests, r)
	}
	return p, nil
}

func (p *plan) seek(position int64) { p.position.Store(position + int64(p.Traffic.Part)*partLength) }

func (c Config) tlsConfig(where place, roots *x509.CertPool) *tls.Config {
	if !where.secure {
		return nil
	}
	protocol := "http/1.1"
	if c.HTTP2 {
		protocol = "h2"
	}
	return &tls.Config{
		ServerName:         cmp.Or(c.ServerName, where.host),
		RootCAs:            roots,
		InsecureSkipVerify: c.Insecure,
		NextProtos:         []string{protocol},
	}
}

// place is where a connection goes and what it speaks. Targets with the same
// place share connections.
type place struct {
	host         string
	port         int
	socket       string
	secure, fcgi bool
}

func (p place) String() string {
	return cmp.Or(p.socket, net.JoinHostPort(p.host, strconv.Itoa(p.port)))
}

// locate reads a target's URL. What it returns has the host and the path that
// the request should name, which for the unix forms are not those of the text.
func (c Config) locate(raw string) (*url.URL, place, error) {
	const forms = "start it with http://, https://, fcgi://, http+unix:// or fcgi+unix://"
	if !strings.Contains(raw, "://") {
		return nil, place{}, fmt.Errorf("URL %q has no scheme: %s", raw, forms)
	}
	u, err := url.Parse(raw)
	if err != nil {
		return nil, place{}, fmt.Errorf("bad URL %q: %w", raw, errors.Unwrap(err))
	}
	scheme, overUnix := strings.CutSuffix(u.Scheme, "+unix")
	where := place{secure: scheme == "https", fcgi: scheme == "fcgi"}
	switch {
	case scheme != "http" && !where.fcgi && (!where.secure || overUnix):
		err = fmt.Errorf("unknown scheme: %s", forms)
	case where.fcgi && c.HTTP2:
		err = errors.New("FastCGI cannot carry HTTP/2: ask for one or the other")
	case overUnix && (u.Host != "" || len(u.Path) < 2):
		err = fmt.Errorf("give the socket's absolute path, as in %s:///run/app.sock", u.Scheme)
	case overUnix:
		where.host, where.port, where.socket = "localhost", 80, u.Path
		u = &url.URL{Scheme: scheme, User: u.User, Host: "localhost", RawQuery: u.RawQuery}
	default:
		where.host = u.Hostname()
		where.port, err = portOf(u)
	}
	where.socket = cmp.Or(c.UnixSocket, where.socket)
	if err != nil {
		return nil, place{}, fmt.Errorf("bad URL %q: %w", u.Redacted(), err)
	}
	if len(where.socket) > maxSocketPath {
		return nil, place{}, fmt.Errorf("socket path %q is over %d bytes: move the socket", where.socket, maxSocketPath)
	}
	return u, where, nil
}

// portOf checks a URL's host and returns its port.
func portOf(u *url.URL) (int, error) {
	switch {
	case u.Hostname() == "":
		return 0, errors.New("it has no host: give one, such as 127.0.0.1")
	case strings.ContainsFunc(u.Host, func(r rune) bool { return r > '~' }):
		return 0, errors.New("the host is not ASCII: give its xn-- form")
	case u.Port() == "" && u.Scheme == "fcgi":
		return 0, errors.New("FastCGI has no standard port: give one, as in fcgi://127.0.0.1:9000")
	case u.Port() == "" && u.Scheme == "https":
		return 443, nil
	case u.Port() == "":
		return 80, nil
	}
	port, err := strconv.Atoi(u.Port())
	if err != nil || port < 1 || port > 65535 {
		return 0, errors.New("give a port from 1 to 65535")
	}
	return port, nil
}

// needsPortable reports whether any of the work is beyond the epoll engine.
func (p *plan) needsPortable() bool {
	for _, e := range p.endpoints {
		if e.secure {
			return true
		}
	}
	return p.Portable || p.HTTP2
}

// encoded returns a request's bytes for a connection that has served so many,
// and whether they ask the server to close it.
func (p *plan) encoded(r *request, served int) (data []byte, last bool) {
	if r.closes || served+1 == p.RequestsPerConn {
		return r.closing, true
	}
	return r.keeping, false
}
