package cli_test

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

// with lists the processes whose command line holds text.
func with(processes []host.Process, text string) []host.Process {
	return slices.DeleteFunc(slices.Clone(processes), func(p host.Process) bool {
		line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.PID))
		return !bytes.Contains(bytes.ReplaceAll(line, []byte{0}, []byte{' '}), []byte(text))
	})
}

// stages are the moments at which a fault strikes.
var stages = map[string]func(*trial) func([]host.Process) bool{
	"starting": func(*trial) func([]host.Process) bool {
		return func(processes []host.Process) bool { return len(with(processes, "app hello")) > 0 }
	},
	"racing": func(tr *trial) func([]host.Process) bool { return tr.booted(0) },
}

const faultStudy = `
services:
  - {name: db, kind: mariadb}
apps:
  - {name: victim, command: "{servebench} app hello --size 12", services: [db], vias: [nginx-http]}
  - {name: other, command: "{servebench} app hello", services: [], vias: [direct]}
`

func startFaultStudy(t *testing.T, args ...string) *trial {
	t.Helper()
	tooltest.Need(t, "mariadbd")
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "s.yaml"), []byte(faultStudy), 0o600); err != nil {
		t.Fatal(err)
	}
	return compareIn(t, dir, append([]string{"s.yaml", "-c", "4"}, args...)...).start()
}

func TestKillingATierFailsItsContenderAlone(t *testing.T) {
	long(t)
	for tier, text := range map[string]string{"app": "hello --size 12", "proxy": "nginx: ", "database": "mariadbd"} {
		for stage, reached := range stages {
			t.Run(tier+" "+stage, func(t *testing.T) {
				t.Parallel()
				tr := startFaultStudy(t, "--budget", "1s")
				tr.until(reached(tr))
				// One kill may hit a process that was being stopped anyway, so go on until the run ends.
				tr.until(func(processes []host.Process) bool {
					for _, p := range with(processes, text) {
						_ = syscall.Kill(p.PID, syscall.SIGKILL)
					}
					return false
				})
				g := tr.exits(0).saved().Groups[0]
				wantStatuses(t, g, "victim/nginx-http failed", "other/direct ok")
				wantText(t, g.Contenders[0].Reason, tier, "kill")
			})
		}
	}
}

func TestStoppingServebenchLeavesARunAndNoProcess(t *testing.T) {
	for signal, code := range map[syscall.Signal]int{syscall.SIGINT: 130, syscall.SIGKILL: -1} {
		for stage, reached := range stages {
			t.Run(signal.String()+" "+stage, func(t *testing.T) {
				t.Parallel()
				tr := startFaultStudy(t, "--budget", "10s")
				tr.until(reached(tr))
				if err := tr.cmd.Process.Signal(signal); err != nil {
					t.Fatal(err)
				}
				run := tr.exits(code).saved()
				if !run.Partial || stage == "racing" && run.Groups[0].Contenders[0].RPS == 0 {
					t.Errorf("partial %t, groups %+v", run.Partial, run.Groups)
				}
				if out, err := exec.Command(tr.cmd.Path, "report", tr.file("")).CombinedOutput(); err != nil {
					t.Errorf("%v: %s", err, out)
				}
			})
		}
	}
}

func TestAGrandchildInItsOwnSessionDoesNotOutliveAKill(t *testing.T) {
	tr := startCompare(t, "--app", "(setsid sleep 987 &); "+helloApp, "--via", "direct")
	if !tr.until(func(processes []host.Process) bool {
		return slices.ContainsFunc(processes, func(p host.Process) bool { return p.Name == "sleep" })
	}) {
		t.Fatal("the grandchild never started")
	}
	if err := tr.cmd.Process.Kill(); err != nil {
		t.Fatal(err)
	}
	tr.exits(-1)
}

