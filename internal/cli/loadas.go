package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/dialect"
	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology/endpoint"
	"github.com/servebench/servebench/load"
)

// besideAs are the flags of load that go with another tool's, and whether each takes a value. No such tool has one of these names.
var besideAs = map[string]bool{"--as": true, "--out": true, "--buckets": true, "--driver": true, "--generator": true, "--json": false, "--quiet": false, "--help": false}

// splitOurs takes those flags out of load's arguments.
func splitOurs(args []string) (ours, theirs []string) {
	for i := 0; i < len(args); i++ {
		name, _, hasValue := strings.Cut(args[i], "=")
		switch takesValue, isOurs := besideAs[name]; {
		case !isOurs:
			theirs = append(theirs, args[i])
		case takesValue && !hasValue && i+1 < len(args):
			ours = append(ours, name+"="+args[i+1])
			i++
		default:
			ours = append(ours, args[i])
		}
	}
	return ours, theirs
}

// shieldTheirs puts the other tool's arguments of load --as behind a "--", where our own parser leaves them alone.
func shieldTheirs(args []string) []string {
	if len(args) == 0 || args[0] != "load" {
		return args
	}
	ours, theirs := splitOurs(args[1:])
	if !slices.ContainsFunc(ours, func(arg string) bool { return strings.HasPrefix(arg, "--as=") }) {
		return args
	}
	return slices.Concat(args[:1], ours, []string{"--"}, theirs)
}

// pointToAs adds to an error about load's arguments that they are another tool's, if they are.
func pointToAs(err error) error {
	_, theirs := splitOurs(os.Args[min(2, len(os.Args)):])
	if tools := dialect.Guess(theirs); len(tools) > 0 && len(theirs) > 0 {
		return fmt.Errorf("%w\nTo run this as a line of %s, add --as %s", err, strings.Join(tools, " or "), strings.Join(tools, " or --as "))
	}
	return err
}

// planAs is the plan of another tool's line. Its errors are bad input.
func (f *loadFlags) planAs(cmd *cobra.Command, args []string) (p loadPlan, err error) {
	line, err := dialect.Read(f.as, args)
	if err != nil {
		return p, err
	}
	f.latency, f.quiet, f.secrets, f.glossary = line.Latency, f.quiet || line.Quiet, line.Secrets, line.Glossary
	if record.HoldsSecret(line.Body) {
		f.secrets = append(f.secrets, line.Body)
	}
	p = loadPlan{url: line.URL, burst: load.Burst{Duration: line.Duration, Requests: line.Requests, Rate: line.Rate, Series: true}}
	if p.buckets, err = f.parseBuckets(cmd); err != nil {
		return p, err
	}
	if p.config, err = lineConfig(line); err != nil {
		return p, err
	}
	p.config.Connections = cmp.Or(line.Connections, max(line.LeastConnections, f.connectionsFor(p.burst)))
	if err := cmp.Or(p.burst.Validate(), p.config.Validate()); err != nil {
		return p, err
	}
	if line.OffersH2 && !p.config.HTTP2 && slices.ContainsFunc(p.config.Targets, overTLS) {
		line.Notes = append(line.Notes, "This run speaks HTTP/1.1, where "+f.as+" would take HTTP/2 if it were offered; for that, add -http2.")
	}
	for _, note := range line.Notes {
		fmt.Fprintln(os.Stderr, "Note:", format.Printable(note, false))
	}
	return p, nil
}

func overTLS(t load.Target) bool {
	e, _ := endpoint.Parse(t.URL) // a bad URL is refused when the config is checked
	return e.TLS()
}

func isHost(h load.Header) bool { return strings.EqualFold(h.Name, "Host") }

func lineConfig(line dialect.Line) (config load.Config, err error) {
	request := study.Request{Method: line.Method, Body: []byte(line.Body), Timeout: line.Timeout, Insecure: line.Insecure, CAFile: line.CAFile}
	if line.NoKeepAlive {
		request.PerConnection = 1
	}
	if line.BodyFile != "" {
		if request.Body, err = readAtMost(line.BodyFile, maxRequestBody); err != nil {
			return config, fmt.Errorf("the body's file: %w", err)
		}
	}
	if config, err = generator.RequestConfig(request, cmp.Or(line.URL, "http://localhost/")); err != nil {
		return config, err
	}
	config.Targets[0].Header = line.Defaults
	if line.Targets != "" {
		if config.Targets, err = readTargetsFile(line.Targets, config.Targets[0]); err != nil {
			return config, err
		}
	}
	for i := range config.Targets {
		own := config.Targets[i].Header
		if slices.ContainsFunc(line.Headers, isHost) { // there is only one, and vegeta takes the flag's
			own = slices.DeleteFunc(slices.Clone(own), isHost)
		}
		config.Targets[i].Header = slices.Concat(line.Headers, own)
	}
	secure := slices.ContainsFunc(config.Targets, overTLS)
	if line.H2 && secure && slices.ContainsFunc(config.Targets, func(t load.Target) bool { return !overTLS(t) }) {
		return config, errors.New("HTTP/2 is spoken to all targets or to none, and some are not https; attack those apart")
	}
	config.HTTP2, config.UnixSocket = line.H2C || line.H2 && secure, cmp.Or(line.UnixSocket, config.UnixSocket)
	config.Threads, config.ServerName = line.Threads, line.ServerName
	return config, nil
}
