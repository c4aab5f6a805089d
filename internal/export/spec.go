package export

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

// This file turns the measured proxy into one for production.

const (
	// leastClients is the room that a production proxy gets, however few clients the run had.
	leastClients = 2048
	// mostOpenFiles is systemd's hard limit for a service.
	mostOpenFiles = 524288
	// leastBody is the limit on a request's body, in MiB, unless the run sent a larger one.
	leastBody = 10
	// unknownIdle is under the time for which common servers keep an idle connection: gunicorn 2 s, Node and uvicorn 5 s.
	unknownIdle, longestIdle = time.Second, time.Minute
	// replayPool is the idle connections of a proxy that sends a failing GET again on each of them.
	replayPool = 4
)

var (
	version = regexp.MustCompile(`\d+\.\d+\.\d+`)
	domain  = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)*[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
	// idleFlag is gunicorn's or uvicorn's.
	idleFlag = regexp.MustCompile(`--(?:timeout-)?keep-alive[= ](\d{1,6})\b`)
)

// spec has the measured settings, with production's addresses and headroom.
func (d *deployment) spec() program.Spec {
	s := d.planned.Spec(d.Front, d.App)
	s.Production, s.Deployment = true, program.Deployment{Name: d.Name, Site: d.options.Site, Domains: d.options.Domains, AppIdle: d.appIdle()}
	s.Connections, s.OpenFiles = max(leastClients, 2*s.Connections), mostOpenFiles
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
	_, underscores := d.planned.Request.Extremes() // for a run that does not say
	s.LargestBody, s.Underscores = max(leastBody, 2*(d.group.Params.LargestBody>>20+1)), underscores || d.group.Params.Underscores
	for i, files := range s.Static {
		if inside, err := filepath.Rel(d.planned.App.Dir, files.Dir); err == nil && filepath.IsLocal(inside) {
			s.Static[i].Dir = filepath.Join("/opt", d.Name, inside) + "/"
		}
	}
	if d.result.Unpooled {
		s.Pool = 0
	}
	return s
}

// appIdle is how long a proxy may keep an idle connection and still close it first. If the app does, a request may be under way, and is lost.
func (d *deployment) appIdle() time.Duration {
	command := d.planned.App.Command
	if match := idleFlag.FindStringSubmatch(command); match != nil {
		seconds, _ := strconv.Atoi(match[1]) // it is digits
		return min(max(time.Duration(seconds/2)*time.Second, unknownIdle), longestIdle)
	}
	if strings.Contains(command, "{servebench} app hello") {
		return longestIdle
	}
	return unknownIdle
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
	s.BuildInfo = version.FindString(d.run.Versions[proxy.Name])
	d.boundReplays(&s)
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

// boundReplays keeps a pool that the run chose.
func (d *deployment) boundReplays(s *program.Spec) {
	const why = "%s sends a GET again on every idle connection while the app drops them, as a handler that crashes does, and has no limit for that. "
	switch name := d.planned.Proxy.Name; {
	case !d.planned.Proxy.Replays || s.Pool <= replayPool:
	case d.planned.Via.Settings.Pool != nil:
		d.note(why+"With the pool of %d that the run chose, one request can run %d times.", name, s.Pool, s.Pool+1)
	default:
		d.note(why+"So it keeps %d here, where the run kept %d, and reconnects more often under bursts. To see what that costs, race the via with pool: %[2]d.", name, replayPool, s.Pool)
		s.Pool = replayPool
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
