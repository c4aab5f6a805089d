// Package nginx writes nginx's config, from our template or the user's. It may
// import proxy.
package nginx

import (
	_ "embed"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/stack/proxy"
	"github.com/servebench/servebench/internal/warning"
)

//go:embed nginx.conf.tmpl
var stockTemplate string

// Kind is nginx.
var Kind = proxy.Kind{Tool: "nginx", Ask: []string{"-V"}, Plan: plan, Symptoms: []proxy.Symptom{
	{Pattern: regexp.MustCompile(`connect\(\) to unix:.* failed \(11:`), Warning: warning.UnixBacklog},
	{Pattern: regexp.MustCompile(`worker_connections are not enough`), Warning: warning.WorkerConnections},
	{Pattern: regexp.MustCompile(`worker process \d+ exited on signal`), Warning: warning.ProxyWorkerDied},
	{Pattern: regexp.MustCompile(`upstream sent (unsupported|unexpected|invalid) FastCGI|upstream sent no valid HTTP`), Warning: warning.WrongProtocol},
	{Pattern: regexp.MustCompile(`upstream sent too big header`), Warning: warning.HeaderTooBig},
}}

func plan(s proxy.Spec) (proxy.Launch, error) {
	// nginx would read it as a variable in the path of a certificate, and has no escape.
	if s.Certificate != "" && strings.Contains(s.Dir, "$") {
		return proxy.Launch{}, fmt.Errorf("nginx cannot use a certificate in %s, whose name has a $; set TMPDIR to another directory", s.Dir)
	}
	config, err := Render(s)
	if err != nil {
		return proxy.Launch{}, fmt.Errorf("nginx template: %w", err)
	}
	config, counts := confine(config, s)
	const name = "nginx.conf"
	launch := proxy.Launch{ConfigName: name, Config: []byte(config),
		Argv: []string{s.Program, "-p", s.Dir + "/", "-c", filepath.Join(s.Dir, name)}}
	if atLeast(s.Build, 1, 19, 5) {
		launch.Argv = append(launch.Argv, "-e", "stderr")
	}
	if counts {
		launch.Opened = func() (int64, error) { return opened(s.Control) }
	}
	return launch, nil
}

// Render fills in the template, without what it takes to run in a private directory.
func Render(s proxy.Spec) (string, error) {
	text, values := stockTemplate, placeholders(s)
	if s.Template != "" {
		text = s.Template
	}
	out, err := proxy.Render("nginx", text, func(v string) (string, error) { return quote(v), nil }, values)
	if err != nil {
		return "", fmt.Errorf("%w; the placeholders are {{.%s}}", err, strings.Join(slices.Sorted(maps.Keys(values)), "}} {{."))
	}
	config := string(out)
	if !strings.Contains(config, s.Listen) {
		return "", fmt.Errorf("it does not listen where the load is sent; write \"listen {{.Listen}};\"")
	}
	if !strings.Contains(config, s.App.Addr) {
		return "", fmt.Errorf("it does not lead to the app; write \"server {{.Upstream}};\" in an upstream block")
	}
	return config, nil
}

// placeholders are ready to stand in a config, quoted where they need it.
func placeholders(s proxy.Spec) map[string]any {
	upstream, scheme, host := s.App.Addr, "http", "$http_host"
	if s.App.Unix {
		upstream = quote("unix:" + upstream)
	}
	if s.App.TLS {
		scheme = "https"
	}
	if s.App.Host != "" {
		host = literal(s.App.Host)
	}
	tls := s.Certificate != ""
	http2 := tls && strings.Contains(s.Build, "http_v2_module")
	ownDirective := atLeast(s.Build, 1, 25, 1)
	return map[string]any{
		"Listen": s.Listen, "Upstream": upstream, "Scheme": scheme, "Host": host, "ServerName": literal(s.App.ServerName),
		"FastCGI": s.App.FastCGI, "Params": params(s), "Dir": quote(s.Dir),
		"TLS": tls, "Certificate": quote(s.Certificate), "Key": quote(s.Key),
		"HTTP2": http2 && ownDirective, "HTTP2OnListen": http2 && !ownDirective, "KeepaliveTime": atLeast(s.Build, 1, 19, 10),
		"Workers": s.Workers, "Pool": s.Pool, "Buffering": s.Buffering, "Gzip": s.Gzip,
		"Connections": s.Connections, "Backlog": s.Backlog(),
		"WorkerConnections": min(s.Sockets(), s.OpenFiles), "OpenFiles": openFiles(s),
		// Without it one worker takes most connections. Only Linux spreads them.
		"ReusePort": s.Workers > 1 && runtime.GOOS == "linux",
	}
}

