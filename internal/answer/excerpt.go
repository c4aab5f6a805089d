package answer

import "strings"

const (
	// excerptBytes of a body show what it is.
	excerptBytes = 48
	// longestWord is how far an excerpt grows at each end.
	longestWord = 200
)

// excerpt is text[from:to], grown to whole words. A secret that the app echoes is then whole when the run is masked.
func excerpt(text string, from, to int) string {
	inWord := func(i int) bool {
		return i >= 0 && i < len(text) && !strings.ContainsRune(" \t\r\n\"',;:<>&()[]{}", rune(text[i]))
	}
	from, to = min(max(from, 0), len(text)), min(to, len(text))
	for limit := from - longestWord; from > limit && inWord(from) && inWord(from-1); {
		from--
	}
	for limit := to + longestWord; to < limit && inWord(to-1) && inWord(to); {
		to++
	}
	return text[from:to]
}
