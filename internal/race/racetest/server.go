package racetest

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"time"

	"github.com/servebench/servebench/internal/cgroup"
	"github.com/servebench/servebench/internal/runner"
)

// App is how a simulated contender behaves.
type App struct {
	// Rate is the most requests a second that it serves.
	Rate float64
	// Speed, if set, is a factor on Rate that changes over its life.
	Speed func(Life) float64
	// Pods is how many addresses it has in a cluster.
	Pods int
	// Delay is the least latency. An app with one waits; others are busy on CPU.
	Delay time.Duration
	// Workers is its processes, each of which fills a core with its share of
	// Rate. Connections go to them at random. By default there is one.
	Workers int
	// Limit, if set, is the rate at which a bucket of Burst tokens fills. A request takes one.
	Limit, Burst float64
	// Deferred is CPU work that each request leaves for after the burst.
	Deferred time.Duration
	// Background is the cores that it uses whatever the load.
	Background float64
	// Compiles is the load during which a JIT's threads are at work.
	Compiles time.Duration
	// Backlog is CPU that its JIT needs, and gets in equal shares with the requests under way.
	Backlog time.Duration
	// Trains is the requests during which its JIT works, a third of a millisecond for each.
	Trains int64
	// JavaScript is how many of its processes run that.
	JavaScript int
	// Memory is its resident bytes, beyond a mebibyte.
	Memory int64
	// Answer gives the response to the nth request of a boot. By default it is 200 "hello".
	Answer func(boot int, n int64) (status int, body string)
	// DiesAfter and HangsAfter count the requests of a boot.
	DiesAfter, HangsAfter int64
	// Death, if set, is the error that it dies with.
	Death error
	// DropsEvery makes it close the connection on one request in so many. A proxy retries those.
	DropsEvery int64
	// Reconnects makes its proxy open an upstream connection for each request.
	Reconnects           bool
	StartTime            time.Duration
	PrepareErr, StartErr error
}

// Turning is an app whose rate is multiplied by factor at some times of its life.
func Turning(rate, factor float64, when func(Life) bool) App {
	return App{Rate: rate, Speed: func(l Life) float64 {
		if when(l) {
			return factor
		}
		return 1
	}}
}

// Life is where a server stands in one boot.
type Life struct {
	// Age is the time since it started, Loaded its time under load, and Unbroken that since it last rested for 5 ms.
	Age, Loaded, Unbroken time.Duration
	Served                int64
	// Compiled says that its Backlog is done.
	Compiled bool
}

// server is one boot of a simulated contender.
type server struct {
	App
	world   *World
	name    string
	boot    int
	proxied bool
	quota   bool
	started time.Duration

	served           int64
	cpu, compiled    time.Duration
	loaded, unbroken time.Duration
	// emptied is its load with no token left.
	emptied time.Duration
	// loadedUntil is the end of its latest load, and busyUntil that of its deferred work.
	loadedUntil, busyUntil time.Duration
	tokens                 float64
	// fraction is the part of a request that is carried to the next moment.
	fraction float64
}

// appSuffix sets the app's own URL apart from that of its proxy.
const appSuffix = ".app"

var hello = []byte("hello")

func (s *server) answer() (int, []byte) {
	s.served++
	if s.Answer == nil {
		return 200, hello
	}
	status, body := s.Answer(s.boot, s.served)
	return status, []byte(body)
}

func (s *server) drops() bool { return s.DropsEvery > 0 && s.served%s.DropsEvery == 0 }

func (s *server) silent() bool { return s.Err() != nil || s.HangsAfter > 0 && s.served >= s.HangsAfter }

func (s *server) workers() float64 { return float64(max(1, s.Workers)) }

// alone is the latency of a request with no other under way.
func (s *server) alone() time.Duration { return max(s.Delay, seconds(s.workers()/s.Rate)) }

