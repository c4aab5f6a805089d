package tools

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

// aptConfig drops the system's hooks, which would act outside the cache.
const aptConfig = `#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
#clear APT::Install::Pre-Invoke;
#clear APT::Install::Post-Invoke-Success;
#clear AptCli::Hooks;
#clear Acquire::IndexTargets::deb::DEP-11;
Debug::NoLocking "true";
Acquire::Languages "none";
Acquire::Retries "2";
APT::Install-Recommends "false";
APT::Keep-Downloaded-Packages "true";
Dir::Cache::pkgcache "pkgcache.bin";
Dir::Cache::srcpkgcache "srcpkgcache.bin";
`

// libraryDir, under a bundle's root, has a link to each of its shared libraries.
const libraryDir = "libraries"

// fetchApt downloads packages with the dependencies that the system lacks, and
// unpacks them. None of their install scripts runs, so no service appears.
func fetchApt(ctx context.Context, manager string, b *bundle, root string) error {
	archives := root + ".debs"
	if err := errors.Join(os.RemoveAll(archives), os.MkdirAll(filepath.Join(archives, "partial"), 0o755)); err != nil {
		return unwritable(err)
	}
	defer os.RemoveAll(archives)
	if err := aptDownload(ctx, manager, b, archives); err != nil {
		return err
	}
	debs, err := os.ReadDir(archives)
	if err != nil {
		return err
	}
	for _, deb := range debs {
		if strings.HasSuffix(deb.Name(), ".deb") {
			if _, err := Run(ctx, archives, nil, "dpkg-deb", "-x", deb.Name(), root); err != nil {
				return err
			}
		}
	}
	return errors.Join(rebaseLinks(root), linkLibraries(root))
}

func aptDownload(ctx context.Context, manager string, b *bundle, archives string) error {
	unlock, err := Lock(ctx, "apt")
	if err != nil {
		return err
	}
	defer unlock()
	state := filepath.Join(filepath.Dir(archives), ".apt")
	config, stamp := filepath.Join(state, "apt.conf"), filepath.Join(state, "updated")
	if err := errors.Join(os.MkdirAll(filepath.Join(state, "lists", "partial"), 0o755),
		os.WriteFile(config, []byte(aptConfig), 0o644)); err != nil {
		return unwritable(err)
	}
	apt := func(args ...string) error {
		argv := []string{manager, "-qq", "-c", config, "-o", "Dir::State::Lists=" + filepath.Join(state, "lists"),
			"-o", "Dir::Cache=" + state, "-o", "Dir::Cache::Archives=" + archives, "-o", "Dir::Log=" + state}
		_, err := Run(ctx, state, []string{"LC_ALL=C"}, append(argv, args...)...)
		return err
	}

	// One unreachable repository fails the update, yet the others may have all we need.
	var updateErr error
	if info, err := os.Stat(stamp); err != nil || time.Since(info.ModTime()) > time.Hour {
		updateErr = apt("update")
		if err := os.WriteFile(stamp, nil, 0o644); err != nil {
			return unwritable(err)
		}
	}
	args := []string{"install", "--download-only", "--reinstall", "--yes"}
	if b.SelfContained {
		args = append(args, "-o", "Dir::State::status="+stamp) // an empty file: nothing is installed
	}
	if err := apt(append(args, b.Apt...)...); err != nil {
		os.Remove(stamp)
		return errors.Join(updateErr, err)
	}
	return nil
}

// rebaseLinks points absolute links at the unpacked file, where there is one.
func rebaseLinks(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.Type() != fs.ModeSymlink {
			return err
		}
		target, err := os.Readlink(path)
		if err != nil || !filepath.IsAbs(target) {
			return err
		}
		if _, absent := os.Lstat(filepath.Join(root, target)); absent == nil {
			return errors.Join(os.Remove(path), os.Symlink(filepath.Join(root, target), path))
		}
		return nil
	})
}

// glibc matches the libraries that work only with the system's own loader.
var glibc = regexp.MustCompile(`^(ld-.*|lib(c|m|mvec|dl|rt|pthread|resolv|util|anl|nss_\w+))\.so`)

func linkLibraries(root string) error {
	dir := filepath.Join(root, libraryDir)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return unwritable(err)
	}
	for _, pattern := range []string{"usr/lib/*-linux-*/*.so*", "lib/*-linux-*/*.so*", "usr/lib/*.so*", "usr/lib/*-linux-*/pulseaudio/*.so"} {
		libraries, err := fs.Glob(os.DirFS(root), pattern)
		if err != nil {
			return err
		}
		for _, library := range libraries {
			name := filepath.Base(library)
			if glibc.MatchString(name) {
				continue
			}
			if err := os.Symlink(filepath.Join("..", library), filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("linking %s: %w", name, err)
			}
		}
	}
	return nil
}
