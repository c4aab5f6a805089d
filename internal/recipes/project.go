package recipes

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/input"
)

// This file finds an app in a directory.

const (
	// largestSource is far beyond a file that someone wrote, and mostFiles beyond what one pattern finds among them.
	largestSource, mostFiles = 1 << 20, 2000
	// mostBelow is the directories that are looked into, for an app that is not at the top.
	mostBelow = 200
)

// notSource matches the parts of a path that hold other people's code, or tests.
var notSource = regexp.MustCompile(`(^|/)(\.[^/]+|node_modules|vendor|venv|env|site-packages|tests?|testdata|__pycache__)/|(^|/)(test_[^/]*|conftest\.py|[^/]*_test\.\w+)$`)

// Project is an app in a directory, with the recipe for it.
type Project struct {
	*Recipe
	// Dir is absolute, and Entry is what a server is told to run.
	Dir, Entry string
	texts      map[string]string
}

// ErrNoApp says that nothing was recognised.
var ErrNoApp = errors.New("no app was recognised")

// Open finds the one app in dir that one of the recipes knows. An entry that is given is taken as it is.
func Open(dir string, recipes []*Recipe, entry string) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if _, err := os.ReadDir(dir); err != nil {
		return nil, fmt.Errorf("%w; give the project's directory", err)
	}
	found, err := appsIn(dir, recipes, entry)
	if entry != "" {
		found = withEntry(found, dir, recipes, entry)
	}
	switch {
	case err != nil:
		return nil, err
	case len(found) == 0:
		return nil, noApp(dir, recipes)
	case len(found) > 1:
		var choices []string
		for _, p := range found {
			choices = append(choices, fmt.Sprintf("\n  --recipe %s --entry %s", p.Name, quote(p.Entry)))
		}
		return nil, fmt.Errorf("%s holds several apps. Choose one, with these flags or the keys of the same names:%s", dir, strings.Join(choices, ""))
	case !plainEntry.MatchString(found[0].Entry):
		return nil, fmt.Errorf("%.80q cannot stand in a command; give --entry a plain path or name", found[0].Entry)
	}
	return found[0], nil
}

var plainEntry = regexp.MustCompile(`^[\pL\pN_./][\pL\pN_./:()@+ "'=,-]*$`)

// withEntry prefers a recipe that has found the entry itself, and then one that has found any.
func withEntry(found []*Project, dir string, recipes []*Recipe, entry string) []*Project {
	if same := slices.DeleteFunc(slices.Clone(found), func(p *Project) bool { return p.Entry != entry }); len(same) > 0 {
		return same
	}
	if len(recipes) == 1 {
		found = []*Project{{Recipe: recipes[0], Dir: dir, texts: map[string]string{}}}
	}
	for _, p := range found {
		p.Entry = entry
	}
	return slices.CompactFunc(found, func(a, b *Project) bool { return a.Recipe == b.Recipe })
}

// appsIn counts a last resort only if it has found the entry that is given, or else if nothing else is found.
func appsIn(dir string, recipes []*Recipe, entry string) (found []*Project, _ error) {
	texts := map[string]string{}
	for _, r := range recipes {
		p := Project{Recipe: r, Dir: dir, texts: texts}
		entries, err := p.entries()
		if err != nil {
			return nil, fmt.Errorf("the recipe %s: %w", r.Name, err)
		}
		for _, p.Entry = range entries {
			found = append(found, new(p))
		}
	}
	// A recipe that is like another, and finds the same app, knows it better.
	all := slices.Clone(found)
	return slices.DeleteFunc(found, func(p *Project) bool {
		if p.LastResort && entry != "" {
			return p.Entry != entry
		}
		return slices.ContainsFunc(all, func(other *Project) bool {
			return other.Name != p.Name && other.Like == p.Name && other.Entry == p.Entry || p.LastResort && !other.LastResort
		})
	}), nil
}

func (p *Project) entries() (entries []string, _ error) {
	if slices.ContainsFunc(p.Marks, func(mark Clue) bool { return len(p.find(mark)) == 0 }) {
		return nil, nil
	}
	for _, clue := range p.Entries {
		for _, h := range p.find(clue) {
			entry, err := p.render(clue.Entry, map[string]string{"file": h.file, "match": h.match}, Machine{})
			if err != nil {
				return nil, err
			}
			if !slices.Contains(entries, entry) {
				entries = append(entries, entry)
			}
		}
		if len(entries) > 0 {
			break
		}
	}
	return entries, nil
}

