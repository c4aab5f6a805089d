package kubernetes

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools"
)

// patience is how long the cluster has for one call. Two in a row still give a cause within a minute.
const patience = 20 * time.Second

// kubectl is that program with a context and a namespace, which then hold whatever the user switches to meanwhile.
type kubectl struct {
	path, context, namespace, server string
}

// findKubectl reads the kubeconfig, and contacts nothing.
func findKubectl(ctx context.Context, asked study.Cluster) (k kubectl, err error) {
	if k.path, err = tools.Find("kubectl"); err != nil {
		return k, err
	}
	var config struct {
		Current  string `json:"current-context"`
		Contexts []struct{ Context struct{ Namespace string } }
		Clusters []struct{ Cluster struct{ Server string } }
	}
	out, err := tools.Ask(ctx, patience, nil, k.path, "config", "view", "--minify", "--output=json", "--context="+asked.Context)
	if err == nil {
		err = json.Unmarshal(out, &config)
	}
	if err != nil || len(config.Contexts) == 0 || len(config.Clusters) == 0 {
		return k, fmt.Errorf("your kubeconfig names no cluster to use (%w); choose one of 'kubectl config get-contexts' with --context, or set KUBECONFIG", cmp.Or(err, errors.New("it is empty")))
	}
	k.context, k.server = cmp.Or(asked.Context, config.Current), config.Clusters[0].Cluster.Server
	k.namespace = cmp.Or(asked.Namespace, config.Contexts[0].Context.Namespace, "default")
	return k, nil
}

func (k kubectl) command(args ...string) []string {
	return append([]string{k.path, "--context=" + k.context, "--namespace=" + k.namespace}, args...)
}

// exec is what goes before a command that is to run in a pod's main container.
func (k kubectl) exec(pod string) []string {
	return k.command("exec", "--stdin", "--container="+mainContainer, pod, "--")
}

// ask gives an object as input, unless that is nil.
func (k kubectl) ask(ctx context.Context, input any, args ...string) ([]byte, error) {
	return k.askAbout(ctx, 0, input, args...)
}

// askAbout is for a call that takes up to so many objects, which kubectl sends one after another, a few each second.
func (k kubectl) askAbout(ctx context.Context, objects int, input any, args ...string) ([]byte, error) {
	data, err := json.Marshal(input)
	if err != nil {
		return nil, err
	}
	return tools.Ask(ctx, patience+time.Duration(objects)*time.Second/2, data, k.command(args...)...)
}

func (k kubectl) read(ctx context.Context, into, input any, args ...string) error {
	out, err := k.ask(ctx, input, append(args, "--output=json")...)
	if err != nil {
		return err
	}
	return json.Unmarshal(out, into)
}

// create skips kubectl's own check, for which it would fetch the cluster's whole schema.
var create = []string{"create", "--validate=false", "--filename=-"}

func (k kubectl) unreachable(err error) error {
	return fmt.Errorf("%w: the cluster at %s does not answer (%w); see whether 'kubectl --context %s get pods' works", runner.ErrLost, k.server, err, k.context)
}

// rights are all that a run needs. One to list events only makes some causes clearer.
var rights = []string{
	"create pods", "get pods", "list pods", "watch pods", "delete pods", "create pods --subresource=exec", "get pods --subresource=log",
	"create jobs.batch", "get jobs.batch", "list jobs.batch", "patch jobs.batch", "delete jobs.batch",
}

// checkRights asks for the first by itself, since that may be a login.
func (k kubectl) checkRights(ctx context.Context) error {
	lacks, errs := make([]string, len(rights)), make([]error, len(rights))
	check := func(i int) {
		out, err := k.ask(ctx, nil, append([]string{"auth", "can-i"}, strings.Fields(rights[i])...)...)
		if bytes.HasPrefix(out, []byte("no")) {
			lacks[i] = strings.NewReplacer(" --subresource=", "/", ".batch", "").Replace(rights[i])
		} else {
			errs[i] = err
		}
	}
	if check(0); errs[0] == nil {
		inParallel(len(rights)-1, func(i int) { check(i + 1) })
	}
	switch lacks = slices.DeleteFunc(lacks, func(right string) bool { return right == "" }); {
	case cmp.Or(errs...) != nil:
		return cmp.Or(ctx.Err(), k.unreachable(cmp.Or(errs...)))
	case len(lacks) > 0:
		return fmt.Errorf("in the namespace %s you may not %s; ask for the Role in the manual's page on Kubernetes, or choose another --namespace", k.namespace, strings.Join(lacks, ", "))
	}
	return nil
}

func inParallel(n int, do func(i int)) {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() { do(i) })
	}
	all.Wait()
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err()
}
