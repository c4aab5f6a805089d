package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/tools/tooltest"
)

func TestReportCommand(t *testing.T) {
	saved, err := os.ReadFile("../record/testdata/compare/run.json")
	if err != nil {
		t.Fatal(err)
	}
	binary, dir := tooltest.Servebench(t), t.TempDir()
	for name, data := range map[string][]byte{"run.json": saved, "copy.json": saved, "cut.json": saved[:len(saved)/2]} {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{".", 0, "hello/direct"},
		{"run.json --format csv", 0, "group,contender,"},
		{". -o page.html", 0, ""},
		{". --format pdf", 2, "choose one of text, html"},
		{"cut.json", 2, "is truncated"},
		{"absent", 2, "no such file"},
		{"", 2, "name one saved run"},
		{"copy.json -o run.json", 2, "never overwritten"},
		{"copy.json -o ./copy.json", 2, "never overwritten"},
		{". -o absent/page.html", 1, "choose another file"},
	} {
		cmd := exec.Command(binary, strings.Fields("report "+c.args)...)
		cmd.Dir = dir
		out, _ := cmd.CombinedOutput()
		if code := cmd.ProcessState.ExitCode(); code != c.code || !strings.Contains(string(out), c.want) || strings.Contains(string(out), "\x1b") {
			t.Errorf("report %s: exit %d, want %d and %q, without colour:\n%s", c.args, code, c.code, c.want, out)
		}
	}
	if page, _ := os.ReadFile(filepath.Join(dir, "page.html")); !strings.HasPrefix(string(page), "<!doctype html>") {
		t.Errorf("-o page.html wrote %.40q", page)
	}
}
