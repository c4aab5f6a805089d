package process

import (
	"compress/gzip"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/fcgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/netutil"

	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/topology/endpoint"
	"github.com/servebench/servebench/load"
)

// eachVia runs a test on the vias that take a setting (or all), and on both nginx versions.
func eachVia(t *testing.T, setting string, test func(t *testing.T, s *Runner, kind string)) {
	t.Parallel()
	usual := openRunner(t, Options{})
	current := openRunner(t, Options{Programs: map[string]string{"nginx": "nginx-current"}})
	for _, kind := range study.ViaKinds() {
		via := study.Via{Kind: kind}
		// The test's app does not speak uwsgi, and the other needs a config.
		if setting != "" && !via.Takes(setting) || via.Link() == endpoint.UWSGI || kind == study.OwnConf {
			continue
		}
		t.Run(kind, func(t *testing.T) { test(t, usual, kind) })
		if strings.HasPrefix(kind, "nginx") {
			t.Run(kind+"-current", func(t *testing.T) { test(t, current, kind) })
		}
	}
}

func TestEveryViaDeliversTheRequest(t *testing.T) {
	eachVia(t, "", func(t *testing.T, s *Runner, kind string) {
		c := over(echo(), kind)
		in := start(t, s, c)
		body := strings.Repeat("0123456789", 150_000)
		reply, err := request(t.Context(), in, "POST", "/a%20b/c?d=e", body, "Host", "a.test:81", "Authorization", "secret",
			"X-Forwarded-For", "forged", "X-Forwarded-Proto", "forged", "X-Forwarded-Host", "forged", "Forwarded", "forged", "Proxy", "forged")
		must(t, err)
		got := decode(t, reply)
		if kind != study.Direct && (strings.Contains(fmt.Sprint(got.Header), "forged") || got.Header.Get("X-Forwarded-For") != "127.0.0.1") {
			t.Errorf("the app was told %v", got.Header)
		}
		if got.Method != "POST" || got.URI != "/a%20b/c?d=e" || got.Host != "a.test:81" || got.Header.Get("Authorization") != "secret" || got.Body != body {
			t.Errorf("the app saw %s %s, Host %s, %v and %d bytes", got.Method, got.URI, got.Host, got.Header, len(got.Body))
		}
		usage, path := in.Usage(runner.Footprint), c.Tiers
		if len(usage) != len(path) {
			t.Fatalf("tiers %+v, path %v", usage, path)
		}
		for i, tier := range usage {
			if tier.Name != path[i].Name || runtime.GOOS == "linux" && (tier.CPU <= 0 || tier.Memory < 1<<20 || tier.PeakMemory < tier.Memory || tier.Descriptors < 4 || tier.Threads < 1) {
				t.Errorf("tier %+v, hop %v", tier, path[i])
			}
		}
		for _, tool := range c.Tools {
			if in.Info().Versions[tool] == "" {
				t.Errorf("versions %v lack %s", in.Info().Versions, tool)
			}
		}
		if notes := in.Logs().Warnings; len(notes) > 0 {
			t.Errorf("a clean run has notes: %v", notes)
		}
		running := pids(in)
		in.Stop()
		if slices.ContainsFunc(running, alive) || in.Err() != nil {
			t.Errorf("after Stop: some of %v live, or the error is %v", running, in.Err())
		}
	})
}

func TestUpstreamConnectionsAreCounted(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the trials of every proxy")
	}
	eachVia(t, "pool", func(t *testing.T, s *Runner, kind string) {
		const requests = 30
		for pool, want := range map[int][2]int64{8: {1, 3}, 0: {requests, requests}} {
			in := start(t, s, over(hello, kind, study.Settings{Pool: &pool, Workers: 1}))
			count := in.WatchUpstream()
			g, err := load.New(load.Config{Targets: []load.Target{{URL: in.Info().URL}}, Connections: 1, Timeout: time.Minute, CAPEM: in.Info().CAPEM})
			must(t, err)
			_, err = g.Run(t.Context(), load.Burst{Requests: requests})
			must(t, errors.Join(err, g.Close()))
			if opened, ok := count(); ok && (opened < want[0] || opened > want[1]) || !ok && runtime.GOOS == "linux" {
				t.Errorf("pool %d: opened %d (%v), want %v", pool, opened, ok, want)
			}
		}
	})
}

