package stack

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

// The servers get 72 of 128 CPUs, or all of them beside a remote generator.
func TestProxiesServeWithTheWorkersOfALargeMachine(t *testing.T) {
	s := openStack(t, Options{Connections: 1})
	for kind, want := range map[string]int{"nginx-http": 128, "caddy-http": 128, "haproxy-http": 64} {
		workers := UsualWorkers(study.Via{Kind: kind}, 128)
		in := start(t, s, over(hello, kind, study.Settings{Workers: workers}))
		for range 20 {
			get(t, in, "/")
		}
		if workers != want || len(in.Notes()) > 0 {
			t.Errorf("%s: %d workers, notes %v", kind, workers, in.Notes())
		}
		in.Stop()
	}
}

func TestHAProxyRunsEveryThreadAskedForOrRefuses(t *testing.T) {
	build, err := exec.Command(tooltest.Need(t, "haproxy"), "-vv").Output()
	must(t, err)
	s, c := openStack(t, Options{}), over(hello, "haproxy-http", study.Settings{Workers: 65})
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
