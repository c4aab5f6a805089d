package fcgi_test

import (
	"io"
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

// startFrameworks runs testdata/frameworks behind nginx. It is a module of its own, so that its dependencies stay out of ours.
func startFrameworks(t *testing.T, binary, protocol string) (url string) {
	socket, err := proxytest.OpenSocket(serve.Address{Protocol: protocol, Network: "tcp", Addr: "127.0.0.1:0"})
	check(t, err)
	defer socket.Close()
	app, err := socket.Start(nil, binary)
	check(t, err)
	t.Cleanup(func() { _, _ = app.Process.Kill(), app.Wait() })
	return startProxy(t, "nginx", proxytest.Nginx(socket.Address, "fastcgi_buffering off; proxy_buffering off;")).URL
}

func TestGinEchoAndChi(t *testing.T) {
	if testing.Short() {
		t.Skip("-short leaves out the builds of the frameworks")
	}
	binary := filepath.Join(t.TempDir(), "app")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", binary, ".")
	build.Dir, build.Env = "testdata/frameworks", append(os.Environ(), "GOWORK=off", "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	overHTTP, overFCGI := startFrameworks(t, binary, "http"), startFrameworks(t, binary, "fcgi")
	json := http.Header{"Content-Type": {"application/json"}}
	for _, name := range []string{"gin", "echo", "chi"} {
		for status, e := range map[string]exchange{
			"201": {method: "POST", target: "/items/7?q=a%20b", header: json, body: `{"name": "pen"}`},
			"500": {target: "/panic"},
			"404": {target: "/nothing"},
		} {
			want, got := outcome(t, overHTTP+"/"+name, e), outcome(t, overFCGI+"/"+name, e)
			if got != want || !strings.HasPrefix(got, status) {
				t.Errorf("%s %s\nover HTTP:    %s\nover FastCGI: %s", name, e.target, want, got)
			}
		}

		stream, err := (&http.Client{Timeout: 30 * time.Second}).Get(overFCGI + "/" + name + "/stream")
		check(t, err)
		first := make([]byte, len("first"))
		if _, err := io.ReadFull(stream.Body, first); err != nil || string(first) != "first" {
			t.Errorf("%s's stream began with %q, %v", name, first, err)
		}
		left := func() bool {
			return strings.Contains(outcome(t, overFCGI, exchange{target: "/left/" + name}), "\ntrue\n")
		}
		if left() {
			t.Errorf("%s's stream ended under its client", name)
		}
		stream.Body.Close()
		for deadline := time.Now().Add(30 * time.Second); !left(); time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%s's stream outlived its client", name)
			}
		}
	}
}
