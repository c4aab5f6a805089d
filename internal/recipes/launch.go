package recipes

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/servebench/servebench/internal/format"
)

// This file fills a recipe in for one server and its settings.

// Launch is how a project runs on one server. What a study's app has no field for is saved with it.
type Launch struct {
	Recipe   string            `json:"recipe"`
	Entry    string            `json:"entry"`
	Server   string            `json:"server"`
	Settings map[string]string `json:"settings,omitempty"`
	// Files go into the app's {dir}, with its placeholders filled in. Params are for a FastCGI link.
	Files  map[string]string `json:"files,omitempty"`
	Params map[string]string `json:"params,omitempty"`
	// Python is the interpreter, as the command names it, and Pip the server's packages.
	Python   string   `json:"python,omitempty"`
	Pip      []string `json:"pip,omitempty"`
	Unpooled bool     `json:"unpooled,omitempty"`
	// Notes are for whoever deploys it.
	Notes []string `json:"notes,omitempty"`

	project *Project
}

// Project is nil for a launch that was read from a saved run.
func (l *Launch) Project() *Project { return l.project }

// Start is a Launch with the rest of the server's texts, filled in.
type Start struct {
	Launch
	Command, Image, Build, Ready, Reload string
	Speaks, Requires                     []string
	Env                                  map[string]string
}

// Machine is what the values of settings may depend on. Memory is the cap in bytes, or 0.
type Machine struct {
	Cores  int
	Memory int64
}

var plainValue = regexp.MustCompile(`^(\w[\w.+%-]{0,39})?$`)

// Start gives each setting that is not named its default.
func (p *Project) Start(server string, settings map[string]string) (Start, error) {
	s, err := p.Server(server)
	if err != nil {
		return Start{}, err
	}
	data := map[string]string{"entry": p.Entry, "dir": p.Dir}
	out := Start{Launch: Launch{Recipe: p.Name, Entry: p.Entry, Server: server, Settings: map[string]string{}, Pip: s.Pip, Unpooled: s.Unpooled, project: p}}
	if p.Python {
		data["python"], data["venv"] = p.interpreter()
		out.Python = data["python"]
	}
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if !slices.Contains(s.Settings, name) {
			return out, fmt.Errorf("%s has no setting %.60q; it takes %s", server, name, cmp.Or(strings.Join(s.Settings, ", "), "none"))
		}
	}
	for _, name := range s.Settings {
		value := cmp.Or(settings[name], p.Settings[name].Default)
		if !plainValue.MatchString(value) {
			return out, fmt.Errorf("%.60q cannot be the value of %s; give a number or a plain word", value, name)
		}
		if data[name] = value; value != "" {
			out.Settings[name] = value
		}
	}
	fill := func(text string) string {
		filled, problem := p.render(text, data, Machine{})
		err = cmp.Or(err, problem)
		return filled
	}
	// A variable that comes out empty is not set.
	fillAll := func(texts map[string]string) map[string]string {
		filled := map[string]string{}
		for name, text := range texts {
			if text = fill(text); text != "" {
				filled[name] = text
			}
		}
		return filled
	}
	out.Command, out.Build, out.Ready, out.Reload = fill(s.Command), fill(s.Build), fill(s.Ready), fill(s.Reload)
	out.Image = fill(s.Image)
	out.Speaks, out.Requires = strings.Fields(fill(s.Speaks)), strings.Fields(fill(s.Requires))
	out.Env, out.Files, out.Params = fillAll(s.Env), fillAll(s.Files), fillAll(s.Params)
	if note := fill(s.Note); note != "" {
		out.Notes = append(out.Notes, note)
	}
	out.Notes = append(out.Notes, p.Notes...)
	if err != nil {
		return out, fmt.Errorf("the recipe %s, for %s: %w", p.Name, server, err)
	}
	return out, nil
}

// Values are those of a setting that are worth a try, the most telling first. The default is among them if it is none.
func (p *Project) Values(setting string, on Machine) (values []string, _ error) {
	texts := p.Settings[setting].Values
	if p.Settings[setting].Default == "" {
		texts = append([]string{""}, texts...)
	}
	for _, text := range texts {
		value, err := p.render(text, nil, on)
		if err != nil {
			return nil, fmt.Errorf("the recipe %s, for %s: %w", p.Name, setting, err)
		}
		if !slices.Contains(values, value) {
			values = append(values, value)
		}
	}
	return values, nil
}

func (p *Project) render(text string, data map[string]string, on Machine) (string, error) {
	t, err := template.New("").Option("missingkey=error").Funcs(template.FuncMap{
		"quote": quote, "dir": path.Dir, "base": path.Base, "module": module, "slug": slug,
		"hasSuffix": strings.HasSuffix, "trimSuffix": strings.TrimSuffix, "replace": strings.ReplaceAll,
		"has": func(patterns ...string) bool { return len(p.glob(patterns)) > 0 },
		"mentions": func(text string, patterns ...string) bool {
			return slices.ContainsFunc(p.glob(patterns), func(file string) bool { return strings.Contains(p.text(file, ""), text) })
		},
		"cores":  func(times float64) int { return max(1, int(math.Round(times*float64(on.Cores)))) },
		"memory": func(share float64) int64 { return int64(share*float64(on.Memory)) >> 20 },
		"add":    func(a, b int) int { return a + b },
		"least": func(number string, other int) (int, error) {
			n, err := strconv.Atoi(number)
			return min(n, other), err
		},
	}).Parse(text)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = t.Execute(&out, data)
	return out.String(), err
}

// module is a Python file's name in an import.
func module(file string) string {
	return strings.ReplaceAll(strings.TrimSuffix(strings.TrimSuffix(file, ".py"), "/__init__"), "/", ".")
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// slug is text in the letters that any name may have.
func slug(text string) string {
	return cmp.Or(strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(text), "-"), "-"), "app")
}

func quote(word string) string { return format.Command([]string{word}) }
