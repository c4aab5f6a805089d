package answer

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/servebench/servebench/load"
)

// sample is a response with its body decoded.
type sample struct {
	*load.Response
	body []byte
	// length is that of the whole body, which is more than len(body) if it is cut.
	length int64
	// raw is set if the body could not be decoded, and so is as it was sent.
	raw bool
	// corrupt is set if that is because it is not in the encoding that it names.
	corrupt bool
	// repeats counts the further first responses that had this body.
	repeats int
}

func newSample(r *load.Response) sample {
	s := sample{Response: r, body: r.Body, length: r.BodyLength, raw: r.Truncated}
	if r.Truncated {
		return s
	}
	plain, err := load.Decode(r.Get("Content-Encoding"), r.Body)
	if err != nil {
		s.raw, s.corrupt = true, !errors.Is(err, load.ErrTooLong)
		return s
	}
	s.body, s.length = plain, int64(len(plain))
	return s
}

func sameBody(a, b sample) bool { return a.length == b.length && bytes.Equal(a.body, b.body) }

// Commonest returns the item that the most are alike to, the earliest of equals, and their number.
func Commonest[T any](items []T, alike func(a, b T) bool) (best T, count int) {
	for _, a := range items {
		n := 0
		for _, b := range items {
			if alike(a, b) {
				n++
			}
		}
		if n > count {
			best, count = a, n
		}
		if count == len(items) {
			break
		}
	}
	return best, count
}

// few says whether n of all is so small a part that it counts as the exception: up to a quarter.
func few(n, all int) bool { return 4*n <= all }

// tooMany says that n odd answers among all are too many, where another lot had theirs among allTheirs.
// Twice their share is allowed for, and the rest would fall to this lot alone under once in a thousand times.
func tooMany(n, all, theirs, allTheirs int) bool {
	ratio := float64(all) / float64(allTheirs)
	return math.Pow(ratio/(1+ratio), float64(n)-2*ratio*float64(theirs)) < 0.001
}

// troubleSigns are what a body that reports a failure tends to hold, in lower case and without spaces.
var troubleSigns = strings.Fields(`error exception fail fatal unavailable traceback error":" errors":[" errors":[{
	code":4 code":5 status":4 status":5 ok":false success":false`)

func (s sample) trouble() (signs int) {
	text := bytes.ReplaceAll(bytes.ToLower(s.body[:min(len(s.body), largestLearned)]), []byte(" "), nil)
	for _, sign := range troubleSigns {
		signs += bytes.Count(text, []byte(sign))
	}
	return signs
}

// outline is what tells one kind of body from another: the top fields of JSON, or a text's words.
func (s sample) outline() map[string]int {
	v := parseJSON(s.body[:min(len(s.body), largestLearned)])
	if v == nil {
		return vocabulary(tokenize(s.head()))
	}
	names := map[string]int{}
	for name := range v.fields {
		names[name] = 1
	}
	if len(names) == 0 {
		names["is JSON"] = 1
	}
	return names
}

// head is the start of the body. It is cut after a number of tokens, not bytes,
// so that a longer number before the cut does not move it.
func (s sample) head() string {
	const tokens, room = 4096, 64 << 10
	text, n := string(s.body[:min(len(s.body), room)]), 0
	for i := 0; i < tokens && n < len(text); i++ {
		n += len(firstToken(text[n:]).text)
	}
	return text[:n]
}

// withoutFailures leaves out the samples that speak of trouble where the others
// do not, and those of another outline. Learning from them would let errors pass.
func withoutFailures(samples []sample) []sample {
	signs := make([]int, len(samples))
	for i, s := range samples {
		signs[i] = s.trouble()
	}
	least := slices.Min(signs)
	samples = withoutExceptions(samples, func(i int) bool { return signs[i] > least })

	outlines, holders := make([]map[string]int, len(samples)), map[string]int{}
	for i, s := range samples {
		outlines[i] = s.outline()
		for word := range outlines[i] {
			holders[word]++
		}
	}
	var usual []string
	for word, n := range holders {
		if few(len(samples)-n, len(samples)) {
			usual = append(usual, word)
		}
	}
	return withoutExceptions(samples, func(i int) bool {
		held := 0
		for _, word := range usual {
			held += min(1, outlines[i][word])
		}
		return 2*held < len(usual)
	})
}

// withoutExceptions drops the odd samples if they are few, or if they began at some point and went on.
func withoutExceptions(samples []sample, odd func(i int) bool) []sample {
	var kept []sample
	lastKept := 0
	for i, s := range samples {
		if !odd(i) {
			kept, lastKept = append(kept, s), i
		}
	}
	if len(kept) > 1 && lastKept == len(kept)-1 || few(len(samples)-len(kept), len(samples)) {
		return kept
	}
	return samples
}
