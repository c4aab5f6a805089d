// Package goproxy describes Go's ReverseProxy, which is one of our built-in apps.
package goproxy

import (
	"fmt"
	"strconv"

	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

// Proxy is httputil.ReverseProxy.
var Proxy = &program.Proxy{Name: "go-proxy", Plan: plan, Vias: []program.Via{{Name: "go-proxy", Link: endpoint.HTTP, Settings: "workers pool stock app_idle"}}}

func plan(s program.Spec) (program.Plan, error) {
	argv, has := []string{s.Program, "app", "go-proxy", "--upstream", s.App.String()}, "its default Transport"
	for _, replica := range s.Replicas {
		argv = append(argv, "--replica", replica.Addr)
	}
	if !s.Stock {
		argv, has = append(argv, "--tuned", "--pool", strconv.Itoa(s.Pool)), "a BufferPool, and MaxIdleConnsPerHost of "+strconv.Itoa(s.Pool)
	}
	if s.AppIdle > 0 || s.Production && !s.Stock {
		argv, has = append(argv, "--idle", s.Idle()), has+", and an IdleConnTimeout of "+s.Idle()
	}
	return program.Plan{
		Argv: argv, Env: []string{"LISTEN=" + s.Listen.String(), "GOMAXPROCS=" + strconv.Itoa(s.Workers)},
		Notes: []string{fmt.Sprintf("go-proxy has no config file. It is Go's httputil.ReverseProxy with %s; point yours at %s.", has, s.App)},
	}, nil
}
