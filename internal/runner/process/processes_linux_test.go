package process

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools/tooltest"
	"github.com/servebench/servebench/internal/topology"
)

func init() { roles["parent"], roles["burn"] = parent, func([]string) error { burn(); return nil } }

// parent stands in for servebench. It starts an app whose grandchildren detach
// and ignore SIGTERM, then asks it for a page at each line of input.
func parent(args []string) error {
	signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	s, err := Open(Options{Self: args[0]})
	if err != nil {
		return err
	}
	app := hello
	app.Command = `(setsid sh -c "trap '' TERM; sleep 600 & sleep 600" &); ` + app.Command
	in, err := s.Start(context.Background(), over(app, "nginx-fcgi-unix"))
	if failure := (*runner.StartError)(nil); errors.As(err, &failure) {
		return fmt.Errorf("%w: %q", err, failure.Log)
	} else if err != nil {
		return err
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		got, err := request(context.Background(), in, "GET", "/", "")
		fmt.Println(got.status, err, s.dir)
	}
	return s.Close()
}

type parentRun struct {
	*exec.Cmd
	stdin  io.WriteCloser
	stdout *bufio.Reader
}

func startParent(t *testing.T, cmd *exec.Cmd) parentRun {
	t.Helper()
	stdin, err1 := cmd.StdinPipe()
	stdout, err2 := cmd.StdoutPipe()
	cmd.Stderr = os.Stderr
	must(t, errors.Join(err1, err2, cmd.Start()))
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return parentRun{cmd, stdin, bufio.NewReader(stdout)}
}

// serves checks that the parent's contender answers, and returns its private directory.
func (p parentRun) serves(t *testing.T) string {
	t.Helper()
	fmt.Fprintln(p.stdin)
	line, _ := p.stdout.ReadString('\n')
	dir, ok := strings.CutPrefix(strings.TrimSpace(line), "200 <nil> ")
	if !ok {
		t.Fatalf("got %q", line)
	}
	return dir
}

// leavesNothing kills the parent's whole process group, as timeout(1) would.
func (p parentRun) leavesNothing(t *testing.T) {
	t.Helper()
	dir := p.serves(t)
	var started []host.Process
	eventually(t, "the grandchildren run", func() bool {
		started = host.Descendants(p.Process.Pid)
		return strings.Count(fmt.Sprint(started), " sleep ") == 2
	})
	must(t, syscall.Kill(-p.Process.Pid, syscall.SIGKILL))
	eventually(t, "every process has gone", func() bool {
		return !slices.ContainsFunc(started, func(p host.Process) bool { return alive(p.PID) })
	})
	if _, err := os.Stat(dir); err == nil {
		t.Errorf("%s is left", dir)
	}
}

