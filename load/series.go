package load

import (
	"cmp"
	"slices"
	"sync"
	"time"
)

// MaxSeries bounds the points of a series. A longer run has wider points: two
// seconds each, then four, and so on.
const MaxSeries = 600

// Second is one point of a series: the requests that ended within it.
type Second struct {
	Start, Width time.Duration // from the start of the burst
	OK, Failed   int64
	Latency      *Histogram // as Result.Latency, but only to within 3.2%
	// Refused is one of its requests as in [TargetResult.Refused], if there is any.
	Refused *Draw `json:",omitempty"`
	// Failures divides Failed up. It is nil if there are none.
	Failures *Failures `json:",omitempty"`
}

// Failures are counts by the index of a target, and by cause.
type Failures map[int]map[Cause]int64

// Plus adds more to f, which it makes if need be. Either may be nil.
func (f *Failures) Plus(more *Failures) *Failures {
	if more == nil {
		return f
	}
	for target, counts := range *more {
		for cause, n := range counts {
			f = f.with(target, cause, n)
		}
	}
	return f
}

func (f *Failures) with(target int, cause Cause, n int64) *Failures {
	if f == nil {
		f = &Failures{}
	}
	if (*f)[target] == nil {
		(*f)[target] = map[Cause]int64{}
	}
	(*f)[target][cause] += n
	return f
}

// RPS returns ok responses a second.
func (s Second) RPS() float64 { return Span{s.OK, s.Width}.RPS() }

// absorb adds a point that starts no earlier than s.
func (s *Second) absorb(o Second) {
	s.Width = max(s.Width, o.Start+o.Width-s.Start)
	s.OK += o.OK
	s.Failed += o.Failed
	s.Latency = merged(s.Latency, o.Latency)
	s.Refused, s.Failures = cmp.Or(s.Refused, o.Refused), s.Failures.Plus(o.Failures)
}

// series gathers points, given in order of time, into at most MaxSeries.
type series struct {
	points []Second
	step   time.Duration // points that start within this of each other are one
}

func (s *series) add(point Second) {
	if n := len(s.points); n > 0 && point.Start < s.points[n-1].Start+max(s.step, 1) {
		s.points[n-1].absorb(point)
		return
	}
	if len(s.points) == MaxSeries {
		narrow := s.points
		s.points, s.step = nil, max(2*s.step, 2*time.Second)
		for _, p := range append(narrow, point) {
			s.add(p)
		}
		return
	}
	point.Latency, point.Failures = point.Latency.Clone(), (*Failures)(nil).Plus(point.Failures)
	s.points = append(s.points, point)
}

// stepOf returns how far apart points start.
func stepOf(points []Second) time.Duration {
	if len(points) < 2 {
		return 0
	}
	return points[1].Start - points[0].Start
}

func mergeSeries(a, b []Second) []Second {
	if len(b) == 0 {
		return a
	}
	all := slices.Concat(a, b)
	slices.SortStableFunc(all, func(x, y Second) int { return cmp.Compare(x.Start, y.Start) })
	s := series{step: max(stepOf(a), stepOf(b))}
	for _, point := range all {
		s.add(point)
	}
	return s.points
}

func appendSeries(a, b []Second, offset time.Duration) []Second {
	s := series{points: a}
	for _, point := range b {
		point.Start += offset
		s.add(point)
	}
	return s.points
}

// meter holds one thread's seconds until they are collected. It reuses their
// memory, so that a long run makes no garbage.
type meter struct {
	step  time.Duration
	mu    sync.Mutex
	first int      // the second that open[0] is
	open  []Second // more than two only while the collector is late
}

// record counts a request that ended at the given time. A negative latency is
// left out of the histogram.
func (m *meter) record(at time.Duration, target int, cause Cause, latency time.Duration) {
	m.mu.Lock()
	second := m.second(at)
	if cause == "" {
		second.OK++
	} else {
		second.Failed++
		second.Failures = second.Failures.with(target, cause, 1)
	}
	if latency >= 0 {
		second.Latency.Record(latency)
	}
	m.mu.Unlock()
}

func (m *meter) second(at time.Duration) *Second {
	i := max(int(at/m.step)-m.first, 0)
	for i >= len(m.open) {
		m.open = append(m.open, Second{Latency: &Histogram{coarse: true}})
	}
	return &m.open[i]
}

// refuse notes a request of a mix that failed its check. m may be nil.
func (m *meter) refuse(at time.Duration, draw Draw) {
	if m == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if second := m.second(at); second.Refused == nil {
		second.Refused = new(draw)
	}
}

// collect moves the oldest second into sum, and reports whether more is left.
func (m *meter) collect(sum *Second) (more bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.first++
	if len(m.open) == 0 {
		return false
	}
	oldest := m.open[0]
	sum.absorb(oldest)
	oldest.Latency.reset()
	m.open = append(slices.Delete(m.open, 0, 1), Second{Latency: oldest.Latency})
	return slices.ContainsFunc(m.open, func(s Second) bool { return s.OK+s.Failed > 0 })
}

// timeline turns the meters of a burst into its series and its progress calls.
type timeline struct {
	burst   Burst
	meters  []*meter
	series  series
	next    time.Duration // the start of the second to collect next
	scratch Histogram
}

func (t *timeline) collect(width time.Duration) (second Second, more bool) {
	t.scratch.reset()
	t.scratch.coarse = true
	second = Second{Start: t.next, Width: width, Latency: &t.scratch}
	for _, m := range t.meters {
		more = m.collect(&second) || more
	}
	t.next += t.burst.step()
	return second, more
}

// advance collects each whole second up to now.
func (t *timeline) advance(now time.Duration) {
	for t.next+t.burst.step() <= now {
		second, _ := t.collect(t.burst.step())
		if t.burst.Series {
			t.series.add(second)
		}
		if t.burst.OnSecond != nil {
			t.burst.OnSecond(second)
		}
	}
}

// finish collects the rest. A sliver at the end joins the point before it,
// since a rate over a few milliseconds is noise.
func (t *timeline) finish(end time.Duration) []Second {
	t.advance(end)
	for more := t.burst.Series; more; {
		var rest Second
		rest, more = t.collect(max(end-t.next, 0))
		if n := len(t.series.points); n == 0 || rest.Width >= t.burst.step()/2 {
			t.series.add(rest)
		} else if rest.OK+rest.Failed > 0 {
			t.series.points[n-1].absorb(rest)
		}
	}
	return t.series.points
}
