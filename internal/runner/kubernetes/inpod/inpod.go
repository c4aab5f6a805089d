// Package inpod is what servebench does inside a pod, where it may be the only program.
package inpod

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"runtime"
	"slices"

	"github.com/servebench/servebench/internal/cgroup"
	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/runner"
)

// Command is the hidden command of the binary. Its argument is one of the others.
const Command, Idle, Install, Meter = "pod", "idle", "install", "meter"

// Installed is where Install leaves this binary, in a volume that the app's container has too.
const Installed = "/.servebench/servebench"

// Greeting is the first that a meter says.
type Greeting struct {
	Version string
	Host    host.Info
	Limits  cgroup.Limits
	// Blind, if set, is why it has no figures.
	Blind string
}

// Question asks a meter for the CPU and for whether memory ran out, and for more if a field says so.
type Question struct {
	Usage *runner.Detail `json:",omitempty"`
	Ports bool           `json:",omitempty"`
}

// Answer is a meter's to one Question.
type Answer struct {
	Usage       runner.TierUsage
	OutOfMemory bool
	Ports       host.Ports
}

// Copy puts this binary where the app's container finds it, so that an image needs no shell or tool to be measured.
func Copy() error {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	copied, err := os.OpenFile(Installed, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o755)
	if err != nil {
		return err
	}
	_, err = io.Copy(copied, self)
	return errors.Join(err, copied.Chmod(0o755), copied.Close())
}

// Measure answers questions about the container that it runs in, without itself, until in ends.
func Measure(in io.Reader, out io.Writer, version string) error {
	runtime.GOMAXPROCS(1) // it draws on the app's limits
	group := cgroup.Own()
	greeting := Greeting{Version: version, Host: host.Facts(), Limits: group.Limits()}
	// A group that is not the container's has processes of other namespaces, which are numbered 0.
	switch pids := group.Processes(); {
	case group.Used() == 0:
		greeting.Blind = "none that counts CPU is mounted"
	case !slices.Contains(pids, os.Getpid()) || slices.Contains(pids, 0):
		greeting.Blind = "the one that is mounted is not the container's own"
	}
	if greeting.Blind != "" {
		group = cgroup.Group{}
	}
	questions, answers, meter := json.NewDecoder(in), json.NewEncoder(out), host.NewGroupMeter(group, os.Getpid())
	var account runner.Account
	for err := answers.Encode(greeting); ; {
		var q Question
		if err == nil {
			err = questions.Decode(&q)
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		a := Answer{Usage: runner.TierUsage{CPU: meter.QuickCPU()}, OutOfMemory: group.OutOfMemory()}
		if q.Usage != nil {
			a.Usage = account.Read(meter, *q.Usage)
			a.Usage.Stats = group.Stats()
		}
		if q.Ports {
			a.Ports = host.PortsOf(os.Getpid())
		}
		err = answers.Encode(a)
	}
}
