package record

import "regexp"

// reference matches ${NAME}, with the name that it is the whole value of, as in "Authorization: Bearer ${KEY}".
var reference = regexp.MustCompile(`(?m)[\w-]+["']?[ \t]*[:=][ \t]*["']?(?:Bearer |Basic )?\$\{\w+\}(?:["',}\]&]|[ \t]*$)|\$\{\w+\}`)

// studyFile keeps a file whole or not at all, as it does a body. Only references may stand beside a secret's name.
func (m *masker) studyFile(f StudyFile) StudyFile {
	rest := reference.ReplaceAllString(f.Text, " ")
	// A masker of its own, so that what it learns from a comment masks nothing else.
	if len(rest) > maxSavedBody || namesSecret(rest) || m.byValue(rest) != rest || blankMasker().byForm(rest) != rest {
		f.Text = ""
	}
	f.Path = m.cached(f.Path)
	return f
}
