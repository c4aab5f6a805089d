package racetest

import (
	"cmp"
	"context"
	"math"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/load"
)

// moment is the longest time for which a simulated server keeps one speed.
const moment = 20 * time.Millisecond

// Info describes a generator that can do everything.
func (*World) Info() generator.Info { return generator.Info{Name: "simulated", OpenLoop: true} }

// Open returns a generator aimed at a simulated server.
func (w *World) Open(_ context.Context, cfg load.Config) (generator.Generator, error) {
	return &sender{cfg: cfg, server: w.servers[cfg.Targets[0].URL]}, nil
}

// Close has no effect.
func (*World) Close() error { return nil }

type sender struct {
	cfg    load.Config
	server *server
}

func (*sender) Connect(context.Context) error { return nil }
func (*sender) Disconnect()                   {}
func (*sender) Close() error                  { return nil }

func (g *sender) Run(ctx context.Context, burst load.Burst) (*generator.Result, error) {
	s, w := g.server, g.server.world
	if w.OnBurst != nil {
		if err := w.OnBurst(s.name, burst); err != nil {
			return nil, err
		}
	}
	connections := min(cmp.Or(burst.Connections, g.cfg.Connections), g.cfg.Connections)
	r := load.Result{Latency: load.NewHistogram(), Errors: map[load.Cause]int64{}, Threads: 1}
	if w.pausing > g.cfg.Timeout {
		r.Requests, r.Failed, r.Errors[load.CauseTimeout] = int64(connections), int64(connections), int64(connections)
	}
	w.now, w.paused, r.Duration, w.pausing = w.now+w.pausing, w.paused+w.pausing, w.pausing, 0

	length, step := cmp.Or(burst.Duration, time.Hour), cmp.Or(burst.Step, time.Second)
	second := load.Second{Latency: load.NewHistogram()}
	// Every connection's first request is answered, however short the burst.
	more := func() bool {
		return r.Duration < length && (burst.Requests == 0 || r.Requests < burst.Requests) || burst.Rate == 0 && r.Requests < int64(connections)
	}
	for more() && ctx.Err() == nil {
		d := min(moment, step-second.Width)
		if r.Duration < length {
			d = min(d, length-r.Duration)
		}
		g.send(&r, &second, burst.Rate, connections, d)
		if second.Width == step {
			if burst.Series {
				r.Series = append(r.Series, second)
			}
			if burst.OnSecond != nil {
				burst.OnSecond(second)
			}
			second = load.Second{Start: r.Duration, Latency: load.NewHistogram()}
		}
	}
	r.Steady = load.Span{OK: r.OK, Duration: r.Duration}
	r.BytesIn, r.CPU = 105*r.Requests, seconds(float64(r.Requests)/w.GeneratorRate)
	w.ownCPU += r.CPU
	use := generator.Use{Name: "local", CPU: r.CPU, Threads: 1, Requests: r.Requests}
	return &generator.Result{Result: r, Generators: []generator.Use{use}}, ctx.Err()
}

// send is one moment of a burst.
func (g *sender) send(r *load.Result, second *load.Second, paced float64, connections int, d time.Duration) {
	s, w := g.server, g.server.world
	rate := s.serve(min(cmp.Or(paced, math.Inf(1)), w.GeneratorRate), connections, d)
	latency := seconds(float64(connections) / rate)
	if paced > rate {
		r.Unsent += int64(math.Ceil((paced - rate) * d.Seconds()))
		latency += seconds(float64(r.Unsent) / paced)
	} else if paced > 0 {
		latency = s.alone()
	}
	var whole float64
	whole, s.fraction = math.Modf(s.fraction + rate*d.Seconds() + 1e-9)
	requests, ok := int64(whole), int64(whole)
	if s.Answer == nil && s.DiesAfter+s.HangsAfter+s.DropsEvery == 0 {
		s.served += requests
	} else {
		for range requests {
			if cause := g.request(); cause != "" {
				r.Errors[cause]++
				ok--
			}
		}
	}
	r.Requests, r.OK, r.Failed, r.Duration = r.Requests+requests, r.OK+ok, r.Failed+requests-ok, r.Duration+d
	second.OK, second.Failed, second.Width = second.OK+ok, second.Failed+requests-ok, second.Width+d
	r.Latency.RecordN(latency, ok)
	second.Latency.RecordN(latency, ok)
	w.now += d
	w.Loaded += d
}

// request makes one request, and says why it failed.
func (g *sender) request() load.Cause {
	s := g.server
	if s.silent() {
		return load.CauseTimeout
	}
	status, body := s.answer()
	if s.drops() && !s.proxied {
		return load.CauseReset
	}
	return g.cfg.Targets[0].Expect.Check(status, body)
}
