package process

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools/tooltest"
	"github.com/servebench/servebench/internal/topology"
)

// The servers get 72 of 128 CPUs, or all of them beside a remote generator.
func TestProxiesServeWithTheWorkersOfALargeMachine(t *testing.T) {
	s := openRunner(t, Options{})
	for kind, want := range map[string]int{"nginx-http": 128, "caddy-http": 128, "traefik-http": 128, "haproxy-http": 64} {
		in := start(t, s, topology.Resolve(over(hello, kind).Contender, topology.Load{Connections: 1, Cores: 128}))
		workers := in.topology.Settings.Workers
		for range 20 {
			get(t, in, "/")
		}
		if workers != want || len(in.Logs().Warnings) > 0 {
			t.Errorf("%s: %d workers, notes %v", kind, workers, in.Logs().Warnings)
		}
		in.Stop()
	}
}

func TestHAProxyRunsEveryThreadAskedForOrRefuses(t *testing.T) {
	build, err := exec.Command(tooltest.Need(t, "haproxy"), "-vv").Output()
	must(t, err)
	s, c := openRunner(t, Options{}), over(hello, "haproxy-http", study.Settings{Workers: 65})
	if strings.Contains(string(build), "MAX_THREADS=64,") {
		if _, err := s.Start(t.Context(), c); err == nil || !strings.Contains(err.Error(), "give 1 to 64") {
			t.Errorf("got %v", err)
		}
		return
	}
	in := start(t, s, c)
	count := in.WatchUpstream()
	get(t, in, "/")
	if _, ok := count(); !ok {
		t.Error("upstream connections are not counted")
	}
	contains(t, fileNamed(in, "haproxy.cfg"), "nbthread 65", "thread-groups 2")
}
