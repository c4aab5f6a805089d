package export

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/fcgi"
	"github.com/servebench/servebench/internal/proxytest"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools/tooltest"
	"github.com/servebench/servebench/serve"
)

// awkward has every character that a unit, a shell or nginx would act on.
const awkward = "a b\"c'd\\e $HOME %h; #f é"

// TestMain lets the test binary be the app that a unit starts.
func TestMain(m *testing.M) {
	if os.Getenv("EXPORT_TEST_APP") == "" {
		os.Exit(m.Run())
	}
	err := serve.Run(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s|%s|%s|%s", r.RequestURI, os.Args[1], os.Getenv("TEXT"), fcgi.ProcessEnv(r)["EXTRA"])
	}))
	if err != nil {
		log.Fatal(err)
	}
}

// setting returns the values of a key in a unit, with systemd's quoting undone.
func setting(t *testing.T, unit, key string) (values []string) {
	for _, m := range regexp.MustCompile(`(?m)^`+key+`(.*)$`).FindAllStringSubmatch(unit, -1) {
		value := m[1]
		if strings.HasPrefix(value, `"`) {
			var err error
			value, err = strconv.Unquote(value)
			check(t, err)
		}
		special := "%."
		if strings.HasPrefix(key, "Exec") {
			special = "[%$]."
		}
		values = append(values, regexp.MustCompile(special).ReplaceAllStringFunc(value, func(pair string) string {
			if pair[0] != pair[1] {
				t.Errorf("systemd would expand %q in %s", pair, m[0])
			}
			return pair[:1]
		}))
	}
	return values
}

// underRoot moves a config's system paths into dir, and drops what only root or
// an installed package could do.
func underRoot(config, dir string) string {
	config = regexp.MustCompile(`(?m)^\s*(user|group|worker_rlimit_nofile|maxconn) .*$`).ReplaceAllString(config, "")
	return strings.NewReplacer("/run/nginx.pid", dir+"/nginx.pid", "/var/cache/", dir+"/", "/etc/ssl/shop/", dir+"/", "/etc/traefik/traefik.yml", dir+"/config.yml").Replace(config)
}

func TestServeThroughTheExportedFiles(t *testing.T) {
	self, err := os.Executable()
	check(t, err)
	app := shop
	app.Command = "'" + self + "' {TEXT}"
	app.Env = map[string]string{"TEXT": awkward + "\nline", "EXPORT_TEST_APP": "1", "GORACE": "atexit_sleep_ms=0"}
	for _, kind := range []string{"nginx-http", "nginx-http-unix", "nginx-fcgi", "nginx-fcgi-unix", "caddy-http", "caddy-fcgi", "haproxy-http", "traefik-http"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			v, want := via(kind), "/a%20b?c|"+awkward+"\nline|"+awkward+"\nline|"
			v.Settings.Gzip = true
			if v.Takes("params") {
				v.Settings.Params, want = map[string]string{"EXTRA": awkward}, want+awkward
			}
			dir, err := proxytest.Dir()
			check(t, err)
			defer os.RemoveAll(dir)
			addr := serve.Address{Protocol: strings.Split(kind, "-")[1], Network: "tcp", Addr: "127.0.0.1:0"}
			if strings.HasSuffix(kind, "-unix") {
				addr.Network, addr.Addr = "unix", filepath.Join(dir, "app.sock")
			}
			socket, err := proxytest.OpenSocket(addr)
			check(t, err)
			defer socket.Close()
			options := Options{Upstream: socket.Address.Addr, InheritSocket: new(true)}

			e := build(t, runOf(app, v), options)
			has(t, e.text("shop.socket"), "\nListenStream="+socket.Address.Addr+"\n")
			unit := e.text("shop.service")
			process, err := socket.Start(setting(t, unit, "Environment="), "/bin/sh", "-c", setting(t, unit, "ExecStart=/bin/sh -c ")[0])
			check(t, err)
			defer func() { check(t, proxytest.Terminate(process)) }()

			program, _, _ := strings.Cut(kind, "-")
			tooltest.Need(t, program)
			proxy, err := proxytest.Start(program, func(dir, listen string) string {
				options.Listen = listen
				e := build(t, runOf(app, v), options)
				if program == "caddy" {
					return "{\nadmin off\n}\n" + e.text("Caddyfile")
				}
				return underRoot(e.text("nginx.conf")+e.text("haproxy.cfg")+e.text("traefik.yml"), dir)
			})
			check(t, err)
			defer proxy.Stop()
			client := &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
			resp, err := client.Get(proxy.URL + "/a%20b?c")
			check(t, err)
			defer resp.Body.Close()
			if got, _ := io.ReadAll(resp.Body); string(got) != want {
				t.Errorf("got  %q\nwant %q\n%s", got, want, proxy.Log())
			}
		})
	}
}

func writeCertificate(t *testing.T, dir string) {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	pair := server.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(pair.PrivateKey)
	check(t, err)
	check(t, os.WriteFile(filepath.Join(dir, "fullchain.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: pair.Certificate[0]}), 0o600))
	check(t, os.WriteFile(filepath.Join(dir, "privkey.pem"), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), 0o600))
}

func TestNginxAcceptsEveryVariant(t *testing.T) {
	dir := t.TempDir()
	writeCertificate(t, dir)
	// nginx -t binds, so it gets a port that needs no privilege.
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer l.Close()
	for _, kind := range []string{"nginx-http", "nginx-fcgi-unix", "nginx-tls"} {
		for _, settings := range []study.Settings{{}, {Workers: 1, Pool: new(0), Buffering: new(false), Gzip: true}} {
			e := build(t, runOf(shop, study.Via{Name: kind, Kind: kind, Settings: settings}), Options{Listen: l.Addr().String()})
			file := filepath.Join(dir, "nginx.conf")
			check(t, os.WriteFile(file, []byte(underRoot(e.text("nginx.conf"), dir)), 0o600))
			for _, program := range []string{"nginx", "nginx-current"} {
				out, err := exec.Command(tooltest.Need(t, program), "-t", "-e", "stderr", "-c", file, "-g", proxytest.NginxUser()).CombinedOutput()
				if err != nil {
					t.Errorf("%s, %s, %v: %s", program, kind, settings.Values(), out)
				}
			}
		}
	}
}

func TestOwnTemplate(t *testing.T) {
	v := via("nginx-http")
	v.Settings.Template = "upstream app { server {{.Upstream}}; }\nserver { listen {{.Listen}}; location / { proxy_pass http://app; } }\n"
	e := build(t, runOf(shop, v), Options{})
	has(t, e.text("nginx.conf"), "server 127.0.0.1:9000;", "listen 0.0.0.0:80;", "!daemon")
	has(t, e.text("README.txt"), "your own template", "/etc/nginx/conf.d/shop.conf")
}
