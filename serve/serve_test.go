package serve_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/proxytest"
	"github.com/servebench/servebench/serve"
)

// TestMain lets the test binary be the app, so that signals and inherited sockets are real.
func TestMain(m *testing.M) {
	if os.Getenv("SERVE_TEST_APP") == "" {
		os.Exit(m.Run())
	}
	handler := proxytest.PIDEcho
	if os.Getenv("SERVE_TEST_APP") == "endless" {
		handler = endless
	}
	if err := serve.Run(http.HandlerFunc(handler)); err != nil {
		log.Fatal(err)
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got %v, want an error with %q", err, part)
	}
}

func socketPath(t *testing.T) string {
	dir, err := proxytest.Dir()
	check(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return filepath.Join(dir, "app.sock")
}

func TestAddressFromEnv(t *testing.T) {
	for _, tc := range []struct{ listen, port, want string }{
		{"http://127.0.0.1:80", "1", "http://127.0.0.1:80"},
		{" FCGI://[::1]:9000/\r\n", "", "fcgi://[::1]:9000"},
		{"http://:0", "", "http://:0"},
		{"http+unix:///run/a b%20.sock", "", "http+unix:///run/a b%20.sock"},
		{"", "8080\n", "http://:8080"},
		{"", "", "set PORT=8080, or LISTEN"},
		{"", "http", `PORT: "http" is not a number`},
		{":8080", "1", "use http://HOST:PORT"},
		{"https://a:443", "", "use http://HOST:PORT"},
		{"fcgi+unix://app.sock", "", "absolute path"},
		{"http://localhost", "", "needs a port"},
		{"http://localhost:70000", "", "needs a port"},
		{"http://localhost:80/path", "", "no path"},
	} {
		t.Setenv("LISTEN", tc.listen)
		t.Setenv("PORT", tc.port)
		if addr, err := serve.AddressFromEnv(); err != nil {
			wantError(t, err, tc.want)
		} else if addr.String() != tc.want {
			t.Errorf("LISTEN=%q PORT=%q: got %s, want %s", tc.listen, tc.port, addr, tc.want)
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	f.Add("http://[::1]:80")
	f.Add("fcgi+unix:///a")
	f.Fuzz(func(t *testing.T, s string) {
		if addr, err := serve.ParseAddress(s); err == nil {
			if again, err := serve.ParseAddress(addr.String()); err != nil || again != addr {
				t.Errorf("%q is %#v, which reads back as %#v, %v", s, addr, again, err)
			}
		}
	})
}

func TestUnixSocket(t *testing.T) {
	path := socketPath(t)
	t.Setenv("LISTEN", "fcgi+unix://"+path)
	// Sockets meant for another process are not ours to take.
	t.Setenv("LISTEN_FDS", "1")
	t.Setenv("LISTEN_PID", "0")
	for setting, want := range map[string]os.FileMode{"": 0o666, "0660": 0o660} {
		t.Setenv("LISTEN_MODE", setting)
		l, _, err := serve.Listen() // the second round finds the first one's socket stale
		check(t, err)
		if info, err := os.Stat(path); err != nil || info.Mode().Perm() != want {
			t.Errorf("LISTEN_MODE=%q: got %v, %v", setting, info, err)
		}
		_, _, err = serve.Listen()
		wantError(t, err, "in use by a running server")
		l.(*net.UnixListener).SetUnlinkOnClose(false)
		l.Close()
	}

	check(t, os.Remove(path))
	check(t, os.WriteFile(path, []byte("precious"), 0o600))
	wantError(t, serve.Run(nil), "is not a socket")
	if data, _ := os.ReadFile(path); string(data) != "precious" {
		t.Errorf("the file now holds %q", data)
	}
	t.Setenv("LISTEN", "fcgi+unix://"+path+strings.Repeat("x", 100))
	wantError(t, serve.Run(nil), "choose a shorter one")
	t.Setenv("LISTEN_MODE", "rw")
	wantError(t, serve.Run(nil), "use octal")
	t.Setenv("DRAIN_TIMEOUT", "30")
	wantError(t, serve.Run(nil), "as in 30s")
}

// runBehindNginx returns nginx's URL, and a function that drains the app.
func runBehindNginx(t *testing.T, protocol string, h http.HandlerFunc) (url string, drain func() error) {
	addr := serve.Address{Protocol: protocol, Network: "unix", Addr: socketPath(t)}
	t.Setenv("LISTEN", addr.String())
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- serve.RunContext(ctx, h) }()
	nginx, err := proxytest.Start("nginx", proxytest.Nginx(addr, ""))
	check(t, err)
	t.Cleanup(nginx.Stop)
	for range 3000 {
		if info, err := os.Stat(addr.Addr); err == nil && info.Mode().Perm() == 0o666 {
			break
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nginx.URL, func() error {
		cancel()
		err := <-done
		if _, statErr := os.Stat(addr.Addr); statErr == nil {
			t.Error("the socket was left behind")
		}
		return err
	}
}

func TestDrain(t *testing.T) {
	for _, protocol := range []string{"http", "fcgi"} {
		for timeout, want := range map[string]string{"": "200 finished <nil>", "20ms": "502"} {
			t.Run(protocol+timeout, func(t *testing.T) {
				t.Setenv("DRAIN_TIMEOUT", timeout)
				entered, answer := make(chan struct{}), make(chan string, 1)
				url, drain := runBehindNginx(t, protocol, func(w http.ResponseWriter, r *http.Request) {
					close(entered)
					if timeout != "" {
						<-t.Context().Done()
					}
					time.Sleep(100 * time.Millisecond)
					fmt.Fprint(w, "finished ", r.Context().Err())
				})
				go func() {
					resp, err := http.Post(url, "", nil)
					if err != nil {
						answer <- err.Error()
						return
					}
					defer resp.Body.Close()
					body, _ := io.ReadAll(resp.Body)
					answer <- fmt.Sprint(resp.StatusCode, " ", string(body))
				}()
				select {
				case <-entered:
				case got := <-answer:
					t.Fatalf("the handler was not reached: %s", got)
				}
				if err := drain(); timeout == "" {
					check(t, err)
				} else {
					wantError(t, err, "raise DRAIN_TIMEOUT")
				}
				if got := <-answer; !strings.HasPrefix(got, want) {
					t.Errorf("got %q, want %q", got, want)
				}
			})
		}
	}
}

// The times are tested on a fake clock. This is for the kernel's buffers, on every link.
func TestStalledPeersAreDroppedOnEveryLink(t *testing.T) {
	t.Setenv("STALL_TIMEOUT", "200ms")
	for _, listen := range []string{"http://127.0.0.1:0", "fcgi://127.0.0.1:0", "http+unix://" + socketPath(t), "fcgi+unix://" + socketPath(t)} {
		addr, err := serve.ParseAddress(listen)
		check(t, err)
		socket, err := proxytest.OpenSocket(addr)
		check(t, err)
		defer socket.Close()
		app, err := socket.Start([]string{"SERVE_TEST_APP=endless"}, os.Args[0])
		check(t, err)
		defer func() { _, _ = app.Process.Kill(), app.Wait() }()
		conn, err := net.Dial(addr.Network, socket.Address.Addr)
		check(t, err)
		defer conn.Close()
		request := "GET / HTTP/1.1\r\nHost: a\r\n\r\n"
		if addr.Protocol == "fcgi" {
			const params = "\x0e\x03REQUEST_METHODGET\x0f\x08SERVER_PROTOCOLHTTP/1.1"
			request = "\x01\x01\x00\x01\x00\x08\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00" +
				"\x01\x04\x00\x01\x00" + string(rune(len(params))) + "\x00\x00" + params + "\x01\x04\x00\x01\x00\x00\x00\x00\x01\x05\x00\x01\x00\x00\x00\x00"
		}
		fmt.Fprint(conn, request)
		giveUp := time.AfterFunc(30*time.Second, func() { _ = app.Process.Kill() })
		if err := app.Wait(); !giveUp.Stop() || app.ProcessState.ExitCode() != timedOut {
			t.Errorf("%s: the app %v", listen, err)
		}
	}
}

// timedOut is the exit code of an endless app whose write has timed out.
const timedOut = 7

func endless(w http.ResponseWriter, _ *http.Request) {
	for block := make([]byte, 1<<16); ; {
		if _, err := w.Write(block); errors.Is(err, os.ErrDeadlineExceeded) {
			os.Exit(timedOut)
		} else if err != nil {
			log.Fatal(err)
		}
	}
}

func TestRestartOnAnInheritedSocketLosesNothing(t *testing.T) {
	for _, tc := range []struct{ program, listen string }{
		{"nginx", "fcgi+unix://" + socketPath(t)},
		{"nginx-current", "fcgi://127.0.0.1:0"},
		{"nginx-current", "http+unix://" + socketPath(t)},
		{"nginx", "http://127.0.0.1:0"},
	} {
		addr, err := serve.ParseAddress(tc.listen)
		check(t, err)
		t.Run(addr.Protocol+"-"+addr.Network, func(t *testing.T) {
			t.Parallel()
			socket, err := proxytest.OpenSocket(addr)
			check(t, err)
			defer socket.Close()
			nginx, err := proxytest.Start(tc.program, proxytest.Nginx(socket.Address, ""))
			check(t, err)
			defer nginx.Stop()
			tally, err := proxytest.Restarts(nginx.URL, 16, 4, 100, func() (*exec.Cmd, error) {
				return socket.Start([]string{"SERVE_TEST_APP=1", "GORACE=atexit_sleep_ms=0"}, os.Args[0])
			})
			if err != nil || tally.Lost > 0 || tally.Sent < 500 {
				t.Errorf("%+v, %v\n%s", tally, err, nginx.Log())
			}
		})
	}
}
