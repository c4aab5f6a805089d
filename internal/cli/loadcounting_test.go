package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

func loadSleeper(d time.Duration) loadHandler {
	return func(int64, http.ResponseWriter, *http.Request) { time.Sleep(d) }
}

func TestLoadWithNothingListening(t *testing.T) {
	t.Parallel()
	// Unlike a port, the path cannot be taken by another test.
	url := "http+unix:///tmp/" + filepath.Base(filepath.Dir(t.TempDir())) + ".sock"
	for _, args := range [][]string{{url}, {url, "-R10"}} {
		p := newLoadProcess(t, args...).exits(1)
		if loadWantText(t, p.stderr.String(), "Nothing listens"); p.stdout.Len() > 0 {
			t.Errorf("it printed %s", &p.stdout)
		}
	}
	if d := newLoadProcess(t, url, "--json").exits(1).document(); d.RPS != 0 || d.Errors["refused"] == 0 {
		t.Errorf("got %+v", d)
	}
}

func TestLoadAgainstAServerThatNeverAnswers(t *testing.T) {
	t.Parallel()
	server := startLoadServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	p := newLoadProcess(t, server.URL, "-c2", "-d300ms", "--timeout=1s", "--json").exits(1)
	if d := p.document(); d.RPS != 0 || d.Errors["timeout"] != 2 || d.Advice["timeout"] == "" {
		t.Errorf("got %+v", d)
	}
	loadWantText(t, p.stderr.String(), "no request succeeded", "timeout")
}

func TestLoadShowsTimeoutsInTheTail(t *testing.T) {
	t.Parallel()
	server := startLoadServer(t, func(n int64, _ http.ResponseWriter, r *http.Request) {
		if n%100 == 0 {
			<-r.Context().Done()
		}
	})
	if d := loadJSON(t, server.URL, "-n300", "--timeout=2s"); d.Errors["timeout"] != 3 || d.OK != 297 || d.Latency.P999 < 1990 {
		t.Errorf("got %+v", d)
	}
}

func TestLoadWarnsOfStarvedConnections(t *testing.T) {
	t.Parallel()
	var favourite atomic.Value
	server := startLoadServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) {
		if favourite.CompareAndSwap(nil, r.RemoteAddr); favourite.Load() != r.RemoteAddr {
			<-r.Context().Done()
		}
	})
	loadWantText(t, loadJSON(t, server.URL, "-c4", "-d200ms", "--timeout=2s").warning("starved"), "3 of 4 connections")
}

func TestLoadSaysWhenTheRateIsNotReached(t *testing.T) {
	t.Parallel()
	server := startLoadServer(t, loadSleeper(20*time.Millisecond))
	for _, end := range []string{"-d500ms", "-n25"} {
		d := loadJSON(t, server.URL, "-R", "500/s", "-c1", end)
		if loadWantText(t, d.warning("rate-not-reached"), "Asked for 500", "reached"); d.RPS > 50 || d.Rate != 500 {
			t.Errorf("%s: got %+v", end, d)
		}
	}
}

func TestLoadChargesAStallToEveryRequestThatWasDue(t *testing.T) {
	t.Parallel()
	var turn sync.Mutex
	server := startLoadServer(t, func(n int64, _ http.ResponseWriter, _ *http.Request) {
		turn.Lock()
		defer turn.Unlock()
		if n == 5 {
			time.Sleep(time.Second)
		}
	})
	d := loadJSON(t, server.URL, "-R100", "-n100", "-c2", "--timeout=30s", "--buckets", "[0,250ms]")
	if d.Latency.P50 < 400 || d.RawLatency.P50 > d.Latency.P50/2 || d.SendLag == nil {
		t.Errorf("got %+v, and raw %+v", d.Latency, d.RawLatency)
	}
	if len(d.Buckets) != 2 || d.Buckets[0].Count+d.Buckets[1].Count != 100 || d.Buckets[1].Count < 70 {
		t.Errorf("got the buckets %+v", d.Buckets)
	}
	loadWantText(t, newLoadProcess(t, server.URL, "-R100", "-n5").exits(0).stdout.String(), "due", "raw")
}

func TestLoadRamp(t *testing.T) {
	t.Parallel()
	server := startLoadServer(t, loadHello)
	if d := loadJSON(t, server.URL, "-R", "0..200/s", "-d1"); d.RateEnd != 200 || d.OK+d.Unsent < 99 || d.OK+d.Unsent > 101 || d.OK != server.requests.Load() {
		t.Errorf("the server saw %d; got %+v", server.requests.Load(), d)
	}
}

