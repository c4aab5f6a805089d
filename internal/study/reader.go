package study

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/input"
)

// Limits on the files that a study file names, and on its text over all groups.
const (
	maxPlaceholders  = 200
	maxFilledBytes   = 64 << 20
	maxAttachedBytes = 16 << 20
	maxAllAttached   = 64 << 20
)

// reader turns nodes into values. It keeps the first error, so that the code
// which describes the format need not check one at every key.
type reader struct {
	// dir is what relative paths start from. It is empty for a suite.
	dir string
	// vars are the swept values of the group being read.
	vars     map[string]string
	secrets  []string
	files    map[string][]byte
	attached int
	// fromEnv is not nil while traffic is read, and gathers the values that package load is to fill in.
	fromEnv map[string]string
	// recordings has the latest, which a sweep would otherwise read again for each of its values.
	recordings map[string]*Traffic
	filled     int
	// key is the one whose value is being read.
	key string
	err *Error
}

// check records err, if there is one, against the value at n.
func (r *reader) check(n *node, err error) {
	if err == nil || r.err != nil {
		return
	}
	if r.key != "" {
		err = fmt.Errorf("%s: %w", r.key, err)
	}
	r.err = &Error{Line: n.line, Column: n.column, Err: err}
}

func (r *reader) failf(n *node, format string, args ...any) { r.check(n, fmt.Errorf(format, args...)) }

// placeholder matches {NAME}, ${NAME} and ${NAME:-default}, the last two with $$ to escape them.
var placeholder = regexp.MustCompile(`(\$?\$?)\{([A-Za-z_][\w.]*)(:-[^}]*)?\}`)

// text returns a scalar with the swept vars filled in, and with fromEnv the
// environment's too. One pass does both, so that a value is never read as a placeholder.
func (r *reader) text(n *node, fromEnv bool) string {
	switch {
	case n.form == nothing:
		r.failf(n, `there is no value; give one, or "" for empty text`)
	case n.form == mapping && len(n.items) == 1 && n.items[0].form == nothing:
		r.failf(n, `YAML reads braces as syntax; write "{%.60s}" in quotes`, n.keys[0].text)
	case n.form != scalar:
		r.failf(n, "one value is expected here; if this is text, put it in quotes")
	}
	if len(placeholder.FindAllStringIndex(n.text, maxPlaceholders+1)) > maxPlaceholders {
		r.failf(n, "this value has more than %d placeholders, which is the limit; move it to a file", maxPlaceholders)
	}
	if r.err != nil {
		return ""
	}
	text := r.fill(n, fromEnv)
	if r.filled += len(text); r.filled > maxFilledBytes {
		r.failf(n, "over all groups the study has more than %d MiB of text; move long values to files", maxFilledBytes>>20)
	}
	return text
}

func (r *reader) fill(n *node, fromEnv bool) string {
	return placeholder.ReplaceAllStringFunc(n.text, func(match string) string {
		parts := placeholder.FindStringSubmatch(match)
		dollars, name, fallback := parts[1], parts[2], parts[3]
		value, swept := r.vars[name]
		switch {
		case r.err != nil:
		case dollars == "" && swept && fallback == "":
			return value
		case dollars == "$$" && fromEnv:
			return match[1:]
		case dollars == "$" && fromEnv:
			return r.asText(n, match, name, r.getenv(n, name, fallback))
		}
		return match
	})
}

func (r *reader) getenv(n *node, name, fallback string) string {
	if value, swept := r.vars[name]; swept {
		return value
	}
	value := os.Getenv(name)
	// An empty one counts as missing: that is what CI gives for a secret that it does not have.
	if value == "" && fallback == "" {
		r.failf(n, "the environment variable %s is not set; set it, or write ${%[1]s:-default}", name)
	}
	if value == "" {
		return strings.TrimPrefix(fallback, ":-")
	}
	if !slices.Contains(r.secrets, value) {
		r.secrets = append(r.secrets, value)
	}
	return value
}

// path returns the path at n, which is relative to the study file or, after ~/, to the user's home.
func (r *reader) path(n *node) string {
	path := r.text(n, false)
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		home, err := os.UserHomeDir()
		r.check(n, err)
		return filepath.Join(home, rest)
	}
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(r.dir, path)
}

// file returns the contents of the file that n names.
func (r *reader) file(n *node) []byte {
	path := r.path(n)
	if data, ok := r.files[path]; ok || r.err != nil {
		return data
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		r.failf(n, "%s is not a regular file; name one", path)
		return nil
	}
	data, err := input.ReadFile(path, maxAttachedBytes)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("there is no file %.200q; a relative path starts from the study file", path)
	}
	r.check(n, err)
	if r.attached += len(data); r.attached > maxAllAttached {
		r.failf(n, "the files that the study names exceed %d MiB in all; split the study", maxAllAttached>>20)
	}
	r.files[path] = data
	return data
}
