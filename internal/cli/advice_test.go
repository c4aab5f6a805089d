package cli_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/tools/tooltest"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/internal/warning/warningtest"
)

// outcome is what a command says with --json, whatever its exit code.
type outcome struct {
	Warnings []record.Warning
	Groups   []struct{ Contenders []struct{ Reason string } }
	OK       int64
	Advice   map[string]string
	stderr   string
}

func (d studyDesk) outcome(args ...string) (o outcome) {
	d.t.Helper()
	var errs strings.Builder
	cmd := exec.Command(tooltest.Servebench(d.t), append(slices.Clone(args), "--json")...)
	cmd.Dir, cmd.Stderr = d.dir, &errs
	out, _ := cmd.Output()
	if o.stderr = errs.String(); len(out) > 0 && json.Unmarshal(out, &o) != nil {
		d.t.Fatalf("%q printed %.500s", args, out)
	}
	return o
}

// trouble is all that was said of failures, and empty after a run that had none.
func (o outcome) trouble() (text string) {
	for _, advice := range o.Advice {
		text += advice
	}
	for _, g := range o.Groups {
		for _, c := range g.Contenders {
			text += c.Reason
		}
	}
	if o.OK == 0 && len(o.Groups) == 0 {
		text += "nothing ran: " + o.stderr
	}
	return text
}

// quickly is a comparison that only shows whether its contenders count.
func quickly(args ...string) []string {
	return append([]string{"compare", "--budget", "200ms", "--warmup", "20ms", "--no-latency", "-c", "2"}, args...)
}

func TestAStatusGoesWhenItsAdviceIsFollowed(t *testing.T) {
	t.Parallel()
	header := func(name string) func(*http.Request) bool {
		return func(r *http.Request) bool { return r.Header.Get(name) == "a/b" }
	}
	host := func(r *http.Request) bool { return r.Host == "shop.test" }
	path := func(r *http.Request) bool { return r.URL.Path == "/b" }
	body := func(r *http.Request) bool { return r.ContentLength == 2 }
	for _, c := range []struct {
		status  int
		says    string
		follow  []string
		accepts func(*http.Request) bool
	}{
		{400, "Host: NAME", []string{"-H", "Host: shop.test"}, host},
		{401, "credentials", []string{"-H", "Authorization: a/b"}, header("Authorization")},
		{403, "CSRF token", []string{"-H", "X-CSRF-Token: a/b"}, header("X-CSRF-Token")},
		{404, "no such page", []string{"--path", "/b"}, path},
		{405, "another method", []string{"-m", "PUT"}, func(r *http.Request) bool { return r.Method == "PUT" }},
		{406, "Accept:", []string{"-H", "Accept: a/b"}, header("Accept")},
		{409, "can be repeated", []string{"--path", "/b"}, path},
		{413, "smaller", []string{"--body", "ok"}, body},
		{415, "Content-Type:", []string{"-H", "Content-Type: a/b"}, header("Content-Type")},
		{418, "--expect-status 418", []string{"--expect-status", "418"}, func(*http.Request) bool { return false }},
		{422, "invalid", []string{"--body", "ok"}, body},
	} {
		server := startLoadServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
			if !c.accepts(r) {
				w.WriteHeader(c.status)
			}
		})
		for _, command := range [][]string{{"load", "-n4", server.URL}, quickly("--url", server.URL)} {
			d := studyDesk{t, t.TempDir()}
			wantText(t, d.outcome(command...).trouble(), c.says, c.follow[0])
			if after := d.outcome(slices.Concat(command, c.follow)...).trouble(); after != "" {
				t.Errorf("%d in %s, with %q: %s", c.status, command[0], c.follow, after)
			}
		}
	}
}

// narrow serves one request at a time, and refuses the others.
func narrow(status int) loadHandler {
	var turn sync.Mutex
	return func(_ int64, w http.ResponseWriter, _ *http.Request) {
		if !turn.TryLock() {
			w.WriteHeader(status)
			return
		}
		defer turn.Unlock()
		time.Sleep(20 * time.Millisecond)
	}
}

