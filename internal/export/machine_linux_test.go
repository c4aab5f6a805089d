package export

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

// machine is a server to deploy on: a real systemd, with a root file system, a network and a cgroup of its own.
type machine struct {
	t   *testing.T
	pid int
}

func needRoot(t *testing.T) {
	switch {
	case testing.Short():
		t.Skip("-short leaves out the deployments")
	case os.Geteuid() != 0 && os.Getenv("CI") == "":
		t.Skip("a machine with its own users needs root")
	}
}

// ownCgroup makes one below that of this process.
func ownCgroup(t *testing.T) *os.File {
	mounts, err := os.ReadFile("/proc/self/mounts")
	check(t, err)
	groups, err := os.ReadFile("/proc/self/cgroup")
	check(t, err)
	top, own := regexp.MustCompile(`(?m)^\S+ (\S+) cgroup2 `).FindSubmatch(mounts), regexp.MustCompile(`(?m)^0::(.*)$`).FindSubmatch(groups)
	if top == nil || own == nil {
		t.Fatal("systemd needs cgroup v2 to be mounted")
	}
	dir, err := os.MkdirTemp(string(top[1])+string(own[1]), "servebench-test-")
	check(t, err)
	file, err := os.Open(dir)
	check(t, err)
	t.Cleanup(func() {
		file.Close()
		var dirs []string
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, _ error) error {
			if entry != nil && entry.IsDir() {
				dirs = append(dirs, path)
			}
			return nil
		})
		for _, path := range slices.Backward(dirs) {
			check(t, os.Remove(path))
		}
	})
	return file
}

func boot(t *testing.T) *machine {
	cache, err := tools.CacheDir()
	check(t, err)
	check(t, os.MkdirAll(cache, 0o755))
	args := []string{"testdata/boot.sh", t.TempDir(), tooltest.Need(t, "systemd")}
	if unpacked := tools.Unpacked(args[2]); unpacked != "" {
		args = append(args[:2], "/lib/systemd/systemd", unpacked)
	}
	var log strings.Builder
	cmd := exec.Command("sh", args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "CACHE="+cache, "PATH="+systemPath), &log, &log
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:   unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC,
		Unshareflags: unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP,
		UseCgroupFD:  true, CgroupFD: int(ownCgroup(t).Fd()), Pdeathsig: syscall.SIGKILL,
	}
	started, ended := make(chan error), make(chan struct{})
	go func() {
		// Pdeathsig comes when the thread ends, so this one is kept.
		runtime.LockOSThread()
		defer close(ended)
		started <- cmd.Start()
		_ = cmd.Wait()
	}()
	check(t, <-started)
	m := &machine{t, cmd.Process.Pid}
	t.Cleanup(func() {
		units, _ := os.ReadFile(m.path("/run/units.log"))
		_ = cmd.Process.Kill() // and with it all in its namespace
		if <-ended; t.Failed() {
			t.Logf("systemd:\n%s\nits units:\n%.4000s", &log, units)
		}
	})
	m.await("systemd runs", func() bool {
		_, err := os.Stat(m.path("/run/systemd/private"))
		name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", m.pid))
		return err == nil && string(name) == "systemd\n"
	})
	return m
}

const systemPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

func (m *machine) await(what string, holds func() bool) {
	m.t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// path is where this process finds a file of the machine.
func (m *machine) path(name string) string { return fmt.Sprintf("/proc/%d/root%s", m.pid, name) }

func (m *machine) write(name, text string) {
	m.t.Helper()
	check(m.t, os.MkdirAll(filepath.Dir(m.path(name)), 0o755))
	check(m.t, os.WriteFile(m.path(name), []byte(text), 0o755))
}

func (m *machine) try(script string) (string, error) {
	cmd := exec.Command("nsenter", "--all", "--root", "--wd", "--target", fmt.Sprint(m.pid), "sh", "-ec", script)
	cmd.Env = []string{"PATH=" + systemPath}
	out, err := cmd.CombinedOutput()
	return strings.TrimSpace(string(out)), err
}

func (m *machine) run(script string) string {
	m.t.Helper()
	out, err := m.try(script)
	if err != nil {
		m.t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return out
}

// dial connects inside the machine's network.
func (m *machine) dial(ctx context.Context, address string) (conn net.Conn, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread() // for good, so that the thread ends with this goroutine
		var network *os.File
		if network, err = os.Open(fmt.Sprintf("/proc/%d/ns/net", m.pid)); err != nil {
			return
		}
		defer network.Close()
		if err = unix.Setns(int(network.Fd()), unix.CLONE_NEWNET); err == nil {
			conn, err = new(net.Dialer).DialContext(ctx, "tcp", address)
		}
	}()
	<-done
	return conn, err
}

// proxyCommands are what the distributions' units run.
var proxyCommands = map[string]string{
	"nginx": `-g "daemon off;"`, "caddy": "run --config /etc/caddy/Caddyfile", "haproxy": "-db -f /etc/haproxy/haproxy.cfg", "traefik": "--configFile=/etc/traefik/traefik.yml",
}

// installProxy does what a package would. The tool may be the current version, as in nginx-current.
func (m *machine) installProxy(tool string) {
	name, path, own := strings.TrimSuffix(tool, "-current"), tooltest.Need(m.t, tool), ""
	if name == "nginx" {
		own = "-e stderr -c /etc/nginx/nginx.conf"
		stock := filepath.Join("/", tools.Unpacked(tooltest.Need(m.t, "nginx")), "etc/nginx")
		m.run(fmt.Sprintf(`mkdir -p /var/log/nginx /var/lib/nginx; cp -R '%s' /run/stock; rm -rf /etc/nginx; mv /run/stock /etc/nginx; mkdir -p /etc/nginx/sites-enabled`, stock))
	}
	m.write("/usr/local/sbin/"+name, fmt.Sprintf("#!/bin/sh\nexport HOME=/run\nexec '%s' %s \"$@\"\n", path, own))
	m.write("/etc/systemd/system/"+name+".service", fmt.Sprintf("[Service]\nExecStart=/usr/local/sbin/%s %s\nLimitNOFILE=524288\n", name, proxyCommands[name]))
	m.run("id haproxy || useradd --system haproxy")
}

var readmeCommand = regexp.MustCompile(`(?m)^  (\S.*)$`)

// deploy puts this binary in as the app, and runs the README's commands as they stand.
func (m *machine) deploy(e *Export) {
	m.t.Helper()
	self, err := os.ReadFile("/proc/self/exe")
	check(m.t, err)
	m.write("/opt/shop/shop", string(self))
	check(m.t, e.Write(m.path("/run/export")))
	_, commands, _ := strings.Cut(e.text("README.txt"), "Install, as root")
	for _, command := range readmeCommand.FindAllStringSubmatch(commands, -1) {
		m.run("cd /run/export; " + command[1])
	}
}
