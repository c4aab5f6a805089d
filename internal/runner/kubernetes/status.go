package kubernetes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
)

// This file reads how pods are doing, and words why one does not run.

const (
	lookEvery = 400 * time.Millisecond
	// pendingPatience leaves the pods of the last boot time to make room, and still gives a cause within a minute.
	pendingPatience = 30 * time.Second
	pullPatience    = 5 * time.Minute
)

// pod is as much of one as the cluster is asked about.
type pod struct {
	Metadata struct{ Name, DeletionTimestamp string }
	Spec     struct {
		NodeName   string
		Containers []struct{ Image string }
	}
	Status struct {
		Phase, Reason, Message, PodIP            string
		Conditions                               []struct{ Type, Status, Reason, Message string }
		InitContainerStatuses, ContainerStatuses []container
	}
}

type container struct {
	Name, Image, ImageID string
	State                struct {
		Running             *struct{}
		Waiting, Terminated *struct {
			Reason, Message string
			ExitCode        int
		}
	}
}

// main passes over any sidecar that the cluster has added.
func (p pod) main() container {
	if i := slices.IndexFunc(p.Status.ContainerStatuses, func(c container) bool { return c.Name == mainContainer }); i >= 0 {
		return p.Status.ContainerStatuses[i]
	}
	return container{}
}

func (p pod) runs() bool { return p.main().State.Running != nil && p.Status.PodIP != "" }

// condition is the message of the one that has that type and status, and whether there is one.
func (p pod) condition(kind, status string) (string, bool) {
	for _, c := range p.Status.Conditions {
		if c.Type == kind && c.Status == status {
			return cmp.Or(c.Message, c.Reason), true
		}
	}
	return "", false
}

func (p pod) unschedulable() bool {
	_, found := p.condition("PodScheduled", "False")
	return found
}

// badImage and badConfig are reasons to wait that more waiting does not cure.
var (
	badImage  = []string{"ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName", "ImageInspectError"}
	badConfig = []string{"CreateContainerConfigError", "CreateContainerError", "RunContainerError"}
)

// trouble is why the pod will not run, or no longer does, or nil. limits are those of its main container.
func (p pod) trouble(limits study.Limits) error {
	disruption, disrupted := p.condition("DisruptionTarget", "True")
	switch {
	case disrupted || p.Status.Reason == "Evicted":
		return fmt.Errorf("%w: the pod %s was evicted (%s); run it again, on a node with room to spare", runner.ErrLost, p.Metadata.Name, cmp.Or(p.Status.Message, disruption))
	case p.Metadata.DeletionTimestamp != "":
		return errDeleted(p.Metadata.Name)
	case p.Status.Phase == "Failed" && p.Status.Reason != "":
		return fmt.Errorf("%w: its node turned the pod %s away (%s); ask for less with --limits", runner.ErrLost, p.Metadata.Name, cmp.Or(p.Status.Message, p.Status.Reason))
	}
	for _, c := range p.Status.InitContainerStatuses {
		if ended := c.State.Terminated; ended == nil || ended.ExitCode != 0 {
			if err := c.trouble(study.Limits{}); err != nil {
				return fmt.Errorf("%w: %s", runner.ErrLost, err.Error())
			}
		}
	}
	return p.main().trouble(limits)
}

func (c container) trouble(limits study.Limits) error {
	failure := func(format string, args ...any) error {
		return &runner.StartError{Tier: topology.AppTier, Reason: fmt.Sprintf(format, args...)}
	}
	switch waiting, ended := c.State.Waiting, c.State.Terminated; {
	case waiting != nil && slices.Contains(badImage, waiting.Reason):
		return failure("the image %s cannot be pulled (%s); check its name, and that the namespace's default service account has the registry's pull secret", c.Image, waiting.Message)
	case waiting != nil && slices.Contains(badConfig, waiting.Reason), ended != nil && ended.Reason == "StartError":
		return failure("the image %s does not start (%s); check its command and its user", c.Image, cmp.Or(waiting, ended).Message)
	case ended == nil:
	case ended.Reason == "OOMKilled":
		return failure("the app %s", runner.OutOfMemory(limits))
	default:
		return failure("the container of %s exited with status %d; see its log", c.Image, ended.ExitCode)
	}
	return nil
}

