package load

import (
	"encoding/json"
	"html"
	"regexp"
	"strings"
)

// An escape appends a value so that it stays text where it stands.
type escape func(out []byte, value string) []byte

const hexDigits = "0123456789ABCDEF"

// percentEncoding keeps the bytes that plain accepts, and writes the others as %XX.
func percentEncoding(plain func(c byte) bool) escape {
	var kept [256]bool
	for c := range kept {
		kept[c] = plain(byte(c))
	}
	return func(out []byte, value string) []byte {
		for i := range len(value) {
			if c := value[i]; kept[c] {
				out = append(out, c)
			} else {
				out = append(out, '%', hexDigits[c>>4], hexDigits[c&15])
			}
		}
		return out
	}
}

var (
	// inURL suits a segment of a path, a query and a form alike.
	inURL = percentEncoding(func(c byte) bool { return c-'0' <= 9 || (c|0x20)-'a' < 26 || strings.IndexByte("-._~", c) >= 0 })
	// inRequestLine is for a whole path, which is left as it was written wherever it can be.
	inRequestLine = percentEncoding(func(c byte) bool { return c > ' ' && c <= '~' })
	inHeader      = percentEncoding(func(c byte) bool { return !isControl(rune(c)) })
	inCookie      = percentEncoding(func(c byte) bool { return !isControl(rune(c)) && c != ';' })
)

func isControl(c rune) bool { return c < ' ' && c != '\t' || c == 0x7f }

func inText(out []byte, value string) []byte { return append(out, value...) }

func inMarkup(out []byte, value string) []byte { return append(out, html.EscapeString(value)...) }

func inJSONString(out []byte, value string) []byte {
	for i := range len(value) {
		switch c := value[i]; {
		case c == '"' || c == '\\':
			out = append(out, '\\', c)
		case c < ' ':
			out = append(out, '\\', 'u', '0', '0', hexDigits[c>>4], hexDigits[c&15])
		default:
			out = append(out, c)
		}
	}
	return out
}

// inJSON is for a value outside quotes. It gets its own, unless it is a number, true, false or null.
func inJSON(out []byte, value string) []byte {
	bare := append(out, value...)
	if scalar := bare[len(out):]; typeOfBare(scalar) != 0 && json.Valid(scalar) {
		return bare
	}
	return append(inJSONString(append(out, '"'), value), '"')
}

func always(e escape) func(string) escape { return func(string) escape { return e } }

func escapeInJSON(before string) escape {
	quoted := false
	for i := 0; i < len(before); i++ {
		switch before[i] {
		case '\\':
			i++
		case '"':
			quoted = !quoted
		}
	}
	if quoted {
		return inJSONString
	}
	return inJSON
}

var (
	likeJSON = regexp.MustCompile(`^\s*(\[|\{\s*")`)
	likeForm = regexp.MustCompile(`^([\w.%\[\]-]|\{\{[^}]*\}\})+=`)
)

// escapeInBody goes by the body's content type, and without one by how it starts.
func escapeInBody(contentType string, body []byte) func(before string) escape {
	kind, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	switch {
	case strings.Contains(kind, "json"), kind == "" && likeJSON.Match(body):
		return escapeInJSON
	case strings.Contains(kind, "x-www-form-urlencoded"), kind == "" && likeForm.Match(body):
		return always(inURL)
	case strings.Contains(kind, "xml"), strings.Contains(kind, "html"):
		return always(inMarkup)
	}
	return always(inText)
}
