package golden

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the files in testdata")

// everyVia is a study of each via, each setting and each kind of app.
const everyVia = "testdata/vias.yaml"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// joined puts several files into one text, each below its name.
func joined(files map[string]string) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(&text, "-- %s --\n%s", name, files[name])
	}
	return text.String()
}

func fileFor(contender string) string { return strings.ReplaceAll(contender, "/", ".") + ".txt" }

// matches holds a folder of testdata to got, which has a text for each of its files.
func matches(t *testing.T, folder string, got map[string]string) {
	t.Helper()
	dir := filepath.Join("testdata", folder)
	if *update {
		must(t, os.RemoveAll(dir))
		must(t, os.Mkdir(dir, 0o755))
		for name, text := range got {
			must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
		}
	}
	want := filesIn(t, dir)
	if wanted, made := slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got)); !slices.Equal(wanted, made) {
		t.Fatalf("%s has %v, and the binary made %v", dir, wanted, made)
	}
	for name, text := range got {
		if text == want[name] {
			continue
		}
		// The added last lines differ, so the search ends also where one text only goes on for longer.
		wantLines, gotLines := strings.Split(want[name]+"\n(the end of the file)", "\n"), strings.Split(text+"\n(the end)", "\n")
		line := 0
		for wantLines[line] == gotLines[line] {
			line++
		}
		t.Errorf("%s:%d:\n got %s\nwant %s", filepath.Join(dir, name), line+1, gotLines[line], wantLines[line])
	}
}

func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		must(t, err)
		files[entry.Name()] = string(data)
	}
	return files
}
