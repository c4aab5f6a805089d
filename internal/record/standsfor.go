package record

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/study"
)

// LacksValues says that a saved plan has a stand-in for a secret, a body or a mix.
func LacksValues(s *study.Study) bool {
	data, _ := json.Marshal(s)
	return strings.Contains(string(data), Mask) || slices.ContainsFunc(s.Groups, func(g study.Group) bool {
		return g.Request.Traffic != nil || savedDigest.Match(g.Request.Body) || strings.Contains(string(g.Request.Body), Mask)
	})
}

// anyMask matches one in a text that QuoteMeta has been through, with a quote that opens it.
var anyMask = regexp.MustCompile(`["']?` + regexp.QuoteMeta(regexp.QuoteMeta(Mask)) + `(#\d+)?`)

// StandsFor says whether saved is text with some values masked. A mask among
// other text stands for one value, and never for a further flag or field too.
func StandsFor(saved, text string) bool {
	if saved == Mask || !strings.Contains(saved, Mask) {
		return saved == Mask || saved == text
	}
	pattern := anyMask.ReplaceAllStringFunc(regexp.QuoteMeta(saved), func(mask string) string {
		if quote := mask[:1]; quote != `\` {
			return quote + `[^` + quote + `]*`
		}
		return `[^\s&;]*`
	})
	matches, _ := regexp.MatchString("^"+pattern+"$", text)
	return matches
}

// PlanStandsFor says whether saved is plan, but for its seed and for what was masked.
func PlanStandsFor(saved, plan *study.Study) bool {
	if saved == nil {
		return false
	}
	document := func(s study.Study) (value any) {
		s.Method.Seed = 0
		data, _ := json.Marshal(s)
		_ = json.Unmarshal(data, &value)
		return value
	}
	return valueStandsFor(document(*saved), document(*plan))
}

func valueStandsFor(saved, value any) bool {
	switch saved := saved.(type) {
	case map[string]any:
		fields, _ := value.(map[string]any)
		return maps.EqualFunc(saved, fields, valueStandsFor)
	case []any:
		list, _ := value.([]any)
		return slices.EqualFunc(saved, list, valueStandsFor)
	case string:
		text, _ := value.(string)
		return StandsFor(saved, text) || bodyStandsFor(saved, text)
	}
	return saved == value
}

// bodyStandsFor takes bodies as JSON has them, in base64.
func bodyStandsFor(saved, body string) bool {
	was, err := base64.StdEncoding.DecodeString(saved)
	now, nowErr := base64.StdEncoding.DecodeString(body)
	return err == nil && nowErr == nil && (string(was) == digestOf(now) || strings.Contains(string(was), Mask) && StandsFor(string(was), string(now)))
}
