package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/gitcopy"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/warning"
)

// baseFlag races one app against itself as of a git ref.
type baseFlag struct {
	ref string
	// names are the two that --name gave, if it did.
	names []string
	// warnings are about any app with a ref, from this flag or from a study file.
	warnings warning.List
}

func (f *baseFlag) add(cmd *cobra.Command) {
	cmd.Flags().Func("base", "with one app: race it as of git `REF`, built in a temporary copy, against the working tree", func(ref string) error {
		if f.ref = strings.TrimSpace(ref); f.ref == "" {
			return errors.New("it is empty; name a branch, tag or commit, such as origin/main")
		}
		return nil
	})
}

// takeNames lets the one --app have two names, and calls an unnamed one what a study file would.
func (f *baseFlag) takeNames(apps *appFlags) {
	if f.ref == "" || len(apps.given) != 1 {
		return
	}
	if len(apps.names) == 2 {
		f.names, apps.names = apps.names, nil
	}
	if len(apps.names) == 0 {
		apps.names = []string{unnamedApp}
	}
}

const unnamedApp = "app"

func (f *baseFlag) namesFor(app study.App) (base, now string) {
	switch {
	case f.names != nil:
		return f.names[0], f.names[1]
	case app.Name == unnamedApp:
		return "base", "new"
	}
	return app.Name + "-base", app.Name
}

// apply adds the flag's app to a study, and finds the commit of every app that has a ref.
func (f *baseFlag) apply(ctx context.Context, s *study.Study) error {
	if err := f.double(s); err != nil {
		return err
	}
	return f.pin(ctx, s)
}

// printWarnings is for --dry-run, which has no run to carry them.
func (f *baseFlag) printWarnings() {
	for _, w := range f.warnings {
		fmt.Fprintln(os.Stderr, "Warning:", w.Message)
	}
}

// double puts the app as of the ref before the app of the working tree, on every via.
func (f *baseFlag) double(s *study.Study) error {
	if f.ref == "" {
		return nil
	}
	for i := range s.Groups {
		g := &s.Groups[i]
		app := g.Contenders[0].App
		switch {
		case slices.ContainsFunc(g.Contenders, func(c study.Contender) bool { return c.App.Name != app.Name }):
			return errors.New("--base races one app against its own past, and there are several; give one app, or leave --base out")
		case app.URL != "":
			return errors.New("--base cannot start an earlier build of a server that already runs; give its command with --app, in place of the URL")
		case app.Ref != "":
			return fmt.Errorf("--base races against the working tree, but the app has ref: %s; remove one of the two", app.Ref)
		}
		old := slices.Clone(g.Contenders)
		for j := range old {
			old[j].App.Ref = f.ref
			old[j].App.Name, g.Contenders[j].App.Name = f.namesFor(app)
		}
		g.Contenders = append(old, g.Contenders...)
	}
	return nil
}

// pin gives each app with a ref its commit, so that a ref that moves makes another
// plan, and checks that the app would run that commit's code.
func (f *baseFlag) pin(ctx context.Context, s *study.Study) error {
	commits := map[string]string{}
	for _, g := range s.Groups {
		for i := range g.Contenders {
			app := &g.Contenders[i].App
			if app.Ref == "" {
				continue
			}
			key := fmt.Sprintf("%q", []string{app.Dir, app.Ref, app.Command, app.Build})
			if commits[key] == "" {
				commit, err := f.resolve(ctx, *app)
				if err != nil {
					return fmt.Errorf("cannot run the app as of %s: %w", app.Ref, err)
				}
				commits[key] = commit
			}
			app.Commit = commits[key]
		}
	}
	return nil
}

func (f *baseFlag) resolve(ctx context.Context, app study.App) (string, error) {
	repo, err := gitcopy.Open(ctx, app.Dir)
	if err != nil {
		return "", err
	}
	ref := app.Ref
	if app.Commit != "" { // a saved run goes on with the commit that it began with
		ref = app.Commit
	}
	if app.Commit, err = repo.Resolve(ctx, ref); err != nil {
		return "", err
	}
	doubtful, err := checkRunsCopy(ctx, repo, app)
	switch {
	case doubtful != "":
		f.warnings.Add(warning.MaybeSameProgram.With(doubtful))
	case f.ref != "" && repo.Unchanged(ctx, app.Commit):
		f.warnings.Add(warning.SameProgram.With(app.Ref))
	}
	return app.Commit, err
}
