// Package recipes knows kinds of project: how to recognise one, how to start it on each server, and which settings matter.
// A recipe is data. The package reads a project's files, and starts nothing.
package recipes

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/servebench/servebench/internal/input"
)

const largestRecipe = 64 << 10

// Recipe is one kind of project. The manual describes each key.
type Recipe struct {
	Name     string `yaml:"-"`
	Title    string
	Language string
	// Like names a recipe whose keys it starts from. Servers of the same name replace that one's, and Without are dropped first.
	Like    string
	Without []string
	// A project has every one of Marks. Its entries are those of the first of Entries that finds any.
	Marks, Entries, Debug []Clue
	// LastResort says that it counts only where no other recipe finds an app.
	LastResort bool `yaml:"last_resort"`
	// Python says that its servers run in the project's interpreter.
	Python bool
	// InUseFiles may say which server the project runs on today, and with what settings.
	InUseFiles []string `yaml:"in_use_files"`
	Settings   map[string]Setting
	Servers    []Server
	Notes      []string
}

// Clue is files that match one of the patterns, and whose text matches if that is asked for.
type Clue struct {
	Files []string
	// Inside names a file in a zip archive, whose text then counts.
	Inside           string
	Matching, Unless Pattern
	Entry            string
}

// Setting is one that a server's templates read.
type Setting struct {
	Default string
	// Values are templates, the most telling first. Those that are Together are searched in every combination.
	Values   []string
	Together bool
	InUse    Pattern `yaml:"in_use"`
}

// Server is one way to run a project. Its texts are templates.
type Server struct {
	Name, Command, Build, Image string
	// Speaks and Requires are lists of words.
	Speaks, Requires string
	// Pip has its Python packages, as NAME==VERSION. They are fetched if the project lacks the first.
	Pip                []string
	Env, Files, Params map[string]string
	Ready, Reload      string
	// Unpooled has the proxy keep no connections to it, unless the via names a pool.
	Unpooled bool
	// Note is for whoever deploys it, such as how to install it.
	Note     string
	InUse    Pattern `yaml:"in_use"`
	Settings []string
	// Variables name, for some of its settings, the one of the environment that it reads where nothing else sets them.
	Variables map[string]string
}

// Pattern is a regular expression, or none.
type Pattern struct{ *regexp.Regexp }

// UnmarshalText compiles it.
func (p *Pattern) UnmarshalText(text []byte) (err error) {
	p.Regexp, err = regexp.Compile(string(text))
	return err
}

//go:embed builtin/*.yaml
var builtIn embed.FS

// UserDir holds the user's own recipes. One with a built-in's name replaces that.
func UserDir() string {
	dir, err := os.UserConfigDir()
	if err != nil {
		return ""
	}
	return filepath.Join(dir, "servebench", "recipes")
}

// Names lists the built-in recipes and the user's.
func Names() (names []string) {
	files, _ := fs.Glob(builtIn, "builtin/*.yaml")
	if dir := UserDir(); dir != "" {
		own, _ := fs.Glob(os.DirFS(dir), "*.yaml")
		files = append(files, own...)
	}
	for _, file := range files {
		names = append(names, nameOf(file))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func nameOf(file string) string { return strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)) }

// IsFile tells a recipe's path from a name.
func IsFile(nameOrFile string) bool { return strings.ContainsAny(nameOrFile, "./") }

// Load reads a recipe by its name, or from a file.
func Load(nameOrFile string) (*Recipe, error) {
	file := nameOrFile
	if !IsFile(nameOrFile) {
		file = filepath.Join(UserDir(), nameOrFile+".yaml")
	}
	data, err := input.ReadFile(file, largestRecipe)
	if !IsFile(nameOrFile) && (errors.Is(err, fs.ErrNotExist) || UserDir() == "") {
		return loadBuiltIn(nameOrFile)
	}
	if err != nil {
		return nil, err
	}
	r, err := parse(nameOf(file), data)
	if err != nil {
		return nil, fmt.Errorf("the recipe %s: %w", file, err)
	}
	return r, nil
}

func loadBuiltIn(name string) (*Recipe, error) {
	data, err := builtIn.ReadFile("builtin/" + name + ".yaml")
	if err != nil {
		return nil, fmt.Errorf("there is no recipe %.60q; choose one of %s, or give a file", name, strings.Join(Names(), ", "))
	}
	return parse(name, data)
}

