package input

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestLinesAreThoseOfText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 2000 {
		var text string
		for range random.IntN(12) {
			text += []string{"\n", "\r", "\r\n", "ab", "c"}[random.IntN(5)]
		}
		var got, want []string
		for line := range strings.Lines(Text([]byte(text))) {
			if line = strings.TrimSuffix(line, "\n"); len(line) > 4 {
				line = "too long"
			}
			want = append(want, line)
		}
		err := Lines(iotest.OneByteReader(strings.NewReader(text)), 4, func(_ int, line []byte) error {
			if line == nil {
				line = []byte("too long")
			}
			got = append(got, string(line))
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Fatalf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}
