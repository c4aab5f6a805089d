package export

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/topology/endpoint"
	"github.com/servebench/servebench/load"
)

// This file writes a Deployment and its Service.

const (
	// drain is how long a pod serves on after it has been taken out of its Service. kube-proxy and ingresses hear of that within seconds.
	drain = 10 * time.Second
	// memoryRoom is what is requested for each byte of the peak, where the run had no limit.
	memoryRoom = 1.25
	// leastStart is the time that a pod has to become ready, unless the study gave it more.
	leastStart = 2 * time.Minute
)

var serviceName = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,50}[a-z0-9])?$`)

// workload is what the templates of manifests read.
type workload struct {
	topology.Container
	Name, Image string
	// Secrets names the variables that come from a Secret.
	Secrets                     []string
	Replicas, Port, ServicePort int
	Requests, Limits            map[string]string
	// Ready is the path to probe, with the Host to name, or empty for the port alone.
	Ready, Host string
	// These are in seconds.
	Start, Drain, Grace float64
}

func (d *deployment) addManifests() (err error) {
	t, o := d.planned, d.options
	w := workload{Name: cmp.Or(o.Name, strings.Trim(strings.ReplaceAll(d.Name, "_", "-"), "-")), Image: cmp.Or(o.Image, t.App.Image), Replicas: t.Limits.Copies(),
		Port:  cmp.Or(d.result.Port, t.App.Port, topology.UsualPort),
		Start: math.Ceil(max(leastStart, t.App.StartTimeout).Seconds()), Drain: drain.Seconds(), Grace: (drain + topology.StopTimeout).Seconds()}
	front, err := endpoint.HostPort(cmp.Or(o.Listen, "80"), "0.0.0.0")
	switch {
	case err != nil:
		return fmt.Errorf("--listen: %w", err)
	case o.Site || len(o.Domains) > 0 || o.Upstream != "" || o.InheritSocket != nil || o.Cores != 0:
		return errors.New("--site, --domain, --upstream, --inherit-socket and --cores are for a server of your own; leave them out, or give --format systemd")
	case w.Image == "":
		return fmt.Errorf("%s did not run as an image; name the one that has it with --image", d.result.Name)
	case t.Link().At("", "").Unix:
		return fmt.Errorf("a Service cannot reach %s on its unix socket; choose another with --contender", d.result.Name)
	case !serviceName.MatchString(w.Name):
		return fmt.Errorf("%q cannot name a Service; give --name lowercase letters, digits and dashes, and a letter first", w.Name)
	}
	if w.ServicePort = (endpoint.Endpoint{Addr: front}).Port(); t.App.Image == "" {
		t.App.Command = ""
		d.note("The run started the app by a command, and not from %s. The image must start it with the same settings, and listen on PORT.", w.Image)
	}
	if w.Container, err = t.Container("0.0.0.0", w.Port, nil); cmp.Or(err, study.CheckImage(w.Image)) != nil {
		return cmp.Or(err, study.CheckImage(w.Image))
	}
	w.Container = w.ForKubernetes()
	d.size(&w)
	d.probe(&w)
	d.setSecretsApart(&w)
	d.noteCluster(w)
	d.Steps = append(d.Steps, "kubectl apply --filename deployment.yaml --filename service.yaml", "kubectl rollout status deployment/"+w.Name)
	return cmp.Or(d.addTemplate(File{Name: "deployment.yaml"}, "deployment.yaml.tmpl", w), d.addTemplate(File{Name: "service.yaml"}, "service.yaml.tmpl", w))
}

// size requests what was the limit, since the figures hold only if a pod gets that, or else what it was seen to use.
func (d *deployment) size(w *workload) {
	limits, used := d.planned.Limits, d.result.Tier(topology.AppTier)
	for _, c := range d.run.Capacity {
		if c.Contender == d.result.Name && cmp.Or(c.Group, d.group.Name) == d.group.Name {
			used.Cores, used.PeakMemoryBytes = cmp.Or(c.CoresNeeded[topology.AppTier], used.Cores), cmp.Or(used.PeakMemoryBytes, c.PeakMemoryBytes)
		}
	}
	w.Requests, w.Limits = map[string]string{}, map[string]string{}
	set := func(resource, amount string, limited bool, otherwise string) {
		if w.Requests[resource] = amount; limited {
			w.Limits[resource] = amount
		} else {
			d.note("The run had no limit on %s, so there is none here. %s", resource, otherwise)
		}
	}
	replicas := float64(w.Replicas)
	if cores := cmp.Or(limits.CPU, used.Cores/replicas); cores > 0 {
		set("cpu", fmt.Sprintf("%.0fm", math.Ceil(math.Round(1e6*cores)/1000)), limits.CPU > 0, "Its request is what the app used under the run's load.")
	}
	if bytes := cmp.Or(limits.Memory, int64(math.Ceil(memoryRoom*float64(used.PeakMemoryBytes)/replicas/(1<<20)))<<20); bytes > 0 {
		set("memory", strings.TrimSuffix(study.FormatSize(bytes), "B"), limits.Memory > 0, "Its request is a quarter over the app's peak.")
	}
	if len(w.Requests) < 2 {
		d.note("The run has no figure for the app's CPU or for its memory, so that is not requested. Race it with --limits to have both.")
	}
}

func (d *deployment) probe(w *workload) {
	if d.planned.Link() != endpoint.HTTP || d.planned.App.Ready == "" {
		d.note("The probes only open the port. If the app listens before it is ready, race it with --ready PATH, which they then ask for.")
		return
	}
	w.Ready = d.planned.App.Ready
	for _, line := range d.planned.Request.Headers {
		if header, _ := load.ParseHeader(line); strings.EqualFold(header.Name, "Host") {
			w.Host = header.Value
		} else {
			d.note("The run sent the header %s to %s, and the probes do not. If it is needed, add it to their httpHeaders.", header.Name, w.Ready)
		}
	}
}

func (d *deployment) setSecretsApart(w *workload) {
	command := []string{"kubectl", "create", "secret", "generic", w.Name}
	for name, value := range d.planned.App.Env {
		if strings.Contains(value, record.Mask) || namesService(d.planned.App, value) {
			w.Secrets = append(w.Secrets, name)
			delete(w.Env, name)
		}
	}
	slices.Sort(w.Secrets)
	for _, name := range w.Secrets {
		command = append(command, "--from-literal="+name+"=VALUE")
	}
	if len(w.Secrets) > 0 {
		d.Steps = append(d.Steps, format.Command(command))
		d.note("Put the real value of %s in the command that makes the Secret.", strings.Join(w.Secrets, ", "))
	}
}

func (d *deployment) noteCluster(w workload) {
	d.note("A pod that is replaced serves on for %v, while the Service turns from it, and then gets SIGTERM. To lose nothing, the app must then finish its requests, "+
		"and be its container's first process. The sleep needs Kubernetes 1.30.", drain)
	if d.result.ImageID != "" {
		d.note("The run had the image %s. See that %s still stands for it.", d.result.ImageID, w.Image)
	}
	d.note("The pod has no securityContext. Add what your namespace asks for.")
	if d.planned.Proxy != nil {
		d.note("The run had %s in front, which is not exported. The Service leads to the app, for your Ingress or Gateway.", d.planned.Proxy.Name)
	}
	if d.run.Host.Cluster == nil {
		d.note("Push %s to where the cluster can pull it. The figures are of the machine that ran it; --runner kubernetes measures on a node.", w.Image)
	}
	d.noteServices()
}
