// Package haproxy describes HAProxy.
package haproxy

import (
	_ "embed"
	"encoding/csv"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

// Proxy is HAProxy.
var Proxy = &program.Proxy{
	Name: "haproxy", BuildFlags: []string{"-vv"}, Plan: plan, DefaultWorkerLimit: groupThreads, FirstRequestConnects: true,
	Vias:  []program.Via{{Name: "haproxy-http", Link: endpoint.HTTP, Settings: "workers pool gzip tls http2 " + program.GuardKeys}},
	Tools: []program.Tool{{Name: "haproxy", VersionFlag: "-v", Bundle: &program.Bundle{Name: "haproxy", Apt: []string{"haproxy"}, Conda: "haproxy", Brew: "haproxy"}}},
}

//go:embed haproxy.cfg.tmpl
var text string

var config = program.Template{Name: "haproxy.cfg", Text: text, Quote: quote, Values: map[string][2]string{
	"connect":    {"10s", "5s"},
	"silence":    {"1h", "60s"},
	"clientIdle": {"1h", "75s"},
	"verify":     {"none", "required ca-file @system-ca"},
}}

// groupThreads is the most threads in a group, one for each bit of a word.
// HAProxy 2.6 has a single group.
const groupThreads = 64

// purges empty a pool of some hundred connections: the first two after a burst close none, and each later one about half.
const purges = 16

var maxThreads = regexp.MustCompile(`MAX_THREADS=(\d+)`)

func plan(s program.Spec) (program.Plan, error) {
	// Running fewer threads would put a figure under a setting that was not measured.
	if match := maxThreads.FindStringSubmatch(s.BuildInfo); match != nil {
		if most, err := strconv.Atoi(match[1]); err == nil && s.Workers > most {
			return program.Plan{}, fmt.Errorf("workers is %d, and this HAProxy was built for %d threads at most; give 1 to %d", s.Workers, most, most)
		}
	}
	// HAProxy claims two descriptors for each of maxconn, and keeps idle upstream
	// connections only while it uses under a fifth of them all.
	// Each thread has a poller, and a pipe that wakes it.
	const reserved, perThread = 200, 3
	maxConn := min(4*s.Sockets(), (s.OpenFiles-reserved-perThread*s.Workers)/2)
	p, err := config.Plan(s.Production, struct {
		program.Spec
		MaxConn, ThreadGroups int
		PurgeDelay            int64 // in milliseconds
	}{s, maxConn, (s.Workers + groupThreads - 1) / groupThreads, max(1, s.IdleTime().Milliseconds()/purges)})
	if s.Production && s.TLS() {
		p.Notes = append(p.Notes, fmt.Sprintf("HAProxy looks for the key beside the certificate: ln -s %s %s.key", s.Key, s.Certificate))
	}
	p.Argv = []string{s.Program, "-db", "-f", filepath.Join(s.Dir, p.ConfigName)}
	if s.Rehearsal { // with a master process, as its unit runs it
		p.Argv, p.ReloadSignal = append(p.Argv, "-W"), syscall.SIGUSR2
	}
	p.Opened = func() (int64, error) { return opened(s.Control) }
	p.Install, p.Apply = "/etc/haproxy/haproxy.cfg", "haproxy -c -f /etc/haproxy/haproxy.cfg && systemctl reload-or-restart haproxy"
	return p, err
}

// quote uses single quotes, inside which HAProxy expands nothing.
func quote(text string) (string, error) {
	if strings.ContainsAny(text, "\r\n") {
		return "", fmt.Errorf("HAProxy's config cannot hold the line break in %q", text)
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'", nil
}

func opened(control string) (int64, error) {
	answer, err := program.Query(control, "show stat -1 4 -1\n") // servers only
	if err != nil {
		return 0, err
	}
	rows, err := csv.NewReader(strings.NewReader(answer)).ReadAll()
	if err != nil {
		return 0, err
	}
	if len(rows) < 2 || !slices.Contains(rows[0], "connect") {
		return 0, errors.New("HAProxy's statistics do not count connections")
	}
	var sum int64
	for _, row := range rows[1:] {
		n, err := strconv.ParseInt(row[slices.Index(rows[0], "connect")], 10, 64)
		if err != nil {
			return 0, err
		}
		sum += n
	}
	return sum, nil
}
