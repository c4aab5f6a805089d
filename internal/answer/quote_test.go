package answer

import (
	"strings"
	"testing"

	"github.com/servebench/servebench/load"
)

func TestBodiesAreMaskedBeforeTheyAreQuoted(t *testing.T) {
	const phrase = "correct horse battery staple"
	mask := strings.NewReplacer(phrase, "***", "another secret", "***").Replace
	response := func(body string) *load.Response {
		return &load.Response{Status: 200, Body: []byte(body), BodyLength: int64(len(body))}
	}
	reference := func(body string) *Reference { return New([]*load.Response{response(body)}, false).MaskWith(mask) }
	for gap := range 70 {
		dots := strings.Repeat(".", gap)
		for _, pair := range [][2]string{
			{"yes " + dots + phrase, "no " + dots + phrase}, {phrase + dots + " yes", phrase + dots + " no"},
			{`{"a":1}`, dots + phrase}, {dots + phrase, dots + "another secret"},
		} {
			was, now := reference(pair[0]), reference(pair[1])
			for _, said := range []string{Compare(was, now).Text, Disagreement(was, now, false), was.Mismatch(response(pair[1]))} {
				if said == "" || strings.Contains(said, "cor") || strings.Contains(said, "horse") || strings.Contains(said, "aple") {
					t.Fatalf("%q and %q: %q", pair[0], pair[1], said)
				}
			}
		}
	}
}
