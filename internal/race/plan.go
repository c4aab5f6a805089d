package race

import (
	"time"

	"github.com/servebench/servebench/internal/study"
)

const (
	fewestBoots = 5
	usualBoots  = 10
	mostBoots   = 40
	// bootShare is the load per contender and boot beyond which another boot tells more than another slice.
	bootShare = 1500 * time.Millisecond
	// patience is the time that restarts may take whatever the budget.
	patience = 30 * time.Second

	usualSlice    = 100 * time.Millisecond
	usualLeadIn   = 20 * time.Millisecond
	shortestSlice = 20 * time.Millisecond

	fewestWindows = 3
	usualWindows  = 5
)

// plan divides a group's budget. It is fixed before the first slice and does
// not depend on who leads, so the verdict is one test, not many looks.
type plan struct {
	boots, rounds         int
	slice, leadIn, warmup time.Duration
	// pace is what a slice takes on the clock, with its share of restarts and warm-ups.
	pace time.Duration
	// The last boots each end with one open-loop window for every contender.
	windows int
	window  time.Duration
	// short is the slice that the contenders need, where they get much less.
	short time.Duration
}

// needs is what a plan is made from.
type needs struct {
	// budget is what calibrating has left of the whole.
	budget, whole time.Duration
	contenders    int
	method        study.Method
	latency       study.Latency
	// slice is the length that the slowest contender needs, and drain the mean wait for a slice's last reply.
	slice, drain time.Duration
	// warmup is how long the contenders took to reach their speed.
	warmup time.Duration
	// restart is the time that a boot takes outside the budget.
	restart time.Duration
	// shortestBurst is a driver's limit.
	shortestBurst time.Duration
}

func (n needs) plan() plan {
	var p plan
	each := max(0, n.budget) / time.Duration(n.contenders)
	p.windows, p.window = n.windows(n.whole / time.Duration(n.contenders))
	each -= time.Duration(p.windows) * p.window

	p.slice = max(n.slice, n.shortestBurst)
	if n.method.Slice > 0 {
		p.slice = max(n.method.Slice, n.shortestBurst)
	}
	// Cold caches cost milliseconds, which do not show beside long requests or a driver's long bursts.
	extra := n.drain
	if n.drain < usualLeadIn && n.shortestBurst == 0 {
		p.leadIn = min(usualLeadIn, p.slice/4, each/100)
		extra += p.leadIn + n.drain
	}
	turn := p.slice + extra
	p.boots = min(mostBoots, max(usualBoots, int(each/bootShare)))
	for p.boots > fewestBoots {
		if each/time.Duration(p.boots) >= max(turn*3/2, 3*n.warmup) && time.Duration(p.boots)*n.restart <= max(n.budget, patience) {
			break
		}
		p.boots--
	}

	share := each / time.Duration(p.boots)
	if p.warmup = n.method.Warmup; p.warmup == 0 {
		p.warmup = max(shortestSlice, n.shortestBurst, min(max(share/10, n.warmup), share/2))
		share -= p.warmup + n.drain
	}
	p.rounds = max(1, int((share+turn/4)/turn))
	if n.method.Slice == 0 && n.shortestBurst == 0 {
		p.slice = max(shortestSlice, share/time.Duration(p.rounds)-extra).Round(time.Millisecond)
	}
	p.pace = p.slice + extra + (n.restart/time.Duration(n.contenders)+p.warmup)/time.Duration(p.rounds)
	if p.slice < n.slice/2 {
		p.short = n.slice
	}
	return p
}

// windows gives the open-loop phase its part of one contender's time: half if
// the user named a rate, else a quarter, in windows of a second or more. The
// fewest windows may take up to two fifths.
func (n needs) windows(each time.Duration) (count int, length time.Duration) {
	switch {
	case n.latency.Off:
		return 0, 0
	case n.latency.Rate > 0:
		return usualWindows, max(each/2/usualWindows, usualSlice, n.shortestBurst)
	}
	if each*2/5 < fewestWindows*time.Second {
		return 0, 0
	}
	count = max(fewestWindows, min(usualWindows, int(each/4/time.Second)))
	return count, max(time.Second, each/4/time.Duration(count)).Truncate(time.Second)
}