func TestLoadGivesQuickErrorsNoCredit(t *testing.T) {
	t.Parallel()
	server := startLoadServer(t, func(n int64, w http.ResponseWriter, _ *http.Request) {
		if n%2 == 0 {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		time.Sleep(10 * time.Millisecond)
	})
	d := loadJSON(t, server.URL, "-n100")
	if d.OK != 50 || d.Errors["status"] != 50 || d.RPS != 50/d.DurationS || d.Distribution.Percentiles[0].MS < 9.9 || d.warning("failures") == "" {
		t.Errorf("got %+v", d)
	}
	if d := loadJSON(t, server.URL, "-n100", "--expect-status=502"); d.OK != 50 || d.Status["200"] != 50 {
		t.Errorf("expecting 502 gives %+v", d)
	}
}

func TestLoadWarnsOfRedirects(t *testing.T) {
	t.Parallel()
	server := startLoadServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/login", http.StatusFound) })
	loadWantText(t, loadJSON(t, server.URL, "-n10").warning("redirects"), "100%")
	if d := loadJSON(t, server.URL, "-n10", "--expect-status=302"); len(d.Warnings) > 0 {
		t.Errorf("a clean run has the warnings %+v", d.Warnings)
	}
}

func TestLoadAndTheDescriptorLimit(t *testing.T) {
	t.Parallel()
	server := startLoadServer(t, loadHello)
	limited := func(ulimit string) *loadProcess {
		p := newLoadProcess(t, server.URL, "-c200", "-n400", "--timeout=30s", "--json")
		p.Path, p.Args = "/bin/sh", append([]string{"sh", "-c", ulimit + ` && exec "$@"`, "sh"}, p.Args...)
		return p
	}
	if loadWantText(t, limited("ulimit -n 64").exits(2).stderr.String(), "64", "ulimit"); server.requests.Load() > 0 {
		t.Error("load was sent before the refusal")
	}
	if d := limited("ulimit -S -n 64").exits(0).document(); d.OK != 400 {
		t.Errorf("under a soft limit got %+v", d)
	}
}

func TestLoadCtrlC(t *testing.T) {
	t.Parallel()
	onPath := fmt.Sprintf("PATH='%s'", filepath.Dir(tooltest.Servebench(t)))
	for _, source := range []string{"-k", "--driver=wrk", "--generator=" + onPath} {
		server, dir := startLoadServer(t, loadSleeper(time.Millisecond)), t.TempDir()
		p := newLoadProcess(t, server.URL, "-d10m", "-c2", "--timeout=30", "--json", "--out", dir, source)
		p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		p.start()
		loadWaitFor(t, "load", func() bool { return server.requests.Load() > 50 })
		// A terminal signals the whole process group.
		if err := syscall.Kill(-p.Process.Pid, syscall.SIGINT); err != nil {
			t.Fatal(err)
		}
		if d := p.exits(130).document(); !d.Partial || d.OK < 48 || d.Failed > 0 || d.warning("interrupted") == "" {
			t.Errorf("%s: got %+v", source, d)
		}
		if run, err := record.Load(dir); err != nil || !run.Partial {
			t.Errorf("%s saved %+v, %v", source, run, err)
		}
	}
}

func TestLoadDriverSaysWhatItCannotVerify(t *testing.T) {
	t.Parallel()
	tooltest.Need(t, "ab")
	server := startLoadServer(t, loadHello)
	d := loadJSON(t, server.URL, "--driver=ab", "-n200", "-c4")
	if loadWantText(t, d.warning("driver-unverified"), "bodies"); d.Engine != "ab" || d.OK != 200 || d.Generators[0].CPUPerRequest <= 0 {
		t.Errorf("got %+v", d)
	}
}

func TestLoadLeavesNoProcessWhenKilled(t *testing.T) {
	t.Parallel()
	onPath := fmt.Sprintf("PATH='%s'", filepath.Dir(tooltest.Servebench(t)))
	for _, source := range []string{"--driver=wrk", "--driver=ab", "--driver=vegeta", "--generator=" + onPath} {
		server, temporary := startLoadServer(t, loadSleeper(10*time.Millisecond)), t.TempDir()
		p := newLoadProcess(t, server.URL, "-d100s", "-c2", source)
		p.Env = append(os.Environ(), "TMPDIR="+temporary)
		p.start()
		loadWaitFor(t, "load", func() bool { return server.requests.Load() > 2 })
		children := host.Descendants(p.Process.Pid)
		if err := p.Process.Kill(); err != nil || len(children) == 0 {
			t.Fatalf("%s has the children %v: %v", source, children, err)
		}
		p.exits(-1)
		for _, child := range children {
			loadWaitFor(t, source+" to end", func() bool { return loadProcessEnded(child.PID) })
		}
		if left, _ := os.ReadDir(temporary); len(left) > 0 {
			t.Errorf("%s left %v", source, left)
		}
	}
}

// loadProcessEnded counts a zombie as ended, since a container may have nothing that reaps orphans.
func loadProcessEnded(pid int) bool {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	if err != nil {
		stat, _ = exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
		return syscall.Kill(pid, 0) != nil || strings.HasPrefix(string(stat), "Z")
	}
	return strings.Contains(string(stat), ") Z ")
}

func TestLoadReportsNothingWhenAGeneratorIsLost(t *testing.T) {
	t.Parallel()
	server := startLoadServer(t, loadSleeper(10*time.Millisecond))
	prefix := fmt.Sprintf("PATH='%s'", filepath.Dir(tooltest.Servebench(t)))
	p := newLoadProcess(t, server.URL, "-d100s", "--generator", prefix, "--generator", prefix).start()
	loadWaitFor(t, "load", func() bool { return server.requests.Load() > 20 })
	if err := syscall.Kill(host.Descendants(p.Process.Pid)[0].PID, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	if loadWantText(t, p.exits(1).stderr.String(), prefix, "was lost"); p.stdout.Len() > 0 {
		t.Errorf("it printed %s", &p.stdout)
	}
}

func TestLoadDriverInARace(t *testing.T) {
	long(t)
	t.Parallel()
	tooltest.Need(t, "wrk")
	server := startLoadServer(t, loadSleeper(5*time.Millisecond))
	run := newLoadProcess(t, "--url", server.URL, "--driver=wrk", "-c4", "--budget=1s", "--warmup=100ms").compare()
	if c := run.Groups[0].Contenders[0]; run.Host.Engine != "wrk" || c.Status != record.StatusOK || c.RPS <= 0 || c.RPS > 4/0.005 {
		t.Errorf("%s got %v a second from 4 connections at 5 ms each: %s %s", run.Host.Engine, c.RPS, c.Status, c.Reason)
	}
}