func TestNoPoolKeepsNoConnectionToAnAppThatWouldLetIt(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the trials of every proxy")
	}
	eachVia(t, "pool", func(t *testing.T, s *Runner, kind string) {
		if (study.Via{Kind: kind}).Link() != endpoint.HTTP {
			return
		}
		var reused atomic.Int64
		app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			conn, buffered, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n")
			if _, err := buffered.ReadByte(); err == nil {
				reused.Add(1)
			}
		}))
		in := start(t, s, over(study.App{URL: app.URL}, kind, study.Settings{Pool: new(0), Workers: 1}))
		defer app.Close()
		defer in.Stop()
		for range 5 {
			get(t, in, "/")
		}
		if reused.Load() > 0 {
			t.Errorf("%d connections were used again", reused.Load())
		}
	})
}

func TestEveryViaEndsTLSAndSpeaksHTTP2(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the trials of every proxy")
	}
	eachVia(t, "tls", func(t *testing.T, s *Runner, kind string) {
		for _, settings := range []study.Settings{{TLS: true}, {HTTP2: true}, {TLS: true, HTTP2: true}} {
			in := start(t, s, over(hello, kind, settings))
			config := load.Config{Targets: []load.Target{{URL: in.Info().URL}}, CAPEM: in.Info().CAPEM, HTTP2: true, Timeout: time.Minute}
			if _, err := load.Fetch(t.Context(), config); settings.TLS && (err == nil) != settings.HTTP2 {
				t.Errorf("%v, asked for HTTP/2: %v", settings.Values(), err)
			}
			config.HTTP2, config.Connections, config.Streams = settings.HTTP2, 8, 4
			g, err := load.New(config)
			must(t, err)
			if r, err := g.Run(t.Context(), load.Burst{Requests: 100}); err != nil || r.OK != 100 || strings.HasPrefix(in.Info().URL, "https") != settings.TLS {
				t.Errorf("%v at %s: %v, %v", settings.Values(), in.Info().URL, err, r.FirstError)
			}
			g.Close()
			in.Stop()
		}
	})
}

func TestAnAppThatGivesEachConnectionAWorkerIsFoundOut(t *testing.T) {
	t.Parallel()
	s := openRunner(t, Options{})
	for workers, want := range map[int]bool{40: true, 2 * mostKept: false} {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		must(t, err)
		defer listener.Close()
		go func() { _ = fcgi.Serve(netutil.LimitListener(listener, workers), http.NotFoundHandler()) }()
		in := start(t, s, over(study.App{URL: "fcgi://" + listener.Addr().String()}, "nginx-fcgi"))
		if in.Info().Unpooled != want {
			t.Errorf("with %d workers: %+v", workers, in.Info())
		}
	}
}

func TestStockIncludesWorkOnEveryNginx(t *testing.T) {
	eachVia(t, "template", func(t *testing.T, s *Runner, kind string) {
		if kind == "nginx-http" {
			get(t, start(t, s, over(hello, kind, study.Settings{Template: "server { listen {{.Listen}}; include /etc/nginx/mime.types; " +
				"location / { include proxy_params; proxy_pass http://{{.Upstream}}; } location /a { include snippets/fastcgi-php.conf; } }"})), "/")
		}
	})
}

func TestStaticFilesComeFromTheProxy(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the trials of every proxy")
	}
	dir := filepath.Join(t.TempDir(), `my "$files"`)
	must(t, os.MkdirAll(filepath.Join(dir, "in"), 0o755))
	must(t, os.WriteFile(filepath.Join(dir, "in", "a.txt"), []byte("a file"), 0o644))
	eachVia(t, "static", func(t *testing.T, s *Runner, kind string) {
		in := start(t, s, over(hello, kind, study.Settings{Static: map[string]string{"/": dir, "/s": dir, "/s/t/": dir + "/in"}}))
		for path, want := range map[string]string{"/in/a.txt": "a file", "/s/in/a.txt": "a file", "/s/t/a.txt": "a file", "/": "Hello World\n", "/in/": "Hello World\n", "/shop": "Hello World\n"} {
			if got := get(t, in, path); got.body != want {
				t.Errorf("%s: %q", path, got.body)
			}
		}
	})
}

