package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/recipes"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/session"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/internal/tune"
	"github.com/servebench/servebench/internal/warning"
)

type adviseFlags struct {
	planFlags
	goal          goalFlags
	drills        drillFlags
	recipe, entry string
	servers, from []string
	yes, noDrills bool
}

// notForAdvice are the flags of a plan that a recipe settles, or that drills cannot do with.
var notForAdvice = []string{"app", "image", "url", "speaks", "build", "gomaxprocs", "full", "kernel", "generator", "driver", "listen", "slice"}

func adviseCommand() *cobra.Command {
	var f adviseFlags
	cmd := &cobra.Command{
		Use:   "advise [DIR]",
		Short: "Find the server, the workers and the config for a project",
		Long: "advise recognises the project in DIR, tries its servers and their settings for the most traffic within\n" +
			"an objective, confirms the best in a fresh race, drills it, and exports it. It changes nothing in the\n" +
			"project, and says what it will fetch and run before it does.",
		Example: `  servebench advise
  servebench advise ~/shop --path /items --slo 'p99<200ms' --memory 512Mi
  servebench advise --traffic access.log --server gunicorn,granian --yes`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	f.goal.add(cmd)
	flags.BoolVarP(&f.yes, "yes", "y", false, "do not ask before fetching and running")
	flags.StringVar(&f.recipe, "recipe", "", "the kind of project, a `NAME` of "+strings.Join(recipes.Names(), ", ")+", or a file (default: recognised)")
	flags.StringVar(&f.entry, "entry", "", "what the server is to run, such as shop.wsgi:application, ./cmd/api or server.js (default: found)")
	flags.StringSliceVar(&f.servers, "server", nil, "try only this `LIST` of the recipe's servers")
	flags.StringSliceVar(&f.from, "from", nil, "what you run today, as `KEY=VALUE`, such as server=uwsgi,workers=4 (default: read from the project's files)")
	flags.BoolVar(&f.noDrills, "no-drills", false, "leave the drills out")
	f.drills.add(cmd)
	f.add(cmd)
	cmd.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	for _, name := range notForAdvice {
		flags.Lookup(name).Hidden = true
	}
	flags.Lookup("budget").Usage = "time under load for the search and its confirmation; starts, warm-ups and drills are extra (default 3m)"
	flags.Lookup("via").Usage = "the `PROXY` in front, one of " + strings.Join(study.ViaKinds(), ", ") + " (default: nginx)"
	flags.Lookup("out").Usage = "save the run and the export in `DIR` (default: a new one under servebench-runs, or in your cache if that is inside the project)"
	return cmd
}

func (f *adviseFlags) run(cmd *cobra.Command, args []string) error {
	for _, name := range notForAdvice {
		if cmd.Flags().Changed(name) {
			return usagef("--%s does not go with advise, whose recipe starts the app; leave it out, or use tune", name)
		}
	}
	project, err := openProject(cmp.Or(strings.Join(args, ""), "."), f.recipe, f.entry)
	if err != nil {
		return usage(err)
	}
	plan, space, err := f.plan(cmd, project)
	if err != nil {
		return usage(err)
	}
	missing, err := f.announce(cmd, project, space)
	if err == nil {
		err = f.ask(cmd)
	}
	if err != nil {
		return usage(err)
	}
	if err := installTools(cmd, missing); err != nil {
		return err
	}
	if f.out, err = outsideProject(f.out, project.Dir); err != nil {
		return err
	}
	return f.measure(cmd.Context(), session.Options{Kind: record.KindAdvise, Study: plan, NeedsRate: true},
		func(s *session.Session) error { return s.Advise(cmd.Context(), project, space, len(f.from) == 0) },
		func(run *record.Run) *exitError {
			if run.Advice.Best == nil {
				return &exitError{code: exitNoResult}
			}
			return f.drills.exit(run)
		})
}

// openProject takes any recipe, unless one is named.
func openProject(dir, recipe, entry string) (*recipes.Project, error) {
	var known []*recipes.Recipe
	var err error
	if recipe == "" {
		known, err = recipes.All()
	} else {
		known = make([]*recipes.Recipe, 1)
		known[0], err = recipes.Load(recipe)
	}
	if err != nil {
		return nil, err
	}
	return recipes.Open(dir, known, entry)
}

var notInAppName = regexp.MustCompile(`[^\w.-]+`)

func projectName(p *recipes.Project) string {
	name := strings.Trim(notInAppName.ReplaceAllString(filepath.Base(p.Dir), "-"), "-.")
	return cmp.Or(name[:min(len(name), 40)], "app")
}

// plan starts from what the project runs today, behind nginx.
func (f *adviseFlags) plan(cmd *cobra.Command, p *recipes.Project) (*study.Study, *tune.Space, error) {
	for _, name := range f.servers {
		if _, err := p.Server(name); err != nil {
			return nil, nil, fmt.Errorf("--server: %w", err)
		}
	}
	today := p.InUse()
	server, settings := today.Server, today.Settings
	if len(f.servers) > 0 && !slices.Contains(f.servers, server) {
		server, settings = f.servers[0], nil
	}
	app, err := study.App{Name: cmp.Or(strings.Join(f.apps.names, "-"), projectName(p))}.OnServer(p, server, settings)
	if err != nil {
		return nil, nil, err
	}
	f.recipeApp, f.apps.names = &app, nil
	if runner := f.runner.runner; runner != study.RunnerProcess && slices.Contains(study.Runners, runner) && app.Image == "" {
		return nil, nil, fmt.Errorf("--runner %s runs images; leave it out, or add --recipe docker for the project's Dockerfile", runner)
	}
	if err := f.chooseVia(app, cmd.Flags().Changed("nginx-conf")); err != nil {
		return nil, nil, err
	}
	plan, err := f.study(cmd, nil)
	if err != nil {
		return nil, nil, err
	}
	plan.Name, plan.Description = app.Name, "Which server and settings carry the most traffic for this "+p.Title+" project?"
	goal, err := f.goal.goal(cmd, &plan.Method, true)
	if err = cmp.Or(err, f.drills.apply(cmd, plan, !f.noDrills)); err != nil {
		return nil, nil, err
	}
	space, err := tune.NewSpace(plan, tune.Options{From: f.from, Goal: goal, Servers: f.servers, RecipeOnly: true})
	if err != nil {
		return nil, nil, err
	}
	plan.Groups = []study.Group{space.Start()}
	if files := p.DebugFiles(); len(files) > 0 {
		f.warnings.Add(warning.DebugMode.With(files[0]))
	}
	return plan, space, nil
}

// chooseVia leaves one via in the flags.
func (f *adviseFlags) chooseVia(app study.App, ownConf bool) error {
	switch {
	case len(f.vias) > 1 || len(f.connections) > 1:
		return errors.New("advise takes one --via, and one -c; race several with compare")
	case ownConf && len(f.vias) == 1 && f.vias[0] != study.OwnConf:
		return errors.New("advise takes one via, and --nginx-conf is one; leave out that or --via")
	case ownConf:
		f.vias = []string{study.OwnConf}
	case len(f.vias) == 0:
		f.vias = []string{app.DefaultProxies()[0].Kind}
	}
	via, err := study.NewVia(f.vias[0])
	if c := (study.Contender{App: app, Via: via}); err == nil && via.Kind != study.OwnConf && !slices.Contains(app.Links(), c.Link()) {
		return fmt.Errorf("%s cannot reach %s; choose another --via, or leave it out. For TLS at the proxy, give --from tls=true", via.Name, app.Recipe.Server)
	}
	return nil
}

// announce says what will be run, and returns the programs that must first be fetched.
func (f *adviseFlags) announce(cmd *cobra.Command, p *recipes.Project, space *tune.Space) (missing []string, _ error) {
	g := space.Start()
	lines := []string{fmt.Sprintf("%s is a %s project, whose app is %s.", p.Dir, p.Title, p.Entry), "It will be started many times, with other settings, as:"}
	var packages []string
	onEach, leftOut := space.OnEachServer()
	for _, c := range onEach {
		if c.App.Build != "" {
			lines = append(lines, "  "+strings.ReplaceAll(c.App.Build, "{engine}", cmp.Or(f.runner.runner, "docker or podman")))
		}
		if c.App.Image != "" {
			lines = append(lines, "  a container of "+c.App.Image+", which stays among your engine's images")
		} else {
			lines = append(lines, "  "+c.App.Command)
		}
		missing, packages = append(missing, missingTools(c)...), append(packages, c.App.Recipe.Pip...)
	}
	for _, why := range leftOut {
		lines = append(lines, fmt.Sprintf("A server is left out, since %v.", why))
	}
	if limits := g.Contenders[0].Limits; limits != (study.Limits{}) {
		lines = append(lines, fmt.Sprintf("It runs with the limits %s.", limits))
	}
	if today := p.InUse(); today.File != "" {
		lines = append(lines, fmt.Sprintf("Of %s, only the server's name and plain values of its settings are read, and nothing else of: %.200s", today.File, today.Line))
	}
	if len(f.from) == 0 {
		lines = append(lines, "The first is the starting point. If you run something else today, give that with --from, as in --from "+exampleFrom(g.Contenders[0].App.Recipe)+".")
	}
	slices.Sort(missing)
	slices.Sort(packages)
	missing = slices.Compact(missing)
	if i := slices.IndexFunc(missing, func(name string) bool { return !slices.Contains(tools.Names(), name) }); i >= 0 {
		return nil, fmt.Errorf("the project needs %s, which servebench cannot fetch; install it, and put it on PATH", missing[i])
	}
	cache, _ := tools.CacheDir() // fetching says if there is none
	if len(missing) > 0 {
		lines = append(lines, fmt.Sprintf("To be fetched into %s: %s.", cache, strings.Join(missing, ", ")))
	}
	if len(packages) > 0 {
		lines = append(lines, fmt.Sprintf("To be fetched by pip into %s, for each server that the project lacks: %s.", cache, strings.Join(slices.Compact(packages), " ")))
	}
	lines = append(lines, fmt.Sprintf("The load is %s, through %s on loopback, for %s; starts, warm-ups and drills add some minutes, and for a JVM more.",
		describeRequest(g), g.Contenders[0].Via.Kind, format.Duration(cmp.Or(time.Duration(f.budget), tune.GoalBudget))),
		"Warning: the app will use the database, and whatever else, that it is configured with. Do not point it at production's.")
	for _, w := range f.warnings {
		lines = append(lines, "Warning: "+w.Message)
	}
	fmt.Fprintln(cmd.ErrOrStderr(), format.Printable(record.MaskText(strings.Join(lines, "\n")), true))
	return missing, nil
}

func exampleFrom(launch *recipes.Launch) string {
	parts := []string{"server=" + launch.Server}
	for _, name := range slices.Sorted(maps.Keys(launch.Settings)) {
		parts = append(parts, name+"="+launch.Settings[name])
	}
	return strings.Join(parts, ",")
}

func (f *adviseFlags) ask(cmd *cobra.Command) error {
	if f.yes {
		return nil
	}
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return errors.New("there is no terminal to ask at, so nothing was run; add --yes to go ahead")
	}
	fmt.Fprint(cmd.ErrOrStderr(), "Go ahead? [y/N] ")
	answered := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // no answer is a no
		answered <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-cmd.Context().Done():
		return cmd.Context().Err()
	case answer := <-answered:
		if answer != "y" && answer != "yes" {
			return errors.New("nothing was run")
		}
		return nil
	}
}

// outsideProject keeps a run that has no --out from becoming part of the project.
func outsideProject(out, project string) (string, error) {
	// One that cannot be resolved is empty, and then nothing lies below it.
	here, _ := os.Getwd()
	here, _ = filepath.EvalSymlinks(here)
	project, _ = filepath.EvalSymlinks(project)
	if below, _ := filepath.Rel(project, here); out != "" || !filepath.IsLocal(below) {
		return out, nil
	}
	cache, err := tools.CacheDir()
	return filepath.Join(cache, "runs", filepath.Base(project)+time.Now().Format("-20060102-150405")), err
}
