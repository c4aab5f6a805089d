package topology

import (
	"maps"
	"net"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/study"
)

// UsualPort is where a container is told to listen, unless more is known of it.
const UsualPort = 8080

// Container is what an image is given, by an engine, by a cluster and by an export alike.
type Container struct {
	Args []string
	Env  map[string]string
}

// Container has the app listen at host and port. services are their placeholders.
func (t Topology) Container(host string, port int, services map[string]string) (Container, error) {
	at := Place{TCP: net.JoinHostPort(host, strconv.Itoa(port)), Dir: "/tmp"}.Values(t.Link())
	common := t.AppValues("servebench")
	command, own := Fill(t.App.Command, t.App.Env, at, common, services)
	c := Container{Env: map[string]string{"PORT": at["port"], "LISTEN": at["listen"]}}
	// Otherwise the app finds its CPUs as it would in production.
	if t.App.GOMAXPROCS != 0 {
		c.Env["GOMAXPROCS"] = common["gomaxprocs"]
	}
	maps.Copy(c.Env, own)
	var err error
	c.Args, err = study.Arguments(command, c.Env)
	return c, err
}

// ForKubernetes doubles each dollar sign, since the kubelet would fill in $(NAME).
func (c Container) ForKubernetes() Container {
	literal := Container{Env: map[string]string{}}
	for _, word := range c.Args {
		literal.Args = append(literal.Args, strings.ReplaceAll(word, "$", "$$"))
	}
	for name, value := range c.Env {
		literal.Env[name] = strings.ReplaceAll(value, "$", "$$")
	}
	return literal
}

// EngineFlags give Docker or Podman the limits of one replica. There is no swap, as in a cluster.
func EngineFlags(l study.Limits) (flags []string) {
	if l.CPU > 0 {
		flags = append(flags, "--cpus", strconv.FormatFloat(l.CPU, 'f', -1, 64))
	}
	if bytes := strconv.FormatInt(l.Memory, 10); l.Memory > 0 {
		flags = append(flags, "--memory", bytes, "--memory-swap", bytes)
	}
	return flags
}
