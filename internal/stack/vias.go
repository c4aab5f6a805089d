package stack

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/stack/caddy"
	"github.com/servebench/servebench/internal/stack/goproxy"
	"github.com/servebench/servebench/internal/stack/haproxy"
	"github.com/servebench/servebench/internal/stack/nginx"
	"github.com/servebench/servebench/internal/stack/proxy"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/internal/warning"
)

// proxies has a line for each name that study.Via.Proxy returns.
var proxies = map[string]proxy.Kind{
	"nginx":    nginx.Kind,
	"caddy":    caddy.Kind,
	"haproxy":  haproxy.Kind,
	"go-proxy": goproxy.Kind,
}

// commonSymptoms read the same in every proxy's log.
var commonSymptoms = []proxy.Symptom{
	{Pattern: regexp.MustCompile(`(?i)too many open files`), Warning: warning.ProxyDescriptors},
	{Pattern: regexp.MustCompile(`(?i)can(not|'t) assign requested address`), Warning: warning.ProxyPorts},
}

const defaultConnections = 100

// DefaultPool is the idle upstream connections that a proxy keeps. With fewer
// than one for each client, it closes the surplus after a burst of replies and
// opens them again for the next requests.
func DefaultPool(connections int) int { return max(cmp.Or(connections, defaultConnections), 32) }

// UsualWorkers is one worker for each of n CPUs, as far as every version of the via's proxy takes them.
func UsualWorkers(via study.Via, n int) int {
	return min(n, cmp.Or(proxies[via.Proxy()].UsualMostWorkers, n))
}

// Effective returns the via's settings with the defaults filled in, for that
// many connections on those CPUs. Settings that the via does not take stay unset.
func Effective(via study.Via, connections int, cpus []int) study.Settings {
	settings := via.Settings
	if settings.Workers == 0 && via.Takes("workers") {
		settings.Workers = UsualWorkers(via, host.Parallelism(cpus))
	}
	if settings.Pool == nil && via.Takes("pool") && !settings.Stock {
		settings.Pool = new(DefaultPool(connections))
	}
	if settings.Buffering == nil && via.Takes("buffering") {
		settings.Buffering = new(true)
	}
	return settings
}

func endsTLS(via study.Via) bool { return strings.HasSuffix(via.Kind, "-tls") }

// find returns the path of a tool, or of the one that replaces it.
func (o Options) find(tool string) (string, error) { return tools.Find(cmp.Or(o.Programs[tool], tool)) }

// proxySpec fills in all that does not depend on where the proxy and the app run.
func (s *Stack) proxySpec(ctx context.Context, o Options, via study.Via) (spec proxy.Spec, err error) {
	settings := Effective(via, o.Connections, o.ServerCPUs)
	spec = proxy.Spec{
		Program: o.Self, Connections: o.Connections, OpenFiles: host.MaxOpenFiles(),
		Workers: settings.Workers, Buffering: settings.Buffering == nil || *settings.Buffering,
		Gzip: settings.Gzip, Stock: settings.Stock, Params: settings.Params, Template: settings.Template,
	}
	if settings.Pool != nil {
		spec.Pool = *settings.Pool
	}
	kind := proxies[via.Proxy()]
	if kind.Tool != "" {
		if spec.Program, err = o.find(kind.Tool); err != nil {
			return spec, err
		}
	}
	if kind.Ask != nil {
		spec.Build, err = s.once("ask "+spec.Program, func() (string, error) {
			ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
			defer cancel()
			out, err := exec.CommandContext(ctx, spec.Program, kind.Ask...).CombinedOutput()
			if err != nil {
				return "", fmt.Errorf("%s does not run: %w: %s", spec.Program, err, strings.TrimSpace(string(out)))
			}
			return string(out), nil
		})
	}
	return spec, err
}

// Names of tiers. Any other service's tier has the service's name.
const (
	ProxyTier    = "proxy"
	AppTier      = "app"
	DatabaseTier = "database"
)

// Hop is one tier on the way of a request.
type Hop struct {
	Tier, Program string
	// Link is how the tier is reached: one of the four links, https, mysql or tcp.
	Link string
}

// Path lists a contender's tiers, from the front to the back.
func Path(c study.Contender) []Hop {
	var path []Hop
	if endsTLS(c.Via) {
		path = append(path, Hop{ProxyTier, c.Via.Proxy(), "https"})
	} else if c.Via.Proxy() != "" {
		path = append(path, Hop{ProxyTier, c.Via.Proxy(), string(study.HTTP)})
	}
	link := string(c.Link())
	if strings.HasPrefix(strings.ToLower(c.App.URL), "https:") {
		link = "https"
	}
	path = append(path, Hop{AppTier, c.App.Name, link})
	for i := range c.App.Services {
		path = append(path, serviceHop(c.App.Services, i))
	}
	return path
}

func serviceHop(services []study.Service, i int) Hop {
	service := services[i]
	hop := Hop{service.Name, service.Name, "tcp"}
	if isMariaDB(service) {
		hop.Program, hop.Link = "mariadb", "mysql"
		nameTaken := slices.ContainsFunc(services, func(s study.Service) bool { return s.Name == DatabaseTier })
		if slices.IndexFunc(services, isMariaDB) == i && !nameTaken {
			hop.Tier = DatabaseTier
		}
	}
	if hop.Tier == AppTier || hop.Tier == ProxyTier {
		hop.Tier += "-service"
	}
	return hop
}

func isMariaDB(service study.Service) bool { return service.Kind == "mariadb" }
