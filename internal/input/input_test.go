package input

import (
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestTextIsTheSameHoweverItWasSaved(t *testing.T) {
	random, letters := rand.New(rand.NewPCG(1, 2)), []rune("ab \t\né世😀")
	for range 300 {
		clean := ""
		for range random.IntN(20) {
			clean += string(letters[random.IntN(len(letters))])
		}
		for _, end := range []string{"\n", "\r\n", "\r"} {
			lines := strings.ReplaceAll(clean, "\n", end)
			little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(lines)
			big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(lines)
			for _, saved := range []string{lines, "\ufeff" + lines, lines + "\x1a", little, big} {
				if got := Text([]byte(saved)); got != clean {
					t.Fatalf("%q was read as %q, want %q", saved, got, clean)
				}
			}
		}
	}
}

func FuzzText(f *testing.F) {
	f.Add([]byte("\xff\xfea\x00\r\x00\x00\xd8"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if text := Text(data); strings.Contains(text, "\r") || strings.HasPrefix(text, "\ufeff") {
			t.Errorf("%q was read as %q", data, text)
		}
	})
}

func TestReadStopsAtItsLimit(t *testing.T) {
	if data, err := Read(strings.NewReader(strings.Repeat("x", 1024)), "a", 1024); len(data) != 1024 || err != nil {
		t.Errorf("at the limit: %d bytes, %v", len(data), err)
	}
	if _, err := Read(strings.NewReader(strings.Repeat("x", 1025)), "a", 1024); err == nil || !strings.Contains(err.Error(), "1 KiB") {
		t.Errorf("past the limit: %v", err)
	}
}
