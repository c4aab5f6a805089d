package capacity

import (
	"slices"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/load"
)

const (
	// enduranceShare of a contender's budget goes to its first long window.
	enduranceShare = 4
	// mostLongWindows reach down to a quarter of the rate after one repeat.
	mostLongWindows = 4
	// belowOverload leaves room for the error in what an overloaded window kept up.
	belowOverload = 0.9
)

// endurance checks the rate that a search found with long, unbroken windows. Short
// ones mostly fall between an app's pauses, and end before it tires.
type endurance struct {
	// length is 0 where the budget is too small for such a window.
	length  time.Duration
	windows []window
	// next is the rate to try after a miss.
	next float64
}

func newEndurance(budget time.Duration) endurance {
	length := (budget / enduranceShare).Round(time.Second)
	if length < 2*shortestWindow {
		return endurance{}
	}
	return endurance{length: length}
}

// done says that a window has held, or that no more are to be tried.
func (e *endurance) done() bool {
	return e.length == 0 || len(e.windows) == mostLongWindows || slices.ContainsFunc(e.windows, met)
}

// burst begins at the low end of what was found, which is the rate that users plan with.
func (e *endurance) burst(found record.Interval) load.Burst {
	rate := e.next
	if len(e.windows) == 0 {
		rate = max(found.Low, found.Estimate/2)
	}
	return load.Burst{Rate: rounded(rate), Duration: e.length, Series: true}
}

// observe takes in a long window, and the throughput at its end.
func (e *endurance) observe(w window, lasting float64) {
	e.windows = append(e.windows, w)
	switch {
	case len(e.windows) < mostLongWindows-1 && w.overloaded:
		e.next = max(belowOverload*min(lasting, w.Rate), w.Rate/4)
	case len(e.windows) == 1:
		// One miss may be a stall of the machine.
		e.next = w.Rate
	default:
		e.next = w.Rate / 2
	}
}

// firstMiss is the first window, if that missed, and otherwise nil.
func (e *endurance) firstMiss() *window {
	if len(e.windows) == 0 || e.windows[0].Met {
		return nil
	}
	return &e.windows[0]
}

// heldBack says that the generator caused misses, and that the others could be one stall.
func (e *endurance) heldBack() bool {
	own := slices.DeleteFunc(slices.Clone(e.windows), func(w window) bool { return w.Met || w.generator })
	stall := len(own) == 0 || len(own) == 1 && !own[0].overloaded
	return stall && slices.ContainsFunc(e.windows, func(w window) bool { return w.generator })
}

// revise lowers what was found to the rate that lasted. It gives nil if none did.
func (e *endurance) revise(found record.Interval) *record.Interval {
	if e.firstMiss() == nil {
		return &found
	}
	last := e.windows[len(e.windows)-1]
	switch {
	case !last.Met:
		return nil
	case last.Rate < e.windows[0].Rate:
		// The high end stays, since a slow spell of the machine may have caused the misses.
		found.Estimate, found.Low = last.Rate, min(found.Low, rounded(last.Rate*belowOverload))
	}
	return &found
}
