package answer

import (
	"slices"
	"strings"
	"sync"

	"github.com/servebench/servebench/load"
)

// idLength is the length from which a word that never changes its length is taken for an id.
const idLength = 16

// template is what some texts have in common, with gaps where they differ.
type template []token

// learnText makes the template of texts, which are the values of the JSON field
// key, if any. With loose set, incidental numbers are gaps even if they stood still.
func learnText(texts []string, key string, loose bool) template {
	t := template(tokenize(texts[0]))
	var words map[string]int
	marks := sync.OnceValue(func() landmarks { return landmarksOf(texts) })
	for _, text := range texts[1:] {
		if text == texts[0] {
			continue
		}
		if words == nil {
			words = vocabulary(t)
		}
		other := tokenize(text)
		hunks, ok := wordForWord(t, other)
		if !ok {
			hunks = marks().align(t, other)
		}
		t = t.merge(other, hunks).dropChance(words)
	}
	for i := 0; loose && i < len(t); i++ {
		if t[i].fixedWord() && hasDigit(t[i].text) && labelOf(t, i, key).incidental() {
			t[i].gap = true
		}
	}
	return t
}

// merge opens a gap at each of the hunks, which are where other differs.
func (t template) merge(other []token, hunks []hunk) template {
	merged := make(template, 0, len(t))
	i, k := 0, 0
	for _, h := range append(hunks, hunk{len(t), len(t), len(other), len(other)}) {
		for ; i < h.i; i, k = i+1, k+1 {
			same := t[i]
			same.shortest, same.longest = min(same.shortest, other[k].shortest), max(same.longest, other[k].longest)
			merged = append(merged, same)
		}
		if h.i < h.j || h.k < h.l {
			merged = append(merged, either(gapFor(t[h.i:h.j]), gapFor(other[h.k:h.l])))
		}
		i, k = h.j, h.l
	}
	return merged
}

// gapFor is the narrowest gap that holds a run of tokens.
func gapFor(run []token) token {
	gap := token{text: join(run), gap: true}
	if len(run) == 1 {
		gap.class = run[0].class
	}
	for _, t := range run {
		gap.shortest, gap.longest = gap.shortest+t.shortest, gap.longest+t.longest
	}
	return gap
}

// either is the narrowest gap that holds what a or b does.
func either(a, b token) token {
	switch {
	case a.class == b.class, b.class == load.GapNumber:
	case a.class == load.GapNumber:
		a.class = b.class
	default:
		a.class = load.GapAny
	}
	a.shortest, a.longest = min(a.shortest, b.shortest), max(a.longest, b.longest)
	return a
}

// dropChance widens free gaps over what two random texts share by chance: the
// spaces between their words, and the markup of rows whose number varies. Between
// two free gaps, only a stretch with a word that is unique in the body stays.
func (t template) dropChance(words map[string]int) template {
	kept := make(template, 0, len(t))
	// Each is the index in kept of a gap that the next one may join, or -1.
	lastFree, lastGap := -1, -1
	for _, next := range t {
		kept = append(kept, next)
		if !next.gap {
			if next.text != " " {
				lastGap = -1
			}
			if next.word() && words[strings.ToLower(next.text)] == 1 {
				lastFree = -1
			}
			continue
		}
		from := len(kept) - 1
		switch {
		case next.free() && lastFree >= 0:
			from = lastFree
		case lastGap >= 0 && (next.free() || kept[lastGap].free()):
			from = lastGap
		}
		kept = append(kept[:from], gapFor(kept[from:]))
		lastGap = from
		if kept[from].free() {
			lastFree = from
		}
	}
	return kept
}

func (t template) varies() bool { return slices.ContainsFunc(t, func(t token) bool { return t.gap }) }

// prose says whether nothing can be promised of the next such text, as with a
// name or a comment. Ids, numbers and clocks keep their form, and so does a
// message with fixed words.
func (t template) prose() bool {
	anyWord := func(t token) bool { return t.gap && t.class == load.GapWord && !t.id() }
	return slices.ContainsFunc(t, token.free) || slices.ContainsFunc(t, anyWord) && !slices.ContainsFunc(t, token.fixedWord)
}

func (t token) id() bool { return t.shortest == t.longest && t.shortest >= idLength }

// pattern leaves each gap room well beyond the lengths seen, since the first
// responses are a hundred and a race has millions.
func (t template) pattern() load.Pattern {
	p := load.Pattern{{}}
	for _, next := range t {
		switch {
		case !next.gap:
			p[len(p)-1].Text = append(p[len(p)-1].Text, next.text...)
		case next.free():
			least := next.shortest / 4
			// Where lengths range widely, as with a number of rows, the shortest seen says little.
			if next.longest > 8*next.shortest {
				least = min(least, 1)
			}
			p = append(p, load.Piece{Min: least, Max: 8*next.longest + 1024})
		case next.id():
			p = append(p, load.Piece{Gap: next.class, Min: next.shortest / 2, Max: 2 * next.longest})
		default:
			p = append(p, load.Piece{Gap: next.class, Min: 1, Max: 2*next.longest + 32})
		}
	}
	return p
}

// changes lists where other differs in what neither has seen vary.
func (t template) changes(other template, path, key string) (changes []change) {
	for _, h := range align(t, other) {
		was, now := t[h.i:h.j], other[h.k:h.l]
		if covers(was, now) || covers(now, was) {
			continue
		}
		c := change{path: path, at: h.i, was: gapFor(was), now: gapFor(now)}
		c.was.gap, c.now.gap = was.varies(), now.varies()
		c.label = labelOf(t, h.i, key)
		// Enough tokens on each side for a word or two.
		const context = 4
		c.before, c.after = join(t[max(0, h.i-context):h.i]), join(t[h.j:min(len(t), h.j+context)])
		changes = append(changes, c)
	}
	return changes
}

// covers says whether a free gap in a accounts for b.
func covers(a, b template) bool {
	return slices.ContainsFunc(a, token.free) && (slices.ContainsFunc(b, token.free) || !slices.ContainsFunc(a, token.fixedWord))
}
