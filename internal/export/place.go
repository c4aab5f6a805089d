package export

import (
	"cmp"
	"fmt"
	"net"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

var (
	// plainSocket needs no quoting in any config, and fits a socket address.
	plainSocket = regexp.MustCompile(`^/[\w./+-]{0,101}\w$`)
	plainHost   = regexp.MustCompile(`^[\w.:-]+$`)
	// localPort is an address of the proxy's own machine.
	localPort = regexp.MustCompile(`^(?:localhost|127\.0\.0\.1)(:\d+)$`)
)

// place gives the proxy and the app their production addresses.
func (d *deployment) place() (err error) {
	t, o, port := d.planned, d.options, "80"
	switch {
	case t.Proxy == nil:
		port = "8080" // the app does not run as root
	case t.TLS:
		port = "443"
	}
	if d.Front.Addr, err = endpoint.HostPort(cmp.Or(o.Listen, port), "0.0.0.0"); err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	d.At = topology.Place{TCP: "127.0.0.1:9000", Socket: "/run/" + d.Name + "/app.sock", Dir: "/var/lib/" + d.Name}
	if conf := t.Settings.Conf; conf != nil {
		d.listenAt(conf.Address)
	}
	switch {
	case t.App.URL != "" && (t.Proxy == nil || len(t.Proxy.Tools) == 0):
		return fmt.Errorf("%w: %s was already running, and has no proxy config; try --proxied or --contender", ErrNoResult, d.result.Name)
	case t.App.URL != "" && o.Upstream == "":
		if d.App = t.Running; !plainSocket.MatchString(d.App.Addr) && !plainHost.MatchString(d.App.Hostname()) {
			return fmt.Errorf("%q cannot stand in a config; give the app's address with --upstream", t.App.URL)
		}
		// nginx would take turns between both of its addresses, and most apps listen on one.
		if port, local := strings.CutPrefix(d.App.Addr, "localhost:"); local {
			d.App.Addr = d.loopbackFor(port)
		}
		return nil
	case t.Link().At("", "").Unix:
		if d.At.Socket = cmp.Or(o.Upstream, d.At.Socket); !plainSocket.MatchString(d.At.Socket) {
			return fmt.Errorf("--upstream: %s uses a unix socket, so give a short, plain, absolute path, not %q", d.result.Name, d.At.Socket)
		}
	case t.Proxy == nil && t.Link() == endpoint.HTTP:
		d.At.TCP = d.Front.Addr
	default:
		if d.At.TCP, err = endpoint.HostPort(cmp.Or(o.Upstream, d.At.TCP), "127.0.0.1"); err != nil {
			return fmt.Errorf("--upstream: %w", err)
		}
	}
	d.App = t.Link().At(d.At.TCP, d.At.Socket)
	return nil
}

// listenAt has the app listen where the user's own config expects it, if that is on the same machine and it may.
func (d *deployment) listenAt(address string) {
	if socket, unix := strings.CutPrefix(address, "unix:"); unix && plainSocket.MatchString(socket) && slices.Contains([]string{"/tmp", "/run/" + d.Name}, path.Dir(socket)) {
		d.At.Socket = socket
	} else if match := localPort.FindStringSubmatch(address); match != nil {
		d.At.TCP = "127.0.0.1" + match[1]
	}
}

// loopbackFor is the address at which the run reached an app on localhost.
func (d *deployment) loopbackFor(port string) string {
	for _, config := range d.result.Configs {
		if strings.Contains(config, "[::1]:"+port) {
			return "[::1]:" + port
		}
	}
	return "127.0.0.1:" + port
}

// replicas are where the app's copies listen: on its port, and on those after it.
func (d *deployment) replicas() []endpoint.Endpoint {
	all := []endpoint.Endpoint{d.App}
	for i := 1; i < d.planned.Limits.Copies(); i++ {
		all = append(all, d.planned.Link().At(net.JoinHostPort(d.App.IP(), strconv.Itoa(d.App.Port()+i)), ""))
	}
	return all
}

// unitName is that of a replica, counted from 0.
func (d *deployment) unitName(replica int) string {
	if replica == 0 {
		return d.Name
	}
	return fmt.Sprint(d.Name, "-", replica+1)
}
