package generator

import (
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/load"
)

//go:embed wrk_report.lua
var wrkReportScript string

var wrk = driver{
	info: Info{Name: "wrk", Driver: true, MinBurst: time.Second, Unverified: []string{
		"bodies", "statuses, beyond counting those of 400 and up", "certificates", "requests that are never answered",
		"that failed responses stay out of the latency",
	}},
	totalsOnly: true,
	refuses:    wrkRefuses,
	run:        runWrk,
}

func wrkRefuses(config load.Config, burst load.Burst) string {
	_, header := plainRequest(config.Targets[0])
	for name, values := range header {
		if len(values) > 1 {
			return "send the header " + name + " twice"
		}
	}
	switch {
	case burst.Requests > 0:
		return "stop after a number of requests"
	case config.Targets[0].Method == "HEAD":
		return "read the response to a HEAD request"
	}
	return onlyTotals(config, burst)
}

func runWrk(ctx context.Context, j *job) (*load.Result, error) {
	address, script := wrkScript(j.config)
	path, err := j.file("request.lua", script)
	if err != nil {
		return nil, err
	}
	// wrk leaves out the connections that do not divide among its threads.
	threads := j.threads()
	for j.config.Connections%threads != 0 {
		threads--
	}
	cmd := j.command(ctx, "-t", strconv.Itoa(threads), "-c", strconv.Itoa(j.config.Connections),
		"-d", wholeSeconds(j.burst.Duration), "--timeout", wholeSeconds(j.config.Timeout), "-s", path, address)
	var out bytes.Buffer
	cmd.Stdout = &out
	runErr := j.execute(cmd)
	r, err := readWrk(out.Bytes(), int64(j.config.Connections))
	if err != nil {
		return nil, cmp.Or(runErr, err)
	}
	r.Threads = threads
	return r, nil
}

func wrkScript(config load.Config) (address string, script []byte) {
	target := config.Targets[0]
	address, header := plainRequest(target)
	if config.RequestsPerConn == 1 {
		header.Set("Connection", "close")
	}
	script = fmt.Appendf(nil, "wrk.method = %s\n", luaString(cmp.Or(target.Method, "GET")))
	for name := range header {
		script = fmt.Appendf(script, "wrk.headers[%s] = %s\n", luaString(name), luaString(header.Get(name)))
	}
	if len(target.Body) > 0 {
		script = fmt.Appendf(script, "wrk.body = %s\n", luaString(string(target.Body)))
	}
	return address, append(script, wrkReportScript...)
}

// luaString escapes every byte, so that no text can be read as code.
func luaString(text string) string {
	var quoted strings.Builder
	for _, b := range []byte(text) {
		fmt.Fprintf(&quoted, `\%03d`, b)
	}
	return `"` + quoted.String() + `"`
}

// wrkReport is what wrk_report.lua prints. Times are in microseconds.
type wrkReport struct {
	Duration, Requests, Bytes             int64
	Connect, Read, Write, Status, Timeout int64
	// Latencies counts the samples of each length, made-up ones included.
	Latencies map[int64]int64
}

func readWrk(out []byte, connections int64) (*load.Result, error) {
	var report wrkReport
	_, text, _ := bytes.Cut(out, []byte("\nservebench-report "))
	if json.NewDecoder(bytes.NewReader(text)).Decode(&report) != nil {
		return nil, errors.New("wrk printed no report; wrk 4.0 or later is needed")
	}
	r := &load.Result{Duration: time.Duration(report.Duration) * time.Microsecond, BytesIn: report.Bytes}
	// wrk's requests include those with an error status and those that came late,
	// and it does not say how many were both.
	late := min(report.Timeout, report.Requests-report.Status)
	r.OK = report.Requests - report.Status - late
	fail(r, load.CauseStatus, report.Status, "wrk saw a status of 400 or more")
	fail(r, load.CauseTimeout, late, "wrk got a response after the timeout")
	fail(r, load.CauseRefused, report.Connect, "wrk could not connect")
	fail(r, load.CauseReset, report.Read+report.Write, "wrk had a read or write error")

	r.Latency = report.measured(connections)
	if r.Latency.Count() != report.Requests-report.Timeout {
		return nil, errors.New("wrk's latencies do not add up to its requests. It counts an interim response, such as 100 or 103, as a request; " +
			"leave out --driver. If the server sends none, use wrk 4.1 or 4.2")
	}
	return r, nil
}

// measured takes out the samples that wrk makes up for requests that a slow response held back.
// For each real one it adds another at every whole interval below it, down to above the interval,
// which is a connection's mean time for a request. So what stands one interval higher is
// exactly what was added.
func (w *wrkReport) measured(connections int64) *load.Histogram {
	latency, interval := load.NewHistogram(), int64(math.MaxInt64)
	if each := w.Requests / connections; each > 0 {
		interval = w.Duration / each
	}
	for length, n := range w.Latencies {
		if length > interval {
			n -= w.Latencies[length+interval]
		}
		if n > 0 {
			latency.RecordN(time.Duration(length)*time.Microsecond, n)
		}
	}
	return latency
}
