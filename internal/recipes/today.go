package recipes

import (
	"cmp"
	"regexp"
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
	for _, name := range used.Settings {
		if value := cmp.Or(today.Settings[name], p.assigned(p.Settings[name].Variable)); value != "" {
			today.Settings[name] = value
		}
	}
	today.Server = cmp.Or(used.Name, p.Servers[0].Name)
	return today
}

// assigned is the first plain number that the recipe's files give a variable of the environment.
func (p *Project) assigned(variable string) string {
	if variable == "" {
		return ""
	}
	pattern := regexp.MustCompile(`\b` + regexp.QuoteMeta(variable) + `(?:=|: +| +)["']?([1-9]\d*)\b`)
	for _, file := range p.glob(p.InUseFiles) {
		if groups := pattern.FindStringSubmatch(commentLine.ReplaceAllString(p.text(file, ""), "")); groups != nil {
			return groups[1]
		}
	}
	return ""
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
