package nginx

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

// placeholders are ready to stand in a config, quoted where they need it.
func placeholders(s program.Spec) map[string]any {
	scheme, host := "http", "$http_host"
	if s.App.TLS() {
		scheme = "https"
	}
	if s.Host != "" {
		host = literal(s.Host)
	}
	static := slices.Clone(s.Static)
	for i := range static {
		static[i].Dir = literal(static[i].Dir)
	}
	return map[string]any{
		"Listen": s.Listen.Addr, "Upstream": upstreamAddress(s.App), "Scheme": scheme, "Host": host, "ServerName": literal(s.App.Hostname()),
		"FastCGI": s.App.FastCGI(), "Params": params(s), "Dir": quote(s.Dir), "Static": static,
		"TLS": s.TLS(), "Certificate": quote(s.Certificate), "Key": quote(s.Key),
		"HTTP2": s.HTTP2 && hasHTTP2Directive(s), "HTTP2OnListen": s.HTTP2 && !hasHTTP2Directive(s), "KeepaliveTime": s.AtLeast(1, 19, 10),
		"Workers": s.Workers, "Pool": s.Pool, "Buffering": s.Buffering, "Gzip": s.Gzip,
		"Connections": s.Connections, "Streams": s.Streams, "Backlog": s.Backlog(),
		"WorkerConnections": min(s.Sockets(), s.OpenFiles), "OpenFiles": openFiles(s),
		// Without it one worker takes most connections. Only Linux spreads them.
		"ReusePort": s.Workers > 1 && runtime.GOOS == "linux",
	}
}

func upstreamAddress(app endpoint.Endpoint) string {
	if app.Unix {
		return quote("unix:" + app.Addr)
	}
	return app.Addr
}

// hasHTTP2Directive is false for the versions that turn HTTP/2 on by a word in listen.
func hasHTTP2Directive(s program.Spec) bool { return s.AtLeast(1, 25, 1) }

// stockPlaceholders are those of a user's template, and what only ours needs.
func stockPlaceholders(s program.Spec) map[string]any {
	values, module, name, listen := placeholders(s), "proxy", "app", ""
	if s.App.FastCGI() {
		module = "fastcgi"
	} else if s.App.Link() == endpoint.UWSGI {
		module = "uwsgi"
	}
	if s.TLS() {
		listen += " ssl"
	}
	if values["HTTP2OnListen"] == true {
		listen += " http2"
	}
	// Of the sites on a port, only one may tune its socket.
	if s.Site {
		name = s.Name + "-app"
	} else if listen += fmt.Sprint(" backlog=", s.Backlog()); values["ReusePort"] == true {
		listen += " reuseport"
	}
	var replicas []string
	for _, replica := range s.Replicas {
		replicas = append(replicas, upstreamAddress(replica))
	}
	maps.Copy(values, map[string]any{
		"Replicas": replicas,
		"Module":   module, "App": name, "ListenOptions": listen, "Port": s.Listen.Port(), "FixedHost": s.Host != "", "Claims": program.Claims,
		"Name": s.Name, "Site": s.Site, "Domains": strings.Join(s.Domains, " "), "IPv6": s.IPv6, "Redirect": s.Redirect,
		"DomainPattern": strings.ReplaceAll(strings.Join(s.Domains, "|"), ".", `\.`),
		"OwnURL":        literal(fmt.Sprint(values["Scheme"], "://", s.Host, "/")),
		"AppIdle":       s.Idle(), "AppLimit": s.LimitPerWorker(s.Workers), "LargestBody": s.LargestBody, "Underscores": s.Underscores,
	})
	return values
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
		"HTTPS":             "$https if_not_empty",

		"HTTP_X_FORWARDED_FOR":   "$remote_addr",
		"HTTP_X_FORWARDED_PROTO": "$scheme",
		"HTTP_X_FORWARDED_HOST":  "$http_host if_not_empty",
	}
	for _, name := range program.Claims {
		values["HTTP_"+strings.ToUpper(strings.ReplaceAll(name, "-", "_"))] = `"" if_not_empty`
	}
	if s.Host != "" {
		values["HTTP_HOST"], values["HTTP_X_FORWARDED_HOST"] = literal(s.Host), literal(s.Host)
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

// dollar is a variable that holds a dollar sign, for which nginx has no escape.
const dollar = "servebench_dollar"

// literal quotes text for a place where nginx would expand variables.
func literal(text string) string { return quote(withDollars(text)) }

func withDollars(text string) string { return strings.ReplaceAll(text, "$", "${"+dollar+"}") }
