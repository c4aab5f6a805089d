package record

import (
	"bytes"
	"errors"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
)

func newStore(t *testing.T) *Store {
	t.Helper()
	s, err := Create(filepath.Join(t.TempDir(), "a", "run"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

func mustSave(t *testing.T, s *Store, run *Run) []byte {
	t.Helper()
	if err := s.Save(run); err != nil {
		t.Fatal(err)
	}
	data, err := os.ReadFile(filepath.Join(s.Dir(), RunFile))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestRunIsNeverOverwritten(t *testing.T) {
	s := newStore(t)
	mustSave(t, s, &Run{Seed: 7})
	if _, _, err := Reopen(s.Dir()); !errors.Is(err, ErrExists) {
		t.Errorf("Reopen of a run in progress: %v", err)
	}
	s.Close()
	if _, err := Create(s.Dir()); !errors.Is(err, ErrExists) {
		t.Errorf("Create over a run: %v", err)
	}
	again, run, err := Reopen(s.Dir())
	if err != nil || run.Seed != 7 {
		t.Fatalf("Reopen: %v, %v", run, err)
	}
	again.Close()
}

func TestCreateAtOnce(t *testing.T) {
	t.Chdir(t.TempDir())
	for dir, want := range map[string]int32{"same": 1, "": 8} {
		var wg sync.WaitGroup
		var won atomic.Int32
		for range 8 {
			wg.Go(func() {
				if s, err := Create(dir); err == nil {
					t.Cleanup(s.Close)
					won.Add(1)
				} else if !errors.Is(err, ErrExists) {
					t.Error(err)
				}
			})
		}
		if wg.Wait(); won.Load() != want {
			t.Errorf("Create(%q): %d of 8 got a directory, want %d", dir, won.Load(), want)
		}
	}
}

func TestFailedSaveKeepsTheLastGoodRun(t *testing.T) {
	s := newStore(t)
	mustSave(t, s, &Run{Seed: 1})
	// A limit on file size cuts a write short, as a full disk does.
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}); err != nil {
		t.Fatal(err)
	}
	err := s.Save(&Run{Seed: 2, Groups: []Group{{Contenders: []Contender{{Slices: make([]Slice, 10_000)}}}}})
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit); err != nil {
		t.Fatal(err)
	}
	if err == nil || !strings.Contains(err.Error(), "last good copy is intact") {
		t.Errorf("Save: %v", err)
	}
	if run, err := Load(s.Dir()); err != nil || run.Seed != 1 {
		t.Errorf("Load: %v, %v", run, err)
	}
	if entries, _ := os.ReadDir(s.Dir()); len(entries) != 1 {
		t.Errorf("left behind: %v", entries)
	}
}

func TestSaveHasNoNullsAndSurvivesNaN(t *testing.T) {
	nan := math.NaN()
	data := mustSave(t, newStore(t), &Run{Load: &LoadResult{}, Groups: []Group{{Contenders: []Contender{{RPS: nan, IdleCPU: &nan, BootRPS: []float64{math.Inf(1)}}}}}})
	if bytes.Contains(data, []byte("null")) || bytes.Contains(data, []byte("idle_cpu")) || !bytes.Contains(data, []byte(`"warnings": []`)) {
		t.Errorf("got %s", data)
	}
}

func TestWriteFile(t *testing.T) {
	s := newStore(t)
	mustSave(t, s, secretRun())
	for rel, want := range map[string]string{"logs/a/app.log": "saw ***", "profiles/a.pprof": "saw header-secret-3"} {
		if err := s.WriteFile(rel, []byte("saw header-secret-3")); err != nil {
			t.Fatal(err)
		}
		if got, _ := os.ReadFile(filepath.Join(s.Dir(), rel)); string(got) != want {
			t.Errorf("%s holds %q, want %q", rel, got, want)
		}
	}
	for _, rel := range []string{"../x", "logs/../../x", RunFile} {
		if s.WriteFile(rel, nil) == nil {
			t.Errorf("wrote %s", rel)
		}
	}
}

func TestLoad(t *testing.T) {
	const good = "{\n\"schema\": 1, \"seed\": 7,\n\"groups\": []}\n"
	wide := "\xff\xfe" + strings.Join(strings.Split(good, ""), "\x00") + "\x00"
	for text, want := range map[string]string{
		good: "", wide: "", "\ufeff" + strings.ReplaceAll(good, "\n", "\r\n"): "",
		"":                              "is empty",
		good[:20]:                       "is truncated",
		"<html>":                        "not a saved run",
		`{"name": "x"}`:                 "not a saved run",
		`{"schema": 2, "groups": 1}`:    "newer servebench",
		`{"schema": 1, "kind": "x"}`:    "upgrade",
		`{"schema": 1, "requests": 5}`:  "load --out",
		"{\"schema\": 1,\n,}":           "damaged at line 2",
		`{"schema": 1, "groups": "no"}`: "groups holds a JSON string",
	} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, RunFile), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		run, err := Load(dir)
		if want == "" && (err != nil || run.Seed != 7) || want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
		if _, err := Load(filepath.Dir(dir)); err == nil || !strings.Contains(err.Error(), "name one of them") {
			t.Errorf("a directory of runs: %v", err)
		}
	}
}

func TestEveryTruncationIsNamed(t *testing.T) {
	data, err := Marshal(secretRun())
	if err != nil {
		t.Fatal(err)
	}
	for n := 1; n < len(data)-1; n++ {
		if _, err := decode(data[:n]); err == nil || !strings.Contains(err.Error(), "truncated") {
			t.Fatalf("cut at %d: %v", n, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"schema":1,"groups":[{"contenders":[{"name":"a"}]}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		run, err := decode(data)
		if err != nil {
			return
		}
		saved, err := Marshal(run)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := decode(saved); err != nil {
			t.Errorf("a saved run does not load: %v", err)
		}
	})
}
