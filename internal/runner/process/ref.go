package process

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/servebench/servebench/internal/gitcopy"
	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
)

// copiesVariable names the directory that ShareCopies made, for the second run of the command.
const copiesVariable = "SERVEBENCH_COPIES"

// ShareCopies makes every Runner keep its copies of commits in one directory
// until release, so that what Prebuild built in a copy is there in the namespace.
func ShareCopies(contenders []topology.Topology) (release func(), err error) {
	if host.InNamespace() || !slices.ContainsFunc(contenders, func(t topology.Topology) bool { return t.App.Commit != "" }) {
		return func() {}, nil
	}
	r, err := Open(Options{})
	if err != nil {
		return nil, err
	}
	return func() { r.Close() }, os.Setenv(copiesVariable, r.dir)
}

// inCopy moves an app that has a commit to the same directory of a copy of that
// commit. The plan keeps the user's directory, so no temporary path is saved.
func (r *Runner) inCopy(ctx context.Context, app study.App) (study.App, error) {
	if app.Commit == "" {
		return app, nil
	}
	key := fmt.Sprintf("copy-%.6x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", app.Name, app.Dir, app.Commit)))
	dir, err := r.once(key, func() (string, error) {
		repo, err := gitcopy.Open(ctx, app.Dir)
		if err != nil {
			return "", err
		}
		parent := r.dir
		if shared := os.Getenv(copiesVariable); shared != "" {
			parent = shared
		}
		// Some tools name what they build after its directory.
		dest := filepath.Join(parent, key, filepath.Base(repo.Root))
		if _, err := os.Stat(dest); err != nil {
			if err := repo.Copy(ctx, app.Commit, dest); err != nil {
				os.RemoveAll(dest)
				return "", fmt.Errorf("cannot copy %s: %w", app.Ref, err)
			}
		}
		return filepath.Join(dest, repo.Subdir), nil
	})
	app.Dir = dir
	return app, err
}

// explainCopy adds the likeliest cause to a failure in a copy.
func explainCopy(app study.App, err error) error {
	failure, ok := errors.AsType[*runner.StartError](err)
	if !ok || app.Commit == "" || failure.Collision || failure.Tier != topology.AppTier && failure.Tier != "build" {
		return err
	}
	explained := *failure
	explained.Reason += fmt.Sprintf("; it ran in a copy of %s, which lacks untracked files such as node_modules, a venv or .env: "+
		"make them with --build, or the study's build key", app.Ref)
	return &explained
}
