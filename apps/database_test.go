package apps

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/servebench/servebench/internal/tools/tooltest"
)

func TestDatabaseSelectsOnEveryRequest(t *testing.T) {
	t.Parallel()
	dir := shortDir(t)
	socket := filepath.Join(dir, "db.sock")
	args := []string{"--no-defaults", "--datadir=" + dir, "--socket=" + socket, "--skip-networking", "--skip-grant-tables",
		"--innodb-log-file-size=4M"}
	if os.Geteuid() == 0 {
		args = append(args, "--user=root")
	}
	await(t, exec.Command(tooltest.Need(t, "mariadbd"), args...), "unix", socket)
	run := func(sql string) {
		if out, err := exec.Command(tooltest.Need(t, "mariadb"), "--no-defaults", "-S", socket, "-e", sql).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	run("CREATE DATABASE d; CREATE TABLE d.items (id INT PRIMARY KEY, name VARCHAR(300)); INSERT INTO d.items VALUES (1, 'one')")

	handler, connections, err := Database{DSN: "root@unix(" + socket + ")/d", Pool: 2}.Handler()
	if err != nil {
		t.Fatal(err)
	}
	defer connections.Close()
	if got := call(handler, "/").Body.String(); got != fmt.Sprintf("%-161s\n", "item 1: one") {
		t.Errorf("got %q", got)
	}
	run("UPDATE d.items SET name = REPEAT('0', 300)")
	if got := call(handler, "/").Body.String(); got != fmt.Sprintf("item 1: %0153d\n", 0) {
		t.Errorf("after an update, got %q", got)
	}
	run("DELETE FROM d.items")
	if code := call(handler, "/").Code; code != 500 {
		t.Errorf("with no row, got %d", code)
	}
}
