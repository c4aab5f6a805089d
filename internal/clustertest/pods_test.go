package clustertest

import (
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/runner/kubernetes"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/load"
)

func TestCountsFromTwoGeneratorsEqualTheServers(t *testing.T) {
	inCluster(t)
	needProbe(t)
	namespace(t, "counts")
	version := strings.Fields(run(t, "", "servebench", "--version"))
	pods, err := kubernetes.Open(t.Context(), kubernetes.Options{Version: version[len(version)-1], Tell: func(string) {}, Progress: func(string) {},
		Cluster: study.Cluster{Context: "guest", Namespace: "counts", Generators: 2, AgentImage: agentImage}})
	check(t, err)
	defer wantEmpty(t, "counts")
	defer pods.Close()
	if len(pods.GeneratorNodes) != 2 || slices.Contains(pods.GeneratorNodes, pods.Node) || len(pods.Warnings) > 0 {
		t.Errorf("contenders on %s, generators on %v, warnings %v", pods.Node, pods.GeneratorNodes, pods.Warnings)
	}
	app := study.App{Name: "probe", Image: probeImage, Command: "-delay 2s", Ready: "/count"}
	server, err := pods.Start(t.Context(), topology.Resolve(study.Contender{App: app, Via: study.Via{Kind: study.Direct}, Limits: study.Limits{Replicas: 3}}, topology.Load{}))
	check(t, err)
	defer server.Stop()
	info := server.Info()
	gen, err := pods.Source.Open(t.Context(), load.Config{Targets: []load.Target{{URL: info.URL}}, Replicas: info.Replicas, Connections: 3, Threads: 1})
	check(t, err)
	defer gen.Close()
	var merged int64
	for _, burst := range []load.Burst{{Requests: 3001}, {Duration: time.Second}, {Duration: time.Second, Rate: 300}} {
		r, err := gen.Run(t.Context(), burst)
		if r == nil || r.Failed > 0 || len(r.Generators) != 2 || r.Generators[0].Requests == 0 || r.Generators[1].Requests == 0 {
			t.Fatalf("%+v, %v", r, err)
		}
		merged += r.OK
	}
	var counted int64
	for _, replica := range info.Replicas {
		response, err := generator.Fetch(t.Context(), pods.Source, load.Config{Targets: []load.Target{{URL: info.URL + "/count"}}, Replicas: []netip.AddrPort{replica}})
		check(t, err)
		n, _ := strconv.ParseInt(string(response.Body), 10, 64)
		if counted += n; n == 0 {
			t.Errorf("the replica at %s got no request", replica)
		}
	}
	if counted != merged {
		t.Errorf("the generators counted %d, and the servers %d", merged, counted)
	}
}

