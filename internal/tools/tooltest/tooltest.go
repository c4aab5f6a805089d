// Package tooltest gives tests the real programs that they run against.
package tooltest

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/servebench/servebench/internal/tools"
)

// Need returns the path of a program. A missing one fails the test.
func Need(t testing.TB, name string) string {
	t.Helper()
	path, err := tools.Find(name)
	if err != nil {
		t.Fatalf("%v, or run scripts/test", err)
	}
	return path
}

// Servebench returns the path of a servebench binary built from this checkout.
func Servebench(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// Output runs that binary, which must exit with the code, and returns its standard output.
func Output(t testing.TB, code int, args ...string) []byte {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.Command(Servebench(t), args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if cmd.ProcessState.ExitCode() != code {
		t.Fatalf("servebench %q: %v, want exit code %d\n%s\n%.2000s", args, err, code, &stderr, out)
	}
	return out
}

// build writes to the checkout's bin directory, so that test packages share one link step.
var build = sync.OnceValues(func() (string, error) {
	root, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(root, "cmd", "servebench")); err == nil {
			break
		}
		if root == filepath.Dir(root) {
			return "", fmt.Errorf("the test does not run inside the checkout")
		}
		root = filepath.Dir(root)
	}
	// go test reuses a pass until a file that the test looked at changes, and does not see what go build reads.
	for _, sources := range []string{"apps", "cmd", "fcgi", "internal", "load", "serve"} {
		if err := filepath.WalkDir(filepath.Join(root, sources), func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return "", err
		}
	}
	// A test under the race detector gets agents and keepers that are under it too.
	info, _ := debug.ReadBuildInfo()
	detect := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	path := filepath.Join(root, "bin", map[bool]string{true: "race"}[detect], "servebench")
	cmd := exec.Command("go", "build", fmt.Sprint("-race=", detect), "-o", path, "./cmd/servebench")
	cmd.Dir = root
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building servebench: %w\n%s", err, out)
	}
	return path, nil
})
