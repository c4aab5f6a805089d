package race

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/load"
)

// reference is what a contender's responses must look like.
type reference struct {
	first *load.Response
	// latency is that of a request with no other under way.
	latency time.Duration
	// statusOnly is set when the user has said what a body must contain.
	statusOnly bool
	// changing is set once two bodies have differed. Then only prefix, suffix
	// and a range of lengths are checked.
	changing          bool
	prefix, suffix    []byte
	shortest, longest int64
}

// volatile matches a word with a digit in it: a clock, a counter or an id.
var volatile = regexp.MustCompile(`[\w+.-]*\d[\w+.-]*`)

// sameShape says whether two bodies differ in volatile words alone.
func sameShape(a, b *load.Response) bool {
	x, y := volatile.ReplaceAll(a.Body, []byte("0")), volatile.ReplaceAll(b.Body, []byte("0"))
	if a.Truncated && b.Truncated {
		// The cut falls at different places in the text.
		n := min(len(x), len(y)) / 2
		x, y = x[:n], y[:n]
	}
	return bytes.Equal(x, y)
}

func sameBody(a, b *load.Response) bool {
	return a.BodyLength == b.BodyLength && bytes.Equal(a.Body, b.Body)
}

// commonest returns the item that the most are alike to, the earliest of equals.
func commonest[T any](items []T, alike func(a, b T) bool) (best T, count int) {
	for _, a := range items {
		n := 0
		for _, b := range items {
			if alike(a, b) {
				n++
			}
		}
		if n > count {
			best, count = a, n
		}
	}
	return best, count
}

// newReference learns from a contender's first responses, all of one status.
// A body that stands out among equal ones is taken for a wrong answer, not for
// a sign that the body changes.
func newReference(samples []*load.Response, statusOnly bool) *reference {
	first, alike := commonest(samples, sameShape)
	r := &reference{first: first, statusOnly: statusOnly}
	times := make([]time.Duration, len(samples))
	for i, s := range samples {
		times[i] = s.Elapsed
		if !statusOnly && !sameBody(first, s) && (sameShape(first, s) || 4*alike < 3*len(samples)) {
			r.widen(s)
		}
	}
	slices.Sort(times)
	r.latency = times[(len(times)-1)/2]
	return r
}

// widen keeps only what s shares with the responses before it.
func (r *reference) widen(s *load.Response) {
	if !r.changing {
		r.changing = true
		r.prefix, r.suffix = r.first.Body, r.first.Body
		// Digits that have not changed yet, such as a clock's hour, may change later.
		if words := volatile.FindAllIndex(r.first.Body, -1); words != nil {
			r.prefix, r.suffix = r.prefix[:words[0][0]], r.suffix[words[len(words)-1][1]:]
		}
		r.shortest, r.longest = r.first.BodyLength/2, 2*r.first.BodyLength+64
	}
	if s.Truncated || r.first.Truncated {
		r.suffix = nil
	}
	if !bytes.HasPrefix(s.Body, r.prefix) {
		n := 0
		for n < len(s.Body) && s.Body[n] == r.prefix[n] {
			n++
		}
		r.prefix = bytes.TrimRight(r.prefix[:n], letters)
	}
	if !bytes.HasSuffix(s.Body, r.suffix) {
		n := 0
		for n < len(s.Body) && s.Body[len(s.Body)-1-n] == r.suffix[len(r.suffix)-1-n] {
			n++
		}
		r.suffix = bytes.TrimLeft(r.suffix[len(r.suffix)-n:], letters)
	}
	r.shortest = min(r.shortest, int64(len(r.prefix)+len(r.suffix)), s.BodyLength)
	if r.longest > 0 && sameShape(r.first, s) {
		r.longest = max(r.longest, 2*s.BodyLength)
	} else {
		r.longest = 0
	}
}

// letters are trimmed where bodies part, since part of a word matches by chance.
const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

// acceptsBody says whether the generator would pass the body of s.
func (r *reference) acceptsBody(s *load.Response) bool {
	switch {
	case r.statusOnly:
		return true
	case !r.changing:
		return sameBody(r.first, s)
	}
	return bytes.HasPrefix(s.Body, r.prefix) && bytes.HasSuffix(s.Body, r.suffix) &&
		s.BodyLength >= r.shortest && (r.longest == 0 || s.BodyLength <= r.longest)
}

// learn widens the reference for a later response that differs in volatile
// words alone, and says whether it did.
func (r *reference) learn(s *load.Response) bool {
	if s.Status != r.first.Status || r.acceptsBody(s) || !sameShape(r.first, s) {
		return false
	}
	r.widen(s)
	return true
}

// apply makes the generator check every response.
func (r *reference) apply(e *load.Expect) {
	e.Status = r.first.Status
	switch {
	case r.statusOnly:
	case r.changing:
		e.Prefix, e.Suffix, e.MinLength, e.MaxLength = r.prefix, r.suffix, r.shortest, r.longest
	case r.first.Truncated:
		e.Prefix, e.MinLength, e.MaxLength = r.first.Body, r.first.BodyLength, r.first.BodyLength
	default:
		e.Body, e.CheckBody = r.first.Body, true
	}
}

// checked says what apply checks.
func (r *reference) checked() string {
	switch {
	case r.statusOnly:
		return "the status and the expected text"
	case r.changing && len(r.prefix)+len(r.suffix) == 0:
		return "the status alone"
	case r.changing:
		return fmt.Sprintf("the status and the body's first %d and last %d bytes", len(r.prefix), len(r.suffix))
	case r.first.Truncated:
		return fmt.Sprintf("the status, the body's length and its first %d bytes", len(r.first.Body))
	}
	return "the status and the whole body"
}

func header(r *load.Response, name string) string {
	for _, h := range r.Header {
		if strings.EqualFold(h.Name, name) {
			return h.Value
		}
	}
	return ""
}

func encoding(r *load.Response) string {
	if value := strings.ToLower(header(r, "Content-Encoding")); value != "" {
		return value
	}
	return "identity"
}

// difference says how got differs from want, at the first place where it does.
func difference(got, want *load.Response) string {
	switch {
	case got.Status != want.Status:
		return fmt.Sprintf("status %d, not %d", got.Status, want.Status)
	case encoding(got) != encoding(want):
		return fmt.Sprintf("encoding %s, not %s", encoding(got), encoding(want))
	}
	at := 0
	for at < min(len(got.Body), len(want.Body)) && got.Body[at] == want.Body[at] {
		at++
	}
	from := max(0, at-16)
	return fmt.Sprintf("a body of %d bytes with %s, not %d bytes with %s",
		got.BodyLength, excerpt(got.Body[from:]), want.BodyLength, excerpt(want.Body[from:]))
}

func excerpt(body []byte) string { return fmt.Sprintf("%.48q", body) }
