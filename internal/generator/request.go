package generator

import (
	"fmt"
	"os"
	"strings"

	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/load"
)

// RequestConfig is the load that sends r to base, which is a LISTEN form or an
// http or https URL. The request's path replaces any that base has. The caller
// sets the connections and threads.
func RequestConfig(r study.Request, base string) (load.Config, error) {
	config := load.Config{
		Timeout:         r.Timeout,
		RequestsPerConn: r.PerConnection,
		HTTP2:           r.HTTP2,
		Insecure:        r.Insecure,
	}
	target := load.Target{Name: r.Name, Method: r.Method, Body: r.Body, Params: r.Params}
	target.Expect.Status = r.ExpectStatus
	if r.ExpectBody != "" {
		target.Expect.Contains = []byte(r.ExpectBody)
	}
	var err error
	if target.URL, config.UnixSocket, err = requestURL(base, r.Path); err != nil {
		return load.Config{}, err
	}
	for _, line := range r.Headers {
		header, err := load.ParseHeader(line)
		if err != nil {
			return load.Config{}, err
		}
		target.Header = append(target.Header, header)
	}
	if r.CAFile != "" {
		if config.CAPEM, err = os.ReadFile(r.CAFile); err != nil {
			return load.Config{}, fmt.Errorf("reading the CA file: %w", err)
		}
	}
	config.Targets = []load.Target{target}
	return config, nil
}

// requestURL works on text, so that the path is sent as the user spelled it.
func requestURL(base, path string) (address, socket string, err error) {
	scheme, rest, found := strings.Cut(base, "://")
	if !found {
		return "", "", fmt.Errorf("URL %q has no scheme; write it as http://HOST:PORT/PATH", base)
	}
	if path != "" && !strings.HasPrefix(path, "/") {
		path = "/" + path
	}
	if protocol, unix := strings.CutSuffix(scheme, "+unix"); unix {
		if !strings.HasPrefix(rest, "/") {
			return "", "", fmt.Errorf("URL %q has no absolute socket path; write it as %s:///PATH, with three slashes", base, scheme)
		}
		return protocol + "://localhost/" + strings.TrimPrefix(path, "/"), rest, nil
	}
	if path == "" {
		return base, "", nil
	}
	if end := strings.IndexAny(rest, "/?#"); end >= 0 {
		rest = rest[:end]
	}
	return scheme + "://" + rest + path, "", nil
}
