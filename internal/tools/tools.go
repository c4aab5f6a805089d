// Package tools finds the programs that servebench drives, and fetches missing
// ones into the user's cache. It imports no other package of this module.
package tools

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// MissingError says that a program is not installed, and how to get it.
type MissingError struct{ Name string }

func (e *MissingError) Error() string {
	return fmt.Sprintf("%s is not installed; run 'servebench setup %s'", e.Name, e.Name)
}

// CacheDir is where fetched programs and built apps are kept.
func CacheDir() (string, error) {
	if dir := os.Getenv("SERVEBENCH_CACHE"); dir != "" {
		return dir, nil
	}
	dir, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("no cache directory: %w; set SERVEBENCH_CACHE", err)
	}
	return filepath.Join(dir, "servebench"), nil
}

// Find returns the path of a program, from PATH or else from the cache.
// The error is a *MissingError.
func Find(name string) (string, error) {
	if path, err := exec.LookPath(name); err == nil {
		return filepath.Abs(path)
	}
	if dir, err := CacheDir(); err == nil {
		if path, err := exec.LookPath(filepath.Join(dir, "bin", name)); err == nil {
			return path, nil
		}
	}
	return "", &MissingError{name}
}
