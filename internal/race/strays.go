package race

import (
	"math"

	"github.com/servebench/servebench/internal/answer"
	"github.com/servebench/servebench/internal/finding"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
	"github.com/servebench/servebench/load"
)

// This file watches where writes redirect to under load. An honest app may have a destination too rare
// for its first responses, so one stray is no failure: their share is judged.

const (
	// When sureSamples first responses all agree, a true share of mostStrays is all but ruled out.
	sureSamples, mostStrays = 16, 0.25
	// A contender may stray by strayGap more than a rival. These are looked at after every burst, so chance gets wide room.
	strayGap, strayChance = 0.01, 5
)

// strays counts the answers to one write in a boot, and those that led elsewhere than usual.
type strays struct{ of, elsewhere int64 }

func (s strays) share() float64 { return float64(s.elsewhere) / float64(max(1, s.of)) }

// referenceOf is that of the target with this index.
func (e *entry) referenceOf(target int) *answer.Reference {
	if e.routes == nil {
		return e.ref
	}
	return e.routes[target].Reference
}

// watchRedirects has the generator count the strays of each write whose status the user has not given.
func (l *Lane) watchRedirects(index int, asked load.Target, expect *load.Expect) {
	if upserts(asked) {
		expect.RedirectsTo, _ = l.entry.referenceOf(index).LeadsTo()
	}
}

func (l *Lane) checkStrays(targets []load.TargetResult) {
	if l.strays == nil {
		l.strays = map[int]strays{}
	}
	for i, t := range targets {
		own := strays{l.strays[i].of + t.OK, l.strays[i].elsewhere + t.Strayed}
		l.strays[i] = own
		if t.Strayed == 0 {
			continue
		}
		section, always := l.entry.referenceOf(i).LeadsTo()
		if n := float64(own.of); always >= sureSamples && own.share() > mostStrays+strayChance*math.Sqrt(mostStrays*(1-mostStrays)/n) {
			l.Drop(record.StatusInvalid, finding.Strays(t.Name, section, own.elsewhere, own.of, "none of its first ones"))
		}
		for _, rival := range l.boot.live() {
			theirs := rival.strays[i]
			if usual, _ := rival.entry.referenceOf(i).LeadsTo(); usual == section && own.share() > theirs.share()+strayGap &&
				stats.SharesApart(own.elsewhere, own.of, theirs.elsewhere, theirs.of) > strayChance {
				l.Drop(record.StatusInvalid, finding.Strays(t.Name, section, own.elsewhere, own.of, finding.OfRival(theirs.elsewhere, theirs.of, rival.Name())))
			}
		}
	}
}
