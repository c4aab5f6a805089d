package load

import (
	"cmp"
	"time"
)

// Result is what happened in a burst. It survives JSON.
type Result struct {
	Requests, OK, Failed int64            // Requests is OK + Failed
	Errors               map[Cause]int64  // the failures, by cause
	FirstError           map[Cause]string // one example of each cause
	Status               map[int]int64    // complete responses, ok or not, by status
	Location             string           // where the first redirect led

	BytesIn, BytesOut int64 // as on the wire: headers, framing and TLS included
	Connects          int64 // connections opened during the burst

	// Resent counts requests that were sent again because the server had closed
	// a kept connection without reading them. Each is in Requests once.
	Resent int64

	// Duration runs from the first send to the last reply. In an open loop it is
	// no shorter than the schedule.
	Duration time.Duration

	// Latency and RawLatency hold the ok responses and the timeouts. In an open
	// loop Latency runs from when a request was due and RawLatency from when it
	// was sent; in a closed loop they are equal.
	Latency, RawLatency *Histogram

	// SendLag is how late the generator sent each request of an open loop by its
	// own fault: the time from when it was due and a connection was free.
	SendLag *Histogram
	Queued  int64 // open loop: sent late because every connection was busy
	Unsent  int64 // open loop: due, but still without a connection at the end

	// CPU is what the generator used: the time of its threads under epoll, and
	// of the whole process under the portable engine. Threads is how many CPUs
	// it could keep busy.
	CPU     time.Duration
	Threads int

	// Starved counts connections whose every request went unanswered while
	// other connections were answered.
	Starved int

	// Steady is the burst without its drain: the ok responses that were complete
	// by Burst.Duration. If the burst ended sooner, it is all of it.
	Steady Span

	// Busy is the sum, over the connections, of the time from the start to that
	// connection's last reply. In a closed loop, OK × connections / Busy is a
	// rate that leaves out the time in which a connection had already finished.
	Busy time.Duration

	Series  []Second       // if Burst.Series; at most MaxSeries points
	Targets []TargetResult // in the order of Config.Targets
}

// Span is a number of ok responses and the time that they took.
type Span struct {
	OK       int64
	Duration time.Duration
}

// RPS returns ok responses a second.
func (s Span) RPS() float64 {
	if s.Duration <= 0 {
		return 0
	}
	return float64(s.OK) / s.Duration.Seconds()
}

// TargetResult is one target's share of a [Result].
type TargetResult struct {
	Name                 string
	Requests, OK, Failed int64
	Errors               map[Cause]int64
	Status               map[int]int64
	Latency              *Histogram
	// Strayed counts the ok responses that redirected outside Expect.RedirectsTo.
	Strayed int64 `json:",omitempty"`
	// Refused is, in a mix, the first request whose response failed its check, though its status was no error.
	Refused *Draw `json:",omitempty"`
}

// RPS returns ok responses a second. Failures add nothing to it.
func (r *Result) RPS() float64 { return Span{r.OK, r.Duration}.RPS() }

// Merge adds a result that ran at the same time, on another thread or machine:
// counts add, and the duration is the longer. It keeps no reference to other.
func (r *Result) Merge(other *Result) {
	if other == nil {
		return
	}
	r.addCounts(other)
	r.Series = mergeSeries(r.Series, other.Series)
	r.Duration = max(r.Duration, other.Duration)
	r.Steady.Duration = max(r.Steady.Duration, other.Steady.Duration)
	r.Threads += other.Threads
	r.Starved += other.Starved
}

// Append adds a result that ran afterwards on the same connections: counts and
// durations add. It keeps no reference to other.
func (r *Result) Append(other *Result) {
	if other == nil {
		return
	}
	r.addCounts(other)
	r.Series = appendSeries(r.Series, other.Series, r.Duration)
	r.Duration += other.Duration
	r.Steady.Duration += other.Steady.Duration
	r.Threads = max(r.Threads, other.Threads)
	r.Starved = max(r.Starved, other.Starved)
}

func (r *Result) addCounts(o *Result) {
	r.Requests += o.Requests
	r.OK += o.OK
	r.Failed += o.Failed
	r.BytesIn += o.BytesIn
	r.BytesOut += o.BytesOut
	r.Connects += o.Connects
	r.Resent += o.Resent
	r.Queued += o.Queued
	r.Unsent += o.Unsent
	r.CPU += o.CPU
	r.Busy += o.Busy
	r.Steady.OK += o.Steady.OK
	r.Errors = addMap(r.Errors, o.Errors)
	r.Status = addMap(r.Status, o.Status)
	r.Location = cmp.Or(r.Location, o.Location)
	r.Latency = merged(r.Latency, o.Latency)
	r.RawLatency = merged(r.RawLatency, o.RawLatency)
	r.SendLag = merged(r.SendLag, o.SendLag)
	for cause, example := range o.FirstError {
		if r.FirstError == nil {
			r.FirstError = map[Cause]string{}
		}
		if r.FirstError[cause] == "" {
			r.FirstError[cause] = example
		}
	}
	for i, target := range o.Targets {
		if i == len(r.Targets) {
			r.Targets = append(r.Targets, TargetResult{Name: target.Name})
		}
		r.Targets[i].add(target)
	}
}

func (t *TargetResult) add(o TargetResult) {
	t.Requests += o.Requests
	t.OK += o.OK
	t.Failed += o.Failed
	t.Strayed += o.Strayed
	t.Errors = addMap(t.Errors, o.Errors)
	t.Status = addMap(t.Status, o.Status)
	t.Latency = merged(t.Latency, o.Latency)
	if t.Refused == nil && o.Refused != nil {
		t.Refused = new(*o.Refused)
	}
}

func addMap[K comparable](sum, more map[K]int64) map[K]int64 {
	if sum == nil && more != nil {
		sum = make(map[K]int64, len(more))
	}
	for key, n := range more {
		sum[key] += n
	}
	return sum
}
