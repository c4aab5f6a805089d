// Package postgres describes PostgreSQL.
package postgres

import (
	_ "embed"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/servebench/servebench/internal/programs/program"
)

// Debian names its packages and their directory by the major version.
const debianDir = "usr/lib/postgresql/*/bin"

var (
	//go:embed postgresql.conf.tmpl
	text string

	config = program.Template{Name: "postgresql.conf", Text: text}
	bundle = &program.Bundle{Name: "postgres", Apt: []string{"^postgresql-[0-9]+$", "^postgresql-client-[0-9]+$"}, Conda: "postgresql", Brew: "postgresql"}
)

// Service is PostgreSQL. The app's user and its database are both named app.
var Service = &program.Service{
	Name: "postgres", Link: "postgresql", Database: true, Install: install, Seed: seed, Plan: plan,
	Values: func(s program.Server) map[string]string { return s.Login("postgresql", "app", "app") },
	Tools: []program.Tool{
		{Name: "postgres", Bundle: bundle, Dir: debianDir},
		{Name: "initdb", Bundle: bundle, Dir: debianDir},
		{Name: "psql", Bundle: bundle, Dir: debianDir},
	},
}

// notAsRoot gets round PostgreSQL's refusal to run as root. In a user namespace it sees itself
// as nobody, and still owns our files.
func notAsRoot(argv ...string) []string {
	if os.Geteuid() != 0 {
		return argv
	}
	return append([]string{"unshare", "--map-user=65534", "--map-group=65534"}, argv...)
}

func install(s program.Server) program.Job {
	return program.Job{Name: "install", Input: s.Password, Argv: notAsRoot(s.Paths["initdb"], "--pgdata="+s.Data(), "--username=app",
		"--pwfile=/dev/stdin", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync")}
}

// startup opens a session: the packet's length, protocol 3.0, and a user.
const startup = "\x00\x00\x00\x12\x00\x03\x00\x00user\x00app\x00\x00"

func plan(s program.Server) (program.Plan, error) {
	p, err := config.Plan(false, s)
	p.Argv = notAsRoot(s.Paths["postgres"], "-D", s.Data(), "--config-file="+filepath.Join(s.Dir, p.ConfigName))
	// It asks for the password once it serves, and sends an error while it starts.
	p.Probe, p.Ready = startup, "R\x00\x00\x00"
	// Killed, it would leave a System V memory segment behind.
	p.Grace = 5 * time.Second
	return p, err
}

func seed(s program.Server, sql string) []program.Job {
	job := func(name, database, input string) program.Job {
		return program.Job{Name: name, Input: input, Env: []string{"PGPASSWORD=" + s.Password, "PGCLIENTENCODING=UTF8"},
			Argv: []string{s.Paths["psql"], "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--file=-",
				"host=127.0.0.1 sslmode=disable user=app port=" + strconv.Itoa(s.Port) + " dbname=" + database}}
	}
	// Without statistics, the planner would change its plans when autovacuum gathers them in mid-race.
	return []program.Job{job("set-up", "postgres", "CREATE DATABASE app"), job("seed", "app", sql), job("analysis", "app", "VACUUM ANALYZE")}
}
