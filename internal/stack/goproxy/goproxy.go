// Package goproxy starts Go's ReverseProxy, which is one of our built-in apps.
// It may import proxy.
package goproxy

import (
	"strconv"

	"github.com/servebench/servebench/internal/stack/proxy"
)

// Kind is httputil.ReverseProxy.
var Kind = proxy.Kind{Plan: plan}

func plan(s proxy.Spec) (proxy.Launch, error) {
	argv := []string{s.Program, "app", "go-proxy", "--upstream", s.App.URL}
	if !s.Stock {
		argv = append(argv, "--tuned", "--pool", strconv.Itoa(s.Pool))
	}
	return proxy.Launch{Argv: argv, Env: []string{"LISTEN=http://" + s.Listen, "GOMAXPROCS=" + strconv.Itoa(s.Workers)}}, nil
}
