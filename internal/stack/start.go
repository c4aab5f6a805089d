package stack

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/stack/keeper"
	"github.com/servebench/servebench/internal/study"
)

const (
	// DefaultStartTimeout is how long an app has to listen and be ready.
	DefaultStartTimeout = 2 * time.Minute
	// appGrace is how long a user's program has to end after SIGTERM. Our own
	// proxies and databases have nothing to save, and are killed.
	appGrace = 2 * time.Second
	logLines = 15
)

// File is a config or a log. Logs have names that end in ".log".
type File struct {
	Name string
	Data []byte
}

// StartError says why a contender could not be built or started.
type StartError struct {
	// Tier is the one that failed, or the step, such as "build".
	Tier string
	// Reason is a whole sentence, with the next step where there is one.
	Reason string
	// Log has the last lines that the tier printed.
	Log []string
	// Collision says that copies of the app cannot run side by side.
	Collision bool
	Files     []File

	// portTaken says that another program got to our port first.
	portTaken bool
}

func (e *StartError) Error() string { return e.Reason }

// Start starts a contender's tiers, back to front. It returns when the front
// accepts connections and the app's Ready path, if it has one, answers. It is
// safe for concurrent use. The error is a *StartError when a tier is to blame.
func (s *Stack) Start(ctx context.Context, c study.Contender) (*Instance, error) {
	if err := s.Prepare(ctx, c); err != nil {
		return nil, err
	}
	var err error
	if c.App, err = s.inCopy(ctx, c.App); err != nil {
		return nil, err
	}
	const attempts = 3
	for attempt := 1; ; attempt++ {
		in, err := s.newInstance(c)
		if err != nil {
			return nil, err
		}
		err = in.start(ctx)
		if in.settle(err == nil); err == nil {
			return in, nil
		}
		var failure *StartError
		if errors.As(err, &failure) {
			in.explainCollision(ctx, failure)
			failure.Files = in.Files()
		}
		in.Stop()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if failure == nil || !failure.portTaken || attempt == attempts {
			return nil, explainCopy(c.App, err)
		}
	}
}

func (in *Instance) start(ctx context.Context) error {
	services := map[string]string{}
	for i := range in.contender.App.Services {
		if err := in.startService(ctx, i, services); err != nil {
			return err
		}
	}
	deadline := time.Now().Add(in.startTimeout())
	var err error
	if in.contender.App.URL != "" {
		err = in.reachApp(ctx)
	} else {
		err = in.startApp(ctx, services)
	}
	if err != nil {
		return err
	}
	in.front = in.app
	if in.contender.Via.Proxy() != "" {
		if err := in.startProxy(ctx); err != nil {
			return err
		}
	}
	if err := in.awaitReady(ctx, deadline); err != nil {
		return err
	}
	if t, how := in.dead(); t != nil {
		return t.failure("%s just after it began to listen", how)
	}
	return nil
}

func (in *Instance) startTimeout() time.Duration {
	return cmp.Or(in.contender.App.StartTimeout, DefaultStartTimeout)
}

// newTier finds a tier its directory, socket and port. They are given up by Stop.
func (in *Instance) newTier(hop Hop, listenHost string) (*tier, error) {
	port, release, err := reservePort()
	if err != nil {
		return nil, err
	}
	at, err := in.stack.newPlace()
	in.onStop(func() {
		release()
		at.remove()
	})
	listener := endpoint{scheme: "http", addr: net.JoinHostPort(listenHost, strconv.Itoa(port))}
	return &tier{Hop: hop, place: at, listener: listener}, err
}

// addresses are the placeholders for where a tier listens.
func (t *tier) addresses() map[string]string {
	listenHost, port, _ := net.SplitHostPort(t.listener.addr)
	return map[string]string{"host": listenHost, "port": port, "addr": t.listener.addr, "socket": t.socket, "dir": t.dir}
}

