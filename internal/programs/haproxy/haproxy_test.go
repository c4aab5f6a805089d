package haproxy_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/programs/haproxy"
	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/tools/tooltest"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

// HAProxy exits if the descriptors that it reckons on are over the hard limit.
func TestManyThreadsFitTheLimitOnOpenFiles(t *testing.T) {
	dir := t.TempDir()
	s := program.Spec{Program: tooltest.Need(t, "haproxy"), Dir: dir, Control: filepath.Join(dir, "c"), Listen: endpoint.Endpoint{Addr: "unix@" + filepath.Join(dir, "f")},
		App: endpoint.Endpoint{Addr: "unix@" + filepath.Join(dir, "a")}, Connections: 500, Pool: 500, Workers: haproxy.Proxy.DefaultWorkerLimit, OpenFiles: 4096}
	launch, err := haproxy.Proxy.Plan(s)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, launch.ConfigName), []byte(launch.Config), 0o644); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(launch.Argv[0], launch.Argv[1:]...)
	cmd.Stderr = t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}()
	var match []string
	for deadline := time.Now().Add(time.Minute); match == nil; time.Sleep(20 * time.Millisecond) {
		info, err := program.Query(s.Control, "show info\n")
		match = regexp.MustCompile(`Maxsock: (\d+)`).FindStringSubmatch(info)
		if match == nil && time.Now().After(deadline) {
			t.Fatalf("HAProxy did not answer: %v", err)
		}
	}
	if claimed, _ := strconv.Atoi(match[1]); claimed > s.OpenFiles {
		t.Errorf("it claims %d descriptors of %d", claimed, s.OpenFiles)
	}
}
