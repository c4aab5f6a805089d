package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/warning"
)

// planFlags make a study, for every command that starts servers.
type planFlags struct {
	apps appFlags
	// recipeApp, if set, takes the place of those.
	recipeApp *study.App
	base      baseFlag
	conf      confFlags
	request   requestFlags
	traffic   trafficFlags
	generator generatorFlags
	runner    runnerFlags

	vias, connections, gomaxprocs []string
	cpus, kernel, listen          string
	budget, slice, warmup         secondsValue
	maxWarmup                     secondsValue
	seed                          int64
	full                          bool

	out  string
	json bool
	// warnings are about the plan.
	warnings warning.List
}

func (f *planFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	f.apps.add(cmd)
	flags.StringSliceVar(&f.vias, "via", nil, "ways to reach the apps, a `LIST` of "+strings.Join(study.ViaKinds(), ", ")+
		" (default: direct and nginx, over each link that the app speaks)")
	f.conf.add(cmd)
	f.runner.add(cmd)
	flags.Var(&f.request.path, "path", "the `PATH` to request (default /)")
	f.traffic.add(cmd)
	flags.StringSliceVarP(&f.connections, "connections", "c", nil, "connections; a `LIST` makes one group for each (default: just enough to saturate)")
	flags.StringSliceVar(&f.gomaxprocs, "gomaxprocs", nil, "the apps' GOMAXPROCS; a `LIST` of numbers or 'all' makes one group for each")
	flags.Var(&f.budget, "budget", "time under load for one group; starting and warming the processes is extra (default 30s for one contender, 45s for up to five, then 9s each; twice that for several under a CPU limit)")
	flags.Var(&f.warmup, "warmup", "load each contender this long after every start, on top of the budget (default: until it is steady)")
	flags.Var(&f.maxWarmup, "max-warmup", "give up waiting for a contender to become steady after this long (default 4 times the budget, at most 2m)")
	flags.Var(&f.slice, "slice", "the length of one burst of load (default 10ms, more for a slow app)")
	flags.StringVar(&f.cpus, "cpus", "", "the servers' CPUs, a `LIST` such as 2-5; the generator gets the rest")
	flags.StringVar(&f.kernel, "kernel", "", "'host', or 'tuned' for raised sysctls in a private network namespace")
	flags.Int64Var(&f.seed, "seed", 0, "the seed for the order of slices and the sequence of a mix (default: a random one)")
	flags.BoolVar(&f.full, "full", false, "use the study's full sizes")
	f.request.add(cmd)
	f.generator.add(cmd)
	flags.StringVar(&f.listen, "listen", "", "listen on this `ADDRESS`, not on loopback, so that a --generator can reach the servers")
	flags.StringVar(&f.out, "out", "", "save the run in `DIR` (default: a new one under servebench-runs)")
	flags.BoolVar(&f.json, "json", false, "print the run as JSON")

	_ = cmd.RegisterFlagCompletionFunc("via", cobra.FixedCompletions(study.ViaKinds(), cobra.ShellCompDirectiveNoFileComp))
	cmd.Args = cobra.MaximumNArgs(1)
	cmd.ValidArgsFunction = func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
		for _, suite := range study.Suites() {
			names = append(names, suite.Name)
		}
		return names, cobra.ShellCompDirectiveDefault
	}
}

// study makes the plan from a suite, a file or the flags alone. A flag that is
// given overrides the file. Its errors are bad input.
func (f *planFlags) study(cmd *cobra.Command, args []string) (*study.Study, error) {
	f.base.takeNames(&f.apps)
	overrides, err := f.overrides(cmd)
	if err != nil {
		return nil, usage(err)
	}
	if len(overrides.Apps) > 0 && len(args) > 0 {
		return nil, usagef("%q names its own apps; give it, or --app and --url, not both. Quote a command of several words", args[0])
	}
	var common study.Request
	overrides.Request(&common)
	if overrides.Traffic, err = f.traffic.read(cmd, common, urlsOf(overrides.Apps)...); err != nil {
		return nil, usage(err)
	}
	s, err := study.Load(append(args, study.DefaultSuite)[0], overrides)
	if err != nil {
		return nil, usage(err)
	}
	f.warnings = append(f.request.path.warnings(), requestWarnings(s)...)
	var apps []study.App
	for _, c := range s.Groups[0].Contenders {
		apps = append(apps, c.App)
	}
	f.warnings = append(f.warnings, noteTraffic(s.Groups[0].Request.Traffic, urlsOf(apps)...)...)
	return s, usage(cmp.Or(f.setMethod(cmd, &s.Method), f.checkEffect(s), f.checkCluster(cmd, s), f.base.double(s), pinCommits(cmd.Context(), s, f.base.ref != "", &f.warnings), s.Validate()))
}

