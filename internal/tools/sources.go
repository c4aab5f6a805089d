package tools

import (
	"context"
	"os"
	"path/filepath"
	"strings"
)

// A source is a package manager that can put a bundle under a directory.
type source struct {
	needs    string   // how a message names it
	programs []string // any one of these is its client
	unpacked bool     // its programs were built to live in /usr, not where we put them
	has      func(*bundle) bool
	fetch    func(ctx context.Context, manager string, b *bundle, root string) error
}

var (
	goSource = source{needs: "Go", programs: []string{"go"}, fetch: fetchGo,
		has: func(b *bundle) bool { return b.Go != "" }}
	aptSource = source{needs: "apt-get", programs: []string{"apt-get"}, fetch: fetchApt, unpacked: true,
		has: func(b *bundle) bool { return len(b.Apt) > 0 }}
	pipSource = source{needs: "Python's pip", programs: []string{"python3"}, fetch: fetchPip,
		has: func(b *bundle) bool { return b.Pip != "" }}
	condaSource = source{needs: "conda", programs: []string{"micromamba", "mamba", "conda"}, fetch: fetchConda,
		has: func(b *bundle) bool { return b.Conda != "" }}
	brewSource = source{needs: "Homebrew", programs: []string{"brew"}, fetch: fetchBrew,
		has: func(b *bundle) bool { return b.Brew != "" }}
)

// sourcesOf lists the sources that have a bundle, best first.
func sourcesOf(b *bundle) []source {
	order := []source{goSource, aptSource, pipSource, condaSource, brewSource}
	if b.Newest {
		order = []source{condaSource, brewSource, aptSource}
	}
	var sources []source
	for _, s := range order {
		if s.has(b) {
			sources = append(sources, s)
		}
	}
	return sources
}

func (s source) manager() (path string, ok bool) {
	for _, program := range s.programs {
		if path, err := Find(program); err == nil {
			return path, true
		}
	}
	return "", false
}

func fetchGo(ctx context.Context, manager string, b *bundle, root string) error {
	env := []string{"GOBIN=" + filepath.Join(root, "bin"), "GOFLAGS=", "GOOS=", "GOARCH=", "CGO_ENABLED=0"}
	_, err := Run(ctx, filepath.Dir(root), env, manager, "install", "-ldflags=-s -w", b.Go)
	return err
}

func fetchPip(ctx context.Context, manager string, b *bundle, root string) error {
	_, err := Run(ctx, filepath.Dir(root), nil, manager, "-m", "pip", "install", "--only-binary=:all:", "--target", root, b.Pip)
	return err
}

func fetchConda(ctx context.Context, manager string, b *bundle, root string) error {
	unlock, err := Lock(ctx, "conda")
	if err != nil {
		return err
	}
	defer unlock()
	downloads := filepath.Join(filepath.Dir(root), ".conda")
	env := []string{"MAMBA_ROOT_PREFIX=" + downloads, "CONDA_PKGS_DIRS=" + filepath.Join(downloads, "pkgs")}
	create := []string{manager, "create", "--yes", "--quiet", "--prefix", root, "--override-channels", "--channel", "conda-forge"}
	_, err = Run(ctx, filepath.Dir(root), env, append(create, strings.Fields(b.Conda)...)...)
	return err
}

// fetchBrew leaves the files in Homebrew's prefix, since its programs cannot move.
func fetchBrew(ctx context.Context, manager string, b *bundle, root string) error {
	if _, err := Run(ctx, "", nil, manager, "install", "--formula", b.Brew); err != nil {
		return err
	}
	prefix, err := Run(ctx, "", nil, manager, "--prefix", b.Brew)
	if err != nil {
		return err
	}
	return os.Symlink(prefix, root)
}
