// Package topology works out, once and without I/O, what a contender is made of.
// What starts it, exports it, tunes it or describes it reads the result.
package topology

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/programs"
	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology/endpoint"
	"github.com/servebench/servebench/load"
)

// Names of tiers. Any other service's tier has the service's name.
const (
	ProxyTier    = "proxy"
	AppTier      = "app"
	DatabaseTier = "database"
)

const (
	// usualConnections sizes a proxy where the load is not known yet.
	usualConnections = 100
	// leastPool leaves room for a burst where the clients are few.
	leastPool = 32
)

// Load is what a contender is sized for. A zero field takes a usual value.
type Load struct {
	// Connections is how many clients there will be, and Cores how many CPUs the servers have.
	Connections, Cores int
	Request            study.Request
	Staging
}

// Staging says how a contender is run for a drill. The zero value is for a race.
type Staging struct {
	// Deployed runs it as its export would. Tapped passes what the proxy sends the app through a relay.
	Deployed, Tapped bool
}

// Topology is a contender under a load, with every default filled in.
type Topology struct {
	study.Contender
	Load
	// Tiers are from the front to the back. The app has one even if it runs already.
	Tiers []Tier
	// Running is where the app listens, if it was given by URL.
	Running endpoint.Endpoint
	// Proxy is nil if there is none. TLS says that it ends TLS, and HTTP2 that the generator speaks that.
	Proxy      *program.Proxy
	TLS, HTTP2 bool
	// Settings are the proxy's. Those that the via does not take stay unset.
	Settings study.Settings
	// Tools are the programs without which the contender is skipped.
	Tools []string
}

// Tier is one program on the way of a request.
type Tier struct {
	Name, Program string
	// Link is how the tier is reached: a link, https, a service's protocol, or tcp.
	Link string
	// A service's tier has the Service, and its Kind unless it is the user's command.
	Service *study.Service
	Kind    *program.Service
}

// Resolve takes a contender that has been validated.
func Resolve(c study.Contender, under Load) Topology {
	t := Topology{Contender: c, Load: under, Tools: slices.Clone(c.App.Requires)}
	t.Running, _ = endpoint.Parse(c.App.URL) // most apps have none
	t.Connections, t.Cores = cmp.Or(under.Connections, usualConnections), max(1, under.Cores)
	t.Request.Path = cmp.Or(t.Request.Path, t.Running.Path)
	if launch := c.App.Recipe; launch != nil && len(launch.Params) > 0 && c.Via.Kind != study.OwnConf {
		t.Request.Params = maps.Clone(launch.Params)
		maps.Copy(t.Request.Params, c.Via.Settings.Params)
		maps.Copy(t.Request.Params, under.Request.Params)
	}
	if !c.Link().CGI() {
		t.Request.Params = nil
	}
	conf := cmp.Or(c.Via.Settings.Conf, &program.Conf{})
	t.HTTP2 = t.Request.HTTP2 || c.Via.Settings.HTTP2 || conf.HTTP2
	if via, proxy := programs.Via(c.Via.Kind); proxy != nil {
		t.Proxy, t.TLS = proxy, via.TLS || c.Via.Settings.TLS || conf.TLS
		t.Tiers = append(t.Tiers, Tier{Name: ProxyTier, Program: proxy.Name, Link: linkName(endpoint.HTTP, t.TLS)})
		t.Tools = append(t.Tools, program.Names(proxy.Tools)...)
		t.fillSettings()
	}
	t.Tiers = append(t.Tiers, Tier{Name: AppTier, Program: c.App.Name, Link: linkName(c.Link(), t.Running.TLS())})
	for _, service := range c.App.Services {
		t.addService(service)
	}
	slices.Sort(t.Tools)
	t.Tools = slices.Compact(t.Tools)
	return t
}

func linkName(link endpoint.Link, tls bool) string {
	if tls {
		return "https"
	}
	return string(link)
}

func (t *Topology) fillSettings() {
	s := t.Via.Settings
	s.Workers = cmp.Or(s.Workers, min(t.Cores, cmp.Or(t.Proxy.DefaultWorkerLimit, t.Cores)))
	// With fewer idle connections than clients, a proxy closes the surplus after a
	// burst of replies and opens them again for the next requests.
	if s.Pool == nil && t.Via.Takes("pool") && !s.Stock {
		s.Pool = new(max(t.Connections, leastPool))
		if t.App.Recipe != nil && t.App.Recipe.Unpooled {
			s.Pool = new(0)
		}
	}
	if s.Buffering == nil && t.Via.Takes("buffering") {
		s.Buffering = new(true)
	}
	// A client cannot send params through a proxy, so the proxy sends them in its place.
	s.Params = map[string]string{}
	maps.Copy(s.Params, t.Via.Settings.Params)
	maps.Copy(s.Params, t.Request.Params)
	t.Settings = s
}

