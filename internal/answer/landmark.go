package answer

import (
	"slices"
	"strings"

	"github.com/servebench/servebench/load"
)

// mostSections is how many stretches between landmarks may differ in length. With more,
// the landmarks name rows, and what happened to vary in one row may vary in any.
const mostSections = 16

// nearlyEvery is far above chance: a word drawn at random is in a text exactly once 37% of the time at most.
const nearlyEvery = 0.85

// landmarks are the words that each of some texts has once, and in the same place among them.
type landmarks map[string]bool

func landmarksOf(texts []string) landmarks {
	sequences, holders := make([][]string, len(texts)), map[string]int{}
	for i, text := range texts {
		tokens := tokenize(text)
		words := vocabulary(tokens)
		for _, t := range tokens {
			if t.class == load.GapWord && words[strings.ToLower(t.text)] == 1 {
				holders[t.text]++
				sequences[i] = append(sequences[i], t.text)
			}
		}
	}
	// A word that nearly every text has once names a row that comes and goes. The rows
	// beside it may do so too, and have only happened to stay.
	for _, n := range holders {
		if n < len(texts) && float64(n) >= nearlyEvery*float64(len(texts)) {
			return nil
		}
	}
	for i := range sequences {
		sequences[i] = slices.DeleteFunc(sequences[i], func(word string) bool { return holders[word] < len(texts) })
	}
	found := landmarks{}
	for place, word := range sequences[0] {
		found[word] = !slices.ContainsFunc(sequences, func(other []string) bool { return other[place] != word })
	}
	return found
}

// places finds the landmarks among some tokens.
func (l landmarks) places(tokens []token) (places []int) {
	for i, t := range tokens {
		if l[t.text] && !t.gap {
			places = append(places, i)
		}
	}
	return places
}

// align pairs the landmarks first, since the fewest edits would give up a fixed
// sentence to match more of the rows around it.
func (l landmarks) align(a, b []token) (hunks []hunk) {
	inA, inB := append(l.places(a), len(a)), append(l.places(b), len(b))
	if len(inA) != len(inB) {
		return align(a, b)
	}
	i, k, sections := 0, 0, 0
	for n := range inA {
		if inA[n]-i != inB[n]-k {
			sections++
		}
		if sections > mostSections {
			return align(a, b)
		}
		for _, h := range align(a[i:inA[n]], b[k:inB[n]]) {
			hunks = append(hunks, h.from(i, k))
		}
		i, k = inA[n]+1, inB[n]+1
	}
	return hunks
}
