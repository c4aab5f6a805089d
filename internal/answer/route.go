package answer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"github.com/servebench/servebench/load"
)

// A route's data may keep bringing bodies that its first ones did not foretell. After
// looseAfter of those only their outline is checked, and after twice as many only the status.
const looseAfter = 12

// Route is what the responses to one route of a mix must look like. They differ with the
// request's values, its user and what other routes have written, so it learns more readily than a Reference.
type Route struct {
	*Reference
	// pinned was learned from one request, repeated, and varied from different ones. Every contender
	// was sent the same for these, and they learn no more, so they are what contenders are compared by.
	pinned, varied *Reference
	also           []int
	// odd counts the first responses that were of another kind, out of so many.
	odd, sampled int
	// OneSession says that all its responses were of one login, whose tokens look like constants.
	OneSession bool
}

// NewRoute takes the responses to different requests, with those of the usual status among them, and to one request that was repeated, if there are any.
func NewRoute(all, usual, pinned []*load.Response, described bool, mask func(string) string) *Route {
	r := &Route{Reference: New(usual, described).MaskWith(mask), sampled: len(all)}
	r.varied = new(*r.Reference)
	r.varied.bodies = slices.Clone(r.bodies)
	if r.pinned = r.varied; len(pinned) > 0 {
		r.pinned = New(pinned, described).MaskWith(mask)
	}
	for _, response := range all {
		if !r.Accepts(response) && r.OtherKind(response) {
			r.odd++
		}
	}
	return r
}

// AcceptStatus lets a status pass whatever its body.
func (r *Route) AcceptStatus(status int) { r.also = append(r.also, status) }

// oddly says that one of two routes gave answers of another kind more often than chance allows, or is empty.
func oddly(old, now *Route) string {
	if gap := float64(now.odd - old.odd); gap*gap <= 9*float64(now.odd+old.odd) {
		return ""
	}
	return fmt.Sprintf("%d of %d answers are not of the usual kind or status, where %d were", now.odd, now.sampled, old.odd)
}

// Accepts says whether the generator would pass a response.
func (r *Route) Accepts(response *load.Response) bool {
	return slices.Contains(r.also, response.Status) || r.accepts(newSample(response))
}

// Apply makes the generator check every response.
func (r *Route) Apply(e *load.Expect) {
	r.Reference.Apply(e)
	if e.AlsoStatus = r.also; !r.described && len(r.expect.Contains) > 0 {
		e.Contains = r.expect.Contains
	}
}

// Loose says that little or nothing of the body is checked.
func (r *Route) Loose() bool { return r.admitted > looseAfter }

// Checked says what Apply checks.
func (r *Route) Checked() string {
	switch {
	case r.described || r.admitted <= looseAfter:
		return r.Reference.Checked()
	case r.admitted <= 2*looseAfter:
		return "the status and the body's outline"
	}
	return "the status"
}

// OtherKind says that a response is no variant of the known ones: it has another status, under half their size, or lacks most of what they share.
func (r *Route) OtherKind(response *load.Response) bool {
	s := newSample(response)
	shared := r.first.outline()
	for _, body := range r.bodies[:min(len(r.bodies), enoughSeen)] {
		theirs := body.outline()
		for word := range shared {
			if theirs[word] == 0 {
				delete(shared, word)
			}
		}
	}
	held, has := 0, s.outline()
	for word := range shared {
		held += min(1, has[word])
	}
	return s.Status != r.first.Status || 2*s.length < r.model.shortest || 2*held < len(shared)
}

// Admit learns from a response that was refused, unless it looks like a failure, and says whether it did.
// byValues says that the request's own values bring it about, so that it may be of another kind, as an empty search is.
func (r *Route) Admit(response *load.Response, byValues bool) bool {
	s := newSample(response)
	if r.described || s.corrupt || AsksPassword(response) && !AsksPassword(r.First()) {
		return false
	}
	if s.Status != r.first.Status {
		admit := byValues && s.Status < 400 && !slices.Contains(r.also, s.Status)
		if admit {
			r.also = append(r.also, s.Status)
		}
		return admit
	}
	_, most := r.trouble()
	changes, troubled, other := r.changesIn(s), s.trouble() > most, r.OtherKind(response)
	ofOutcome := slices.ContainsFunc(changes, func(c change) bool { return c.label.has(statusWords) })
	lost := slices.ContainsFunc(changes, func(c change) bool { return c.lost })
	// Data may speak of errors too, but then the body around it keeps its form.
	if troubled && (other || lost || ofOutcome) || !byValues && (troubled || other || ofOutcome) {
		return false
	}
	r.bodies, r.admitted = append(r.bodies, s), r.admitted+1
	r.learn()
	for r.checkLess(); !r.accepts(s); r.checkLess() {
		r.admitted++
	}
	return true
}

var passwordField = regexp.MustCompile(`(?i)<input\b[^>]*\btype=["']?password`)

// AsksPassword says that a page has a field for one, as the form does that an app shows in place when a session has ended.
func AsksPassword(response *load.Response) bool { return passwordField.Match(newSample(response).body) }

// checkLess is for a route whose bodies keep surprising.
func (r *Reference) checkLess() {
	switch e := r.expect; {
	case r.admitted > 2*looseAfter:
		r.expect = load.Expect{Status: e.Status}
	case r.admitted > looseAfter && e.MinLength == 0 || e.CheckBody:
		r.expect = load.Expect{Status: e.Status, MinLength: r.model.shortest / 2}
		r.admitted = max(r.admitted, looseAfter+1)
		if len(e.Pattern) > 0 {
			text := slices.MaxFunc(e.Pattern, func(a, b load.Piece) int { return cmp.Compare(len(a.Text), len(b.Text)) }).Text
			r.expect.Contains = text[:min(len(text), excerptBytes)]
		} else if e.JSON != nil && e.JSON.Types == load.TypeObject {
			if i := slices.IndexFunc(e.JSON.Fields, func(f load.Field) bool { return !f.Optional }); i >= 0 {
				r.expect.Contains = []byte(`"` + string(e.JSON.Fields[i].Name) + `"`)
			}
		}
	}
}

// CompareRoutes says how now's answers differ from old's, to the same requests.
func CompareRoutes(old, now *Route) Difference {
	d := Compare(old.pinned, now.pinned)
	if d.Kind == Edited && now.OneSession {
		d = Difference{Kind: Same}
	}
	if text := oddly(old, now); text != "" && d.Kind != OtherKind {
		return Difference{OtherKind, text}
	}
	if d.Kind != OtherKind && old.pinned != old.varied {
		if varied := Compare(old.varied, now.varied); varied.Kind == OtherKind {
			return varied
		}
	}
	return d
}

// RoutesDisagree is Disagreement for a route.
func RoutesDisagree(usual, via *Route) string {
	if via.OneSession && !via.described {
		return CompareRoutes(usual, via).Text
	}
	if found := cmp.Or(Disagreement(usual.pinned, via.pinned, true), oddly(usual, via)); found != "" || usual.described || usual.pinned == usual.varied {
		return found
	}
	if d := Compare(usual.varied, via.varied); d.Kind == OtherKind && !sameEcho(usual.varied, via.varied) {
		return d.Text
	}
	return ""
}

// RouteLapses is Lapses for a route.
func RouteLapses(sound, via *Route) string { return Lapses(sound.varied, via.varied) }
