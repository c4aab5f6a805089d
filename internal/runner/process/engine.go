package process

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/runner/process/keeper"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/internal/topology"
)

// This file speaks to Docker or Podman, through the program that the user would run.

// enginePatience is how long an engine has for a question.
const enginePatience = 30 * time.Second

type engine struct {
	path, version string
	// rootless says that its containers' own addresses are out of our reach.
	rootless bool
}

// engine is the one that was asked for, or else the first that answers.
func (r *Runner) engine(ctx context.Context) (engine, error) {
	return once(r, "engine", func() (engine, error) {
		var problems []string
		for _, name := range []string{study.RunnerDocker, study.RunnerPodman} {
			if r.options.Engine != "" && r.options.Engine != name {
				continue
			}
			e, err := findEngine(ctx, name)
			if err == nil {
				return e, nil
			}
			problems = append(problems, err.Error())
		}
		return engine{}, fmt.Errorf("no engine can run the image: %s. Start Docker or install Podman, or give the app's command with --app", strings.Join(problems, "; "))
	})
}

func findEngine(ctx context.Context, name string) (e engine, err error) {
	if e.path, err = tools.Find(name); err != nil {
		return e, errors.New(name + " is not installed")
	}
	// The first three are Docker's, and the others Podman's.
	var info struct {
		ServerVersion                 string
		ServerErrors, SecurityOptions []string
		Version                       struct{ Version string }
		Host                          struct{ Security struct{ Rootless bool } }
	}
	if err := e.ask(ctx, &info, "info", "--format", "{{json .}}"); err != nil || len(info.ServerErrors) > 0 {
		return e, fmt.Errorf("%s does not answer (%w)", name, cmp.Or(err, errors.New(strings.Join(info.ServerErrors, "; "))))
	}
	e.version, e.rootless = cmp.Or(info.ServerVersion, info.Version.Version), info.Host.Security.Rootless || slices.Contains(info.SecurityOptions, "name=rootless")
	return e, nil
}

func (e engine) name() string { return filepath.Base(e.path) }

func (e engine) ask(ctx context.Context, into any, args ...string) error {
	out, err := tools.Ask(ctx, enginePatience, nil, append([]string{e.path}, args...)...)
	if err != nil {
		return err
	}
	return json.Unmarshal(out, into)
}

// inspect reads the one entry of the list that both engines give.
func (e engine) inspect(ctx context.Context, into any, kind, name string) error {
	return e.ask(ctx, &[1]any{into}, kind, "inspect", name)
}

type image struct {
	ID     string
	Config struct{ ExposedPorts map[string]struct{} }
}

// port is the one TCP port that it exposes, or 0.
func (i image) port() (port int) {
	for exposed := range i.Config.ExposedPorts {
		if number, tcp := strings.CutSuffix(exposed, "/tcp"); tcp && port != 0 {
			return 0
		} else if tcp {
			port, _ = strconv.Atoi(number) // the engine has checked it
		}
	}
	return port
}

// image is what the app's name for one stood for just after its build, or its pull. Another build may take the name.
func (r *Runner) image(ctx context.Context, app study.App) (image, error) {
	return once(r, "image "+app.Image+" "+buildKey(app), func() (found image, _ error) {
		e, err := r.engine(ctx)
		if err != nil {
			return found, err
		}
		if err = e.inspect(ctx, &found, "image", app.Image); err == nil {
			return found, nil
		}
		if app.Build != "" {
			return found, &runner.StartError{Tier: "build", Reason: fmt.Sprintf("the build made no image %s; have it give that name with --tag", app.Image)}
		}
		err = r.runJob(ctx, "pull", keeper.Spec{Argv: []string{e.path, "pull", "--quiet", app.Image}})
		if failure, ok := errors.AsType[*runner.StartError](err); ok {
			failure.Tier, failure.Reason = topology.AppTier, fmt.Sprintf("the image %s is not here, and cannot be pulled (%s); check its name, or log in with '%s login'",
				app.Image, strings.Join(failure.Log[max(0, len(failure.Log)-1):], ""), e.name())
		}
		if err != nil {
			return found, err
		}
		return found, e.inspect(ctx, &found, "image", app.Image)
	})
}