func urlsOf(apps []study.App) (urls []string) {
	for _, app := range apps {
		urls = append(urls, app.URL)
	}
	return urls
}

func (f *planFlags) overrides(cmd *cobra.Command) (o study.Overrides, err error) {
	o = study.Overrides{Budget: time.Duration(f.budget), Full: f.full, App: f.apps.override,
		SetsKeepAlive: cmd.Flags().Changed("no-keepalive") || cmd.Flags().Changed("requests-per-conn")}
	var problems [6]error
	o.Connections, problems[0] = parseEach("-c", f.connections, func(text string) (int, error) { return study.ParseWhole(text, 1, study.MaxConnections) })
	o.GOMAXPROCS, problems[1] = parseEach("--gomaxprocs", f.gomaxprocs, study.ParseGOMAXPROCS)
	o.Apps, problems[2] = f.apps.named()
	if f.recipeApp != nil {
		o.Apps = []study.App{*f.recipeApp}
	}
	o.Request, problems[3] = f.request.change(cmd)
	o.Conf, problems[4] = f.conf.via()
	problems[5] = f.runner.override(cmd, &o)
	o.Vias, _ = parseEach("--via", f.vias, func(name string) (string, error) { return name, nil })
	// These take one contender, which is then the config's.
	if o.Conf != nil && len(o.Vias) == 0 && slices.Contains([]string{record.KindSoak, record.KindTune}, cmd.Name()) {
		o.Vias = []string{study.OwnConf}
	}
	return o, cmp.Or(problems[:]...)
}

func (f *planFlags) setMethod(cmd *cobra.Command, m *study.Method) error {
	given := cmd.Flags().Changed
	for name, value := range map[string]secondsValue{"budget": f.budget, "slice": f.slice, "max-warmup": f.maxWarmup, "start-timeout": f.apps.startTimeout} {
		if given(name) && value == 0 {
			return fmt.Errorf("--%s must be above 0, as in --%s 1s", name, name)
		}
	}
	m.Slice, m.Warmup = cmp.Or(time.Duration(f.slice), m.Slice), cmp.Or(time.Duration(f.warmup), m.Warmup)
	if given("warmup") && given("max-warmup") {
		return errors.New("--max-warmup bounds the automatic warm-up, which --warmup replaces; give one or the other")
	}
	m.MaxWarmup = cmp.Or(time.Duration(f.maxWarmup), m.MaxWarmup)
	m.CPUs, m.Kernel, m.Arrivals = cmp.Or(f.cpus, m.CPUs), cmp.Or(f.kernel, m.Kernel), cmp.Or(f.traffic.arrivals, m.Arrivals)
	if given("seed") {
		m.Seed = f.seed
	} else if m.Seed == 0 {
		m.Seed = 1 + rand.Int64N(1<<31)
	}
	return nil
}

// checkEffect refuses a flag that no contender would notice.
func (f *planFlags) checkEffect(s *study.Study) error {
	if f.apps.build != "" && !slices.ContainsFunc(s.Groups[0].Contenders, func(c study.Contender) bool { return c.App.URL == "" }) {
		return errors.New("--build has no effect on a server that already runs; leave it out, or give the app's command with --app")
	}
	if f.apps.port != 0 && !slices.ContainsFunc(s.Groups[0].Contenders, func(c study.Contender) bool { return c.App.Image != "" }) {
		return errors.New("--port says where an image listens, and there is none; have a command listen on {port}")
	}
	for _, g := range s.Groups {
		if g.Request.Streams > 1 && !slices.ContainsFunc(g.Contenders, func(c study.Contender) bool { return topology.Resolve(c, topology.Load{Request: g.Request}).HTTP2 }) {
			return errors.New("only HTTP/2 has streams, and no contender speaks it; add --http2 or a via with http2, or leave --streams out")
		}
	}
	return nil
}

// requestWarnings are for requests that may not be sent as they were meant.
func requestWarnings(s *study.Study) (warnings warning.List) {
	for _, g := range s.Groups {
		if r := g.Request; r.Method == "" && len(r.Body) > 0 {
			warnings.Add(warning.BodyWithGET)
		} else if r.Method != strings.ToUpper(r.Method) {
			warnings.Add(warning.LowerCaseMethod.With(r.Method))
		}
		if len(g.Request.Params) > 0 && !slices.ContainsFunc(g.Contenders, func(c study.Contender) bool { return c.Link().CGI() }) {
			warnings.Add(warning.ParamsUnsent)
		}
	}
	return warnings
}
