// Package caddy describes Caddy.
package caddy

import (
	_ "embed"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

// Proxy is Caddy.
var Proxy = &program.Proxy{
	Name: "caddy", Plan: plan,
	Vias: []program.Via{
		{Name: "caddy-http", Link: endpoint.HTTP, Settings: "workers pool buffering gzip"},
		{Name: "caddy-fcgi", Link: endpoint.FCGI, Settings: "workers buffering gzip params"},
	},
	Tools: []program.Tool{{Name: "caddy", VersionFlag: "version", Bundle: &program.Bundle{Name: "caddy", Apt: []string{"caddy"}, Conda: "caddy", Brew: "caddy"}}},
}

//go:embed Caddyfile.tmpl
var text string

var caddyfile = program.Template{Name: "Caddyfile", Text: text, Quote: quote, Values: map[string][2]string{
	"appIdle":  {"1h", "60s"},
	"encoding": {"{\n\t\tgzip\n\t\tminimum_length 1\n\t}", "gzip"},
}}

func plan(s program.Spec) (program.Plan, error) {
	p, err := caddyfile.Plan(s.Production, s)
	p.Argv = []string{s.Program, "run", "--adapter", "caddyfile", "--config", filepath.Join(s.Dir, p.ConfigName)}
	// Caddy saves its config and its state under the user's home unless told otherwise.
	p.Env = []string{"XDG_CONFIG_HOME=" + s.Dir, "XDG_DATA_HOME=" + s.Dir, "GOMAXPROCS=" + strconv.Itoa(s.Workers)}
	p.Install, p.Apply = "/etc/caddy/Caddyfile", "caddy validate --config /etc/caddy/Caddyfile && systemctl reload-or-restart caddy"
	return p, err
}

// quote refuses braces, which Caddy expands even inside quotes.
func quote(text string) (string, error) {
	if strings.ContainsAny(text, "{}`\r\n") {
		return "", fmt.Errorf("a Caddyfile cannot hold %q as plain text; remove its braces, backquotes and line breaks", text)
	}
	return "`" + text + "`", nil
}