// The namespace is as strict as any, and holds a pod that is not ours.
func TestAGateInPodsIsExportedAndRollsWithoutLoss(t *testing.T) {
	inCluster(t)
	flags := namespace(t, "gate")
	run(t, "", "kubectl", "-n", "gate", "run", "client", "--image="+agentImage)
	run(t, "", "kubectl", "label", "namespace", "gate", "pod-security.kubernetes.io/enforce=restricted")
	tr := start(t, append(flags, "compare", "--name=old", "--image", hello, "--name=new", "--image", hello+" --work 3000000", "--ready=/",
		"--limits=cpu=0.1,memory=64Mi,replicas=2", "--generators=2", "--budget=1s", "--warmup=300ms", "--fail-if-slower=5%")...)
	<-tr.ended
	saved := tr.saved()
	if saved.Partial || saved.Gate.Outcome == record.GatePassed || saved.Host.Cluster.Namespace != "gate" || len(saved.Groups[0].Contenders[0].Generators) != 2 {
		t.Fatalf("gate %+v on %+v\n%s", saved.Gate, saved.Host.Cluster, tr.said())
	}
	for i, name := range []string{"old", "new"} {
		wantThrottled(t, saved.Groups[0].Contenders[i], name+"/direct@cpu=0.1,memory=64Mi,replicas=2")
	}
	if !strings.HasPrefix(tr.said(), "Using the context guest (https://192.0.2.1:6443) and the namespace gate.") || objects(t, "gate", "pods,jobs") != "pod/client" {
		t.Errorf("%s\nleft: %s", tr.said(), objects(t, "gate", "pods,jobs"))
	}

	run(t, "", "kubectl", "label", "namespace", "gate", "pod-security.kubernetes.io/enforce-")
	out := filepath.Join(t.TempDir(), "export")
	run(t, "", "servebench", "export", tr.dir(), "--contender=old", "--name=shop", "--out", out)
	kubectl := func(args ...string) string { return run(t, "", append([]string{"kubectl", "-n", "gate"}, args...)...) }
	kubectl("apply", "--validate=strict", "-f", out)
	defer kubectl("delete", "deployments,pods", "--all", "--wait=false")
	kubectl("rollout", "status", "deployment/shop")
	wantText(t, kubectl("get", "deployment/shop", "-o", "jsonpath={.spec.replicas} {..resources}"), `2 {"limits":{"cpu":"100m","memory":"64Mi"},"requests":{"cpu":"100m","memory":"64Mi"}}`)
	url, before := "http://"+kubectl("get", "service/shop", "-o", "jsonpath={.spec.clusterIP}")+"/", objects(t, "gate", "pods", "-l", "app.kubernetes.io/name")
	until(t, time.Minute, "the Service leads to the pods", func() bool {
		_, err := try("", "kubectl", "-n", "gate", "exec", "client", "--", "servebench", "load", url, "-n", "1", "-c", "1")
		return err == nil
	})

	// A POST is not sent again, so any that is lost shows. One client keeps its connections, and the other does not.
	var clients []*trial
	for _, connections := range []string{"--requests-per-conn=1000000", "--no-keepalive"} {
		clients = append(clients, start(t, "load", url, "--generator=kubectl -n gate exec -i client --", "-m", "POST", "-c", "8", "-R", "50", "-d", "5m", connections))
	}
	time.Sleep(3 * time.Second)
	kubectl("rollout", "restart", "deployment/shop")
	kubectl("rollout", "status", "deployment/shop")
	kubectl(append([]string{"wait", "--for=delete", "--timeout=2m"}, strings.Fields(before)...)...)
	for _, client := range clients {
		check(t, client.cmd.Process.Signal(os.Interrupt))
		if l := client.exits(130).saved().Load; l.OK < 100 || l.Failed > 0 {
			t.Errorf("%d ok and %d failed\n%s", l.OK, l.Failed, client.said())
		}
	}
}

// together runs subtests side by side, however few the CPUs, since they mostly wait.
func together(t *testing.T, tests map[string]func(t *testing.T, name string)) {
	var all sync.WaitGroup
	for name, test := range tests {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, name) }) })
	}
	all.Wait()
}

func soakIn(t *testing.T, name string, args ...string) *trial {
	return start(t, slices.Concat([]string{"soak", "-d=5m", "-R=50", "--warmup=100ms"}, namespace(t, name), args)...)
}

// awaitLoad returns the app's pod once the run has got as far as its load.
func awaitLoad(t *testing.T, name string) (pod string) {
	until(t, 3*time.Minute, "the app gets its load", func() bool {
		if pod, _, _ = strings.Cut(objects(t, name, "pods", "-l", "servebench/part=app1", "--field-selector=status.phase=Running"), "\n"); pod == "" {
			return false
		}
		out, _ := try("", "kubectl", "-n", name, "logs", pod, "-c", "main")
		return strings.Contains(out, "loaded")
	})
	return pod
}

