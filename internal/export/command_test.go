package export

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

func TestCommand(t *testing.T) {
	dir, program := t.TempDir(), tooltest.Servebench(t)
	run := runOf(shop, via("direct"), via("nginx-http"), via("nginx-fcgi"))
	run.Groups[0].Contenders[2].Status = record.StatusFailed
	data, err := record.Marshal(run)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, record.RunFile), data, 0o600))
	export := func(code int, args ...string) string {
		t.Helper()
		cmd := exec.Command(program, append([]string{"export"}, args...)...)
		cmd.Dir = dir
		out, _ := cmd.CombinedOutput()
		if got := cmd.ProcessState.ExitCode(); got != code {
			t.Errorf("%v: exit code %d, want %d\n%s", args, got, code, out)
		}
		return string(out)
	}

	has(t, export(0, "."), "shop/direct won", "servebench-export/shop.service", "--proxied")
	has(t, export(2, "."), "never overwrites")
	has(t, export(1, ".", "--contender", "nginx-fcgi", "--out", "failed"), "nothing to export")
	has(t, export(2, ".", "--group", "0"), "counts from 1")
	has(t, export(2, "missing"), "missing")
	var e Export
	check(t, json.Unmarshal([]byte(export(0, ".", "--proxied", "--out", "proxied", "--json")), &e))
	if _, err := os.Stat(filepath.Join(dir, "proxied", "nginx.conf")); err != nil || e.Contender != "shop/nginx-http" {
		t.Errorf("got %+v, %v", e, err)
	}
}
