package answer

import (
	"cmp"
	"slices"
)

// excerptBytes of a body show what it is.
const excerptBytes = 48

func start(text string, bytes int) string { return text[:min(bytes, len(text))] }

// MaskWith has the bodies masked before any message quotes a part of them. Judging goes by the bodies as they are.
func (r *Reference) MaskWith(mask func(string) string) *Reference {
	r.mask, r.twin = mask, nil
	return r
}

func (r *Reference) maskedSample(s sample) sample {
	if r.mask != nil {
		s.body = []byte(r.mask(string(s.body)))
	}
	return s
}

// masked is the reference that the masked bodies would have made.
func (r *Reference) masked() *Reference {
	if r.twin != nil {
		return r.twin
	}
	twin := *r
	twin.mask, twin.first, twin.bodies = nil, r.maskedSample(r.first), nil
	for _, s := range r.bodies {
		twin.bodies = append(twin.bodies, r.maskedSample(s))
	}
	if r.twin = r; !slices.EqualFunc(r.bodies, twin.bodies, sameBody) {
		twin.learn()
		r.twin = &twin
	}
	return r.twin
}

// quoted words a difference that describe finds between two references, from their masked bodies.
func quoted(a, b *Reference, found string, describe func(a, b *Reference) string) string {
	if found == "" || a.masked() == a && b.masked() == b {
		return found
	}
	return cmp.Or(describe(a.masked(), b.masked()), inSecret)
}

const inSecret = "the body differs in a secret"
