package capacity

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/load"
)

const (
	// shortestWindow has two halves of a second each, between which a queue's growth shows.
	shortestWindow = 2 * time.Second
	// fewestWindows are run whatever the budget. A small one makes them short.
	fewestWindows = 6
	// mostWindows bounds the record. A large budget makes them long.
	mostWindows = 60
	// latenciesAWindow keeps a slow app's ramp-up a small part of its window.
	latenciesAWindow = 20
)

// curveShares are the loads, as shares of the edge, that are run only to draw the curve.
var curveShares = []float64{0.5, 0.25, 0.75}

// search chooses one contender's windows, and concludes from them. It sends nothing itself.
type search struct {
	slo SLO
	// latency is the contender's when it has one request at a time.
	latency       time.Duration
	budget, spent time.Duration
	floor         float64
	belief        *belief
	boot          int
	windows       []window
	// drawn counts the curveShares that have been run, and drawing says that the latest window is one.
	drawn   int
	drawing bool
	// aim is the chance that the edge lies below the next window.
	aim float64
}

// newSearch starts from peak, the contender's throughput in a closed loop.
func newSearch(slo SLO, peak float64, latency, budget time.Duration) *search {
	s := &search{slo: slo, latency: latency, budget: budget, boot: 1, aim: 0.5}
	// A lower rate would give so few requests that a window could pass by luck.
	s.floor = rounded(min(max(slo.samples()/3/s.longest().Seconds(), peak/100), peak/4))
	s.belief = newBelief(peak, s.floor)
	return s
}

func (s *search) longest() time.Duration {
	longest := max(s.budget/fewestWindows, 100*time.Millisecond)
	if longest < shortestWindow {
		return longest.Round(time.Millisecond)
	}
	return longest.Truncate(time.Second)
}

// length is the window that gives enough requests at a rate, as far as the budget allows.
func (s *search) length(rate float64) time.Duration {
	seconds := max(shortestWindow.Seconds(), s.slo.samples()/rate, latenciesAWindow*s.latency.Seconds(), s.budget.Seconds()/mostWindows)
	return time.Duration(min(math.Ceil(seconds), s.longest().Seconds()) * float64(time.Second))
}

// progress is the share of the search that is done.
func (s *search) progress() float64 {
	if s.hopeless() {
		return 1
	}
	if len(s.windows) >= fewestWindows && s.budget-s.spent < min(shortestWindow, s.longest()) {
		return 1
	}
	return min(s.spent.Seconds()/s.budget.Seconds(), 0.99)
}

// hopeless says that nothing has passed, and the lowest rate has failed twice.
func (s *search) hopeless() bool {
	return s.count(met) == 0 && s.count(func(w window) bool { return w.Rate <= s.floor }) >= 2
}

func met(w window) bool { return w.Met }

func (s *search) count(which func(window) bool) (n int) {
	for _, w := range s.windows {
		if which(w) {
			n++
		}
	}
	return n
}

// next aims a little above the likeliest edge after a pass, and a little below
// it after a miss. Windows at the edge itself would go either way whatever the
// noise, and so could never show that it is small.
func (s *search) next() load.Burst {
	q := s.belief.quantiles(s.aim, 0.5)
	rate, edge := q[0], q[1]
	if len(s.windows) == 1 {
		// One miss may be a stall, and low rates need long windows.
		rate = max(rate, s.windows[0].Rate*0.7)
	}
	length := s.length(max(rate, s.floor))
	switch {
	case s.count(met) == 0 && len(s.windows) >= 3:
		rate, length = s.floor, s.length(s.floor)
	case s.count(met) > 0 && s.drawn < len(curveShares) && s.progress() >= 0.4+0.2*float64(s.drawn):
		rate, length = edge*curveShares[s.drawn], min(length, shortestWindow)
		s.drawn, s.drawing = s.drawn+1, true
	}
	return load.Burst{Rate: rounded(max(rate, s.floor)), Duration: length, Series: true}
}

// judged is the window that came of a burst. borrowed, if not empty, says why the
// rate would not last although the window may have held it.
func (s *search) judged(burst load.Burst, r *load.Result, borrowed string) window {
	w := newWindow(s.slo, burst, r)
	if w.Met && borrowed != "" {
		w.Met, w.Missed = false, borrowed
	}
	w.Boot = s.boot
	return w
}

// observe takes in what came of the burst that next gave.
func (s *search) observe(burst load.Burst, r *load.Result, borrowed string) {
	w := s.judged(burst, r, borrowed)
	s.windows = append(s.windows, w)
	s.spent += max(burst.Duration, r.Duration)
	s.belief.observe(w.Rate, w.Met)
	switch {
	case s.drawing:
		s.drawing = false
	case w.Met:
		s.aim = 0.75
	default:
		s.aim = 0.25
	}
}

func (s *search) reboot() {
	s.boot++
	s.belief.reboot()
}

// conclude gives the outcome, and the rate if the evidence carries one.
func (s *search) conclude() (outcome string, rate *record.Interval) {
	q := s.belief.quantiles(0.025, 0.5, 0.975)
	var highest float64
	for _, w := range s.windows {
		if w.Met {
			highest = max(highest, w.Rate)
		}
	}
	// A rate is never claimed above the highest that was seen to hold.
	estimate := min(q[1], highest)
	below := s.count(func(w window) bool { return w.Rate <= estimate })
	held := s.count(func(w window) bool { return w.Rate <= estimate && w.Met })
	above := s.count(func(w window) bool { return w.Rate >= estimate && !w.Met })
	switch {
	case s.progress() < 1:
		return record.CapacityUnfinished, nil
	case estimate < s.floor || 2*held < below:
		return record.CapacityUnmet, nil
	case above == 0:
		return record.CapacityUnfinished, nil
	}
	// The low end also allows for an overload too small for a window to notice.
	low := min(q[0], estimate) * (1 - overload)
	if q[0] < s.floor {
		low = 0
	}
	rate = &record.Interval{Estimate: rounded(estimate), Low: rounded(low), High: rounded(q[2])}
	if 2*s.count(func(w window) bool { return w.Rate >= estimate && w.generator }) > above {
		return record.CapacityGenerator, rate
	}
	return record.CapacityFound, rate
}

// curve has the windows in rising order of rate.
func curve(windows []window) []record.Step {
	steps := make([]record.Step, len(windows))
	for i, w := range windows {
		steps[i] = w.Step
	}
	slices.SortStableFunc(steps, func(a, b record.Step) int { return cmp.Compare(a.Rate, b.Rate) })
	return steps
}

// rounded keeps four significant digits, which is finer than the grid.
func rounded(x float64) float64 { return format.Significant(x, 4) }
