// Package mariadb describes MariaDB.
package mariadb

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/programs/program"
)

var (
	//go:embed my.cnf.tmpl
	text string
	//go:embed launchers/mariadbd.sh
	serverLauncher string
	//go:embed launchers/mariadb-install-db.sh
	installLauncher string

	bundle = &program.Bundle{Name: "mariadb", Brew: "mariadb", Apt: []string{"mariadb-server", "mariadb-server-core", "mariadb-client-core"}}
	config = program.Template{Name: "my.cnf", Text: text, Quote: func(text string) (string, error) {
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`, nil
	}}
)

// Service is MariaDB. The app's user and its database are both named app.
var Service = &program.Service{
	Name: "mariadb", Link: "mysql", Database: true, Install: install, Seed: seed, Plan: plan, Values: values,
	Tools: []program.Tool{
		{Name: "mariadbd", Bundle: bundle, Launcher: serverLauncher},
		{Name: "mariadb-install-db", Bundle: bundle, Launcher: installLauncher, VersionFlag: "--help", Versionless: true},
		{Name: "mariadb", Bundle: bundle},
	},
}

// install makes the system tables. The script gets relative paths, because it splits others at spaces.
func install(s program.Server) program.Job {
	return program.Job{Name: "install", Argv: []string{s.Paths["mariadb-install-db"], "--no-defaults", "--datadir=./data", "--skip-test-db",
		"--skip-name-resolve", "--force", "--innodb-log-file-size=8M", "--innodb-use-native-aio=0", "--innodb-flush-log-at-trx-commit=0", "--tmpdir=."}}
}

// plan gives a server that is being seeded no network, since it has no passwords yet.
func plan(s program.Server) (program.Plan, error) {
	p, err := config.Plan(false, struct {
		program.Server
		Root bool
	}{s, os.Geteuid() == 0})
	p.Argv = []string{s.Paths["mariadbd"], "--defaults-file=" + filepath.Join(s.Dir, p.ConfigName)}
	p.Ready = "\x00" // it speaks first, in a packet that has the number 0
	if s.Seeding {
		p.Socket = s.Socket
	}
	return p, err
}

func seed(s program.Server, sql string) []program.Job {
	setUp := "FLUSH PRIVILEGES;\nCREATE DATABASE app;\n" // the first turns passwords back on
	for _, from := range []string{"localhost", "127.0.0.1"} {
		setUp += fmt.Sprintf("GRANT ALL ON *.* TO 'app'@'%s' IDENTIFIED BY '%s';\n", from, s.Password)
	}
	client := []string{s.Paths["mariadb"], "--no-defaults", "--protocol=socket", "--socket=" + s.Socket, "--user=root", "--default-character-set=utf8mb4"}
	return []program.Job{
		{Name: "set-up", Argv: client, Input: setUp},
		{Name: "seed", Argv: slices.Concat(client, []string{"--user=app", "--password=" + s.Password, "app"}), Input: sql},
	}
}

func values(s program.Server) map[string]string {
	login := s.Login("mysql", "app", "app")
	login["dsn"] = fmt.Sprintf("app:%s@tcp(127.0.0.1:%d)/app", s.Password, s.Port)
	return login
}
