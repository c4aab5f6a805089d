package nginx

import (
	"fmt"
	"maps"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/programs/program"
)

// placeholders are ready to stand in a config, quoted where they need it.
func placeholders(s program.Spec) map[string]any {
	upstream, scheme, host := s.App.Addr, "http", "$http_host"
	if s.App.Unix {
		upstream = quote("unix:" + upstream)
	}
	if s.App.TLS() {
		scheme = "https"
	}
	if s.Host != "" {
		host = literal(s.Host)
	}
	tls := s.Certificate != ""
	http2 := tls && strings.Contains(s.BuildInfo, "http_v2_module")
	ownDirective := atLeast(s.BuildInfo, 1, 25, 1)
	return map[string]any{
		"Listen": s.Listen.Addr, "Upstream": upstream, "Scheme": scheme, "Host": host, "ServerName": literal(s.App.Hostname()),
		"FastCGI": s.App.FastCGI(), "Params": params(s), "Dir": quote(s.Dir),
		"TLS": tls, "Certificate": quote(s.Certificate), "Key": quote(s.Key),
		"HTTP2": http2 && ownDirective, "HTTP2OnListen": http2 && !ownDirective, "KeepaliveTime": atLeast(s.BuildInfo, 1, 19, 10),
		"Workers": s.Workers, "Pool": s.Pool, "Buffering": s.Buffering, "Gzip": s.Gzip,
		"Connections": s.Connections, "Backlog": s.Backlog(),
		"WorkerConnections": min(s.Sockets(), s.OpenFiles), "OpenFiles": openFiles(s),
		// Without it one worker takes most connections. Only Linux spreads them.
		"ReusePort": s.Workers > 1 && runtime.GOOS == "linux",
	}
}

// openFiles allows each connection a temporary file. A worker also holds a
// channel to every other worker, and with reuseport its listening socket.
func openFiles(s program.Spec) int { return min(2*s.Sockets()+2*s.Workers, s.OpenFiles) }

// params are those of RFC 3875 that apps read, with the user's over them.
// nginx adds the request's headers by itself.
func params(s program.Spec) []string {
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
	if s.Host != "" {
		values["HTTP_HOST"] = literal(s.Host)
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
