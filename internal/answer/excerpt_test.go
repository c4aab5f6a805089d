package answer

import (
	"strings"
	"testing"
)

func TestAnExcerptHoldsAWordWholeOrNotAtAll(t *testing.T) {
	const word = "qwertyuiopasdfghjklzxcvbnm"
	text := `{"error": "bad key ` + word + `", "at": 1}`
	for from := range len(text) {
		for to := from; to <= len(text); to++ {
			if got := excerpt(text, from, to); strings.Contains(got, "asd") && !strings.Contains(got, word) || !strings.Contains(got, text[from:to]) {
				t.Fatalf("%q became %q", text[from:to], got)
			}
		}
	}
}
