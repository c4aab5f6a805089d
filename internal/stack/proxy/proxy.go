// Package proxy is what stack and each proxy's package agree on: a Spec goes
// in, and a Launch comes out. It imports no other package of this module.
package proxy

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"regexp"
	"text/template"
	"time"

	"github.com/servebench/servebench/internal/warning"
)

// Kind describes one proxy.
type Kind struct {
	// Tool is the program to find. Empty means servebench itself.
	Tool string
	// Ask has the arguments that make the program describe its build, for Spec.Build.
	Ask []string
	// Plan writes nothing and starts nothing, so it also serves to check settings.
	Plan func(Spec) (Launch, error)
	// UsualMostWorkers is the most workers that every version takes, or 0 for no limit.
	UsualMostWorkers int
	// Symptoms are the troubles that its log can show.
	Symptoms []Symptom
}

// Symptom is a pattern in a log, and what it means.
type Symptom struct {
	Pattern *regexp.Regexp
	Warning warning.Warning
}

// Spec is one proxy to start, with every default filled in.
type Spec struct {
	// Program is its path, and Build what it answered to Kind.Ask.
	Program, Build string
	// Dir is its own directory, and Control a free path for a unix socket.
	Dir, Control string
	// Listen is HOST:PORT.
	Listen string
	// Certificate and Key are PEM files, when it is to end TLS.
	Certificate, Key string
	App              App

	// Connections is how many clients there will be at once.
	Connections int
	// OpenFiles is the most that a process may have.
	OpenFiles int

	Workers int
	// Pool is the idle upstream connections to keep; 0 turns keep-alive off.
	Pool                   int
	Buffering, Gzip, Stock bool
	Params                 map[string]string
	Template               string
}

// App is how the proxy reaches the app.
type App struct {
	// URL is a LISTEN form or an https URL, without a path.
	URL string
	// Addr is IP:PORT, or the socket's path when Unix is set.
	Addr               string
	Unix, FastCGI, TLS bool
	// Host replaces the client's Host header, if not empty.
	Host string
	// ServerName is for TLS.
	ServerName string
}

// Launch is how to start a proxy.
type Launch struct {
	// Config is written to ConfigName in Spec.Dir, if it has one.
	ConfigName string
	Config     []byte
	Argv, Env  []string
	// Opened asks the running proxy how many connections it has made to the app.
	// It is nil for a proxy that cannot tell.
	Opened func() (int64, error)
}

// Backlog is the listen queue's length: room for every client to connect at once.
// The kernel caps it at somaxconn.
func (s Spec) Backlog() int { return max(4096, 2*s.Connections) }

// Sockets is how many one worker may need: all the clients, which can land on
// it alone, as many again upstream, the idle pool, and room for those that are closing.
func (s Spec) Sockets() int { return 2*s.Connections + s.Pool + s.Connections/4 + 256 }

// Render fills in a template. Its function quote makes a value one word of the config.
func Render(name, text string, quote func(string) (string, error), data any) ([]byte, error) {
	t, err := template.New(name).Option("missingkey=error").Funcs(template.FuncMap{"quote": quote}).Parse(text)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	if err := t.Execute(&out, data); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

// Query sends text to a control socket, and reads until it closes.
func Query(socket, text string) (string, error) {
	const patience = 5 * time.Second
	conn, err := net.DialTimeout("unix", socket, patience)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, text); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(io.LimitReader(conn, 1<<20))
	if err != nil {
		return "", fmt.Errorf("reading from %s: %w", socket, err)
	}
	return string(answer), nil
}
