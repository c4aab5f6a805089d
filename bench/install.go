package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/servebench/servebench/internal/tools"
)

// A recipe builds and starts the app in a folder of bench/apps.
type recipe struct {
	name string
	// build runs in a copy of the folder, and {dir} in start is that copy. Both are shell commands.
	build, start string
}

// install builds the app in the user's cache, once for each version of its
// sources, and returns the command that starts it.
func (a recipe) install(ctx context.Context) (string, error) {
	sources := os.DirFS(filepath.Join("bench", "apps", a.name))
	version, err := digest(sources, a.build)
	if err != nil {
		return "", fmt.Errorf("reading %s (run bench from the top of the checkout): %w", a.name, err)
	}
	cache, err := tools.CacheDir()
	if err != nil {
		return "", err
	}
	unlock, err := tools.Lock(ctx, "bench-"+a.name)
	if err != nil {
		return "", err
	}
	defer unlock()

	dir := filepath.Join(cache, "bench", a.name+"-"+version)
	command := strings.ReplaceAll(a.start, "{dir}", shellQuote(dir))
	marker := filepath.Join(dir, "installed")
	if _, err := os.Stat(marker); err == nil {
		return command, nil
	}
	fmt.Printf("building %s in %s\n", a.name, dir)
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := os.CopyFS(dir, sources); err != nil {
		return "", err
	}
	if _, err := tools.Run(ctx, dir, nil, "sh", "-c", a.build); err != nil {
		return "", fmt.Errorf("building %s: %w", a.name, err)
	}
	return command, os.WriteFile(marker, nil, 0o644)
}

func digest(sources fs.FS, build string) (string, error) {
	hash := sha256.New()
	fmt.Fprintf(hash, "%q", build)
	err := fs.WalkDir(sources, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(sources, path)
		fmt.Fprintf(hash, "%q%q", path, content)
		return err
	})
	return fmt.Sprintf("%x", hash.Sum(nil)[:4]), err
}
