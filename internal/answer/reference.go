// Package answer learns what a contender's responses look like, so that the
// generator can check every one, and compares the answers of two contenders.
// It does no I/O. docs/answers.md has the rules.
package answer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/load"
)

// Reference is what a contender's responses must look like.
type Reference struct {
	first    sample
	latency  time.Duration
	sections sections
	// described is set when the user has said what a body must contain.
	described bool

	// bodies are the different ones that were learned from, and seen is how many responses that took.
	bodies []sample
	seen   int
	loose  bool // see learnText
	model  *model
	expect load.Expect

	// risen has the value that a number was last seen to rise to, by its place.
	risen     map[string]float64
	widenings int
	// admitted counts the surprises that a Route has learned from.
	admitted int

	mask func(string) string
	// twin is what masked returns, until more is learned.
	twin *Reference
}

// New learns from a contender's first responses, in the order that they came.
// There is at least one, and all have one status. If described is set, the user
// has said what a body must contain, and nothing more is asked of it.
func New(responses []*load.Response, described bool) *Reference {
	samples, times := make([]sample, len(responses)), make([]time.Duration, len(responses))
	for i, response := range responses {
		samples[i], times[i] = newSample(response), response.Elapsed
	}
	slices.Sort(times)
	r := &Reference{latency: times[(len(times)-1)/2], sections: sectionsOf(responses), described: described, seen: len(samples), risen: map[string]float64{}}

	if slices.ContainsFunc(samples, func(s sample) bool { return !sameBody(s, samples[0]) }) {
		samples = withoutFailures(samples)
	}
	usual, count := Commonest(samples, sameBody)
	usual.repeats = count - 1
	r.first, r.bodies = usual, []sample{usual}
	// A body that stands out among equal ones, or takes their place for good, is
	// no sign that the body varies. It needs the evidence that a later one would.
	runs := len(slices.CompactFunc(slices.Clone(samples), sameBody))
	if few(len(samples)-count, len(samples)) || runs == 2 && count > 1 {
		r.learn()
		r.review(samples, false)
		return r
	}
	for _, s := range samples {
		if i := slices.IndexFunc(r.bodies, func(known sample) bool { return sameBody(known, s) }); i < 0 {
			r.bodies = append(r.bodies, s)
		} else if i > 0 {
			r.bodies[i].repeats++
		}
	}
	r.learn()
	return r
}

// learn makes the model and the checks from the bodies.
func (r *Reference) learn() {
	r.loose, r.twin = r.loose || len(r.bodies) > 1, nil
	r.model = newModel(r.bodies, r.loose)
	first := r.first
	r.expect = load.Expect{Status: first.Status}
	switch {
	case r.Changing():
		r.model.describe(&r.expect)
	case first.Truncated:
		r.expect.Prefix, r.expect.MinLength, r.expect.MaxLength = first.body, first.length, first.length
	default:
		r.expect.Body, r.expect.CheckBody = first.body, true
	}
	if r.admitted > looseAfter {
		r.checkLess()
	}
}

// First is the usual one among the first responses, as it was received.
func (r *Reference) First() *load.Response { return r.first.Response }

// Latency is that of a request with no other under way.
func (r *Reference) Latency() time.Duration { return r.latency }

// Changing says whether the body is checked by its fixed parts, not byte for byte.
func (r *Reference) Changing() bool { return r.loose && !r.described }

// Described says that the user has said what a body must contain.
func (r *Reference) Described() bool { return r.described }

// Encoding is the Content-Encoding of the first response, or "" if it has none.
func (r *Reference) Encoding() string {
	if value := strings.ToLower(r.First().Get("Content-Encoding")); value != "identity" {
		return value
	}
	return ""
}

// ContentType is the media type of the first response, without parameters.
func (r *Reference) ContentType() string {
	mediaType, _, _ := strings.Cut(r.First().Get("Content-Type"), ";")
	return cmp.Or(strings.ToLower(strings.TrimSpace(mediaType)), "none")
}

// Apply makes the generator check every response. It keeps e's Contains.
func (r *Reference) Apply(e *load.Expect) {
	if r.described {
		e.Status = r.first.Status
		return
	}
	contains := e.Contains
	*e = r.expect
	e.Contains, e.Decode = contains, !r.first.raw
	if e.Decode && r.Encoding() != "" && len(contains) == 0 {
		e.Encoded = r.first.Body
	}
}

// Checked says what Apply checks.
func (r *Reference) Checked() string {
	e := &r.expect
	switch {
	case r.described:
		return "the status and the expected text"
	case e.CheckBody:
		return "the status and the whole body"
	case e.JSON != nil:
		return "the status and the JSON's shape and constant values"
	case len(e.Pattern) == 0:
		return fmt.Sprintf("the status, the body's length and its first %d bytes", len(e.Prefix))
	}
	fixed := 0
	for _, piece := range e.Pattern {
		fixed += len(piece.Text)
	}
	if fixed == 0 {
		return "the status and the body's form"
	}
	return fmt.Sprintf("the status and the body's %d fixed bytes", fixed)
}

// Mismatch says how a response differs from the reference, or "" if the generator would pass it.
func (r *Reference) Mismatch(response *load.Response) string {
	s := newSample(response)
	switch {
	case r.accepts(s):
		return ""
	case s.Status != r.first.Status:
		return fmt.Sprintf("status %d, not %d", s.Status, r.first.Status)
	}
	if r, s = r.masked(), r.maskedSample(s); r.accepts(s) {
		return inSecret
	}
	changes := r.changesIn(s)
	if i := slices.IndexFunc(changes, func(c change) bool { return !c.incidental() }); i >= 0 {
		return changes[i].String()
	}
	return bytesDiffer(r.first, s)
}

func (r *Reference) accepts(s sample) bool {
	e := r.expect
	if s.Truncated {
		if s.length < e.MinLength || e.MaxLength > 0 && s.length > e.MaxLength {
			return r.described && s.Status == r.first.Status
		}
		e.MinLength = 0
	}
	return s.Status == r.first.Status && (r.described || e.Check(s.Status, s.body) == "")
}

func (r *Reference) changesIn(s sample) []change {
	return r.model.changes(newModel([]sample{s}, false))
}

// bytesDiffer shows the first place where two bodies differ.
func bytesDiffer(was, now sample) string {
	at := 0
	for at < min(len(was.body), len(now.body)) && was.body[at] == now.body[at] {
		at++
	}
	from := max(0, at-16)
	there := func(s sample) string { return string(s.body[from:min(len(s.body), from+excerptBytes)]) }
	return fmt.Sprintf("a body of %d bytes with %q, not %d bytes with %q", now.length, there(now), was.length, there(was))
}