func TestCtrlCSparesTheTiersAndKillLeavesNothing(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(os.Args[0], "parent", tooltest.Servebench(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	p := startParent(t, cmd)
	p.serves(t)
	must(t, syscall.Kill(-p.Process.Pid, syscall.SIGINT))
	time.Sleep(100 * time.Millisecond)
	p.leavesNothing(t)
}

func signalKeepers(t *testing.T, p parentRun, signal syscall.Signal) {
	t.Helper()
	for _, keeper := range host.Descendants(p.Process.Pid) {
		if keeper.Parent == p.Process.Pid {
			must(t, syscall.Kill(keeper.PID, signal))
		}
	}
}

func TestStoppedKeepersStillCleanUp(t *testing.T) {
	t.Parallel()
	for _, killed := range []bool{false, true} {
		cmd := exec.Command(os.Args[0], "parent", tooltest.Servebench(t))
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		p := startParent(t, cmd)
		dir := p.serves(t)
		signalKeepers(t, p, syscall.SIGSTOP)
		if killed {
			p.leavesNothing(t)
			continue
		}
		must(t, p.stdin.Close())
		eventually(t, "the directory has gone", func() bool {
			_, err := os.Stat(dir)
			return err != nil
		})
		must(t, p.Wait())
	}
}

func TestTiersDieWithKilledKeepers(t *testing.T) {
	t.Parallel()
	p := startParent(t, exec.Command(os.Args[0], "parent", tooltest.Servebench(t)))
	defer os.RemoveAll(p.serves(t))
	var started []host.Process
	eventually(t, "the grandchildren run", func() bool {
		started = host.Descendants(p.Process.Pid)
		return strings.Count(fmt.Sprint(started), " sleep ") == 2
	})
	// What has left its tier's process group is beyond the kernel's reach.
	group, err := syscall.Getpgid(started[slices.IndexFunc(started, func(p host.Process) bool { return p.Name == "sleep" })].PID)
	must(t, errors.Join(err, syscall.Kill(-group, syscall.SIGKILL), p.Process.Signal(syscall.SIGSTOP)))
	signalKeepers(t, p, syscall.SIGKILL)
	eventually(t, "the app, nginx and its workers have gone", func() bool {
		return !slices.ContainsFunc(started, func(p host.Process) bool { return alive(p.PID) })
	})
}

// unprivileged is the parent run by a user who is not root, from copies of the
// programs that any user can read.
func unprivileged(t *testing.T) *exec.Cmd {
	self := tooltest.Servebench(t)
	if os.Getuid() != 0 {
		cmd := exec.Command(os.Args[0], "parent", self)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		return cmd
	}
	dir, err := os.MkdirTemp("/tmp", "stack test ")
	must(t, errors.Join(err, os.Chmod(dir, 0o755)))
	t.Cleanup(func() { os.RemoveAll(dir) })
	in := start(t, openRunner(t, Options{}), over(hello, "nginx-http"))
	get(t, in, "/")
	nginx := "/proc/" + strconv.Itoa(processesOf(in.tiers[0])[0].PID)
	files := map[string]string{"test": os.Args[0], "servebench": self, "nginx": nginx + "/exe"}
	mapped, err := os.ReadFile(nginx + "/maps")
	must(t, err)
	for line := range strings.Lines(string(mapped)) {
		if i := strings.Index(line, "/"); i >= 0 && strings.Contains(line, ".so.") && strings.Contains(line, "/servebench/") {
			name, version, _ := strings.Cut(filepath.Base(strings.TrimSpace(line[i:])), ".so.")
			files[name+".so."+strings.Split(version, ".")[0]] = strings.TrimSpace(line[i:])
		}
	}
	for name, from := range files {
		// cp, because a file that this process had open for writing might be held by one of its forks.
		must(t, exec.Command("cp", "-L", from, filepath.Join(dir, name)).Run())
	}
	cmd := exec.Command(dir+"/test", "parent", dir+"/servebench")
	cmd.Dir, cmd.Env = dir, []string{"PATH=" + dir + ":/usr/bin:/bin", "LD_LIBRARY_PATH=" + dir}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	return cmd
}

func TestWithoutRoot(t *testing.T) {
	t.Parallel()
	startParent(t, unprivileged(t)).leavesNothing(t)
}

func TestAsRootOfAUserNamespace(t *testing.T) {
	t.Parallel()
	if out, err := exec.Command("unshare", "-Ur", "true").CombinedOutput(); err != nil {
		t.Skipf("this system allows no user namespaces: %s", out)
	}
	cmd := exec.Command("unshare", "-Ur", os.Args[0], "parent", tooltest.Servebench(t))
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	startParent(t, cmd).leavesNothing(t)
}

func TestAnAppThatDaemonisesIsKept(t *testing.T) {
	t.Parallel()
	app := echo()
	app.Command = "setsid " + app.Command + " >/dev/null 2>&1 &"
	in := start(t, openRunner(t, Options{}), over(app, "nginx-http-unix"))
	get(t, in, "/")
	must(t, in.Err())
	daemon := processesOf(in.tiers[1])
	if len(daemon) != 1 || len(in.Logs().Warnings) > 0 {
		t.Fatalf("processes %v, notes %v", daemon, in.Logs().Warnings)
	}
	if in.Stop(); alive(daemon[0].PID) {
		t.Error("the daemon lives")
	}
}

func TestTiersArePinnedAndMayOpenManyFiles(t *testing.T) {
	t.Parallel()
	cpus := host.AllowedCPUs()
	cpus = cpus[len(cpus)-1:]
	in := start(t, openRunner(t, Options{ServerCPUs: cpus}), over(echo(), "nginx-http"))
	if got := decode(t, get(t, in, "/")).Env["GOMAXPROCS"]; got != "1" {
		t.Errorf("GOMAXPROCS is %q", got)
	}
	for _, pid := range pids(in) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		contains(t, string(status), fmt.Sprintf("Cpus_allowed_list:\t%d\n", cpus[0]))
	}
	startFails(t, in.runner, over(study.App{Command: fmt.Sprintf("[ $(ulimit -n) -ge %d ] && exit 9", min(host.MaxOpenFiles(), 1<<20))}, "direct"), "status 9")
}

func TestCPUAgreesWithTheAppsOwnClock(t *testing.T) {
	t.Parallel()
	app := echo()
	app.Command = "exec " + app.Command
	in := start(t, openRunner(t, Options{}), over(app, "direct"))
	for range 5 {
		// Counting in ticks would fall outside these bounds.
		low := decode(t, get(t, in, "/burn")).CPU
		got := in.Usage(runner.CPUOnly)[0].CPU
		if high := decode(t, get(t, in, "/")).CPU + 2*time.Microsecond; got < low || got > high {
			t.Errorf("got %v, want %v to %v", got, low, high)
		}
	}
}

func TestCPUOfEndedChildrenCounts(t *testing.T) {
	t.Parallel()
	app := echo()
	// Five that their parent waits for, and five orphans.
	app.Command = fmt.Sprintf("for i in 1 2 3 4 5; do %s; (%[1]s &) | cat; done; %s", role("burn"), app.Command)
	usage := start(t, openRunner(t, Options{}), over(app, "direct")).Usage(runner.CPUOnly)[0]
	if want := 10*burnTime - 40*time.Millisecond; usage.CPU < want {
		t.Errorf("got %v, want at least %v", usage.CPU, want)
	}
}

func TestForkedWorkersShareTheirMemory(t *testing.T) {
	t.Parallel()
	const script = `import os, socket, time
data = b"x" * (64 << 20)
os.fork(); os.fork()
time.sleep(0.1)
try: s = socket.create_server(("127.0.0.1", {port}))
except OSError: pass
time.sleep(600)`
	app := study.App{Command: quoted(tooltest.Need(t, "python3")) + " -c '" + script + "'"}
	in := start(t, openRunner(t, Options{}), over(app, "direct"))
	eventually(t, "all four run", func() bool { return len(pids(in)) == 4 })
	if got := in.Usage(runner.Footprint)[0]; got.Memory < 64<<20 || got.Memory > 110<<20 || got.Threads != 4 {
		t.Errorf("got %d MiB and %d threads", got.Memory>>20, got.Threads)
	}
}

func TestAnAppOnAFixedPortIsToldSo(t *testing.T) {
	t.Parallel()
	s, port := openRunner(t, Options{}), freePort(t)
	startFails(t, s, over(study.App{Command: "LISTEN=http://127.0.0.1:" + port + " " + role("echo")}, "direct"), "listens on port "+port, "{port}", "--url")
}

func TestAnAppOnIPv6LoopbackIsFound(t *testing.T) {
	t.Parallel()
	l, err := net.Listen("tcp", "[::1]:0")
	if err != nil {
		t.Skip("this system has no IPv6")
	}
	l.Close()
	s, app := openRunner(t, Options{}), study.App{Command: "LISTEN='http://[::1]:{port}' " + role("echo")}
	for _, kind := range []string{"direct", "nginx-http", "caddy-http", "haproxy-http"} {
		get(t, start(t, s, over(app, kind)), "/")
	}
}

func TestWorkOutsideOurProcessesIsNoted(t *testing.T) {
	t.Parallel()
	// Like docker run, the command has another program listen, and then only waits.
	app := study.App{Dir: t.TempDir(), Command: "echo {port} >p; mv p port; sleep 600"}
	s, started := openRunner(t, Options{}), make(chan runner.Server, 1)
	go func() {
		in, _ := s.Start(t.Context(), over(app, "direct"))
		started <- in
	}()
	var port []byte
	eventually(t, "the app has its port", func() bool { port, _ = os.ReadFile(app.Dir + "/port"); return port != nil })
	l, err := net.Listen("tcp", "127.0.0.1:"+strings.TrimSpace(string(port)))
	must(t, err)
	defer l.Close()
	var asked atomic.Int32
	go http.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { //nolint:errcheck // it ends when l is closed
		if asked.Add(1) < 3 {
			panic(http.ErrAbortHandler)
		}
		w.WriteHeader(http.StatusNotFound)
	}))
	if in := <-started; in == nil || !hasNote(in, "outside-processes") || asked.Load() != 3 {
		t.Errorf("there is no note, or Start did not wait for the answer to request 3 of %d", asked.Load())
	}
}

