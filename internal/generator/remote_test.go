package generator

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools/tooltest"
	"github.com/servebench/servebench/load"
)

// fleet is real agents on this machine, whose processes a test can disturb.
type fleet struct {
	Source
	prefixes []string
	pids     []int
}

func startFleet(t *testing.T, n int) *fleet {
	t.Helper()
	binary, dir := tooltest.Servebench(t), t.TempDir()
	out, err := exec.Command(binary, "--version").Output()
	if err != nil {
		t.Fatal(err)
	}
	f := &fleet{}
	for i := range n {
		// It prints a banner first, as a login script might.
		f.prefixes = append(f.prefixes, fmt.Sprintf(`PATH='%s':"$PATH" sh -c 'echo $$ >"$0"; printf Welcome; exec "$@"' '%s/%d'`, filepath.Dir(binary), dir, i))
	}
	if f.Source, err = Remote(t.Context(), f.prefixes, strings.Fields(string(out))[2]); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	for i := range n {
		text, _ := os.ReadFile(filepath.Join(dir, strconv.Itoa(i)))
		pid, err := strconv.Atoi(strings.TrimSpace(string(text)))
		if err != nil {
			t.Fatal(err)
		}
		f.pids = append(f.pids, pid)
	}
	return f
}

func (f *fleet) connect(t *testing.T, config load.Config) Generator {
	t.Helper()
	g, err := f.Open(t.Context(), config)
	if err == nil {
		err = g.Connect(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return g
}

func (f *fleet) signal(t *testing.T, i int, signal syscall.Signal) {
	if err := syscall.Kill(f.pids[i], signal); err != nil {
		t.Error(err)
	}
}

// mustRun puts up with a stall, which a busy test machine can cause by itself.
func mustRun(t *testing.T, g Generator, burst load.Burst) *Result {
	t.Helper()
	r, err := g.Run(t.Context(), burst)
	if r == nil || err != nil && !errors.Is(err, ErrStalled) {
		t.Fatal(err)
	}
	return r
}

func TestAgentsShareTheWorkExactly(t *testing.T) {
	t.Parallel()
	f := startFleet(t, 2)
	for _, c := range []struct {
		burst        load.Burst
		want, agents int64
	}{
		{load.Burst{Requests: 1001}, 1001, 2},
		{load.Burst{Requests: 1}, 1, 1},
		{load.Burst{Requests: 7, Connections: 1}, 7, 1},
		{load.Burst{Requests: 50, Rate: 500}, 50, 2},
	} {
		server := serveCounted(t, func(int64, http.ResponseWriter, *http.Request) {})
		g := f.connect(t, configFor(server.URL))
		r := mustRun(t, g, c.burst)
		if r.OK != c.want || server.requests.Load() != c.want || r.Latency.Count() != c.want || int64(len(r.Generators)) != c.agents {
			t.Errorf("%+v: the server saw %d; got %+v", c.burst, server.requests.Load(), r)
		}
		if c.burst.Rate > 0 && r.RPS() > 1.05*c.burst.Rate {
			t.Errorf("a rate of %v became %v", c.burst.Rate, r.RPS())
		}
		if err := g.Close(); err != nil {
			t.Error(err)
		}
	}
}

func TestAgentsReportSecondsAndWhatRanWhenCancelled(t *testing.T) {
	t.Parallel()
	server := serveCounted(t, slowHello)
	g := startFleet(t, 2).connect(t, configFor(server.URL))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	first := make(chan load.Second, 100)
	r, err := g.Run(ctx, load.Burst{Duration: time.Minute, Series: true, OnSecond: func(s load.Second) {
		first <- s
		cancel()
	}})
	if !errors.Is(err, context.Canceled) || r.OK == 0 || r.OK > server.requests.Load() || len(r.Generators) != 2 {
		t.Fatalf("got %+v, %v", r, err)
	}
	if second := <-first; second.Start != 0 || second.OK > r.Series[0].OK || second.Latency.Count() != second.OK {
		t.Errorf("the first second was %+v, and in the series %+v", second, r.Series[0])
	}
}

func TestLostAgentIsNamedAndItsConnectionsMove(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "terminated": syscall.SIGTERM, "stalled": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, 2)
			var clients sync.Map
			server := serveCounted(t, func(n int64, w http.ResponseWriter, r *http.Request) {
				if clients.Store(r.RemoteAddr, n); n == 10 {
					f.signal(t, 1, signal)
				}
				slowHello(n, w, r)
			})
			g := f.connect(t, configFor(server.URL))
			r, err := g.Run(t.Context(), load.Burst{Duration: time.Minute})
			if lost, ok := errors.AsType[*LostError](err); r != nil || !ok || lost.Generator != f.prefixes[1] || errors.Is(err, ErrNoGenerators) {
				t.Fatalf("got %+v, %v", r, err)
			}

			r = mustRun(t, g, load.Burst{Requests: 30})
			connections := 0
			clients.Range(func(_, last any) bool {
				if last.(int64) > server.requests.Load()-28 {
					connections++
				}
				return true
			})
			if r.OK != 30 || len(r.Generators) != 1 || connections < 3 {
				t.Errorf("after the loss %d connections gave %+v", connections, r)
			}

			f.signal(t, 0, syscall.SIGKILL)
			for range 2 {
				if _, err := g.Run(t.Context(), load.Burst{Duration: time.Minute}); !errors.Is(err, ErrNoGenerators) {
					t.Errorf("with no agent left got %v", err)
				}
			}
		})
	}
}

