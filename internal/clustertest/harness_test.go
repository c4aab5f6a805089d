package clustertest

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/record"
)

const (
	agentImage = "servebench-agent:test"
	hello      = agentImage + " app hello"
	probeImage = "probe:test"
)

func inCluster(t *testing.T) {
	t.Helper()
	if os.Getenv("CLUSTER_STATE") == "" || testing.Short() {
		t.Skip("this runs inside scripts/cluster, as scripts/test has it, and not with -short")
	}
}

func try(input string, argv ...string) (string, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func run(t *testing.T, input string, argv ...string) string {
	t.Helper()
	out, err := try(input, argv...)
	if err != nil {
		t.Fatalf("%q: %v\n%s", argv, err, out)
	}
	return out
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%s", part, got)
		}
	}
}

func until(t *testing.T, limit time.Duration, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(300 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up after %v: %s", limit, what)
		}
	}
}

// probeProject is a directory with the probe and a Dockerfile for it.
func probeProject(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	run(t, "", "env", "CGO_ENABLED=0", "go", "build", "-o", dir, "./probe")
	check(t, os.WriteFile(filepath.Join(dir, "Dockerfile"), []byte("FROM scratch\nCOPY probe /probe\nUSER 1000\nEXPOSE 7000\nENTRYPOINT [\"/probe\"]\n"), 0o600))
	return dir
}

var probeLoaded sync.Once

func needProbe(t *testing.T) {
	t.Helper()
	probeLoaded.Do(func() {
		dir := probeProject(t)
		run(t, "", "sh", "-ec", `cd "$0"; docker build --quiet --tag "$1" .; docker save --output probe.tar "$1"; load-image probe.tar`, dir, probeImage)
	})
}

// trial is one run of servebench, which saves its run in the directory "run".
type trial struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
	ended          chan struct{}
}

func start(t *testing.T, args ...string) *trial {
	t.Helper()
	return startIn(t, t.TempDir(), args...)
}

func startIn(t *testing.T, dir string, args ...string) *trial {
	t.Helper()
	tr := &trial{t: t, cmd: exec.Command("servebench", append(args, "--out", "run")...), ended: make(chan struct{})}
	tr.cmd.Dir, tr.cmd.Stdout, tr.cmd.Stderr, tr.cmd.WaitDelay = dir, &tr.stdout, &tr.stderr, time.Second
	check(t, tr.cmd.Start())
	go func() {
		_ = tr.cmd.Wait()
		close(tr.ended)
	}()
	t.Cleanup(tr.kill)
	return tr
}

func (tr *trial) kill() {
	_ = tr.cmd.Process.Kill()
	<-tr.ended
}

func (tr *trial) exits(code int) *trial {
	tr.t.Helper()
	select {
	case <-tr.ended:
	case <-time.After(5 * time.Minute):
		tr.kill()
	}
	if got := tr.cmd.ProcessState.ExitCode(); got != code {
		tr.t.Fatalf("%q: exit code %d, want %d\n%s", tr.cmd.Args, got, code, tr.said())
	}
	return tr
}

// said has its lines joined, since a report wraps them.
func (tr *trial) said() string {
	return strings.Join(strings.Fields(tr.stderr.String()+tr.stdout.String()), " ")
}

func (tr *trial) dir() string { return filepath.Join(tr.cmd.Dir, "run") }

func (tr *trial) saved() *record.Run {
	tr.t.Helper()
	saved, err := record.Load(tr.dir())
	check(tr.t, err)
	return saved
}

func warned(saved *record.Run, code string) bool {
	for _, w := range saved.Warnings {
		if w.Code == code {
			return true
		}
	}
	return false
}

// wantThrottled holds a contender to having been raced within a small quota.
func wantThrottled(t *testing.T, c record.Contender, name string) {
	t.Helper()
	app := c.Tier("app")
	if c.Name != name || c.Status != record.StatusOK || app.Throttled == nil || *app.Throttled == 0 || app.CPUPerRequest == 0 || app.PeakMemoryBytes == 0 {
		t.Errorf("want %s throttled and accounted, got %s %s (%s) with %+v", name, c.Name, c.Status, c.Reason, app)
	}
	if !strings.HasPrefix(c.ImageID, "sha256:") {
		t.Errorf("%s has the image %q", name, c.ImageID)
	}
}

var roleInManual = regexp.MustCompile("(?s)```yaml\n(apiVersion: rbac.*?)```")

// namespace makes one in which the context guest has the Role of the manual, and no other right. It returns the flags for a run there.
func namespace(t *testing.T, name string) []string {
	t.Helper()
	manual, err := os.ReadFile("../../docs/kubernetes.md")
	check(t, err)
	run(t, "", "kubectl", "create", "namespace", name)
	run(t, string(roleInManual.FindSubmatch(manual)[1]), "kubectl", "-n", name, "create", "--validate=false", "-f", "-")
	run(t, "", "kubectl", "-n", name, "create", "rolebinding", "servebench", "--role=servebench", "--user=guest")
	until(t, time.Minute, "its service account", func() bool { return objects(t, name, "serviceaccounts") != "" })
	return []string{"--runner=kubernetes", "--context=guest", "--namespace=" + name, "--agent-image=" + agentImage}
}

func objects(t *testing.T, namespace, kinds string, flags ...string) string {
	t.Helper()
	return run(t, "", append([]string{"kubectl", "-n", namespace, "get", kinds, "-o", "name"}, flags...)...)
}

func wantEmpty(t *testing.T, namespace string) {
	t.Helper()
	if left := objects(t, namespace, "pods,jobs"); left != "" {
		t.Errorf("left behind:\n%s", left)
	}
}