func TestATakenPortIsNamed(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	tr := startCompare(t, "--app", "LISTEN=http://"+taken.Addr().String()+" "+helloApp, "--via", "direct").exits(1)
	c := tr.saved().Groups[0].Contenders[0]
	wantText(t, c.Status+c.Reason+strings.Join(c.Log, ""), record.StatusFailed, "already in use", "--url")
}

// wrap makes the trial run through a shell script, which calls it as "$@".
func (tr *trial) wrap(script string, prefix ...string) *trial {
	line := slices.Concat(prefix, []string{"sh", "-c", script, "sh"}, tr.cmd.Args)
	wrapped := exec.Command(line[0], line[1:]...)
	tr.cmd.Path, tr.cmd.Args = wrapped.Path, wrapped.Args
	return tr
}

func TestAFullDiskKeepsTheLastSaveAndPrintsTheResult(t *testing.T) {
	const script = `mkdir run && mount -t tmpfs -o size=1m tmpfs run || exit 99
		"$@" &
		until grep -qs '"slices"' run/run.json; do sleep 0.05; done
		while kill -0 $! 2>/dev/null; do cat /dev/zero >>run/filler 2>/dev/null; sleep 0.01; done
		wait $!; code=$?
		cp run/run.json . && umount run && mv run.json run/ && exit $code`
	tr := compareIn(t, t.TempDir(), "--app", helloApp, "--via", "direct", "--budget", "10s").wrap(script, "unshare", "-Urm").start().exits(1)
	wantText(t, tr.stderr.String(), "no space")
	wantText(t, tr.stdout.String(), "hello/direct")
	if run := tr.saved(); !run.Partial || run.Groups[0].Contenders[0].RPS == 0 {
		t.Errorf("%+v", run.Groups)
	}
}

// The two runs are at once, from a path with spaces and with a long TMPDIR; one has a single CPU.
func TestAwkwardSurroundings(t *testing.T) {
	long(t)
	dir := filepath.Join(t.TempDir(), "a dir with spaces", strings.Repeat("long", 30))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	binary := filepath.Join(dir, "serve bench")
	if out, err := exec.Command("cp", tooltest.Servebench(t), binary).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	var trials []*trial
	for _, prefix := range [][]string{nil, {"taskset", "-c", fmt.Sprint(host.AllowedCPUs()[0])}} {
		tr := compareIn(t, t.TempDir(), "--app", helloApp, "--speaks", "http,fcgi-unix", "-c", "4", "--budget", "1s")
		tr.cmd.Args[0], tr.cmd.Env = binary, append(os.Environ(), "TMPDIR="+dir)
		trials = append(trials, tr.wrap(`exec "$@"`, prefix...).start())
	}
	for _, tr := range trials {
		wantStatuses(t, tr.exits(0).saved().Groups[0], "hello/direct ok", "hello/nginx-http ok", "hello/nginx-fcgi-unix ok")
	}
	if warningOf(trials[1].saved(), "shared-cpu").Code == "" {
		t.Error("a run on one CPU does not say so")
	}
}

func TestFewDescriptors(t *testing.T) {
	long(t)
	const limit = `ulimit -n 500; exec "$@"`
	args := []string{"--app", helloApp, "--app", helloApp, "--app", helloApp, "--via", "direct", "--budget", "1s"}
	refused := compareIn(t, t.TempDir(), append(args, "-c", "600")...).wrap(limit).start().exits(2)
	wantText(t, refused.stderr.String(), "ulimit -n 856")
	compareIn(t, t.TempDir(), append(args, "-c", "600")...).wrap(`ulimit -n 856; exec "$@"`).start().exits(0)
	// Three contenders' connections do not fit at once, so each slice opens its own.
	run := compareIn(t, t.TempDir(), append(args, "-c", "200")...).wrap(limit).start().exits(0).saved()
	wantStatuses(t, run.Groups[0], "hello-1/direct ok", "hello-2/direct ok", "hello-3/direct ok")
}
