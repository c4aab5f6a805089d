package host

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

var roles = map[string]func() int{"tuned": tunedCommand, "pin": pinCommand}

func TestMain(m *testing.M) {
	if role := roles[os.Args[len(os.Args)-1]]; role != nil {
		os.Exit(role())
	}
	os.Exit(m.Run())
}

func pinCommand() int {
	if PinSelf(startCPUs[:1]) != nil {
		return 1
	}
	for _, thread := range numberedEntries("/proc/self/task") {
		fmt.Println(field(readText(procPath(thread, "status")), "Cpus_allowed_list"))
	}
	return 0
}

func TestPinSelfPinsEveryThread(t *testing.T) {
	out, err := exec.Command(os.Args[0], "pin").Output()
	threads := strings.Fields(string(out))
	if err != nil || len(threads) < 2 || string(out) != strings.Repeat(FormatCPUs(startCPUs[:1])+"\n", len(threads)) {
		t.Errorf("got %q, %v", out, err)
	}
}

// tunedCommand treats signals as servebench does: the first cancels, the second kills.
func tunedCommand() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	ns, code, reexecuted, err := EnterNamespace(ctx)
	if reexecuted {
		return code
	}
	if err == nil {
		err = connectToSelf()
	}
	fmt.Printf("private=%v somaxconn=%d err=%v uid=%d %v\n", ns.Private, Facts().Somaxconn, err, os.Getuid(), ns.Shortfall())
	line := make(chan bool)
	go func() {
		if n, _ := os.Stdin.Read(make([]byte, 1)); n > 0 {
			close(line)
		}
	}()
	select {
	case <-line:
		return 7
	case <-ctx.Done():
		time.Sleep(300 * time.Millisecond)
		fmt.Println("saved")
		return 130
	}
}

func connectToSelf() error {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer l.Close()
	conn, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		return err
	}
	return conn.Close()
}

type tunedRun struct {
	*exec.Cmd
	stdin  io.Writer
	stdout *bufio.Reader
	first  string
}

// startTuned returns once the command has said where it runs: in a namespace,
// or else on the host, with the reason.
func startTuned(t *testing.T, cmd *exec.Cmd) tunedRun {
	t.Helper()
	before := Facts().Somaxconn
	stdin, err1 := cmd.StdinPipe()
	stdout, err2 := cmd.StdoutPipe()
	if err := errors.Join(err1, err2, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	run := tunedRun{Cmd: cmd, stdin: stdin, stdout: bufio.NewReader(stdout)}
	run.first, _ = run.stdout.ReadString('\n')
	inside := strings.HasPrefix(run.first, "private=true somaxconn=65535 err=<nil>") && strings.Contains(run.first, "rmem_max")
	fellBack := strings.HasPrefix(run.first, fmt.Sprintf("private=false somaxconn=%d err=<nil>", before)) && strings.Contains(run.first, "was not applied")
	if !inside && !fellBack || Facts().Somaxconn != before {
		t.Fatalf("got %q; the host's somaxconn went from %d to %d", run.first, before, Facts().Somaxconn)
	}
	return run
}

// finish reads until every process that holds the output has gone.
func (r tunedRun) finish() (rest string, code int) {
	text, _ := io.ReadAll(r.stdout)
	_ = r.Wait()
	return string(text), r.ProcessState.ExitCode()
}

func TestNamespacePassesEverythingThrough(t *testing.T) {
	for name, test := range map[string]struct {
		act  func(tunedRun) error
		rest string
		code int
	}{
		"input":   {func(r tunedRun) error { _, err := io.WriteString(r.stdin, "\n"); return err }, "", 7},
		"SIGTERM": {func(r tunedRun) error { return r.Process.Signal(syscall.SIGTERM) }, "saved\n", 130},
		"Ctrl-C":  {func(r tunedRun) error { return syscall.Kill(-r.Process.Pid, syscall.SIGINT) }, "saved\n", 130},
		"SIGKILL": {func(r tunedRun) error { return r.Process.Kill() }, "", -1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command(os.Args[0], "tuned")
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			run := startTuned(t, cmd)
			if private := strings.HasPrefix(run.first, "private=true"); private != (CheckNamespace(t.Context()) == nil) {
				t.Errorf("CheckNamespace disagrees with %q", run.first)
			}
			if err := test.act(run); err != nil {
				t.Fatal(err)
			}
			if rest, code := run.finish(); rest != test.rest || code != test.code {
				t.Errorf("got %q and exit code %d", rest, code)
			}
		})
	}
}

func TestNamespaceWithoutRoot(t *testing.T) {
	cmd, uid := exec.Command(os.Args[0], "tuned"), os.Getuid()
	if uid == 0 {
		uid = 65534
		dir, err := os.MkdirTemp("/tmp", "host-test-")
		defer os.RemoveAll(dir)
		binary, readErr := os.ReadFile(os.Args[0])
		if err := errors.Join(err, readErr, os.Chmod(dir, 0o755), os.WriteFile(dir+"/test", binary, 0o755)); err != nil {
			t.Fatal(err)
		}
		cmd.Path, cmd.Dir = dir+"/test", dir
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	run := startTuned(t, cmd)
	t.Log(run.first)
	if err := run.Process.Kill(); err != nil || !strings.Contains(run.first, fmt.Sprintf("uid=%d ", uid)) {
		t.Errorf("got %q, %v", run.first, err)
	}
	run.finish()
}

func TestStatWithAnOddName(t *testing.T) {
	p, ok := parseStat("12 (a) b (c) S 7 1 1 0 -1 0 0 0 0 0 3 4 5 6 20 0 1 0 999 0 0")
	if want := (Process{12, 7, "a) b (c", 70 * time.Millisecond, 110 * time.Millisecond, 999}); !ok || p != want {
		t.Errorf("got %+v", p)
	}
}

func TestAFullListenQueueIsCounted(t *testing.T) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err := errors.Join(err, unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}), unix.Listen(fd, 1)); err != nil {
		t.Fatal(err)
	}
	defer unix.Close(fd)
	address, _ := unix.Getsockname(fd)
	before, ok := ListenOverflows()
	for range 100 {
		if conn, err := net.DialTimeout("tcp", fmt.Sprint("127.0.0.1:", address.(*unix.SockaddrInet4).Port), 50*time.Millisecond); err == nil {
			defer conn.Close()
		} else if after, _ := ListenOverflows(); ok && after > before {
			return
		}
	}
	t.Error("no overflow was counted")
}

func TestIdleAndOpenFiles(t *testing.T) {
	one, _ := TimesOf(startCPUs[:1])
	if all, ok := TimesOf(nil); !ok || all.Idle <= 0 || all.Idle+all.Stolen+all.Interrupts > all.Total || one.Total <= 0 || one.Total > all.Total {
		t.Errorf("%+v, of which one CPU %+v", all, one)
	}
	if tick := SchedulerTick(); tick < time.Millisecond/2 || tick > 10*time.Millisecond {
		t.Errorf("a scheduler tick of %v", tick)
	}
	if limit, err := RaiseOpenFiles(100); err != nil || limit < 100 {
		t.Errorf("got %d, %v", limit, err)
	}
	if _, err := RaiseOpenFiles(1 << 40); err == nil || !strings.Contains(err.Error(), "1099511627776 open files") {
		t.Errorf("got %v", err)
	}
}
