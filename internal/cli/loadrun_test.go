package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

// loadProcess is one run of the real binary.
type loadProcess struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr bytes.Buffer
}

// loadDocument is what load --json prints.
type loadDocument struct {
	Schema  int
	Engine  string
	Partial bool
	record.LoadResult
	Warnings []record.Warning
}

func newLoadProcess(t *testing.T, args ...string) *loadProcess {
	t.Helper()
	binary := tooltest.Servebench(t)
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	p := &loadProcess{Cmd: exec.CommandContext(ctx, binary, append([]string{"load"}, args...)...), t: t}
	p.Dir, p.Stdout, p.Stderr, p.WaitDelay = t.TempDir(), &p.stdout, &p.stderr, time.Second
	return p
}

func (p *loadProcess) start() *loadProcess {
	p.t.Helper()
	if err := p.Start(); err != nil {
		p.t.Fatal(err)
	}
	return p
}

// exits runs the process to its end, and checks its exit code.
func (p *loadProcess) exits(code int) *loadProcess {
	p.t.Helper()
	if p.Process == nil {
		p.start()
	}
	if err := p.Wait(); p.ProcessState.ExitCode() != code {
		p.t.Fatalf("%q: %v; want exit code %d\n%s%s", p.Args[1:], err, code, &p.stdout, &p.stderr)
	}
	return p
}

func (p *loadProcess) document() (d loadDocument) {
	p.t.Helper()
	if err := json.Unmarshal(p.stdout.Bytes(), &d); err != nil {
		p.t.Fatalf("%v\n%s%s", err, &p.stdout, &p.stderr)
	}
	if d.Requests != d.OK+d.Failed {
		p.t.Errorf("%d requests are not %d ok and %d failed", d.Requests, d.OK, d.Failed)
	}
	return d
}

// compare gives the arguments to servebench compare instead.
func (p *loadProcess) compare() (run record.Run) {
	p.t.Helper()
	p.Args = append(p.Args, "--json")
	p.Args[1] = "compare"
	if err := json.Unmarshal(p.exits(0).stdout.Bytes(), &run); err != nil {
		p.t.Fatal(err)
	}
	return run
}

func loadJSON(t *testing.T, args ...string) loadDocument {
	t.Helper()
	return newLoadProcess(t, append(args, "--json")...).exits(0).document()
}

// warning is the message with that code, or empty.
func (d loadDocument) warning(code string) string {
	if i := slices.IndexFunc(d.Warnings, func(w record.Warning) bool { return w.Code == code }); i >= 0 {
		return d.Warnings[i].Message
	}
	return ""
}

// loadServer counts its requests, and tells the handler each one's number.
type loadServer struct {
	*httptest.Server
	requests atomic.Int64
}

type loadHandler func(n int64, w http.ResponseWriter, r *http.Request)

func loadHello(_ int64, w http.ResponseWriter, _ *http.Request) { w.Write([]byte("hello")) }

// newLoadServer is not yet started. It listens on the loopback, unless given a network and an address.
func newLoadServer(t *testing.T, handle loadHandler, listen ...string) *loadServer {
	t.Helper()
	s := &loadServer{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(s.requests.Add(1), w, r) }))
	if len(listen) > 0 {
		s.Listener.Close()
		s.Listener = loadListener(t, listen[0], listen[1])
	}
	t.Cleanup(s.Close)
	return s
}

func startLoadServer(t *testing.T, handle loadHandler, listen ...string) *loadServer {
	t.Helper()
	s := newLoadServer(t, handle, listen...)
	s.Start()
	return s
}

func loadListener(t *testing.T, network, address string) net.Listener {
	t.Helper()
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

func loadWaitFor(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

func loadWantText(t *testing.T, got string, want ...string) {
	t.Helper()
	for _, text := range want {
		if !strings.Contains(got, text) {
			t.Errorf("want %q in:\n%s", text, got)
		}
	}
}
