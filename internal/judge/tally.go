package judge

import (
	"time"

	"github.com/servebench/servebench/load"
)

// Tally is some load on one contender, as the clocks gave it. Its methods are
// the steps from there to throughput.
type Tally struct {
	OK int64
	// Wall runs from each burst's first send to its last reply.
	Wall time.Duration
	// Warm is the part of OK and Wall that came after a lead-in, where there was one, and LeadIn that of the lead-ins.
	Warm, LeadIn load.Span
	// CPU is what its servers used for that load, and RestCPU the part between bursts.
	CPU, RestCPU time.Duration
	// RivalsCPU is what resting contenders used during its bursts.
	RivalsCPU time.Duration
	// Earned is the time in which its quota grants the CPU that its app used, or 0.
	Earned time.Duration
}

// Add adds more load.
func (t *Tally) Add(more Tally) {
	t.OK += more.OK
	t.Wall += more.Wall
	t.Warm.OK += more.Warm.OK
	t.Warm.Duration += more.Warm.Duration
	t.LeadIn.OK += more.LeadIn.OK
	t.LeadIn.Duration += more.LeadIn.Duration
	t.CPU += more.CPU
	t.RestCPU += more.RestCPU
	t.RivalsCPU += more.RivalsCPU
	t.Earned += more.Earned
}

// undisturbed is the wall time without what rivals took. They can only have
// delayed a contender whose CPUs were full, and which took its own share of them.
func (t Tally) undisturbed(cores float64) time.Duration {
	own := t.CPU - t.RestCPU
	if share(own+t.RivalsCPU, t.Wall) < saturated*cores || share(own, t.Wall) < fairShare*cores {
		return t.Wall
	}
	return max(scaled(own, 1/cores), t.Wall-scaled(t.RivalsCPU, 1/cores))
}

// Span is the time that the load would have taken without rests: no less than
// the servers need for all their work, also that which they put off, and no less than
// a quota takes to grant it. A rested app begins with a whole period's worth in hand.
func (t Tally) Span(cores float64) time.Duration { return max(t.worked(cores), t.Earned) }

func (t Tally) worked(cores float64) time.Duration {
	return max(t.undisturbed(cores), scaled(t.CPU, 1/cores))
}

// wakingUp is the factor by which throughput would have been higher, had all
// its load run as fast as the slices that followed a lead-in. A rested server is slow at
// first: a Go one by a quarter for 10 ms, and a Node one hardly at all.
func (t Tally) wakingUp(cores float64) float64 {
	// What a lead-in gains or loses by a quota's periods is no waking up.
	if t.Warm.OK == 0 || t.Earned > t.worked(cores) {
		return 1
	}
	lost := 1 - perSecond(float64(t.OK), t.Wall)/t.Warm.RPS()
	span := t.Span(cores)
	return share(span, span-scaled(t.undisturbed(cores), lost))
}

// sliced is responses a second, with the time that waking up took.
func (t Tally) sliced(cores float64) float64 { return perSecond(float64(t.OK), t.Span(cores)) }

// Rate is throughput, as every command means it: the correct responses a second
// that a server which never rests would give.
func (t Tally) Rate(cores float64) float64 {
	return t.sliced(cores) * t.wakingUp(cores)
}

// busy is the cores in use.
func (t Tally) busy(cores float64) float64 { return share(t.CPU, t.Span(cores)) }