func TestAFailureGoesWhenItsAdviceIsFollowed(t *testing.T) {
	long(t)
	t.Parallel()
	serve := func(h loadHandler) string { return startLoadServer(t, h).URL }
	secure := newLoadServer(t, loadHello)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	var tokens atomic.Int64
	limited := serve(func(_ int64, w http.ResponseWriter, _ *http.Request) {
		// A token comes every 100 ms, and three can be saved up.
		now := time.Now().UnixMilli() / 100
		if next := max(tokens.Load(), now-3) + 1; next > now {
			w.WriteHeader(http.StatusTooManyRequests)
		} else {
			tokens.Store(next)
		}
	})
	moved := serve(func(_ int64, w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/b" {
			http.Redirect(w, r, "/b?ticket=4711", http.StatusFound)
		}
	})
	slow := serve(loadSleeper(300 * time.Millisecond))
	fpm := fmt.Sprintf(`ADDR={addr} '%s' -n -F -R -p {dir} -y "$PWD/fpm.conf"`, tooltest.Need(t, "php-fpm"))
	d := studyDesk{t, t.TempDir()}
	d.write("ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	d.write("fpm.conf", "error_log = fpm.log\n[www]\nlisten = ${ADDR}\npm = static\npm.max_children = 4\n")
	d.write("index.php", "hello")
	for _, c := range []struct {
		command []string
		says    string
		follow  []string
	}{
		{[]string{"load", "-n10", "-c1", limited}, "rate limit", []string{"-R", "5"}},
		{[]string{"load", "-n8", serve(narrow(502))}, "A proxy got no valid answer", []string{"-c", "1"}},
		{[]string{"load", "-n8", serve(narrow(503))}, "sheds load", []string{"-c", "1"}},
		{[]string{"load", "-n8", serve(narrow(504))}, "gave up waiting", []string{"-c", "1"}},
		{[]string{"load", "-n2", "--expect-status=200", moved}, "redirects to /b,", []string{"--path", "/b"}},
		{[]string{"load", "-n2", secure.URL}, "private certificate", []string{"--ca-file", "ca.pem"}},
		{[]string{"load", "-n2", secure.URL}, "private certificate", []string{"--insecure"}},
		{[]string{"load", "-n2", "--timeout=50ms", slow}, "raise the timeout", []string{"--timeout", "30s"}},
		{quickly("--url", slow, "--timeout=50ms"), "slow to answer", []string{"--timeout", "30s"}},
		{quickly("--app", "sleep 0.3; "+helloApp, "--via=direct", "--start-timeout=100ms"), "only slow", []string{"--start-timeout", "1m"}},
		{quickly("--app", pythonApp(t, "starting"), "--via=direct"), "still starting", []string{"--ready", "/"}},
		{quickly("--app", pythonApp(t, "by-via"), "--via=direct,nginx-http"), "answers differently", []string{"--expect-body", "Hello"}},
		{quickly("--app", fpm, "--speaks=fcgi", "--param", "SCRIPT_FILENAME=/no/such.php"), "found no script", []string{"--param", "SCRIPT_FILENAME=" + filepath.Join(d.dir, "index.php")}},
	} {
		wantText(t, d.outcome(c.command...).trouble(), c.says, c.follow[0])
		time.Sleep(100 * time.Millisecond) // for the next token
		if after := d.outcome(slices.Concat(c.command, c.follow)...).trouble(); after != "" {
			t.Errorf("%q, with %q: %s", c.command, c.follow, after)
		}
	}
}