func TestPausedAgentSpoilsOnlyItsSlice(t *testing.T) {
	t.Parallel()
	f := startFleet(t, 1)
	server := serveCounted(t, func(n int64, _ http.ResponseWriter, _ *http.Request) {
		if n == 2 {
			f.signal(t, 0, syscall.SIGSTOP)
			time.Sleep(time.Second)
			f.signal(t, 0, syscall.SIGCONT)
		}
	})
	g := f.connect(t, configFor(server.URL))
	_, err := g.Run(t.Context(), load.Burst{Requests: 10})
	if lost, ok := errors.AsType[*LostError](err); !ok || !errors.Is(err, ErrStalled) || lost.Generator != f.prefixes[0] {
		t.Fatalf("got %v", err)
	}
	if r := mustRun(t, g, load.Burst{Requests: 10}); r.OK != 10 {
		t.Errorf("after the pause got %+v", r)
	}
}

func TestStallIsJudgedAgainstTheBurst(t *testing.T) {
	team := &team{source: &remote{}, members: []*link{{}}}
	for _, r := range []reply{{Pause: time.Second}, {Late: time.Second}} {
		short, long := team.findStall([]reply{r}, 2*time.Second), team.findStall([]reply{r}, time.Minute)
		if !errors.Is(short, ErrStalled) || long != nil {
			t.Errorf("%+v: in 2 s it gives %v, and in a minute %v", r, short, long)
		}
	}
}

func TestAgentStopsWhenItsInputCloses(t *testing.T) {
	t.Parallel()
	f := startFleet(t, 1)
	s := f.Source.(*remote).links[0].session
	server := serveCounted(t, func(n int64, w http.ResponseWriter, r *http.Request) {
		if slowHello(n, w, r); n == 10 {
			s.in.Close()
		}
	})
	if _, err := f.connect(t, configFor(server.URL)).Run(t.Context(), load.Burst{Duration: time.Minute}); !errors.Is(err, ErrNoGenerators) {
		t.Errorf("got %v", err)
	}
	if <-s.exited; !s.cmd.ProcessState.Success() {
		t.Errorf("the agent did not leave by itself: %v", s.cmd.ProcessState)
	}
}

