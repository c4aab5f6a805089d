package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/session"
	"github.com/servebench/servebench/internal/study"
)

// drillFlags are those that drill and compare share.
type drillFlags struct {
	only                []string
	inherit, failOnLoss bool
}

func (f *drillFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.only, "only", nil, "the drills to run, a `LIST` of "+strings.Join(study.Drills, ", ")+" (default all)")
	flags.BoolVar(&f.failOnLoss, "fail-on-loss", false, "exit 3 if a drill fails, whatever its fix")
	flags.BoolVar(&f.inherit, "inherit-socket", false, "in drills, the app takes its socket from systemd (default: judged from its command)")
	_ = cmd.RegisterFlagCompletionFunc("only", cobra.FixedCompletions(study.Drills, cobra.ShellCompDirectiveNoFileComp))
}

// apply puts the drills in a plan, if they are wanted or it has some already.
func (f *drillFlags) apply(cmd *cobra.Command, s *study.Study, wanted bool) error {
	given := cmd.Flags().Changed
	if !wanted && len(s.Method.Drills) == 0 {
		if given("only") || given("fail-on-loss") || given("inherit-socket") {
			return errors.New("--only, --fail-on-loss and --inherit-socket are about drills; add --drills, or leave them out")
		}
		return nil
	}
	if given("generator") || given("driver") {
		return errors.New("drills follow each request, which takes this machine's own generator; leave out --generator and --driver, or drill the saved run afterwards")
	}
	if f.failOnLoss && !slices.ContainsFunc(s.Groups[0].Contenders, func(c study.Contender) bool { return c.Limits.Copies() == 1 }) {
		return errors.New("drills follow one copy of an app, so --fail-on-loss would have nothing to go by; leave out that, or the replicas")
	}
	only, err := parseEach("--only", f.only, study.ParseDrill)
	switch {
	case err != nil:
		return err
	case given("only") && len(only) == 0:
		return fmt.Errorf("--only is empty; give some of %s", strings.Join(study.Drills, ", "))
	case given("only"):
		s.Method.Drills = only
	case len(s.Method.Drills) == 0:
		s.Method.Drills = study.Drills
	}
	for _, g := range s.Groups {
		for i := range g.Contenders {
			if given("inherit-socket") {
				g.Contenders[i].App.InheritSocket = &f.inherit
			}
		}
	}
	return nil
}

// exit does not let a run pass that tested nothing.
func (f *drillFlags) exit(run *record.Run) *exitError {
	switch {
	case !f.failOnLoss:
		return nil
	case len(run.DrillsWith(record.DrillFailed, "")) > 0:
		return &exitError{code: exitGate}
	}
	for _, c := range run.Groups[0].Contenders {
		if c.Status != record.StatusOK && run.Advice == nil || len(run.DrillsWith(record.DrillHeld, "")) == 0 {
			return &exitError{exitNoResult, fmt.Errorf("--fail-on-loss has nothing to go by, since %s could not be drilled; the report says why", c.Name)}
		}
	}
	for _, d := range run.DrillsWith(record.DrillSkipped, "") {
		if d.Inconclusive {
			return &exitError{exitNoResult, fmt.Errorf("--fail-on-loss has nothing to go by, since %s showed nothing of %s; the report says why, and --only leaves it out", d.Drill, d.Contender)}
		}
	}
	return nil
}

type drillCommandFlags struct {
	planFlags
	drills     drillFlags
	contenders []string
}

func drillCommand() *cobra.Command {
	var f drillCommandFlags
	cmd := &cobra.Command{
		Use:   "drill [SUITE | FILE.yaml | RUN]",
		Short: "Find what a setup loses in production, and prove the fix",
		Long: "drill runs each contender with its production config, under a modest load. It then sends slow clients,\n" +
			"lets connections fall idle, restarts, crashes and overloads it, and accounts for every request.\n" +
			"A drill that fails is run again with its fix, and export carries those that held.",
		Example: `  servebench drill --app 'gunicorn -b 127.0.0.1:{port} shop:app'
  servebench drill --app './myapp -port {port}' --nginx-conf site.conf --only idle,restart --fail-on-loss
  servebench drill runs/monday --contender shop/nginx-http`,
		RunE: f.run,
	}
	f.drills.add(cmd)
	cmd.Flags().StringSliceVar(&f.contenders, "contender", nil, "drill only these contenders, a `LIST` of names (default all)")
	f.add(cmd)
	for _, name := range []string{"budget", "slice", "generator", "driver", "listen"} {
		cmd.Flags().Lookup(name).Hidden = true
	}
	return cmd
}

func (f *drillCommandFlags) run(cmd *cobra.Command, args []string) error {
	plan, err := f.plan(cmd, args)
	if err != nil {
		return usage(err)
	}
	return f.measure(cmd.Context(), session.Options{Kind: record.KindDrill, Study: plan},
		func(s *session.Session) error { return s.Drill(cmd.Context()) },
		func(run *record.Run) *exitError {
			// Servers that were given by URL are left alone, which is no fault.
			if !f.drills.failOnLoss && !slices.ContainsFunc(plan.Groups[0].Contenders, func(c study.Contender) bool { return c.App.URL == "" }) {
				return &exitError{}
			}
			return f.drills.exit(run)
		})
}

func (f *drillCommandFlags) plan(cmd *cobra.Command, args []string) (s *study.Study, err error) {
	if path := strings.Join(args, ""); isRun(path) {
		s, err = f.savedPlan(cmd, path)
	} else {
		s, err = f.study(cmd, args)
	}
	if err != nil {
		return nil, err
	}
	f.keepFirstGroup(record.KindDrill, s, s.Groups[0])
	g := &s.Groups[0]
	var names []string
	for _, c := range g.Contenders {
		names = append(names, c.Name())
	}
	for _, name := range f.contenders {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("--contender: %w", study.Unknown("contender", name, names))
		}
	}
	g.Contenders = slices.DeleteFunc(g.Contenders, func(c study.Contender) bool { return len(f.contenders) > 0 && !slices.Contains(f.contenders, c.Name()) })
	return s, f.drills.apply(cmd, s, true)
}

// isRun leaves a suite's name to the suite.
func isRun(path string) bool {
	_, notSuite := study.SuiteText(path)
	info, err := os.Stat(path)
	return notSuite != nil && err == nil && (info.IsDir() || filepath.Base(path) == record.RunFile)
}

func (f *drillCommandFlags) savedPlan(cmd *cobra.Command, path string) (s *study.Study, err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if !slices.Contains([]string{"only", "fail-on-loss", "inherit-socket", "contender", "out", "json"}, flag.Name) {
			err = fmt.Errorf("--%s cannot change a saved run's plan; leave it out, or give the apps in place of the run", flag.Name)
		}
	})
	if err != nil {
		return nil, err
	}
	if s, err = session.StudyToDrill(path); err != nil {
		return nil, err
	}
	return s, cmp.Or(checkCommand(cmd, s.Method.Runner), pinCommits(cmd.Context(), s, false, &f.warnings))
}
