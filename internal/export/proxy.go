package export

import (
	"cmp"
	"fmt"
	"regexp"

	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

const (
	// leastClients is the room that a production proxy gets, however few clients the run had.
	leastClients = 2048
	// mostOpenFiles is systemd's hard limit for a service.
	mostOpenFiles = 524288
)

var (
	// plainSocket needs no quoting in any config, and fits a socket address.
	plainSocket = regexp.MustCompile(`^/[\w./+-]{0,101}\w$`)
	plainHost   = regexp.MustCompile(`^[\w.:-]+$`)
	version     = regexp.MustCompile(`\d+\.\d+\.\d+`)
)

// place gives the proxy and the app their production addresses.
func (d *deployment) place(o Options) (err error) {
	t, port := d.planned, "80"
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
	switch {
	case t.App.URL != "" && (t.Proxy == nil || len(t.Proxy.Tools) == 0):
		return fmt.Errorf("%w: %s was already running, and has no proxy config; try --proxied or --contender", ErrNoResult, d.result.Name)
	case t.App.URL != "" && o.Upstream == "":
		if d.App = t.Running; !plainSocket.MatchString(d.App.Addr) && !plainHost.MatchString(d.App.Hostname()) {
			return fmt.Errorf("%q cannot stand in a config; give the app's address with --upstream", t.App.URL)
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

// spec has the measured settings, with production's addresses and headroom. Its clients bring their own Host.
func (d *deployment) spec() program.Spec {
	s := d.planned.Spec(d.Front, d.App)
	s.Production, s.Name, s.Host = true, d.Name, ""
	s.Connections, s.OpenFiles = max(leastClients, 2*s.Connections), mostOpenFiles
	if d.planned.TLS {
		s.Certificate, s.Key = "/etc/ssl/"+d.Name+"/fullchain.pem", "/etc/ssl/"+d.Name+"/privkey.pem"
	}
	return s
}

func (d *deployment) addProxy() error {
	proxy, s := d.planned.Proxy, d.spec()
	if proxy == nil {
		return nil
	}
	s.Version = version.FindString(d.run.Versions[proxy.Name])
	plan, err := proxy.Plan(s)
	d.out.Notes = append(d.out.Notes, plan.Notes...)
	if plan.Config != "" {
		d.add(File{Name: plan.ConfigName, Install: plan.Install, Text: plan.Config})
		d.Steps = append(d.Steps, plan.Apply)
	}
	return err
}