// addService calls the first database's tier "database", unless a service has that name.
func (t *Topology) addService(service study.Service) {
	tier := Tier{Name: service.Name, Program: service.Name, Link: "tcp", Service: &service, Kind: programs.Service(service.Kind)}
	if kind := tier.Kind; kind != nil {
		tier.Program, tier.Link, t.Tools = kind.Name, kind.Link, append(t.Tools, program.Names(kind.Tools)...)
		taken := slices.ContainsFunc(t.App.Services, func(s study.Service) bool { return s.Name == DatabaseTier }) ||
			slices.ContainsFunc(t.Tiers, func(other Tier) bool { return other.Name == DatabaseTier })
		if kind.Database && !taken {
			tier.Name = DatabaseTier
		}
	}
	if tier.Name == AppTier || tier.Name == ProxyTier {
		tier.Name += "-service"
	}
	t.Tiers = append(t.Tiers, tier)
}

// ClientRequest is what the generator sends to the front.
func (t Topology) ClientRequest() study.Request {
	if t.Proxy != nil {
		t.Request.Params = nil
	}
	t.Request.HTTP2 = t.HTTP2
	// A proxy compresses only for a client that asks.
	switch {
	case !t.Settings.Gzip || t.sends("Accept-Encoding"):
	case t.Request.Traffic != nil:
		t.Request.OfferGzip = true
	default:
		t.Request.Headers = append(slices.Clone(t.Request.Headers), "Accept-Encoding: gzip")
	}
	return t.Request
}

func (t Topology) sends(name string) bool {
	return slices.ContainsFunc(t.Request.Headers, func(line string) bool {
		header, _ := load.ParseHeader(line)
		return strings.EqualFold(header.Name, name)
	})
}

// FrontTLS says that the generator speaks TLS.
func (t Topology) FrontTLS() bool { return t.TLS || t.Proxy == nil && t.Running.TLS() }

// Spec describes the proxy between two endpoints. The caller adds what depends on the machine.
func (t Topology) Spec(front, app endpoint.Endpoint) program.Spec {
	s := t.Settings
	app.User = ""
	spec := program.Spec{
		Listen: front, App: app, Connections: t.Connections, Workers: s.Workers, Pool: *cmp.Or(s.Pool, new(0)),
		Buffering: s.Buffering == nil || *s.Buffering, Gzip: s.Gzip, Stock: s.Stock, Params: s.Params, Template: s.Template, Conf: s.Conf, Guards: s.Guards,
	}
	// A kind of via that is named for TLS always offers HTTP/2.
	via, _ := programs.Via(t.Via.Kind)
	spec.HTTP2 = t.HTTP2 || via.TLS
	if t.HTTP2 {
		spec.Streams = t.Request.Streams
	}
	withSlash := func(text string) string { return strings.TrimSuffix(text, "/") + "/" }
	for prefix, dir := range s.Static {
		spec.Static = append(spec.Static, program.Files{Prefix: withSlash(prefix), Dir: withSlash(dir)})
	}
	slices.SortFunc(spec.Static, func(a, b program.Files) int { return strings.Compare(b.Prefix, a.Prefix) })
	// An app that was given by URL expects its own name, unless the user chose a Host.
	if !t.sends("Host") {
		spec.Host = app.Host
	}
	return spec
}

// SamplePlan is the proxy's plan for made-up addresses. build is what the program says of itself, if that is known.
func (t Topology) SamplePlan(build string) (program.Plan, error) {
	spec := t.Spec(endpoint.HTTP.At("127.0.0.1:65535", ""), cmp.Or(t.Running, t.Link().At("127.0.0.1:65534", "/app.sock")))
	spec.BuildInfo, spec.Dir, spec.Control = build, "/lab", "/lab/proxy.sock"
	if t.TLS {
		spec.Certificate, spec.Key = "/lab/certificate.pem", "/lab/key.pem"
	}
	return t.Proxy.Plan(spec)
}

// CheckProxy sees that the proxy's config can be made.
func (t Topology) CheckProxy(build string) error {
	if t.Proxy == nil {
		return nil
	}
	plan, err := t.SamplePlan(build)
	for name := range t.Request.Params {
		if err == nil && t.Settings.Conf == nil && !strings.Contains(plan.Config, name) {
			err = fmt.Errorf("the template of %s does not pass on the request's param %s; add a line for it, or for each of {{.Params}}", t.Via.Name, name)
		}
	}
	return err
}