// openFiles allows each connection a temporary file. A worker also holds a
// channel to every other worker, and with reuseport its listening socket.
func openFiles(s proxy.Spec) int { return min(2*s.Sockets()+2*s.Workers, s.OpenFiles) }

// params are those of RFC 3875 that apps read, with the user's over them.
// nginx adds the request's headers by itself.
func params(s proxy.Spec) []string {
	values := map[string]string{
		"GATEWAY_INTERFACE": "CGI/1.1",
		"SERVER_PROTOCOL":   "$server_protocol",
		"REQUEST_METHOD":    "$request_method",
		"REQUEST_URI":       "$request_uri",
		"SCRIPT_NAME":       `""`,
		"PATH_INFO":         "$uri",
		"QUERY_STRING":      "$query_string",
		"CONTENT_TYPE":      "$content_type if_not_empty",
		"CONTENT_LENGTH":    "$content_length if_not_empty",
		"REMOTE_ADDR":       "$remote_addr",
		"REMOTE_PORT":       "$remote_port",
		"SERVER_NAME":       "$host",
		"SERVER_PORT":       "$server_port",
		// Drops a client's Proxy header, which apps mistake for their own setting.
		"HTTP_PROXY": `"" if_not_empty`,
	}
	if s.App.Host != "" {
		values["HTTP_HOST"] = literal(s.App.Host)
	}
	for name, value := range s.Params {
		values[name] = literal(value)
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, quote(name)+" "+values[name])
	}
	return lines
}

var plainWord = regexp.MustCompile(`^[\w./:@%+=,-]+$`)

func quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`).Replace(text) + `"`
}

// dollar is a variable that holds a dollar sign, for which nginx has no escape.
const dollar = "servebench_dollar"

// literal quotes text for a place where nginx would expand variables.
func literal(text string) string { return quote(strings.ReplaceAll(text, "$", "${"+dollar+"}")) }

var versionLine = regexp.MustCompile(`version: \w+/(\d+\.\d+\.\d+)`)

// atLeast compares the version in nginx -V. An unknown one counts as new.
func atLeast(build string, version ...int) bool {
	match, have := versionLine.FindStringSubmatch(build), make([]int, 3)
	if match == nil {
		return true
	}
	_, err := fmt.Sscanf(match[1], "%d.%d.%d", &have[0], &have[1], &have[2])
	return err != nil || slices.Compare(have, version) >= 0
}

// opened asks the server that confine adds. nginx numbers accepted and upstream
// connections from one counter, so the upstream ones are what was not accepted.
func opened(control string) (int64, error) {
	answer, err := proxy.Query(control, "GET / HTTP/1.0\r\n\r\n")
	if err != nil {
		return 0, err
	}
	_, serialText, _ := strings.Cut(answer, "Serial:")
	_, acceptedText, _ := strings.Cut(answer, "handled requests\n")
	var serial, accepted, handled int64
	if _, err := fmt.Sscan(serialText, &serial); err != nil {
		return 0, fmt.Errorf("nginx's status has no serial number: %w", err)
	}
	if _, err := fmt.Sscan(acceptedText, &accepted, &handled); err != nil {
		return 0, fmt.Errorf("nginx's status has no counts: %w", err)
	}
	return serial - handled, nil
}
