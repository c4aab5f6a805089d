package compat

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

// savedRuns has the exit codes that the release gave for each run.
var savedRuns = []struct {
	dir          string
	diff, export int
	// mentions is a text that each report must have.
	mentions string
}{
	{"testdata/runs/compare", 0, 0, "nginx-http"},
	{"testdata/runs/gate", 0, 0, "new"},
	{"testdata/runs/sweep", 0, 0, "c=4"},
	{"testdata/runs/interrupted", 0, 0, "hello"},
	{"testdata/runs/load", 0, 1, "p99"},
	{"testdata/runs/capacity", 0, 0, "hello"},
	{"testdata/runs/tune", 0, 0, "pool"},
	{"testdata/runs/soak", 1, 0, "hello"},
	{"../record/testdata/compare", 0, 0, "nginx-fcgi"},
}

func TestSavedRunsSurviveBeingSavedAgain(t *testing.T) {
	for _, saved := range savedRuns {
		run, err := record.Load(saved.dir)
		if err != nil {
			t.Fatal(err)
		}
		store, err := record.Create(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		err = store.Save(run)
		store.Close()
		if err != nil {
			t.Fatal(err)
		}
		survives(t, saved.dir, runIn(t, saved.dir), runIn(t, store.Dir()))
	}
}

func TestSavedRunsWorkWithEveryCommand(t *testing.T) {
	for _, saved := range savedRuns {
		t.Run(filepath.Base(saved.dir), func(t *testing.T) {
			t.Parallel()
			for _, format := range []string{"text", "html", "md", "csv", "json", "benchstat"} {
				if out := tooltest.Output(t, 0, "report", saved.dir, "--format", format); !bytes.Contains(out, []byte(saved.mentions)) {
					t.Errorf("the %s report lacks %q:\n%.2000s", format, saved.mentions, out)
				}
			}
			survives(t, "report --json", runIn(t, saved.dir), decode(t, tooltest.Output(t, 0, "report", saved.dir, "--json")))

			result := decode(t, tooltest.Output(t, saved.diff, "diff", saved.dir, saved.dir, "--json"))
			if differences, _ := result["differences"].([]any); len(differences) > 0 {
				t.Errorf("the run differs from itself: %v", differences)
			}

			out := t.TempDir()
			tooltest.Output(t, saved.export, "export", saved.dir, "--name", "shop", "--out", out)
			if saved.export == 0 && !bytes.Contains(read(t, filepath.Join(out, "shop.service")), []byte("app hello")) {
				t.Error("the exported unit does not start the run's app")
			}
		})
	}
}

// Both ways to resume compare a hash of the plan with the saved one. A new field
// of the plan must therefore be left out of its JSON when it is not used.
func TestInterruptedRunResumes(t *testing.T) {
	const saved = "testdata/runs/interrupted"
	before := runIn(t, saved)
	for _, way := range []string{"by its directory", "by its command"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			if err := os.CopyFS(dir, os.DirFS(saved)); err != nil {
				t.Fatal(err)
			}
			args := []string{"compare", dir}
			if way == "by its command" {
				args = nil
				for _, arg := range before["command"].([]any)[1:] {
					args = append(args, arg.(string))
				}
				args = append(args, "--out", dir)
			}
			tooltest.Output(t, 0, append(args, "--resume")...)
			after := runIn(t, dir)
			groups := after["groups"].([]any)
			if before["partial"] != true || after["partial"] != false || len(groups) != 2 {
				t.Fatalf("partial went from %v to %v, with %d groups of 2", before["partial"], after["partial"], len(groups))
			}
			survives(t, "the finished group", before["groups"].([]any)[0], groups[0])
		})
	}
}

func runIn(t *testing.T, dir string) map[string]any {
	t.Helper()
	return decode(t, read(t, filepath.Join(dir, "run.json")))
}
