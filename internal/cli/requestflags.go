package cli

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/input"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/load"
)

// maxRequestBody is held in memory, and sent to each generator.
const maxRequestBody = 64 << 20

// requestFlags say what is sent, for every command that sends load.
type requestFlags struct {
	headers, params                      []string
	method, body, expectBody             string
	caFile                               string
	timeout                              secondsValue
	perConnection, expectStatus, streams int
	noKeepAlive, insecure, http2         bool
	// path is a flag that each command words for itself.
	path pathValue
}

func (f *requestFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "send this `'Name: value'` header (repeatable)")
	flags.StringVarP(&f.method, "method", "m", "", "the request's `METHOD` (default GET, or POST with a body)")
	flags.StringVar(&f.body, "body", "", "the request's body: `TEXT`, @FILE, or @- for standard input")
	flags.Var(&f.timeout, "timeout", "count a request as failed after this long")
	flags.BoolVar(&f.noKeepAlive, "no-keepalive", false, "open a new connection for each request")
	flags.IntVar(&f.perConnection, "requests-per-conn", 0, "open a new connection after `N` requests")
	flags.IntVar(&f.expectStatus, "expect-status", 0, "count only this `STATUS` as ok (default 200 to 399)")
	flags.StringVar(&f.expectBody, "expect-body", "", "count only a body that contains `TEXT` as ok")
	flags.BoolVar(&f.insecure, "insecure", false, "accept any TLS certificate")
	flags.StringVar(&f.caFile, "ca-file", "", "trust the TLS certificates in this PEM `FILE`")
	flags.BoolVar(&f.http2, "http2", false, "speak HTTP/2; over http://, with prior knowledge")
	flags.IntVar(&f.streams, "streams", 0, "keep `N` requests in flight on each HTTP/2 connection (default 1)")
	flags.StringArrayVar(&f.params, "param", nil, "send this `NAME=VALUE` FastCGI param (repeatable)")
}

// change returns what sets in a request what the user gave, and leaves the rest.
func (f *requestFlags) change(cmd *cobra.Command) (func(*study.Request), error) {
	given := cmd.Flags().Changed
	mine, err := f.parse(given)
	return func(r *study.Request) {
		r.Path, r.Timeout, r.CAFile = cmp.Or(mine.Path, r.Path), cmp.Or(mine.Timeout, r.Timeout), cmp.Or(mine.CAFile, r.CAFile)
		r.Method, r.ExpectStatus = cmp.Or(mine.Method, r.Method), cmp.Or(mine.ExpectStatus, r.ExpectStatus)
		r.Streams = cmp.Or(mine.Streams, r.Streams)
		r.Headers = append(slices.DeleteFunc(slices.Clone(r.Headers), func(line string) bool {
			return slices.ContainsFunc(mine.Headers, func(other string) bool { return headerName(other) == headerName(line) })
		}), mine.Headers...)
		if len(mine.Params) > 0 {
			r.Params = maps.Collect(maps.All(r.Params))
			maps.Copy(r.Params, mine.Params)
		}
		if given("body") {
			r.Body, r.Method = mine.Body, cmp.Or(r.Method, "POST")
		}
		if given("requests-per-conn") || given("no-keepalive") {
			r.PerConnection = mine.PerConnection
		}
		if given("http2") {
			r.HTTP2 = f.http2
		}
		if given("insecure") {
			r.Insecure = f.insecure
		}
		if given("expect-body") {
			r.ExpectBody = f.expectBody
		}
	}, err
}

func headerName(line string) string {
	header, _ := load.ParseHeader(line)
	return strings.ToLower(header.Name)
}

// parse makes a request of the flags that can be wrong.
func (f *requestFlags) parse(given func(string) bool) (r study.Request, err error) {
	r = study.Request{Path: rooted(f.path.String()), Method: strings.ToUpper(f.method), Body: []byte(f.body), Params: map[string]string{},
		Timeout: time.Duration(f.timeout), PerConnection: f.perConnection, ExpectStatus: f.expectStatus, Streams: f.streams, CAFile: f.caFile}
	switch {
	case given("method") && (f.method == "" || study.Request{Method: f.method}.Validate() != nil):
		return r, fmt.Errorf("-m: %q is not a method; give one word, such as GET or POST", f.method)
	case given("timeout") && f.timeout == 0:
		return r, errors.New("--timeout must be above 0, as in --timeout 5s")
	case given("expect-status") && (f.expectStatus < 200 || f.expectStatus > 599):
		return r, fmt.Errorf("--expect-status: %d is not a final status; give one from 200 to 599", f.expectStatus)
	case given("streams") && f.streams < 1:
		return r, errors.New("--streams must be above 0")
	case f.perConnection < 0:
		return r, errors.New("--requests-per-conn must be 1 or more, or 0 for no limit")
	case f.noKeepAlive && given("requests-per-conn") && f.perConnection != 1:
		return r, errors.New("--no-keepalive means one request a connection; give it or --requests-per-conn, not both")
	case f.noKeepAlive:
		r.PerConnection = 1
	}
	for _, line := range f.headers {
		header, err := load.ParseHeader(line)
		if err != nil {
			return r, fmt.Errorf("-H: %w", err)
		}
		r.Headers = append(r.Headers, header.Name+": "+header.Value)
	}
	for _, param := range f.params {
		name, value, found := strings.Cut(param, "=")
		if !found || name == "" {
			return r, fmt.Errorf("--param: %q is not NAME=VALUE; write it as SCRIPT_FILENAME=/srv/index.php", param)
		}
		r.Params[name] = value
	}
	if name, isFile := strings.CutPrefix(f.body, "@"); isFile {
		if r.Body, err = readAtMost(name, maxRequestBody); err != nil {
			return r, fmt.Errorf("--body: %w", err)
		}
	}
	if given("ca-file") {
		pem, err := readAtMost(f.caFile, 16<<20)
		if err != nil {
			return r, fmt.Errorf("--ca-file: %w", err)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(pem) {
			return r, fmt.Errorf("--ca-file: %s holds no PEM certificate; one starts with -----BEGIN CERTIFICATE-----", f.caFile)
		}
	}
	return r, r.Validate()
}

// readAtMost reads a file, or standard input for "-".
func readAtMost(name string, limit int) ([]byte, error) {
	if name == "-" {
		return input.Read(os.Stdin, "standard input", limit)
	}
	return input.ReadFile(name, limit)
}
