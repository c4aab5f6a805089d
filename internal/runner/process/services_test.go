package process

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

func TestEachContenderGetsItsOwnSeededDatabase(t *testing.T) {
	t.Parallel()
	client, s := tooltest.Need(t, "mariadb"), openRunner(t, Options{})
	app := echo()
	app.Command += " --port={db.port} --user={db.user} --password={db.password} {db.database} {db.dsn}"
	app.Services = []study.Service{{Name: "db", Kind: "mariadb",
		Seed: "CREATE TABLE t (name TEXT);\r\n\r\n-- a comment\r\nINSERT INTO t\r\nVALUES ('é;')"}}
	for range 2 {
		in := start(t, s, over(app, "direct"))
		args := decode(t, get(t, in, "/")).Args
		contains(t, args[4], "@tcp(127.0.0.1:")
		out, err := exec.Command(client, append([]string{"--no-defaults", "--host=127.0.0.1", "--default-character-set=utf8mb4",
			"-Ne", "SELECT name FROM t; DELETE FROM t"}, args[:4]...)...).Output()
		if err != nil || string(out) != "é;\n" {
			t.Errorf("got %q, %v", out, err)
		}
		if exec.Command(client, "--no-defaults", "--host=127.0.0.1", args[0], "--user=root", "-e", "SELECT 1").Run() == nil {
			t.Error("root got in without a password")
		}
		if db := in.Usage(runner.Footprint)[1]; db.Name != "database" || db.CPU == 0 || db.Memory == 0 || in.Info().Versions["mariadbd"] == "" {
			t.Errorf("tier %+v, versions %v", db, in.Info().Versions)
		}
	}
}

func TestABadSeedIsQuoted(t *testing.T) {
	s := openOddRunner(t)
	app := hello
	app.Services = []study.Service{{Name: "db", Kind: "mariadb", Seed: "SELECT 1;\nSELEKT 2;"}}
	failure := startFails(t, s, over(app, "direct"), "the database seed exited")
	contains(t, strings.Join(failure.Log, "\n"), "at line 2", "SELEKT")
}

func TestCommandService(t *testing.T) {
	t.Parallel()
	app := study.App{Name: "front", Command: "{servebench} app go-proxy --upstream http://{cache.addr}",
		Services: []study.Service{{Name: "cache", Kind: "command", Command: role("echo {port}")}}}
	in := start(t, openRunner(t, Options{}), over(app, "direct"))
	if got := decode(t, get(t, in, "/")); got.Args[0] != got.Env["PORT"] || in.Usage(runner.CPUOnly)[1].Name != "cache" {
		t.Errorf("arguments %v, PORT %s, tiers %v", got.Args, got.Env["PORT"], in.Usage(runner.CPUOnly))
	}
}
