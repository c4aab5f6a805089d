package cli_test

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/fcgi"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/servebench/servebench/internal/record"
)

func loadFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestLoadJSONContract(t *testing.T) {
	t.Parallel()
	server := startLoadServer(t, loadHello)
	p := newLoadProcess(t, "-n", "1001", "-c", "10", "-k", "--json", server.URL).exits(0)
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(p.stdout.Bytes(), &fields); err != nil {
		t.Fatal(err)
	}
	for _, name := range strings.Fields("schema requests ok failed errors status duration_s rps bytes_in latency_ms warnings") {
		if value := string(fields[name]); value == "" || value == "null" {
			t.Errorf("%s is %q", name, value)
		}
	}
	d := p.document()
	if seen := server.requests.Load(); seen != 1001 || d.OK != 1001 || d.Status["200"] != 1001 || d.Schema != 1 || d.Partial {
		t.Errorf("the server saw %d; got %+v", seen, d)
	}
	if d.RPS != 1001/d.DurationS || d.BytesIn < 1001*5 || d.Latency.P50 <= 0 || d.Latency.Max < d.Latency.P99 || p.stderr.Len() > 0 {
		t.Errorf("got %+v\n%s", d, &p.stderr)
	}
}

func TestLoadTakesWrkFlags(t *testing.T) {
	t.Parallel()
	server := startLoadServer(t, loadHello)
	d := loadJSON(t, "-t2", "-c5", "-d", "0.3", "--timeout", "20", "--latency", server.URL)
	if d.Connections != 5 || d.DurationS < 0.25 || d.OK != server.requests.Load() {
		t.Errorf("the server saw %d; got %+v", server.requests.Load(), d)
	}
	plain := newLoadProcess(t, "-n1k", server.URL).exits(0).stdout.String()
	full := newLoadProcess(t, "-n1k", "--latency", server.URL).exits(0).stdout.String()
	if loadWantText(t, plain, "1,000", "p99"); strings.Count(full, "\n") <= strings.Count(plain, "\n") || strings.Contains(full, "\x1b") {
		t.Errorf("--latency gives\n%s\nand without it\n%s", full, plain)
	}
}

func TestLoadSendsWhatItIsTold(t *testing.T) {
	t.Parallel()
	body := loadFile(t, "my body.json", "{\r\n}")
	for _, c := range []struct {
		args []string
		want string
	}{
		{[]string{"-H", "host: a.test", "-H", "A:b"}, "GET /p?q a.test A=[b]"},
		{[]string{"-H", "A: b", "-H", "A: c, d"}, "A=[b c, d]"},
		{[]string{"--path", "/other"}, "GET /other "},
		{[]string{"--body", "x=1"}, `POST /p?q HOST A=[] "x=1"`},
		{[]string{"-m", "delete", "--body", "@" + body}, `DELETE /p?q HOST A=[] "{\r\n}"`},
		{[]string{"--body", "@-"}, `"piped"`},
		{[]string{"-p", body, "-T", "application/json", "-l", "-r", "-q", "-s", "30"}, `POST /p?q HOST A=[] "{\r\n}" application/json`},
		{[]string{"-u", body}, "PUT /p?q"},
		{[]string{"-i"}, "HEAD /p?q"},
		{[]string{"-C", "a=1", "-C", "b=2", "-A", "u:p"}, "a=1; b=2 Basic dTpw"},
	} {
		saw := make(chan string, 1)
		server := startLoadServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			saw <- fmt.Sprintf("%s %s %s A=%s %q %s %s %s", r.Method, r.RequestURI, r.Host, r.Header["A"], body,
				r.Header.Get("Content-Type"), r.Header.Get("Cookie"), r.Header.Get("Authorization"))
		})
		p := newLoadProcess(t, append(c.args, "-n1", server.URL+"/p?q")...)
		p.Stdin = strings.NewReader("piped")
		p.exits(0)
		loadWantText(t, <-saw, strings.Replace(c.want, "HOST", server.Listener.Addr().String(), 1))
	}
}

