package cli

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/study"
)

// planFlags make a study, for every command that starts servers.
type planFlags struct {
	apps      appFlags
	base      baseFlag
	request   requestFlags
	generator generatorFlags

	vias, connections, gomaxprocs []string
	path, cpus, kernel, listen    string
	budget, slice, warmup         secondsValue
	maxWarmup                     secondsValue
	seed                          int64
	full                          bool

	out  string
	json bool
}

func (f *planFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	f.apps.add(cmd)
	flags.StringSliceVar(&f.vias, "via", nil, "ways to reach the apps, a `LIST` of "+strings.Join(study.ViaKinds(), ", ")+
		" (default: those of the first five that the app speaks)")
	flags.StringVar(&f.path, "path", "", "the `PATH` to request (default /)")
	flags.StringSliceVarP(&f.connections, "connections", "c", nil, "connections; a `LIST` makes one group for each (default: just enough to saturate)")
	flags.StringSliceVar(&f.gomaxprocs, "gomaxprocs", nil, "the apps' GOMAXPROCS; a `LIST` of numbers or 'all' makes one group for each")
	flags.Var(&f.budget, "budget", "time under load for one group; starting and warming the processes is extra (default 30s for one contender, 45s for up to five, then 9s each)")
	flags.Var(&f.warmup, "warmup", "load each contender this long after every start, on top of the budget (default: until it is steady)")
	flags.Var(&f.maxWarmup, "max-warmup", "give up waiting for a contender to become steady after this long (default 4 times the budget, at most 2m)")
	flags.Var(&f.slice, "slice", "the length of one burst of load (default 10ms, more for a slow app)")
	flags.StringVar(&f.cpus, "cpus", "", "the servers' CPUs, a `LIST` such as 2-5; the generator gets the rest")
	flags.StringVar(&f.kernel, "kernel", "", "'host', or 'tuned' for raised sysctls in a private network namespace")
	flags.Int64Var(&f.seed, "seed", 0, "the seed for the order of slices (default: a random one)")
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
	s, err := f.load(args)
	if err == nil {
		err = f.override(cmd, s)
	}
	if err == nil {
		err = f.base.apply(cmd.Context(), s)
	}
	if err == nil {
		err = s.Validate()
	}
	return s, usage(err)
}

func (f *planFlags) load(args []string) (s *study.Study, err error) {
	overrides := study.Overrides{Budget: time.Duration(f.budget), Full: f.full}
	if overrides.Connections, err = parseEach("-c", f.connections, parseConnections); err != nil {
		return nil, err
	}
	if overrides.GOMAXPROCS, err = parseEach("--gomaxprocs", f.gomaxprocs, study.ParseGOMAXPROCS); err != nil {
		return nil, err
	}
	vias, _ := parseEach("--via", f.vias, func(name string) (string, error) { return name, nil })
	switch {
	case len(f.apps.given) > 0 && len(args) > 0:
		return nil, fmt.Errorf("%q names its own apps; give it, or --app and --url, not both. Quote a command of several words", args[0])
	case len(f.apps.given) > 0:
		contenders, err := f.apps.contenders(vias)
		if err != nil {
			return nil, err
		}
		return sweep(contenders, overrides), nil
	case len(f.apps.names) > 0 || len(f.apps.speaks) > 0:
		return nil, errors.New("--name and --speaks describe the apps given by --app or --url; add one of those")
	}
	name := study.DefaultSuite
	if len(args) > 0 {
		name = args[0]
	}
	if s, err = study.Load(name, overrides); err != nil {
		return nil, err
	}
	return s, chooseVias(s, vias)
}

