package generator

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/load"
)

var vegeta = driver{
	info: Info{Name: "vegeta", OpenLoop: true, Driver: true, MinBurst: time.Second, Unverified: []string{
		"header bytes, which it leaves out of the bytes read", "when a request was due, which is inferred from its number",
	}},
	refuses: vegetaRefuses,
	run:     runVegeta,
}

func vegetaRefuses(config load.Config, _ load.Burst) string {
	if config.HTTP2 && config.RequestsPerConn == 1 {
		return "speak HTTP/2 without keep-alive"
	}
	return ""
}

func runVegeta(ctx context.Context, j *job) (*load.Result, error) {
	args, err := vegetaArgs(j)
	if err != nil {
		return nil, err
	}
	targets, err := vegetaTargets(j.config.Targets)
	if err != nil {
		return nil, err
	}
	cmd := j.command(ctx, args...)
	cmd.Env = append(cmd.Env, "NO_PROXY=*", "no_proxy=*")
	cmd.Stdin = &cycle{lines: targets, count: cmp.Or(j.burst.Requests, int64(len(targets)))}
	results, out := io.Pipe()
	cmd.Stdout = out
	ran := make(chan error, 1)
	go func() {
		ran <- j.execute(cmd)
		out.Close()
	}()
	r, err := readVegeta(results, j.config, j.burst)
	results.Close()
	if runErr := <-ran; ctx.Err() == nil && cmp.Or(runErr, err) != nil {
		return nil, cmp.Or(runErr, err)
	}
	r.Threads = j.threads()
	return r, nil
}

func vegetaArgs(j *job) ([]string, error) {
	config, workers := j.config, strconv.Itoa(j.config.Connections)
	rate := fmt.Sprintf("%.0f/1s", j.burst.Rate)
	if j.burst.Rate != math.Trunc(j.burst.Rate) {
		rate = "1/" + interval(j.burst.Rate).String()
	}
	args := []string{
		"-cpus=" + strconv.Itoa(j.threads()), "attack", "-format=json", "-redirects=-1", "-rate=" + rate,
		"-duration=" + j.burst.Duration.String(), "-timeout=" + config.Timeout.String(),
		"-workers=" + workers, "-max-workers=" + workers, "-max-connections=" + workers,
		"-keepalive=" + strconv.FormatBool(config.RequestsPerConn == 0),
		"-insecure=" + strconv.FormatBool(config.Insecure), "-unix-socket=" + config.UnixSocket,
		"-http2=" + strconv.FormatBool(config.HTTP2),
		"-h2c=" + strconv.FormatBool(config.HTTP2 && strings.HasPrefix(config.Targets[0].URL, "http:")),
		// vegeta has no count, but reading lazily it stops when its targets do.
		"-lazy=" + strconv.FormatBool(j.burst.Requests > 0),
	}
	if len(config.CAPEM) == 0 {
		return args, nil
	}
	path, err := j.file("ca.pem", config.CAPEM)
	return append(args, "-root-certs="+path), err
}

func interval(rate float64) time.Duration { return time.Duration(float64(time.Second) / rate) }

// vegetaTargets is a line of JSON for each target. Its number goes in the URL's
// fragment, which is never sent but comes back in the results.
func vegetaTargets(targets []load.Target) ([][]byte, error) {
	var lines [][]byte
	for i, t := range targets {
		address, header := plainRequest(t)
		// Go's client would otherwise ask for gzip.
		header.Set("Accept-Encoding", cmp.Or(header.Get("Accept-Encoding"), "identity"))
		line, err := json.Marshal(map[string]any{
			"method": cmp.Or(t.Method, "GET"), "url": address + "#" + strconv.Itoa(i), "header": header, "body": t.Body,
		})
		if err != nil {
			return nil, err
		}
		lines = append(lines, append(line, '\n'))
	}
	return lines, nil
}

// cycle reads as count lines, taken from lines in turn.
type cycle struct {
	lines       [][]byte
	count, done int64
	unread      bytes.Buffer
}

func (c *cycle) Read(p []byte) (int, error) {
	for ; c.unread.Len() < len(p) && c.done < c.count; c.done++ {
		c.unread.Write(c.lines[c.done%int64(len(c.lines))])
	}
	return c.unread.Read(p)
}

