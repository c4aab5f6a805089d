package judge

import (
	"cmp"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

// Evidence is all that a race has measured of a group, uncorrected and unrounded.
type Evidence struct {
	Group   study.Group
	Method  study.Method
	Machine Machine
	Entries []*Entry
	// Warnings are those that measuring gave.
	Warnings warning.List

	// Gate, if there is one, sets every app against the first, so all bear on the outcome.
	Gate        *Gate
	Connections int
	// Slice is the length of a slice, and SliceNeeded what the contenders need.
	Slice, SliceNeeded time.Duration
	// LeadIn is the burst before each slice, or 0. Finest is the length of the
	// slices without one that alike contenders have had besides, or 0.
	LeadIn, Finest time.Duration
	// Rate is that of the open loop.
	Rate        float64
	WarmupLimit time.Duration
	// Looks is how often the race may look for a verdict.
	Looks int
	// Booted counts the boots begun, and Boots those that gave a number.
	Booted, Boots int
	// Budget is what the group had, with what was added while it was undecided.
	Budget   time.Duration
	Complete bool

	// ServerCPUs and GeneratorCPUs say where the time of those CPUs went under load.
	ServerCPUs, GeneratorCPUs CPUUse
}

// Machine is the CPU that the race had.
type Machine struct {
	// ServerCores is the CPU that the servers can have. SharedCPU says that the
	// generator draws on it too.
	ServerCores float64
	SharedCPU   bool
	// Quota is a cgroup's limit, in cores, on the generator and the servers together, or 0.
	Quota float64
	// Remote says that the generator is not this process. Unless SharedCPU, it runs on other machines.
	Remote bool
}

// CPUUse is the time of some CPUs. Ours is what the race's own processes used.
type CPUUse struct{ Total, Idle, Stolen, Interrupts, Ours time.Duration }

// unowned splits the busy time that is not ours into shares of the total.
func (u CPUUse) unowned() (programs, stolen, interrupts float64) {
	// The kernel counts in steps of 10 ms, so a short time says little.
	if u.Total < 500*time.Millisecond {
		return 0, 0, 0
	}
	rest := max(0, u.Total-u.Idle-u.Stolen-u.Ours)
	booked := min(rest, u.Interrupts)
	return share(rest-booked, u.Total), share(u.Stolen, u.Total), share(booked, u.Total)
}

func (u CPUUse) lost() float64 {
	programs, stolen, interrupts := u.unowned()
	return programs + stolen + interrupts
}

// Entry is one contender across boots.
type Entry struct {
	study.Contender
	// Record has what needs no judging: its names, status, path, configs and answer.
	Record record.Contender
	// BodyChanges says that only part of each body could be checked.
	BodyChanges bool
	// Answers has the reference of each route of a mix, and LooseRoutes names those of which little is checked.
	Answers     []*record.Response
	LooseRoutes []string
	// Alone has, for each boot, each route's time with nothing else in flight, or 0.
	Alone [][]time.Duration
	// Outside says that some of its work is done by processes that are not accounted.
	Outside bool

	// Boots has the sum of its slices in each boot.
	Boots []Tally
	// Stretches are its slices in order of time, joined to about 100 ms each.
	Stretches []Stretch
	Audits    []Audit
	// Total has every closed-loop request that counts: those of slices and audits.
	Total      load.Result
	Tiers      []*TierUse
	Generators []*GeneratorUse
	// Windows are the open loop's.
	Windows []load.Result

	Warmups []Warming
	// IdleWork is CPU that it used after it had come to rest, in Rested.
	IdleWork, Rested time.Duration
	Overflows        int64
}

// OK says whether the contender is still in the race.
func (e *Entry) OK() bool { return e.Record.Status == record.StatusOK }

// Stretch is a few slices of one contender in a row.
type Stretch struct {
	Tally
	Boot int
	// At is when it began, since the group did.
	At       time.Duration
	Failed   int64
	P50, P99 time.Duration
}

// TierUse is what one tier used for the slices.
type TierUse struct {
	Name, Program string
	CPU           time.Duration
	PeakMemory    int64
	// Periods are those of its quota in which it worked, and Throttled those in which it ran out.
	Periods, Throttled int64
	// Workers has the CPU of each process, for each run of slices.
	Workers [][]time.Duration
}

// GeneratorUse is what one machine's generator used for the slices.
type GeneratorUse struct {
	Name            string
	CPU, ThreadTime time.Duration
	Requests        int64
}

// Sliced is the sum of its slices.
func (e *Entry) Sliced() (sum Tally) {
	for _, boot := range e.Boots {
		sum.Add(boot)
	}
	return sum
}

func perSecond(amount float64, d time.Duration) float64 {
	if d <= 0 {
		return 0
	}
	return amount / d.Seconds()
}

func share(part, whole time.Duration) float64 { return perSecond(part.Seconds(), whole) }

func scaled(d time.Duration, factor float64) time.Duration { return time.Duration(float64(d) * factor) }

func millis(d time.Duration) float64 { return rounded(d.Seconds() * 1e3) }

// rounded keeps six significant digits, which is more than any measurement has.
func rounded(x float64) float64 { return format.Significant(x, 6) }

func descending[T cmp.Ordered](a, b T) int { return cmp.Compare(b, a) }
