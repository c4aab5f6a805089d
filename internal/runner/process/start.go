package process

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/runner/process/keeper"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

const (
	// appGrace is how long a user's program has to end after SIGTERM.
	appGrace = 2 * time.Second
	logLines = 15
	// portAttempts is how often a start is tried while other programs take its ports.
	portAttempts = 3
)

// Start starts a contender's tiers, back to front. It returns when the front
// accepts connections and the app's Ready path, if it has one, answers.
func (r *Runner) Start(ctx context.Context, t topology.Topology) (_ runner.Server, err error) {
	if err := r.Prepare(ctx, t); err != nil {
		return nil, err
	}
	if t.App, err = r.inCopy(ctx, t.App); err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		in, err := r.newInstance(t)
		if err != nil {
			return nil, err
		}
		err = in.start(ctx)
		in.ready = err == nil
		close(in.started)
		if in.ready {
			in.describe(ctx)
			return in, nil
		}
		if failure, ok := errors.AsType[*runner.StartError](err); ok {
			in.explainCollision(ctx, failure)
			failure.Files = in.Logs().Files
		}
		in.Stop()
		if ctx.Err() != nil || !in.portTaken || attempt == portAttempts {
			return nil, cmp.Or(ctx.Err(), explainCopy(t.App, err))
		}
	}
}

func (in *Instance) start(ctx context.Context) error {
	var app topology.Tier
	services := map[string]string{}
	for _, tier := range in.topology.Tiers {
		if tier.Name == topology.AppTier {
			app = tier
		}
		if tier.Service == nil {
			continue
		}
		if err := in.startService(ctx, tier, services); err != nil {
			return err
		}
	}
	deadline := time.Now().Add(in.startTimeout())
	if err := in.startApp(ctx, app, services); err != nil {
		return err
	}
	if err := in.startProxy(ctx); err != nil {
		return err
	}
	if err := in.awaitReady(ctx, deadline); err != nil {
		return err
	}
	if t, how := in.dead(); t != nil {
		return t.death(how, "just after it began to listen")
	}
	for _, t := range in.allTiers() {
		if err := t.confirmLimits(); err != nil {
			return err
		}
	}
	return nil
}

func (in *Instance) startTimeout() time.Duration {
	return cmp.Or(in.topology.App.StartTimeout, runner.DefaultStartTimeout)
}

// newTier finds a tier its directory, socket and port. They are given up by Stop.
func (in *Instance) newTier(of topology.Tier) (*tier, error) {
	port, release, err := reservePort()
	if err != nil {
		return nil, err
	}
	at, err := in.runner.newPlace()
	in.onStop(func() {
		release()
		os.RemoveAll(at.Dir)
		os.Remove(at.Socket)
	})
	at.TCP = net.JoinHostPort(loopback, strconv.Itoa(port))
	if of.Service == nil && of.Name == in.topology.Tiers[0].Name {
		at.TCP = net.JoinHostPort(in.runner.options.Listen, strconv.Itoa(port))
	}
	return &tier{Tier: of, Place: at, listener: endpoint.HTTP.At(at.TCP, "")}, err
}

// run starts a tier's program, and waits until it listens.
func (in *Instance) run(ctx context.Context, t *tier, spec keeper.Spec) error {
	if err := in.adopt(t, spec); err != nil {
		return err
	}
	return in.await(ctx, t)
}

func (in *Instance) await(ctx context.Context, t *tier) error {
	switch {
	case t.container != nil:
		return in.awaitContainer(ctx, t)
	case t.spec.Socket != nil: // one that we hold accepts connections before the program does
		return nil
	}
	return in.awaitListener(ctx, t)
}

// runPlan is run for a proxy or a service that has a folder.
func (in *Instance) runPlan(ctx context.Context, t *tier) error {
	if t.plan.Config != "" {
		if err := os.WriteFile(filepath.Join(t.Dir, t.plan.ConfigName), []byte(t.plan.Config), 0o600); err != nil {
			return fmt.Errorf("writing the %s's config: %w", t.Name, err)
		}
	}
	if t.plan.Socket != "" {
		t.listener = endpoint.HTTPUnix.At("", t.plan.Socket)
	}
	return in.run(ctx, t, keeper.Spec{Argv: t.plan.Argv, Env: t.plan.Env, Dir: t.Dir, Grace: t.plan.Grace})
}

// shell runs a user's command in the app's directory. The app's own env goes over ours.
func shell(app study.App, command string, ours []string, values ...map[string]string) keeper.Spec {
	command, own := topology.Fill(command, app.Env, values...)
	spec := keeper.Spec{Argv: []string{"/bin/sh", "-c", command}, Env: ours, Dir: app.Dir, Grace: appGrace}
	for name, value := range own {
		spec.Env = append(spec.Env, name+"="+value)
	}
	return spec
}

// variables tell a user's command where to listen.
func (t *tier) variables() []string {
	return []string{"PORT=" + t.Values(endpoint.HTTP)["port"], "LISTEN=" + t.listener.String(), "SERVEBENCH_DIR=" + t.Dir}
}

func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func (in *Instance) startProxy(ctx context.Context) error {
	if in.topology.Proxy == nil {
		in.front = in.app
		return nil
	}
	t, err := in.newTier(in.topology.Tiers[0])
	if err != nil {
		return err
	}
	app, describe := in.app, in.topology.Spec
	if in.topology.Tapped {
		if app, err = in.tapApp(); err != nil {
			return fmt.Errorf("opening a relay to the app: %w", err)
		}
	}
	if in.topology.Deployed {
		describe = in.topology.ProductionSpec
	}
	spec := describe(t.listener, app)
	spec.Rehearsal, spec.Replicas = spec.Production, in.replicas
	spec.Dir, spec.Control, spec.OpenFiles = t.Dir, t.Socket, host.MaxOpenFiles()
	if spec.Program, spec.BuildInfo, err = in.runner.askProxy(ctx, in.topology.Proxy); err != nil {
		return err
	}
	spec.Unpacked = tools.Unpacked(spec.Program)
	in.info.WorkerPerConnection = in.workerPerConnection(ctx)
	if in.info.WorkerPerConnection && in.topology.Via.Settings.Pool == nil && spec.Pool > 0 && spec.Template == "" {
		spec.Pool, in.info.Unpooled = 0, true
	}
	in.front = endpoint.Endpoint{Scheme: t.Link, Addr: t.TCP, User: in.app.User}
	if in.topology.TLS {
		if in.info.CAPEM, spec.Certificate, spec.Key, err = in.runner.certificate(in.runner.options.Listen); err != nil {
			return fmt.Errorf("making a certificate: %w", err)
		}
	}
	if t.plan, err = in.topology.Proxy.Plan(spec); err != nil {
		return err
	}
	in.info.Changes = t.plan.Changes
	return in.runPlan(ctx, t)
}
