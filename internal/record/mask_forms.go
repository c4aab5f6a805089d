package record

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/servebench/servebench/internal/programs/program"
)

var (
	authScheme  = regexp.MustCompile(`^(?i:bearer|basic|digest|token|negotiate) +`)
	placeholder = regexp.MustCompile(`^(|\.\.\.|\*\*\*(#\d+)?|\$[A-Z_][A-Z0-9_]*|\$[a-z]+_[a-z_]+|\$\{\w+\}|\$\(.*|\{[\w.]+\}|(?i:true|false|on|off|yes|no|none|null))$`)
)

// A form is a shape of text that holds a secret. Its pattern has a group called
// "value" for each way to write it, and one called "name" if the name decides.
type form struct {
	// hints are in lower case, and every match contains one. They spare most lines the slow pattern.
	hints   []string
	pattern *regexp.Regexp
	named   bool
}

const (
	anyName     = `(?P<name>[A-Za-z_][\w.\[\]-]*)`
	quotedValue = `\\"(?P<value>[^"\n]*)\\"|"(?P<value>(?:[^"\\\n]|\\.)*)"|'(?P<value>[^'\n]*)'|` + cutValue
	// cutValue is a quoted one that lost its end to an excerpt or to the end of a line.
	cutValue   = `\\"(?P<value>[^"\\\s]+)"|"(?P<value>[^"\s]+)\s*$`
	restOfLine = `(?P<value>[^\s'"\\](?:[^\r\n'"\\]*[^\s'"\\])?)`
)

var forms = sync.OnceValue(func() []form {
	var list []form
	for _, f := range [][2]string{
		// A URL's password, or a token in place of its user. Digits and a slash are a port and a path.
		{"@", `://[^\s/:@'"\[]*:(?P<value>[^\s/'"]+|\d*[^\s\d/'"][^\s@'"]*)@`},
		{"@", `\bhttps?://(?P<value>[^\s/:@'"?]+)@`},
		// The DSN of Go's MySQL driver.
		{"@", `(?:^|[\s='"])[\w.-]+:(?P<value>[^\s/'"][^\s'"]*)@(?:tcp\(|unix\(|/)`},
		// Headers: known ones anywhere, and others where they start a line or a quoted argument.
		{"authorization:|cookie:", `(?i)\b(?:authorization|cookie):[ \t]*(?:` + quotedValue + `|` + restOfLine + `)`},
		{":", `(?m)(?:^[ \t<>]*|-H ?['"]|--header[ =]['"])(?P<name>[A-Za-z]\w*[_-][\w-]+):[ \t]*(?:` + quotedValue + `|` + restOfLine + `)`},
		{":", `(?:-H ?['"]|--header[ =]['"])` + anyName + `:[ \t]*` + restOfLine},
		{":", `(?m)^[ \t]*` + anyName + `:[ \t]+(?:` + quotedValue + `|(?P<value>\S+))\r?$`},
		{":", `(?i)\b(?P<name>x-[\w-]+|api[_-]?key):[ \t]*(?:` + quotedValue + `|(?P<value>[^\s'",;]+))`},
		{"password:|passwd:|secret:|token:", `(?i)\b(?:password|passwd|secret|token): ?(?P<value>[a-z_-]*\d[^\s'",;]{3,}|[a-z_-]{3,}\d+\b)`},
		// JSON, also inside a quoted string, and Python's dicts.
		{":", `['"]` + anyName + `\\?['"]\s*:\s*\[?(?:` + quotedValue + `|(?P<value>\d{4,}))`},
		// Queries, forms, variables, flags and keyword DSNs.
		{"=", anyName + `(?:=| = )(?:` + quotedValue + `|(?P<value>[^\s&;'"\\]*[^\s&;'"\\,:.)]))`},
		{"-", `(?:^|\s)--?` + anyName + `[ \t]+(?:` + quotedValue + `|(?P<value>[^\s'"|&;<>-][^\s;]*))`},
		{"-u", `(?:^|\s)(?:-u|--user)[ =]['"]?[^\s:]+:(?P<value>[^\s'"]*[^\s\d'"][^\s'"]*)`},
		{" -p", `\b(?:mysql|mariadb)\w* (?:[^\n|;&]* )?-p(?:` + quotedValue + `|(?P<value>[^\s'"]+))`},
		// Directives of nginx, Caddy and HAProxy.
		{" ", `(?:_set_header|add_header|(?:fastcgi|uwsgi|scgi)_param|header_up|set-header|add-header|(?m:^)[ \t]*env)[ \t]+"?` + anyName + `"?[ \t]+(?:` + quotedValue + `|(?P<value>[^\s;]+))`},
		{"$", `(?:\bset[ \t]+|\([ \t]*)\$` + anyName + `[ \t]+(?:(?:!?=|!?~\*?)[ \t]+)?(?:` + quotedValue + `|(?P<value>[^\s;)]+))`},
		{"secure_link_", `\bsecure_link_(?:secret|md5)[ \t]+(?:` + quotedValue + `|(?P<value>[^\s;]+))`},
		{"identified by", `(?i)\bidentified by '(?P<value>[^']*)'`},
		{"</", `<` + anyName + `>(?P<value>[^<]+)</`},
		{"earer ", `\b[Bb]earer (?P<value>[\w.~+/=-]*\d[\w.~+/=-]*|[\w.~+/=-]{16,})`},
		// Tokens that announce themselves.
		{"eyj", `\b(?P<value>eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)`},
		{"ghp_|gho_|ghu_|ghs_|ghr_|github_pat_|glpat-|xox|sk_|sk-|akia|aiza", `\b(?P<value>(?:gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk_live_|sk_test_|sk-|AKIA|AIza)[\w-]{16,})`},
	} {
		list = append(list, form{strings.Split(f[0], "|"), regexp.MustCompile(f[1]), strings.Contains(f[1], "<name>")})
	}
	return list
})

