package stack

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/stack/keeper"
	"github.com/servebench/servebench/internal/study"
)

// Prepare does a contender's slow work, once: it finds its programs, checks its
// settings, builds its app and seeds its databases. A *tools.MissingError means
// that the contender is to be skipped.
func (s *Stack) Prepare(ctx context.Context, c study.Contender) error {
	if err := s.check(ctx, c); err != nil {
		return err
	}
	app, err := s.inCopy(ctx, c.App)
	if err != nil {
		return err
	}
	if _, err := s.built(ctx, app); err != nil {
		return explainCopy(app, err)
	}
	for _, service := range c.App.Services {
		if isMariaDB(service) {
			if _, err := s.seeded(ctx, service); err != nil {
				return err
			}
		}
	}
	return nil
}

// check finds what is missing or wrong without starting anything.
func (s *Stack) check(ctx context.Context, c study.Contender) error {
	if err := c.Via.Validate(); err != nil {
		return err
	}
	if dir := c.App.Dir; dir != "" {
		if _, err := os.Stat(dir + "/."); err != nil {
			return &StartError{Tier: AppTier, Reason: fmt.Sprintf("the app cannot run in %s: %v", dir, rootCause(err))}
		}
	}
	app := endpoint{scheme: "http", addr: "127.0.0.1:65534"}
	if c.App.URL != "" {
		var err error
		if app, err = parseEndpoint(c.App.URL); err != nil {
			return err
		}
		if link := c.App.Links()[0]; link != c.Link() {
			return fmt.Errorf("%s reaches its app over %s, but the URL of %s is %s; choose another via", c.Via.Kind, c.Link(), c.App.Name, link)
		}
	} else if strings.HasPrefix(string(c.Link()), "fcgi") {
		app.scheme = "fcgi"
	}
	o := s.currentOptions()
	needed := c.App.Requires
	if slices.ContainsFunc(c.App.Services, isMariaDB) {
		needed = slices.Concat(needed, mariaDBTools)
	}
	for _, tool := range needed {
		if _, err := o.find(tool); err != nil {
			return err
		}
	}
	if c.Via.Proxy() == "" {
		return nil
	}
	spec, err := s.proxySpec(ctx, o, c.Via)
	if err != nil {
		return err
	}
	spec.Listen, spec.App = "127.0.0.1:65535", app.forProxy(o.ReadyHeader)
	_, err = proxies[c.Via.Proxy()].Plan(spec)
	return err
}

// builtVariable lists the builds that Prebuild did, for the second run of the command.
const builtVariable = "SERVEBENCH_BUILT"

// Prebuild runs the contenders' builds while there still is a network, before
// host.EnterNamespace; Prepare in the namespace then skips them. A build that
// fails, or that writes to {dir}, is left for Prepare to run again.
func Prebuild(ctx context.Context, options Options, contenders []study.Contender) error {
	if host.InNamespace() {
		return nil
	}
	s, err := Open(options)
	if err != nil {
		return err
	}
	var done []string
	for _, c := range contenders {
		if app, err := s.inCopy(ctx, c.App); err == nil && s.check(ctx, c) == nil {
			if output, err := s.built(ctx, app); err == nil && output == "" {
				done = append(done, buildKey(app))
			}
		}
	}
	slices.Sort(done)
	return errors.Join(os.Setenv(builtVariable, strings.Join(slices.Compact(done), " ")), s.Close(), ctx.Err())
}

// buildKey leaves out Env but for what the command names, so that an app is
// not built again for each value of a knob.
func buildKey(app study.App) string {
	used := maps.Clone(app.Env)
	maps.DeleteFunc(used, func(name, _ string) bool { return !strings.Contains(app.Build, name) })
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q %q", app.Name, app.Dir, app.Build, used)))[:16]
}

// built returns the directory of what the app's build wrote to {dir}, or "".
func (s *Stack) built(ctx context.Context, app study.App) (string, error) {
	key := buildKey(app)
	if app.Build == "" || slices.Contains(strings.Fields(os.Getenv(builtVariable)), key) {
		return "", nil
	}
	return s.once("build "+key, func() (string, error) {
		at, err := s.newPlace()
		if err != nil {
			return "", err
		}
		o := s.currentOptions()
		spec := shell(app.Build, app.Env, o.commonValues(app, at), "SERVEBENCH_DIR="+at.dir)
		spec.Dir = app.Dir
		if err := s.runJob(ctx, "build", spec); err != nil {
			return "", err
		}
		if output, err := os.ReadDir(at.dir); len(output) == 0 {
			return "", err
		}
		return at.dir, nil
	})
}

// runJob runs a program to its end, on every CPU.
func (s *Stack) runJob(ctx context.Context, name string, spec keeper.Spec) error {
	spec.Job, spec.CPUs, spec.Grace = true, host.AllowedCPUs(), appGrace
	job, err := s.janitor.Start(spec)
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
		return &StartError{Tier: name, Reason: fmt.Sprintf("the %s %s", name, how), Log: job.Log.Tail(logLines),
			Files: []File{{strings.ReplaceAll(name, " ", "-") + ".log", []byte(job.Log.String())}}}
	}
	return nil
}

// commonValues are the placeholders that need no listener.
func (o Options) commonValues(app study.App, at place) map[string]string {
	procs := app.GOMAXPROCS
	if procs <= 0 {
		procs = host.Parallelism(o.ServerCPUs)
	}
	return map[string]string{"servebench": o.Self, "dir": at.dir,
		"connections": strconv.Itoa(o.Connections), "gomaxprocs": strconv.Itoa(procs)}
}

// shell runs a user's command. Their env goes over ours, and its names are placeholders too.
func shell(command string, env, values map[string]string, ours ...string) keeper.Spec {
	all := map[string]string{}
	for name, value := range env {
		all[name] = FillText(value, values)
		ours = append(ours, name+"="+all[name])
	}
	maps.Copy(all, values)
	return keeper.Spec{Argv: []string{"/bin/sh", "-c", FillCommand(command, all)}, Env: ours, Grace: appGrace}
}
