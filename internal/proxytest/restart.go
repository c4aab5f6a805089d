package proxytest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/servebench/servebench/serve"
)

// A Socket is held open across the lives of an app, as systemd holds one.
type Socket struct {
	Address serve.Address
	file    *os.File
}

// OpenSocket listens on addr, which may have port 0.
func OpenSocket(addr serve.Address) (*Socket, error) {
	l, err := addr.Listen(0o666)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	if unix, ok := l.(*net.UnixListener); ok {
		unix.SetUnlinkOnClose(false)
	}
	addr.Addr = l.Addr().String()
	file, err := l.(interface{ File() (*os.File, error) }).File()
	return &Socket{addr, file}, err
}

// Close releases the socket.
func (s *Socket) Close() error { return s.file.Close() }

// Start runs a program that inherits the socket by systemd's convention.
func (s *Socket) Start(env []string, argv ...string) (*exec.Cmd, error) {
	cmd := exec.Command("sh", append([]string{"-c", `export LISTEN_PID=$$; exec "$0" "$@"`}, argv...)...)
	cmd.Env = append(append(os.Environ(), "LISTEN_FDS=1", "LISTEN="+s.Address.String()), env...)
	cmd.ExtraFiles, cmd.Stderr = []*os.File{s.file}, os.Stderr
	return cmd, cmd.Start()
}

// Terminate sends SIGTERM and waits. The error says if the exit was not clean.
func Terminate(cmd *exec.Cmd) error {
	timer := time.AfterFunc(40*time.Second, func() { _ = cmd.Process.Kill() })
	defer timer.Stop()
	return errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait())
}

// PIDEcho is the app for [Restarts]: it answers with its process id and the body.
func PIDEcho(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "%d %s", os.Getpid(), body)
}

// A Tally counts what clients saw during [Restarts].
type Tally struct {
	Sent, Lost int
	FirstLoss  error
}

// Restarts stops and starts an app n times while clients POST to url. No proxy
// repeats a POST, so a request that is dropped shows as lost. Each life of the
// app must answer perLife requests.
func Restarts(url string, clients, n, perLife int, start func() (*exec.Cmd, error)) (Tally, error) {
	t := &traffic{answers: map[int]int{}, stop: make(chan struct{})}
	client := &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{MaxIdleConnsPerHost: clients}}
	defer client.CloseIdleConnections()
	app, err := start()
	if err != nil {
		return Tally{}, err
	}
	var running sync.WaitGroup
	for range clients {
		running.Go(func() { t.send(client, url) })
	}
	for life := 0; ; life++ {
		if err = t.await(app.Process.Pid, perLife); err != nil || life == n {
			break
		}
		if err = Terminate(app); err == nil {
			app, err = start()
		}
		if err != nil {
			app = nil
			break
		}
	}
	close(t.stop)
	running.Wait()
	if app != nil {
		err = errors.Join(err, Terminate(app))
	}
	return t.Tally, err
}

type traffic struct {
	stop chan struct{}
	mu   sync.Mutex
	Tally
	answers map[int]int // by process id
}

func (t *traffic) send(client *http.Client, url string) {
	for i := 0; ; i++ {
		select {
		case <-t.stop:
			return
		default:
		}
		pid, err := post(client, url, strconv.Itoa(i))
		t.mu.Lock()
		t.Sent++
		if err == nil {
			t.answers[pid]++
		} else if t.Lost++; t.Lost == 1 {
			t.FirstLoss = err
		}
		t.mu.Unlock()
	}
}

func post(client *http.Client, url, body string) (pid int, err error) {
	resp, err := client.Post(url, "text/plain", strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	id, echo, _ := strings.Cut(string(answer), " ")
	if err != nil || resp.StatusCode != http.StatusOK || echo != body {
		return 0, errors.Join(fmt.Errorf("status %d, body %.40q", resp.StatusCode, answer), err)
	}
	return strconv.Atoi(id)
}

func (t *traffic) await(pid, answers int) error {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		t.mu.Lock()
		n := t.answers[pid]
		t.mu.Unlock()
		if n >= answers {
			return nil
		}
	}
	return fmt.Errorf("the app did not answer %d requests within 30 s", answers)
}
