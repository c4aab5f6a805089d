package racetest

import (
	"errors"
	"fmt"
	"time"

	"github.com/servebench/servebench/internal/stack"
)

// server is one boot of a simulated contender.
type server struct {
	App
	world   *World
	name    string
	boot    int
	started time.Duration
	served  int64
	cpu     time.Duration
	// busyUntil is when its deferred work will be done.
	busyUntil time.Duration
}

var hello = []byte("hello")

func (s *server) answer() (int, []byte) {
	s.served++
	if s.Answer == nil {
		return 200, hello
	}
	status, body := s.Answer(s.boot, s.served)
	return status, []byte(body)
}

func (s *server) silent() bool { return s.Err() != nil || s.HangsAfter > 0 && s.served >= s.HangsAfter }

func (s *server) work(requests int64, capacity float64) {
	cost := float64(requests) / capacity
	if s.Delay > 0 {
		cost /= 100
	}
	deferred := time.Duration(requests) * s.Deferred
	s.cpu += seconds(cost) + deferred
	s.busyUntil = s.world.now + deferred
}

func (s *server) Usage() []stack.TierUsage {
	now := s.world.now
	cpu := s.cpu - max(0, s.busyUntil-now) + time.Duration(s.Background*float64(now-s.started))
	return []stack.TierUsage{{Name: "app", CPU: cpu, Memory: 1 << 20, PeakMemory: 1 << 20}}
}

func (s *server) Err() error {
	if s.DiesAfter > 0 && s.served >= s.DiesAfter {
		return errors.New("the app exited with status 1")
	}
	return nil
}

func (s *server) WatchUpstream() func() (int64, bool) {
	before := s.served
	return func() (int64, bool) { return s.served - before, s.Reconnects }
}

func (s *server) Stop() {
	s.world.mu.Lock()
	defer s.world.mu.Unlock()
	delete(s.world.servers, s.URL())
}

func (s *server) URL() string                { return fmt.Sprintf("http://%x.%d.test", s.name, s.boot) }
func (s *server) AppURL() string             { return s.URL() }
func (*server) CAPEM() []byte                { return nil }
func (s *server) Inspect() []stack.TierUsage { return s.Usage() }
func (s *server) LogTail(int) []string       { return []string{"log of " + s.name} }
func (*server) Files() []stack.File          { return nil }
func (*server) Notes() []stack.Note          { return nil }
func (*server) Versions() map[string]string  { return nil }
