// Package tools finds the programs that servebench drives, and fetches missing
// ones into the user's cache. A proxy or a service describes its own in its folder.
package tools

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"time"
)

// MissingError says that a program is not installed, and how to get it.
type MissingError struct{ Name string }

func (e *MissingError) Error() string {
	return fmt.Sprintf("%s is not installed; run 'servebench setup %s'", e.Name, e.Name)
}

// CacheDir is where fetched programs and built apps are kept.
func CacheDir() (string, error) {
	if dir := os.Getenv("SERVEBENCH_CACHE"); dir != "" {
		return filepath.Abs(dir)
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache directory: %w; set SERVEBENCH_CACHE", err)
	}
	return filepath.Join(dir, "servebench"), nil
}

// BinDir is where each fetched program can be run by its name.
func BinDir() (string, error) {
	cache, err := CacheDir()
	if err != nil {
		return "", err
	}
	return filepath.Join(cache, "bin"), nil
}

// Unpacked is the directory of the package that a program in the cache came in, or empty for any other program.
func Unpacked(path string) string {
	bin, err := BinDir()
	t := lookup(filepath.Base(path))
	if err != nil || filepath.Dir(path) != bin || t.Bundle == nil {
		return ""
	}
	return filepath.Join(filepath.Dir(bin), "pkg", t.Bundle.Name)
}

// Find returns the path of a program, from PATH or else from the cache.
// The error is a *MissingError.
func Find(name string) (string, error) {
	for _, candidate := range append([]string{name}, lookup(name).Aliases...) {
		if path, ok := onSystem(candidate); ok {
			return path, nil
		}
	}
	if dir, err := BinDir(); err == nil {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path, nil
		}
	}
	return "", &MissingError{name}
}

// onSystem looks in PATH. Distributions put servers in sbin and leave that off
// a normal user's PATH, so a PATH with /usr/bin implies those directories too.
func onSystem(name string) (string, bool) {
	candidates := []string{name}
	if slices.Contains(filepath.SplitList(os.Getenv("PATH")), "/usr/bin") {
		for _, dir := range []string{"/usr/local/sbin", "/usr/sbin", "/sbin"} {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, candidate := range candidates {
		if path, err := exec.LookPath(candidate); err == nil {
			path, err = filepath.Abs(path)
			return path, err == nil
		}
	}
	return "", false
}

var (
	versionNumber = regexp.MustCompile(`\d+\.\d+(\.\d+)*(p\d+)?`)
	// MariaDB's programs print their own path first, and the client its protocol's number.
	beforeVersion = regexp.MustCompile(`^.* (Ver|Distrib|from) `)
)

// Version returns a program's version number, such as "1.22.1". It is empty
// when the program is missing or does not tell.
func Version(ctx context.Context, name string) string {
	path, err := Find(name)
	if err != nil || lookup(name).Versionless {
		return ""
	}
	out, _ := askVersion(ctx, path, lookup(name))
	return string(versionNumber.Find(beforeVersion.ReplaceAll(out, nil)))
}

// askVersion returns what the program prints. Its exit status tells little:
// wrk and older sshd print their version and fail.
func askVersion(ctx context.Context, path string, t tool) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, cmp.Or(t.VersionFlag, "--version"))
	cmd.WaitDelay = time.Second
	return cmd.CombinedOutput()
}
