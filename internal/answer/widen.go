package answer

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/servebench/servebench/load"
)

const (
	// mostWidenings ends the repeating of bursts for a body that never stops surprising.
	mostWidenings = 32
	// enoughSeen responses show what varies in a body. A slow app gives fewer at
	// first, so its next ones count among the first too.
	enoughSeen = 32
)

// Finding is what later responses showed.
type Finding int

// The findings, from the least to the most that happened.
const (
	// Fits: the reference accepts all of them.
	Fits Finding = iota
	// Refused: one has changed, with no evidence of a clock or a counter.
	Refused
	// Rising: a number has gone up once. If it goes up again, it is a counter.
	Rising
	// Widened: the reference has changed to accept one.
	Widened
)

// Review holds later responses against the reference, and widens it on evidence.
// restarted says that they are the first of a new process.
func (r *Reference) Review(responses []*load.Response, restarted bool) Finding {
	samples := make([]sample, len(responses))
	for i, response := range responses {
		samples[i] = newSample(response)
	}
	return r.review(samples, restarted)
}

func (r *Reference) review(samples []sample, restarted bool) Finding {
	// Where the known body still comes beside another, they may be of two workers.
	otherProcess := restarted || slices.ContainsFunc(samples, r.accepts)
	finding := Fits
	for i, s := range samples {
		switch {
		case r.accepts(s):
		case s.Status != r.first.Status || s.corrupt || r.widenings >= mostWidenings:
			finding = max(finding, Refused)
		case i > 0 && s.Status == samples[i-1].Status && sameBody(s, samples[i-1]): // judged already
		default:
			finding = max(finding, r.consider(s, otherProcess))
		}
	}
	return finding
}

// consider learns from a refused body if each of its changes is explained.
func (r *Reference) consider(s sample, otherProcess bool) Finding {
	changes := r.changesIn(s)
	finding := Widened
	for _, c := range changes {
		switch {
		case c.incidental(), otherProcess && c.ofProcess(), c.rose() && c.label.has(counterWords):
		case c.rose():
			finding = min(finding, r.noteRise(c))
		default:
			finding = Refused
		}
	}
	if len(changes) == 0 && !r.respelled(s) {
		finding = Refused
	}
	if finding != Widened && !r.stillFirst(s, changes) {
		return finding
	}
	r.bodies = append(r.bodies, s)
	r.widenings++
	r.learn()
	return Widened
}

// respelled says whether s is the first body's JSON in another order or spacing.
func (r *Reference) respelled(s sample) bool {
	return r.model.json != nil && reflect.DeepEqual(parseJSON(s.body), parseJSON(r.first.body))
}

// noteRise finds a number Rising only the first time, so that one that has stuck is not waited for again.
func (r *Reference) noteRise(c change) Finding {
	_, now, _ := c.numbers()
	place := fmt.Sprint(c.path, " ", c.at)
	before, known := r.risen[place]
	switch {
	case !known:
		r.risen[place] = now
		return Rising
	case now > before:
		return Widened
	}
	return Refused
}

// stillFirst says whether s may count among too few first responses of a body that varies.
func (r *Reference) stillFirst(s sample, changes []change) bool {
	suspect := func(c change) bool { return c.lost || c.label.has(statusWords) }
	varied := len(r.bodies)-r.widenings > 1
	return varied && r.seen+r.widenings < enoughSeen && !slices.ContainsFunc(changes, suspect) &&
		s.trouble() <= r.first.trouble() && 2*s.length >= r.model.shortest && !mostlyDifferent(r, New([]*load.Response{s.Response}, false))
}

// Loosen stops checking the value of incidental numbers, and says whether there
// were any. It is for a body that was refused under load and fits at rest, as
// one does that shows the time it took or the worker that made it.
func (r *Reference) Loosen() bool {
	if r.loose || r.described || r.model.partial || reflect.DeepEqual(r.model, newModel(r.bodies, true)) {
		return false
	}
	r.loose = true
	r.learn()
	return true
}
