package cli

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/load"
)

func TestLoadWarningsFireOnlyWhenTheyMatter(t *testing.T) {
	all := func(d time.Duration) *load.Histogram {
		h := load.NewHistogram()
		h.RecordN(d, 1000)
		return h
	}
	for _, c := range []struct {
		name   string
		change func(*load.Burst, *generator.Result)
		err    error
		want   []string
	}{
		{name: "a clean run", change: func(*load.Burst, *generator.Result) {}},
		{name: "a slow server that keeps up", change: func(_ *load.Burst, r *generator.Result) {
			r.Duration, r.Latency, r.RawLatency = 13*time.Second, all(3*time.Second), all(3*time.Second)
		}},
		{name: "a server that falls behind", want: []string{"rate-not-reached"}, change: func(_ *load.Burst, r *generator.Result) {
			r.Duration = 13 * time.Second
		}},
		{name: "a whole ramp", change: func(b *load.Burst, _ *generator.Result) { b.Rate, b.RateEnd = 0, 200 }},
		{name: "half a ramp", err: context.Canceled, want: []string{"interrupted"}, change: func(b *load.Burst, _ *generator.Result) {
			b.Rate, b.RateEnd, b.Duration = 0, 400, 20*time.Second
		}},
		{name: "one failure", change: func(_ *load.Burst, r *generator.Result) {
			r.OK, r.Failed, r.Errors = 999, 1, map[load.Cause]int64{load.CauseReset: 1}
		}},
		{name: "no ports", want: []string{"failures", "source-ports"}, change: func(_ *load.Burst, r *generator.Result) {
			r.OK, r.Failed, r.Errors = 990, 10, map[load.Cause]int64{load.CausePorts: 10}
		}},
		{name: "kept connections that were closed", want: []string{"resent"}, change: func(_ *load.Burst, r *generator.Result) { r.Resent = 50 }},
		{name: "too few connections", want: []string{"queued"}, change: func(_ *load.Burst, r *generator.Result) {
			r.Queued, r.Latency = 500, all(100*time.Millisecond)
		}},
		{name: "late sends", want: []string{"send-lag"}, change: func(_ *load.Burst, r *generator.Result) {
			r.SendLag, r.Latency = all(10*time.Millisecond), all(11*time.Millisecond)
		}},
		{name: "a busy generator", want: []string{"generator-limit"}, change: func(_ *load.Burst, r *generator.Result) {
			r.Generators[0].CPU = 19 * time.Second
		}},
		{name: "a paused generator", want: []string{"generator-stalled"}, change: func(*load.Burst, *generator.Result) {},
			err: &generator.LostError{Generator: "ssh a", Err: generator.ErrStalled}},
	} {
		plan := loadPlan{config: load.Config{Targets: make([]load.Target, 1)}, burst: load.Burst{Rate: 100, Duration: 10 * time.Second}}
		r := &generator.Result{
			Result:     load.Result{Requests: 1000, OK: 1000, Duration: 10 * time.Second, Latency: all(time.Millisecond), RawLatency: all(time.Millisecond)},
			Generators: []generator.Use{{CPU: 10 * time.Second, Threads: 2}},
		}
		c.change(&plan.burst, r)
		var got []string
		for _, w := range loadWarnings(plan, r, generator.Info{}, c.err) {
			got = append(got, w.Code)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q; want %q", c.name, got, c.want)
		}
	}
}

func TestLoadProgress(t *testing.T) {
	var got []string
	add := runningTotal(load.Burst{Duration: 10 * time.Second, Requests: 5000}, func(activity string, done float64) {
		got = append(got, fmt.Sprintf("%.2f %s", done, activity))
	})
	add(load.Second{Width: time.Second, OK: 97, Failed: 3})
	add(load.Second{Start: time.Second, Width: time.Second, OK: 2400})
	if want := []string{"0.10 100 requests  3 failed  97.0 req/s", "0.50 2,500 requests  3 failed  2,400 req/s"}; !slices.Equal(got, want) {
		t.Errorf("got %q; want %q", got, want)
	}
}
