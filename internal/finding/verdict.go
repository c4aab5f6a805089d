package finding

import (
	"fmt"
	"strings"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

// Obstacle is what keeps a race undecided.
type Obstacle int

// The obstacles.
const (
	Noise Obstacle = iota
	NoResult
	NoRival
	Unfinished
	Generator
	StillWarming
	Disagreement
	BusyRivals
	SlicingBias
)

// Outcome is a verdict with what its sentence needs.
type Outcome struct {
	record.Verdict
	// BehindProxy says that it is among the proxied contenders only.
	BehindProxy bool
	// Field is the number of contenders.
	Field   int
	Fastest record.Contender

	Obstacle Obstacle
	// Subject is the contender that the obstacle is about. Where the generator
	// was the limit it is the cheapest leader, if that is known.
	Subject *record.Contender
	// Refused says that a gate has kept a build out of the field.
	Refused bool
	// Boot is the one in which an unfinished race stopped.
	Boot int
}

// Sentence is the verdict in words.
func (o Outcome) Sentence() string {
	opening, undecided, noWinner := "", "Undecided: ", "No winner"
	if o.BehindProxy {
		opening, undecided, noWinner = "Behind a proxy, ", "it is undecided: ", "there is no winner"
	}
	name := o.Fastest.Name
	switch {
	case o.Kind == record.Winner:
		return fmt.Sprintf("%s%s wins, with %s.", opening, name, o.lead())
	case o.Kind == record.Tie && len(o.Best) < o.Field:
		return fmt.Sprintf("%s%s tie, within 3%%; the first has %s.", opening, list(o.Best), o.lead())
	case o.Kind == record.Tie:
		return fmt.Sprintf("%s%s tie: their throughput is the same within 3%%.", opening, list(o.Best))
	case o.Obstacle == NoResult:
		return "No contender gave a usable result."
	case o.Obstacle == NoRival && o.Refused:
		return opening + noWinner + "."
	case o.Obstacle == NoRival:
		return name + " is the only contender with a result, so there is nothing to compare."
	case o.Obstacle == Generator && o.Subject == nil:
		return opening + noWinner + " on throughput, since the generator was the limit; compare CPU per request, or give the generator more CPUs."
	case o.Obstacle == Generator:
		return fmt.Sprintf("%s%s on throughput, since the generator was the limit; of the leaders, %s used the least CPU per request (%.1f µs).",
			opening, noWinner, o.Subject.Name, o.Subject.CPUPerRequest())
	}
	return opening + undecided + o.doubt()
}

// Caveat ends a verdict among contenders whose answers are not all of one kind, and is otherwise "".
// It names the leader if it can. But the first app is the reference, so where that is the
// one which sends an error, its rivals are the ones that differ.
func Caveat(leader string, contenders []record.Contender) (sentence string) {
	for _, c := range contenders {
		if c.AnswersOtherKind() && (sentence == "" || c.Name == leader) {
			sentence = fmt.Sprintf(" %s gives another kind of answer than %s.", c.Name, c.Response.Differs.From)
		}
	}
	return sentence
}

func (o Outcome) doubt() string {
	name := o.Fastest.Name
	switch {
	case o.Obstacle == Unfinished:
		return fmt.Sprintf("the race stopped in boot %d, with %s ahead.", o.Boot, name)
	case o.Obstacle == StillWarming:
		return fmt.Sprintf("%s is ahead, but %s was still getting faster when its warm-up ended.", name, o.Subject.Name)
	case o.Obstacle == Disagreement:
		return fmt.Sprintf("%s is ahead in slices, but %s gave %s requests a second under unbroken load and %s in slices.",
			name, o.Subject.Name, format.Rate(o.Subject.Sustained.RPS), format.Rate(o.Subject.RPS))
	case o.Obstacle == BusyRivals:
		return fmt.Sprintf("%s is ahead only if the CPU that resting contenders took would have served it; turn their background work off.", name)
	case o.Obstacle == SlicingBias:
		return fmt.Sprintf("%s has %s, a lead that short slices can make between unlike contenders; --slice 1s --budget 10m would tell.", name, o.lead())
	case o.Lead.Low > 1:
		// The runner-up is beaten, so the doubt is about a noisier rival.
		return fmt.Sprintf("%s is ahead, but not surely of every rival; --budget %.0fs would probably settle it.", name, o.BudgetToSettleS)
	}
	return fmt.Sprintf("%s has %s; --budget %.0fs would probably settle it.", name, o.lead(), o.BudgetToSettleS)
}

// lead is in percent up to a doubling, and in times beyond.
func (o Outcome) lead() string {
	if o.Lead.Estimate >= 2 {
		return fmt.Sprintf("%.2f times the throughput of %s (95%% interval %.2f to %.2f)", o.Lead.Estimate, o.RunnerUp, o.Lead.Low, o.Lead.High)
	}
	return fmt.Sprintf("%.1f%% more throughput than %s (%s)", 100*(o.Lead.Estimate-1), o.RunnerUp, percentInterval(*o.Lead))
}

func percentInterval(ratio record.Interval) string {
	return fmt.Sprintf("95%% interval %+.1f%% to %+.1f%%", 100*(ratio.Low-1), 100*(ratio.High-1))
}

// list joins names as a sentence does.
func list(names []string) string {
	if len(names) < 2 {
		return strings.Join(names, "")
	}
	return strings.Join(names[:len(names)-1], ", ") + " and " + names[len(names)-1]
}