func (f *planFlags) override(cmd *cobra.Command, s *study.Study) error {
	given := cmd.Flags().Changed
	for name, value := range map[string]secondsValue{"budget": f.budget, "slice": f.slice, "max-warmup": f.maxWarmup, "start-timeout": f.apps.startTimeout} {
		if given(name) && value == 0 {
			return fmt.Errorf("--%s must be above 0, as in --%s 1s", name, name)
		}
	}
	if err := f.apps.checkBuild(s); err != nil {
		return err
	}
	m := &s.Method
	m.Slice, m.Warmup = cmp.Or(time.Duration(f.slice), m.Slice), cmp.Or(time.Duration(f.warmup), m.Warmup)
	if given("warmup") && given("max-warmup") {
		return errors.New("--max-warmup bounds the automatic warm-up, which --warmup replaces; give one or the other")
	}
	m.MaxWarmup = cmp.Or(time.Duration(f.maxWarmup), m.MaxWarmup)
	m.CPUs, m.Kernel = cmp.Or(f.cpus, m.CPUs), cmp.Or(f.kernel, m.Kernel)
	if given("seed") {
		m.Seed = f.seed
	} else if m.Seed == 0 {
		m.Seed = 1 + rand.Int64N(1<<31)
	}
	for i := range s.Groups {
		g := &s.Groups[i]
		g.Request.Path = cmp.Or(rooted(f.path), g.Request.Path)
		if err := f.request.apply(cmd, &g.Request); err != nil {
			return err
		}
		for j := range g.Contenders {
			f.apps.override(&g.Contenders[j].App)
		}
	}
	return nil
}

// rooted lets a path be typed without its first slash.
func rooted(path string) string {
	if path == "" || path[0] == '/' || strings.Contains(path, "://") {
		return path
	}
	return "/" + path
}

func parseEach[T comparable](flag string, texts []string, parse func(string) (T, error)) (values []T, err error) {
	for _, text := range texts {
		value, err := parse(strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
		if !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values, nil
}

func parseConnections(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 1 {
		return 0, fmt.Errorf("%q is not a number of connections; give 1 or more, as in -c 10,100", text)
	}
	return n, nil
}

// sweep makes one group for each combination of connections and GOMAXPROCS.
func sweep(contenders []study.Contender, o study.Overrides) *study.Study {
	orDefault := func(values []int) []int {
		if len(values) == 0 {
			return []int{0}
		}
		return values
	}
	s := &study.Study{Name: "apps"}
	for _, connections := range orDefault(o.Connections) {
		for _, procs := range orDefault(o.GOMAXPROCS) {
			var name []string
			if len(o.Connections) > 1 {
				name = append(name, fmt.Sprintf("c=%d", connections))
			}
			if len(o.GOMAXPROCS) > 1 {
				name = append(name, "gomaxprocs="+study.FormatGOMAXPROCS(procs))
			}
			g := study.Group{
				Name: strings.Join(name, " "), Connections: connections, GOMAXPROCS: procs, Budget: o.Budget,
				Contenders: slices.Clone(contenders),
			}
			for i := range g.Contenders {
				g.Contenders[i].App.GOMAXPROCS = procs
			}
			s.Groups = append(s.Groups, g)
		}
	}
	return s
}

// chooseVias keeps the study's contenders that go by the named vias. A kind of
// via that the study lacks is put in front of its first app.
func chooseVias(s *study.Study, names []string) error {
	if len(names) == 0 {
		return nil
	}
	for i := range s.Groups {
		g := &s.Groups[i]
		var chosen []study.Contender
		for _, name := range names {
			found := slices.DeleteFunc(slices.Clone(g.Contenders), func(c study.Contender) bool { return c.Via.Name != name })
			if len(found) == 0 {
				via, err := study.NewVia(name)
				if err != nil {
					return fmt.Errorf("--via: %w", err)
				}
				found = []study.Contender{{App: g.Contenders[0].App, Via: via}}
			}
			chosen = append(chosen, found...)
		}
		// Apps stay in the study's order, so that the first is still the baseline.
		place := func(c study.Contender) int {
			return slices.IndexFunc(g.Contenders, func(d study.Contender) bool { return d.App.Name == c.App.Name })
		}
		slices.SortStableFunc(chosen, func(a, b study.Contender) int { return place(a) - place(b) })
		g.Contenders = chosen
	}
	return nil
}
