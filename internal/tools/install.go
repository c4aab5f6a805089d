package tools

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Install fetches a tool into the cache, unless Find already finds it. It needs
// no root, and neither installs nor starts a service. It tells progress what it
// is doing. Several processes may call it at once.
func Install(ctx context.Context, name string, progress io.Writer) error {
	if _, err := Find(name); err == nil {
		return nil
	}
	t := lookup(name)
	if t.Bundle == nil {
		return fmt.Errorf("%s is not a tool that servebench can fetch", name)
	}
	unlock, err := Lock(ctx, "bundle-"+t.Bundle.Name)
	if err != nil {
		return err
	}
	defer unlock()
	if _, err := Find(name); err == nil {
		return nil
	}

	var failures []error
	var absent []string
	for _, s := range sourcesOf(t.Bundle) {
		manager, ok := s.manager()
		if !ok {
			absent = append(absent, s.needs)
			continue
		}
		fmt.Fprintf(progress, "fetching %s with %s\n", t.Bundle.Name, filepath.Base(manager))
		err := installFrom(ctx, s, manager, t.Bundle)
		if err == nil && t.Bundle.Newest && s.unpacked {
			fmt.Fprintf(progress, "note: %s is only the distribution's version; a newer one needs micromamba, conda or brew\n", name)
		}
		if err == nil || ctx.Err() != nil {
			return err
		}
		failures = append(failures, err)
	}
	advice := "install it yourself and put it on PATH"
	if len(absent) > 0 {
		advice += ", or run this again where there is " + strings.Join(absent, " or ")
	}
	return errors.Join(append([]error{fmt.Errorf("cannot fetch %s; %s", name, advice)}, failures...)...)
}

// installFrom fetches a bundle and publishes a launcher for each of its tools.
// A launcher appears last and whole, so an interrupted fetch looks like none.
func installFrom(ctx context.Context, s source, manager string, b *bundle) error {
	cache, err := CacheDir()
	if err != nil {
		return err
	}
	root, bin := filepath.Join(cache, "pkg", b.Name), filepath.Join(cache, "bin")
	if err := errors.Join(os.RemoveAll(root), os.MkdirAll(filepath.Dir(root), 0o755), os.MkdirAll(bin, 0o755)); err != nil {
		return unwritable(err)
	}
	if err := s.fetch(ctx, manager, b, root); err != nil {
		return err
	}
	for _, t := range catalog {
		if t.Bundle != b {
			continue
		}
		script, err := launcherFor(t, root, s.unpacked)
		if err != nil {
			return err
		}
		if err := publish(ctx, t, script, bin); err != nil {
			return err
		}
	}
	return nil
}

// launcherFor returns a script that ends by replacing itself with the program,
// so that the process we start is the one we measure.
func launcherFor(t tool, root string, unpacked bool) (string, error) {
	program, err := programIn(root, t)
	if err != nil {
		return "", err
	}
	script := fmt.Sprintf("#!/bin/sh\n# Written by 'servebench setup'.\nroot=%s\nprogram=%s\n", quote(root), quote(program))
	if unpacked {
		script += `export LD_LIBRARY_PATH="$root/` + libraryDir + `${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"` + "\n"
	} else {
		// A script such as npm finds its interpreter on PATH.
		script += `export PATH="${PATH:+$PATH:}$root/bin"` + "\n"
	}
	if unpacked && t.Launcher != "" {
		return script + t.Launcher, nil
	}
	return script + `exec "$program" "$@"` + "\n", nil
}

func programIn(root string, t tool) (string, error) {
	pattern := cmp.Or(t.File, t.Name)
	// Where there are two, the one in bin is a script that assumes a system-wide install.
	for _, dir := range []string{cmp.Or(t.Dir, "usr/sbin"), "sbin", "usr/bin", "bin"} {
		files, _ := fs.Glob(os.DirFS(root), dir+"/"+pattern)
		for _, file := range files {
			if path, err := exec.LookPath(filepath.Join(root, file)); err == nil {
				return path, nil
			}
		}
	}
	return "", fmt.Errorf("the fetched package has no program %s", pattern)
}

// publish puts a launcher in bin once it has been seen to start its program.
func publish(ctx context.Context, t tool, script, bin string) error {
	draft := filepath.Join(bin, "."+t.Name)
	if err := os.WriteFile(draft, []byte(script), 0o755); err != nil {
		return unwritable(err)
	}
	defer os.Remove(draft)
	out, err := askVersion(ctx, draft, t)
	var exit *exec.ExitError
	// The shell and the loader use 126 and 127 for a program that cannot start.
	if err != nil && (!errors.As(err, &exit) || slices.Contains([]int{-1, 126, 127}, exit.ExitCode())) {
		return fmt.Errorf("the fetched %s does not start: %w\n%s", t.Name, err, lastLines(out))
	}
	return os.Rename(draft, filepath.Join(bin, t.Name))
}

func quote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
