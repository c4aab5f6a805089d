package drill

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/traffic"
	"github.com/servebench/servebench/load"
)

const (
	// patience is how long a client waits, unless the study says.
	patience = 10 * time.Second
	// The steady load is modestShare of what the servers can do, and at most modestRate.
	modestShare, modestRate = 0.25, 200.0
	// A beat is at least shortestBeat, and beatRequests of the steady load. Phases are some beats long.
	shortestBeat, longestBeat, beatRequests = 250 * time.Millisecond, 10 * time.Second, 5
	// mostConnections bounds each of a drill's loads. Two run at a time.
	mostConnections = 512
)

// stage is one life of a contender's servers, with their production config.
type stage struct {
	lab     *race.Lab
	field   *race.Field
	boot    *race.Boot
	started race.Result
	// lane and server are nil if it did not start.
	lane   *race.Lane
	server runner.Deployed
	kind   kind

	// requests is a mix, even if of one route, and usual the time that each route takes alone.
	requests load.Config
	usual    []time.Duration
	// capacity is in requests a second, and latency the mean at that load.
	capacity float64
	latency  time.Duration
	// position is where in the mix the latest load began.
	position int64
}

// newStage keeps its configs and logs under that folder.
func (d *driller) newStage(ctx context.Context, k kind, c study.Contender, folder string) (*stage, error) {
	s := &stage{lab: d.lab.Staged(topology.Staging{Deployed: true, Tapped: k.tapped}), kind: k}
	if keep := d.lab.Keep; keep != nil {
		s.lab.Keep = func(file string, data []byte) { keep(path.Join("drills", folder, file), data) }
	}
	g := d.group
	g.Contenders, g.Request.Timeout = []study.Contender{c}, cmp.Or(g.Request.Timeout, patience)
	var err error
	if s.field, err = s.lab.Field(ctx, g); err != nil {
		return nil, err
	}
	if s.boot, err = s.field.Stage(ctx, k.warm); err != nil {
		return nil, err
	}
	for _, lane := range s.boot.Shuffled() {
		if err := s.take(ctx, lane); err != nil {
			s.boot.Stop()
			return nil, err
		}
	}
	s.started = s.field.Unraced(true)
	return s, nil
}

func (s *stage) take(ctx context.Context, lane *race.Lane) (err error) {
	server, ok := lane.Server().(runner.Deployed)
	if !ok {
		return fmt.Errorf("%s does not run where it can be disturbed", lane.Name())
	}
	if s.requests, s.usual, err = lane.Requests(); err != nil {
		return err
	}
	if s.requests.Traffic == nil {
		s.requests.Targets[0], s.requests.Traffic = asRoute(s.requests.Targets[0]), &load.Traffic{}
	}
	// A slow app has to answer several times on each connection.
	length := max(shortestBeat, 4*slices.Min(s.usual))
	if s.kind.warm {
		length = max(length, time.Second)
	}
	if lane.Contender().Limits.CPU > 0 {
		length = max(length, judge.QuotaSlice)
	}
	sample, err := lane.Measure(ctx, load.Burst{Duration: length})
	switch {
	case sample == nil:
	case sample.OK == 0:
		lane.DropFor(&sample.Result.Result)
	default:
		// A quota grants no more than it earns. Without one that bound is infinite.
		s.lane, s.server, s.capacity, s.latency = lane, server, min(sample.RPS(), float64(sample.OK)/sample.Tally.Earned.Seconds()), sample.Latency.Mean()
	}
	return err
}

// asRoute keeps a request's text from being filled in.
func asRoute(t load.Target) load.Target {
	if u, err := url.Parse(t.URL); err == nil && t.Path == "" && !strings.HasSuffix(u.Scheme, "+unix") {
		t.Path = u.RequestURI()
	}
	t.Path, t.Body, t.Header = traffic.Literal(t.Path), []byte(traffic.Literal(string(t.Body))), slices.Clone(t.Header)
	for i := range t.Header {
		t.Header[i].Value = traffic.Literal(t.Header[i].Value)
	}
	return t
}

// contender is its record as it started.
func (s *stage) contender() *record.Contender { return &s.started.Contenders[0] }

func (s *stage) stop() {
	s.boot.Stop()
	s.contender().Configs = s.field.Unraced(true).Contenders[0].Configs
}

func (s *stage) proxied() bool { return s.lane.Topology().Proxy != nil }

func (s *stage) suits(k kind) bool {
	return s.lane != nil && (s.kind.warm || !k.warm) && (s.kind.tapped == k.tapped || !s.proxied())
}

// unfit says why a drill cannot be run here, or is empty.
func (s *stage) unfit(k kind) string {
	switch {
	case s.lane == nil:
		return "It did not start: " + strings.TrimSuffix(s.contender().Reason, ".") + "."
	case k.ownProcesses && (s.lane.Contender().App.Image != "" || s.server.Logs().Outside):
		return "Another program runs the app, as Docker does, so its processes are not ours to signal."
	}
	return ""
}

// turnsAwayAt is how many waiting requests may make the proxy refuse the next, or 0 if none do.
func (s *stage) turnsAwayAt() int {
	t := s.lane.Topology()
	switch {
	case t.Proxy == nil || !t.Proxy.TurnsAway:
		return 0
	case t.Proxy.PoolPerWorker:
		return t.Settings.LimitPerWorker(t.Settings.Workers)
	}
	return t.Settings.AppLimit
}

// withinLimit cuts a number of clients to a share of that, since several loads run at once.
func (s *stage) withinLimit(clients int, share float64) int {
	if limit := s.turnsAwayAt(); limit > 0 {
		return min(clients, max(1, int(share*float64(limit))))
	}
	return clients
}

// rate is that of the steady load. What falls due in a stall of the machine comes at once, and must not fill a limit.
func (s *stage) rate() float64 {
	inStall := s.withinLimit(int(modestRate*stalled.Seconds()), 0.5)
	return min(float64(inStall)/stalled.Seconds(), modestShare*s.capacity)
}

func (s *stage) beat() time.Duration {
	return min(max(shortestBeat, seconds(beatRequests/s.rate()), s.latency), longestBeat)
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
