package study

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/shell"
)

// The runners. With none named, a command runs as a process, and an image on Docker or else Podman.
const (
	RunnerProcess    = "process"
	RunnerDocker     = "docker"
	RunnerPodman     = "podman"
	RunnerKubernetes = "kubernetes"
)

// Runners names them.
var Runners = []string{RunnerProcess, RunnerDocker, RunnerPodman, RunnerKubernetes}

// MaxGenerators is the most pods that send load.
const MaxGenerators = 256

// Cluster is where the runner kubernetes works. A zero field is as kubectl has it.
type Cluster struct {
	Context   string `json:"context,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	// Generators is how many pods of AgentImage send the load; 0 is one.
	Generators int    `json:"generators,omitempty"`
	AgentImage string `json:"agent_image,omitempty"`
}

// Over lays the fields that are set over those of another.
func (c Cluster) Over(below Cluster) Cluster {
	return Cluster{cmp.Or(c.Context, below.Context), cmp.Or(c.Namespace, below.Namespace), cmp.Or(c.Generators, below.Generators), cmp.Or(c.AgentImage, below.AgentImage)}
}

var (
	// imageName leaves the details to the engine, but keeps a name from being read as an option.
	imageName     = regexp.MustCompile(`^[A-Za-z0-9][\w.:/@+-]{0,511}$`)
	namespaceName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)
)

// CheckImage takes an empty name too.
func CheckImage(name string) error {
	if name != "" && !imageName.MatchString(name) {
		return fmt.Errorf("%.60q is not the name of an image; give one such as shop:1.2 or registry.example.com/shop:1.2", name)
	}
	return nil
}

// Arguments splits what an image is given as sh would. No shell runs, so only the app's own variables are filled in.
func Arguments(command string, env map[string]string) ([]string, error) {
	var unset string
	words, err := shell.Fields(command, func(name string) string {
		// The library asks for IFS and PWD by itself.
		if _, set := env[name]; !set && (name != "IFS" && name != "PWD" || strings.Contains(command, name)) {
			unset = name
		}
		return env[name]
	})
	if err == nil && unset != "" {
		err = fmt.Errorf("$%s is not in the app's env", unset)
	}
	if err != nil {
		return nil, fmt.Errorf("an image's arguments are plain words, with no shell to run them (%w); for one, write sh -c '...'", err)
	}
	return words, nil
}

func (a App) checkImage() error {
	switch {
	case a.Port < 0 || a.Port > 65535:
		return fmt.Errorf("the port is %d; give 1 to 65535", a.Port)
	case a.Image == "" && a.Port != 0:
		return fmt.Errorf("only an image has a port of its own, and %s is none; have its command listen on {port}", a.Name)
	case a.Image == "":
		return nil
	case a.Ref != "" && a.Build == "":
		return errors.New("git does not change an image that nothing builds; add --build 'docker build -t IMAGE .', or give two images")
	}
	for _, link := range a.Speaks {
		if link.At("", "").Unix {
			return fmt.Errorf("a container is reached over TCP; remove %s from what %s speaks", link, a.Name)
		}
	}
	return CheckImage(a.Image)
}

// checkRunner refuses what the study's runner cannot do.
func (s *Study) checkRunner() error {
	m, images := s.Method, false
	for _, g := range s.Groups {
		for _, c := range g.Contenders {
			images = images || c.App.Image != ""
			if err := cmp.Or(c.checkLimits(m, g), c.checkRunner(m.Runner)); err != nil {
				return err
			}
		}
	}
	switch {
	case m.Runner != "" && !slices.Contains(Runners, m.Runner):
		return Unknown("runner", m.Runner, Runners)
	case m.Runner != "" && m.Runner != RunnerProcess && !images:
		return fmt.Errorf("the runner %s runs images, and no app has one; give --image REF", m.Runner)
	case m.Runner == RunnerKubernetes:
		return m.checkCluster()
	case m.Cluster != Cluster{}:
		return errors.New("--namespace, --context, --generators and --agent-image are for a cluster; add --runner kubernetes")
	}
	return nil
}

func (c Contender) checkRunner(runner string) error {
	switch app := c.App; {
	case runner == RunnerProcess && app.Image != "":
		return fmt.Errorf("%s is an image, which the runner process cannot start; leave --runner out, or give docker", app.Name)
	case runner != RunnerKubernetes:
		return nil
	case app.Image == "":
		return fmt.Errorf("a cluster runs images, and %s is none; give --image REF", app.Name)
	case app.Build != "":
		return errors.New("a build here does not reach a cluster; push each build's image, and give each with --image")
	case len(app.Services) > 0:
		return fmt.Errorf("no service is started in a cluster; remove those of %s, and name one that runs there in its env", app.Name)
	case c.Via.Kind != Direct:
		return fmt.Errorf("in a cluster the load goes straight to the pods, so there is no %s; give --via direct", c.Via.Name)
	}
	return nil
}

func (m Method) checkCluster() error {
	switch c := m.Cluster; {
	case c.AgentImage == "":
		return errors.New("generator pods need an image with this servebench on its PATH; give it with --agent-image REF (each release has one)")
	case c.Namespace != "" && !namespaceName.MatchString(c.Namespace):
		return fmt.Errorf("%.60q is not the name of a namespace; give lowercase letters, digits and dashes", c.Namespace)
	case c.Generators < 0 || c.Generators > MaxGenerators:
		return fmt.Errorf("%d generators cannot be run; give 1 to %d", c.Generators, MaxGenerators)
	case m.CPUs != "" || m.Kernel == KernelTuned:
		return errors.New("a node's CPUs and kernel are the cluster's to set; leave out --cpus and --kernel, and size the pods with --limits")
	case len(m.Drills) > 0:
		return errors.New("drills disturb servers of this machine; leave them out, or --runner kubernetes")
	}
	return CheckImage(m.Cluster.AgentImage)
}

// NameOfImage is the last part of its repository, and tagged has its tag too.
func NameOfImage(image string) (name, tagged string) {
	image, _, _ = strings.Cut(image, "@")
	tagged = image[strings.LastIndex(image, "/")+1:]
	name, _, _ = strings.Cut(tagged, ":")
	return name, strings.ReplaceAll(tagged, ":", "-")
}
