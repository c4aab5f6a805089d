package answer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Kind says how far two answers are apart.
type Kind string

// The kinds of difference.
const (
	Same Kind = "same"
	// Edited has added fields, other values or an edited sentence.
	Edited Kind = "edited"
	// OtherKind has another status or content type, redirects elsewhere, has lost JSON fields or changed
	// their types, is a mostly different text, or is under half the size.
	OtherKind Kind = "other-kind"
)

// Difference is how an answer differs from another. Text shows it, and is empty for Same.
type Difference struct {
	Kind Kind
	Text string
}

// Compare says how now differs from old, leaving out what varies in either.
func Compare(old, now *Reference) Difference {
	d := compare(old, now)
	d.Text = quoted(old, now, d.Text, func(old, now *Reference) string { return compare(old, now).Text })
	return d
}

func compare(old, now *Reference) Difference {
	switch {
	case old.first.Status != now.first.Status:
		return Difference{OtherKind, fmt.Sprintf("status %d, not %d", now.first.Status, old.first.Status)}
	case leadsElsewhere(old, now) != "":
		return Difference{OtherKind, leadsElsewhere(old, now)}
	case old.ContentType() != now.ContentType():
		return Difference{OtherKind, fmt.Sprintf("content type %s, not %s", now.ContentType(), old.ContentType())}
	}
	changes := bodyChanges(old, now)
	if i := slices.IndexFunc(changes, func(c change) bool { return c.lost }); i >= 0 {
		return Difference{OtherKind, changes[i].String()}
	}
	if lack, _ := old.lackIn(now); lack != "" {
		return Difference{OtherKind, "in some responses, " + lack}
	}
	bothFree := slices.ContainsFunc(old.model.text, token.free) && slices.ContainsFunc(now.model.text, token.free)
	switch {
	case 2*now.model.longest < old.model.shortest && (len(changes) > 0 || old.model.json != nil || len(old.model.text) > 1),
		(len(changes) > 0 || bothFree) && mostlyDifferent(old, now):
		return Difference{OtherKind, bytesDiffer(old.first, now.first)}
	case len(changes) > 0:
		return Difference{Edited, changes[0].String()}
	}
	return Difference{Kind: Same}
}

// lackIn says how the first of the other's several bodies that is of another kind differs, or "", and counts the
// responses that had such a body. Errors that are frequent from the start have been learned there as variation.
func (r *Reference) lackIn(other *Reference) (first string, responses int) {
	if len(other.bodies) < 2 {
		return "", 0
	}
	least, most := r.trouble()
	theirLeast, _ := other.trouble()
	for _, body := range other.bodies {
		if r.accepts(body) {
			continue
		}
		alone := newModel([]sample{body}, false)
		changes := r.model.changes(alone)
		if i := slices.IndexFunc(changes, func(c change) bool { return c.lost }); i >= 0 {
			first, responses = cmp.Or(first, changes[i].String()), responses+1+body.repeats
		} else if kept, all := r.model.wordsIn(alone); 2*kept < all || least == most && body.trouble() > max(most, theirLeast) {
			first, responses = cmp.Or(first, bytesDiffer(r.first, body)), responses+1+body.repeats
		}
	}
	return first, responses
}

// Lapses says how some of a via's responses are of a kind that a sound via does not give, or "". Having learned
// both kinds, such a via finds nothing wrong with the sound one, so no majority shows it.
func Lapses(sound, via *Reference) string {
	if sound.described || via.described {
		return ""
	}
	describe := func(sound, via *Reference) string {
		lack, n := sound.lackIn(via)
		// What the sound one did not learn from may have been of that kind too.
		if n == via.learnedFrom() || !tooMany(n, via.seen, max(0, sound.seen-sound.learnedFrom()), sound.seen) {
			return ""
		}
		return fmt.Sprintf("in %d of its first %d responses, %s", n, via.seen, lack)
	}
	return quoted(sound, via, describe(sound, via), describe)
}

func (r *Reference) learnedFrom() (responses int) {
	for _, body := range r.bodies {
		responses += 1 + body.repeats
	}
	return responses
}

// trouble is the range of the signs of it in the bodies that were learned from.
func (r *Reference) trouble() (least, most int) {
	least = r.first.trouble()
	for _, body := range r.bodies {
		signs := body.trouble()
		least, most = min(least, signs), max(most, signs)
	}
	return least, most
}

// Disagreement says how the answer through one via differs from the usual one of
// its app, or "" if they agree. Each via has its own process, and until restarts
// have shown what changes with the process, firstBoot lets pass what might.
func Disagreement(usual, via *Reference, firstBoot bool) string {
	describe := func(usual, via *Reference) string { return disagreement(usual, via, firstBoot) }
	return quoted(usual, via, describe(usual, via), describe)
}

func disagreement(usual, via *Reference, firstBoot bool) string {
	if usual.first.Status != via.first.Status {
		return fmt.Sprintf("status %d, not %d", via.first.Status, usual.first.Status)
	}
	if usual.described || via.described {
		return ""
	}
	if elsewhere := leadsElsewhere(usual, via); elsewhere != "" {
		return elsewhere
	}
	changes := slices.DeleteFunc(bodyChanges(usual, via), func(c change) bool { return firstBoot && c.ofProcess() })
	switch {
	case len(changes) == 0 || sameEcho(usual, via):
		return ""
	case !usual.Changing() && !via.Changing():
		return bytesDiffer(usual.first, via.first)
	}
	return changes[0].String()
}

// bodyChanges leaves out clocks and other incidental numbers, which differ between any two processes.
func bodyChanges(old, now *Reference) []change {
	changes := old.model.changes(now.model)
	if len(changes) == 0 && old.model.partial && !old.loose && !now.loose && !sameBody(old.first, now.first) {
		return []change{structural(false, "%s", bytesDiffer(old.first, now.first))}
	}
	return slices.DeleteFunc(changes, change.incidental)
}

// mostlyDifferent says whether under half of the fixed words of two texts are in the other text too.
func mostlyDifferent(a, b *Reference) bool {
	keptOfA, allOfA := a.model.wordsIn(b.model)
	keptOfB, allOfB := b.model.wordsIn(a.model)
	return 2*(keptOfA+keptOfB) < allOfA+allOfB
}

// wordsIn counts the fixed words of a text, and those that another text has too.
// Words with digits are values, and are left out.
func (m *model) wordsIn(other *model) (kept, all int) {
	if m.json != nil || other.json != nil {
		return 0, 0
	}
	bare := func(t token) string { return strings.ToLower(strings.Trim(t.text, ".")) }
	theirs := map[string]int{}
	for _, t := range other.text {
		for _, word := range tokenize(t.text) { // a gap's example may be several words
			theirs[bare(word)]++
		}
	}
	for _, t := range m.text {
		if !t.fixedWord() || hasDigit(t.text) {
			continue
		}
		all++
		if theirs[bare(t)] > 0 {
			theirs[bare(t)]--
			kept++
		}
	}
	return kept, all
}
