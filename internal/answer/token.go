package answer

import (
	"regexp"
	"strings"

	"github.com/servebench/servebench/load"
)

// token is a word, a timestamp or one other character. In a template it may also
// be a gap, which stands for whatever the responses had in its place.
type token struct {
	text string // in a gap, one example
	// class is the narrowest gap that holds it: GapAny for punctuation and white space.
	class             load.Gap
	gap               bool
	shortest, longest int
}

func (t token) word() bool { return t.class != load.GapAny }

// fixedWord says whether it is a word that has not changed.
func (t token) fixedWord() bool { return t.word() && !t.gap }

// free says whether it is a gap that holds any text.
func (t token) free() bool { return t.gap && t.class == load.GapAny }

const (
	weekday   = `(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?`
	month     = `(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*\.?`
	timeOfDay = `\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?(?:[AaPp]\.?[Mm]\b|Z|UTC|GMT|[+-]\d\d:?\d\d))*`
	date      = `(?:\d{4}[-/]\d\d?[-/]\d\d?|\d\d?[./]\d\d?[./]\d{4}|\d\d?[ /-]` + month + `[ /-]\d{4}|` + month + ` +\d\d?(?:,? \d{4})?)`
	// longestStamp bounds the text that the expression is run on.
	longestStamp = 64
)

// timestamp matches ISO 8601, HTTP dates, ctime, log dates and a bare time of day.
var timestamp = regexp.MustCompile(`^(?:` + weekday + date + `(?:(?:[T:_]|,? | at )` + timeOfDay + `(?: \d{4})?)?|` + timeOfDay + `)\b`)

func isDigit(c byte) bool  { return c-'0' <= 9 }
func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func hasDigit(text string) bool { return strings.ContainsAny(text, "0123456789") }

// inWord takes in the signs of base64, URL escapes and decimals, so that a random id is always one word.
func inWord(c byte) bool {
	return isDigit(c) || isLetter(c) || c >= 0x80 || strings.IndexByte("_-+./%~", c) >= 0
}

// stampLength is the length of the timestamp that text starts with, or 0.
func stampLength(text string) int {
	text = text[:min(len(text), longestStamp)]
	// These tests spare most words the expression.
	if !isDigit(text[0]) && (strings.IndexByte("ADFJMNOSTW", text[0]) < 0 || !hasDigit(text)) {
		return 0
	}
	return len(timestamp.FindString(text))
}

// firstToken reads the token that text starts with.
func firstToken(text string) token {
	n, class := stampLength(text), load.GapClock
	switch {
	case n > 0:
	case text[0] == '\\' && len(text) > 1: // an escape, whose letter is no part of the next word
		n, class = 2, load.GapAny
	case !inWord(text[0]):
		n, class = 1, load.GapAny
	default:
		// An equals sign joins a name to its value, or else is the padding of base64.
		for n < len(text) && (inWord(text[n]) || text[n] == '=' && (n+1 == len(text) || !inWord(text[n+1]))) {
			n++
		}
		class = load.GapWord
		if load.GapNumber.Holds([]byte(text[:n])) {
			class = load.GapNumber
		}
	}
	return token{text: text[:n], class: class, shortest: n, longest: n}
}

func tokenize(text string) (tokens []token) {
	for text != "" {
		t := firstToken(text)
		tokens, text = append(tokens, t), text[len(t.text):]
	}
	return tokens
}

func join(tokens []token) string {
	var b strings.Builder
	for _, t := range tokens {
		b.WriteString(t.text)
	}
	return b.String()
}

// vocabulary counts the words of a text, in lower case.
func vocabulary(tokens []token) map[string]int {
	words := map[string]int{}
	for _, t := range tokens {
		if t.word() {
			words[strings.ToLower(t.text)]++
		}
	}
	return words
}