// The two forms that span lines.
var (
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----\s*(?P<value>.*?)\s*(?:-----END|$)`)
	formField  = regexp.MustCompile(`form-data; name="` + anyName + `"\r?\n\r?\n(?P<value>[^\r\n]+)`)
)

func (m *masker) byForm(s string) string {
	var out strings.Builder
	for line := range strings.Lines(m.apply(formField, m.apply(privateKey, s, 0), 0)) {
		lower := strings.ToLower(line)
		has := func(part string) bool { return strings.Contains(lower, part) }
		mayName := slices.ContainsFunc(stems, has)
		for _, f := range forms() {
			if (mayName || !f.named) && slices.ContainsFunc(f.hints, has) {
				line = m.apply(f.pattern, line, 0)
			}
		}
		if has(program.OriginMark) {
			line = confWord.ReplaceAllStringFunc(line, m.hideIfRandom)
		}
		out.WriteString(line)
	}
	return out.String()
}

var (
	confWord = regexp.MustCompile(`[\w+/.$=-]{16,}`)
	hexWord  = regexp.MustCompile(`^[\da-f-]{24,}$`)
)

// hideIfRandom is for the user's own config, where a key can stand with no name beside it, as in a map.
func (m *masker) hideIfRandom(word string) string {
	mixed := word != strings.ToLower(word) && word != strings.ToUpper(word) && !strings.ContainsAny(word[:1], "/$") && !strings.ContainsAny(word, ".$")
	if isKeyLike(word) && (mixed || hexWord.MatchString(word)) {
		return m.hide(word)
	}
	return word
}

// maxNesting bounds the search inside innocent values, as in --url=/a?next=/b?token=x.
const maxNesting = 4

func (m *masker) apply(pattern *regexp.Regexp, s string, depth int) string {
	var out strings.Builder
	from := 0
	for _, match := range pattern.FindAllStringSubmatchIndex(s, -1) {
		name, start, end := "", 0, 0
		for i, group := range pattern.SubexpNames() {
			if a, b := match[2*i], match[2*i+1]; a >= 0 && group == "name" {
				name = s[a:b]
			} else if a >= 0 && group == "value" {
				start, end = a, b
			}
		}
		value := s[start:end]
		if name == "" || m.isSecret(name, value) {
			value = m.hide(value)
		} else if depth < maxNesting {
			value = m.apply(pattern, value, depth+1)
		}
		out.WriteString(s[from:start] + value)
		from = end
	}
	return out.String() + s[from:]
}
