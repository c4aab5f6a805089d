package generator

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/load"
)

var ab = driver{
	info: Info{Name: "ab", Driver: true, MinBurst: time.Second, Unverified: []string{
		"bodies", "statuses, beyond counting those outside 2xx as failed", "certificates",
		"that every response is complete", "that failed responses stay out of the latency",
		"latency above p99 to better than 1 ms",
	}},
	totalsOnly: true,
	refuses:    abRefuses,
	run:        runAB,
}

// ab keeps a record of each request, and needs room for them before it starts.
const (
	abMaxRequests = 50_000_000
	abMaxRate     = 500_000
)

func abRefuses(config load.Config, burst load.Burst) string {
	target := config.Targets[0]
	switch {
	case target.Expect.Status >= 300:
		return "count a status outside 2xx as ok"
	case target.Method == "HEAD" && len(target.Body) > 0:
		return "send a body with HEAD"
	case config.Connections > 20_000:
		return "open more than 20,000 connections"
	case burst.Requests > abMaxRequests:
		return "send more than 50 million requests"
	}
	return onlyTotals(config, burst)
}

func runAB(ctx context.Context, j *job) (*load.Result, error) {
	request, err := abRequest(j)
	if err != nil {
		return nil, err
	}
	percentiles, times := filepath.Join(j.dir, "percentiles.csv"), filepath.Join(j.dir, "times.tsv")
	args := []string{"-q", "-r", "-s", wholeSeconds(j.config.Timeout), "-e", percentiles, "-g", times}
	if j.burst.Duration > 0 {
		args = append(args, "-t", wholeSeconds(j.burst.Duration))
	}
	// -n comes after -t, which sets a count of its own.
	count := cmp.Or(j.burst.Requests, int64(min((j.burst.Duration.Seconds()+1)*abMaxRate, abMaxRequests)))
	args = append(args, "-n", strconv.FormatInt(count, 10), "-c", strconv.FormatInt(min(count, int64(j.config.Connections)), 10))
	cmd := j.command(ctx, append(args, request...)...)
	var out bytes.Buffer
	cmd.Stdout = &out
	runErr := j.execute(cmd)
	r, err := readAB(out.String())
	if err != nil {
		return nil, cmp.Or(runErr, err)
	}
	r.Latency, err = abLatency(percentiles, times)
	return r, err
}

// abRequest is the arguments that say what to send, the URL last.
func abRequest(j *job) ([]string, error) {
	target := j.config.Targets[0]
	address, header := plainRequest(target)
	var args []string
	if j.config.RequestsPerConn == 0 {
		args = append(args, "-k")
	}
	// Without -l, ab fails a body whose length is not the first one's. One text may be compressed to several lengths.
	if !target.Expect.CheckBody || len(target.Expect.Encoded) > 0 {
		args = append(args, "-l")
	}
	if len(target.Body) > 0 {
		path, err := j.file("body", target.Body)
		if err != nil {
			return nil, err
		}
		args = append(args, "-p", path, "-T", cmp.Or(header.Get("Content-Type"), "text/plain"))
		header.Del("Content-Type")
		header.Del("Content-Length")
	}
	if target.Method == "HEAD" {
		args = append(args, "-i")
	} else {
		args = append(args, "-m", cmp.Or(target.Method, "GET"))
	}
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			args = append(args, "-H", name+": "+value)
		}
	}
	return append(args, address), nil
}

var abFigure = regexp.MustCompile(`(?m)(?:^|\(|, )([A-Z][\w -]+): +([\d.]+)`)

func readAB(out string) (*load.Result, error) {
	_, totals, found := strings.Cut(out, "Concurrency Level:")
	if !found {
		return nil, errors.New("ab printed no report")
	}
	figures := map[string]float64{}
	for _, match := range abFigure.FindAllStringSubmatch(totals, -1) {
		if _, seen := figures[match[1]]; !seen {
			figures[match[1]], _ = strconv.ParseFloat(match[2], 64)
		}
	}
	count := func(name string) int64 { return int64(figures[name]) }
	r := &load.Result{Threads: 1, BytesIn: count("Total transferred"), OK: count("Complete requests")}
	if rate := figures["Requests per second"]; rate > 1000 {
		// The time is printed to a millisecond, which is too coarse for a short run.
		r.Duration = time.Duration(float64(r.OK) / rate * float64(time.Second))
	} else {
		r.Duration = time.Duration(figures["Time taken for tests"] * float64(time.Second))
	}
	// ab's complete requests include the failed ones, some of them under several heads.
	failComplete := func(cause load.Cause, n int64, example string) {
		n = min(max(n, 0), r.OK)
		r.OK -= n
		fail(r, cause, n, example)
	}
	if r.BytesIn == 0 {
		failComplete(load.CauseReset, r.OK, "ab received nothing")
	}
	failComplete(load.CauseStatus, count("Non-2xx responses"), "ab saw a status outside 2xx")
	failComplete(load.CauseReset, max(count("Receive"), count("Exceptions"))+count("Write errors"), "ab had a read or write error")
	failComplete(load.CauseBody, count("Length")-r.Failed, "ab saw a body of another length than the first")
	if strings.Contains(totals, "(Connect:") {
		fail(r, load.CauseRefused, count("Connect"), "ab could not connect")
	}
	return r, nil
}

// abLatency joins ab's two files. One has each whole percentile to a microsecond;
// the other has every request, in order, but only to a millisecond.
func abLatency(percentilesPath, timesPath string) (*load.Histogram, error) {
	h := load.NewHistogram()
	edges, err := readColumn(percentilesPath, ",", 1)
	if err != nil {
		return nil, err
	}
	times, err := readColumn(timesPath, "\t", 4)
	if err != nil || len(edges) < 2 {
		return h, err
	}
	for rank, ms := range times {
		at := float64(rank) / float64(max(len(times)-1, 1)) * float64(len(edges)-1)
		step := min(int(at), len(edges)-2)
		low, high := float64(edges[step]), float64(edges[step+1])
		estimate := min(max(float64(ms), low), high)
		if high-low < 1 {
			estimate = low + (high-low)*(at-float64(step))
		} else if rank == len(times)-1 {
			estimate = high
		}
		h.Record(time.Duration(estimate * float64(time.Millisecond)))
	}
	return h, nil
}

// readColumn reads the numbers in one column. ab writes no file when no request completed.
func readColumn(path, separator string, column int) ([]float32, error) {
	file, err := os.Open(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	var numbers []float32
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		if fields := strings.Split(lines.Text(), separator); column < len(fields) {
			if n, err := strconv.ParseFloat(fields[column], 32); err == nil {
				numbers = append(numbers, float32(n))
			}
		}
	}
	return numbers, lines.Err()
}
