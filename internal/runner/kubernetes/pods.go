package kubernetes

import (
	"context"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"

	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/runner/kubernetes/inpod"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
)

// This file describes the pods.

const (
	runLabel, partLabel = "servebench/run", "servebench/part"
	mainContainer       = "main"
	// nobody is the user of our own containers, whatever the agent's image says.
	nobody = 65534
)

type fields = map[string]any

type object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   fields `json:"metadata"`
	Spec       fields `json:"spec"`
}

func (r *Runner) labels(part string) fields {
	return fields{"app.kubernetes.io/managed-by": "servebench", runLabel: r.name, partLabel: part, "sidecar.istio.io/inject": "false"}
}

func (r *Runner) selector(part string) string {
	if part == "" {
		return "--selector=" + runLabel + "=" + r.name
	}
	return r.selector("") + "," + partLabel + "=" + part
}

// pod is one of a part of the run, counted from 0.
func (r *Runner) pod(part string, number int, main fields) object {
	main["name"] = mainContainer
	return object{APIVersion: "v1", Kind: "Pod",
		Metadata: fields{
			"name": fmt.Sprintf("%s-%s-%d", r.name, part, number+1), "labels": r.labels(part),
			"annotations": fields{"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true", "linkerd.io/inject": "disabled"},
		},
		Spec: fields{
			"containers": []fields{main}, "restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "nodeSelector": fields{"kubernetes.io/os": "linux"},
			"automountServiceAccountToken": false, "enableServiceLinks": false,
		},
	}
}

// hardened is what the strictest Pod Security Standard asks of a container.
func hardened() fields {
	return fields{"runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": fields{"drop": []string{"ALL"}}, "seccompProfile": fields{"type": "RuntimeDefault"}}
}

// ours is a container of the agent's image.
func (r *Runner) ours(job string, resources fields) fields {
	security := hardened()
	security["runAsUser"] = nobody
	return fields{"name": job, "image": r.options.AgentImage, "command": []string{"servebench", inpod.Command, job}, "securityContext": security, "resources": resources}
}

const (
	// leastMemory is what servebench needs for any job but a generator's.
	leastMemory = 64 << 20
	// freeRequest is that of an app with no limit, in thousandths of a core.
	freeRequest = 100
)

// scout asks for what all replicas of a field will together.
func (r *Runner) scout(part string, field []study.Limits) object {
	var cpu, memory int64
	for _, l := range field {
		cpu, memory = cpu+r.request(l)*int64(l.Copies()), memory+l.Memory*int64(l.Copies())
	}
	all := fields{"cpu": fmt.Sprint(max(cpu, freeRequest), "m"), "memory": fmt.Sprint(max(memory, leastMemory))}
	// With a limit equal to its request, a node might give it cores of its own, and it would see no others.
	return r.pod(part, 0, r.ours(inpod.Idle, fields{"requests": all, "limits": fields{"cpu": fmt.Sprint(max(cpu, freeRequest)+1, "m"), "memory": all["memory"]}}))
}

// nodeIs matches one node, or with NotIn all others.
func nodeIs(operator, node string) fields {
	return fields{"matchFields": []fields{{"key": "metadata.name", "operator": operator, "values": []string{node}}}}
}

func onlyWhere(term fields) fields {
	return fields{"nodeAffinity": fields{"requiredDuringSchedulingIgnoredDuringExecution": fields{"nodeSelectorTerms": []fields{term}}}}
}

func bestWhere(term fields) fields {
	return fields{"nodeAffinity": fields{"preferredDuringSchedulingIgnoredDuringExecution": []fields{{"weight": 100, "preference": term}}}}
}

// placement is what a generator asks of the scheduler: another node than the contenders', and a core of its own.
type placement struct{ elsewhere, ownCore bool }

// generatorPod waits for the agent that kubectl exec will start in it. It names its limits, or a namespace's default might throttle it.
func (r *Runner) generatorPod(number int, at placement) object {
	const part = generatorPart
	requests := fields{"cpu": "10m", "memory": "32Mi"}
	if at.ownCore {
		requests["cpu"] = "1"
	}
	p := r.pod(part, number, r.ours(inpod.Idle, fields{"requests": requests, "limits": fields{"cpu": "2", "memory": "1Gi"}}))
	p.Spec["topologySpreadConstraints"] = []fields{{"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": fields{"matchLabels": r.labels(part)}}}
	if p.Spec["affinity"] = bestWhere(nodeIs("NotIn", r.Node)); at.elsewhere {
		p.Spec["affinity"] = onlyWhere(nodeIs("NotIn", r.Node))
	}
	return p
}

// appPod has the image as it is, beside a volume into which its meter is first copied.
func (r *Runner) appPod(part string, number int, t topology.Topology, given topology.Container, restricted bool) object {
	given = given.ForKubernetes()
	var env []fields
	for _, name := range slices.Sorted(maps.Keys(given.Env)) {
		env = append(env, fields{"name": name, "value": given.Env[name]})
	}
	volume := []fields{{"name": "servebench", "mountPath": path.Dir(inpod.Installed)}}
	main := fields{"image": t.App.Image, "args": given.Args, "env": env, "resources": r.resources(t.Limits), "volumeMounts": volume}
	if restricted {
		main["securityContext"] = hardened()
	}
	// A pod counts for the larger of the two, against a node's room and a namespace's quota.
	roomy := t.Limits
	if roomy.Memory > 0 {
		roomy.Memory = max(roomy.Memory, leastMemory)
	}
	p, install := r.pod(part, number, main), r.ours(inpod.Install, r.resources(roomy))
	install["volumeMounts"], install["imagePullPolicy"] = volume, "IfNotPresent" // the scout has pulled it
	p.Spec["initContainers"], p.Spec["volumes"], p.Spec["affinity"] = []fields{install}, []fields{{"name": "servebench", "emptyDir": fields{}}}, onlyWhere(nodeIs("In", r.Node))
	return p
}

// request is a replica's part of its CPU, in thousandths, since only one contender works at a time. It is never
// all of it, for which a node might give the pod cores of its own in place of a quota.
func (r *Runner) request(l study.Limits) int64 {
	if l.CPU == 0 {
		return freeRequest
	}
	return int64(math.Ceil(1000 * l.CPU / float64(max(2, len(r.options.Field)))))
}

// resources asks for all of its memory, which it holds at rest too.
func (r *Runner) resources(l study.Limits) fields {
	requests, limits := fields{"cpu": fmt.Sprint(r.request(l), "m")}, fields{}
	if l.CPU > 0 {
		limits["cpu"] = fmt.Sprintf("%.0fm", 1000*l.CPU)
	}
	if l.Memory > 0 {
		requests["memory"], limits["memory"] = strconv.FormatInt(l.Memory, 10), strconv.FormatInt(l.Memory, 10)
	}
	return fields{"requests": requests, "limits": limits}
}

// create puts pods under the lease.
func (r *Runner) create(ctx context.Context, pods ...object) error {
	for _, p := range pods {
		p.Metadata["ownerReferences"] = []fields{{"apiVersion": "batch/v1", "kind": "Job", "name": r.name, "uid": r.lease.uid}}
	}
	if _, err := r.kubectl.askAbout(ctx, len(pods), fields{"apiVersion": "v1", "kind": "List", "items": pods}, create...); err != nil {
		return fmt.Errorf("%w: a pod could not be created: %w; mend that, or choose another --namespace", runner.ErrLost, err)
	}
	return nil
}
