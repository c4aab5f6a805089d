package study

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Direct is the kind of via that has no proxy.
const Direct = "direct"

// viaKind is one row of the table of vias.
type viaKind struct {
	name  string
	proxy string
	link  Link
	// settings are the keys that the kind acts on. Any other is refused, since a
	// setting that is silently ignored would mislabel a contender.
	settings string
}

const nginxSettings = "workers pool buffering gzip template"

// viaKinds starts with the five default vias.
var viaKinds = []viaKind{
	{Direct, "", HTTP, ""},
	{"nginx-http", "nginx", HTTP, nginxSettings},
	{"nginx-http-unix", "nginx", HTTPUnix, nginxSettings},
	{"nginx-fcgi", "nginx", FCGI, nginxSettings + " params"},
	{"nginx-fcgi-unix", "nginx", FCGIUnix, nginxSettings + " params"},
	{"nginx-tls", "nginx", HTTP, nginxSettings},
	{"caddy-http", "caddy", HTTP, "workers pool buffering gzip"},
	{"caddy-fcgi", "caddy", FCGI, "workers buffering gzip params"},
	{"haproxy-http", "haproxy", HTTP, "workers pool gzip"},
	{"go-proxy", "go-proxy", HTTP, "workers pool stock"},
}

const defaultVias = 5

// Limits on a via's settings.
const (
	maxWorkers = 1024
	maxPool    = 1_000_000
)

// ViaKinds names every kind of via.
func ViaKinds() []string {
	names := make([]string, len(viaKinds))
	for i, kind := range viaKinds {
		names[i] = kind.name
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

// DefaultVias returns those of the five default vias that an app can serve.
// An app that names no link speaks HTTP.
func DefaultVias(speaks []Link) []Via {
	if len(speaks) == 0 {
		speaks = []Link{HTTP}
	}
	var vias []Via
	for _, kind := range viaKinds[:defaultVias] {
		if slices.Contains(speaks, kind.link) {
			vias = append(vias, Via{Name: kind.name, Kind: kind.name})
		}
	}
	return vias
}

func (v Via) kind() viaKind {
	for _, kind := range viaKinds {
		if kind.name == v.Kind {
			return kind
		}
	}
	return viaKind{}
}

// Link is the link on which the via reaches the app.
func (v Via) Link() Link { return v.kind().link }

// Proxy is nginx, caddy, haproxy or go-proxy, and "" for direct.
func (v Via) Proxy() string { return v.kind().proxy }

// Takes reports whether the via acts on the setting with that key.
func (v Via) Takes(key string) bool {
	return slices.Contains(strings.Fields(v.kind().settings), key)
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
	return v.Settings.validate()
}

func (v Via) checkTakes(key string) error {
	switch {
	case v.Takes(key):
		return nil
	case v.Kind == Direct:
		return fmt.Errorf("direct has no proxy for %q to act on; remove the setting", key)
	default:
		return fmt.Errorf("%s has no setting %q; it takes %s", v.Kind, key, list(strings.Fields(v.kind().settings)))
	}
}

// SettingKeys are the keys of a via's settings, as a study file spells them.
func SettingKeys() []string {
	return []string{"workers", "pool", "buffering", "gzip", "stock", "params", "template"}
}

// Set changes one setting, by its key in a study file. A value for params is
// NAME=VALUE, and one for template is the template's text. Copies of s are not affected.
func (s *Settings) Set(key, value string) error {
	next := *s
	var err error
	switch key {
	case "workers":
		next.Workers, err = parseWhole(value, 1, maxWorkers)
	case "pool":
		next.Pool = new(int)
		*next.Pool, err = parseWhole(value, 0, maxPool)
	case "buffering":
		next.Buffering = new(bool)
		*next.Buffering, err = parseSwitch(value)
	case "gzip":
		next.Gzip, err = parseSwitch(value)
	case "stock":
		next.Stock, err = parseSwitch(value)
	case "params":
		name, text, ok := strings.Cut(value, "=")
		if !ok {
			err = fmt.Errorf("%q is not NAME=VALUE", value)
		}
		next.Params = map[string]string{}
		maps.Copy(next.Params, s.Params)
		next.Params[name] = text
	case "template":
		next.Template = value
	default:
		return Unknown("setting", key, SettingKeys())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	*s = next
	return nil
}

// Values has the settings that differ from the default, by key. Each FastCGI
// param has its own, such as params.SCRIPT_FILENAME.
func (s Settings) Values() map[string]string {
	values := map[string]string{}
	if s.Workers != 0 {
		values["workers"] = strconv.Itoa(s.Workers)
	}
	if s.Pool != nil {
		values["pool"] = strconv.Itoa(*s.Pool)
	}
	if s.Buffering != nil {
		values["buffering"] = strconv.FormatBool(*s.Buffering)
	}
	if s.Gzip {
		values["gzip"] = "true"
	}
	if s.Stock {
		values["stock"] = "true"
	}
	if s.Template != "" {
		values["template"] = s.Template
	}
	for name, value := range s.Params {
		values["params."+name] = value
	}
	return values
}

func (s Settings) validate() error {
	switch {
	case s.Workers < 0 || s.Workers > maxWorkers:
		return fmt.Errorf("workers is %d; give 1 to %d", s.Workers, maxWorkers)
	case s.Pool != nil && (*s.Pool < 0 || *s.Pool > maxPool):
		return fmt.Errorf("pool is %d; give 0 to %d", *s.Pool, maxPool)
	case s.Stock && s.Pool != nil:
		return errors.New("stock leaves the pool as it comes; remove stock or pool")
	}
	for _, name := range slices.Sorted(maps.Keys(s.Params)) {
		if err := checkVariable("FastCGI param", name); err != nil {
			return err
		}
	}
	return nil
}

// Links names the four links.
func Links() []string {
	return []string{string(HTTP), string(HTTPUnix), string(FCGI), string(FCGIUnix)}
}

// ParseLink reads the name of a link.
func ParseLink(name string) (Link, error) {
	if !slices.Contains(Links(), name) {
		return "", Unknown("link", name, Links())
	}
	return Link(name), nil
}

// urlLinks gives the link for each scheme that an app's URL may have.
var urlLinks = map[string]Link{"http": HTTP, "https": HTTP, "http+unix": HTTPUnix, "fcgi": FCGI, "fcgi+unix": FCGIUnix}

// Links are those that the app can be reached on: its URL's, or else those
// that it speaks, which by default is HTTP.
func (a App) Links() []Link {
	if scheme, _, ok := strings.Cut(a.URL, "://"); ok {
		return []Link{urlLinks[strings.ToLower(scheme)]}
	}
	if len(a.Speaks) == 0 {
		return []Link{HTTP}
	}
	return a.Speaks
}

// Link is the link that the app listens on. The generator speaks all four, so
// direct reaches an app without HTTP on the first link that it has.
func (c Contender) Link() Link {
	if links := c.App.Links(); c.Via.Kind == Direct && !slices.Contains(links, HTTP) {
		return links[0]
	}
	return c.Via.Link()
}

// Programs names the outside programs without which the contender is skipped.
func (c Contender) Programs() []string {
	names := slices.Clone(c.App.Requires)
	// go-proxy is a part of servebench.
	if proxy := c.Via.Proxy(); proxy != "" && proxy != "go-proxy" {
		names = append(names, proxy)
	}
	for _, service := range c.App.Services {
		if service.Kind == ServiceMariaDB {
			names = append(names, "mariadbd", "mariadb-install-db", "mariadb")
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
