package nginx

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

// This file reads a user's own config, and finds the app in it.

// siteDirs hold the files that nginx.conf includes, one level below it.
var siteDirs = []string{"sites-available", "sites-enabled", "conf.d", "http.d"}

func readConf(conf program.Conf) (_ *program.Conf, err error) {
	if conf.Path, err = filepath.Abs(conf.Path); err != nil {
		return nil, err
	}
	var text strings.Builder
	if err := (&includer{dirs: []string{homeOf(conf.Path)}}).flatten(&text, conf.Path, ""); err != nil {
		return nil, err
	}
	conf.Text = text.String()
	a, err := findApp(whole(conf.Text), conf)
	if err != nil {
		return nil, err
	}
	conf.Link, conf.Address, conf.TLS, conf.HTTP2 = a.link(), a.address, a.tls, a.http2
	return &conf, nil
}

// homeOf is the directory from which a config's relative paths start.
func homeOf(path string) string {
	dir := filepath.Dir(path)
	if slices.Contains(siteDirs, filepath.Base(dir)) {
		return filepath.Dir(dir)
	}
	return dir
}

// whole puts a site into what every distribution's nginx.conf has around it.
func whole(config string) string {
	top := outline(config)
	if _, ok := find(top, "http"); ok {
		return config
	}
	const from = program.OriginMark + "the nginx.conf that a site assumes\n"
	text := "http {" + from
	for _, line := range [][2]string{{"types", "include mime.types"}, {"default_type", "default_type application/octet-stream"}, {"sendfile", "sendfile on"}} {
		if _, ok := find(top, line[0]); !ok {
			text += line[1] + ";" + from
		}
	}
	return text + config + "}\n"
}

// app is the part of a config that leads to the app.
type app struct {
	http, server directive
	// listen is the one that is kept. It has no name if the server has none.
	listen     directive
	tls, http2 bool
	pass       pass
	// address is where the config expects the app.
	address string
}

func (a app) link() endpoint.Link {
	link := map[string]endpoint.Link{"proxy": endpoint.HTTP, "fastcgi": endpoint.FCGI, "uwsgi": endpoint.UWSGI}[a.pass.module]
	if strings.HasPrefix(a.address, "unix:") && link != endpoint.UWSGI {
		return link.Twin()
	}
	return link
}

// pass is a directive that hands a request on. Its argument is scheme, target and uri in a row.
type pass struct{ module, scheme, target, uri string }

var (
	passScheme = regexp.MustCompile(`(?i)^[a-z]+://`)
	// passURI finds where the address ends: at a path, or at a variable that holds one or that follows a whole name or port.
	passURI     = regexp.MustCompile(`/|\$\{?(request_uri|uri|document_uri|is_args)\b`)
	literalHost = regexp.MustCompile(`^[^$]*[^$:._-]\$`)
)

func passOf(d directive) (p pass, ok bool) {
	if p.module, ok = strings.CutSuffix(d.name, "_pass"); !ok {
		return p, false
	}
	p.scheme = passScheme.FindString(d.arg())
	rest := d.arg()[len(p.scheme):]
	end := len(rest)
	if socket, unix := strings.CutPrefix(rest, "unix:"); unix {
		path, uri, _ := strings.Cut(socket, ":")
		p.target, p.uri = "unix:"+path, uri
		return p, true
	}
	if at := passURI.FindStringIndex(rest); at != nil {
		end = at[0]
	}
	if host := literalHost.FindString(rest[:end]); host != "" {
		end = len(host) - 1
	}
	p.target, p.uri = rest[:end], rest[end:]
	return p, true
}

func (p pass) same(other pass) bool { return p.module == other.module && p.target == other.target }

// isBlock says that a name is that of an upstream block.
func (a app) isBlock(name string) bool {
	return slices.ContainsFunc(a.http.inside, func(d directive) bool { return d.name == "upstream" && strings.EqualFold(d.arg(), name) })
}

// meanings are the upstream blocks that a set or a map puts in a pass's variable, or else the pass itself.
func (a app) meanings(p pass) (all []pass) {
	if !strings.HasPrefix(p.target, "$") {
		return []pass{p}
	}
	variable := strings.NewReplacer("{", "", "}", "").Replace(p.target)
	for d := range everything(a.http.inside) {
		var values []string
		if d.name == "set" && d.arg() == variable {
			values = d.args[1:]
		}
		for _, entry := range d.inside {
			if d.holdsData() && d.has(variable) {
				values = append(values, entry.args...)
			}
		}
		for _, value := range values {
			if name := passScheme.ReplaceAllString(unquote(value), ""); a.isBlock(name) {
				all = append(all, pass{p.module, p.scheme, name, p.uri})
			}
		}
	}
	if all == nil {
		return []pass{p}
	}
	return all
}