func TestAgentThatCannotServeIsNamed(t *testing.T) {
	t.Parallel()
	onPath := fmt.Sprintf("PATH='%s'", filepath.Dir(tooltest.Servebench(t)))
	farSide := func(uname string) string {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "uname"), []byte("#!/bin/sh\necho "+uname+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		return fmt.Sprintf("XDG_CACHE_HOME='%s' PATH='%[1]s':/usr/bin:/bin", dir)
	}
	for prefix, want := range map[string]string{
		onPath: "and this is v0.0.1",
		`sh -c 'echo "servebench-agent {\"protocol\":99,\"version\":\"v0.0.1\"}"; cat'`: "protocol 99",
		`sh -c 'echo "ssh: no route to host" >&2; exit 255'`:                            "no route to host",
		"true":                "passes standard input on",
		"no-such-command":     "no-such-command",
		farSide("Plan9 mips"): "not plan9/mips",
	} {
		_, err := Remote(t.Context(), []string{prefix}, "v0.0.1")
		if err == nil || !strings.Contains(strings.TrimPrefix(err.Error(), "generator '"+prefix+"': "), want) || !strings.Contains(err.Error(), prefix) {
			t.Errorf("%s: got %v; want %q", prefix, err, want)
		}
	}
}

func TestAgentsShareWholeHTTP2Connections(t *testing.T) {
	for inFlight, want := range map[int][]int{3: {3}, 10: {10}, 30: {20, 10}, 35: {20, 15}} {
		var got []int
		for _, part := range split(load.Burst{}, inFlight, 10, 2) {
			got = append(got, part.Connections)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%d in flight, 10 to a connection, are shared as %v, want %v", inFlight, got, want)
		}
	}
}

func TestSplitLosesNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 2000 {
		connections := 1 + random.IntN(20)
		agents := 1 + random.IntN(min(connections, 5))
		burst := load.Burst{Requests: random.Int64N(12), Connections: random.IntN(25), Rate: random.Float64() * 1000}
		var sum load.Burst
		for i, part := range split(burst, connections, 1, agents) {
			if part.Connections < 1 || part.Connections > share(connections, agents, i) || (part.Requests == 0) != (burst.Requests == 0) {
				t.Fatalf("%+v over %d agents with %d connections has the part %+v", burst, agents, connections, part)
			}
			sum.Requests, sum.Connections, sum.Rate = sum.Requests+part.Requests, sum.Connections+part.Connections, sum.Rate+part.Rate
		}
		want := connections
		if burst.Connections > 0 {
			want = min(want, burst.Connections)
		}
		if sum.Requests != burst.Requests || math.Abs(sum.Rate-burst.Rate) > 1e-9 || burst.Requests == 0 && sum.Connections != want {
			t.Fatalf("%+v over %d agents with %d connections adds up to %+v", burst, agents, connections, sum)
		}
	}
}

func TestMergePoolsLatenciesAndSpansLateStarts(t *testing.T) {
	result := func(n int64, latency time.Duration) *load.Result {
		r := &load.Result{OK: n, Duration: time.Second, Latency: load.NewHistogram()}
		r.Latency.RecordN(latency, n)
		return r
	}
	team := &team{members: []*link{{name: "a"}, {name: "b"}}}
	r := team.merge([]reply{{Result: result(900, time.Millisecond)}, {Result: result(100, time.Second), Late: time.Second / 4}})
	if p50, p99 := r.Latency.Quantile(0.5), r.Latency.Quantile(0.99); r.RPS() != 800 || p50 > 2*time.Millisecond || p99 < 990*time.Millisecond {
		t.Errorf("got %v a second, p50 %v and p99 %v", r.RPS(), p50, p99)
	}
}

func TestRequestConfigAddresses(t *testing.T) {
	for _, c := range []struct{ base, path, url, socket string }{
		{"http://[::1]:80", "/a?b=%2F", "http://[::1]:80/a?b=%2F", ""},
		{"fcgi://h", "/x", "fcgi://h:9000/x", ""},
		{"https://h/old?x", "new", "https://h/new", ""},
		{"https://h/old?x", "", "https://h/old?x", ""},
		{"fcgi+unix:///run/a b%.sock", "/x", "fcgi+unix:///run/a%20b%25.sock", "/run/a b%.sock"},
		{"http+unix:///run/a.sock", "", "http://localhost/", "/run/a.sock"},
	} {
		config, err := RequestConfig(study.Request{Path: c.path}, c.base)
		if err != nil || config.Validate() != nil || config.Targets[0].URL != c.url || config.UnixSocket != c.socket {
			t.Errorf("%s with %q: got %+v, %v", c.base, c.path, config, err)
		}
	}
}
