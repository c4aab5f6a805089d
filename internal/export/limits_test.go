package export

import (
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
)

// runWithin is a race of one contender.
func runWithin(app study.App, kind string, limits study.Limits) *record.Run {
	run := runOf(app, via(kind))
	planned, result := &run.Study.Groups[0].Contenders[0], &run.Groups[0].Contenders[0]
	planned.Limits, result.Limits = limits, limits
	result.Name, result.Tiers = planned.Name(), []record.Tier{{Name: "app", Cores: 1.5, PeakMemoryBytes: 160 << 20}}
	return run
}

func TestManifestsHaveWhatWasMeasured(t *testing.T) {
	const hostile = "a: \"b\"\n# $(HOME) \u2028 \x00 é"
	app := study.App{Name: "My_Shop", Image: "shop:1", Command: "serve --port {port} 'x: y'", Ready: "/up?a=#", Env: map[string]string{"TEXT": hostile, "TOKEN": record.Mask, "ON": "on"}}
	e := build(t, runWithin(app, "nginx-http", study.Limits{CPU: 0.07, Memory: 500e6, Replicas: 3}), Options{Format: Kubernetes})
	var deployment struct {
		Spec struct {
			Replicas int
			Template struct {
				Spec struct {
					Containers []struct {
						Args []string
						Env  []struct{ Name, Value string }
					}
				}
			}
		}
	}
	check(t, yaml.Unmarshal([]byte(e.text("deployment.yaml")), &deployment))
	got := deployment.Spec.Template.Spec.Containers[0]
	if deployment.Spec.Replicas != 3 || !slices.Equal(got.Args, []string{"serve", "--port", "8080", "x: y"}) ||
		!slices.Contains(got.Env, struct{ Name, Value string }{"TEXT", strings.Replace(hostile, "$", "$$", 1)}) {
		t.Errorf("%+v", deployment)
	}
	has(t, e.text("deployment.yaml"), `name: "my-shop"`, "limits:  # as measured\n              cpu: 70m\n              memory: 500M\n", `path: "/up?a=#"`, "secretKeyRef", "!"+record.Mask)
	has(t, e.text("README.txt"), "--from-literal=TOKEN=VALUE", "nginx in front, which is not exported", "!as root")
}

func TestWithoutLimitsManifestsRequestWhatWasUsed(t *testing.T) {
	run := runWithin(study.App{Name: "shop", Command: "./shop"}, "nginx-http", study.Limits{Replicas: 2})
	if _, err := Build(run, Options{Format: Kubernetes}); err == nil || !strings.Contains(err.Error(), "with --image") {
		t.Errorf("got %v", err)
	}
	has(t, build(t, run, Options{Format: Kubernetes, Image: "shop:2"}).text("deployment.yaml"), `image: "shop:2"`, "cpu: 750m", "memory: 100Mi", "!limits:", "!args:", "!httpGet")
}

func TestEachReplicaGetsAUnitBehindTheProxy(t *testing.T) {
	limits := study.Limits{CPU: 0.5, Replicas: 2}
	e := build(t, runWithin(study.App{Name: "shop", Command: "./shop -port {port}"}, "nginx-http", limits), Options{})
	has(t, e.text("nginx.conf"), "server 127.0.0.1:9000 ", "server 127.0.0.1:9001 ")
	has(t, e.text("shop-2.service"), "-port 9001", "CPUQuota=50%", "!MemoryMax", "User=shop\n")
	has(t, e.text("README.txt"), "enable --now shop.service shop-2.service")

	e = build(t, runWithin(study.App{Name: "shop", Image: "shop:1"}, "haproxy-http", limits), Options{})
	has(t, e.text("haproxy.cfg"), " 127.0.0.1:9001 ")
	has(t, e.text("shop-2.service"), `--name shop-2 "--publish" "127.0.0.1:9001:8080" "--cpus" "0.5"`)
}

func TestTheCheapestLimitsAreExported(t *testing.T) {
	run := runOf(study.App{Name: "shop", Command: "./shop"}, via("direct"), via("nginx-http"))
	run.Capacity = []record.Capacity{{Contender: "shop/direct", Rate: &record.Interval{Estimate: 9}}}
	run.Groups[0].Cheapest = &record.Cheapest{Contender: "shop/nginx-http"}
	has(t, build(t, run, Options{}).Contender, "shop/nginx-http")
}
