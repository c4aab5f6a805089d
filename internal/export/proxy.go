package export

import (
	"cmp"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/stack"
	"github.com/servebench/servebench/internal/stack/haproxy"
	"github.com/servebench/servebench/internal/stack/nginx"
	"github.com/servebench/servebench/internal/stack/proxy"
)

const (
	// leastClients is the room that a production proxy gets, however few clients the run had.
	leastClients = 2048
	// mostOpenFiles is systemd's hard limit for a service.
	mostOpenFiles = 524288
)

// spec has the measured settings, with production's addresses and headroom.
func (d *deployment) spec() proxy.Spec {
	via, connections := d.planned.Via, d.group.Params.Connections
	via.Settings.Workers = cmp.Or(via.Settings.Workers, stack.UsualWorkers(via, d.cpus()))
	settings := stack.Effective(via, connections, nil)
	s := proxy.Spec{
		Dir: "/var/cache/nginx", Listen: d.Front, App: d.App, Connections: max(leastClients, 2*connections), OpenFiles: mostOpenFiles,
		Workers: settings.Workers, Buffering: settings.Buffering == nil || *settings.Buffering, Gzip: settings.Gzip,
		Params: settings.Params, Template: settings.Template,
	}
	if settings.Pool != nil {
		s.Pool = *settings.Pool
	}
	return s
}

func (d *deployment) addProxy() error {
	s := d.spec()
	host, port, _ := net.SplitHostPort(s.Listen)
	data := struct {
		proxy.Spec
		Host, Port   string
		ThreadGroups int
	}{s, host, port, haproxy.ThreadGroups(s.Workers)}
	switch d.planned.Via.Proxy() {
	case "nginx":
		return d.addNginx(s)
	case "caddy":
		d.Steps = append(d.Steps, "caddy validate --config /etc/caddy/Caddyfile && systemctl reload-or-restart caddy")
		return d.addTemplate(File{Name: "Caddyfile", Install: "/etc/caddy/Caddyfile"}, "Caddyfile.tmpl", data)
	case "haproxy":
		d.Steps = append(d.Steps, "haproxy -c -f /etc/haproxy/haproxy.cfg && systemctl reload-or-restart haproxy")
		return d.addTemplate(File{Name: "haproxy.cfg", Install: "/etc/haproxy/haproxy.cfg"}, "haproxy.cfg.tmpl", data)
	case "go-proxy":
		pool := "its default Transport"
		if !d.planned.Via.Settings.Stock {
			pool = "a BufferPool, and MaxIdleConnsPerHost of " + strconv.Itoa(s.Pool)
		}
		d.note("go-proxy has no config file. It is Go's httputil.ReverseProxy with %s; point yours at %s.", pool, d.App.URL)
	}
	return nil
}

var httpBlock = regexp.MustCompile(`(?m)^\s*http\s*\{`)

// nginxDollar defines the variable that stands for a "$" in the user's text.
const nginxDollar = `
    geo $servebench_dollar { default "$"; }  # nginx has no escape for a dollar sign
`

func (d *deployment) addNginx(s proxy.Spec) error {
	file := File{Name: "nginx.conf", Install: "/etc/nginx/nginx.conf"}
	if s.Template != "" {
		d.note("nginx.conf is your own template, filled in. Check its timeouts, limits and paths for production.")
	} else {
		stock, err := templateFiles.ReadFile("templates/nginx.conf")
		if err != nil {
			return err
		}
		s.Template = string(stock)
	}
	if strings.HasSuffix(d.planned.Via.Kind, "-tls") {
		s.Certificate, s.Key = "/etc/ssl/"+d.Name+"/fullchain.pem", "/etc/ssl/"+d.Name+"/privkey.pem"
		d.note("Put your certificate in %s and its key in %s. nginx -t fails without them.", s.Certificate, s.Key)
	}
	// The directive for HTTP/2 depends on the version; the oldest form works in all.
	s.Build = "version: nginx/" + cmp.Or(regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(d.run.Versions["nginx"]), "1.22.0") + " http_v2_module"
	text, err := nginx.Render(s)
	if err != nil {
		return err
	}
	inside := 0
	if at := httpBlock.FindStringIndex(text); at != nil {
		inside = at[1]
	} else {
		file.Install = "/etc/nginx/conf.d/" + d.Name + ".conf"
	}
	if strings.Contains(text, "${servebench_dollar}") {
		text = text[:inside] + nginxDollar + text[inside:]
	}
	file.Text = text
	d.add(file)
	d.Steps = append(d.Steps, "nginx -t && systemctl reload-or-restart nginx")
	return nil
}
