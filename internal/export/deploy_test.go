package export

import (
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/proxytest"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

// awkward has every character that a unit, a shell or nginx would act on.
const awkward = "a b\"c'd\\e $HOME %h; #f é"

// underRoot moves a config's system paths into dir, and drops what only root or
// an installed package could do.
func underRoot(config, dir string) string {
	config = regexp.MustCompile(`(?m)^\s*(user|worker_rlimit_nofile) .*$`).ReplaceAllString(config, "")
	return strings.NewReplacer("/run/nginx.pid", dir+"/nginx.pid", "/var/cache/", dir+"/", "/etc/ssl/shop/", dir+"/", "/var/log/nginx/", dir+"/").Replace(config)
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
