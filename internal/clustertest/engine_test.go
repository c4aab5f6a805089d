package clustertest

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/record"
)

func containers(t *testing.T, engine string) string {
	t.Helper()
	return run(t, "", engine, "ps", "--all", "--quiet")
}

func wantNoContainer(t *testing.T, engine string) {
	t.Helper()
	if left := containers(t, engine); left != "" {
		t.Errorf("%s still has %s", engine, left)
	}
}

func TestAnImageIsRacedWithinItsLimits(t *testing.T) {
	inCluster(t)
	saved := start(t, "compare", "--image", hello, "--name=shop", "--via=nginx-http", "--limits=cpu=0.1,memory=64Mi,replicas=2", "--budget=1s", "--warmup=300ms").exits(0).saved()
	wantThrottled(t, saved.Groups[0].Contenders[0], "shop/nginx-http@cpu=0.1,memory=64Mi,replicas=2")
	if saved.Versions["docker"] == "" || warned(saved, "outside-processes") || len(saved.Groups[0].Contenders[0].Tier("app").Workers) != 2 {
		t.Errorf("versions %v, warnings %v, tiers %+v", saved.Versions, saved.Warnings, saved.Groups[0].Contenders[0].Tiers)
	}
	wantNoContainer(t, "docker")
}

func TestPodmanRunsAnImageToo(t *testing.T) {
	inCluster(t)
	saved := start(t, "soak", "--runner=podman", "--image", hello, "--limits=cpu=0.1", "-d=2s", "--warmup=300ms").exits(0).saved()
	if saved.Versions["podman"] == "" || saved.Soak.Throttled == nil || *saved.Soak.Throttled == 0 {
		t.Errorf("versions %v, soak %+v", saved.Versions, saved.Soak)
	}
	wantNoContainer(t, "podman")
}

func TestAnImageThatCannotServeGivesItsCause(t *testing.T) {
	inCluster(t)
	needProbe(t)
	for cause, args := range map[string][]string{
		"cannot be pulled":                            {"--image=localhost:1/absent:1"},
		"unknown flag: --nonsense":                    {"--image", hello + " --nonsense"},
		"ran out of memory at its limit of 32Mi":      {"--image", hello + " --leak 100000", "--limits=memory=32Mi", "-d=1m"},
		"of its container's loopback":                 {"--image", probeImage + " -listen 127.0.0.1:7000"},
		"on port 7001, not on 7000; give --port 7001": {"--image", probeImage + " -listen :7001", "--start-timeout=3s"},
	} {
		wantText(t, start(t, append([]string{"soak", "-d=1s"}, args...)...).exits(1).said(), cause)
	}
	start(t, "soak", "-d=1s", "--image", probeImage+" -listen :7001", "--port=7001").exits(0)
	start(t, "soak", "-d=1s", "--image", probeImage+" -listen :7000").exits(0)
	wantNoContainer(t, "docker")

	t.Setenv("DOCKER_HOST", "unix://"+filepath.Join(t.TempDir(), "none"))
	wantText(t, start(t, "compare", "--runner=docker", "--image", hello).exits(2).said(), "docker does not answer", "Start Docker")
}

const hostile = `a "b" $(HOME) $$ 'c'` + "\nd"

// studyOfText has the probe given text that a shell, an env file or the kubelet might change, and expects it back.
func studyOfText(t *testing.T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "study.yaml")
	check(t, os.WriteFile(path, fmt.Appendf(nil, "apps: [{image: %s, command: %q, env: {GIVEN: %q}, vias: direct}]\nrequests: [{path: /given, expect_body: %q}]\n",
		probeImage, `'$(PORT) *' {GIVEN}`, hostile, fmt.Sprintf("[%q,%q,%[2]q]", "$(PORT) *", hostile)), 0o600))
	return path
}

func TestTextReachesAContainerAsItIs(t *testing.T) {
	inCluster(t)
	needProbe(t)
	start(t, "soak", studyOfText(t), "-d=1s").exits(0)
}

