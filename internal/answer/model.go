package answer

import (
	"slices"

	"github.com/servebench/servebench/load"
)

// largestLearned is the longest body that is learned all through. The generator
// holds such a body for each connection. Of a longer one that changes, the start is learned.
const largestLearned = 2 << 20

// model is what some different bodies have in common.
type model struct {
	json *node    // if all of them are JSON
	text template // otherwise
	// partial is set if text is of their start alone.
	partial           bool
	shortest, longest int64
}

func newModel(samples []sample, loose bool) *model {
	m := &model{shortest: samples[0].length}
	for _, s := range samples {
		m.shortest, m.longest = min(m.shortest, s.length), max(m.longest, s.length)
	}
	m.partial = m.longest > largestLearned
	var values []*value
	var texts []string
	for _, s := range samples {
		if m.partial {
			texts = append(texts, s.head())
		} else {
			texts, values = append(texts, string(s.body)), append(values, parseJSON(s.body))
		}
	}
	if m.partial || slices.Contains(values, nil) {
		m.text = learnText(texts, "", loose)
	} else {
		m.json = learner{len(values), loose}.node(values, "")
	}
	return m
}

// describe sets the checks for bodies that change.
func (m *model) describe(e *load.Expect) {
	switch {
	case m.json != nil:
		e.JSON = m.json.shape()
	case m.partial:
		start := m.text.pattern()[0].Text
		e.Prefix, e.MinLength, e.MaxLength = start, m.shortest/2, 2*m.longest
	default:
		e.Pattern = m.text.pattern()
	}
}

// changes lists where other differs in what neither has seen vary.
func (m *model) changes(other *model) []change {
	switch {
	case m.json != nil && other.json != nil:
		return m.json.changes(other.json, "", "")
	case m.partial != other.partial:
		return []change{structural(false, "the body has %d bytes, not %d", other.longest, m.longest)}
	case m.json != nil:
		return []change{structural(true, "the body is %q, not JSON", start(join(other.text), excerptBytes))}
	case other.json != nil:
		return []change{structural(true, "the body is JSON, not %q", start(join(m.text), excerptBytes))}
	}
	return m.text.changes(other.text, "", "")
}
