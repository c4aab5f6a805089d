package process

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/topology"
)

// startApp starts its replicas side by side, and returns when all listen.
func (in *Instance) startApp(ctx context.Context, of topology.Tier, services map[string]string) error {
	if in.topology.App.URL != "" {
		return in.reachApp(ctx)
	}
	launch := in.launchCommand
	if in.topology.App.Image != "" {
		launch = in.launchContainer
	}
	var replicas []*tier
	for i := range in.topology.Limits.Copies() {
		t, err := in.newTier(of)
		if err != nil {
			return err
		}
		t.replica, replicas = i, append(replicas, t)
		if err := launch(ctx, t, services); err != nil {
			return err
		}
	}
	for _, t := range replicas {
		if err := in.await(ctx, t); err != nil {
			return err
		}
		in.replicas = append(in.replicas, t.listener)
	}
	in.app, in.replicas = in.replicas[0], in.replicas[1:]
	return nil
}

// launchCommand starts one replica.
func (in *Instance) launchCommand(ctx context.Context, t *tier, services map[string]string) error {
	app, link := in.topology.App, in.topology.Link()
	output, err := in.runner.buildOnce(ctx, app, in.topology.Load)
	if err == nil && output != "" {
		err = os.CopyFS(t.Dir, os.DirFS(output))
	}
	if err != nil {
		return fmt.Errorf("copying what the build wrote to {dir}: %w", err)
	}
	t.listener, t.command = link.At(t.TCP, t.Socket), app.Command+fmt.Sprint(app.Env)
	common := in.topology.AppValues(in.runner.options.Self)
	if in.topology.Deployed {
		app.Command = topology.WithExec(app.Command)
	}
	spec := shell(app, app.Command, append(t.variables(), "GOMAXPROCS="+common["gomaxprocs"]), t.Values(link), common, services)
	env, err := in.runner.recipeEnv(ctx, app)
	if err = cmp.Or(err, writeRecipeFiles(app, t.Dir, t.Values(link))); err != nil {
		return err
	}
	spec.Env = append(spec.Env, env...)
	if spec.Group, err = in.confine(ctx, t); err != nil {
		return err
	}
	if in.topology.Deployed && in.topology.Inherits() {
		if spec.Socket, err = in.holdSocket(t); err != nil {
			return err
		}
	}
	return in.adopt(t, spec)
}

// reachApp finds the one address that answers for an app that runs already,
// since a proxy given "localhost" would try both IPv4 and IPv6.
func (in *Instance) reachApp(ctx context.Context) error {
	in.app = in.topology.Running
	conn, err := dial(ctx, in.app, 10*time.Second)
	if err != nil {
		return &runner.StartError{Tier: topology.AppTier, Reason: fmt.Sprintf(
			"nothing answers at %s (%v); start the server first, or give its command with --app", in.app.Addr, rootCause(err))}
	}
	if !in.app.Unix {
		in.app.Addr = conn.RemoteAddr().String()
	}
	return conn.Close()
}