func TestLoadConnectionReuse(t *testing.T) {
	t.Parallel()
	for flag, want := range map[string]int{"-k": 1, "--no-keepalive": 12, "--keepalive=false": 12, "--requests-per-conn=4": 3} {
		var clients sync.Map
		var connections atomic.Int64
		server := startLoadServer(t, func(_ int64, _ http.ResponseWriter, r *http.Request) {
			// Each connection has its own copy of its local address; its port may be used again.
			if _, known := clients.LoadOrStore(r.Context().Value(http.LocalAddrContextKey), true); !known {
				connections.Add(1)
			}
		})
		if loadJSON(t, "-n12", "-c1", flag, server.URL); connections.Load() != int64(want) {
			t.Errorf("%s used %d connections; want %d", flag, connections.Load(), want)
		}
	}
}

func TestLoadSpeaksEveryLink(t *testing.T) {
	t.Parallel()
	// Socket paths end at about 100 bytes, which t.TempDir can exceed.
	dir, err := os.MkdirTemp("/tmp", "load ")
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(dir)
	describe := func(_ int64, w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s %s %s", r.Proto, r.URL.Path, fcgi.ProcessEnv(r)["COLOUR"])
		if r.TLS != nil {
			fmt.Fprintf(w, "sni=%s.", r.TLS.ServerName)
		}
	}
	serveFastCGI := func(network, address string) string {
		listener := loadListener(t, network, address)
		go func() {
			_ = fcgi.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { describe(0, w, r) }))
		}()
		return listener.Addr().String()
	}
	socket := filepath.Join(dir, "http")
	startLoadServer(t, describe, "unix", socket)
	plain, secure := newLoadServer(t, describe), newLoadServer(t, describe)
	plain.Config.Protocols = new(http.Protocols)
	plain.Config.Protocols.SetHTTP1(true)
	plain.Config.Protocols.SetUnencryptedHTTP2(true)
	plain.Start()
	secure.EnableHTTP2 = true
	secure.StartTLS()
	ca := loadFile(t, "ca.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	byName := strings.NewReplacer("127.0.0.1", "localhost").Replace

	for _, args := range [][]string{
		{"HTTP/1.1 /a", byName(plain.URL) + "/a"},
		{"HTTP/2.0 /a", plain.URL + "/a", "--http2"},
		{"HTTP/1.1 /a", "http+unix://" + socket, "--path", "/a"},
		{"HTTP/1.1 /a", "http://a.test/a", "--unix-socket", socket},
		{"/a red", "fcgi://" + serveFastCGI("tcp", "127.0.0.1:0") + "/a", "--param", "COLOUR=red"},
		{"/a red", "fcgi+unix://" + serveFastCGI("unix", filepath.Join(dir, "fcgi")), "--path", "/a", "--param", "COLOUR=red"},
		{"sni=localhost.", byName(secure.URL), "--insecure", "--http2"},
		{"HTTP/2.0 / sni=example.com.", secure.URL, "--ca-file", ca, "--server-name", "example.com", "--http2"},
	} {
		if d := loadJSON(t, append([]string{"-n20", "-c2", "--timeout=30s", "--expect-body"}, args...)...); d.OK != 20 {
			t.Errorf("%q: got %+v", args, d)
		}
	}
	loadWantText(t, newLoadProcess(t, "-n1", secure.URL).exits(1).stderr.String(), "certificate", "--ca-file")
}

func TestLoadTargets(t *testing.T) {
	t.Parallel()
	server := startLoadServer(t, func(_ int64, w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if saw := fmt.Sprintf("%s %s %s %s", r.Method, r.URL.Path, r.Header["Who"], body); saw != "GET /a [flag] " && saw != "POST /b [own] hi" {
			w.WriteHeader(http.StatusNotFound)
		}
	})
	lines := fmt.Sprintf("\ufeff# list\r\nGET %s/a\r\n\r\nPOST %[1]s/b\r\nwho: own\r\n@%s\r\n\r\nGET %[1]s/gone", server.URL, loadFile(t, "b", "hi"))
	objects := fmt.Sprintf(`{"method":"GET","url":"%s/a"}
		{"method":"POST","url":"%[1]s/b","header":{"Who":["own"]},"body":"aGk="}
		{"method":"GET","url":"%[1]s/gone"}`, server.URL)
	for _, name := range []string{loadFile(t, "targets.txt", lines), "-"} {
		p := newLoadProcess(t, "--targets", name, "-n30", "-H", "Who: flag", "--json")
		p.Stdin = strings.NewReader(objects)
		d := p.exits(0).document()
		if len(d.Targets) != 3 || d.Targets[0].OK != 10 || d.Targets[1].OK != 10 || d.Targets[1].Method != "POST" || d.Targets[2].Status["404"] != 10 {
			t.Errorf("%s: got %+v", name, d.Targets)
		}
	}
}