func TestAStartSucceedsWhenItsAdviceIsFollowed(t *testing.T) {
	long(t)
	t.Parallel()
	d, running := studyDesk{t, t.TempDir()}, startLoadServer(t, loadHello).URL
	deaf := "LISTEN=http+unix://{dir}/elsewhere " + helloApp
	for _, c := range []struct {
		command []string
		says    string
		advised []string
	}{
		{quickly("--app", deaf, "--via=direct", "--start-timeout=2s"), "{port}", quickly("--app", "LISTEN=http://127.0.0.1:{port} "+helloApp, "--via=direct")},
		{quickly("--app", "true", "--via=direct"), "use --url", quickly("--url", running)},
		{quickly("--url", "http+unix:///no/such.sock"), "with --app", quickly("--app", helloApp, "--via=direct")},
		{quickly("--url", running, "--kernel=tuned"), "leave one of them out", quickly("--url", running, "--kernel=host")},
	} {
		wantText(t, d.outcome(c.command...).trouble(), c.says)
		if after := d.outcome(c.advised...).trouble(); after != "" {
			t.Errorf("%q: %s", c.advised, after)
		}
	}
}

func TestAWarningGoesWhenItsAdviceIsFollowed(t *testing.T) {
	long(t)
	t.Parallel()
	serve := func(h loadHandler) string { return startLoadServer(t, h).URL }
	plain, slow := serve(loadHello), serve(loadSleeper(100*time.Millisecond))
	moved := serve(func(_ int64, w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/b" {
			http.Redirect(w, r, "/b", http.StatusFound)
		}
	})
	counting := serve(func(n int64, w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "Hello ", n*7919%1000) })
	closing := serve(func(_ int64, w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := w.(http.Hijacker).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
		_, _ = conn.Read(make([]byte, 1))
	})
	stalling := serve(func(n int64, _ http.ResponseWriter, _ *http.Request) {
		if n%300 == 5 {
			time.Sleep(500 * time.Millisecond)
		}
	})
	var served sync.Map
	favouring := serve(func(_ int64, _ http.ResponseWriter, r *http.Request) {
		// Of the connections that ask for one path, only the first is answered.
		if first, _ := served.LoadOrStore(r.URL.Path, r.RemoteAddr); first != r.RemoteAddr {
			<-r.Context().Done()
		}
	})
	d := studyDesk{t, t.TempDir()}
	d.write("targets", "GET "+plain+"/a\nGET "+plain+"/b\n")
	for name, text := range map[string]string{"get": "requests: {body: x}", "lower": "requests: {method: post}", "post": "requests: {body: x, method: POST}"} {
		d.write(name+".yaml", "apps: {url: '"+plain+"'}\n"+text)
	}
	for pool := range 2 {
		d.write(fmt.Sprint("pool", pool, ".yaml"), fmt.Sprintf("apps: {command: '%s'}\nvias: {kind: nginx-http, pool: %d}", helloApp, 8*pool))
	}
	d.write("streams.yaml", "apps: {url: '"+plain+"'}\nvias: {kind: nginx-http, http2: true, workers: 2}\nrequests: {streams: 2}")
	for _, name := range []string{"old", "new"} {
		d.run(0, quickly("--url", plain, "--out", name)...)
	}
	line := strings.Fields
	soak := []string{"soak", "-d", "200ms", "--warmup", "20ms", "--app", helloApp}
	for _, c := range []struct {
		warning warning.Warning
		// The second command follows the advice, with the flag or the setting that it names.
		command, advised []string
		names            string
	}{
		{warning.PathTwice, line("load -n2 --path /a --path /b " + plain), line("load -n2 --targets targets"), "--targets"},
		{warning.Redirects, line("load -n2 " + moved), line("load -n2 --expect-status 302 " + moved), "to /b, which are not followed. Use the final URL, or give --expect-status"},
		{warning.Resent, line("load -n40 -c1 " + closing), line("load -n40 -c1 --no-keepalive " + closing), "--no-keepalive"},
		{warning.NeverAnswered, line("load -d100ms --timeout 2s -c2 " + favouring + "/a"), line("load -d100ms -c1 " + favouring + "/b"), "lower -c"},
		{warning.RateUnsent, line("load -d2s -R40 -c1 " + slow), line("load -d4s -R5 -c1 " + slow), "Lower -R"},
		{warning.RateWaited, line("load -n10 -R40 -c1 " + slow), line("load -n200 -R40 -c40 " + slow), "raise -c"},
		{warning.RateFailed, line("load -d1s -R200 " + serve(narrow(503))), line("load -d4s -R2 " + serve(narrow(503))), "lower -R"},
		{warning.Queued, line("load -n300 -R100 -c1 " + stalling), line("load -n300 -R100 -c200 " + stalling), "raise -c"},
		{warning.DriverUnverified, line("load -n2 -c1 --driver ab " + plain), line("load -n2 -c1 " + plain), "Leave out --driver"},
		{warning.Redirect, quickly("--url", moved), quickly("--url", moved, "--path", "/b"), "to /b, and the redirect is what was measured. Give the final --path"},
		{warning.BodyChanges, quickly("--url", counting), quickly("--url", counting, "--expect-body", "Hello"), "--expect-body"},
		{warning.NoReboot, quickly("--url", plain), quickly("--app", helloApp, "--via", "direct"), "--app"},
		{warning.BodyWithGET, quickly("get.yaml"), quickly("post.yaml"), "Give its method"},
		{warning.LowerCaseMethod, quickly("lower.yaml"), quickly("post.yaml"), "capitals"},
		{warning.NotInterleaved, line("diff old new"), quickly("--app", helloApp, "--app", helloApp, "--via", "direct"), "--app OLD --app NEW"},
		{warning.ParamsUnsent, quickly("--app", helloApp, "--param", "A=b"), quickly("--app", helloApp, "--param", "A=b", "--speaks", "fcgi"), "--speaks fcgi"},
		{warning.NoUpstreamKeepalive, quickly("pool0.yaml"), quickly("pool1.yaml"), "upstream pool"},
		{warning.Collision, quickly("--app", "flock -n lock "+helloApp), quickly("--app", "flock -n {dir}/lock "+helloApp), "{dir}"},
		{warning.FewConnections, quickly("streams.yaml", "-c", "1"), quickly("streams.yaml", "-c", "8"), "Raise -c"},
		{warning.FirstGroup, append(slices.Clone(soak), "-c", "1,2"), append(slices.Clone(soak), "-c", "2"), "-c"},
		{warning.FirstContender, append(slices.Clone(soak), "--via", "direct,nginx-http"), append(slices.Clone(soak), "--via", "nginx-http"), "--via"},
	} {
		before, after := d.outcome(c.command...), d.outcome(c.advised...)
		given := func(w record.Warning) bool {
			return warningtest.Is(w, c.warning) && strings.Contains(w.Message, c.names)
		}
		if !slices.ContainsFunc(before.Warnings, given) {
			t.Errorf("%q gave %+v: %s", c.command, before.Warnings, before.trouble())
		}
		if slices.ContainsFunc(after.Warnings, func(w record.Warning) bool { return w.Code == c.warning.Code }) || after.trouble() != "" {
			t.Errorf("%q gave %+v: %s", c.advised, after.Warnings, after.trouble())
		}
	}
}

func TestSendLagGoesWithAGeneratorThatIsNotHeldUp(t *testing.T) {
	long(t)
	t.Parallel()
	lags := func(flags ...string) bool {
		var asked atomic.Bool
		// Replies this slow make any lag of the machine's own too small to mention.
		server := startLoadServer(t, func(int64, http.ResponseWriter, *http.Request) { asked.Store(true); time.Sleep(2 * time.Second) })
		p := newLoadProcess(t, append(flags, "-R10", "-d4s", "-c50", "--timeout=30s", "--json", server.URL)...).start()
		loadWaitFor(t, "a request", asked.Load)
		_ = p.Process.Signal(syscall.SIGSTOP)
		time.Sleep(2 * time.Second)
		_ = p.Process.Signal(syscall.SIGCONT)
		return strings.Contains(p.exits(0).document().warning(warning.SendLag.Code), "--generator")
	}
	if before, after := lags(), lags("--generator", "env PATH='"+filepath.Dir(tooltest.Servebench(t))+":/usr/bin:/bin'"); !before || after {
		t.Errorf("warned of send lag: %v, and with a generator: %v", before, after)
	}
}
