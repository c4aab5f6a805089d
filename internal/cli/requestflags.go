package cli

import (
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
	headers, params              []string
	method, body, expectBody     string
	caFile                       string
	timeout                      secondsValue
	perConnection, expectStatus  int
	noKeepAlive, insecure, http2 bool

	// bodyRead keeps a pipe's content for the groups after the first.
	bodyRead []byte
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
	flags.StringArrayVar(&f.params, "param", nil, "send this `NAME=VALUE` FastCGI param (repeatable)")
}

// apply sets in r what the user gave, and leaves the rest. Its errors are bad input.
func (f *requestFlags) apply(cmd *cobra.Command, r *study.Request) error {
	given := cmd.Flags().Changed
	for _, step := range []func(func(string) bool, *study.Request) error{f.applyMessage, f.applyLink, f.applyChecks} {
		if err := step(given, r); err != nil {
			return usage(err)
		}
	}
	return nil
}

func (f *requestFlags) applyMessage(given func(string) bool, r *study.Request) (err error) {
	if r.Headers, err = overrideHeaders(r.Headers, f.headers); err != nil {
		return fmt.Errorf("-H: %w", err)
	}
	if given("body") {
		if f.bodyRead == nil {
			if f.bodyRead, err = readRequestBody(f.body); err != nil {
				return fmt.Errorf("--body: %w", err)
			}
		}
		r.Body = f.bodyRead
		if r.Method == "" {
			r.Method = "POST"
		}
	}
	if given("method") {
		if _, err := load.ParseHeader(f.method + ":"); err != nil || strings.ContainsAny(f.method, ": \t") {
			return fmt.Errorf("-m: %q is not a method; give one word, such as GET or POST", f.method)
		}
		r.Method = strings.ToUpper(f.method)
	}
	if len(f.params) > 0 {
		params := map[string]string{}
		maps.Copy(params, r.Params)
		for _, param := range f.params {
			name, value, found := strings.Cut(param, "=")
			if !found || name == "" {
				return fmt.Errorf("--param: %q is not NAME=VALUE; write it as SCRIPT_FILENAME=/srv/index.php", param)
			}
			params[name] = value
		}
		r.Params = params
	}
	return nil
}

func (f *requestFlags) applyLink(given func(string) bool, r *study.Request) error {
	if given("timeout") {
		if f.timeout == 0 {
			return errors.New("--timeout must be above 0, as in --timeout 5s")
		}
		r.Timeout = time.Duration(f.timeout)
	}
	switch {
	case f.perConnection < 0:
		return errors.New("--requests-per-conn must be 1 or more, or 0 for no limit")
	case f.noKeepAlive && given("requests-per-conn") && f.perConnection != 1:
		return errors.New("--no-keepalive means one request a connection; give it or --requests-per-conn, not both")
	case f.noKeepAlive:
		r.PerConnection = 1
	case given("requests-per-conn") || given("no-keepalive"):
		r.PerConnection = f.perConnection
	}
	if given("http2") {
		r.HTTP2 = f.http2
	}
	if given("insecure") {
		r.Insecure = f.insecure
	}
	if given("ca-file") {
		pem, err := readAtMost(f.caFile, 16<<20)
		if err != nil {
			return fmt.Errorf("--ca-file: %w", err)
		}
		if !x509.NewCertPool().AppendCertsFromPEM(pem) {
			return fmt.Errorf("--ca-file: %s holds no PEM certificate; one starts with -----BEGIN CERTIFICATE-----", f.caFile)
		}
		r.CAFile = f.caFile
	}
	return nil
}

func (f *requestFlags) applyChecks(given func(string) bool, r *study.Request) error {
	if given("expect-status") {
		if f.expectStatus < 200 || f.expectStatus > 599 {
			return fmt.Errorf("--expect-status: %d is not a final status; give one from 200 to 599", f.expectStatus)
		}
		r.ExpectStatus = f.expectStatus
	}
	if given("expect-body") {
		r.ExpectBody = f.expectBody
	}
	return nil
}

// overrideHeaders returns the lines of old whose names are not in added, and then added.
func overrideHeaders(old, added []string) ([]string, error) {
	kept := slices.Clone(old)
	var lines []string
	for _, line := range added {
		header, err := load.ParseHeader(line)
		if err != nil {
			return nil, err
		}
		kept = slices.DeleteFunc(kept, func(line string) bool {
			name, _, _ := strings.Cut(line, ":")
			return strings.EqualFold(strings.TrimSpace(name), header.Name)
		})
		lines = append(lines, header.Name+": "+header.Value)
	}
	return append(kept, lines...), nil
}

func readRequestBody(value string) ([]byte, error) {
	if name, isFile := strings.CutPrefix(value, "@"); isFile {
		return readAtMost(name, maxRequestBody)
	}
	return []byte(value), nil
}

// readAtMost reads a file, or standard input for "-".
func readAtMost(name string, limit int) ([]byte, error) {
	if name == "-" {
		return input.Read(os.Stdin, "standard input", limit)
	}
	return input.ReadFile(name, limit)
}

// secondsValue is a duration flag that reads a bare number as seconds.
type secondsValue time.Duration

func (v *secondsValue) Set(text string) error {
	d, err := load.ParseDuration(text)
	*v = secondsValue(d)
	return err
}

func (v *secondsValue) String() string {
	if *v == 0 {
		return "0"
	}
	return time.Duration(*v).String()
}

func (*secondsValue) Type() string { return "duration" }