func TestAFullUnixBacklogIsNoted(t *testing.T) {
	t.Parallel()
	s := openRunner(t, Options{})
	at, err := s.newPlace()
	must(t, err)
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(t, errors.Join(err, syscall.Bind(fd, &syscall.SockaddrUnix{Name: at.Socket}), syscall.Listen(fd, 0)))
	defer syscall.Close(fd)
	// Start's own look at the socket fills its backlog.
	in := start(t, s, over(study.App{URL: "http+unix://" + at.Socket}, "nginx-http-unix"))
	if got, err := request(t.Context(), in, "GET", "/", ""); got.status != http.StatusBadGateway || !hasNote(in, "unix-backlog") {
		t.Errorf("status %d, %v, notes %v", got.status, err, in.Logs().Warnings)
	}
	// With the larger backlog that is advised, the same request waits its turn.
	must(t, syscall.Listen(fd, 16))
	advised := start(t, s, over(study.App{URL: "http+unix://" + at.Socket}, "nginx-http-unix"))
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	defer cancel()
	if got, err := request(ctx, advised, "GET", "/", ""); !errors.Is(err, context.DeadlineExceeded) || hasNote(advised, "unix-backlog") {
		t.Errorf("as advised: status %d, %v, notes %v", got.status, err, advised.Logs().Warnings)
	}
}