func TestTroubleInAClusterGivesItsCause(t *testing.T) {
	inCluster(t)
	needProbe(t)
	fails := func(cause string, args ...string) func(*testing.T, string) {
		return func(t *testing.T, name string) {
			wantText(t, soakIn(t, name, args...).exits(1).said(), cause)
			wantEmpty(t, name)
		}
	}
	together(t, map[string]func(*testing.T, string){
		"no-image":  fails("the image localhost:1/absent:1 cannot be pulled", "--image=localhost:1/absent:1"),
		"no-agent":  fails("probe:test does not start", "--image", hello, "--agent-image", probeImage),
		"no-room":   fails("Insufficient memory", "--image", hello, "--limits=memory=1000Gi"),
		"crash":     fails("unknown flag: --nonsense", "--image", hello+" --nonsense"),
		"no-memory": fails("ran out of memory at its limit of 32Mi", "--image", hello+" --leak 1000000", "--limits=memory=32Mi"),
	})
	together(t, map[string]func(*testing.T, string){
		"no-right": func(t *testing.T, name string) {
			wantText(t, soakIn(t, name, "--image", hello, "--namespace=default").exits(1).said(), "in the namespace default you may not create pods,", "create pods/exec")
		},
		"default-limit": func(t *testing.T, name string) {
			flags := namespace(t, name)
			run(t, `{"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "usual"}, "spec": {"limits": [{"type": "Container", "default": {"cpu": "300m"}}]}}`, "kubectl", "-n", name, "create", "-f", "-")
			wantText(t, start(t, append(flags, "soak", "--image", hello)...).exits(1).said(), "was to have the limits none, and its cgroup has cpu=0.3")
		},
		"evicted": func(t *testing.T, name string) {
			tr := soakIn(t, name, "--image", probeImage)
			pod := strings.TrimPrefix(awaitLoad(t, name), "pod/")
			run(t, `{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "`+pod+`"}}`, "kubectl", "create", "--raw", "/api/v1/namespaces/"+name+"/pods/"+pod+"/eviction", "-f", "-")
			// Its reason goes with the pod, which may be before it is asked for.
			if said := tr.exits(1).said(); !tr.saved().Partial || !strings.Contains(said, pod+" was evicted") && !strings.Contains(said, pod+" was deleted") {
				t.Error(said)
			}
			wantEmpty(t, name)
		},
		"lost-generator": func(t *testing.T, name string) {
			tr := soakIn(t, name, "--image", probeImage)
			awaitLoad(t, name)
			run(t, "", "kubectl", "-n", name, "delete", "pods", "-l", "servebench/part=generator")
			if wantText(t, tr.exits(1).said(), "-generator-1' was lost"); !tr.saved().Partial || tr.saved().Groups[0].Contenders[0].Status != record.StatusOK {
				t.Errorf("the server is blamed: %s", tr.said())
			}
		},
	})

	config := filepath.Join(t.TempDir(), "kubeconfig")
	text, err := os.ReadFile(os.Getenv("KUBECONFIG"))
	check(t, err)
	check(t, os.WriteFile(config, []byte(strings.ReplaceAll(string(text), ":6443", ":6444")), 0o600))
	t.Setenv("KUBECONFIG", config)
	wantText(t, start(t, "compare", "--runner=kubernetes", "--image", hello, "--agent-image", agentImage).exits(1).said(), "the cluster at https://192.0.2.1:6444 does not answer")
}

func TestGeneratorsThatFindNoRoomSaySo(t *testing.T) {
	inCluster(t)
	needProbe(t)
	// One more than a node has cores.
	cores, err := strconv.Atoi(run(t, "", "kubectl", "get", "node/node1", "-o", "jsonpath={.status.allocatable.cpu}"))
	check(t, err)
	saved := start(t, append(namespace(t, "crowded"), "soak", studyOfText(t), "-d=1s", "--warmup=100ms", "--generators="+strconv.Itoa(cores+1))...).exits(0).saved()
	if !warned(saved, "crowded-generators") || warned(saved, "shared-node") {
		t.Errorf("warnings %v", saved.Warnings)
	}
	run(t, "", "kubectl", "cordon", "node2")
	defer run(t, "", "kubectl", "uncordon", "node2")
	saved = start(t, append(namespace(t, "shared"), "capacity", "--image", hello, "--limits=cpu=0.2", "--slo=p50<2s", "--budget=3s", "--warmup=300ms")...).exits(0).saved()
	if !warned(saved, "shared-node") || len(saved.Capacity) != 1 || saved.Capacity[0].Curve[0].Throttled == nil {
		t.Errorf("warnings %v, capacity %+v", saved.Warnings, saved.Capacity)
	}
}

func TestWhatAKilledRunMadeExpires(t *testing.T) {
	inCluster(t)
	needProbe(t)
	at := func(reached func(t *testing.T, name string)) func(*testing.T, string) {
		return func(t *testing.T, name string) {
			tr := soakIn(t, name, "--image", probeImage, "--limits=replicas=2")
			reached(t, name)
			tr.kill()
			if objects(t, name, "pods,jobs") == "" {
				t.Error("the run had made nothing")
			}
			until(t, kubernetes.Expiry, "all has expired", func() bool { time.Sleep(2 * time.Second); return objects(t, name, "pods,jobs") == "" })
		}
	}
	made := func(kind, part string) func(*testing.T, string) {
		return func(t *testing.T, name string) {
			until(t, 3*time.Minute, "it makes its "+part, func() bool { return objects(t, name, kind, "-l", "servebench/part="+part) != "" })
		}
	}
	together(t, map[string]func(*testing.T, string){
		"at-lease": at(made("jobs", "lease")), "at-generators": at(made("pods", "generator")), "at-start": at(made("pods", "app1")),
		"at-load": at(func(t *testing.T, name string) { awaitLoad(t, name) }),
	})
	if left, _ := try("", "pgrep", "-ax", "kubectl"); left != "" {
		t.Errorf("kubectl still runs: %s", left)
	}
}
