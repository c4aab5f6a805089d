package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/cgroup"
	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

func needRootForGroups(t *testing.T) {
	t.Helper()
	if long(t); os.Geteuid() != 0 && os.Getenv("CI") == "" {
		t.Skip("cgroups need root here")
	}
}

func TestARaceUnderLimitsReportsThrottlingAndExportsThem(t *testing.T) {
	needRootForGroups(t)
	tr := startCompare(t, "--app", helloApp, "--name=shop", "--via=direct", "--limits=cpu=100m,memory=64Mi", "--limits=none", "--budget=1s", "--warmup=300ms").exits(0)
	g := tr.saved().Groups[0]
	wantStatuses(t, g, "shop/direct@cpu=0.1,memory=64Mi ok", "shop/direct ok")
	if limited := g.Contenders[0].Tier("app"); *limited.Throttled == 0 || g.Contenders[1].Tier("app").Throttled != nil || g.SliceMS < 1000 {
		t.Errorf("%+v, in slices of %v ms", limited, g.SliceMS)
	}
	wantText(t, tr.stdout.String(), "throttled")
	wantText(t, string(tooltest.Output(t, 0, "report", tr.file(""), "--format=csv")), "limits,app_throttled")
	out := t.TempDir()
	tooltest.Output(t, 0, "export", tr.file(""), "--contender", g.Contenders[0].Name, "--out", out)
	unit, _ := os.ReadFile(filepath.Join(out, "shop.service"))
	wantText(t, string(unit), "CPUQuota=10%\n", "MemoryMax=67108864\n")
}

func TestKillingServebenchLeavesNoGroup(t *testing.T) {
	needRootForGroups(t)
	for stage, command := range map[string]string{"starting": "sleep 600", "loading": helloApp} {
		tr, groups := startCompare(t, "--app", command, "--via=direct", "--limits=cpu=0.3,memory=64Mi"), map[string]bool{}
		tr.until(func(processes []host.Process) bool {
			for _, p := range processes {
				if g := cgroup.Of(p.PID); g.Limits().CPU == 0.3 && g.Limits().Memory == 64<<20 && (stage == "starting" || g.Stats().Throttled > 3) {
					groups[g.CPU], groups[g.Memory] = true, true
				}
			}
			return len(groups) > 0
		})
		if err := tr.cmd.Process.Kill(); err != nil || len(groups) == 0 {
			t.Fatalf("%s: groups %v, %v\n%s", stage, groups, err, &tr.stderr)
		}
		tr.exits(-1)
		for dir := range groups {
			for deadline := time.Now().Add(30 * time.Second); exec.Command("test", "-e", dir).Run() == nil; time.Sleep(50 * time.Millisecond) {
				if time.Now().After(deadline) {
					t.Fatalf("%s: %s is left", stage, dir)
				}
			}
		}
	}
}

func TestLimitsThatCannotBeSetAreRefused(t *testing.T) {
	needRootForGroups(t)
	dir := t.TempDir()
	cmd := exec.Command("sh", "-ec", `mount -t tmpfs none /sys/fs/cgroup; mount -t tmpfs none /run; exec "$0" compare --limits cpu=0.5`, tooltest.Servebench(t))
	cmd.Dir, cmd.SysProcAttr = dir, &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	out, _ := cmd.CombinedOutput()
	if saved, _ := os.ReadDir(dir); cmd.ProcessState.ExitCode() != 2 || len(saved) > 0 || !strings.Contains(string(out), "limits cannot be set here") {
		t.Errorf("exit code %d, %d files, and:\n%s", cmd.ProcessState.ExitCode(), len(saved), out)
	}
}

func TestFlagsOfRunnersThatDoNotGoTogether(t *testing.T) {
	const cluster = " --image a --runner kubernetes --agent-image b"
	for args, want := range map[string]string{
		"compare --limits cpu=1 --limits cpu=1000m": "given twice",
		"compare --port 80":                         "there is none",
		"compare --namespace= " + cluster:           "--namespace is empty",
		"compare --generators 0" + cluster:          "1 to 256",
		"compare --generator ssh" + cluster:         "give --generators N",
		"compare --drills" + cluster:                "drills disturb",
		"compare --cpus 0" + cluster:                "size the pods with --limits",
		"tune" + cluster:                            "does not run in a cluster",
		"tune --limits cpu=1 --limits cpu=2":        "one set of limits",
		"compare --image a --kernel tuned":          "private network",
	} {
		cmd := exec.Command(tooltest.Servebench(t), strings.Fields(args)...)
		cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "KUBECONFIG="+os.DevNull)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), want) {
			t.Errorf("%s: exit code %d, and %s", args, cmd.ProcessState.ExitCode(), out)
		}
	}
	wantText(t, string(tooltest.Output(t, 0, "compare", "--dry-run", "--via=direct", "--image=r.test:5000/a/shop:1.2", "--image=r.test:5000/a/shop@sha256:00", "--image=api:1 serve")),
		"shop-1.2/direct", "shop/direct", "r.test:5000/a/shop@sha256:00", "api/direct")
}
