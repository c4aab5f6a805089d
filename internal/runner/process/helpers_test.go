package process

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools/tooltest"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/topology/endpoint"
	"github.com/servebench/servebench/serve"
)

// roles are what this test binary does when it is run again as an app or a parent.
var roles = map[string]func(args []string) error{"echo": echoApp, "hold": holdApp}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && roles[os.Args[1]] != nil {
		if err := roles[os.Args[1]](os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

// seen is the echo app's answer.
type seen struct {
	Method, URI, Host, Body string
	Header                  http.Header
	Args                    []string
	Env                     map[string]string
	CPU                     time.Duration
}

func echoApp(args []string) error {
	started := time.Now()
	return serve.Run(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/ready":
			if r.Header.Get("Authorization") != "secret" || r.Host != "a.test" || time.Since(started) < 200*time.Millisecond {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			return
		case "/burn":
			burn()
		}
		body, _ := io.ReadAll(r.Body)
		env := map[string]string{}
		for _, pair := range os.Environ() {
			name, value, _ := strings.Cut(pair, "=")
			env[name] = value
		}
		_ = json.NewEncoder(w).Encode(seen{r.Method, r.URL.RequestURI(), r.Host, string(body), r.Header, args, env, ownCPU()})
	}))
}

const burnTime = 23 * time.Millisecond

func burn() {
	for until := ownCPU() + burnTime; ownCPU() < until; {
	}
}

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

var allLinks = []endpoint.Link{endpoint.HTTP, endpoint.HTTPUnix, endpoint.FCGI, endpoint.FCGIUnix}

var hello = study.App{Name: "hello", Command: "{servebench} app hello", Speaks: allLinks}

// role is a command that runs this test binary in one of its roles.
func role(name string) string {
	self, _ := os.Executable()
	return quoted(self) + " " + name
}

func echo() study.App { return study.App{Name: "echo", Command: role("echo"), Speaks: allLinks} }

// quoted is a path as one word of a command.
func quoted(path string) string {
	word, _ := topology.Fill("{path}", nil, map[string]string{"path": path})
	return word
}

func over(app study.App, kind string, settings ...study.Settings) topology.Topology {
	c := study.Contender{App: app, Via: study.Via{Name: kind, Kind: kind}}
	if len(settings) > 0 {
		c.Via.Settings = settings[0]
	}
	return topology.Resolve(c, topology.Load{})
}

// sent is the contender under requests with these headers.
func sent(t topology.Topology, headers ...string) topology.Topology {
	return topology.Resolve(t.Contender, topology.Load{Request: study.Request{Headers: headers}})
}

func openRunner(t *testing.T, options Options) *Runner {
	t.Helper()
	options.Self = tooltest.Servebench(t)
	s, err := Open(options)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if failure := (*runner.StartError)(nil); errors.As(err, &failure) {
		t.Fatalf("%v\n%s", err, strings.Join(failure.Log, "\n"))
	} else if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T, s *Runner, c topology.Topology) *Instance {
	t.Helper()
	in, err := s.Start(t.Context(), c)
	must(t, err)
	t.Cleanup(in.Stop)
	return in.(*Instance)
}

// startFails returns the failure of a contender that must not start.
func startFails(t *testing.T, s *Runner, c topology.Topology, reasons ...string) runner.StartError {
	t.Helper()
	_, err := s.Start(t.Context(), c)
	var failure *runner.StartError
	if !errors.As(err, &failure) {
		t.Fatalf("got %v, want a StartError", err)
	}
	contains(t, failure.Reason, reasons...)
	return *failure
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func newClient(in runner.Server) *http.Client {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(in.Info().CAPEM)
	return &http.Client{Timeout: time.Minute,
		Transport: &http.Transport{DisableCompression: true, DisableKeepAlives: true, TLSClientConfig: &tls.Config{RootCAs: roots}}}
}

type reply struct {
	status int
	header http.Header
	body   string
}

func request(ctx context.Context, in runner.Server, method, path, body string, header ...string) (reply, error) {
	r, err := http.NewRequestWithContext(ctx, method, in.Info().URL+path, strings.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	r.Host = r.Header.Get("Host")
	response, err := newClient(in).Do(r)
	if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return reply{response.StatusCode, response.Header, string(text)}, err
}

func get(t *testing.T, in *Instance, path string, header ...string) reply {
	t.Helper()
	got, err := request(t.Context(), in, "GET", path, "", header...)
	if err != nil || got.status != http.StatusOK {
		t.Fatalf("GET %s: status %d, %v\n%s", path, got.status, err, strings.Join(in.logTail(10), "\n"))
	}
	return got
}

func decode(t *testing.T, r reply) (s seen) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.body), &s); err != nil {
		t.Fatalf("status %d: %v", r.status, err)
	}
	return s
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if poll(ctx, func() (bool, error) { return done(), nil }) != nil {
		t.Fatalf("gave up waiting until %s", what)
	}
}

func processesOf(t *tier) []host.Process {
	_, processes := t.program.Meter.CPU()
	return processes
}

func pids(in *Instance) []int {
	var all []int
	for _, tier := range in.allTiers() {
		for _, p := range processesOf(tier) {
			all = append(all, p.PID)
		}
	}
	return all
}

func alive(pid int) bool {
	stat, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return syscall.Kill(pid, 0) == nil && !strings.Contains(string(stat), ") Z ")
}

func freePort(t *testing.T) string {
	t.Helper()
	port, release, err := reservePort()
	must(t, err)
	t.Cleanup(release)
	return strconv.Itoa(port)
}

func fileNamed(in *Instance, name string) string {
	for _, f := range in.Logs().Files {
		if f.Name == name {
			return string(f.Data)
		}
	}
	return ""
}

func hasNote(in runner.Server, code string) bool {
	for _, note := range in.Logs().Warnings {
		if note.Code == code {
			return true
		}
	}
	return false
}

// holdApp wants a fixed port besides its own, as for metrics.
func holdApp(args []string) error {
	l, err := net.Listen("tcp", "127.0.0.1:"+args[0])
	if err != nil {
		return err
	}
	defer l.Close()
	return echoApp(nil)
}
