// Package gitcopy checks a commit out beside the user's git repository, which it only
// reads.
package gitcopy

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Repo is a working tree, seen from one of its directories.
type Repo struct {
	// Root is the top of the working tree, and Subdir the way from there to the directory.
	Root, Subdir string
}

// Open finds the repository that holds dir. An empty dir is the current one.
func Open(ctx context.Context, dir string) (Repo, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return Repo{}, err
	}
	out, err := git(ctx, dir, "rev-parse", "--show-toplevel", "--show-prefix")
	if errors.Is(err, exec.ErrNotFound) {
		return Repo{}, errors.New("git is not installed; install it, or race two builds with --app OLD --app NEW")
	}
	if err != nil {
		return Repo{}, fmt.Errorf("%s is not in a git working tree (%w); run the app from its repository, or race two builds with --app OLD --app NEW", dir, err)
	}
	root, subdir, _ := strings.Cut(out, "\n")
	return Repo{root, filepath.Clean(subdir)}, nil
}

// Resolve returns the commit that ref names, if all of it is here to be copied.
func (r Repo) Resolve(ctx context.Context, ref string) (string, error) {
	commit, err := git(ctx, r.Root, "rev-parse", "--verify", "--quiet", "--end-of-options", ref+"^{commit}")
	if err != nil {
		if shallow, _ := git(ctx, r.Root, "rev-parse", "--is-shallow-repository"); shallow == "true" {
			return "", fmt.Errorf("%q is not a commit of %s, which is a shallow clone; fetch it, as with 'git fetch --unshallow', or raise fetch-depth in CI", ref, r.Root)
		}
		return "", fmt.Errorf("%q is not a commit of %s; name a branch, tag or commit, such as origin/main or HEAD^, and 'git fetch' it if it is remote", ref, r.Root)
	}
	if !r.Has(ctx, commit, r.Subdir) {
		return "", fmt.Errorf("the app's directory %s does not exist in %s; choose a commit that has it", r.Subdir, ref)
	}
	return commit, r.checkWhole(ctx, commit)
}

// checkWhole finds the files that a partial clone, or a submodule, has not fetched.
func (r Repo) checkWhole(ctx context.Context, commit string) error {
	objects, err := git(ctx, r.Root, "rev-list", "--objects", "--no-walk", "--missing=print", commit)
	if err != nil || strings.Contains(objects, "\n?") {
		return fmt.Errorf("%s lacks all or part of commit %.12s; run 'git fetch' there, or in a partial clone check that commit out once", r.Root, commit)
	}
	return r.eachSubmodule(ctx, commit, func(sub Repo, _, commit string) error { return sub.checkWhole(ctx, commit) })
}

// eachSubmodule visits the submodules of a commit. It passes over one that is
// empty in the working tree, since the app does without it there.
func (r Repo) eachSubmodule(ctx context.Context, commit string, visit func(sub Repo, path, commit string) error) error {
	listing, err := git(ctx, r.Root, "ls-tree", "-r", "-z", commit)
	if err != nil {
		return err
	}
	for entry := range strings.SplitSeq(listing, "\x00") {
		entry, isSubmodule := strings.CutPrefix(entry, "160000 commit ")
		if !isSubmodule {
			continue
		}
		pinned, path, _ := strings.Cut(entry, "\t")
		sub := Repo{Root: filepath.Join(r.Root, path)}
		if files, err := os.ReadDir(sub.Root); err == nil && len(files) == 0 {
			continue
		}
		if _, err := os.Stat(filepath.Join(sub.Root, ".git")); err != nil {
			return fmt.Errorf("commit %.12s has the submodule %s, which the working tree lacks; clone it there, or race two builds with --app OLD --app NEW", commit, path)
		}
		if err := visit(sub, path, pinned); err != nil {
			return fmt.Errorf("the submodule %s: %w", path, err)
		}
	}
	return nil
}

// Has says whether a commit has a file or directory, whose path starts from Root.
func (r Repo) Has(ctx context.Context, commit, path string) bool {
	entry, _ := git(ctx, r.Root, "--literal-pathspecs", "ls-tree", commit, "--", path)
	if entry != "" {
		return true
	}
	// The commit's own tree ends at a submodule or a link.
	for dir := filepath.Dir(path); dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if entry, _ := git(ctx, r.Root, "--literal-pathspecs", "ls-tree", commit, "--", dir); entry != "" {
			return !strings.HasPrefix(entry, "040000")
		}
	}
	return path == "."
}

// Unchanged says whether the working tree's tracked files are those of a commit.
func (r Repo) Unchanged(ctx context.Context, commit string) bool {
	if _, err := git(ctx, r.Root, "diff-tree", "--quiet", "-r", commit, "HEAD", "--"); err != nil {
		return false
	}
	changes, err := git(ctx, r.Root, "status", "--porcelain", "--untracked-files=no")
	return err == nil && changes == ""
}

// Copy checks a commit out in dest. The copy is a repository of its own that
// borrows the original's objects and tags, so that a build may run git describe.
// Unlike git worktree it leaves no record, and unlike git clone it can borrow from a shallow clone.
func (r Repo) Copy(ctx context.Context, commit, dest string) error {
	facts, err := git(ctx, r.Root, "rev-parse", "--show-object-format", "--git-common-dir")
	if err != nil {
		return err
	}
	objectFormat, original, _ := strings.Cut(facts, "\n")
	if !filepath.IsAbs(original) {
		original = filepath.Join(r.Root, original)
	}
	tags, err := git(ctx, r.Root, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
	if err != nil {
		return err
	}
	// A new repository's HEAD and refs are plain files only in this format.
	if _, err := git(ctx, r.Root, "-c", "init.defaultRefFormat=files", "init", "--template=", "--object-format="+objectFormat, dest); err != nil {
		return err
	}
	files := map[string]string{"objects/info/alternates": filepath.Join(original, "objects"), "HEAD": commit, "packed-refs": tags}
	if shallow, err := os.ReadFile(filepath.Join(original, "shallow")); err == nil {
		files["shallow"] = strings.TrimSpace(string(shallow))
	}
	for name, text := range files {
		if text == "" {
			continue
		}
		if err := os.WriteFile(filepath.Join(dest, ".git", name), []byte(text+"\n"), 0o600); err != nil {
			return err
		}
	}
	if _, err := git(ctx, dest, "read-tree", "HEAD"); err != nil {
		return err
	}
	if _, err := git(ctx, dest, "checkout-index", "--all", "--index"); err != nil {
		return err
	}
	return r.eachSubmodule(ctx, commit, func(sub Repo, path, commit string) error {
		return sub.Copy(ctx, commit, filepath.Join(dest, path))
	})
}

// locators are set in a git hook, and would point a command in the copy at the user's repository.
var locators = []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}

func git(ctx context.Context, dir string, args ...string) (string, error) {
	// Without the first option, git status would write to the index.
	cmd := exec.CommandContext(ctx, "git", append([]string{"--no-optional-locks", "-C", dir}, args...)...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(locators, name)
	})
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		reason, _, _ := bytes.Cut(exit.Stderr, []byte("\n"))
		err = fmt.Errorf("git: %s", cmp.Or(string(reason), exit.String()))
	}
	return strings.TrimSuffix(string(out), "\n"), err
}
