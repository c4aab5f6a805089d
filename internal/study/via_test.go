package study

import (
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/topology/endpoint"
)

func TestNearest(t *testing.T) {
	for word, want := range map[string]string{
		"ngnix-http": "nginx-http", "NGINX_FCGI": "nginx-fcgi", "haproxy": "haproxy-http", "drect": "direct", "apache": "", "": "",
	} {
		equal(t, Nearest(word, ViaKinds()), want)
	}
}

func TestSetLeavesCopiesAlone(t *testing.T) {
	var first Settings
	for _, pair := range [][2]string{{"pool", "0"}, {"buffering", "off"}, {"params", "A=b=c"}, {"workers", "2"}} {
		if err := first.Set(pair[0], pair[1]); err != nil {
			t.Fatal(err)
		}
	}
	second := first
	equal(t, second.Set("pool", "9"), nil)
	equal(t, second.Set("params", "D=e"), nil)
	if first.Set("pool", "-1") == nil || first.Set("pol", "1") == nil {
		t.Error("a bad setting was taken")
	}
	equal(t, first.Values(), map[string]string{"pool": "0", "buffering": "false", "params.A": "b=c", "workers": "2"})
	equal(t, *second.Pool, 9)
}

func TestDirectTakesTheLinkThatTheAppHas(t *testing.T) {
	direct, _ := NewVia(Direct)
	equal(t, Contender{App: App{Speaks: []endpoint.Link{endpoint.FCGIUnix, endpoint.HTTP}}, Via: direct}.Link(), endpoint.HTTP)
	equal(t, Contender{App: App{Speaks: []endpoint.Link{endpoint.FCGIUnix}}, Via: direct}.Link(), endpoint.FCGIUnix)
	equal(t, Contender{App: App{URL: "fcgi://127.0.0.1:9000"}, Via: direct}.Link(), endpoint.FCGI)
}

func TestValidateRefusesPlansFromFlags(t *testing.T) {
	for says, spoil := range map[string]func(*Group){
		"either a command or a URL": func(g *Group) { g.Contenders[0].App.Command = "" },
		"two contenders":            func(g *Group) { g.Contenders[1] = g.Contenders[0] },
		"slash":                     func(g *Group) { g.Contenders[0].App.Name = "a/b" },
		"connections":               func(g *Group) { g.Connections = -1 },
		"no proxy":                  func(g *Group) { g.Contenders[0].Via.Settings.Gzip = true },
		"Name: value":               func(g *Group) { g.Request.Headers = []string{"no colon"} },
	} {
		s := mustRead(t, oneApp)
		spoil(&s.Groups[0])
		if err := s.Validate(); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %s", err, says)
		}
	}
}
