package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/dialect"
	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology/endpoint"
	"github.com/servebench/servebench/load"
)

const (
	defaultLoadDuration = 10 * time.Second
	// An open loop needs spare connections, or a slow reply holds up the next request.
	openLoopConnections = 100
)

// loadFlags are the flags of servebench load.
type loadFlags struct {
	request   requestFlags
	traffic   trafficFlags
	generator generatorFlags
	habits    loadHabits

	connections, threads, requests countValue
	duration                       secondsValue
	seed                           int64
	rate, buckets                  string
	targets                        string
	unixSocket, serverName, out    string
	json, latency, quiet           bool

	// as is the tool whose line the arguments are, glossary has its words for our flags, and secrets are values in that line.
	as, glossary string
	secrets      []string
}

// loadPlan is what the flags ask for, checked.
type loadPlan struct {
	// url is as it was typed, and empty with a targets file.
	url     string
	config  load.Config
	burst   load.Burst
	buckets []time.Duration
	// traffic is nil unless there is a mix. seed is 0 unless something is drawn at random.
	traffic *study.Traffic
	seed    int64
}

func (f *loadFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.as, "as", "", "read the other arguments as this `TOOL` does: "+strings.Join(dialect.Names(), ", "))
	_ = cmd.RegisterFlagCompletionFunc("as", cobra.FixedCompletions(dialect.Names(), cobra.ShellCompDirectiveNoFileComp))
	flags.VarP(&f.connections, "connections", "c", "connections, each with one request in flight or --streams (default 10, or up to 100 with -R)")
	flags.VarP(&f.threads, "threads", "t", "threads on each generator (default half the CPUs, up to 8)")
	flags.VarP(&f.duration, "duration", "d", "stop after this long (default 10s, unless -n is given)")
	flags.VarP(&f.requests, "requests", "n", "stop after exactly this many requests")
	flags.StringVarP(&f.rate, "rate", "R", "", "send at this `RATE`, such as 100/s, or ramp, as in 0..5000/s")
	flags.StringVar(&f.targets, "targets", "", "read requests from this `FILE` (- for standard input), in either of vegeta's formats")
	f.traffic.add(cmd)
	flags.Int64Var(&f.seed, "seed", 0, "the seed for a mix's sequence and for Poisson arrivals (default: a random one)")
	flags.Var(&f.request.path, "path", "request this `PATH`, for a URL that names a unix socket")
	flags.StringVar(&f.unixSocket, "unix-socket", "", "connect to the socket at `PATH`, whatever host the URL names")
	f.request.add(cmd)
	flags.Lookup("timeout").Usage += fmt.Sprintf(" (default %v)", load.DefaultTimeout)
	flags.StringVar(&f.serverName, "server-name", "", "the `HOST` for SNI and the certificate (default the URL's)")
	f.generator.add(cmd)
	flags.BoolVarP(&f.latency, "latency", "L", false, "print the latency distribution")
	flags.StringVar(&f.buckets, "buckets", "", "print a histogram with these `EDGES`, such as '[0,2ms,4ms,6ms]'")
	flags.BoolVar(&f.json, "json", false, "print the result as JSON")
	flags.StringVar(&f.out, "out", "", "save the run and its HTML report in `DIR`")
	flags.BoolVarP(&f.quiet, "quiet", "q", false, "show no progress")
	f.habits.add(cmd)
}

// plan's errors are bad input.
func (f *loadFlags) plan(cmd *cobra.Command, args []string) (p loadPlan, err error) {
	if cmd.Flags().Changed("as") {
		return f.planAs(cmd, args)
	}
	for _, name := range []string{"connections", "threads", "requests", "duration"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "0" {
			return p, fmt.Errorf("-%s must be above 0", flag.Shorthand)
		}
	}
	if p.burst, err = f.burst(); err != nil {
		return p, err
	}
	if p.buckets, err = f.parseBuckets(cmd); err != nil {
		return p, err
	}
	if f.targets == "-" && f.request.body == "@-" {
		return p, errors.New("--targets and --body cannot both read standard input; put one in a file")
	}
	var request study.Request
	if err := f.habits.translate(cmd); err != nil {
		return p, err
	}
	change, err := f.request.change(cmd)
	if err != nil {
		return p, err
	}
	change(&request)
	if len(args) > 0 {
		p.url = strings.TrimSpace(args[0])
	}
	if p.traffic, err = f.traffic.read(cmd, request, p.url); err == nil && p.traffic != nil {
		err = p.traffic.Into(&request)
	}
	if err := cmp.Or(err, f.traffic.needRate(p.openLoop())); err != nil {
		return p, err
	}
	if p.config, err = f.config(cmd, request, p.url); err != nil {
		return p, err
	}
	if p.burst.Poisson = f.traffic.arrivals == study.ArrivalsPoisson; p.burst.Poisson || p.traffic != nil {
		p.seed = cmp.Or(f.seed, 1+rand.Int64N(1<<31))
	}
	if p.burst.Seed = p.seed; p.traffic != nil {
		p.config.Traffic.Seed = p.seed
	}
	if request.Streams > 1 && !request.HTTP2 {
		return p, errors.New("only HTTP/2 has streams; add --http2, or leave --streams out")
	}
	p.config.Connections, p.config.Threads = f.connectionsFor(p.burst)*max(1, request.Streams), int(f.threads)
	p.config.ServerName = f.serverName
	return p, p.config.Validate()
}

