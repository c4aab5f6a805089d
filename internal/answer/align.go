package answer

import (
	"slices"

	"github.com/servebench/servebench/load"
)

// mostEdits bounds an alignment, whose time and memory grow with the square of
// the edits. Beyond it, all between the common start and end counts as changed.
const mostEdits = 600

// hunk sets a[i:j] against b[k:l].
type hunk struct{ i, j, k, l int }

// from moves a hunk of a[i:] and b[k:] to its place in a and b.
func (h hunk) from(i, k int) hunk { return hunk{h.i + i, h.j + i, h.k + k, h.l + k} }

// alike says whether two tokens are equal, or one is a gap for the other's kind of word.
func alike(a, b token) bool {
	holds := func(gap, t token) bool {
		return gap.gap && gap.word() && (gap.class == t.class || gap.class == load.GapWord && t.class == load.GapNumber)
	}
	return !a.gap && !b.gap && a.text == b.text || holds(a, b) || holds(b, a)
}

// align returns, in order, the places where a and b are not alike.
func align(a, b []token) []hunk {
	if hunks, ok := wordForWord(a, b); ok {
		return hunks
	}
	all := hunk{0, len(a), 0, len(b)}
	for all.i < all.j && all.k < all.l && alike(a[all.i], b[all.k]) {
		all.i, all.k = all.i+1, all.k+1
	}
	for all.i < all.j && all.k < all.l && alike(a[all.j-1], b[all.l-1]) {
		all.j, all.l = all.j-1, all.l-1
	}
	hunks, ok := fewestEdits(a[all.i:all.j], b[all.k:all.l])
	if !ok {
		return []hunk{all}
	}
	for n, h := range hunks {
		hunks[n] = h.from(all.i, all.k)
	}
	return hunks
}

// wordForWord aligns texts that have the same punctuation, however many words differ.
func wordForWord(a, b []token) (hunks []hunk, ok bool) {
	if len(a) != len(b) {
		return nil, false
	}
	for i := range a {
		switch {
		case alike(a[i], b[i]):
		case a[i].word() && b[i].word():
			hunks = append(hunks, hunk{i, i + 1, i, i + 1})
		default:
			return nil, false
		}
	}
	return hunks, true
}

// fewestEdits is Myers's algorithm. rows[d][n] is how far into a one gets with d
// edits, of which n drop a token of a and the others add one of b.
func fewestEdits(a, b []token) ([]hunk, bool) {
	var rows [][]int
	for d := range mostEdits {
		row := make([]int, d+1)
		rows = append(rows, row)
		for n := range row {
			x := 0
			if d > 0 {
				x, _ = lastEdit(rows[d-1], n)
			}
			y := x + d - 2*n
			for x < len(a) && y < len(b) && alike(a[x], b[y]) {
				x, y = x+1, y+1
			}
			row[n] = x
			if x == len(a) && y == len(b) {
				return retrace(rows, n), true
			}
		}
	}
	return nil, false
}

// lastEdit picks the edit that leads furthest from the row before to place n of the next.
func lastEdit(before []int, n int) (x int, dropped bool) {
	if n == len(before) || n > 0 && before[n-1] >= before[n] {
		return before[n-1] + 1, true
	}
	return before[n], false
}

// retrace walks back from place n of the last row, and joins edits that touch.
func retrace(rows [][]int, n int) (hunks []hunk) {
	for d := len(rows) - 1; d > 0; d-- {
		x, dropped := lastEdit(rows[d-1], n)
		y := x + d - 2*n
		h := hunk{x, x, y - 1, y}
		if dropped {
			h, n = hunk{x - 1, x, y, y}, n-1
		}
		if last := len(hunks) - 1; last >= 0 && hunks[last].i == h.j && hunks[last].k == h.l {
			hunks[last].i, hunks[last].k = h.i, h.k
		} else {
			hunks = append(hunks, h)
		}
	}
	slices.Reverse(hunks)
	return hunks
}
