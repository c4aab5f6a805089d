package process

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools/tooltest"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

// openOddRunner has a TMPDIR that is too long for a socket, with spaces and quotes.
func openOddRunner(t *testing.T) *Runner {
	tooltest.Servebench(t)
	dir := filepath.Join(t.TempDir(), `it's a "dir" `+strings.Repeat("x", 120))
	must(t, os.Mkdir(dir, 0o700))
	t.Setenv("TMPDIR", dir)
	return openRunner(t, Options{})
}

func TestOddTMPDIR(t *testing.T) {
	s := openOddRunner(t)
	for _, kind := range []string{"nginx-fcgi-unix", "nginx-tls", "caddy-http", "haproxy-http"} {
		app := echo()
		app.Command += ` {dir} "{dir}" '{dir}'`
		got := decode(t, get(t, start(t, s, over(app, kind)), "/"))
		if dir := got.Env["SERVEBENCH_DIR"]; !strings.HasPrefix(dir, os.TempDir()) || !slices.Equal(got.Args, []string{dir, dir, dir}) {
			t.Errorf("%s: arguments %q, directory %q", kind, got.Args, dir)
		}
	}
	must(t, s.Close())
	for _, dir := range []string{s.dir, s.sockets} {
		if _, err := os.Stat(dir); err == nil {
			t.Errorf("%s is left", dir)
		}
	}
}

func TestEnvironmentAndBuild(t *testing.T) {
	t.Parallel()
	s, app := openRunner(t, Options{}), echo()
	app.Dir, app.GOMAXPROCS = t.TempDir(), 3
	app.Build = "echo once >>builds; echo made >{dir}/artefact"
	app.Command += " {listen} {SIZE} $(cat {dir}/artefact builds) {other}"
	app.Env = map[string]string{"SIZE": "a b", "WHERE": "at {addr}"}
	in := start(t, s, over(app, "direct"))
	got := decode(t, get(t, in, "/"))
	if want := []string{in.Info().URL, "a b", "made", "once", "{other}"}; !slices.Equal(got.Args, want) {
		t.Errorf("arguments %q, want %q", got.Args, want)
	}
	if got.Env["GOMAXPROCS"] != "3" || got.Env["WHERE"] != "at 127.0.0.1:"+got.Env["PORT"] {
		t.Errorf("GOMAXPROCS %q, WHERE %q", got.Env["GOMAXPROCS"], got.Env["WHERE"])
	}
	app.Env = map[string]string{"SIZE": "c", "GOMAXPROCS": "5"}
	if got = decode(t, get(t, start(t, s, over(app, "nginx-http")), "/")); got.Env["GOMAXPROCS"] != "5" || len(got.Args) != 5 {
		t.Errorf("GOMAXPROCS %q, arguments %q", got.Env["GOMAXPROCS"], got.Args)
	}
	app.Build = "echo no compiler; exit 4"
	if failure := startFails(t, s, over(app, "direct"), "the build exited with status 4"); !slices.Equal(failure.Log, []string{"no compiler"}) {
		t.Errorf("log %q", failure.Log)
	}
}

func TestPrebuildIsNotRepeated(t *testing.T) {
	t.Setenv(builtVariable, "")
	app := hello
	app.Dir, app.Build = t.TempDir(), "echo once >>builds"
	c := over(app, "direct")
	t.Setenv(copiesVariable, "")
	release, err := Prebuild(t.Context(), Options{Self: tooltest.Servebench(t)}, []topology.Topology{c})
	must(t, err)
	defer release()
	for range 2 {
		if builds, _ := os.ReadFile(filepath.Join(app.Dir, "builds")); string(builds) != "once\n" {
			t.Errorf("builds: %q", builds)
		}
		must(t, openRunner(t, Options{}).Prepare(t.Context(), c))
	}
}

