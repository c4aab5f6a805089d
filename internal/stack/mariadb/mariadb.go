// Package mariadb writes MariaDB's config and command lines. It may import proxy.
package mariadb

import (
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/stack/proxy"
)

//go:embed my.cnf.tmpl
var template string

// The programs that a MariaDB service needs.
const (
	ServerTool  = "mariadbd"
	InstallTool = "mariadb-install-db"
	ClientTool  = "mariadb"
)

// ConfigName is the config's file in Server.Dir.
const ConfigName = "my.cnf"

const (
	user     = "app"
	database = "app"
)

// Server is one MariaDB.
type Server struct {
	Dir, Socket string
	// Port is 0 while it is being seeded: it then has no network and no passwords.
	Port     int
	Password string
	// Connections is how many clients the app will have.
	Connections int
}

// Data is the directory of its tables.
func (s Server) Data() string { return filepath.Join(s.Dir, "data") }

// Config is the text of ConfigName.
func (s Server) Config() ([]byte, error) {
	quote := func(text string) (string, error) {
		return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(text) + `"`, nil
	}
	return proxy.Render(ConfigName, template, quote, struct {
		Server
		Root           bool
		MaxConnections int
	}{s, os.Geteuid() == 0, s.Connections + 100})
}

// InstallArgs make the system tables. The script runs in Dir, and gets relative
// paths because it splits others at spaces.
func (s Server) InstallArgs() []string {
	return []string{"--no-defaults", "--datadir=./data", "--skip-test-db", "--skip-name-resolve", "--force",
		"--innodb-log-file-size=8M", "--innodb-use-native-aio=0", "--innodb-flush-log-at-trx-commit=0", "--tmpdir=."}
}

// ServerArgs start the server, with no config but ours.
func (s Server) ServerArgs() []string {
	return []string{"--defaults-file=" + filepath.Join(s.Dir, ConfigName)}
}

// ClientArgs run the SQL on standard input, in the app's database if inDatabase.
func (s Server) ClientArgs(inDatabase bool) []string {
	args := []string{"--no-defaults", "--protocol=socket", "--socket=" + s.Socket, "--user=root", "--default-character-set=utf8mb4"}
	if inDatabase {
		args = append(args, "--user="+user, "--password="+s.Password, database)
	}
	return args
}

// SetupSQL makes the app's database and its user. It turns passwords back on.
func (s Server) SetupSQL() string {
	sql := "FLUSH PRIVILEGES;\nCREATE DATABASE " + database + ";\n"
	for _, from := range []string{"localhost", "127.0.0.1"} {
		sql += fmt.Sprintf("GRANT ALL ON *.* TO '%s'@'%s' IDENTIFIED BY '%s';\n", user, from, s.Password)
	}
	return sql
}

// Values are what an app needs to connect, by placeholder.
func (s Server) Values() map[string]string {
	addr := "127.0.0.1:" + strconv.Itoa(s.Port)
	return map[string]string{
		"user": user, "password": s.Password, "database": database,
		"dsn": fmt.Sprintf("%s:%s@tcp(%s)/%s", user, s.Password, addr, database),
		"url": fmt.Sprintf("mysql://%s:%s@%s/%s", user, s.Password, addr, database),
	}
}