func TestKillingServebenchLeavesNoContainer(t *testing.T) {
	inCluster(t)
	for _, engine := range []string{"docker", "podman"} {
		for stage, reached := range map[string]func() bool{
			"creating": func() bool {
				out, _ := try("", "pgrep", "-f", engine+" create")
				return out != "" || containers(t, engine) != ""
			},
			"running": func() bool { return run(t, "", engine, "ps", "--quiet") != "" },
		} {
			tr := start(t, "soak", "--runner="+engine, "--image", hello, "--limits=cpu=0.2", "-d=5m")
			for deadline := time.Now().Add(time.Minute); !reached(); {
				if time.Now().After(deadline) {
					t.Fatalf("%s was never seen %s", engine, stage)
				}
			}
			tr.kill()
			until(t, time.Minute, "its keepers end", func() bool { out, _ := try("", "pgrep", "-x", "sb-keeper"); return out == "" })
			wantNoContainer(t, engine)
		}
	}
}

func TestBaseRacesTheImageThatEachSideBuilt(t *testing.T) {
	inCluster(t)
	dir := t.TempDir()
	run(t, "", "sh", "-ec", `cd "$0"; git init -q; printf 'FROM %s\nCMD ["app", "hello"]\n' "$1" >Dockerfile; git add .; git -c user.name=t -c user.email=t@example.com commit -qm one
		sed -i 's/"hello"/"hello", "--size=2000"/' Dockerfile`, dir, agentImage)
	tr := startIn(t, dir, "compare", "--image=shop", "--build={engine} build -q -t shop .", "--base=HEAD", "--via=direct", "--budget=1s", "--warmup=100ms").exits(0)
	old, now := tr.saved().Groups[0].Contenders[0], tr.saved().Groups[0].Contenders[1]
	if old.ImageID == now.ImageID || old.Response.BodyBytes == 2000 || now.Response.BodyBytes != 2000 {
		t.Errorf("the sides have %s with %d bytes, and %s with %d", old.ImageID, old.Response.BodyBytes, now.ImageID, now.Response.BodyBytes)
	}
}

func TestAdviceOnADockerfileExportsAUnitThatServes(t *testing.T) {
	inCluster(t)
	tr := start(t, "advise", probeProject(t), "--yes", "--budget=4s", "--warmup=100ms", "--slo=p50<1s", "--only=restart").exits(0)
	if saved := tr.saved(); saved.Advice.Framework != "docker" || saved.Advice.Best == nil || len(saved.DrillsWith(record.DrillSkipped, "")) != 1 {
		t.Fatalf("advice %+v, drills %+v", saved.Advice, saved.Drills)
	}
	units, _ := filepath.Glob(filepath.Join(tr.dir(), "export", "*.service"))
	unit, err := os.ReadFile(units[0])
	check(t, err)
	line := func(key string) string {
		return string(regexp.MustCompile(`(?m)^` + key + `=-?(.*)`).FindSubmatch(unit)[1])
	}
	cmd := exec.Command("sh", "-c", "exec "+line("ExecStart"))
	check(t, cmd.Start())
	defer func() { run(t, "", strings.Fields(line("ExecStop"))...); _ = cmd.Wait() }()
	until(t, time.Minute, "it serves where the proxy's config leads", func() bool {
		response, err := http.Get("http://127.0.0.1:9000/")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

func TestAMeterWithNoCgroupSaysSo(t *testing.T) {
	inCluster(t)
	wantText(t, run(t, "", "docker", "run", "--rm", "--cpus=0.5", agentImage, "pod", "meter"), `"CPU":0.5`, `"Blind":""`)
	wantText(t, run(t, "", "docker", "run", "--rm", "--tmpfs=/sys/fs/cgroup", agentImage, "pod", "meter"), `"Blind":"none that counts CPU is mounted"`)
}
