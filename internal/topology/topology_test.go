package topology

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

func contender(app study.App, kind string) study.Contender {
	return study.Contender{App: app, Via: study.Via{Name: kind, Kind: kind}}
}

func TestTiers(t *testing.T) {
	maria := func(name string) study.Service { return study.Service{Name: name, Kind: "mariadb"} }
	for want, c := range map[string]study.Contender{
		"app:a:http":                   contender(study.App{Name: "a"}, "direct"),
		"app:a:fcgi-unix":              contender(study.App{Name: "a", URL: "fcgi+unix:///s"}, "direct"),
		"proxy:nginx:https app:a:http": contender(study.App{Name: "a"}, "nginx-tls"),
		"proxy:caddy:http app:a:https": contender(study.App{Name: "a", URL: "HTTPS://a.test"}, "caddy-http"),
		"app:a:http database:mariadb:mysql two:mariadb:mysql": contender(study.App{Name: "a", Services: []study.Service{maria("one"), maria("two")}}, "direct"),
		"app:a:http one:mariadb:mysql database:database:tcp app-service:app:tcp": contender(study.App{Name: "a",
			Services: []study.Service{maria("one"), {Name: "database", Kind: "command"}, {Name: "app", Kind: "command"}}}, "direct"),
	} {
		var got []string
		for _, tier := range Resolve(c, Load{}).Tiers {
			got = append(got, tier.Name+":"+tier.Program+":"+tier.Link)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestSettingsFollowTheLoad(t *testing.T) {
	for kind, want := range map[string]map[string]string{
		"direct":       {},
		"nginx-http":   {"workers": "128", "pool": "700", "buffering": "true"},
		"haproxy-http": {"workers": "64", "pool": "700"},
		"caddy-fcgi":   {"workers": "128", "buffering": "true"},
	} {
		if got := Resolve(contender(study.App{}, kind), Load{Connections: 700, Cores: 128}).Settings.Values(); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", kind, got, want)
		}
	}
}

func TestParamsAreSentByWhoeverSpeaksFastCGI(t *testing.T) {
	under := Load{Request: study.Request{Params: map[string]string{"A": "request"}}}
	php := study.App{Speaks: []endpoint.Link{endpoint.FCGI}}
	proxied := contender(php, "nginx-fcgi")
	proxied.Via.Settings.Params = map[string]string{"A": "via", "B": "via"}
	for _, c := range []struct {
		study.Contender
		client, proxy string
	}{
		{contender(php, "direct"), "map[A:request]", "map[]"},
		{proxied, "map[]", "map[A:request B:via]"},
		{contender(study.App{}, "direct"), "map[]", "map[]"},
		{contender(study.App{}, "nginx-http"), "map[]", "map[]"},
	} {
		top := Resolve(c.Contender, under)
		if client, proxy := fmt.Sprint(top.ClientRequest().Params), fmt.Sprint(top.Settings.Params); client != c.client || proxy != c.proxy {
			t.Errorf("%s over %s: the client sends %s, and the proxy %s", c.Via.Kind, c.Link(), client, proxy)
		}
	}
	if proxied.Via.Settings.Params["A"] != "via" {
		t.Error("the plan was changed")
	}
}

func TestATemplateThatDropsAParamIsRefused(t *testing.T) {
	for lines, dropped := range map[string]bool{"": true, "{{range .Params}}fastcgi_param {{.}};{{end}}": false} {
		c := contender(study.App{}, "nginx-fcgi")
		c.Via.Settings.Template = "events {} http { server { listen {{.Listen}}; location / { fastcgi_pass {{.Upstream}}; " + lines + " } } }"
		err := Resolve(c, Load{Request: study.Request{Params: map[string]string{"COLOUR": "red"}}}).CheckProxy("")
		if strings.Contains(fmt.Sprint(err), "COLOUR") != dropped || (err != nil) != dropped {
			t.Errorf("with %q: %v", lines, err)
		}
	}
}
