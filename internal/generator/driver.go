package generator

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/internal/topology/endpoint"
	"github.com/servebench/servebench/load"
)

// A driver runs another load tool, once for each burst, so that our own
// generator can be checked against it.
type driver struct {
	info Info
	path string
	// totalsOnly marks a tool that reports sums, and never single responses.
	totalsOnly bool
	// refuses names the first thing asked for that the tool cannot do, or is empty.
	refuses func(load.Config, load.Burst) string
	run     func(context.Context, *job) (*load.Result, error)
}

var drivers = []driver{wrk, ab, vegeta}

// Drivers lists the names that Driver takes.
func Drivers() []string {
	var names []string
	for _, d := range drivers {
		names = append(names, d.info.Name)
	}
	return names
}

// Driver is the Source that runs the named tool. The error is a
// *tools.MissingError when that is not installed.
func Driver(name string) (Source, error) {
	for _, d := range drivers {
		if d.info.Name == name {
			var err error
			if d.path, err = tools.Find(name); err != nil {
				return nil, err
			}
			return &d, nil
		}
	}
	return nil, fmt.Errorf("there is no driver %q; choose one of %s", name, strings.Join(Drivers(), ", "))
}

func (d *driver) Info() Info { return d.info }
func (*driver) Close() error { return nil }

func (d *driver) Open(_ context.Context, config load.Config) (Generator, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	config.Connections = cmp.Or(config.Connections, load.DefaultConnections)
	config.Timeout = cmp.Or(config.Timeout, load.DefaultTimeout)
	if err := d.check(config, load.Burst{Duration: time.Second}); err != nil {
		return nil, err
	}
	if _, err := host.RaiseOpenFiles(config.Connections + 64); err != nil {
		return nil, err
	}
	return &driven{d, config}, nil
}

// Check returns an *UnsupportedError if source cannot do exactly what is asked.
// It is stricter than Run, which rounds a duration up and lets a status go
// unchecked, as Info says.
func Check(source Source, config load.Config, burst load.Burst) error {
	d, isDriver := source.(*driver)
	switch {
	case !isDriver:
		return nil
	case d.totalsOnly && config.Targets[0].Expect.Status != 0:
		return &UnsupportedError{d.info.Name, "check for one status"}
	case d.totalsOnly && burst.Duration%time.Second != 0:
		return &UnsupportedError{d.info.Name, "run for a time that is not whole seconds"}
	}
	return d.check(config, burst)
}

func (d *driver) check(config load.Config, burst load.Burst) error {
	if what := cmp.Or(noToolCan(config, burst), d.refuses(config, burst)); what != "" {
		return &UnsupportedError{d.info.Name, what}
	}
	return nil
}

func noToolCan(config load.Config, burst load.Burst) string {
	if config.Traffic != nil {
		return "send the routes of --traffic"
	}
	for _, t := range config.Targets {
		switch e, _ := endpoint.Parse(t.URL); {
		case e.FastCGI():
			return "speak FastCGI"
		case e.Unix || t.Path != "":
			return "take a unix socket from a target's URL"
		}
	}
	switch {
	case config.HTTP2 && config.Streams > 1:
		return "set the streams of a connection"
	case config.RequestsPerConn > 1:
		return "limit the requests on a connection"
	case config.ServerName != "":
		return "set the TLS server name"
	case burst.Poisson:
		return "spread its requests at random"
	case burst.RateEnd != 0:
		return "ramp its rate"
	}
	return ""
}

// onlyTotals is what wrk and ab cannot do: they send one HTTP/1 request over
// TCP as fast as they can, and report sums.
func onlyTotals(config load.Config, burst load.Burst) string {
	target := config.Targets[0]
	switch {
	case len(config.Targets) > 1:
		return "count several targets apart"
	case config.UnixSocket != "":
		return "connect to a unix socket"
	case config.HTTP2:
		return "speak HTTP/2"
	case burst.Rate != 0:
		return "hold a rate"
	case len(target.Expect.Contains) > 0:
		return "look for text in a body"
	case target.Expect.Status >= 400:
		return "count an error status as ok"
	case config.Timeout%time.Second != 0:
		return "take a timeout that is not whole seconds"
	}
	return ""
}

// driven has no connections of its own: the tool opens them in each burst.
type driven struct {
	driver *driver
	config load.Config
}

// Connect only checks that each host accepts a connection, since the tools are
// vague about why one does not. It sends no request.
func (g *driven) Connect(ctx context.Context) error {
	config := g.config
	config.Connections, config.RequestsPerConn = 1, 1
	probe, err := load.New(config)
	if err != nil {
		return err
	}
	defer probe.Close()
	return probe.Connect(ctx)
}

func (*driven) Disconnect()  {}
func (*driven) Close() error { return nil }

func (g *driven) Run(ctx context.Context, burst load.Burst) (*Result, error) {
	if err := cmp.Or(burst.Validate(), g.driver.check(g.config, burst)); err != nil {
		return nil, err
	}
	config := g.config
	if burst.Connections > 0 {
		config.Connections = min(config.Connections, burst.Connections)
	}
	j, err := newJob(g.driver, config, burst)
	if err != nil {
		return nil, err
	}
	defer j.close()
	r, err := g.driver.run(ctx, j)
	if err != nil && ctx.Err() == nil {
		return nil, err
	} else if err != nil {
		r = &load.Result{} // stopped before it could report
	}
	r.Requests, r.CPU = r.OK+r.Failed, j.cpu
	r.Steady = load.Span{OK: r.OK, Duration: r.Duration}
	r.RawLatency = cmp.Or(r.RawLatency, r.Latency)
	return alone(g.driver.info.Name, r), ctx.Err()
}

// fail counts n failures of one cause.
func fail(r *load.Result, cause load.Cause, n int64, example string) {
	if n <= 0 {
		return
	}
	r.Merge(&load.Result{Failed: n, Errors: map[load.Cause]int64{cause: n}, FirstError: map[load.Cause]string{cause: example}})
}

// plainRequest gives a tool the URL and headers that mean to it what the target
// means to us: a path is always there, and a password is sent as a header.
func plainRequest(t load.Target) (address string, header http.Header) {
	header = http.Header{}
	for _, h := range t.Header {
		header.Add(h.Name, h.Value)
	}
	u, err := url.Parse(t.URL)
	if err != nil {
		return t.URL, header
	}
	if u.User != nil && header.Get("Authorization") == "" {
		password, _ := u.User.Password()
		(&http.Request{Header: header}).SetBasicAuth(u.User.Username(), password)
	}
	u.User, u.Fragment, u.Path = nil, "", cmp.Or(u.Path, "/")
	return u.String(), header
}

// wholeSeconds rounds up, for tools that take nothing finer.
func wholeSeconds(d time.Duration) string {
	return fmt.Sprint(int64((d + time.Second - 1) / time.Second))
}
