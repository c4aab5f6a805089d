// Package haproxy writes HAProxy's config. It may import proxy.
package haproxy

import (
	_ "embed"
	"encoding/csv"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/stack/proxy"
)

//go:embed haproxy.cfg.tmpl
var template string

// Kind is HAProxy.
var Kind = proxy.Kind{Tool: "haproxy", Ask: []string{"-vv"}, Plan: plan, UsualMostWorkers: groupThreads}

func plan(s proxy.Spec) (proxy.Launch, error) {
	if err := checkThreads(s); err != nil {
		return proxy.Launch{}, err
	}
	// HAProxy claims two descriptors for each of maxconn, and keeps idle upstream
	// connections only while it uses under a fifth of them all.
	// Each thread has a poller, and a pipe that wakes it.
	const reserved, perThread = 200, 3
	maxConn := min(4*s.Sockets(), (s.OpenFiles-reserved-perThread*s.Workers)/2)
	const name = "haproxy.cfg"
	config, err := proxy.Render(name, template, Quote, struct {
		proxy.Spec
		MaxConn, ThreadGroups int
	}{s, maxConn, ThreadGroups(s.Workers)})
	return proxy.Launch{
		ConfigName: name, Config: config,
		Argv:   []string{s.Program, "-db", "-f", filepath.Join(s.Dir, name)},
		Opened: func() (int64, error) { return opened(s.Control) },
	}, err
}

// Quote uses single quotes, inside which HAProxy expands nothing.
func Quote(text string) (string, error) {
	if strings.ContainsAny(text, "\r\n") {
		return "", fmt.Errorf("HAProxy's config cannot hold the line break in %q", text)
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'", nil
}

func opened(control string) (int64, error) {
	answer, err := proxy.Query(control, "show stat -1 4 -1\n") // servers only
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
	return strconv.ParseInt(rows[1][slices.Index(rows[0], "connect")], 10, 64)
}