func TestAppsThatDoNotStart(t *testing.T) {
	t.Parallel()
	s := openRunner(t, Options{})
	for _, test := range []struct {
		app         study.App
		reason, log string
	}{
		{study.App{Command: `printf '\033[31mbroken\033[0m\n'; exit 3`}, "the app exited with status 3 before it listened", "broken"},
		{study.App{Command: "no-such-command-here"}, "status 127", "not found"},
		{study.App{Command: "true"}, "in the foreground", ""},
		{study.App{Command: "true", Dir: "/no/such/dir"}, "/no/such/dir", ""},
		{study.App{Command: "sleep 600", StartTimeout: 100 * time.Millisecond}, "within 100ms", ""},
	} {
		failure := startFails(t, s, over(test.app, "nginx-http"), test.reason)
		log := strings.Join(failure.Log, "\n")
		if contains(t, log, test.log); failure.Collision || strings.Contains(log, "\033") {
			t.Errorf("%s: %+v", test.app.Command, failure)
		}
	}

	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	if _, err := s.Start(ctx, over(study.App{Command: "sleep 600"}, "direct")); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("cancelled: %v", err)
	}
}

func TestReadyIsAskedWithTheHeaders(t *testing.T) {
	t.Parallel()
	s, app := openRunner(t, Options{}), echo()
	headers := []string{"Authorization: secret", "Host:a.test"}
	app.Ready, app.StartTimeout = "/ready", 20*time.Second
	for _, kind := range []string{"direct", "nginx-tls"} {
		get(t, start(t, s, sent(over(app, kind), headers...)), "/ready", "Authorization", "secret", "Host", "a.test")
	}
	for _, link := range allLinks {
		app.Speaks = []endpoint.Link{link}
		start(t, s, sent(over(app, "direct"), headers...))
	}
	app = study.App{URL: start(t, s, over(echo(), "direct")).Info().URL, Ready: "/ready", StartTimeout: 100 * time.Millisecond}
	startFails(t, s, over(app, "direct"), "not ready", "status 503")
}

func TestCopiesCollide(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]string{
		"second port": role("hold " + freePort(t)),
		"lock":        "mkdir held 2>/dev/null && " + role("echo"),
	} {
		s, c := openRunner(t, Options{}), over(study.App{Command: command, Dir: t.TempDir()}, "direct")
		var errs [2]error
		var both sync.WaitGroup
		for i := range errs {
			both.Go(func() { _, errs[i] = s.Start(t.Context(), c) })
		}
		both.Wait()
		var failure *runner.StartError
		if !errors.As(errors.Join(errs[:]...), &failure) || !failure.Collision || !slices.Contains(errs[:], nil) {
			t.Fatalf("%s: %v", name, errs)
		}
		contains(t, failure.Reason, "collide", "--url")
	}
}

func TestALinkThatTheAppLacksIsNoCollision(t *testing.T) {
	t.Parallel()
	s, app := openRunner(t, Options{}), echo()
	app.Command = "case $LISTEN in fcgi*) exit 1;; esac; " + app.Command
	start(t, s, over(app, "direct"))
	if failure := startFails(t, s, over(app, "nginx-fcgi")); failure.Collision {
		t.Error(failure.Reason)
	}
}

func TestATakenPortIsGivenUp(t *testing.T) {
	t.Parallel()
	s, app := openRunner(t, Options{}), echo()
	app.Dir = t.TempDir()
	// The first copy tells its port, and waits until the test has taken it.
	app.Command = "if [ ! -e port ]; then echo {port} >p; mv p port; until [ -e taken ]; do sleep 0.01; done; fi; " + app.Command
	var in runner.Server
	done := make(chan error)
	go func() {
		var err error
		in, err = s.Start(t.Context(), over(app, "direct"))
		done <- err
	}()
	var port []byte
	eventually(t, "the app has its port", func() bool { port, _ = os.ReadFile(app.Dir + "/port"); return port != nil })
	takePort(t, strings.TrimSpace(string(port)))
	must(t, os.WriteFile(app.Dir+"/taken", nil, 0o600))
	must(t, <-done)
	if got := decode(t, get(t, in.(*Instance), "/")).Env["PORT"]; got+"\n" == string(port) {
		t.Errorf("the app is still on port %s", got)
	}
}

// takePort binds without listening, as a client's connection does.
func takePort(t *testing.T, port string) {
	fd, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	must(t, err)
	syscall.CloseOnExec(fd)
	t.Cleanup(func() { _ = syscall.Close(fd) })
	must(t, syscall.Bind(fd, &syscall.SockaddrInet4{Port: endpoint.Endpoint{Addr: ":" + port}.Port(), Addr: [4]byte{127, 0, 0, 1}}))
}