// passesIn lists the different places that a server could have its app at.
func (a app) passesIn(server directive, wanted string) (passes []pass) {
	for d := range everything(server.inside) {
		written, ok := passOf(d)
		if !ok || !slices.Contains([]string{"proxy", "fastcgi", "uwsgi"}, written.module) {
			continue
		}
		for _, p := range a.meanings(written) {
			if !slices.ContainsFunc(passes, p.same) && slices.Contains([]string{"", p.target, p.scheme + p.target, strings.TrimPrefix(p.target, "unix:")}, wanted) {
				passes = append(passes, p)
			}
		}
	}
	return passes
}

var listenPort = regexp.MustCompile(`(?:^|:)(\d+)$`)

func portOf(listen directive) string {
	if match := listenPort.FindStringSubmatch(listen.arg()); match != nil {
		return match[1]
	}
	return "80"
}

// listensOf leaves out HTTP/3, which the generator does not speak.
func listensOf(server directive) []directive {
	listens := slices.DeleteFunc(named(server.inside, "listen"), func(d directive) bool { return d.has("quic") })
	if len(listens) == 0 {
		return []directive{{}}
	}
	return listens
}

func namesOf(server directive) (names []string) {
	for _, d := range named(server.inside, "server_name") {
		for _, name := range d.args {
			names = append(names, unquote(name))
		}
	}
	return names
}

// listensFor are those of a server's that a choice of NAME, PORT, NAME:PORT or FILE:LINE allows.
func listensFor(config string, server directive, wanted string) []directive {
	return slices.DeleteFunc(listensOf(server), func(listen directive) bool {
		name, _ := strings.CutSuffix(wanted, ":"+portOf(listen))
		return !slices.Contains([]string{"", portOf(listen), originOf(config, server)}, wanted) && !slices.Contains(namesOf(server), name)
	})
}

func label(config string, server directive) string {
	name := strings.TrimPrefix(append(namesOf(server), "")[0]+":"+portOf(listensOf(server)[0]), ":")
	return fmt.Sprintf("%s (%s)", name, originOf(config, server))
}

func findApp(config string, conf program.Conf) (a app, err error) {
	top := outline(config)
	for d := range everything(top) {
		if runsCode.MatchString(d.name) {
			return a, codeError(originOf(config, d), d.name)
		}
	}
	a.http, _ = find(top, "http")
	var all, chosen, targets []string
	for _, server := range named(a.http.inside, "server") {
		if len(a.passesIn(server, "")) == 0 {
			continue
		}
		all = append(all, label(config, server))
		if len(listensFor(config, server, conf.Server)) == 0 {
			continue
		}
		for _, p := range a.passesIn(server, "") {
			targets = append(targets, p.target)
		}
		if len(a.passesIn(server, conf.Upstream)) > 0 {
			a.server, chosen = server, append(chosen, label(config, server))
		}
	}
	passes := a.passesIn(a.server, conf.Upstream)
	switch list := func(items []string) string { return strings.Join(items[:min(len(items), 20)], ", ") }; {
	case len(all) == 0:
		return a, errors.New("no server in it has a proxy_pass, fastcgi_pass or uwsgi_pass; give the file that leads to the app, and see that those lines are no comments")
	case len(targets) == 0:
		return a, fmt.Errorf("no server with an app is %.80q; give --nginx-server one of %s", conf.Server, list(all))
	case len(chosen) == 0:
		return a, fmt.Errorf("nothing is passed to %.80q; give --nginx-upstream one of %s", conf.Upstream, list(targets))
	case len(chosen) > 1:
		return a, fmt.Errorf("the app's server could be %s; choose with --nginx-server, or the key server", list(chosen))
	case len(passes) > 1:
		return a, fmt.Errorf("the app could be at %s; choose with --nginx-upstream, or the key upstream", list(targets))
	}
	a.pass, a.address = passes[0], passes[0].target
	for _, upstream := range named(a.http.inside, "upstream") {
		if first, ok := find(upstream.inside, "server"); ok && strings.EqualFold(upstream.arg(), a.pass.target) {
			a.address = first.arg()
		}
	}
	a.chooseListen(listensFor(config, a.server, conf.Server))
	return a, nil
}

// chooseListen prefers TLS, as browsers do. What one server says of a port holds for all on it.
func (a *app) chooseListen(listens []directive) {
	portHas := func(listen directive, option string) bool {
		return slices.ContainsFunc(named(a.http.inside, "server"), func(server directive) bool {
			return slices.ContainsFunc(listensOf(server), func(other directive) bool { return portOf(other) == portOf(listen) && other.has(option) })
		})
	}
	switchedOn := func(name string) bool {
		own, _ := find(a.server.inside, name)
		common, _ := find(a.http.inside, name)
		return cmp.Or(own.arg(), common.arg()) == "on"
	}
	a.listen = listens[max(0, slices.IndexFunc(listens, func(d directive) bool { return portHas(d, "ssl") }))]
	a.tls = portHas(a.listen, "ssl") || switchedOn("ssl")
	a.http2 = a.tls && (portHas(a.listen, "http2") || switchedOn("http2"))
}