// All reads every recipe that has a name.
func All() (all []*Recipe, _ error) {
	for _, name := range Names() {
		r, err := Load(name)
		if err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	return all, nil
}

func parse(name string, data []byte) (*Recipe, error) {
	own := &Recipe{}
	if err := decode(data, own); err != nil {
		return nil, err
	}
	r := own
	if own.Like != "" {
		var err error
		if r, err = loadBuiltIn(own.Like); err != nil {
			return nil, fmt.Errorf("like: %w", err)
		}
		servers := slices.DeleteFunc(r.Servers, func(s Server) bool { return slices.Contains(own.Without, s.Name) })
		r.Title, r.Servers = "", nil
		if err := decode(data, r); err != nil {
			return nil, err
		}
		r.Servers = overlaid(servers, own.Servers)
	}
	r.Name, r.Title = name, cmp.Or(r.Title, name)
	return r, r.check()
}

func decode(data []byte, into *Recipe) error {
	decoder := yaml.NewDecoder(strings.NewReader(input.Text(data)))
	decoder.KnownFields(true)
	if err := decoder.Decode(into); !errors.Is(err, io.EOF) {
		return err
	}
	return errors.New("it is empty; give it entries and servers")
}

func overlaid(servers, own []Server) []Server {
	for _, s := range own {
		if i := slices.IndexFunc(servers, func(old Server) bool { return old.Name == s.Name }); i >= 0 {
			servers[i] = s
		} else {
			servers = append(servers, s)
		}
	}
	return servers
}

var (
	plainName   = regexp.MustCompile(`^[A-Za-z][\w-]{0,39}$`)
	settingName = regexp.MustCompile(`^[A-Za-z]\w{0,39}$`)
	pinned      = regexp.MustCompile(`^\w[\w.-]*==\w[\w.]*$`)
	fileName    = regexp.MustCompile(`^\w[\w.-]*$`)
)

// taken are the names that templates, or tune, have for something else.
var taken = []string{"entry", "dir", "python", "venv", "server", "link", "pool", "buffering"}

func (r *Recipe) check() error {
	if len(r.Entries) == 0 || len(r.Servers) == 0 {
		return errors.New("it needs entries, which find the app, and servers, which start it")
	}
	for _, clue := range slices.Concat(r.Marks, r.Entries, r.Debug) {
		if len(clue.Files) == 0 {
			return errors.New("each of marks, entries and debug needs files")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Settings)) {
		if !settingName.MatchString(name) || slices.Contains(taken, name) {
			return fmt.Errorf("%.60q cannot name a setting; use a plain word other than %s", name, strings.Join(taken, ", "))
		}
	}
	for _, s := range r.Servers {
		if err := r.checkServer(s); err != nil {
			return fmt.Errorf("the server %.60q %w", s.Name, err)
		}
	}
	return nil
}

func (r *Recipe) checkServer(s Server) error {
	switch {
	case !plainName.MatchString(s.Name) || s.Command+s.Image == "":
		return errors.New("needs a plain name and a command, or an image")
	case len(s.Pip) > 0 && !r.Python:
		return errors.New("has pip, which needs python: true")
	case slices.ContainsFunc(s.Pip, func(p string) bool { return !pinned.MatchString(p) }):
		return errors.New("needs each of pip as NAME==VERSION")
	case slices.ContainsFunc(slices.Collect(maps.Keys(s.Files)), func(name string) bool { return !fileName.MatchString(name) }):
		return errors.New("needs a plain name for each of its files")
	}
	for _, name := range s.Settings {
		if _, ok := r.Settings[name]; !ok {
			return fmt.Errorf("has the setting %.60q; describe that under settings", name)
		}
	}
	return nil
}

// ServerNames are in the recipe's order. The first is the usual one.
func (r *Recipe) ServerNames() (names []string) {
	for _, s := range r.Servers {
		names = append(names, s.Name)
	}
	return names
}

// Server finds one by its name.
func (r *Recipe) Server(name string) (Server, error) {
	i := slices.Index(r.ServerNames(), name)
	if i < 0 {
		return Server{}, fmt.Errorf("the recipe %s has no server %.60q; choose one of %s", r.Name, name, strings.Join(r.ServerNames(), ", "))
	}
	return r.Servers[i], nil
}