func (f *loadFlags) parseBuckets(cmd *cobra.Command) ([]time.Duration, error) {
	if !cmd.Flags().Changed("buckets") {
		return nil, nil
	}
	buckets, err := load.ParseBuckets(strings.TrimPrefix(f.buckets, "hist"))
	if err != nil {
		return nil, fmt.Errorf("--buckets: %w", err)
	}
	return buckets, nil
}

func (f *loadFlags) burst() (b load.Burst, err error) {
	b = load.Burst{Duration: time.Duration(f.duration), Requests: int64(f.requests), Series: true}
	// For vegeta these rates mean as fast as possible.
	if !slices.Contains([]string{"", "0", "infinity"}, f.rate) {
		if b.Rate, b.RateEnd, err = load.ParseRamp(f.rate); err != nil {
			return b, fmt.Errorf("-R: %w", err)
		}
	}
	if b.Duration == 0 && b.Requests == 0 {
		b.Duration = defaultLoadDuration
	}
	return b, b.Validate()
}

func (f *loadFlags) connectionsFor(b load.Burst) int {
	forRate := int64(min(max(b.Rate, b.RateEnd), openLoopConnections))
	connections := cmp.Or(int64(f.connections), max(load.DefaultConnections, forRate))
	if b.Requests > 0 {
		connections = min(connections, b.Requests)
	}
	return int(connections)
}

func (f *loadFlags) config(cmd *cobra.Command, request study.Request, url string) (config load.Config, err error) {
	switch {
	case f.targets != "" && url != "":
		return config, errors.New("--targets replaces the URL; give one or the other")
	case f.targets != "" && (request.Path != "" || cmd.Flags().Changed("method")):
		return config, errors.New("each target has its own method and path; leave out -m and --path")
	case request.Traffic != nil && f.unixSocket == "" && url == "":
		return config, errors.New("give the server's URL, as in 'servebench load --traffic FILE http://localhost:8080'; a host in the file is never contacted")
	case f.targets == "" && f.unixSocket == "" && url == "":
		return config, errors.New("give a URL, as in 'servebench load http://localhost:8080/', or --targets FILE")
	}
	if config, err = generator.RequestConfig(request, cmp.Or(url, "http://localhost/")); err != nil {
		return config, err
	}
	if f.unixSocket != "" && config.UnixSocket != "" {
		return config, errors.New("the URL already names a socket; leave out --unix-socket")
	}
	config.UnixSocket = cmp.Or(config.UnixSocket, f.unixSocket)
	if f.targets != "" {
		if config.Targets, err = readTargetsFile(f.targets, config.Targets[0]); err != nil {
			return config, err
		}
	}
	isFastCGI := func(t load.Target) bool {
		e, _ := endpoint.Parse(t.URL)
		return e.FastCGI()
	}
	if len(request.Params) > 0 && !slices.ContainsFunc(config.Targets, isFastCGI) {
		return config, errors.New("--param is for FastCGI; use an fcgi:// or fcgi+unix:// URL, or -H for a header")
	}
	return config, nil
}

// readTargetsFile fills in from common what a target does not say itself.
func readTargetsFile(name string, common load.Target) (targets []load.Target, err error) {
	file := os.Stdin
	if name == "-" || name == "stdin" {
		name = "standard input"
	} else if file, err = os.Open(name); err != nil {
		return nil, fmt.Errorf("--targets: %w", err)
	}
	defer file.Close()
	if targets, err = load.ReadTargets(file, name); err != nil {
		return nil, err
	}
	if len(common.Body)*len(targets) > maxRequestBody {
		return nil, fmt.Errorf("--body for %d targets adds up to more than %d MiB; use fewer targets", len(targets), maxRequestBody>>20)
	}
	for i, own := range targets {
		t := &targets[i]
		t.Expect, t.Params = common.Expect, common.Params
		if t.Body == nil {
			t.Body = common.Body
		}
		for _, header := range common.Header {
			if !slices.ContainsFunc(own.Header, func(h load.Header) bool { return strings.EqualFold(h.Name, header.Name) }) {
				t.Header = append(t.Header, header)
			}
		}
	}
	return targets, nil
}
