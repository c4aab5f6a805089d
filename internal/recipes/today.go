package recipes

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// This file reads what a project runs on today.

// Today is a server, and those of its settings that are written as plain values.
type Today struct {
	Server   string
	Settings map[string]string
	// File and Line are where the server was first named. They are empty for the recipe's usual one.
	File, Line string
}

var (
	commentLine = regexp.MustCompile(`(?m)^\s*[#;].*$`)
	// between matches what parts the words of a command that goes on in the next line, or is a JSON list.
	between = regexp.MustCompile(`\\\n|",\s*"`)
)

// InUse goes by the first of the recipe's files that names a server.
func (p *Project) InUse() Today {
	today := Today{Settings: map[string]string{}}
	var used Server
	for _, file := range p.glob(p.InUseFiles) {
		text := commentLine.ReplaceAllString(p.text(file, ""), "")
		if today.File == "" {
			used = p.firstNamed(file + "\n" + text)
		}
		if used.Name == "" {
			continue
		}
		// All of a server's own config is about it, and of another file only the lines that name it.
		if !used.pattern().MatchString(file) {
			text = linesWith(used.pattern(), between.ReplaceAllString(text, " "))
		}
		if today.File == "" {
			today.File, today.Line = file, strings.Join(strings.Fields(text), " ")
		}
		for _, name := range used.Settings {
			if pattern := p.Settings[name].InUse; pattern.Regexp != nil && today.Settings[name] == "" {
				if groups := pattern.FindStringSubmatch(text); len(groups) > 1 {
					today.Settings[name] = cmp.Or(groups[1:]...)
				}
			}
		}
	}
	// A server's own config may set anything, by code.
	if today.File != "" && !slices.ContainsFunc(p.glob(p.InUseFiles), used.pattern().MatchString) {
		today.readVariables(used.Variables, commentLine.ReplaceAllString(p.text(today.File, ""), ""))
	}
	today.Server = cmp.Or(used.Name, p.Servers[0].Name)
	return today
}

// readVariables takes what the file that starts the server assigns, for the settings that its command leaves open.
func (t *Today) readVariables(variables map[string]string, text string) {
	for name, variable := range variables {
		assignment := regexp.MustCompile(`\b` + regexp.QuoteMeta(variable) + `(?:=|: +| +)["']?([1-9]\d*)\b`)
		if groups := assignment.FindStringSubmatch(text); groups != nil && t.Settings[name] == "" {
			t.Settings[name] = groups[1]
		}
	}
}

func (s Server) pattern() *regexp.Regexp {
	return cmp.Or(s.InUse.Regexp, regexp.MustCompile(`(?i)\b`+regexp.QuoteMeta(s.Name)+`\b`))
}

// firstNamed goes by the place in the text, since gunicorn's flags may name uvicorn.
func (p *Project) firstNamed(text string) (first Server) {
	earliest := len(text)
	for _, s := range p.Servers {
		if at := s.pattern().FindStringIndex(text); at != nil && at[0] < earliest {
			first, earliest = s, at[0]
		}
	}
	return first
}

func linesWith(pattern *regexp.Regexp, text string) (kept string) {
	for line := range strings.Lines(text) {
		if pattern.MatchString(line) {
			kept += line
		}
	}
	return kept
}