func TestTheDefaultPoolHoldsEveryClient(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the trials of every proxy")
	}
	eachVia(t, "pool", func(t *testing.T, s *Runner, kind string) {
		in := start(t, s, over(hello, kind, study.Settings{Workers: 1}))
		generator, err := load.New(load.Config{Targets: []load.Target{{URL: in.Info().URL}}, Connections: in.topology.Connections,
			Threads: 1, Timeout: time.Minute, CAPEM: in.Info().CAPEM})
		must(t, err)
		defer generator.Close()
		count := in.WatchUpstream()
		for range 5 {
			if result, err := generator.Run(t.Context(), load.Burst{Requests: 300}); err != nil || result.OK != 300 {
				t.Fatalf("%v, %+v", err, result)
			}
		}
		// Go's transport may dial a spare while it waits for a connection.
		if opened, _ := count(); opened > 3*int64(in.topology.Connections) || len(in.Logs().Warnings) > 0 {
			t.Errorf("opened %d, notes %v", opened, in.Logs().Warnings)
		} else {
			t.Log("opened", opened)
		}
	})
}

func TestGzipCompressesTwelveBytes(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the trials of every proxy")
	}
	eachVia(t, "gzip", func(t *testing.T, s *Runner, kind string) {
		if got := get(t, start(t, s, over(hello, kind)), "/", "Accept-Encoding", "gzip"); got.body != "Hello World\n" {
			t.Errorf("by default: %q", got.body)
		}
		settings := study.Settings{Gzip: true, Workers: 2}
		if (study.Via{Kind: kind}).Takes("buffering") {
			settings.Buffering = new(false)
		}
		got := get(t, start(t, s, over(hello, kind, settings)), "/", "Accept-Encoding", "gzip")
		reader, err := gzip.NewReader(strings.NewReader(got.body))
		must(t, err)
		if text, _ := io.ReadAll(reader); string(text) != "Hello World\n" || got.header.Get("Content-Encoding") != "gzip" {
			t.Errorf("unpacked %q, headers %v", text, got.header)
		}
	})
}

func TestParamsStayText(t *testing.T) {
	eachVia(t, "params", func(t *testing.T, s *Runner, kind string) {
		const text = `a "b" $host; \n 'c' #d`
		in := start(t, s, over(echo(), kind, study.Settings{Params: map[string]string{"HTTP_X_PARAM": text}}))
		if got := decode(t, get(t, in, "/")).Header.Get("X-Param"); got != text {
			t.Errorf("got %q, want %q", got, text)
		}
	})
}

func TestNginxOffersHTTP2(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"nginx", "nginx-current"} {
		in := start(t, openRunner(t, Options{Programs: map[string]string{"nginx": program}}), over(hello, "nginx-tls"))
		config := newClient(in).Transport.(*http.Transport).TLSClientConfig
		config.NextProtos, config.ServerName = []string{"h2"}, "localhost"
		conn, err := tls.Dial("tcp", in.front.Addr, config)
		must(t, err)
		if got := conn.ConnectionState().NegotiatedProtocol; got != "h2" {
			t.Errorf("%s negotiated %q", program, got)
		}
		conn.Close()
	}
}