// trouble does not blame the app where the registry fails to give an image that has run before.
func (r *Runner) trouble(p pod, limits study.Limits) error {
	err, main := p.trouble(limits), p.main()
	if len(p.Spec.Containers) == 0 {
		return err
	}
	image := p.Spec.Containers[0].Image
	if _, ran := r.images.Load(image); ran && main.State.Waiting != nil && slices.Contains(badImage, main.State.Waiting.Reason) {
		return fmt.Errorf("%w: %s", runner.ErrLost, err.Error())
	}
	if p.runs() {
		r.images.Store(image, true)
	}
	return err
}

// added names the containers that are not ours, such as a mesh's.
func (p pod) added() (names []string) {
	for _, c := range slices.Concat(p.Status.InitContainerStatuses, p.Status.ContainerStatuses) {
		if c.Name != mainContainer && c.State.Terminated == nil {
			names = append(names, c.Name)
		}
	}
	return names
}

func errDeleted(pod string) error {
	return fmt.Errorf("%w: the pod %s was deleted, by someone else or because servebench was paused or cut off for %v; run it again", runner.ErrLost, pod, leaseLength)
}

// pods lists those of a part of the run, by name. It tries for as long as one call may take, since a cluster has its hiccups.
func (r *Runner) pods(ctx context.Context, part string) ([]pod, error) {
	trying, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cause := fmt.Errorf("it has said nothing for %v", patience)
	for r.silence() == nil {
		var list struct{ Items []pod }
		err := r.kubectl.read(trying, &list, nil, "get", "pods", r.selector(part))
		if err == nil || ctx.Err() != nil {
			return list.Items, ctx.Err()
		}
		if trying.Err() == nil {
			cause = err
		}
		if pause(trying, time.Second) != nil && ctx.Err() == nil {
			r.unreachable.Store(new(r.kubectl.unreachable(cause)))
		}
	}
	return nil, r.silence()
}

// silence is the error of a cluster that has stopped answering, or nil.
func (r *Runner) silence() error { return *cmp.Or(r.unreachable.Load(), new(error)) }

// await returns a part's pods when all run. timeout is the user's own, or 0.
func (r *Runner) await(ctx context.Context, part string, count int, timeout time.Duration, limits study.Limits) ([]pod, error) {
	// The wait starts again with each pod that comes up, since a node starts many in turn.
	for since, running := time.Now(), 0; ; {
		pods, err := r.pods(ctx, part)
		if err == nil && len(pods) < count {
			err = errDeleted("of " + part)
		}
		for _, p := range pods {
			err = cmp.Or(err, r.trouble(p, limits))
		}
		pending := slices.DeleteFunc(slices.Clone(pods), pod.runs)
		if err != nil || len(pending) == 0 {
			return pods, err
		}
		if count-len(pending) > running {
			since, running = time.Now(), count-len(pending)
		}
		if waited := time.Since(since); waited > cmp.Or(timeout, pendingPatience) {
			// A large image may take longer, and is seen to be on its way.
			if reason, message := r.whyPending(ctx, pending[0]); !slices.Contains(onItsWay, reason) || waited > cmp.Or(timeout, pullPatience) {
				return pods, fmt.Errorf("%w: the pod %s is still pending after %v (%s); ask for less with --limits, or if it is only slow, raise --start-timeout",
					runner.ErrLost, pending[0].Metadata.Name, waited.Round(time.Second), strings.TrimSuffix(message, "."))
			}
		}
		if err := pause(ctx, lookEvery); err != nil {
			return nil, err
		}
	}
}

// onItsWay are the events of a pod that makes progress.
var onItsWay = []string{"Pulling", "Pulled", "Created", "Started"}

// whyPending has the scheduler's word, or else the pod's latest event.
func (r *Runner) whyPending(ctx context.Context, p pod) (reason, message string) {
	if message, found := p.condition("PodScheduled", "False"); found {
		return "", message
	}
	var events struct {
		Items []struct{ Reason, Message string }
	}
	err := r.kubectl.read(ctx, &events, nil, "get", "events", "--field-selector=involvedObject.name="+p.Metadata.Name)
	if err != nil || len(events.Items) == 0 {
		return "", "it has no event that you may read"
	}
	// Their names end in the time at which they were made, and they are listed by name.
	last := events.Items[len(events.Items)-1]
	return last.Reason, last.Message
}
