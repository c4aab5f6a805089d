package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
)

// isolate gives the test an empty cache, and a PATH of one empty directory, which it returns.
func isolate(t *testing.T) string {
	path := t.TempDir()
	t.Setenv("PATH", path)
	t.Setenv("SERVEBENCH_CACHE", filepath.Join(t.TempDir(), "it's a cache"))
	return path
}

func writeScript(t *testing.T, path, body string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte("#!/bin/sh\n"+body+"\n"), 0o755)); err != nil {
		t.Fatal(err)
	}
}

// fakeConda installs a caddy with this body, and notes each call in the file that it returns.
func fakeConda(t *testing.T, path, caddy string) (calls string) {
	calls, program := filepath.Join(path, "calls"), filepath.Join(t.TempDir(), "caddy")
	writeScript(t, program, caddy)
	writeScript(t, filepath.Join(path, "conda"),
		`PATH=/usr/bin:/bin; echo call >>`+quote(calls)+`; mkdir -p "$5/bin" && cp `+quote(program)+` "$5/bin"`)
	return calls
}

func TestFindPrefersPathToTheCache(t *testing.T) {
	path := isolate(t)
	var missing *MissingError
	if _, err := Find("g++"); !errors.As(err, &missing) || !strings.Contains(err.Error(), "servebench setup g++") {
		t.Fatalf("with nothing installed: %v", err)
	}
	bin, _ := BinDir()
	for _, want := range []string{filepath.Join(bin, "g++"), filepath.Join(path, "c++"), filepath.Join(path, "g++")} {
		writeScript(t, want, "")
		if got, err := Find("g++"); got != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}

func TestFindLooksInSbinOnlyForANormalPath(t *testing.T) {
	isolate(t)
	if path, err := Find("chroot"); err == nil {
		t.Errorf("an emptied PATH found %s", path)
	}
	t.Setenv("PATH", "/usr/bin:/bin")
	if _, err := Find("chroot"); err != nil {
		t.Error(err)
	}
}

func TestVersion(t *testing.T) {
	path := isolate(t)
	for name, c := range map[string][2]string{
		"nginx":    {"nginx version: nginx/1.22.1", "1.22.1"},
		"wrk":      {"wrk debian/4.1.0-3+b2 [epoll]", "4.1.0"},
		"ssh":      {"OpenSSH_9.2p1 Debian-2, OpenSSL 3.0.19", "9.2p1"},
		"mariadbd": {"/opt/db-1.0/mariadbd  Ver 10.11.19-MariaDB", "10.11.19"},
		"mariadb":  {"mariadb  Ver 15.1 Distrib 10.11.19-MariaDB, for Linux", "10.11.19"},
		"caddy":    {"no number here", ""},
	} {
		writeScript(t, filepath.Join(path, name), "echo '"+c[0]+"' >&2; exit 1")
		if got := Version(t.Context(), name); got != c[1] {
			t.Errorf("%q gave %q, want %q", c[0], got, c[1])
		}
	}
	if got := Version(t.Context(), "haproxy"); got != "" {
		t.Errorf("a missing program has version %q", got)
	}
}

func TestExpand(t *testing.T) {
	if got, err := Expand([]string{"ab", "drivers", "nginx"}); err != nil || !slices.Equal(got, []string{"ab", "wrk", "vegeta", "nginx"}) {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := Expand([]string{"openssh"}); err != nil || !slices.Equal(got, []string{"ssh"}) {
		t.Errorf("a bundle's name gave %v, %v", got, err)
	}
	if _, err := Expand([]string{"ngnix"}); err == nil || !strings.Contains(err.Error(), "nginx, ") {
		t.Errorf("an unknown name gave %v", err)
	}
	for group, members := range groups {
		if _, err := Expand(members); err != nil {
			t.Errorf("%s: %v", group, err)
		}
	}
}

func TestConcurrentInstallsFetchOnce(t *testing.T) {
	calls := fakeConda(t, isolate(t), `echo "$$ $1"`)
	var installs sync.WaitGroup
	for range 4 {
		installs.Go(func() {
			if err := Install(t.Context(), "caddy", io.Discard); err != nil {
				t.Error(err)
			}
		})
	}
	installs.Wait()
	if got, _ := os.ReadFile(calls); string(got) != "call\n" {
		t.Errorf("the calls to conda were %q", got)
	}
	path, _ := Find("caddy")
	cmd := exec.Command(path, "two words")
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	if want := fmt.Sprintln(cmd.Process.Pid, "two words"); string(out) != want {
		t.Errorf("the launcher did not become the program: got %q, want %q", out, want)
	}
}

func TestFailedInstallsSayWhyAndPublishNothing(t *testing.T) {
	path := isolate(t)
	expect := func(want string) {
		t.Helper()
		if err := Install(t.Context(), "caddy", io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if found, err := Find("caddy"); err == nil {
			t.Errorf("%s was published", found)
		}
	}
	expect("apt-get or conda or Homebrew")
	writeScript(t, filepath.Join(path, "conda"), "echo no network; exit 1")
	expect("no network")
	writeScript(t, filepath.Join(path, "conda"), "")
	expect("has no program caddy")
	fakeConda(t, path, "echo libx.so not found; exit 127")
	expect("libx.so not found")

	t.Setenv("SERVEBENCH_CACHE", filepath.Join(path, "conda", "under a file"))
	expect("set SERVEBENCH_CACHE")
}

func TestLockWaitEndsWithItsContext(t *testing.T) {
	isolate(t)
	unlock, err := Lock(t.Context(), "a")
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Lock(ctx, "a"); !errors.Is(err, context.Canceled) {
		t.Errorf("a held lock gave %v", err)
	}
}

func TestUnpackedFilesPointAtEachOtherButNotAtGlibc(t *testing.T) {
	root := t.TempDir()
	lib := filepath.Join(root, "usr/lib/x86_64-linux-gnu")
	writeScript(t, filepath.Join(lib, "libc.so.6"), "")
	writeScript(t, filepath.Join(lib, "libcrypt.so.1.0"), "")
	link := filepath.Join(lib, "libcrypt.so.1")
	if err := errors.Join(os.Symlink("/usr/lib/x86_64-linux-gnu/libcrypt.so.1.0", link), rebaseLinks(root), linkLibraries(root)); err != nil {
		t.Fatal(err)
	}
	if text, err := os.ReadFile(filepath.Join(root, libraryDir, "libcrypt.so.1")); !strings.HasPrefix(string(text), "#!/bin/sh") {
		t.Errorf("the link does not reach the unpacked library: %v", err)
	}
	if _, err := os.Lstat(filepath.Join(root, libraryDir, "libc.so.6")); err == nil {
		t.Error("the unpacked glibc would be loaded")
	}
}

func TestEveryLauncherIsInUse(t *testing.T) {
	files, _ := launchers.ReadDir("launchers")
	for _, file := range files {
		if !slices.ContainsFunc(catalog, func(t tool) bool { return t.Launcher == launcher(file.Name()) }) {
			t.Errorf("no tool has %s", file.Name())
		}
	}
}
