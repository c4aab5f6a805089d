package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/gitcopy"
	"github.com/servebench/servebench/internal/study"
)

var (
	// runner matches programs that take the app's code from the directory that they run in.
	runner = regexp.MustCompile(`^(go|cargo|make|just|npm|npx|yarn|pnpm|node|deno|bun|python[\d.]*|uv|poetry|pipenv|gunicorn|uvicorn|hypercorn|` +
		`granian|daphne|flask|fastapi|uwsgi|waitress-serve|ruby|bundle|rails|puma|rackup|php|mix|dotnet|mvn|gradle|sbt)$`)
	// dependency matches installed packages, which both sides may share.
	dependency = regexp.MustCompile(`/(\.?venv|node_modules)/`)
	// beforeProgram matches what a command may have in front of its program.
	beforeProgram = regexp.MustCompile(`^\s*((exec|env|\w+=\S*)\s+)*`)
	shellWord     = regexp.MustCompile(`[^\s"'=:;&|()<>]+`)
	homeWord      = regexp.MustCompile(`(^|[\s=:])~/`)
)

// checkRunsCopy looks for a command that would start the same program in the copy
// as in the working tree, which makes a gate that cannot fail. It refuses where
// that is sure, and returns the command's program where it cannot tell.
func checkRunsCopy(ctx context.Context, repo gitcopy.Repo, app study.App) (doubtful string, err error) {
	command, build := expanded(app, app.Command), expanded(app, app.Build)
	texts := []string{command, build}
	for _, name := range slices.Sorted(maps.Keys(app.Env)) {
		texts = append(texts, app.Env[name])
	}
	// A space in the repository's own path must not split a word.
	const root = "/\x00"
	whole := strings.ReplaceAll(strings.Join(texts, "\n"), repo.Root, root)
	for _, word := range shellWord.FindAllString(whole, -1) {
		word = strings.ReplaceAll(word, root, repo.Root)
		if path, inside := inTree(repo, word); inside && repo.Has(ctx, app.Commit, path) {
			return "", fmt.Errorf("it names the working tree by the absolute path %s, which both sides would use; give a relative path", word)
		}
	}

	words := shellWord.FindAllString(beforeProgram.ReplaceAllString(command, ""), -1)
	if len(words) == 0 || app.Image != "" { // an image is what each side's build makes
		return "", nil
	}
	program := words[0]
	inCommit := func(word string) bool {
		return filepath.IsLocal(filepath.Join(repo.Subdir, word)) && !filepath.IsAbs(word) && repo.Has(ctx, app.Commit, filepath.Join(repo.Subdir, word))
	}
	_, inside := inTree(repo, program)
	switch relative := strings.Contains(program, "/") && !filepath.IsAbs(program); {
	case strings.Contains(program, "{dir}"):
		return "", nil
	case relative && app.Build == "" && !inCommit(program):
		return "", fmt.Errorf("%s is not in that commit, and nothing builds it; give the command that does with --build", program)
	case relative, runner.MatchString(filepath.Base(program)), filepath.IsAbs(program) && dependency.MatchString(program):
		return "", nil
	case inside, filepath.IsAbs(program) && slices.Contains(shellWord.FindAllString(build, -1), program):
		return "", fmt.Errorf("both sides would start the one program %s; build and start it by a relative path, as in --build 'go build -o app .' --app ./app", program)
	case program == "{servebench}":
		return "", fmt.Errorf("both sides would start this servebench, which git does not change; give your own app with --app")
	case slices.ContainsFunc(words[1:], func(word string) bool {
		return strings.HasPrefix(word, "./") || strings.Contains(word, "{dir}") || inCommit(word) || strings.HasSuffix(word, ".jar") && !filepath.IsAbs(word)
	}):
		return "", nil
	}
	return program, nil
}

// expanded fills in variables as sh will, but for the working directory, which differs between the sides.
func expanded(app study.App, text string) string {
	return os.Expand(homeWord.ReplaceAllString(text, "$1$$HOME/"), func(name string) string {
		switch value, own := app.Env[name]; {
		case name == "PWD":
			return "."
		case name == "SERVEBENCH_DIR":
			return "{dir}"
		case own:
			return value
		}
		return os.Getenv(name)
	})
}

// inTree says where an absolute path lies in the working tree.
func inTree(repo gitcopy.Repo, path string) (relative string, inside bool) {
	if !filepath.IsAbs(path) {
		return "", false
	}
	if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(dir, filepath.Base(path))
	}
	relative, err := filepath.Rel(repo.Root, path)
	return relative, err == nil && filepath.IsLocal(relative)
}