func TestADeadTierIsNamed(t *testing.T) {
	t.Parallel()
	s, app := openRunner(t, Options{}), echo()
	app.Command = "echo last words; " + app.Command
	for i, name := range []string{"proxy", "app"} {
		in := start(t, s, over(app, "nginx-http"))
		get(t, in, "/")
		running := pids(in)
		must(t, in.Err())
		must(t, syscall.Kill(processesOf(in.tiers[i])[0].PID, syscall.SIGKILL))
		eventually(t, "the death is seen", func() bool { return in.Err() != nil })
		contains(t, in.Err().Error(), "the "+name, "killed")
		if name == "app" {
			contains(t, fmt.Sprint(in.logTail(5)), "app: last words")
		}
		if in.Stop(); slices.ContainsFunc(running, alive) {
			t.Errorf("some of %v live", running)
		}
	}
}

func TestLogsAreBounded(t *testing.T) {
	t.Parallel()
	app := echo()
	app.Command = "echo first; yes 'GET / 200' | head -c 20000000; echo last; " + app.Command
	in := start(t, openRunner(t, Options{}), over(app, "direct"))
	log := fileNamed(in, "app.log")
	if len(log) > 70_000 || !strings.HasPrefix(log, "first\n") || !strings.HasSuffix(log, "last\n") || !strings.Contains(log, "bytes left out") {
		t.Errorf("the log has %d bytes, and ends %q", len(log), in.logTail(2))
	}
}

func TestPythonApp(t *testing.T) {
	t.Parallel()
	s := openRunner(t, Options{})
	app := study.App{Name: "files", Dir: t.TempDir(), Command: quoted(tooltest.Need(t, "python3")) + " -m http.server --bind 127.0.0.1 {port}"}
	must(t, os.WriteFile(app.Dir+"/a.txt", []byte("from Python"), 0o600))
	for _, kind := range []string{"direct", "nginx-http"} {
		in := start(t, s, over(app, kind))
		count := in.WatchUpstream()
		for range 5 {
			contains(t, get(t, in, "/a.txt").body, "from Python")
		}
		// It speaks HTTP/1.0, so no proxy can keep a connection to it.
		if opened, ok := count(); ok != (kind != "direct") || ok && opened != 5 {
			t.Errorf("%s: opened %d (%v)", kind, opened, ok)
		}
	}
}

func TestPHPApp(t *testing.T) {
	t.Parallel()
	s := openRunner(t, Options{})
	app := study.App{Name: "php", Dir: t.TempDir(), Speaks: []endpoint.Link{endpoint.FCGI, endpoint.FCGIUnix}, Env: map[string]string{"ADDR": "{addr}"},
		Command: quoted(tooltest.Need(t, "php-fpm")) + " -n -F -R -p {dir} -y \"$PWD/fpm.conf\""}
	must(t, os.WriteFile(app.Dir+"/fpm.conf", []byte("error_log = fpm.log\n[www]\nlisten = ${ADDR}\npm = static\npm.max_children = 2\n"), 0o600))
	must(t, os.WriteFile(app.Dir+"/index.php", []byte(`<?php echo $_SERVER["REQUEST_URI"], " ", $_GET["b"];`), 0o600))
	for _, kind := range []string{"nginx-fcgi-unix", "caddy-fcgi"} {
		in := start(t, s, over(app, kind, study.Settings{Params: map[string]string{"SCRIPT_FILENAME": app.Dir + "/index.php"}}))
		if got := get(t, in, "/a?b=c").body; got != "/a?b=c c" {
			t.Errorf("%s: got %q", kind, got)
		}
	}
}

func TestGoAppsAreToldFromOthers(t *testing.T) {
	t.Parallel()
	s := openRunner(t, Options{})
	python := study.App{Dir: t.TempDir(), Command: quoted(tooltest.Need(t, "python3")) + " -m http.server --bind 127.0.0.1 {port}"}
	if !start(t, s, over(echo(), "direct")).Info().GoApp || start(t, s, over(python, "go-proxy")).Info().GoApp {
		t.Error("this test is a Go app, and a Go proxy does not make an app one")
	}
}

func TestListenMustBeThisMachine(t *testing.T) {
	_, err := Open(Options{Listen: "192.0.2.1"})
	contains(t, fmt.Sprint(err), "name an address of this machine")
}
