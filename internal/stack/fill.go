package stack

import (
	"regexp"
	"strings"
)

var (
	placeholder = regexp.MustCompile(`^\{([\w.-]+)\}`)
	// plainPath means the same to a shell and in every config, with or without quotes.
	plainPath = regexp.MustCompile(`^[\w./+-]+$`)
	plainWord = regexp.MustCompile(`^[\w./+:@%=,-]+$`)
)

// lookUp returns the value of the placeholder that starts text, and its length.
// Braces around any other word belong to the user's command, and are left alone.
func lookUp(text string, values map[string]string) (value string, length int) {
	if match := placeholder.FindStringSubmatch(text); match != nil {
		if value, ok := values[match[1]]; ok {
			return value, len(match[0])
		}
	}
	return "", 0
}

// FillText fills in the placeholders of text that no shell will read.
func FillText(text string, values map[string]string) string {
	var out strings.Builder
	for i := 0; i < len(text); {
		if value, length := lookUp(text[i:], values); length > 0 {
			out.WriteString(value)
			i += length
		} else {
			out.WriteByte(text[i])
			i++
		}
	}
	return out.String()
}

// FillCommand fills in the placeholders of a shell command, so that each value
// arrives as it is, whether the user wrote it bare or inside quotes.
func FillCommand(command string, values map[string]string) string {
	var out strings.Builder
	open := quoting{'('}
	for i := 0; i < len(command); {
		if value, length := lookUp(command[i:], values); length > 0 {
			out.WriteString(escape(value, open.innermost()))
			i += length
			continue
		}
		length := open.advance(command, i)
		out.WriteString(command[i : i+length])
		i += length
	}
	return out.String()
}

// quoting is the quotes and brackets that are open at a point of a command.
type quoting []byte

func (q quoting) innermost() byte { return q[len(q)-1] }

// advance reads the shell syntax at command[i], and returns its length.
func (q *quoting) advance(command string, i int) int {
	rest, in := command[i:], q.innermost()
	switch c := rest[0]; {
	case c == in && c != '(', c == ')' && in == '(' && len(*q) > 1:
		*q = (*q)[:len(*q)-1]
	case in == '\'':
	case c == '\\', strings.HasPrefix(rest, "${"): // ${PORT} is the shell's own
		return min(2, len(rest))
	case strings.HasPrefix(rest, "$("):
		*q = append(*q, '(')
		return 2
	case c == '`':
		*q = append(*q, c)
	case in == '"':
	case c == '\'', c == '"', c == '(':
		*q = append(*q, c)
	case c == '#' && (i == 0 || strings.IndexByte(" \t\n;", command[i-1]) >= 0):
		comment, _, _ := strings.Cut(rest, "\n")
		return len(comment)
	}
	return 1
}

var doubleQuoted = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `$`, `\$`, "`", "\\`")

func escape(value string, inside byte) string {
	switch {
	case plainWord.MatchString(value):
		return value
	case inside == '"':
		return doubleQuoted.Replace(value)
	case inside == '\'':
		return strings.ReplaceAll(value, "'", `'\''`)
	}
	return "'" + escape(value, '\'') + "'"
}