func TestLoadSavesItsRun(t *testing.T) {
	t.Parallel()
	server, dir := startLoadServer(t, loadHello), filepath.Join(t.TempDir(), "my run")
	args := []string{"-n50", "--out", dir, "--json", "-A", "me:hunter2-one", "-Cid=hunter2-three", strings.Replace(server.URL, "//", "//me:hunter2-two@", 1)}
	printed := newLoadProcess(t, args...).exits(0).stdout.String()
	run, err := record.Load(dir)
	if err != nil || run.Kind != record.KindLoad || run.Partial || run.Load.OK != 50 {
		t.Fatalf("got %+v, %v", run, err)
	}
	for _, name := range []string{"run.json", "report.html"} {
		if text, err := os.ReadFile(filepath.Join(dir, name)); err != nil || strings.Contains(string(text)+printed, "hunter2") {
			t.Errorf("%s is missing (%v), or it or the output shows a password", name, err)
		}
	}
	if newLoadProcess(t, args...).exits(2); server.requests.Load() != 50 {
		t.Error("load was sent for a run that could not be saved")
	}
}

func TestLoadBadInputSendsNothing(t *testing.T) {
	t.Parallel()
	var accepted atomic.Int64
	server := newLoadServer(t, loadHello)
	server.Config.ConnState = func(net.Conn, http.ConnState) { accepted.Add(1) }
	server.Start()
	url, address := server.URL, server.Listener.Addr().String()
	targets := loadFile(t, "t.txt", "GET "+url+"\n\nnonsense\n")
	for _, c := range [][]string{
		{"give a URL"},
		{"one URL", url, url},
		{"no scheme", address},
		{"ftp", "ftp://" + address},
		{"99999", "http://127.0.0.1:99999/"},
		{"three slashes", "http+unix://run/a.sock"},
		{"-H", url, "-H", "no colon"},
		{"-H", url, "-H", "A: b\r\nC: d"},
		{"--duration", url, "-d", "soon"},
		{"-d must be above 0", url, "-d0"},
		{"-c must be above 0", url, "-c0"},
		{"--requests", url, "-n", "-5"},
		{"use -d", url, "-t", "30s"},
		{"--timeout", url, "--timeout", "0"},
		{"-R", url, "-R", "fast"},
		{"ramp", url, "-R", "1..5", "-n5"},
		{"--buckets", url, "--buckets", "[0,4ms,2ms]"},
		{"-m", url, "-m", "GET /"},
		{"--body", url, "--body", "@absent"},
		{"already given", url, "-p", targets, "--body", "x"},
		{"--ca-file", url, "--ca-file", targets},
		{"--expect-status", url, "--expect-status", "20"},
		{"--param", url, "--param", "A=b"},
		{"contradict", url, "-k", "--no-keepalive"},
		{"Lua", url, "-s", "post.lua"},
		{"write --rate=5", url, "-rate=5"},
		{"t.txt:3", "--targets", targets},
		{"absent", "--targets", "absent"},
		{"replaces the URL", url, "--targets", targets},
		{"wrk, ab, vegeta", url, "--driver", "hey"},
		{"wrk cannot hold a rate", url, "--driver", "wrk", "-R5"},
		{"ab cannot check for one status", url, "--driver", "ab", "--expect-status", "201"},
		{"whole seconds", url, "--driver", "wrk", "-d", "1.5s"},
		{"not both", url, "--driver", "wrk", "--generator", "env"},
		{"--generator is empty", url, "--generator", " "},
	} {
		p := newLoadProcess(t, c[1:]...).exits(2)
		if loadWantText(t, p.stderr.String(), c[0]); p.stdout.Len() > 0 || accepted.Load() > 0 {
			t.Fatalf("%q connected to the server, or printed %q", c[1:], &p.stdout)
		}
	}
}
