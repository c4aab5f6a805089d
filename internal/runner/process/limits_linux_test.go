package process

import (
	"encoding/json"
	"net/http"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/cgroup"
	"github.com/servebench/servebench/internal/programs"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
)

func within(t *testing.T, r *Runner, app study.App, via string, limits study.Limits) topology.Topology {
	t.Helper()
	c := over(app, via)
	c.Limits = limits
	if err := r.Check(t.Context(), []topology.Topology{c}); err != nil && os.Getenv("CI") == "" {
		t.Skip("this needs root, or a systemd user session: ", err)
	}
	return c
}

func TestEveryProxySharesTheLoadAmongReplicas(t *testing.T) {
	r := openRunner(t, Options{})
	vias := []string{"nginx-fcgi-unix", "caddy-fcgi"}
	for _, proxy := range programs.Proxies {
		vias = append(vias, proxy.Vias[0].Name)
	}
	for _, via := range vias {
		in, answers := start(t, r, within(t, r, echo(), via, study.Limits{Replicas: 3})), map[string]int{}
		for range 30 {
			var got seen
			must(t, json.Unmarshal([]byte(get(t, in, "/").body), &got))
			answers[got.Env["LISTEN"]]++
		}
		// Each of a proxy's workers keeps its own turn.
		for _, n := range answers {
			if n < 5 || len(answers) != 3 {
				t.Errorf("%s: %v", via, answers)
			}
		}
		if usage := in.Usage(runner.CPUOnly); len(usage) != 2 || len(usage[1].Workers) != 3 {
			t.Errorf("%s: %+v", via, usage)
		}
		in.Stop()
	}
}

func TestAnExportedProxyPassesOverAReplicaThatIsDown(t *testing.T) {
	r := openRunner(t, Options{})
	for _, via := range []string{"nginx-http", "nginx-fcgi", "caddy-http", "haproxy-http", "traefik-http"} {
		c := within(t, r, echo(), via, study.Limits{Replicas: 2})
		c.Deployed, c.App.InheritSocket = true, new(false)
		in := start(t, r, c)
		get(t, in, "/")
		in.allTiers()[2].program.Stop()
		for range 6 {
			if got, err := request(t.Context(), in, "GET", "/", ""); err != nil || got.status != http.StatusOK {
				t.Errorf("%s: status %d, %v", via, got.status, err)
			}
		}
		in.Stop()
	}
}

func TestEachReplicaIsThrottledInAGroupThatGoesWithIt(t *testing.T) {
	r, limits := openRunner(t, Options{}), study.Limits{CPU: 0.1, Memory: 256 << 20, Replicas: 2}
	in := start(t, r, within(t, r, echo(), "nginx-http", limits))
	before := in.Usage(runner.CPUOnly)[1]
	for range 6 {
		var got seen
		if must(t, json.Unmarshal([]byte(get(t, in, "/burn").body), &got)); got.Env["GOMAXPROCS"] != "1" {
			t.Errorf("GOMAXPROCS is %s", got.Env["GOMAXPROCS"])
		}
	}
	if after := in.Usage(runner.CPUOnly)[1]; after.Throttled <= before.Throttled || after.Periods < after.Throttled {
		t.Errorf("from %+v to %+v", before.Stats, after.Stats)
	}
	var groups []cgroup.Group
	for _, tier := range in.allTiers()[1:] {
		if tier.group.Limits() != (cgroup.Limits{CPU: 0.1, Memory: 256 << 20}) || slices.Contains(groups, tier.group) {
			t.Errorf("%+v has %+v", tier.group, tier.group.Limits())
		}
		groups = append(groups, tier.group)
	}
	in.Stop()
	for _, g := range groups {
		for deadline := time.Now().Add(30 * time.Second); g.Limits() != (cgroup.Limits{}); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%+v is left", g)
			}
		}
	}
}

func TestRunningOutOfMemoryIsNamed(t *testing.T) {
	const hog, named = "python3 -c 'bytearray(b\"x\") * 200_000_000'", "the app ran out of memory at its limit of 100Mi"
	r, limits := openRunner(t, Options{}), study.Limits{Memory: 100 << 20}
	startFails(t, r, within(t, r, study.App{Name: "hog", Command: hog}, "direct", limits), named)

	// Here only a worker dies, and the server lives on.
	signal := t.TempDir() + "/go"
	in := start(t, r, within(t, r, study.App{Name: "hog", Command: "(until [ -e " + signal + " ]; do sleep 0.05; done; " + hog + ") & " + hello.Command}, "direct", limits))
	must(t, in.Err())
	must(t, os.WriteFile(signal, nil, 0o600))
	for deadline := time.Now().Add(time.Minute); in.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("no kill was seen")
		}
	}
	contains(t, in.Err().Error(), named)
}
