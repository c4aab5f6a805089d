// Package programs is the table of proxies and services. All that is particular
// to one is in its folder.
package programs

import (
	"github.com/servebench/servebench/internal/programs/caddy"
	"github.com/servebench/servebench/internal/programs/goproxy"
	"github.com/servebench/servebench/internal/programs/haproxy"
	"github.com/servebench/servebench/internal/programs/mariadb"
	"github.com/servebench/servebench/internal/programs/nginx"
	"github.com/servebench/servebench/internal/programs/postgres"
	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/programs/redis"
	"github.com/servebench/servebench/internal/programs/traefik"
)

// Proxies are in the order in which their vias are listed.
var Proxies = []*program.Proxy{
	nginx.Proxy,
	caddy.Proxy,
	haproxy.Proxy,
	traefik.Proxy,
	goproxy.Proxy,
}

// Services are the kinds of service besides a command.
var Services = []*program.Service{
	mariadb.Service,
	postgres.Service,
	redis.Service,
}

// Via finds a kind of via, and its proxy. That is nil for any other name.
func Via(name string) (program.Via, *program.Proxy) {
	for _, proxy := range Proxies {
		for _, via := range proxy.Vias {
			if via.Name == name {
				return via, proxy
			}
		}
	}
	return program.Via{}, nil
}

// Service finds a kind of service, and is nil for any other name.
func Service(name string) *program.Service {
	for _, service := range Services {
		if service.Name == name {
			return service
		}
	}
	return nil
}

// Tools are those of all proxies, and those of all services.
func Tools() (ofProxies, ofServices []program.Tool) {
	for _, proxy := range Proxies {
		ofProxies = append(ofProxies, proxy.Tools...)
	}
	for _, service := range Services {
		ofServices = append(ofServices, service.Tools...)
	}
	return ofProxies, ofServices
}