func noApp(dir string, recipes []*Recipe) error {
	var below, sought []string
	subdirs, _ := os.ReadDir(dir) // Open has read it
	for _, sub := range subdirs[:min(len(subdirs), mostBelow)] {
		if !sub.IsDir() || notSource.MatchString(sub.Name()+"/") {
			continue
		}
		found, _ := appsIn(filepath.Join(dir, sub.Name()), recipes, "")
		if len(found) > 0 {
			below = append(below, fmt.Sprintf("%s (%s)", sub.Name(), found[0].Title))
		}
	}
	for _, r := range recipes {
		var marks, entries []string
		for _, clue := range r.Marks {
			marks = append(marks, clue.Files[0]+" and ")
		}
		for _, clue := range r.Entries {
			if !slices.Contains(entries, clue.Files[0]) {
				entries = append(entries, clue.Files[0])
			}
		}
		sought = append(sought, fmt.Sprintf("\n  %-8s %sthe app in %s, or the like", r.Name, strings.Join(marks, ""), strings.Join(entries, " or ")))
	}
	next := "Name the app with --recipe and --entry, or give its command to tune with --app"
	if len(below) > 0 {
		next = "Name the app with --recipe and --entry, or give the directory of one of those below it: " + strings.Join(below, ", ")
	}
	return fmt.Errorf("%w in %s. Looked for:%s\n%s", ErrNoApp, dir, strings.Join(sought, ""), next)
}

// hit is a file that a clue has found, with the first group of its pattern.
type hit struct{ file, match string }

func (p *Project) find(clue Clue) (hits []hit) {
	for _, file := range p.glob(clue.Files) {
		switch {
		case clue.Unless.Regexp != nil && clue.Unless.MatchString(p.text(file, clue.Inside)):
		case clue.Matching.Regexp == nil:
			hits = append(hits, hit{file: file})
		default:
			for _, groups := range clue.Matching.FindAllStringSubmatch(p.text(file, clue.Inside), mostFiles) {
				hits = append(hits, hit{file, groups[min(1, len(groups)-1)]})
			}
		}
	}
	return hits
}

// glob has regular files only, since reading a pipe would never end.
func (p *Project) glob(patterns []string) (files []string) {
	for _, pattern := range patterns {
		found, _ := fs.Glob(os.DirFS(p.Dir), pattern) // a bad pattern finds nothing
		found = slices.DeleteFunc(found, func(file string) bool { return file != pattern && notSource.MatchString(file) })
		for _, file := range found[:min(len(found), mostFiles)] {
			if info, err := os.Stat(filepath.Join(p.Dir, file)); err == nil && info.Mode().IsRegular() && !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	return files
}

// text is empty for a file that cannot be read, which is then no clue.
func (p *Project) text(file, inside string) string {
	key := path.Join(file, inside)
	if _, known := p.texts[key]; !known {
		data, _ := read(filepath.Join(p.Dir, file), inside)
		p.texts[key] = input.Text(data)
	}
	return p.texts[key]
}

func read(file, inside string) ([]byte, error) {
	if inside == "" {
		return input.ReadFile(file, largestSource)
	}
	archive, err := zip.OpenReader(file)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	member, err := archive.Open(inside)
	if err != nil {
		return nil, err
	}
	defer member.Close()
	return input.Read(member, inside, largestSource)
}

// DebugFiles are those that turn a debug mode on.
func (p *Project) DebugFiles() (files []string) {
	for _, clue := range p.Debug {
		for _, h := range p.find(clue) {
			files = append(files, h.file)
		}
	}
	return files
}

// interpreter is that of the project's virtual environment, or of the active one, or else the system's.
func (p *Project) interpreter() (python, venv string) {
	for _, venv := range []string{".venv", "venv", "env", os.Getenv("VIRTUAL_ENV")} {
		at := venv
		if !filepath.IsAbs(at) {
			at = filepath.Join(p.Dir, at)
		}
		if _, err := os.Stat(filepath.Join(at, "pyvenv.cfg")); err == nil && venv != "" {
			return venv + "/bin/python", venv
		}
	}
	return "python3", ""
}
