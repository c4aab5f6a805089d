package load

import (
	"bytes"
	"fmt"
)

// Gap says what may stand in a part of a text that changes.
type Gap uint8

// The kinds of gap.
const (
	GapAny    Gap = iota // any bytes
	GapWord              // letters, digits, bytes beyond ASCII and _ - + . , / = % ~
	GapNumber            // digits and . , + - e E, with at least one digit
	GapClock             // as GapWord, and spaces and colons, with at least one digit
)

// Piece is a gap of Min to Max bytes, and the fixed text after it.
type Piece struct {
	Gap      Gap    `json:",omitempty"`
	Min, Max int    `json:",omitempty"`
	Text     []byte `json:",omitempty"`
}

// Pattern describes a whole text as its pieces, in order.
type Pattern []Piece

// gapsOf has, for each byte, a bit for each kind of gap that may hold it.
var gapsOf = func() (table [256]uint8) {
	for i := range table {
		c := byte(i)
		among := func(set string) bool { return bytes.IndexByte([]byte(set), c) >= 0 }
		table[i] = 1 << GapAny
		switch {
		case among("0123456789.,+-eE"):
			table[i] |= 1<<GapNumber | 1<<GapWord | 1<<GapClock
		case (c|0x20)-'a' < 26, c >= 0x80, among("_/=%~"):
			table[i] |= 1<<GapWord | 1<<GapClock
		case among(" :"):
			table[i] |= 1 << GapClock
		}
	}
	return table
}()

func (g Gap) needsDigit() bool { return g == GapNumber || g == GapClock }

// span counts the bytes at the start of text that the gap may hold.
func (g Gap) span(text []byte) int {
	if g == GapAny {
		return len(text)
	}
	for i, c := range text {
		if gapsOf[c]>>g&1 == 0 {
			return i
		}
	}
	return len(text)
}

func firstDigit(text []byte) int {
	for i, c := range text {
		if c-'0' <= 9 {
			return i
		}
	}
	return -1
}

// Holds reports whether all of text may stand in a gap of this kind.
func (g Gap) Holds(text []byte) bool {
	return g.span(text) == len(text) && (!g.needsDigit() || firstDigit(text) >= 0)
}

func (p Pattern) check() error {
	for _, piece := range p {
		if piece.Gap > GapClock || piece.Min < 0 || piece.Max < piece.Min {
			return fmt.Errorf("a gap of kind %d and %d to %d bytes: correct the expected pattern", piece.Gap, piece.Min, piece.Max)
		}
	}
	return nil
}

// matcher holds the memory that matching needs, so that it is allocated once.
type matcher struct {
	ends, next []int
	// at is how far the last match came, and field the last name that it read.
	at    int
	field []byte
}

// matchText follows every way to match at once: ends has, in rising order, each
// offset at which the pieces so far can end. Nothing is tried twice, and nearly
// always there is one way.
func (m *matcher) matchText(p Pattern, text []byte) bool {
	if len(p) == 1 && p[0].Max == 0 && !p[0].Gap.needsDigit() && bytes.Equal(text, p[0].Text) {
		return true
	}
	m.ends = append(m.ends[:0], 0)
	for i := range p {
		m.next = p[i].advance(text, m.ends, m.next[:0])
		if len(m.next) == 0 {
			return false
		}
		m.ends, m.next = m.next, m.ends
	}
	return m.ends[len(m.ends)-1] == len(text)
}

// advance appends to ends the offsets at which the piece ends, if it begins at one of starts.
func (p *Piece) advance(text []byte, starts, ends []int) []int {
	// reach is the furthest end of the gap. Ends of it below untried are done with.
	reach, untried := 0, 0
	for _, start := range starts {
		if p.Min > len(text)-start {
			break
		}
		reach = max(reach, start)
		reach += p.Gap.span(text[reach : start+min(p.Max, len(text)-start)])
		from := max(start+p.Min, untried)
		if p.Gap.needsDigit() {
			digit := firstDigit(text[start:reach])
			if digit < 0 {
				continue
			}
			from = max(from, start+digit+1)
		}
		for from <= reach {
			skip := bytes.Index(text[from:min(len(text), reach+len(p.Text))], p.Text)
			if skip < 0 {
				break
			}
			ends = append(ends, from+skip+len(p.Text))
			from += skip + 1
		}
		untried = reach + 1
	}
	return ends
}