// vegetaHit has the fields of vegeta's results that we read.
type vegetaHit struct {
	Seq               uint64
	Code              uint16
	Timestamp         time.Time
	Latency           time.Duration
	BytesIn, BytesOut uint64
	Error, URL        string
	Body              []byte
	Headers           http.Header
}

// vegetaTally adds results up as they come, so that a long run takes no more memory.
type vegetaTally struct {
	load.Result
	config load.Config
	burst  load.Burst
	// began is the start of the schedule: the latest that fits every send so far.
	began, first, last time.Time
}

// readVegeta returns what it could read, also with an error.
func readVegeta(results io.Reader, config load.Config, burst load.Burst) (*load.Result, error) {
	t := &vegetaTally{config: config, burst: burst}
	t.Latency, t.RawLatency, t.Status = load.NewHistogram(), load.NewHistogram(), map[int]int64{}
	for _, target := range config.Targets {
		t.Targets = append(t.Targets, load.TargetResult{
			Name:   cmp.Or(target.Name, cmp.Or(target.Method, "GET")+" "+target.URL),
			Errors: map[load.Cause]int64{}, Status: map[int]int64{}, Latency: load.NewHistogram(),
		})
	}
	decoder := gob.NewDecoder(results)
	for {
		var hit vegetaHit
		if err := decoder.Decode(&hit); errors.Is(err, io.EOF) {
			return &t.Result, nil
		} else if err != nil {
			return &t.Result, fmt.Errorf("vegeta's results are not understood: %w", err)
		}
		// The result that says the targets ran out has no URL.
		_, number, _ := strings.Cut(hit.URL, "#")
		if i, err := strconv.Atoi(number); err == nil && i >= 0 && i < len(t.Targets) {
			t.add(&hit, i)
		}
	}
}

func (t *vegetaTally) add(hit *vegetaHit, i int) {
	target := &t.Targets[i]
	target.Requests++
	t.BytesIn += int64(hit.BytesIn)
	t.BytesOut += int64(hit.BytesOut)
	if hit.Code != 0 {
		t.Status[int(hit.Code)]++
		target.Status[int(hit.Code)]++
	}
	late := t.clockIn(hit)
	cause, example := judge(hit, &t.config.Targets[i].Expect)
	if cause == "" {
		t.OK++
		target.OK++
	} else {
		fail(&t.Result, cause, 1, example)
		target.Failed++
		target.Errors[cause]++
	}
	if cause == "" || cause == load.CauseTimeout {
		t.RawLatency.Record(hit.Latency)
		t.Latency.Record(late + hit.Latency)
		target.Latency.Record(late + hit.Latency)
	}
}

// clockIn widens the duration to hold a request, and returns how late it was sent.
func (t *vegetaTally) clockIn(hit *vegetaHit) time.Duration {
	if t.first.IsZero() || hit.Timestamp.Before(t.first) {
		t.first = hit.Timestamp
	}
	if end := hit.Timestamp.Add(hit.Latency); end.After(t.last) {
		t.last = end
	}
	t.Duration = t.last.Sub(t.first)
	if t.burst.Rate == 0 {
		return 0
	}
	step := interval(t.burst.Rate)
	// n requests at a rate take n steps, though only n-1 lie between the first and the last.
	t.Duration = max(t.Duration, time.Duration(t.OK+t.Failed+1)*step)
	start := hit.Timestamp.Add(-time.Duration(hit.Seq) * step)
	if t.began.IsZero() || start.Before(t.began) {
		t.began = start
	}
	return start.Sub(t.began)
}

// judge returns no cause for a correct response.
func judge(hit *vegetaHit, want *load.Expect) (cause load.Cause, example string) {
	status, body := int(hit.Code), hit.Body
	if status == 0 {
		return cmp.Or(causeInText(hit.Error), load.CauseProtocol), hit.Error
	}
	var err error
	if want.Decode {
		body, err = load.Decode(hit.Headers.Get("Content-Encoding"), body)
	}
	switch cause := want.Check(status, body); {
	case cause == load.CauseStatus:
		return cause, fmt.Sprintf("status %d", status)
	case err != nil:
		return load.CauseBody, "a body that cannot be decoded: " + err.Error()
	case cause != "":
		return cause, fmt.Sprintf("a body of %d bytes that is not the expected one", len(body))
	}
	return "", ""
}
