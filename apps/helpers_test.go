package apps

import (
	"bufio"
	"bytes"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/tools/tooltest"
)

const get = "GET / HTTP/1.1\r\nHost: a.test\r\n\r\n"

// patience is only a bound on a hung test.
const patience = time.Minute

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// shortDir has room for socket paths, is open to nginx's workers, and has a space in its name.
func shortDir(t *testing.T) string {
	dir := must(os.MkdirTemp("/tmp", "sb app"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

// A server is a running program that the test stops.
type server struct {
	t             *testing.T
	network, addr string
	cmd           *exec.Cmd
	output        bytes.Buffer
	exited        chan struct{}
}

// start runs argv with LISTEN set to a fresh address of the scheme.
func start(t *testing.T, scheme string, argv ...string) *server {
	t.Helper()
	dir := shortDir(t)
	network, addr := "unix", filepath.Join(dir, "app.sock")
	if !strings.HasSuffix(scheme, "+unix") {
		l := must(net.Listen("tcp", "127.0.0.1:0"))
		network, addr = "tcp", l.Addr().String()
		l.Close()
	}
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), "LISTEN="+scheme+"://"+addr, "SERVEBENCH_DIR="+dir)
	return await(t, cmd, network, addr)
}

// await starts cmd and waits until it accepts connections at addr.
func await(t *testing.T, cmd *exec.Cmd, network, addr string) *server {
	t.Helper()
	s := &server{t: t, network: network, addr: addr, cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = &s.output, &s.output
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() { _ = cmd.Wait(); close(s.exited) }()
	t.Cleanup(s.stop)
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); {
		if conn, err := net.Dial(network, addr); err == nil {
			conn.Close()
			return s
		}
		select {
		case <-s.exited:
			t.Fatalf("%v ended with %v:\n%s", cmd.Args, cmd.ProcessState, &s.output)
		case <-time.After(5 * time.Millisecond):
		}
	}
	t.Fatalf("%v never listened", cmd.Args)
	return nil
}

func startApp(t *testing.T, scheme string, args ...string) *server {
	t.Helper()
	return start(t, scheme, append([]string{tooltest.Servebench(t), "app"}, args...)...)
}

func (s *server) stop() {
	_ = s.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-s.exited:
	case <-time.After(patience):
		s.t.Errorf("%v ignored SIGTERM", s.cmd.Args)
		_ = syscall.Kill(-s.cmd.Process.Pid, syscall.SIGKILL)
		<-s.exited
	}
}

// A client speaks raw HTTP on one connection.
type client struct {
	net.Conn
	t      *testing.T
	reader *bufio.Reader
}

func (s *server) dial(t *testing.T) *client {
	conn := must(net.Dial(s.network, s.addr))
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(patience))
	return &client{conn, t, bufio.NewReader(conn)}
}

func (c *client) send(text string) *client {
	c.t.Helper()
	if _, err := io.WriteString(c, text); err != nil {
		c.t.Fatal(err)
	}
	return c
}

func (c *client) receive(method string) (*http.Response, string) {
	c.t.Helper()
	response, err := http.ReadResponse(c.reader, &http.Request{Method: method})
	if err != nil {
		c.t.Fatal(err)
	}
	text, err := io.ReadAll(response.Body)
	if err != nil {
		c.t.Fatal(err)
	}
	return response, string(text)
}

// expect reads one response, which must be a text/plain 200 with this body.
func (c *client) expect(want string) *http.Response {
	c.t.Helper()
	response, got := c.receive("GET")
	if kind := response.Header.Get("Content-Type"); response.StatusCode != 200 || kind != "text/plain" || got != want {
		c.t.Fatalf("got %s, %s, %d bytes %.80q; want 200, text/plain, %d bytes %.80q", response.Status, kind, len(got), got, len(want), want)
	}
	return response
}

func (c *client) expectClose() {
	c.t.Helper()
	if rest, err := io.ReadAll(c.reader); err != nil || len(rest) > 0 {
		c.t.Fatalf("got %.80q and %v; want a clean close", rest, err)
	}
}

func greeting(size int) string { return strings.Repeat("Hello World\n", size/12+1)[:size] }
