package process

import (
	"os/exec"
	"slices"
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

// servesItsOwnCopy starts a service twice, in a directory with an awkward name. Each time the client, given
// the service's URL, must print want, though it also removes it. With a wrong password it must not.
func servesItsOwnCopy(t *testing.T, service study.Service, tier, version, want string, client func(url string) *exec.Cmd) {
	s, app := openOddRunner(t), echo()
	app.Command += " {it.url} {it.password}"
	service.Name = "it"
	app.Services = []study.Service{service}
	for range 2 {
		in := start(t, s, over(app, "direct"))
		args := decode(t, get(t, in, "/")).Args
		if out, _ := client(strings.Replace(args[0], args[1], "guess", 1)).Output(); string(out) == want {
			t.Error("a wrong password got in")
		}
		if out, err := client(args[0]).Output(); err != nil || string(out) != want {
			t.Errorf("got %q, %v", out, err)
		}
		if i := slices.IndexFunc(in.Logs().Files, func(f runner.File) bool { return strings.Contains(string(f.Data), args[1]) }); i >= 0 {
			t.Errorf("%s has the password", in.Logs().Files[i].Name)
		}
		if usage := in.Usage(runner.Footprint)[1]; usage.Name != tier || usage.CPU == 0 || usage.Memory == 0 || in.Info().Versions[version] == "" {
			t.Errorf("tier %+v, versions %v", usage, in.Info().Versions)
		}
		running := pids(in)
		in.Stop()
		if slices.ContainsFunc(running, alive) {
			t.Errorf("after Stop, some of %v live", running)
		}
	}
}

func TestPostgreSQL(t *testing.T) {
	client := tooltest.Need(t, "psql")
	service := study.Service{Kind: "postgres", Seed: "CREATE TABLE t (name TEXT);\r\n\r\n-- a comment\r\nINSERT INTO t\r\nVALUES ('é;')"}
	servesItsOwnCopy(t, service, "database", "postgres", "é;\n", func(url string) *exec.Cmd {
		return exec.Command(client, "-XqAtc", "DELETE FROM t RETURNING name", url+"?client_encoding=UTF8")
	})
}

func TestRedis(t *testing.T) {
	client := tooltest.Need(t, "redis-cli")
	service := study.Service{Kind: "redis", Seed: "SET other 1\r\n\r\nSET name \"é; b\""}
	servesItsOwnCopy(t, service, "it", "redis-server", "é; b\n", func(url string) *exec.Cmd {
		return exec.Command(client, "-u", url, "GETDEL", "name")
	})
	app := hello
	for seed, complaint := range map[string]string{"SET a 1\nSETT b 2": "SETT", "MULTI\nSET a 1": "MULTI"} {
		app.Services = []study.Service{{Name: "cache", Kind: "redis", Seed: seed}}
		failure := startFails(t, openRunner(t, Options{}), over(app, "direct"), "the cache seed exited")
		contains(t, strings.Join(failure.Log, "\n"), "ERR", complaint)
	}
}

func TestABadSeedIsQuoted(t *testing.T) {
	s := openOddRunner(t)
	for kind, line := range map[string]string{"mariadb": "at line 2", "postgres": ":2: ERROR"} {
		app := hello
		app.Services = []study.Service{{Name: "db", Kind: kind, Seed: "SELECT 1;\nSELEKT 2;"}}
		failure := startFails(t, s, over(app, "direct"), "the database seed exited")
		contains(t, strings.Join(failure.Log, "\n"), line, "SELEKT")
	}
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
