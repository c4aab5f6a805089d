// Package racetest simulates servers and their load on a fake clock, so that
// tests of the method are quick, exact and untouched by the machine's noise.
package racetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/load"
)

// App is how a simulated contender behaves.
type App struct {
	// Rate is the most requests a second that it serves.
	Rate float64
	// Delay is the least latency. An app with one waits; others are busy on CPU.
	Delay time.Duration
	// Deferred is CPU work that each request leaves for after the burst.
	Deferred time.Duration
	// Background is the cores that it uses whatever the load.
	Background float64
	// Answer gives the response to the nth request of a boot. By default it is 200 "hello".
	Answer func(boot int, n int64) (status int, body string)
	// DiesAfter and HangsAfter count the requests of a boot.
	DiesAfter, HangsAfter int64
	// Reconnects makes its proxy open an upstream connection for each request.
	Reconnects           bool
	StartTime            time.Duration
	PrepareErr, StartErr error
}

// World is a machine with apps on it. Set its fields before calling Lab.
type World struct {
	// Apps says how a contender behaves.
	Apps func(study.Contender) App
	// Drift is the spread of the machine's speed from second to second, and
	// BootSpread that of an app's from boot to boot, both as fractions.
	Drift, BootSpread float64
	// GeneratorRate is the most that the generator can send.
	GeneratorRate float64
	// OnBurst, if set, is called before each burst; its error is the burst's.
	OnBurst func(contender string, burst load.Burst) error

	// Loaded is the time under load so far.
	Loaded time.Duration

	mu      sync.Mutex
	seed    uint64
	now     time.Duration
	servers map[string]*server
	boots   map[string]int
}

// Lab returns a lab of one generator CPU and one server CPU in this world.
func (w *World) Lab(seed int64) *race.Lab {
	w.seed, w.servers, w.boots = uint64(seed), map[string]*server{}, map[string]int{}
	if w.GeneratorRate == 0 {
		w.GeneratorRate = 1e6
	}
	return &race.Lab{Method: study.Method{Seed: seed}, Starter: w, Source: w, Machine: w, Fetch: w.fetch, Threads: 1, ServerCores: 1}
}

// Running counts the servers that were started and not stopped.
func (w *World) Running() int { return len(w.servers) }

// Now is the fake time.
func (w *World) Now() time.Time { return time.Unix(0, 0).Add(w.now) }

// Sleep moves the fake time on.
func (w *World) Sleep(d time.Duration) { w.now += d }

// ListenOverflows is always 0.
func (*World) ListenOverflows() int64 { return 0 }

// Idle is not known, so the race goes by the CPU that processes used.
func (*World) Idle([]int) (time.Duration, bool) { return 0, false }

// Expect has no effect.
func (*World) Expect(int, study.Request) {}

// Prepare fails as the app says.
func (w *World) Prepare(_ context.Context, c study.Contender) error { return w.Apps(c).PrepareErr }

// Start boots a simulated server.
func (w *World) Start(_ context.Context, c study.Contender) (race.Server, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	app := w.Apps(c)
	if app.StartErr != nil {
		return nil, app.StartErr
	}
	w.now += app.StartTime
	w.boots[c.Name()]++
	s := &server{App: app, world: w, name: c.Name(), boot: w.boots[c.Name()], started: w.now}
	s.Rate *= w.noise(fmt.Sprint(s.name, s.boot), w.BootSpread)
	w.servers[s.URL()] = s
	return s, nil
}

// noise is a factor near 1 that depends on the seed and the key alone, and so
// not on the order in which servers start.
func (w *World) noise(key string, spread float64) float64 {
	var stream uint64
	for _, b := range []byte(key) {
		stream = stream*1099511628211 + uint64(b)
	}
	return math.Exp(spread * rand.New(rand.NewPCG(w.seed, stream)).NormFloat64())
}

func (w *World) fetch(_ context.Context, cfg load.Config) (*load.Response, error) {
	s := w.servers[cfg.Targets[0].URL]
	if s.silent() {
		w.now += cfg.Timeout
		return nil, errors.New("timeout")
	}
	status, body := s.answer()
	return &load.Response{Status: status, Body: body, BodyLength: int64(len(body)), HeaderBytes: 100, Elapsed: max(s.Delay, seconds(1/s.Rate))}, nil
}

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
	capacity := s.Rate * w.noise(fmt.Sprint(w.now/time.Second), w.Drift)
	connections := float64(g.cfg.Connections)
	rate := min(capacity, w.GeneratorRate, connections/s.Delay.Seconds())
	latency := seconds(connections / rate)
	r := load.Result{
		Latency: load.NewHistogram(), Errors: map[load.Cause]int64{}, Threads: 1, Duration: max(burst.Duration, latency),
	}
	if burst.Rate > rate {
		r.Unsent = int64((burst.Rate - rate) * r.Duration.Seconds())
		latency += seconds(float64(r.Unsent) / burst.Rate)
	} else if burst.Rate > 0 {
		rate, latency = burst.Rate, max(s.Delay, seconds(1/capacity))
	}
	for range int64(math.Round(rate * r.Duration.Seconds())) {
		r.Requests++
		if cause := g.send(); cause != "" {
			r.Failed++
			r.Errors[cause]++
		} else {
			r.OK++
			r.Latency.Record(latency)
		}
	}
	r.Steady = load.Span{OK: r.OK, Duration: r.Duration}
	r.CPU = seconds(float64(r.Requests) / w.GeneratorRate)
	w.now += r.Duration
	w.Loaded += r.Duration
	s.work(r.Requests, capacity)
	use := generator.Use{Name: "local", CPU: r.CPU, Threads: 1, Requests: r.Requests}
	return &generator.Result{Result: r, Generators: []generator.Use{use}}, ctx.Err()
}

// send makes one request, and says why it failed.
func (g *sender) send() load.Cause {
	if g.server.silent() {
		return load.CauseTimeout
	}
	want := &g.cfg.Targets[0].Expect
	status, body := g.server.answer()
	switch n := int64(len(body)); {
	case status != want.Status:
		return load.CauseStatus
	case want.CheckBody && !bytes.Equal(body, want.Body), n < want.MinLength, want.MaxLength > 0 && n > want.MaxLength,
		!bytes.HasPrefix(body, want.Prefix), !bytes.HasSuffix(body, want.Suffix), !bytes.Contains(body, want.Contains):
		return load.CauseBody
	}
	return ""
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
