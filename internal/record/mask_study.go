package record

import (
	"regexp"
	"strings"
)

const (
	yamlName = `([\w-]+)["']?[ \t]*[:=][ \t]*["']?`
	yamlEnd  = `(?:["',}\]&]|[ \t]*$)`
)

var (
	// reference matches ${NAME} or {NAME}, with the name that it is the whole value of, as in "Authorization: Bearer ${KEY}".
	reference = regexp.MustCompile(`(?m)` + yamlName + `(?:Bearer |Basic )?\$?\{[\w.]+\}` + yamlEnd + `|\$?\{[\w.]+\}`)
	// wordValue matches a name with one word for its value, or with a list of words.
	wordValue = regexp.MustCompile(`(?m)` + yamlName + `(?:\[([\w, ]+)\]|(\w+)` + yamlEnd + `)`)
)

// studyFile keeps a file whole or not at all, as it does a body. Only a reference or a setting may stand beside a secret's name.
func (m *masker) studyFile(f StudyFile) StudyFile {
	// A masker of its own, so that what it learns from a comment masks nothing else.
	own := blankMasker()
	literal := reference.ReplaceAllString(f.Text, " ")
	rest := wordValue.ReplaceAllStringFunc(literal, func(pair string) string {
		parts := wordValue.FindStringSubmatch(pair)
		name, value := parts[1], strings.ReplaceAll(parts[2]+parts[3], " ", "")
		if suspect(name, value) > innocent && !own.isSecret(name, value) {
			return "\n"
		}
		return pair
	})
	if len(literal) > maxSavedBody || namesSecret(rest) || m.byValue(literal) != literal || own.byForm(rest) != rest {
		f.Text = ""
	}
	f.Path = m.cached(f.Path)
	return f
}
