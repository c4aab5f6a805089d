// Package proxytest puts a real proxy in front of a server under test, for the tests and
// benchmarks of fcgi, serve and export.
package proxytest

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"syscall"
	"time"

	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/serve"
)

// A Proxy is a running proxy. Stop it when done.
type Proxy struct {
	URL    string
	dir    string
	cmd    *exec.Cmd
	exited chan struct{}
}

// A Config returns a proxy's config file, given its scratch directory and the
// HOST:PORT to listen on.
type Config func(dir, listen string) string

// Start runs nginx, nginx-current, caddy, haproxy or traefik until Stop.
func Start(program string, config Config) (*Proxy, error) {
	path, err := tools.Find(program)
	if err != nil {
		return nil, err
	}
	for attempt := 1; ; attempt++ {
		p, err := start(path, program, config)
		// Another process can take the port between choosing and binding it.
		if err == nil || attempt == 3 {
			return p, err
		}
	}
}

func start(path, program string, config Config) (*Proxy, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	listen := l.Addr().String()
	l.Close()
	dir, err := Dir()
	if err != nil {
		return nil, err
	}
	file := filepath.Join(dir, "config")
	args := []string{"-p", dir, "-e", "stderr", "-c", file, "-g", "daemon off;" + NginxUser()}
	switch program {
	case "caddy":
		args = []string{"run", "--adapter", "caddyfile", "--config", file}
	case "haproxy":
		args = []string{"-db", "-f", file}
	case "traefik":
		file += ".yml"
		args = []string{"--configFile=" + file}
	}
	p := &Proxy{URL: "http://" + listen, dir: dir, cmd: exec.Command(path, args...), exited: make(chan struct{})}
	if err := errors.Join(os.WriteFile(file, []byte(config(dir, listen)), 0o644), p.launch()); err != nil {
		p.Stop()
		return nil, err
	}
	if err := p.await(program, listen); err != nil {
		defer p.Stop()
		return nil, fmt.Errorf("%s %w:\n%s", program, err, p.Log())
	}
	return p, nil
}

func (p *Proxy) launch() error {
	log, err := os.Create(filepath.Join(p.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.Env = append(os.Environ(), "XDG_DATA_HOME="+p.dir, "XDG_CONFIG_HOME="+p.dir)
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := p.cmd.Start(); err != nil {
		return err
	}
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	return nil
}

func (p *Proxy) await(program, listen string) error {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); {
		select {
		case <-p.exited:
			return errors.New("exited")
		case <-time.After(10 * time.Millisecond):
		}
		if conn, err := net.Dial("tcp", listen); err == nil {
			conn.Close()
			if program != "traefik" || p.routes() {
				return nil
			}
		}
	}
	return errors.New("did not serve within a minute")
}

// routes is false while Traefik, which listens before it reads its routes, answers 404.
func (p *Proxy) routes() bool {
	client := http.Client{Timeout: time.Minute, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get(p.URL)
	if err != nil {
		return false
	}
	response.Body.Close()
	return response.StatusCode != http.StatusNotFound
}

// Log returns what the proxy has printed.
func (p *Proxy) Log() string {
	log, _ := os.ReadFile(filepath.Join(p.dir, "log"))
	return string(bytes.TrimSpace(log))
}

// Stop ends the proxy and its workers, and removes its files.
func (p *Proxy) Stop() {
	if p.cmd.Process != nil {
		_ = p.cmd.Process.Signal(syscall.SIGTERM)
		select {
		case <-p.exited:
		case <-time.After(3 * time.Second):
			_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
			<-p.exited
		}
	}
	os.RemoveAll(p.dir)
}

// Dir makes a directory whose path is short enough for a socket, and which
// nginx's workers can enter after they have left root.
func Dir() (string, error) {
	dir, err := os.MkdirTemp("/tmp", "sb-")
	if err != nil {
		return "", err
	}
	return dir, os.Chmod(dir, 0o755)
}

// NginxUser returns the directive that a root nginx needs: some builds default
// to a group that does not exist.
func NginxUser() string {
	nobody, err := user.Lookup("nobody")
	if err != nil || os.Geteuid() != 0 {
		return ""
	}
	group, err := user.LookupGroupId(nobody.Gid)
	if err != nil {
		return ""
	}
	return "user nobody " + group.Name + ";"
}

// Nginx returns a config that passes every request to app over kept
// connections. extra goes into the location block.
func Nginx(app serve.Address, extra string) Config {
	upstream, pass := app.Addr, nginxHTTP
	if app.Network == "unix" {
		upstream = "unix:" + upstream
	}
	if app.Protocol == "fcgi" {
		pass = nginxFastCGI
	}
	return func(_, listen string) string { return fmt.Sprintf(nginxConfig, upstream, listen, pass, extra) }
}

const nginxConfig = `
pid nginx.pid;
error_log stderr warn;
events { worker_connections 512; }
http {
    access_log off;
    client_max_body_size 0;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    keepalive_requests 1000000;
    upstream app {
        server %s max_fails=0;
        keepalive 128;
        keepalive_requests 1000000;
    }
    server {
        listen %s;
        location / {
            %s
            %s
        }
    }
}
`

const nginxHTTP = `
proxy_pass http://app;
proxy_http_version 1.1;
proxy_set_header Connection "";
proxy_set_header Host $http_host;
`

const nginxFastCGI = `
fastcgi_pass app;
fastcgi_keep_conn on;
fastcgi_param REQUEST_METHOD $request_method;
fastcgi_param REQUEST_URI $request_uri;
fastcgi_param SERVER_PROTOCOL $server_protocol;
fastcgi_param CONTENT_TYPE $content_type if_not_empty;
fastcgi_param CONTENT_LENGTH $content_length if_not_empty;
fastcgi_param REMOTE_ADDR $remote_addr;
fastcgi_param REMOTE_PORT $remote_port;
`
