package capacity

import (
	"context"
	"math"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/load"
)

const (
	// Each step of the scouting has widening times the connections of the last.
	widening = 4
	// worthwhile is the rise in throughput for which another step is taken.
	worthwhile = 1.25
	// longestBacklog bounds the connections to the work of this long, so that they drain before a timeout.
	longestBacklog = 2 * time.Second
)

// limits is what a closed loop shows of a contender.
type limits struct {
	// saturated has its throughput, costs and bottleneck at full load.
	saturated record.Contender
	// latency is the mean with one request at a time.
	latency time.Duration
	// enough is the connections that saturate it, unless capped says that more would be needed.
	enough int
	capped bool
}

// scout adds connections, up to most, until the throughput stops rising. It
// gives nil if the contender drops out. step is the shortest burst, and unbroken
// the load from which the throughput is then taken.
func scout(ctx context.Context, lane *race.Lane, most int, step, unbroken time.Duration) (*limits, error) {
	var l limits
	var best *race.Sample
	var latest time.Duration
	for n := 1; l.enough < most; n = min(n*widening, most) {
		s, err := lane.Measure(ctx, load.Burst{Duration: max(step, widening*latest), Connections: n})
		if s == nil {
			return nil, err
		}
		if best == nil {
			if s.OK == 0 {
				lane.DropFor(&s.Result.Result)
				return nil, nil
			}
			l.latency = s.Latency.Mean()
		} else if s.Rate() < worthwhile*best.Rate() {
			// One more step's worth, since the last may have been just short of saturation.
			if l.capped = false; s.Failed == 0 && s.Starved == 0 {
				l.enough, latest = n, s.Latency.Mean()
			}
			break
		}
		best, l.enough, l.capped, latest = s, n, true, s.Latency.Mean()
	}
	s, err := lane.Measure(ctx, load.Burst{Duration: max(unbroken, 4*step, 2*widening*latest), Connections: l.enough, Series: true})
	if s == nil {
		return nil, err
	}
	if s.OK == 0 {
		s = best
	}
	l.saturated = lane.Describe(s)
	l.saturated.RPS = s.Lasting()
	// Where the connections are the limit, requests meet no queue and no busy CPU.
	l.capped = l.capped && s.Latency.Mean() < l.latency*3/2 && (l.saturated.Bottleneck == record.LimitWaiting || l.saturated.Bottleneck == "")
	return &l, nil
}

// ceiling is the most that a contender can hold whose throughput no CPU's speed
// sets, so that the closed loop read it well. For any other it is infinite.
func (l *limits) ceiling() float64 {
	if l.saturated.Bottleneck == record.LimitWaiting && !l.capped {
		return l.saturated.RPS
	}
	return math.Inf(1)
}

// borrowed says why a window's rate would not last, or is empty. A window of
// seconds can live on what a rate limit saved at rest, or leave its work for later.
func (l *limits) borrowed(rate float64, s *race.Sample) string {
	// This covers the error of the closed loop's figure.
	const margin = 1.03
	switch {
	case rate > margin*l.ceiling():
		return "it keeps up only " + format.Rate(l.saturated.RPS) + " a second under unbroken load"
	case s.Tally.Earned.Seconds() > margin*s.Duration.Seconds():
		return "it used more CPU than its limit grants in that time"
	case s.Span().Seconds() > margin*s.Duration.Seconds():
		return "it put off more work than its CPUs had time for"
	}
	return ""
}

// connections is how many the open loop gets. By Little's law they can all be
// busy only when requests take twice what the objective allows, or when the
// contender is saturated anyway.
func (l *limits) connections(slo SLO, most int) int {
	backlog := min(2*slo.loosest(), longestBacklog)
	return min(most, max(l.enough, int(math.Ceil(l.saturated.RPS*backlog.Seconds()))))
}
