package topology

import (
	"cmp"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

var (
	placeholder    = regexp.MustCompile(`^\{([\w.-]+)\}`)
	anyPlaceholder = regexp.MustCompile(`\{[\w.-]+\}`)
	plainWord      = regexp.MustCompile(`^[\w./+:@%=,-]+$`)
)

// Place is what a tier has to itself: HOST:PORT, a socket's path and a directory.
type Place struct{ TCP, Socket, Dir string }

// Values are the placeholders for where a tier listens on a link.
func (p Place) Values(link endpoint.Link) map[string]string {
	tcp, at := endpoint.Endpoint{Addr: p.TCP}, link.At(p.TCP, p.Socket)
	return map[string]string{"host": tcp.IP(), "port": strconv.Itoa(tcp.Port()), "addr": at.Addr, "listen": at.String(), "socket": p.Socket, "dir": p.Dir}
}

// Values are the placeholders that need no listener. self is the path of servebench.
func (l Load) Values(app study.App, self string) map[string]string {
	return map[string]string{"servebench": self, "connections": strconv.Itoa(l.Connections), "gomaxprocs": strconv.Itoa(cmp.Or(max(app.GOMAXPROCS, 0), l.Cores))}
}

// AppValues are those for the contender's app, whose threads keep within its limits unless it asks for all CPUs.
func (t Topology) AppValues(self string) map[string]string {
	if t.App.GOMAXPROCS != study.AllCPUs {
		t.Cores = t.Limits.Threads(t.Cores)
	}
	return t.Values(t.App, self)
}

// Fill puts sets of values into a shell command and its environment. The names
// of that environment are placeholders of the command too.
func Fill(command string, env map[string]string, sets ...map[string]string) (string, map[string]string) {
	values, filled := map[string]string{}, map[string]string{}
	for _, set := range sets {
		maps.Copy(values, set)
	}
	for name, value := range env {
		filled[name] = fillText(value, values)
	}
	all := maps.Clone(filled)
	maps.Copy(all, values)
	return fillCommand(command, all), filled
}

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

// fillText fills in the placeholders of text that no shell will read.
func fillText(text string, values map[string]string) string {
	return anyPlaceholder.ReplaceAllStringFunc(text, func(match string) string {
		if value, length := lookUp(match, values); length > 0 {
			return value
		}
		return match
	})
}

// fillCommand fills in the placeholders of a shell command, so that each value
// arrives as it is, whether the user wrote it bare or inside quotes.
func fillCommand(command string, values map[string]string) string {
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