// serve takes up to so many requests a second for a moment, on so many connections, and returns the rate at which it answered.
func (s *server) serve(offered float64, connections int, moment time.Duration) float64 {
	w := s.world
	rested := w.now - s.loadedUntil
	if rested >= 5*time.Millisecond {
		s.unbroken = 0
	}
	speed := s.Rate * w.speed()
	if s.Speed != nil {
		speed *= s.Speed(Life{Age: w.now - s.started, Loaded: s.loaded, Unbroken: s.unbroken, Served: s.served, Compiled: s.compiled == s.Backlog})
	}
	left := 1 - w.lost()
	for _, other := range w.servers {
		left -= other.Background / float64(w.Cores)
		if other != s && other.busyUntil > w.now {
			left -= 0.5 / float64(w.Cores)
		}
	}
	reached := 1 - math.Pow(1-1/s.workers(), float64(connections))
	rate := min(offered, speed*reached*max(left, 0.1), float64(connections)/s.Delay.Seconds())
	if s.Limit > 0 {
		s.tokens = min(s.Burst, s.tokens+s.Limit*rested.Seconds()) + s.Limit*moment.Seconds()
		if most := s.tokens / moment.Seconds(); rate > most {
			rate, s.emptied = most, s.emptied+moment
		}
		s.tokens -= rate * moment.Seconds()
	}
	cost := s.workers() * rate / speed * moment.Seconds()
	if s.Delay > 0 {
		cost /= 100
	}
	// What it has put off is done only at rest.
	deferred := seconds(rate * moment.Seconds() * s.Deferred.Seconds())
	s.cpu += seconds(cost) + deferred
	s.busyUntil = max(s.busyUntil, w.now) + moment + deferred
	s.compiled = min(s.Backlog, s.compiled+moment/time.Duration(1+connections))
	s.loaded, s.unbroken, s.loadedUntil = s.loaded+moment, s.unbroken+moment, w.now+moment
	return rate
}

func (s *server) CPU() time.Duration {
	now := s.world.now
	// Work that is under way shows only at each tick.
	shown := now
	if s.busyUntil > now {
		shown = max(s.loadedUntil, now.Truncate(s.world.TickLength))
	}
	return s.cpu - max(0, s.busyUntil-shown) + time.Duration(s.Background*float64(now-s.started))
}

func (s *server) Usage(runner.Detail) []runner.TierUsage {
	tier := runner.TierUsage{Name: "app", CPU: s.CPU(), Compiling: min(s.loaded, s.Compiles)/2 + s.compiled + time.Duration(min(s.served, s.Trains))*time.Millisecond/3, JavaScript: s.JavaScript,
		Memory: 1<<20 + s.Memory, PeakMemory: 1<<20 + s.Memory, Workers: map[int]time.Duration{}}
	if s.quota {
		tier.Periods, tier.Throttled = int64(s.loaded/cgroup.Period), int64(s.emptied/cgroup.Period)
	}
	for worker := range s.Workers {
		tier.Workers[worker] = tier.CPU / time.Duration(s.Workers)
	}
	return []runner.TierUsage{tier}
}

func (s *server) Err() error {
	if s.DiesAfter > 0 && s.served >= s.DiesAfter {
		return cmp.Or(s.Death, errors.New("the app exited with status 1"))
	}
	return nil
}

func (s *server) WatchUpstream() func() (int64, bool) {
	before := s.served
	return func() (int64, bool) {
		switch served := s.served - before; {
		case s.Reconnects:
			return served, s.proxied
		case s.DropsEvery > 0:
			return served / s.DropsEvery, s.proxied
		}
		return 0, s.proxied
	}
}

func (s *server) Stop() {
	s.world.mu.Lock()
	defer s.world.mu.Unlock()
	if s.world.servers[s.url()] != nil {
		s.world.stoppedCPU += s.CPU()
		delete(s.world.servers, s.url())
	}
}

func (s *server) url() string { return fmt.Sprintf("http://%x.%d.test", s.name, s.boot) }
func (s *server) Info() runner.Info {
	return runner.Info{URL: s.url(), AppURL: s.url() + appSuffix, Replicas: make([]netip.AddrPort, s.Pods)}
}
func (s *server) Logs() runner.Logs { return runner.Logs{Tail: []string{"log of " + s.name}} }
