package fcgi_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"mime/multipart"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/servebench/servebench/fcgi"
	"github.com/servebench/servebench/internal/proxytest"
	"github.com/servebench/servebench/internal/tools/tooltest"
	"github.com/servebench/servebench/serve"
)

var (
	discardLog = log.New(io.Discard, "", 0)
	large      = strings.Repeat("0123456789abcdef", 1<<17) // 2 MiB
)

type exchange struct {
	name    string
	method  string
	target  string
	header  http.Header
	body    string
	chunked bool
	handler http.HandlerFunc
}

func text(s string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, s) }
}

// with sets a status and pairs of headers, and writes body.
func with(status int, body string, pairs ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(pairs, 2) {
			w.Header().Add(pair[0], pair[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func describe(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	fmt.Fprintln(w, r.Method, r.RequestURI, r.URL, r.URL.Path, r.URL.Query(), r.Proto, r.Host, r.TLS)
	fmt.Fprintln(w, r.ContentLength, r.Body == http.NoBody, len(body), sha256.Sum256(body), err, r.Cookies())
	for _, key := range slices.Sorted(maps.Keys(r.Header)) {
		// nginx 1.23 and later joins repeated headers for FastCGI.
		fmt.Fprintf(w, "%s: %.200s\n", key, strings.Join(r.Header[key], ", "))
	}
}

func exchanges() []exchange {
	var zipped, form bytes.Buffer
	z := gzip.NewWriter(&zipped)
	fmt.Fprint(z, "zipped")
	z.Close()
	parts := multipart.NewWriter(&form)
	file, _ := parts.CreateFormFile("file", "big.txt")
	fmt.Fprint(file, large)
	parts.Close()
	content := func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "a.css", time.Unix(1e9, 0), strings.NewReader(large))
	}
	return []exchange{
		{name: "hello", handler: text("Hello World\n")},
		{name: "empty", handler: text("")},
		{name: "sniffed html", handler: text("<!DOCTYPE html><p>hi")},
		{name: "sniffed png", handler: text("\x89PNG\r\n\x1a\n....")},
		{name: "sniffing off", handler: func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Content-Type"] = nil
			fmt.Fprint(w, "<html>")
		}},
		{name: "encoded", handler: with(200, zipped.String(), "Content-Encoding", "gzip")},
		{name: "large", handler: text(large)},
		{name: "large with length", handler: with(200, large, "Content-Length", fmt.Sprint(len(large)))},
		{name: "head", method: "HEAD", handler: text("Hello World\n")},
		{name: "head of nothing", method: "HEAD", handler: text("")},
		{name: "head with length", method: "HEAD", handler: with(200, "", "Content-Length", "12")},
		{name: "201 with location", handler: with(201, "made", "Location", "/new")},
		{name: "200 with location", handler: with(200, "here", "Location", "http://elsewhere.test/")},
		{name: "204", handler: with(204, "dropped", "Content-Length", "7")},
		{name: "304", handler: with(304, "dropped", "Content-Type", "text/css", "Etag", `"a"`)},
		{name: "599", handler: with(599, "odd")},
		{name: "404", handler: http.NotFound},
		{name: "redirect", handler: http.RedirectHandler("/other?a=b", http.StatusSeeOther).ServeHTTP},
		{name: "cookies", handler: with(200, "", "Set-Cookie", "a=1", "Set-Cookie", "b=2")},
		{name: "header injection", handler: with(200, "x", "X-A", "a\r\nX-Evil: 1", "Bad Name", "v")},
		{name: "late header", handler: func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusAccepted)
			w.Header().Set("X-Late", "1")
			w.WriteHeader(http.StatusTeapot)
			fmt.Fprint(w, "body")
		}},
		{name: "flush first", handler: func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			fmt.Fprint(w, "<html>")
		}},
		{name: "controller", handler: func(w http.ResponseWriter, _ *http.Request) {
			rc, later := http.NewResponseController(w), time.Now().Add(time.Hour)
			fmt.Fprintln(w, rc.SetReadDeadline(later), rc.SetWriteDeadline(later), rc.EnableFullDuplex())
			fmt.Fprintln(w, rc.Flush())
		}},
		{name: "write past length", handler: func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "4")
			fmt.Fprint(w, "four")
			if _, err := fmt.Fprint(w, "more"); !errors.Is(err, http.ErrContentLength) {
				panic(err)
			}
		}},
		{name: "panic", handler: func(http.ResponseWriter, *http.Request) { panic("boom") }},
		{name: "panic midway", handler: func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, large)
			panic(http.ErrAbortHandler)
		}},
		{name: "short of length", handler: with(200, large, "Content-Length", fmt.Sprint(len(large)+1))},
		{name: "range", header: http.Header{"Range": {"bytes=10-29"}}, handler: content},
		{name: "not modified", header: http.Header{"If-Modified-Since": {"Mon, 01 Jan 2024 00:00:00 GMT"}}, handler: content},
		{name: "request", target: "/a%2Fb/c%20d//e?x=1&x=%26&y", handler: describe, header: http.Header{
			"Cookie": {"a=1; b=2"}, "X-Twice": {"1", "2"}, "X-Long": {strings.Repeat("v", 5000)}, "Authorization": {"Basic YTpi"}}},
		{name: "post", method: "POST", body: "a=1", header: http.Header{"Content-Type": {"text/x"}}, handler: describe},
		{name: "empty post", method: "POST", handler: describe},
		{name: "large put", method: "PUT", body: large, handler: describe},
		{name: "chunked post", method: "POST", body: large, chunked: true, handler: describe},
		{name: "upload", method: "POST", body: form.String(), header: http.Header{"Content-Type": {parts.FormDataContentType()}},
			handler: func(w http.ResponseWriter, r *http.Request) {
				err := r.ParseMultipartForm(1024)
				fmt.Fprint(w, err, r.MultipartForm.File["file"][0].Size)
			}},
		{name: "unread body", method: "POST", body: large[:100<<10], handler: text("no thanks")},
	}
}

