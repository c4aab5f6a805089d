package cli

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

// appFlags name the user's own apps.
type appFlags struct {
	// given has --app, --image and --url in the order typed, which --name follows.
	given         []study.App
	names, speaks []string
	ready, build  string
	startTimeout  secondsValue
	port          int
}

func (f *appFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Func("app", "start an app with this shell `CMD`; {port} {addr} {socket} {listen} are filled in, PORT and LISTEN are set (repeatable)",
		func(command string) error { return f.append(study.App{Command: command}) })
	flags.Func("image", "run an app as a container of this image, `REF`, with any arguments after it; PORT and LISTEN are set (repeatable)",
		func(words string) error {
			image, arguments, _ := strings.Cut(strings.TrimSpace(words), " ")
			return cmp.Or(study.CheckImage(image), f.append(study.App{Image: image, Command: strings.TrimSpace(arguments)}))
		})
	flags.IntVar(&f.port, "port", 0, "the `PORT` on which an image listens, if it does not read PORT (default: the one that it exposes, or else 8080)")
	flags.Func("url", "a server that already runs at `URL`; with --via, proxies go in front of it (repeatable)",
		func(address string) error { return f.append(study.App{URL: address}) })
	flags.StringVar(&f.build, "build", "", "run this shell `CMD` for each app, once, before it first starts")
	flags.StringArrayVar(&f.names, "name", nil, "the apps' `NAME`s, in order (repeatable)")
	flags.StringSliceVar(&f.speaks, "speaks", nil, "the links that the apps can listen on, a `LIST` of "+strings.Join(study.Links(), ", ")+" (default http)")
	flags.StringVar(&f.ready, "ready", "", "wait until this `PATH` answers with a status below 400")
	flags.Var(&f.startTimeout, "start-timeout", "give up on an app that is not ready after this long (default 2m)")
}

func (f *appFlags) append(app study.App) error {
	if strings.TrimSpace(app.Command+app.Image+app.URL) == "" {
		return fmt.Errorf("it is empty; give --app './myapp -port {port}', --image shop:1.2 or --url http://127.0.0.1:8080/")
	}
	f.given = append(f.given, app)
	return nil
}

func (f *appFlags) override(app *study.App) {
	if app.URL == "" {
		app.Build = cmp.Or(f.build, app.Build)
	}
	if app.Image != "" {
		app.Port = cmp.Or(f.port, app.Port)
	}
	app.Ready = cmp.Or(rooted(f.ready), app.Ready)
	app.StartTimeout = cmp.Or(time.Duration(f.startTimeout), app.StartTimeout)
}

// named lists the apps with their names and links.
func (f *appFlags) named() ([]study.App, error) {
	switch {
	case len(f.given) == 0 && len(f.names)+len(f.speaks) > 0:
		return nil, errors.New("--name and --speaks describe the apps given by --app or --url; add one of those")
	case len(f.names) > len(f.given):
		return nil, fmt.Errorf("--name is given %d times, for %d apps; give at most one for each --app or --url", len(f.names), len(f.given))
	}
	speaks, err := parseEach("--speaks", f.speaks, study.ParseLink)
	for i, name := range f.appNames() {
		f.given[i].Name = name
		if f.given[i].URL == "" {
			f.given[i].Speaks = speaks
		}
	}
	return f.given, err
}

// appNames has the user's names, and for the other apps guesses that differ.
func (f *appFlags) appNames() []string {
	guesses := slices.Clone(f.names)
	for _, app := range f.given[len(f.names):] {
		guesses = append(guesses, f.guessName(app))
	}
	names := slices.Clone(guesses)
	for i := len(f.names); i < len(names); i++ {
		if slices.Contains(guesses[:i], guesses[i]) || slices.Contains(guesses[i+1:], guesses[i]) {
			names[i] = fmt.Sprintf("%s-%d", guesses[i], i+1)
		}
	}
	return names
}

var (
	// launcher matches the words of a command that say how the app is run, not which it is.
	launcher = regexp.MustCompile(`^(exec|env|sh|bash|go|run|docker|npx|uv|node|deno|bun|ruby|php|perl|java|dotnet|python[\d.]*|\{servebench\}|servebench|app)$`)
	plain    = regexp.MustCompile(`^[A-Za-z][\w.-]*$`)
)

// guessName tells two tags of one image apart by those.
func (f *appFlags) guessName(app study.App) string {
	name, tagged := study.NameOfImage(app.Image)
	sibling := func(other study.App) bool {
		theirs, _ := study.NameOfImage(other.Image)
		return theirs == name && other.Image != app.Image
	}
	switch {
	case app.Image == "":
		return guessName(app)
	case slices.ContainsFunc(f.given, sibling):
		return tagged[:min(len(tagged), longestGuess)]
	}
	return name[:min(len(name), longestGuess)]
}

const longestGuess = 40

func guessName(app study.App) string {
	if app.URL != "" {
		e, _ := endpoint.Parse(app.URL) // the study refuses a bad one
		return cmp.Or(e.Host, path.Base(e.Addr))
	}
	command := app.Command
	if i := strings.LastIndex(command, "&&"); i >= 0 {
		command = command[i+2:]
	}
	for word := range strings.FieldsSeq(command) {
		if word == "-c" || word == "-e" {
			break
		}
		name := path.Base(strings.Trim(word, `'"`))
		if !strings.Contains(word, "=") && !launcher.MatchString(name) && plain.MatchString(name) && len(name) <= longestGuess {
			if ext := path.Ext(name); slices.Contains([]string{".py", ".js", ".mjs", ".ts", ".rb", ".go", ".php", ".pl", ".sh", ".jar", ".dll"}, ext) {
				name = strings.TrimSuffix(name, ext)
			}
			return name
		}
	}
	return "app"
}
