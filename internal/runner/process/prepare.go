package process

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/runner/process/keeper"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/internal/topology"
)

// Prepare finds a contender's programs, checks its settings, builds its app and seeds its services.
func (r *Runner) Prepare(ctx context.Context, t topology.Topology) error {
	if _, _, err := r.prepareApp(ctx, t); err != nil {
		return err
	}
	for _, tier := range t.Tiers {
		if tier.Kind != nil {
			if _, err := r.seeded(ctx, tier); err != nil {
				return err
			}
		}
	}
	return nil
}

// prepareApp checks a contender and builds its app. It returns the app as it runs, and the build's output.
func (r *Runner) prepareApp(ctx context.Context, t topology.Topology) (app study.App, output string, err error) {
	if err := r.check(ctx, t); err != nil {
		return app, "", err
	}
	if app, err = r.inCopy(ctx, t.App); err == nil {
		_, err = r.recipeEnv(ctx, app)
	}
	if err == nil {
		output, err = r.buildOnce(ctx, app, t.Load)
	}
	if err == nil && app.Image != "" {
		_, err = r.image(ctx, app)
	}
	return app, output, explainCopy(app, err)
}

// check starts nothing.
func (r *Runner) check(ctx context.Context, t topology.Topology) error {
	if dir := t.App.Dir; dir != "" {
		if _, err := os.Stat(dir + "/."); err != nil {
			return &runner.StartError{Tier: topology.AppTier, Reason: fmt.Sprintf("the app cannot run in %s: %v", dir, rootCause(err))}
		}
	}
	for _, tool := range t.Tools {
		if _, err := r.find(tool); err != nil {
			return err
		}
	}
	_, build, err := r.askProxy(ctx, t.Proxy)
	return cmp.Or(err, t.CheckProxy(build))
}

// askProxy finds a proxy's program, and has it describe its build.
func (r *Runner) askProxy(ctx context.Context, proxy *program.Proxy) (path, build string, err error) {
	if proxy == nil || len(proxy.Tools) == 0 {
		return r.options.Self, "", nil
	}
	if path, err = r.find(proxy.Tools[0].Name); err != nil || proxy.BuildFlags == nil {
		return path, "", err
	}
	build, err = once(r, "ask "+path, func() (string, error) {
		ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
		defer cancel()
		return tools.Run(ctx, "", nil, append([]string{path}, proxy.BuildFlags...)...)
	})
	return path, build, err
}

// builtVariable lists the builds that Prebuild did, for the second run of the command.
const builtVariable = "SERVEBENCH_BUILT"

// Prebuild runs the contenders' builds while there still is a network, before
// host.EnterNamespace; Prepare in the namespace then skips them, and uses its copies until release. A
// build that fails, or that writes to {dir}, is left for Prepare to run again.
func Prebuild(ctx context.Context, options Options, contenders []topology.Topology) (release func(), err error) {
	if host.InNamespace() {
		return func() {}, nil
	}
	r, err := Open(options)
	if err != nil {
		return func() {}, err
	}
	var done []string
	for _, t := range contenders {
		if app, output, err := r.prepareApp(ctx, t); err == nil && output == "" {
			done = append(done, buildKey(app))
		}
	}
	slices.Sort(done)
	return func() { r.Close() }, errors.Join(os.Setenv(builtVariable, strings.Join(slices.Compact(done), " ")), os.Setenv(copiesVariable, r.dir), ctx.Err())
}

// buildKey leaves out Env but for what the command names, so that an app is
// not built again for each value of a knob.
func buildKey(app study.App) string {
	used := maps.Clone(app.Env)
	maps.DeleteFunc(used, func(name, _ string) bool { return !strings.Contains(app.Build, name) })
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", app.Name, app.Dir, app.Build, used)))[:16]
}

// buildOnce returns the directory of what the app's build wrote to {dir}, or "".
func (r *Runner) buildOnce(ctx context.Context, app study.App, load topology.Load) (string, error) {
	key := buildKey(app)
	if app.Build == "" || slices.Contains(strings.Fields(os.Getenv(builtVariable)), key) {
		return "", nil
	}
	return once(r, "build "+key, func() (string, error) {
		at, err := r.newPlace()
		if err != nil {
			return "", err
		}
		own := map[string]string{"dir": at.Dir}
		if app.Image != "" {
			e, err := r.engine(ctx)
			if own["engine"] = e.path; err != nil {
				return "", err
			}
		}
		spec := shell(app, app.Build, []string{"SERVEBENCH_DIR=" + at.Dir}, load.Values(app, r.options.Self), own)
		env, _ := r.recipeEnv(ctx, app) // prepareApp has seen to it
		spec.Env = append(spec.Env, env...)
		if err := r.runJob(ctx, "build", spec); err != nil {
			return "", err
		}
		if output, err := os.ReadDir(at.Dir); len(output) == 0 {
			return "", err
		}
		return at.Dir, nil
	})
}

// runJob runs a program to its end, on every CPU.
func (r *Runner) runJob(ctx context.Context, name string, spec keeper.Spec) error {
	spec.Job, spec.CPUs, spec.Grace = true, host.AllowedCPUs(), appGrace
	job, err := r.janitor.Start(spec)
	if err != nil {
		return err
	}
	defer job.Stop()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-job.Ended():
	}
	if how, failed := job.Outcome(); failed {
		return &runner.StartError{Tier: name, Reason: fmt.Sprintf("the %s %s", name, how), Log: job.Log.Tail(logLines),
			Files: []runner.File{{Name: strings.ReplaceAll(name, " ", "-") + ".log", Data: []byte(job.Log.String())}}}
	}
	return nil
}