// outcome is what a client sees, less what differs from one moment to the next.
func outcome(t *testing.T, base string, e exchange) string {
	t.Helper()
	var body io.Reader = strings.NewReader(e.body)
	if e.chunked {
		body = io.MultiReader(body)
	}
	req, err := http.NewRequest(e.method, base+e.target, body)
	check(t, err)
	maps.Copy(req.Header, e.header)
	req.Header.Set("X-Case", e.name)
	req.Host = "example.test"
	transport := &http.Transport{DisableCompression: true, ResponseHeaderTimeout: 30 * time.Second}
	defer transport.CloseIdleConnections()
	resp, err := transport.RoundTrip(req)
	check(t, err)
	defer resp.Body.Close()
	got, err := io.ReadAll(resp.Body)
	switch {
	case err != nil:
		return fmt.Sprint(resp.StatusCode, " cut short")
	case resp.StatusCode == http.StatusBadGateway:
		return "502"
	}
	resp.Header.Del("Date")
	return fmt.Sprintf("%d %v %v\n%.2000s\n%x", resp.StatusCode, resp.Header, resp.TransferEncoding, got, sha256.Sum256(got))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type countingListener struct {
	net.Listener
	accepted atomic.Int64
}

func (l *countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err == nil {
		l.accepted.Add(1)
	}
	return conn, err
}

func startApp(t *testing.T, protocol, network string, h http.Handler) (serve.Address, *countingListener) {
	t.Helper()
	addr := serve.Address{Protocol: protocol, Network: network, Addr: "127.0.0.1:0"}
	if network == "unix" {
		dir, err := proxytest.Dir()
		check(t, err)
		t.Cleanup(func() { os.RemoveAll(dir) })
		addr.Addr = filepath.Join(dir, "app.sock")
	}
	inner, err := addr.Listen(0o666)
	check(t, err)
	l := &countingListener{Listener: inner}
	addr.Addr = l.Addr().String()
	var srv interface {
		Serve(net.Listener) error
		Close() error
	} = &fcgi.Server{Handler: h, ErrorLog: discardLog}
	if protocol == "http" {
		srv = &http.Server{Handler: h, ErrorLog: discardLog}
	}
	go func() { _ = srv.Serve(l) }()
	t.Cleanup(func() { srv.Close() })
	return addr, l
}

func startProxy(t *testing.T, program string, config proxytest.Config) *proxytest.Proxy {
	t.Helper()
	tooltest.Need(t, program)
	p, err := proxytest.Start(program, config)
	check(t, err)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("%.3000s", p.Log())
		}
		p.Stop()
	})
	return p
}

