package study

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/programs"
	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

// Direct is the kind of via that has no proxy.
const Direct = "direct"

// OwnConf is the kind of via that runs the user's own nginx config.
const OwnConf = "nginx-conf"

// Limits on a via's settings.
const (
	maxWorkers = 1024
	maxPool    = 1_000_000
)

// ViaKinds names every kind of via.
func ViaKinds() []string {
	names := []string{Direct}
	for _, proxy := range programs.Proxies {
		for _, via := range proxy.Vias {
			names = append(names, via.Name)
		}
	}
	return names
}

// NewVia returns the via of that kind, with default settings.
func NewVia(name string) (Via, error) {
	if !slices.Contains(ViaKinds(), name) {
		return Via{}, Unknown("via", name, ViaKinds())
	}
	return Via{Name: name, Kind: name}, nil
}

// DefaultVias returns those of the default vias that the app can serve.
func (a App) DefaultVias() (vias []Via) {
	for _, name := range ViaKinds() {
		if via := (Via{Name: name, Kind: name}); via.kind().Default && slices.Contains(a.Links(), via.Link()) {
			vias = append(vias, via)
		}
	}
	return vias
}

// DefaultProxies are its DefaultVias without the direct one.
func (a App) DefaultProxies() []Via {
	return slices.DeleteFunc(a.DefaultVias(), func(v Via) bool { return v.Kind == Direct })
}

func (v Via) kind() program.Via {
	if v.Kind == Direct {
		return program.Via{Link: endpoint.HTTP, Default: true}
	}
	kind, _ := programs.Via(v.Kind)
	return kind
}

// Link is the link on which the via reaches the app.
func (v Via) Link() endpoint.Link {
	if v.Settings.Conf != nil {
		return v.Settings.Conf.Link
	}
	return v.kind().Link
}

// linkTo is Link, but the user's own config is pointed at either kind of socket, as the app needs.
func (v Via) linkTo(a App) endpoint.Link {
	if link := v.Link(); v.Kind == OwnConf && !slices.Contains(a.Links(), link) && slices.Contains(a.Links(), link.Twin()) {
		return link.Twin()
	}
	return v.Link()
}

// WithConf is the via with the user's own config read, as that names it.
func (v Via) WithConf(conf program.Conf) (_ Via, err error) {
	_, proxy := programs.Via(OwnConf)
	v.Settings.Conf, err = proxy.ReadConf(conf)
	return v, err
}

// Takes reports whether the via acts on the setting with that key.
func (v Via) Takes(key string) bool {
	return slices.Contains(strings.Fields(v.kind().Settings), key)
}

// Validate checks the via's name, kind and settings.
func (v Via) Validate() error {
	if _, err := NewVia(v.Kind); err != nil {
		return err
	}
	if err := checkName("via", v.Name); err != nil {
		return err
	}
	for _, key := range slices.Sorted(maps.Keys(v.Settings.Values())) {
		key, _, _ = strings.Cut(key, ".")
		if err := v.checkTakes(key); err != nil {
			return err
		}
	}
	if v.Kind == OwnConf && v.Settings.Conf == nil {
		return errors.New("nginx-conf needs your config; give it with --nginx-conf FILE, or with the key conf")
	}
	return v.Settings.validate()
}

func (v Via) checkTakes(key string) error {
	switch {
	case v.Takes(key):
		return nil
	case v.Kind == Direct:
		return fmt.Errorf("direct has no proxy for %q to act on; remove the setting", key)
	default:
		return fmt.Errorf("%s has no setting %q; it takes %s", v.Kind, key, list(strings.Fields(v.kind().Settings)))
	}
}

// SettingKeys are the keys of a via's settings, as a study file spells them.
func SettingKeys() []string {
	return []string{"workers", "pool", "buffering", "gzip", "tls", "http2", "static", "stock", "params", "template", "app_idle", "app_limit", "buffer_bodies"}
}

