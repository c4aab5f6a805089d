// Package racetest simulates servers and their load on a fake clock, so that
// tests of the method are quick, exact and untouched by the machine's noise.
package racetest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/cgroup"
	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/load"
)

// World is a machine with apps on it. Set its fields before calling Lab.
type World struct {
	// Apps says how a contender behaves.
	Apps func(study.Contender) App
	// Drift is the spread of the machine's speed from second to second, and
	// BootSpread that of an app's from boot to boot, both as fractions.
	Drift, BootSpread float64
	// Flips, if set, is the mean time for which the machine stays at one of two speeds,
	// which are FlipSize times apart; 1.6 by default.
	Flips    time.Duration
	FlipSize float64
	// Neighbour, Stolen and Interrupts are the shares of the servers' CPUs that go
	// to another program, to the hypervisor, and to interrupts that no process is charged for.
	Neighbour, Stolen, Interrupts float64
	// Cores is the servers' CPUs; 1 by default.
	Cores int
	// TickLength is the step in which a running thread's CPU time shows; 4 ms by default.
	TickLength time.Duration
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

	// stoppedCPU is that of the servers that have ended, and ownCPU the generator's.
	stoppedCPU, ownCPU time.Duration
	paused, pausing    time.Duration
	flips              *rand.Rand
	nextFlip           time.Duration
	slow               bool
}

// Lab returns a lab of one generator CPU and the servers' CPUs in this world.
func (w *World) Lab(seed int64) *race.Lab {
	w.seed, w.servers, w.boots = uint64(seed), map[string]*server{}, map[string]int{}
	w.flips = rand.New(rand.NewPCG(w.seed, 0))
	w.GeneratorRate, w.Cores, w.TickLength = cmp.Or(w.GeneratorRate, 1e7), cmp.Or(w.Cores, 1), cmp.Or(w.TickLength, 4*time.Millisecond)
	lab := &race.Lab{
		Method: study.Method{Seed: seed}, Runner: w, Source: w, Machine: w, Fetch: w.fetch, LogIn: load.LogIn,
		Threads: 1, GeneratorCPUs: []int{0}, ServerCores: float64(w.Cores),
	}
	for cpu := range w.Cores {
		lab.ServerCPUs = append(lab.ServerCPUs, 1+cpu)
	}
	return lab
}

// Running counts the servers that were started and not stopped.
func (w *World) Running() int { return len(w.servers) }

// Suspend pauses servebench in the middle of the next burst.
func (w *World) Suspend(d time.Duration) { w.pausing = d }

// Now is the fake time.
func (w *World) Now() time.Time { return time.Unix(0, 0).Add(w.now) }

// Sleep moves the fake time on.
func (w *World) Sleep(d time.Duration) { w.now += d }

// ListenOverflows is always 0.
func (*World) ListenOverflows() int64 { return 0 }

// Times takes CPU 0 for the generator's, and any others for all of the servers'.
func (w *World) Times(cpus []int) (host.Times, bool) {
	if slices.Equal(cpus, []int{0}) {
		return host.Times{Idle: w.now - w.ownCPU, Total: w.now}, true
	}
	total := w.now * time.Duration(w.Cores)
	share := func(s float64) time.Duration { return time.Duration(s * float64(total)) }
	idle := total - w.stoppedCPU - share(w.lost())
	for _, s := range w.servers {
		idle -= s.CPU()
	}
	return host.Times{Idle: idle, Stolen: share(w.Stolen), Interrupts: share(w.Interrupts), Total: total}, true
}

func (w *World) lost() float64 { return w.Neighbour + w.Stolen + w.Interrupts }

// OwnCPU is the generator's.
func (w *World) OwnCPU() time.Duration { return w.ownCPU }

// Tick is TickLength.
func (w *World) Tick() time.Duration { return w.TickLength }

// Paused adds up what Suspend did.
func (w *World) Paused() time.Duration { return w.paused }

// speed is the machine's at this moment.
func (w *World) speed() float64 {
	for w.Flips > 0 && w.nextFlip <= w.now {
		w.slow, w.nextFlip = !w.slow, w.nextFlip+time.Duration(w.flips.ExpFloat64()*float64(w.Flips))
	}
	speed := w.noise(uint64(w.now/time.Second), w.Drift)
	if w.slow {
		return speed / cmp.Or(w.FlipSize, 1.6)
	}
	return speed
}

// Prepare fails as the app says.
func (w *World) Prepare(_ context.Context, t topology.Topology) error {
	return w.Apps(t.Contender).PrepareErr
}

// Start boots a simulated server.
func (w *World) Start(_ context.Context, c topology.Topology) (runner.Server, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	app := w.Apps(c.Contender)
	if app.StartErr != nil {
		return nil, app.StartErr
	}
	w.now += cmp.Or(app.StartTime, 20*time.Millisecond)
	w.boots[c.Name()]++
	s := &server{App: app, world: w, name: c.Name(), boot: w.boots[c.Name()], started: w.now}
	key := fnv.New64a()
	fmt.Fprint(key, s.name, s.boot)
	s.Rate *= w.noise(key.Sum64(), w.BootSpread)
	// A quota is a bucket that holds one period's worth.
	if s.quota = c.Limits.Cores() > 0; s.quota {
		s.Limit = s.Rate / s.workers() * c.Limits.Cores()
		s.Burst = s.Limit * cgroup.Period.Seconds()
	}
	s.proxied, s.tokens = c.Proxy != nil, s.Burst
	w.servers[s.url()] = s
	return s, nil
}

// noise is a factor near 1 that depends on the seed and the key alone, and so
// not on the order in which servers start.
func (w *World) noise(key uint64, spread float64) float64 {
	if spread == 0 {
		return 1
	}
	// Neighbouring keys must not give related streams.
	return math.Exp(spread * rand.New(rand.NewPCG(w.seed, (key+1)*0x9e3779b97f4a7c15)).NormFloat64())
}

func (w *World) fetch(_ context.Context, cfg load.Config) (*load.Response, error) {
	url, direct := strings.CutSuffix(cfg.Targets[0].URL, appSuffix)
	s := w.servers[url]
	if s.silent() {
		w.now += cfg.Timeout
		return nil, errors.New("timeout")
	}
	status, body := s.answer()
	if s.drops() && (direct || !s.proxied) {
		return nil, &load.Error{Cause: load.CauseReset, Err: errors.New("closed without an answer")}
	}
	return &load.Response{Status: status, Body: body, BodyLength: int64(len(body)), HeaderBytes: 100, Elapsed: s.alone()}, nil
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
