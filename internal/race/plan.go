package race

import (
	"math"
	"time"

	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/study"
)

const (
	// usualBoots is the fewest unless a boot takes long, and mostBoots is for each look.
	usualBoots = 5
	mostBoots  = 40
	// bootShare is the load per contender and boot beyond which another boot tells more than more slices.
	bootShare = 300 * time.Millisecond
	// auditBoot is late enough to know who leads, and early enough for a repeat.
	auditBoot = 3
	// usualAudits gives two contenders time for a timer of 5 s to fire, and its work to show.
	usualAudits = 15 * time.Second
	// longestAudit is as long as a boot is worth; a soak is for slower effects.
	longestAudit = 30 * time.Second

	// longSlice loses about 1% to waking up, and so needs no lead-in.
	longSlice = 250 * time.Millisecond

	// finestSlice is still long beside the quarter of a millisecond between two slices.
	finestSlice = 4 * time.Millisecond
	// roundsToALeadIn keeps an eighth of the load in slices with a lead-in, where the others have none.
	roundsToALeadIn = 70

	fewestWindows = 3
	usualWindows  = 5
)

// plan divides a group's budget, and keeps count of what is left. How many boots
// a look gets depends on the clock alone, and never on who leads.
type plan struct {
	// windows is the open-loop windows that each contender has yet to get, and window their length.
	windows int
	window  time.Duration
	// audits is the time for all audits, audit that of one, and audited what they have taken.
	audits, audit, audited time.Duration
	// slices is the time for slices up to this look, and sliced what they have taken.
	slices, sliced time.Duration

	// look counts from 0. Its boots are firstBoot to lastBoot, which may yet move.
	look, firstBoot, lastBoot int
	// wanted is the boots that it would have if they cost nothing.
	wanted int
	// overhead is what is left of the time that its starts and warm-ups may take.
	overhead time.Duration
	// finest is the length of this boot's slices without a lead-in, or 0 if all have one.
	finest time.Duration
	// share is the time for slices in the latest boot.
	share time.Duration
}

// divideBudget gives the open loop its part, and up to half of the rest to audits.
func (f *Field) divideBudget() {
	p, info := &f.plan, f.lab.Source.Info()
	contenders := max(1, len(f.running()))
	if info.OpenLoop {
		p.windows, p.window = windows(f.Group.Latency, f.Budget/time.Duration(contenders))
		p.window = max(p.window, info.MinBurst)
	}
	left := max(0, f.Budget-time.Duration(contenders*p.windows)*p.window)
	// A verdict rests on a leader and a runner-up. A very large budget is for precision.
	if left/2 >= time.Duration(min(contenders, 2))*judge.ShortestAudit {
		p.audits = min(left/2, max(usualAudits, left/4), time.Duration(min(contenders, 4))*longestAudit)
	}
	f.Slice = f.Method.Slice
	if f.Slice == 0 {
		f.Slice = max(judge.FineSlice, min(f.SliceNeeded, (left-p.audits)/time.Duration(contenders)/usualBoots)).Round(time.Millisecond)
		if f.Group.HasQuota() {
			f.Slice = max(f.Slice, judge.QuotaSlice)
		}
	}
	f.Slice = max(f.Slice, info.MinBurst)
	if f.Slice < longSlice && !info.Driver {
		f.LeadIn = judge.LeadIn
	}
	f.beginLook(f.Booted, left-p.audits, f.Budget)
}

// windows gives the open-loop phase its part of one contender's time: half if
// the user named a rate, else a fifth, in windows of a second or more. The
// fewest windows may take up to two fifths.
func windows(latency study.Latency, each time.Duration) (count int, length time.Duration) {
	switch {
	case latency.Off:
		return 0, 0
	case latency.Rate > 0:
		return usualWindows, max(each/2/usualWindows, 100*time.Millisecond)
	case each*2/5 < fewestWindows*time.Second:
		return 0, 0
	}
	count = max(fewestWindows, min(usualWindows, int(each/5/time.Second)))
	return count, max(time.Second, each/5/time.Duration(count)).Truncate(time.Second)
}

// beginLook plans the boots up to the next look for a verdict, to which budget was added.
func (f *Field) beginLook(firstBoot int, slices, budget time.Duration) {
	p := &f.plan
	p.slices = p.sliced + slices
	p.firstBoot, p.overhead = firstBoot, budget/2
	p.wanted = min(mostBoots, int(slices/f.fullShare()))
}

// fullShare is the time for slices that makes a boot worth its start.
func (f *Field) fullShare() time.Duration {
	return time.Duration(max(1, len(f.running()))) * max(bootShare, 2*(f.LeadIn+f.Slice))
}

// extend adds budget up to the next look, in equal factors from the first to the most.
func (f *Field) extend() {
	f.plan.look++
	first, most := f.Group.TimeUnderLoad(), f.Method.MaxBudget
	budget := time.Duration(float64(first) * math.Pow(float64(most)/float64(first), float64(f.plan.look)/float64(f.Looks-1))).Round(time.Millisecond)
	f.beginLook(f.Booted+1, budget-f.Budget, budget-f.Budget)
	f.Budget = budget
}

// chooseFinest gives quick contenders that are alike most of their load in the
// shortest slices, with no lead-in. A machine's noise is about as large between
// any two slices, however short, so precision comes from their number. What such
// slices lose to waking up, alike contenders lose alike.
func (f *Field) chooseFinest() {
	var entries []*judge.Entry
	for _, e := range f.running() {
		entries = append(entries, e.Entry)
	}
	f.plan.finest = 0
	if f.Method.Slice == 0 && f.LeadIn > 0 && len(entries) > 1 && f.AllAlike(entries) {
		if finest := max(f.SliceNeeded, f.lab.Source.Info().MinBurst).Round(time.Millisecond); finest <= judge.FineSlice {
			f.plan.finest, f.Finest = finest, finest
		}
	}
}

// shareBoot settles how many boots are left, from what the next one would cost,
// and gives this one its part of the time for slices.
func (f *Field) shareBoot() time.Duration {
	p := &f.plan
	cost := f.startTime
	for e, length := range f.warmups() {
		cost += max(length, e.Warmups[len(e.Warmups)-1].Practice)
	}
	fewest := fewestBoots(f.Group.TimeUnderLoad(), cost)
	if p.look > 0 {
		fewest = judge.FewestBoots
	}
	affordable := f.Booted + int(max(0, p.overhead)/max(cost, time.Millisecond))
	p.overhead -= cost
	// A boot past the last is there for an audit, and is as long as the one before.
	if f.Booted <= p.lastBoot || f.Booted == p.firstBoot {
		// Boots count alike, so ones that got cheaper must not be added at a sliver of load each.
		fed := f.Booted + int((p.slices-p.sliced)/f.fullShare())
		p.lastBoot = max(f.Booted, p.firstBoot-1+fewest, min(p.firstBoot-1+p.wanted, affordable, fed))
		p.share = (p.slices - p.sliced) / time.Duration(p.lastBoot-f.Booted+1)
	}
	return p.share
}

// fewestBoots is fewer than usual where starting and warming would dwarf the budget.
func fewestBoots(budget, cost time.Duration) int {
	if usualBoots*cost > max(8*budget, time.Minute) {
		return judge.FewestBoots
	}
	return usualBoots
}

// LikelyBoots is how many boots a race gets if each takes cost to start and warm.
// Where they are cheap, that depends on more than a plan shows, and cheap is taken.
func LikelyBoots(budget, cost time.Duration, cheap int) int {
	return max(fewestBoots(budget, cost), min(cheap, 1+int(budget/2/cost)))
}