func TestWhatNginxLogsIsWarnedOf(t *testing.T) {
	t.Parallel()
	s := openRunner(t, Options{})
	own := func(main, location string) study.Settings {
		return study.Settings{Template: main + " http { server { listen {{.Listen}}; location / { " + location + " proxy_pass http://{{.Upstream}}; } } }"}
	}
	for code, c := range map[string]topology.Topology{
		"proxy-ports":       over(hello, "nginx-http", own("", "proxy_bind 192.0.2.1;")), // no machine has this address
		"proxy-worker-died": over(hello, "nginx-http", study.Settings{Workers: 1}),
	} {
		in := start(t, s, c)
		eventually(t, code+" is warned of", func() bool {
			var clients sync.WaitGroup
			for range 20 {
				clients.Go(func() { _, _ = request(t.Context(), in, "GET", "/", "") })
			}
			clients.Wait()
			if code == "proxy-worker-died" {
				_ = syscall.Kill(pids(in)[1], syscall.SIGKILL) // the first is the master
			}
			return hasNote(in, code)
		})
		in.Stop()
	}
}

func TestAClaimedPortIsNotHandedOutAgain(t *testing.T) {
	port, _ := strconv.Atoi(freePort(t))
	if _, err := claim(port); !errors.Is(err, syscall.EADDRINUSE) {
		t.Errorf("got %v", err)
	}
}

func BenchmarkStartAndStop(b *testing.B) {
	s, err := Open(Options{Self: tooltest.Servebench(b)})
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	for _, kind := range study.ViaKinds() {
		b.Run(kind, func(b *testing.B) {
			for b.Loop() {
				in, err := s.Start(b.Context(), over(hello, kind))
				if err != nil {
					b.Fatal(err)
				}
				in.Stop()
			}
		})
	}
}
