package cli_test

import (
	"html"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

func TestThePagesCommandRepeatsTheRunAnywhere(t *testing.T) {
	t.Parallel()
	d := studyDesk{t, t.TempDir()}
	d.write("my plans/s.yaml", "\ufeff# END\r\napps: {command: '"+helloApp+"', vias: direct, env: {A: \"it's $HOME\", B: b}}\r\n"+
		"requests:\r\n  headers:\r\n    Authorization: Bearer ${TENANT}")
	d.run(0, quickly("my plans/s.yaml", "--out", "first", "--body", "a\r\nb")...)
	d.write("my plans/s.yaml", "edited since")
	first, err := record.Load(filepath.Join(d.dir, "first"))
	if err != nil {
		t.Fatal(err)
	}
	page, _ := d.run(0, "report", "first", "--format", "html")
	shell := func(dir, script string) string {
		cmd := exec.Command("sh", "-c", html.UnescapeString(script))
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "TENANT=acme-4711", "PATH="+filepath.Dir(tooltest.Servebench(t))+":"+os.Getenv("PATH"))
		out, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%s: %v\n%s", script, err, out)
		}
		return string(out)
	}
	for _, dir := range []string{d.dir, t.TempDir()} {
		shell(dir, regexp.MustCompile(`(?s)<pre class="command copy">(.*?)</pre>`).FindStringSubmatch(page)[1])
		saved, _ := filepath.Glob(filepath.Join(dir, record.RunsDir, "*"))
		again, err := record.Load(strings.Join(saved, ""))
		if err != nil || again.Seed != first.Seed || string(again.Study.Groups[0].Request.Body) != "a\r\nb" || again.Study.Groups[0].Contenders[0].App.Env["A"] != "it's $HOME" {
			t.Errorf("in %s: %v, %+v", dir, err, again)
		}
	}
	if got := shell(d.dir, regexp.MustCompile(`<dd>(export .*?;) \{servebench`).FindStringSubmatch(page)[1]+` echo "$A,$B"`); got != "it's $HOME,b\n" {
		t.Errorf("the app's variables are %q", got)
	}
}
