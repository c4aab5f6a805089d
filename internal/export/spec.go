package export

import (
	"fmt"
	"maps"
	"net/netip"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

// This file turns the measured proxy into one for production.

// mostOpenFiles is systemd's hard limit for a service.
const mostOpenFiles = 524288

var domain = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)*[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// spec has the measured settings, with production's addresses and headroom.
func (d *deployment) spec() program.Spec {
	s := d.planned.ProductionSpec(d.Front, d.App)
	s.Name, s.Site, s.Domains, s.OpenFiles = d.Name, d.options.Site, d.options.Domains, mostOpenFiles
	s.Replicas = d.replicas()[1:]
	// Clients that come by the site's name bring the Host that the app is for.
	if len(s.Domains) > 0 {
		s.Host = ""
	}
	s.IPv6 = !strings.ContainsAny(d.options.Listen, ".[")
	if d.planned.TLS {
		s.Certificate, s.Key = "/etc/ssl/"+d.Name+"/fullchain.pem", "/etc/ssl/"+d.Name+"/privkey.pem"
	}
	if d.planned.TLS && d.Front.Port() == 443 {
		s.Redirect = strings.TrimSuffix(d.Front.Addr, "443") + "80"
	}
	// A saved plan lacks its traffic and a long body.
	s.LargestBody, s.Underscores = topology.BodyLimit(d.group.Params.LargestBody), s.Underscores || d.group.Params.Underscores
	for i, files := range s.Static {
		s.Static[i].Dir = strings.TrimSuffix(d.deployed(files.Dir), "/") + "/"
	}
	if launch := d.planned.App.Recipe; launch != nil {
		s.Params = maps.Clone(s.Params)
		for name, value := range s.Params {
			if launch.Params[name] == value {
				s.Params[name] = d.deployed(value)
			}
		}
	}
	if d.result.Unpooled {
		s.Pool = 0
	}
	return s
}

// deployed is where a path in the app's directory will be. Any other stays.
func (d *deployment) deployed(path string) string {
	if inside, err := filepath.Rel(d.planned.App.Dir, path); err == nil && filepath.IsLocal(inside) {
		return filepath.Join("/opt", d.Name, inside)
	}
	return path
}

// checkOptions refuses what this contender has no use for.
func (d *deployment) checkOptions() error {
	o, t := d.options, d.planned
	for _, name := range o.Domains {
		if !domain.MatchString(name) || len(name) > 253 {
			return fmt.Errorf("--domain: %.80q is not a host name; give one such as shop.example.com, in its xn-- form if it has one", name)
		}
	}
	configured := t.Proxy != nil && len(t.Proxy.Tools) > 0 && t.Settings.Conf == nil
	switch {
	case t.Limits.Copies() > 1 && (!configured || t.Link().At("", "").Unix || t.App.Recipe != nil && len(t.App.Recipe.Files) > 0):
		return fmt.Errorf("replicas are exported behind a proxy with a config, over TCP, and where they need no files of their own, which %s is not; give --format kubernetes, or another --contender", d.result.Name)
	case o.Site && (!configured || !t.Proxy.Sites):
		return fmt.Errorf("--site is for a config of nginx, which %s does not get; choose another with --contender, or leave --site out", d.result.Name)
	case len(o.Domains) > 0 && (!configured || t.Settings.Template != ""):
		return fmt.Errorf("%s has no config of ours to put a domain in; choose another with --contender, or leave --domain out", d.result.Name)
	}
	return nil
}

func (d *deployment) addProxy() error {
	proxy, s := d.planned.Proxy, d.spec()
	if proxy == nil {
		return nil
	}
	s.BuildInfo = program.VersionNumber.FindString(d.run.Versions[proxy.Name])
	d.noteReplays(s)
	plan, err := proxy.Plan(s)
	if plan.Config != "" {
		d.noteFront(s)
		d.add(File{Name: plan.ConfigName, Install: plan.Install, Text: plan.Config})
	}
	if plan.Apply != "" {
		d.Steps = append(d.Steps, plan.Apply)
	}
	d.out.Notes = append(d.out.Notes, plan.Notes...)
	return err
}

func (d *deployment) noteReplays(s program.Spec) {
	const why = "%s sends a GET again on every idle connection while the app drops them, as a handler that crashes does, and has no limit for that. "
	name, raced := d.planned.Proxy.Name, d.planned.Spec(d.Front, d.App).Pool
	switch {
	case !d.planned.Proxy.Replays || raced <= topology.ReplayPool || s.Pool == 0:
	case d.planned.Via.Settings.Pool != nil:
		d.note(why+"With the pool of %d that the run chose, one request can run %d times.", name, s.Pool, s.Pool+1)
	default:
		d.note(why+"So it keeps %d here, where a race keeps %d, and reconnects more often under bursts. To see what that costs, race the via with pool: %[2]d.", name, s.Pool, raced)
	}
}

func (d *deployment) noteFront(s program.Spec) {
	if s.TLS() {
		d.note("Put your certificate in %s and its key in %s, where the proxy can read them. It does not start without them.", s.Certificate, s.Key)
	} else if s.HTTP2 {
		d.note("The run spoke HTTP/2 without TLS, which no browser does. An nginx before 1.25.1 then takes no HTTP/1.1 on that port.")
	}
	if link := d.planned.Link(); link.CGI() {
		d.note("A WebSocket cannot pass over %s. An app that has one needs an HTTP link.", map[bool]string{true: "FastCGI", false: string(endpoint.UWSGI)}[link.FastCGI()])
	}
	if s.App.FastCGI() && s.Pool > 0 && !d.goApp() {
		d.note("Each worker keeps up to %d FastCGI connections. If the app gives each a process, as php-fpm does, it needs more than all of those; else race the via with pool: 0.", s.Pool)
	}
	if _, err := netip.ParseAddr(s.App.IP()); err != nil && !s.App.Unix {
		d.note("nginx and HAProxy look %s up only when they start or reload, and do not turn from one of its addresses to another. If those change, give --upstream a fixed one.", s.App.IP())
	}
	if s.Host != "" {
		d.note("The app gets the Host %s, as in the run. To pass the client's on, name the site with --domain.", s.Host)
	}
	for _, files := range s.Static {
		d.note("Put the files for %s in %s, where the proxy's user can read them.", files.Prefix, files.Dir)
	}
	if params := d.paramText(); homePath.MatchString(params) || tempPath.MatchString(params) {
		d.note("A param names a temporary or home directory. The app's user must be able to enter it, or else move the script and change the param.")
	}
}
