package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/record"
)

// saturating is enough connections to keep any of the apps here busy, and too few to make a long queue.
const saturating = 32

// load sends unbroken load from the generator's CPUs. Every request must succeed.
func (r *runner) load(ctx context.Context, label string, s *server, connections int, duration time.Duration) (*record.LoadResult, error) {
	cpus, _, err := host.SplitCPUs(nil)
	if err != nil {
		return nil, err
	}
	var stdout, stderr bytes.Buffer
	// The first replies of a cold JVM take seconds.
	cmd := servebenchCommand(ctx, r.binary, "load", "--json", "--quiet", "--timeout", "30s",
		"-c", strconv.Itoa(connections), "-d", duration.String(), s.url())
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := startPinned(cmd, cpus); err != nil {
		return nil, err
	}
	if err := cmd.Wait(); err != nil {
		return nil, fmt.Errorf("servebench load: %w\n%s", err, &stderr)
	}
	if err := r.save(label, stdout.Bytes()); err != nil {
		return nil, err
	}
	var result record.LoadResult
	if err := json.Unmarshal(stdout.Bytes(), &result); err != nil {
		return nil, err
	}
	if result.Failed > 0 {
		return nil, fmt.Errorf("%s: %d of %d requests failed: %v", label, result.Failed, result.Requests, result.Errors)
	}
	return &result, nil
}

// steadyRates sends one unbroken load, and returns the rate in each of the seconds that follow its warm-up.
func (r *runner) steadyRates(ctx context.Context, label string, s *server, connections int, warmup time.Duration, seconds int) ([]float64, error) {
	warmup = warmup.Round(time.Second)
	end := warmup + time.Duration(seconds)*time.Second
	// The load goes on a little, so that the last second holds none of the drain.
	result, err := r.load(ctx, label, s, connections, end+100*time.Millisecond)
	if err != nil {
		return nil, err
	}
	var rates []float64
	for _, point := range result.Series {
		if point.AtS >= warmup.Seconds() && point.AtS < end.Seconds() {
			rates = append(rates, point.RPS)
		}
	}
	if len(rates) != seconds {
		return nil, fmt.Errorf("%s: load gave %d points for %d seconds", label, len(rates), seconds)
	}
	return rates, nil
}