func byCase(table []exchange) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		i := slices.IndexFunc(table, func(e exchange) bool { return e.name == r.Header.Get("X-Case") })
		table[i].handler(w, r)
	}
}

func TestSameResponsesAsHTTPThroughNginx(t *testing.T) {
	table := exchanges()
	for program, network := range map[string]string{"nginx": "unix", "nginx-current": "tcp"} {
		t.Run(program, func(t *testing.T) {
			overHTTP, _ := startApp(t, "http", network, byCase(table))
			overFCGI, _ := startApp(t, "fcgi", network, byCase(table))
			httpURL := startProxy(t, program, proxytest.Nginx(overHTTP, "")).URL
			fcgiURL := startProxy(t, program, proxytest.Nginx(overFCGI, "")).URL
			for _, e := range table {
				want, got := outcome(t, httpURL, e), outcome(t, fcgiURL, e)
				if got != want || want == "502" && e.name != "panic" {
					t.Errorf("%s\nover HTTP:    %s\nover FastCGI: %s", e.name, want, got)
				}
			}
		})
	}
}

func caddy(app serve.Address) proxytest.Config {
	return func(_, listen string) string {
		_, port, _ := net.SplitHostPort(listen)
		return fmt.Sprintf("{\nadmin off\n}\nhttp://:%s {\nbind 127.0.0.1\nreverse_proxy %s/%s {\ntransport fastcgi\n}\n}\n", port, app.Network, app.Addr)
	}
}

func haproxy(options string) func(serve.Address) proxytest.Config {
	return func(app serve.Address) proxytest.Config {
		return func(_, listen string) string {
			return fmt.Sprintf(`
global
  maxconn 200
  nbthread 1
defaults
  mode http
  timeout connect 30s
  timeout client 30s
  timeout server 30s
fcgi-app app
  docroot /
  option keep-conn
  %s
listen front
  bind %s
  http-reuse always
  use-fcgi-app app
  server app %s proto fcgi
`, options, listen, app.Addr)
		}
	}
}

