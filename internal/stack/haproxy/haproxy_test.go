package haproxy

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/stack/proxy"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

// HAProxy exits if the descriptors that it reckons on are over the hard limit.
func TestManyThreadsFitTheLimitOnOpenFiles(t *testing.T) {
	dir := t.TempDir()
	s := proxy.Spec{Program: tooltest.Need(t, "haproxy"), Dir: dir, Control: filepath.Join(dir, "c"), Listen: "unix@" + filepath.Join(dir, "f"),
		App: proxy.App{Addr: filepath.Join(dir, "a"), Unix: true}, Connections: 500, Pool: 500, Workers: groupThreads, OpenFiles: 4096}
	launch, err := plan(s)
	if err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(dir, launch.ConfigName), launch.Config, 0o644); err != nil {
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
		info, err := proxy.Query(s.Control, "show info\n")
		match = regexp.MustCompile(`Maxsock: (\d+)`).FindStringSubmatch(info)
		if match == nil && time.Now().After(deadline) {
			t.Fatalf("HAProxy did not answer: %v", err)
		}
	}
	if claimed, _ := strconv.Atoi(match[1]); claimed > s.OpenFiles {
		t.Errorf("it claims %d descriptors of %d", claimed, s.OpenFiles)
	}
}