func TestProxiesGoInFrontOfAURL(t *testing.T) {
	t.Parallel()
	s := openRunner(t, Options{})
	sayHost := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host) })
	plain, secure := httptest.NewServer(sayHost), httptest.NewUnstartedServer(sayHost)
	secure.Config.ErrorLog = log.New(io.Discard, "", 0) // Start connects without a handshake
	secure.StartTLS()
	defer plain.Close()
	defer secure.Close()
	for _, server := range []*httptest.Server{plain, secure} {
		url := strings.Replace(server.URL, "127.0.0.1", "localhost", 1)
		app := study.App{Name: "running", URL: url + "/items?x=1"}
		if in := start(t, s, over(app, "direct")); in.Info().URL != url || len(in.Usage(runner.CPUOnly)) != 0 {
			t.Errorf("direct: URL %s, tiers %v", in.Info().URL, in.Usage(runner.CPUOnly))
		}
		for _, kind := range []string{"nginx-http", "caddy-http", "haproxy-http", "traefik-http"} {
			if got := get(t, start(t, s, over(app, kind)), "/").body; !strings.HasSuffix(url, "//"+got) {
				t.Errorf("%s to %s: the app saw Host %q", kind, url, got)
			}
			if got := get(t, start(t, s, sent(over(app, kind), "host: a.test")), "/", "Host", "a.test").body; got != "a.test" {
				t.Errorf("%s to %s: the app saw Host %q, not the user's", kind, url, got)
			}
		}
	}

	socket := study.App{Name: "socket", URL: start(t, s, over(hello, "nginx-fcgi-unix")).Info().AppURL}
	get(t, start(t, s, over(socket, "nginx-fcgi-unix")), "/")
	startFails(t, s, over(study.App{Name: "gone", URL: "http://127.0.0.1:" + freePort(t)}, "direct"), "nothing answers", "refused")
}

func TestOwnTemplate(t *testing.T) {
	t.Parallel()
	s := openRunner(t, Options{})
	const server = "server {\n listen {{.Listen}}; # a } in a comment\n location / { add_header X-Mine \"a;}\"; proxy_pass http://app; }\n}\n"
	const blocks = "upstream app { server {{.Upstream}}; }\n" + server
	whole := "user nobody; pid /no/such/dir/nginx.pid;\ndaemon on;\nevents {}\nhttp {\n" + blocks + "}"
	for _, template := range []string{blocks, whole, strings.ReplaceAll(whole, "\n", "\r\n")} {
		in := start(t, s, over(hello, "nginx-http-unix", study.Settings{Template: template}))
		count := in.WatchUpstream()
		if got := get(t, in, "/").header.Get("X-Mine"); got != "a;}" {
			t.Errorf("X-Mine is %q", got)
		}
		if opened, ok := count(); opened != 1 || !ok {
			t.Errorf("opened %d (%v), want 1", opened, ok)
		}
	}
	for template, want := range map[string]string{
		"listen {{.Lisen}};":    "{{.Listen}}",
		"\n\nlisten {{.Listen;": "nginx:3",
		"server { listen 80; }": `write "listen {{.Listen}};"`,
		server:                  "{{.Upstream}}",
	} {
		contains(t, fmt.Sprint(s.Prepare(t.Context(), over(hello, "nginx-http", study.Settings{Template: template}))), want)
	}
	failure := startFails(t, s, over(hello, "nginx-http", study.Settings{Template: blocks + "bogus on;"}), "the proxy exited")
	contains(t, strings.Join(failure.Log, "\n"), `unknown directive "bogus"`, "nginx.conf:6")
	if !slices.ContainsFunc(failure.Files, func(f runner.File) bool { return f.Name == "nginx.conf" }) {
		t.Error("the failure lacks the config")
	}
}

func TestMissingProgramIsNamed(t *testing.T) {
	t.Parallel()
	s := openRunner(t, Options{Programs: map[string]string{"caddy": "no-such-caddy"}})
	needy := hello
	needy.Requires = []string{"no-such-program"}
	for _, c := range []topology.Topology{over(hello, "caddy-http"), over(needy, "direct")} {
		if err := s.Prepare(t.Context(), c); !errors.As(err, new(*tools.MissingError)) {
			t.Errorf("%s: got %v", c.Name(), err)
		}
	}
}

func TestConfigsFollowTheConnections(t *testing.T) {
	t.Parallel()
	s := openRunner(t, Options{})
	in := start(t, s, topology.Resolve(over(hello, "nginx-http").Contender, topology.Load{Connections: 700}))
	contains(t, fileNamed(in, "nginx.conf"), "keepalive 700;", "worker_connections 2531;")
}
