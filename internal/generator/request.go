package generator

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"strings"

	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology/endpoint"
	"github.com/servebench/servebench/load"
)

// RequestConfig is the load that sends r to base, which is a LISTEN form or an
// http or https URL. The request's path replaces any that base has. The caller
// sets the connections and threads.
func RequestConfig(r study.Request, base string) (load.Config, error) {
	config := load.Config{
		Timeout:         r.Timeout,
		RequestsPerConn: r.PerConnection,
		HTTP2:           r.HTTP2,
		Streams:         r.Streams,
		Insecure:        r.Insecure,
	}
	for _, line := range r.Headers {
		if _, err := load.ParseHeader(line); err != nil {
			return load.Config{}, err
		}
	}
	target := r.Target()
	target.Path = ""
	var err error
	if config.UnixSocket, err = aim(&target, base, r.Path); err != nil {
		return load.Config{}, err
	}
	if r.CAFile != "" {
		if config.CAPEM, err = os.ReadFile(r.CAFile); err != nil {
			return load.Config{}, fmt.Errorf("reading the CA file: %w", err)
		}
	}
	config.Targets = []load.Target{target}
	if r.Traffic != nil {
		e, _ := endpoint.Parse(base) // aim has checked it
		mix(&config, r.Traffic.Workload(), e.FastCGI())
		if r.OfferGzip {
			offerGzip(config.Targets)
		}
	}
	return config, nil
}

// aim sets the target's address, and returns the socket that base names, if any.
func aim(target *load.Target, base, path string) (socket string, err error) {
	e, err := endpoint.Parse(base)
	if path = cmp.Or(path, e.Path); path != "" {
		path = "/" + strings.TrimPrefix(path, "/")
	}
	switch {
	case !e.Unix:
		target.URL = e.String() + path
		return "", err
	case e.FastCGI():
		target.URL, target.Path = (&url.URL{Scheme: "fcgi+unix", Path: e.Addr}).String(), path
	default: // in this form vegeta can take it too
		target.URL = "http://localhost" + cmp.Or(path, "/")
	}
	return e.Addr, nil
}