// Set changes one setting, by its key in a study file. A value for params or static is
// NAME=VALUE, and one for template is the template's text. Copies of s are not affected.
func (s *Settings) Set(key, value string) error {
	next := *s
	var err error
	switch key {
	case "workers":
		next.Workers, err = ParseWhole(value, 1, maxWorkers)
	case "pool":
		next.Pool = new(int)
		*next.Pool, err = ParseWhole(value, 0, maxPool)
	case "buffering":
		next.Buffering = new(bool)
		*next.Buffering, err = parseSwitch(value)
	case "gzip":
		next.Gzip, err = parseSwitch(value)
	case "stock":
		next.Stock, err = parseSwitch(value)
	case "tls":
		next.TLS, err = parseSwitch(value)
	case "http2":
		next.HTTP2, err = parseSwitch(value)
	case "params":
		next.Params, err = withEntry(s.Params, value)
	case "static":
		next.Static, err = withEntry(s.Static, value)
	case "template":
		next.Template = value
	case "app_idle":
		next.AppIdle, err = parseDuration(value)
	case "app_limit":
		next.AppLimit, err = ParseWhole(value, 1, MaxConnections)
	case "buffer_bodies":
		next.BufferBodies, err = parseSwitch(value)
	default:
		return Unknown("setting", key, SettingKeys())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	*s = next
	return nil
}

func withEntry(entries map[string]string, entry string) (map[string]string, error) {
	name, value, ok := strings.Cut(entry, "=")
	if !ok {
		return nil, fmt.Errorf("%q is not NAME=VALUE", entry)
	}
	entries = maps.Collect(maps.All(entries))
	entries[name] = value
	return entries, nil
}

// Values has the settings that differ from the default, by key. Each entry of
// params and static has its own, such as params.SCRIPT_FILENAME.
func (s Settings) Values() map[string]string {
	values := map[string]string{}
	if s.Workers != 0 {
		values["workers"] = strconv.Itoa(s.Workers)
	}
	if s.Pool != nil {
		values["pool"] = strconv.Itoa(*s.Pool)
	}
	if s.AppIdle != 0 {
		values["app_idle"] = s.AppIdle.String()
	}
	if s.AppLimit != 0 {
		values["app_limit"] = strconv.Itoa(s.AppLimit)
	}
	if s.Buffering != nil {
		values["buffering"] = strconv.FormatBool(*s.Buffering)
	}
	for key, on := range map[string]bool{"gzip": s.Gzip, "tls": s.TLS, "http2": s.HTTP2, "stock": s.Stock, "buffer_bodies": s.BufferBodies} {
		if on {
			values[key] = "true"
		}
	}
	if s.Conf != nil {
		values["conf"] = s.Conf.Path
	}
	for prefix, dir := range s.Static {
		values["static."+prefix] = dir
	}
	if s.Template != "" {
		values["template"] = s.Template
	}
	for name, value := range s.Params {
		values["params."+name] = value
	}
	return values
}

// OwnFiles says that the settings name files of the user's.
func (s Settings) OwnFiles() bool { return s.Template != "" || s.Conf != nil || len(s.Static) > 0 }

func (s Settings) validate() error {
	switch {
	case s.Workers < 0 || s.Workers > maxWorkers:
		return fmt.Errorf("workers is %d; give 1 to %d", s.Workers, maxWorkers)
	case s.Pool != nil && (*s.Pool < 0 || *s.Pool > maxPool):
		return fmt.Errorf("pool is %d; give 0 to %d", *s.Pool, maxPool)
	case s.AppIdle != 0 && (s.AppIdle < time.Millisecond || s.AppIdle > time.Hour):
		return fmt.Errorf("app_idle is %v; give 1ms to 1h", s.AppIdle)
	case s.AppLimit < 0:
		return fmt.Errorf("app_limit is %d; give 1 or more", s.AppLimit)
	case s.BufferBodies && s.Buffering != nil && !*s.Buffering:
		return errors.New("buffer_bodies needs buffering; remove one of the two")
	case s.Stock && s.Pool != nil:
		return errors.New("stock leaves the pool as it comes; remove stock or pool")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Params)) {
		if err := checkVariable("FastCGI param", name); err != nil {
			return err
		}
	}
	seen := map[string]bool{}
	for _, prefix := range slices.Sorted(maps.Keys(s.Static)) {
		if err := checkPrefix(prefix); err != nil {
			return err
		}
		if seen[path.Clean(prefix)] {
			return fmt.Errorf("static has %s twice; keep one", prefix)
		}
		seen[path.Clean(prefix)] = true
	}
	return nil
}

var urlPrefix = regexp.MustCompile(`^/(\.?[\w~-][\w.~-]*(/|$))*$`)

func checkPrefix(prefix string) error {
	if !urlPrefix.MatchString(prefix) {
		return fmt.Errorf("%.60q cannot start the URLs of static files; give a plain path such as /static/", prefix)
	}
	return nil
}

// Links names the links.
func Links() []string {
	return []string{string(endpoint.HTTP), string(endpoint.HTTPUnix), string(endpoint.FCGI), string(endpoint.FCGIUnix), string(endpoint.UWSGI)}
}

// ParseLink reads the name of a link.
func ParseLink(name string) (endpoint.Link, error) {
	if !slices.Contains(Links(), name) {
		return "", Unknown("link", name, Links())
	}
	return endpoint.Link(name), nil
}

// Links are those that the app can be reached on: its URL's, or else those
// that it speaks, which by default is HTTP.
func (a App) Links() []endpoint.Link {
	if running, err := endpoint.Parse(a.URL); err == nil {
		return []endpoint.Link{running.Link()}
	}
	return orElse(a.Speaks, endpoint.HTTP)
}

// Link is the link that the app listens on. Direct reaches an app without
// HTTP on the first of its links that the generator speaks.
func (c Contender) Link() endpoint.Link {
	links := c.App.Links()
	spoken := slices.IndexFunc(links, func(link endpoint.Link) bool { return link != endpoint.UWSGI })
	if c.Via.Kind == Direct && spoken >= 0 && !slices.Contains(links, endpoint.HTTP) {
		return links[spoken]
	}
	return c.Via.linkTo(c.App)
}

// NeedsEdit says that a drill's fix, by its settings, is one that users must make in their own config.
func (v Via) NeedsEdit(fix map[string]string) bool {
	return v.Kind == OwnConf && fix[InheritKey] == "" && fix[ViaKey] == ""
}
