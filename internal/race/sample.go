package race

import (
	"slices"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/stack"
)

// Sample is one burst on one contender.
type Sample struct {
	generator.Result
	// At is when it began, since the group did.
	At time.Duration
	// Span runs from the first send to the last reply. It is longer where the
	// servers put off work, such as collecting garbage, that their CPUs could
	// not have fitted in: under unbroken load they would have had to.
	Span time.Duration
	// Tiers has the CPU that each tier, and each of its processes, used.
	Tiers     []stack.TierUsage
	Overflows int64

	serverIdle, generatorIdle idleTime
}

// idleTime is how long some CPUs stood idle, out of a total. Unlike the CPU
// time of processes it also sees interrupts and other programs.
type idleTime struct{ idle, total time.Duration }

func (t *idleTime) add(more idleTime) { t.idle, t.total = t.idle+more.idle, t.total+more.total }

// busy is the share of the time that was not idle, or 0 if that is not known.
func (t idleTime) busy() float64 { return perSecond(max(0, t.total-t.idle).Seconds(), t.total) }

// watchIdle returns a function that gives the idle time of cpus since this call.
func (l *Lab) watchIdle(cpus []int) func() idleTime {
	began := l.Machine.Now()
	before, known := l.Machine.Idle(cpus)
	return func() idleTime {
		after, ok := l.Machine.Idle(cpus)
		if !known || !ok {
			return idleTime{}
		}
		return idleTime{after - before, time.Duration(len(cpus)) * l.Machine.Now().Sub(began)}
	}
}

// Rate is correct responses a second.
func (s *Sample) Rate() float64 { return perSecond(float64(s.OK), s.Span) }

// CPU is what the servers used.
func (s *Sample) CPU() time.Duration { return totalCPU(s.Tiers) }

func perSecond(amount float64, d time.Duration) float64 {
	if d <= 0 {
		return 0
	}
	return amount / d.Seconds()
}

func totalCPU(tiers []stack.TierUsage) (sum time.Duration) {
	for _, tier := range tiers {
		sum += tier.CPU
	}
	return sum
}

// usedSince subtracts two cumulative readings.
func usedSince(before, after []stack.TierUsage) []stack.TierUsage {
	used := slices.Clone(after)
	for i := range min(len(before), len(used)) {
		used[i].CPU = max(0, used[i].CPU-before[i].CPU)
		used[i].Processes = slices.Clone(used[i].Processes)
		for j, now := range used[i].Processes {
			if k := slices.IndexFunc(before[i].Processes, func(p stack.ProcessUsage) bool { return p.PID == now.PID }); k >= 0 {
				used[i].Processes[j].CPU -= before[i].Processes[k].CPU
			}
		}
	}
	return used
}

const (
	// settleStep exceeds a scheduler tick at 250 Hz, the delay with which a running thread's CPU shows.
	settleStep  = 5 * time.Millisecond
	settleSteps = 30
)

// settle waits until the servers have finished what the burst left them to do,
// so that it is charged to them and does not slow the next contender. Servers
// that never come to rest are doing something else, which is not charged.
func (l *Lane) settle() (before, after []stack.TierUsage) {
	machine := l.field.lab.Machine
	first, firstAt := l.server.Usage(), machine.Now()
	last := first
	for range settleSteps {
		machine.Sleep(settleStep)
		now := l.server.Usage()
		if totalCPU(now)-totalCPU(last) < settleStep/20 {
			l.rested, l.restedAt = now, machine.Now()
			return first, now
		}
		last = now
	}
	l.rested, l.restedAt = first, firstAt
	return first, first
}

// noteRest tallies the CPU that the servers used since their last burst.
func (l *Lane) noteRest(usage []stack.TierUsage, now time.Time) {
	if l.rested != nil {
		l.entry.tally.restCPU += totalCPU(usedSince(l.rested, usage))
		l.entry.tally.restTime += now.Sub(l.restedAt)
	}
}
