// Package kubernetes runs contenders and generators as pods, through the user's own kubectl.
//
// It needs no right outside one namespace. All that it makes has the run's label, and belongs to a lease that expires by itself.
package kubernetes

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/warning"
)

// Options say where to run.
type Options struct {
	study.Cluster
	// Version is that of this servebench, which the agent's image must have too.
	Version string
	// Field has the limits of the contenders that run at once.
	Field []study.Limits
	// StartTimeout is the longest that any app was given, or 0.
	StartTimeout time.Duration
	// Tell shows the user a sentence, and Progress what is being done.
	Tell, Progress func(string)
}

// Runner is a run's share of a namespace. Its exported fields are set by Open.
type Runner struct {
	// Context and Namespace are those in use.
	Context, Namespace string
	// Node has every contender, and Host describes it.
	Node string
	Host host.Info
	// Source sends load from pods, each on its one of GeneratorNodes.
	Source         generator.Source
	GeneratorNodes []string
	Warnings       warning.List

	options Options
	kubectl kubectl
	// name is the run's label, and starts that of each of its objects.
	name   string
	lease  *lease
	serial atomic.Int64
	// restricted says that the namespace admits only hardened pods, and unreachable that the cluster has stopped answering.
	restricted  atomic.Bool
	unreachable atomic.Pointer[error]
	// images has those that have been seen to run.
	images sync.Map
}

// Open says where it will work, sees that it may, chooses the contenders' node, and starts the generators.
func Open(ctx context.Context, o Options) (*Runner, error) {
	k, err := findKubectl(ctx, o.Cluster)
	if err != nil {
		return nil, err
	}
	r := &Runner{Context: k.context, Namespace: k.namespace, options: o, kubectl: k, name: "servebench-" + strings.ToLower(rand.Text()[:8])}
	o.Tell(fmt.Sprintf("Using the context %s (%s) and the namespace %s. What is created there has the label %s=%s.", k.context, k.server, k.namespace, runLabel, r.name))
	o.Progress("asking the cluster")
	if err := k.checkRights(ctx); err != nil {
		return nil, err
	}
	for _, step := range []func(context.Context) error{r.takeLease, r.chooseNode, r.startGenerators} {
		if err := step(ctx); err != nil {
			r.Close()
			return nil, cmp.Or(ctx.Err(), err)
		}
	}
	return r, nil
}

// chooseNode has the scheduler place one pod as large as all contenders, since listing nodes takes a right beyond the namespace.
func (r *Runner) chooseNode(ctx context.Context) error {
	r.options.Progress("finding a node")
	const part = "scout"
	// A namespace may allow no one container that much.
	if r.create(ctx, r.scout(part, r.options.Field)) != nil {
		if err := r.create(ctx, r.scout(part, nil)); err != nil {
			return err
		}
	}
	pods, err := r.await(ctx, part, 1, r.options.StartTimeout, study.Limits{})
	if err != nil {
		return err
	}
	m, err := r.openMeter(ctx, pods[0].Metadata.Name, "servebench")
	if err != nil {
		return fmt.Errorf("servebench does not run in a pod of %s (%w); give --agent-image one that has it, static and on its PATH", r.options.AgentImage, err)
	}
	m.close()
	if m.Version != r.options.Version {
		return fmt.Errorf("%s has servebench %s, and this is %s; give --agent-image one of this version", r.options.AgentImage, m.Version, r.options.Version)
	}
	r.Node, r.Host = pods[0].Spec.NodeName, m.Host
	return r.remove("pods", part)
}

// Prepare has nothing to do, since a node pulls what it needs.
func (*Runner) Prepare(context.Context, topology.Topology) error { return nil }

// remove deletes the objects of some kinds that have the run's label, and those of a part of it if that is named. It returns when they are gone.
func (r *Runner) remove(kinds, part string) error {
	most := r.options.Generators
	for _, l := range r.options.Field {
		most += l.Copies()
	}
	_, err := r.kubectl.askAbout(context.Background(), most, nil, "delete", kinds, r.selector(part), "--grace-period=1")
	return err
}

// Close ends the generators, and deletes all that the run made.
func (r *Runner) Close() {
	if r.Source != nil {
		r.Source.Close()
	}
	if r.lease != nil {
		r.lease.stop()
	}
	cause := errors.New("the cluster does not answer")
	if r.silence() == nil {
		cause = r.remove("pods,jobs.batch", "")
	}
	if cause != nil {
		r.options.Tell(fmt.Sprintf("What has the label %s=%s was not seen to go (%v). It expires by itself within %v.", runLabel, r.name, cause, Expiry))
	}
}
