package apps

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/servebench/servebench/internal/tools"
)

// A go.mod would cut its directory off from go:embed, so each is stored as go.mod.txt.
//
//go:embed all:_standalone
var standalone embed.FS

// CPP is the name of the C++ server.
const CPP = "cpp"

// Frameworks lists the Go apps that are built from source. Each answers GET /
// with an empty body and the same headers.
func Frameworks() []string {
	mods, _ := fs.Glob(standalone, "_standalone/*/go.mod.txt")
	var names []string
	for _, mod := range mods {
		names = append(names, path.Base(path.Dir(mod)))
	}
	return names
}

// A recipe is everything that decides a binary, apart from the compiler's version.
type recipe struct {
	files    map[string][]byte
	compiler string
	args     []string
	env      []string
}

func recipeFor(name string) (recipe, error) {
	r := recipe{files: map[string][]byte{}}
	paths, _ := fs.Glob(standalone, "_standalone/"+name+"/*")
	switch {
	case name == CPP:
		r.compiler, r.args = "g++", []string{"-std=c++20", "-O2", "-pthread", "-o", "app", "main.cpp"}
	case slices.Contains(Frameworks(), name):
		paths = append(paths, "_standalone/listen.go")
		r.compiler, r.args = "go", []string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", "app", "."}
		r.env = []string{"GOWORK=off", "GOFLAGS=", "GOOS=", "GOARCH=", "CGO_ENABLED=0"}
	default:
		return r, fmt.Errorf("%q is not an app that is built from source", name)
	}
	for _, p := range paths {
		text, err := standalone.ReadFile(p)
		if err != nil {
			return r, err
		}
		r.files[strings.TrimSuffix(path.Base(p), ".txt")] = text
	}
	return r, nil
}

func (r recipe) key() string {
	hash := sha256.New()
	fmt.Fprintln(hash, runtime.GOOS, runtime.GOARCH, runtime.Version(), r.args, r.env)
	for _, name := range slices.Sorted(maps.Keys(r.files)) {
		fmt.Fprintf(hash, "%s %d\n%s", name, len(r.files[name]), r.files[name])
	}
	return fmt.Sprintf("%x", hash.Sum(nil)[:8])
}

// build compiles in dir, and leaves the binary there as app.
func (r recipe) build(ctx context.Context, dir string) error {
	compiler, err := tools.Find(r.compiler)
	if err != nil {
		return err
	}
	for name, text := range r.files {
		if err := os.WriteFile(filepath.Join(dir, name), text, 0o644); err != nil {
			return err
		}
	}
	_, err = tools.Run(ctx, dir, r.env, append([]string{compiler}, r.args...)...)
	return err
}

// Build returns the binary of a framework app or of the C++ server. It builds
// one if the cache has none from this source, and then tells progress.
func Build(ctx context.Context, name string, progress io.Writer) (string, error) {
	r, err := recipeFor(name)
	if err != nil {
		return "", err
	}
	cache, err := tools.CacheDir()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(cache, "apps", r.key(), name)
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}
	unlock, err := tools.Lock(ctx, "app-"+name)
	if err != nil {
		return "", err
	}
	defer unlock()
	if _, err := os.Stat(binary); err == nil {
		return binary, nil
	}

	fmt.Fprintf(progress, "building %s\n", name)
	dir := binary + ".build"
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if err := r.build(ctx, dir); err != nil {
		return "", fmt.Errorf("building %s: %w", name, err)
	}
	return binary, os.Rename(filepath.Join(dir, "app"), binary)
}

// Exec replaces this process with a program, so that what is measured is the
// program alone. It returns only on failure.
func Exec(program string, args ...string) error {
	err := syscall.Exec(program, append([]string{program}, args...), os.Environ())
	return fmt.Errorf("starting %s: %w", program, err)
}