// run starts a tier's program, and waits until it listens.
func (in *Instance) run(ctx context.Context, t *tier, spec keeper.Spec) error {
	spec.CPUs = in.options.ServerCPUs
	if t.configName != "" {
		if err := os.WriteFile(filepath.Join(t.dir, t.configName), t.config, 0o600); err != nil {
			return fmt.Errorf("writing the %s's config: %w", t.Tier, err)
		}
	}
	if err := in.adopt(t, spec); err != nil {
		return err
	}
	return in.awaitListener(ctx, t)
}

func (in *Instance) startApp(ctx context.Context, services map[string]string) error {
	app, listenHost := in.contender.App, loopback
	if in.contender.Via.Proxy() == "" {
		listenHost = in.options.Listen
	}
	link := string(in.contender.Link())
	t, err := in.newTier(Hop{AppTier, app.Name, link}, listenHost)
	if err != nil {
		return err
	}
	if err := in.copyBuild(ctx, t.dir); err != nil {
		return err
	}
	values := t.addresses()
	if t.listener.scheme, t.listener.unix = strings.CutSuffix(link, "-unix"); t.listener.unix {
		t.listener.addr = t.socket
	}
	values["addr"], values["listen"] = t.listener.addr, t.listener.String()
	maps.Copy(values, in.options.commonValues(app, t.place))
	maps.Copy(values, services)
	spec := shell(app.Command, app.Env, values, "PORT="+values["port"], "LISTEN="+values["listen"],
		"SERVEBENCH_DIR="+t.dir, "GOMAXPROCS="+values["gomaxprocs"])
	spec.Dir, t.command = app.Dir, app.Command+fmt.Sprint(app.Env)
	err = in.run(ctx, t, spec)
	in.app = t.listener
	return err
}

func (in *Instance) copyBuild(ctx context.Context, dir string) error {
	output, err := in.stack.built(ctx, in.contender.App)
	if err != nil || output == "" {
		return err
	}
	if err := os.CopyFS(dir, os.DirFS(output)); err != nil {
		return fmt.Errorf("copying what the build wrote to {dir}: %w", err)
	}
	return nil
}

// reachApp finds the one address that answers for an app that runs already,
// since a proxy given "localhost" would try both IPv4 and IPv6.
func (in *Instance) reachApp(ctx context.Context) (err error) {
	if in.app, err = parseEndpoint(in.contender.App.URL); err != nil {
		return err
	}
	conn, err := in.app.dial(ctx, 10*time.Second)
	if err != nil {
		advice := "start the server first, or give its command with --app"
		if host.InNamespace() {
			advice = "the tuned kernel's private network cannot reach it, so use --kernel host"
		}
		return &StartError{Tier: AppTier, Reason: fmt.Sprintf("nothing answers at %s (%v); %s", in.app.addr, rootCause(err), advice)}
	}
	if !in.app.unix {
		in.app.addr = conn.RemoteAddr().String()
	}
	return conn.Close()
}

func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}

func (in *Instance) startProxy(ctx context.Context) error {
	via := in.contender.Via
	kind := proxies[via.Proxy()]
	spec, err := in.stack.proxySpec(ctx, in.options, via)
	if err != nil {
		return err
	}
	t, err := in.newTier(Path(in.contender)[0], in.options.Listen)
	if err != nil {
		return err
	}
	spec.Dir, spec.Control, spec.Listen, spec.App = t.dir, t.socket, t.listener.addr, in.app.forProxy(in.options.ReadyHeader)
	if endsTLS(via) {
		t.listener.scheme = "https"
		if in.caPEM, spec.Certificate, spec.Key, err = in.stack.certificate(in.options.Listen); err != nil {
			return fmt.Errorf("making a certificate: %w", err)
		}
	}
	launch, err := kind.Plan(spec)
	if err != nil {
		return err
	}
	t.tool, t.configName, t.config = kind.Tool, launch.ConfigName, launch.Config
	in.front, in.opened = t.listener, launch.Opened
	in.front.authority = in.app.credentials() + t.listener.addr
	return in.run(ctx, t, keeper.Spec{Argv: launch.Argv, Env: launch.Env, Dir: t.dir})
}
