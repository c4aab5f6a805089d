// Package caddy writes Caddy's config. It may import proxy.
package caddy

import (
	_ "embed"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"

	"github.com/servebench/servebench/internal/stack/proxy"
)

//go:embed Caddyfile.tmpl
var caddyfile string

// Kind is Caddy.
var Kind = proxy.Kind{Tool: "caddy", Plan: plan}

func plan(s proxy.Spec) (proxy.Launch, error) {
	bind, port, err := net.SplitHostPort(s.Listen)
	if err != nil {
		return proxy.Launch{}, err
	}
	const name = "Caddyfile"
	config, err := proxy.Render(name, caddyfile, Quote, struct {
		proxy.Spec
		Bind, Port string
	}{s, bind, port})
	if failed := (template.ExecError{}); errors.As(err, &failed) && errors.Unwrap(failed.Err) != nil {
		err = errors.Unwrap(failed.Err) // the user did not write our template
	}
	return proxy.Launch{
		ConfigName: name, Config: config,
		Argv: []string{s.Program, "run", "--adapter", "caddyfile", "--config", filepath.Join(s.Dir, name)},
		// Caddy saves its config and its state under the user's home unless told otherwise.
		Env: []string{"XDG_CONFIG_HOME=" + s.Dir, "XDG_DATA_HOME=" + s.Dir, "GOMAXPROCS=" + strconv.Itoa(s.Workers)},
	}, err
}

// Quote refuses braces, which Caddy expands even inside quotes.
func Quote(text string) (string, error) {
	if strings.ContainsAny(text, "{}`\r\n") {
		return "", fmt.Errorf("a Caddyfile cannot hold %q as plain text; remove its braces, backquotes and line breaks", text)
	}
	return "`" + text + "`", nil
}
