package cli_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

// trial is one run of the real binary, in a directory of its own.
type trial struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdout, stderr bytes.Buffer
	ended          chan struct{}
	// seen has every process that was ever found below it.
	seen map[int]string
}

// compareIn prepares servebench compare, which saves its run in the trial's "run" directory.
func compareIn(t *testing.T, dir string, args ...string) *trial {
	t.Helper()
	tr := &trial{t: t, ended: make(chan struct{}), seen: map[int]string{}}
	tr.cmd = exec.Command(tooltest.Servebench(t), append([]string{"compare", "--out", "run"}, args...)...)
	tr.cmd.Dir, tr.cmd.Stdout, tr.cmd.Stderr = dir, &tr.stdout, &tr.stderr
	return tr
}

func startCompare(t *testing.T, args ...string) *trial {
	t.Helper()
	return compareIn(t, t.TempDir(), args...).start()
}

func (tr *trial) start() *trial {
	tr.t.Helper()
	if err := tr.cmd.Start(); err != nil {
		tr.t.Fatal(err)
	}
	go func() {
		_ = tr.cmd.Wait()
		close(tr.ended)
	}()
	tr.t.Cleanup(func() {
		_ = tr.cmd.Process.Kill()
		<-tr.ended
	})
	return tr
}

// until watches the trial's processes until done says so, and reports false if the trial ended first.
func (tr *trial) until(done func([]host.Process) bool) bool {
	tr.t.Helper()
	deadline := time.After(3 * time.Minute)
	for {
		processes := host.Descendants(tr.cmd.Process.Pid)
		for _, p := range processes {
			tr.seen[p.PID] = p.Name
		}
		if done(processes) {
			return true
		}
		select {
		case <-tr.ended:
			return false
		case <-deadline:
			tr.t.Fatal("servebench did not get there in 3 minutes")
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// exits waits for the end, and checks the exit code and that no process is left.
func (tr *trial) exits(code int) *trial {
	tr.t.Helper()
	tr.until(func([]host.Process) bool { return false })
	if got := tr.cmd.ProcessState.ExitCode(); got != code {
		tr.t.Fatalf("exit code %d, want %d\n%s\n%.3000s", got, code, &tr.stderr, &tr.stdout)
	}
	deadline := time.Now().Add(30 * time.Second)
	for pid, name := range tr.seen {
		for running(pid) {
			if time.Now().After(deadline) {
				tr.t.Fatalf("%s (%d) was left running", name, pid)
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
	return tr
}

// running does not count a process that has ended and waits to be reaped.
func running(pid int) bool {
	if errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return false
	}
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return !bytes.Contains(stat, []byte(") Z "))
}

func (tr *trial) file(name string) string { return filepath.Join(tr.cmd.Dir, "run", name) }

func (tr *trial) saved() *record.Run {
	tr.t.Helper()
	run, err := record.Load(tr.file("run.json"))
	if err != nil {
		tr.t.Fatal(err)
	}
	return run
}

// booted says whether the saved run has a boot of the given group.
func (tr *trial) booted(group int) func([]host.Process) bool {
	return func([]host.Process) bool {
		run, err := record.Load(tr.file("run.json"))
		return err == nil && len(run.Groups) > group && run.Groups[group].Boots > 0
	}
}

// printed is the document on stdout, which must be the only thing there.
func (tr *trial) printed() *record.Run {
	tr.t.Helper()
	var run record.Run
	if err := json.Unmarshal(tr.stdout.Bytes(), &run); err != nil {
		tr.t.Fatalf("%v\n%s", err, &tr.stdout)
	}
	return &run
}

func wantStatuses(t *testing.T, g record.Group, want ...string) {
	t.Helper()
	var got, reasons []string
	for _, c := range g.Contenders {
		got, reasons = append(got, c.Name+" "+c.Status), append(reasons, c.Reason)
	}
	if strings.Join(got, ", ") != strings.Join(want, ", ") {
		t.Fatalf("contenders %q, want %q\n%s", got, want, strings.Join(reasons, "\n"))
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

func warningOf(run *record.Run, code string) record.Warning {
	for _, w := range run.Warnings {
		if w.Code == code {
			return w
		}
	}
	return record.Warning{}
}

// pythonApp is the command for testdata/app.py in one of its modes.
func pythonApp(t *testing.T, mode string) string {
	t.Helper()
	script, err := filepath.Abs("testdata/app.py")
	if err != nil {
		t.Fatal(err)
	}
	return "'" + tooltest.Need(t, "python3") + "' '" + script + "' " + mode
}

// javaApp compiles testdata/App.java, with every lint on, and returns its command.
func javaApp(t *testing.T) string {
	t.Helper()
	classes := t.TempDir()
	if out, err := exec.Command(tooltest.Need(t, "javac"), "-Xlint:all", "-Werror", "-d", classes, "testdata/App.java").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return "'" + tooltest.Need(t, "java") + "' -cp '" + classes + "' App"
}

// helloApp is the built-in app.
const helloApp = "{servebench} app hello"

// long marks a test that runs whole races between real servers.
func long(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("-short leaves out whole races")
	}
}
