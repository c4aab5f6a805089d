package cli_test

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func TestResumeFinishesAnInterruptedStudy(t *testing.T) {
	long(t)
	args := []string{"--app", helloApp, "--via", "direct", "-c", "1,2,3", "--budget", "1s"}
	tr := startCompare(t, args...)
	tr.until(tr.booted(1))
	if err := tr.cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	before := tr.exits(130).saved()

	other := compareIn(t, tr.cmd.Dir, append(args, "--resume", "--path", "/other")...).start().exits(2)
	wantText(t, other.stderr.String(), "another study")

	after := compareIn(t, tr.cmd.Dir, append(args, "--resume")...).start().exits(0).saved()
	if after.Partial || len(after.Groups) != 3 || !after.Groups[1].Complete || after.Seed != before.Seed || !reflect.DeepEqual(after.Groups[0], before.Groups[0]) {
		t.Errorf("partial %t, %d groups, seed %d after %d", after.Partial, len(after.Groups), after.Seed, before.Seed)
	}
	wantText(t, compareIn(t, tr.cmd.Dir, "--resume", "run").start().exits(2).stderr.String(), "finished")
}

func TestAResumedGateStaysAGate(t *testing.T) {
	long(t)
	tr := startCompare(t, "--app", quickApp, "--app", slowApp, "--via", "direct", "-c", "1", "--budget", "2s", "--warmup", "50ms", "--fail-if-slower=5%")
	tr.until(tr.booted(0))
	if err := tr.cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	tr.exits(130)
	wantText(t, compareIn(t, tr.cmd.Dir, "--resume", "run").start().exits(2).stderr.String(), "--fail-if-slower")
	compareIn(t, tr.cmd.Dir, "--resume", "run", "--fail-if-slower", "5%").start().exits(3)
}

// interrupted is a comparison that was stopped after its first boot.
func interrupted(t *testing.T, args ...string) *trial {
	t.Helper()
	long(t)
	tr := startCompare(t, append([]string{"--via", "direct", "-c", "1,2", "--budget", "500ms", "--warmup", "50ms"}, args...)...)
	tr.until(tr.booted(0))
	if err := tr.cmd.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	return tr.exits(130)
}

func TestAResumeThatWouldBeAnotherRunGivesTheCommand(t *testing.T) {
	for _, c := range []struct {
		args []string
		why  string
	}{
		{[]string{"--body", strings.Repeat("x", 70_000)}, "without its secrets, its request's body"},
		{[]string{"--body", "user%5Bpassword%5D=Zq8vK2mXw9pL"}, "with the real values for ***"},
		{[]string{"--profile"}, "was started with --profile, and now has no --profile"},
	} {
		tr := interrupted(t, append(c.args, "--app", helloApp)...)
		wantText(t, compareIn(t, tr.cmd.Dir, "--resume", "run").start().exits(2).stderr.String(), c.why, "servebench compare --via direct", "--resume --out run")
		if compareIn(t, tr.cmd.Dir, slices.Concat(tr.cmd.Args[2:], []string{"--resume"})...).start().exits(0).saved().Partial {
			t.Errorf("%.40q: the repeated command did not finish the run", c.args)
		}
	}
}

func TestResumeRunsOnlyCommandsThatTheUserStarted(t *testing.T) {
	tr := interrupted(t, "--app", helloApp, "--build", "touch built", "--seed", "7")
	saved, err := os.ReadFile(tr.file("run.json"))
	if err != nil {
		t.Fatal(err)
	}
	refused := func(dir, text string) {
		t.Helper()
		script(t, dir, "mkdir -p run; rm -f built")
		if err := os.WriteFile(filepath.Join(dir, "run", "run.json"), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		wantText(t, compareIn(t, dir, "--resume", "run").start().exits(2).stderr.String(), "its commands are not run")
		if _, err := os.Stat(filepath.Join(dir, "built")); err == nil {
			t.Error("the run's build was run")
		}
	}
	refused(t.TempDir(), string(saved))
	refused(tr.cmd.Dir, strings.ReplaceAll(string(saved), "touch built", "touch built too"))

	if err := os.WriteFile(tr.file("run.json"), saved, 0o600); err != nil {
		t.Fatal(err)
	}
	wantText(t, compareIn(t, tr.cmd.Dir, "--resume", "run", "--seed", "8").start().exits(2).stderr.String(), "the seed 7")
	resumed := compareIn(t, tr.cmd.Dir, "--resume", "run", "--path", "/other").start().exits(0)
	wantText(t, resumed.stderr.String(), "--path has no effect")
	if resumed.saved().Partial {
		t.Error("the user's own run was not finished")
	}
}

func TestAResumedStudyFileIsTheSameAndIsKept(t *testing.T) {
	d := studyDesk{t, t.TempDir()}
	study := func(value string) string {
		return "apps: {command: '" + helloApp + "', env: {API_TOKEN: " + value + "}}"
	}
	for name, value := range map[string]string{"masked": "a1b2c3d4e5f6", "plain": "none"} {
		d.write(name+".yaml", study(value))
		tr := interrupted(t, filepath.Join(d.dir, name+".yaml"))
		d.write(name+".yaml", study("other"))
		refusal := compareIn(t, tr.cmd.Dir, slices.Concat(tr.cmd.Args[2:], []string{"--resume"})...).start().exits(2).stderr.String()
		if name == "plain" {
			wantText(t, refusal, "plain.yaml changed")
			wantText(t, compareIn(t, tr.cmd.Dir, "--resume", "run").start().exits(0).saved().StudyFile.Text, study(value))
		}
	}
}
