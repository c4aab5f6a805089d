package format

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// ColourCode matches what sets a colour on a terminal.
var ColourCode = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// Printable drops the colours of log lines, and spells out characters that would
// steer a terminal or reorder the text around them.
func Printable(s string, keepLines bool) string {
	if strings.Contains(s, "\x1b") {
		s = ColourCode.ReplaceAllString(s, "")
	}
	var out strings.Builder
	for _, r := range strings.ReplaceAll(s, "\r\n", "\n") {
		switch {
		case keepLines && (r == '\n' || r == '\t'):
			out.WriteRune(r)
		case r == '\n' || r == '\t' || r == '\u2028' || r == '\u2029':
			out.WriteByte(' ')
		case unicode.IsControl(r):
			fmt.Fprintf(&out, `\x%02x`, r)
		case unicode.Is(unicode.Bidi_Control, r):
			fmt.Fprintf(&out, `\u%04x`, r)
		default:
			out.WriteRune(r)
		}
	}
	return out.String()
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// unprintable characters would not survive being shown and copied.
var unprintable = regexp.MustCompile(`[\x01-\x08\x0b-\x1f\x7f]`)

// Command joins arguments into a line that a shell reads back as the same ones.
func Command(args []string) string {
	quoted := slices.Clone(args)
	for i, arg := range args {
		if !plainWord.MatchString(arg) {
			quoted[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
			quoted[i] = unprintable.ReplaceAllStringFunc(quoted[i], func(c string) string { return fmt.Sprintf(`'"$(printf '\%03o')"'`, c[0]) })
		}
	}
	return strings.Join(quoted, " ")
}
