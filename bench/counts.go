package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/fcgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"text/tabwriter"
	"time"

	"github.com/servebench/servebench/internal/record"
)

func init() { register("counts", "load's counts against the server's own", benchCounts) }

// countMode is a way to run servebench load. AGENT stands for a local agent.
type countMode struct{ scheme, flags string }

var countModes = []countMode{
	{"http", "-c100"},
	{"http", "-c100 -t2"},
	{"http", "-c10 -n1001"},
	{"http", "-c10 -n5000 --no-keepalive"},
	{"http", "-c10 --requests-per-conn=70"},
	{"http", "-R2000"},
	{"http", "-R0..4000"},
	{"http", "-c100 --body=hello"},
	{"http+unix", "-c100"},
	{"https", "-c20 --insecure"},
	{"https", "-c20 --insecure --http2"},
	{"fcgi", "-c20"},
	{"fcgi+unix", "-c20"},
	{"http", "-c101 AGENT AGENT"},
}

// serverCounts is a handler that fails every tenth request, and keeps its own counts.
type serverCounts struct{ requests, failed atomic.Int64 }

func (c *serverCounts) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	if c.requests.Add(1)%10 == 0 {
		c.failed.Add(1)
		w.WriteHeader(http.StatusBadGateway)
	}
	w.Write([]byte("Hello World\n"))
}

func benchCounts(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("counts", flag.ExitOnError)
	duration := flags.Duration("d", 2*time.Second, "load for each mode")
	if err := flags.Parse(args); err != nil {
		return err
	}
	binary, err := buildServebench(ctx)
	if err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "link\tflags\tour ok\tserver's 200s\tour failed\tserver's 502s\tequal")
	for _, mode := range countModes {
		var theirs serverCounts
		ours, runErr := runCountMode(ctx, binary, mode, *duration, &theirs)
		if runErr != nil {
			return runErr
		}
		ok, failed := theirs.requests.Load()-theirs.failed.Load(), theirs.failed.Load()
		equal := ours.OK == ok && ours.Failed == failed
		fmt.Fprintf(table, "%s\t%s\t%d\t%d\t%d\t%d\t%t\n", mode.scheme, mode.flags, ours.OK, ok, ours.Failed, failed, equal)
		if !equal {
			err = errors.New("the counts differ")
		}
	}
	return err
}

func runCountMode(ctx context.Context, binary string, mode countMode, duration time.Duration, handler http.Handler) (*record.LoadResult, error) {
	dir, err := os.MkdirTemp("/tmp", "counts")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	server := httptest.NewUnstartedServer(handler)
	defer server.Close()
	if strings.HasSuffix(mode.scheme, "+unix") {
		socket, err := net.Listen("unix", filepath.Join(dir, "socket"))
		if err != nil {
			return nil, err
		}
		server.Listener.Close()
		server.Listener = socket
	}
	switch mode.scheme {
	case "https":
		server.EnableHTTP2 = strings.Contains(mode.flags, "--http2")
		server.StartTLS()
	case "fcgi", "fcgi+unix":
		go func() { _ = fcgi.Serve(server.Listener, handler) }() // it ends with the listener
	default:
		server.Start()
	}
	args := []string{"load", "--json", "-d", duration.String(), mode.scheme + "://" + server.Listener.Addr().String()}
	for _, word := range strings.Fields(mode.flags) {
		args = append(args, strings.Replace(word, "AGENT", "--generator=PATH='"+filepath.Dir(binary)+"'", 1))
	}
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%v: %w", mode, err)
	}
	var result record.LoadResult
	return &result, json.Unmarshal(out, &result)
}
