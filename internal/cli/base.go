package cli

import (
	"context"
	"errors"
	"fmt"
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

// pinCommits gives each app with a ref its commit, so that a ref that moves makes another
// plan, and checks that the app would run that commit's code. againstTree
// says that it races the working tree.
func pinCommits(ctx context.Context, s *study.Study, againstTree bool, warnings *warning.List) error {
	commits := map[string]string{}
	for _, g := range s.Groups {
		for i := range g.Contenders {
			app := &g.Contenders[i].App
			if app.Ref == "" {
				continue
			}
			key := fmt.Sprintf("%q", []string{app.Dir, app.Ref, app.Command, app.Build})
			if commits[key] == "" {
				commit, err := commitOf(ctx, *app, againstTree, warnings)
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

func commitOf(ctx context.Context, app study.App, againstTree bool, warnings *warning.List) (string, error) {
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
		warnings.Add(warning.MaybeSameProgram.With(doubtful))
	case againstTree && repo.Unchanged(ctx, app.Commit):
		warnings.Add(warning.SameProgram.With(app.Ref))
	}
	return app.Commit, err
}
