package export

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/stack/proxy"
	"github.com/servebench/servebench/internal/study"
)

// An endpoint is where the app listens.
type endpoint = proxy.App

var (
	// plainSocket needs no quoting in any config, and fits a socket address.
	plainSocket = regexp.MustCompile(`^/[\w./+-]{0,101}\w$`)
	plainHost   = regexp.MustCompile(`^[\w.:-]+$`)
)

// place gives the proxy and the app their production addresses.
func (d *deployment) place(o Options) (err error) {
	via, link := d.planned.Via, d.planned.Link()
	port := "80"
	switch {
	case via.Proxy() == "":
		port = "8080" // the app does not run as root
	case strings.HasSuffix(via.Kind, "-tls"):
		port = "443"
	}
	if d.Front, err = hostPort(cmp.Or(o.Listen, port), "0.0.0.0"); err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	if address := d.planned.App.URL; address != "" {
		if via.Proxy() == "" || via.Proxy() == "go-proxy" {
			return fmt.Errorf("%w: %s was already running, and has no proxy config; try --proxied or --contender", ErrNoResult, d.result.Name)
		}
		if o.Upstream == "" {
			d.App, err = runningApp(address)
			return err
		}
	}
	protocol, unix := strings.CutSuffix(string(link), "-unix")
	d.App = endpoint{Unix: unix, FastCGI: protocol == "fcgi"}
	switch {
	case unix:
		d.App.Addr = cmp.Or(o.Upstream, "/run/"+d.Name+"/app.sock")
		if protocol += "+unix"; !plainSocket.MatchString(d.App.Addr) {
			return fmt.Errorf("--upstream: %s uses a unix socket, so give a short, plain, absolute path, not %q", d.result.Name, d.App.Addr)
		}
	case via.Proxy() == "" && link == study.HTTP:
		d.App.Addr = d.Front
	default:
		if d.App.Addr, err = hostPort(cmp.Or(o.Upstream, "9000"), "127.0.0.1"); err != nil {
			return fmt.Errorf("--upstream: %w", err)
		}
	}
	d.App.URL = protocol + "://" + d.App.Addr
	return nil
}

// hostPort reads PORT, :PORT or IP:PORT.
func hostPort(text, defaultHost string) (string, error) {
	full := text
	if port := strings.TrimPrefix(text, ":"); !strings.Contains(port, ":") {
		full = defaultHost + ":" + port
	}
	addr, err := netip.ParseAddrPort(full)
	if err != nil || addr.Port() == 0 || addr.Addr().Zone() != "" {
		return "", fmt.Errorf("%q is neither a port nor IP:PORT, such as 127.0.0.1:8080", text)
	}
	return addr.String(), nil
}

// runningApp keeps the address of a server that the lab did not start.
func runningApp(address string) (endpoint, error) {
	scheme, rest, _ := strings.Cut(address, "://")
	protocol, unix := strings.CutSuffix(strings.ToLower(scheme), "+unix")
	app := endpoint{Unix: unix, FastCGI: protocol == "fcgi", TLS: protocol == "https"}
	if unix {
		if app.Addr, _, _ = strings.Cut(rest, ":/"); plainSocket.MatchString(app.Addr) {
			return app, nil
		}
	} else if u, err := url.Parse(address); err == nil && plainHost.MatchString(u.Hostname()) {
		port := 80
		if app.TLS {
			port = 443
		}
		app.Addr, app.ServerName = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), strconv.Itoa(port))), u.Hostname()
		return app, nil
	}
	return app, fmt.Errorf("%q cannot stand in a config; give the app's address with --upstream", address)
}