func TestRealProxies(t *testing.T) {
	nginx := func(app serve.Address) proxytest.Config { return proxytest.Nginx(app, "fastcgi_buffering off;") }
	for _, tc := range []struct {
		name, program string
		config        func(serve.Address) proxytest.Config
		keeps, large  bool
	}{
		{"nginx", "nginx", nginx, true, true},
		{"nginx without kept connections", "nginx", func(app serve.Address) proxytest.Config {
			return func(dir, listen string) string {
				return strings.NewReplacer("keep_conn on", "keep_conn off", "keepalive 128;", "").Replace(nginx(app)(dir, listen))
			}
		}, false, true},
		{"caddy", "caddy", caddy, false, true},
		{"haproxy", "haproxy", haproxy(""), true, true},
		// HAProxy 2.6 fails on its own assertions when it multiplexes larger bodies.
		{"haproxy multiplexed", "haproxy", haproxy("option get-values\n  option mpxs-conns\n  option max-reqs 16"), true, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			cancelled := make(chan struct{})
			app, l := startApp(t, "fcgi", "unix", proxyApp(cancelled))
			proxy := startProxy(t, tc.program, tc.config(app))
			url := proxy.URL
			client := &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{}}
			defer client.CloseIdleConnections()
			expect := func(target, body, want string) {
				resp, err := client.Post(url+target, "text/plain", strings.NewReader(body))
				if err != nil {
					t.Errorf("%s: %v", target, err)
					return
				}
				defer resp.Body.Close()
				if got, err := io.ReadAll(resp.Body); err != nil || string(got) != want {
					t.Errorf("%s: got %s, %d bytes %.60q, %v; want %d bytes %.60q", target, resp.Status, len(got), got, err, len(want), want)
				}
			}

			for range 20 {
				expect("/uri/a%20b?c=d", "", "/uri/a b c=d 127.0.0.1")
			}
			if n := l.accepted.Load(); tc.keeps && n > 2 {
				t.Errorf("20 requests in a row took %d connections", n)
			}
			var clients sync.WaitGroup
			for i := range 16 {
				clients.Go(func() {
					for j := range 10 {
						body := fmt.Sprint(i, j)
						if tc.large {
							body += large[:i*j*400]
						}
						expect("/echo", body, body)
					}
				})
			}
			clients.Wait()
			if tc.large {
				expect("/echo", large, large)
				expect("/write-first", large, large+large)
				expect("/ignore", large, "ignored")
			}
			expect("/panic", "", "502 Bad Gateway\n")
			for _, size := range []int{10, 100_000} {
				resp, err := client.Get(fmt.Sprint(url, "/abort?", size))
				if err != nil {
					continue
				}
				_, err = io.ReadAll(resp.Body)
				resp.Body.Close()
				// Caddy 2.6 sees the break, and still ends the response cleanly, as it does over HTTP.
				if err == nil && resp.StatusCode == http.StatusOK && !strings.Contains(proxy.Log(), "aborting with incomplete response") {
					t.Errorf("a response that was given up after %d bytes passed for whole", size)
				}
			}
			if tc.program == "nginx" {
				leaveMidStream(t, client, url+"/stream", cancelled)
			}
		})
	}
}

func proxyApp(cancelled chan<- struct{}) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/uri/", func(w http.ResponseWriter, r *http.Request) {
		host, _, _ := net.SplitHostPort(r.RemoteAddr)
		fmt.Fprint(w, r.URL.Path, " ", r.URL.RawQuery, " ", host)
	})
	mux.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	mux.HandleFunc("/write-first", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, large)
		_, _ = io.Copy(w, r.Body)
	})
	mux.HandleFunc("/ignore", text("ignored"))
	mux.HandleFunc("/panic", func(http.ResponseWriter, *http.Request) { panic("boom") })
	mux.HandleFunc("/abort", func(w http.ResponseWriter, r *http.Request) {
		size, _ := strconv.Atoi(r.URL.RawQuery)
		fmt.Fprint(w, large[:size])
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	})
	mux.HandleFunc("/stream", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "first")
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		close(cancelled)
	})
	return mux
}

func leaveMidStream(t *testing.T, client *http.Client, url string, cancelled <-chan struct{}) {
	resp, err := client.Get(url)
	check(t, err)
	_, err = io.ReadFull(resp.Body, make([]byte, len("first")))
	check(t, err)
	resp.Body.Close()
	select {
	case <-cancelled:
	case <-time.After(30 * time.Second):
		t.Error("the handler's context outlived its client")
	}
}

func TestCgiFcgi(t *testing.T) {
	app, _ := startApp(t, "fcgi", "unix", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintln(w, r.Method, r.RequestURI, fcgi.ProcessEnv(r)["REMOTE_USER"], string(body) == large)
	}))
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, tooltest.Need(t, "cgi-fcgi"), "-bind", "-connect", app.Addr)
	cmd.Env = []string{"REQUEST_METHOD=POST", "SCRIPT_NAME=/app", "PATH_INFO=/a b", "QUERY_STRING=q=1", "REMOTE_USER=ann",
		fmt.Sprint("CONTENT_LENGTH=", len(large))}
	cmd.Stdin = strings.NewReader(large)
	out, err := cmd.CombinedOutput()
	if err != nil || !bytes.HasPrefix(out, []byte("Status: 200 OK\r\n")) || !bytes.HasSuffix(out, []byte("\r\n\r\nPOST /app/a%20b?q=1 ann true\n")) {
		t.Errorf("got %q, %v", out, err)
	}
}
