package study

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/input"
)

// Load reads a built-in suite, or else a study file; ./links is a file, and
// links the suite. Where overrides has apps, they stand in for either.
func Load(suiteOrFile string, overrides Overrides) (*Study, error) {
	if len(overrides.Apps) > 0 {
		r := &reader{}
		s := r.study(&node{form: mapping}, overrides)
		if r.err != nil {
			return nil, r.err
		}
		s.addVia(overrides.Conf)
		return s, s.applyLimits()
	}
	if data, err := SuiteText(suiteOrFile); err == nil {
		return parse(suiteOrFile, "", data, overrides)
	}
	if info, err := os.Stat(suiteOrFile); err == nil && info.IsDir() {
		return nil, &Error{Err: fmt.Errorf("%s is a directory; name a study file, or a suite: %s", suiteOrFile, list(suiteNames))}
	}
	data, err := input.ReadFile(suiteOrFile, studyLimits.fileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		err = notFound(suiteOrFile)
	}
	if err != nil {
		return nil, &Error{Err: err}
	}
	dir, err := filepath.Abs(filepath.Dir(suiteOrFile))
	if err != nil {
		return nil, &Error{Err: err}
	}
	// A pipe, as in "compare <(...)", has no directory of its own.
	if strings.HasPrefix(dir+"/", "/dev/fd/") || dir == "/dev" {
		dir = ""
	}
	s, err := parse(suiteOrFile, dir, data, overrides)
	if err == nil {
		s.Source = Source{suiteOrFile, input.Text(data)}
	}
	return s, err
}

func notFound(name string) error {
	switch {
	case strings.Contains(name, "://"):
		return errors.New("a URL is neither a suite nor a study file; give it with --url")
	case !strings.ContainsAny(name, "./"):
		return Unknown("suite", name, suiteNames)
	}
	var neighbours []string
	files, _ := os.ReadDir(filepath.Dir(name))
	for _, file := range files {
		if extension := filepath.Ext(file.Name()); extension == ".yaml" || extension == ".yml" {
			neighbours = append(neighbours, file.Name())
		}
	}
	if near := Nearest(filepath.Base(name), neighbours); near != "" {
		return fmt.Errorf("there is no study file %s; did you mean %s?", name, filepath.Join(filepath.Dir(name), near))
	}
	return fmt.Errorf("there is no study file %s; 'servebench init' writes one", name)
}

// parse reads the study in data, whose relative paths start from dir.
func parse(file, dir string, data []byte, overrides Overrides) (*Study, error) {
	r := &reader{dir: dir, files: map[string][]byte{}}
	var s *Study
	var root *node
	if root, r.err = parseYAML(data, studyLimits); r.err == nil {
		s = r.variant(root, overrides)
	}
	if r.err != nil {
		r.err.File, r.err.Err = cmp.Or(r.err.File, file), hide(r.err.Err, r.secrets)
		return nil, r.err
	}
	s.Name = cmp.Or(s.Name, strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)))
	s.Secrets = r.secrets
	if len(overrides.Vias) > 0 && overrides.Conf != nil {
		s.addVia(overrides.Conf) // so that --via can name it
	}
	if err := s.keepVias(overrides.Vias); err != nil {
		return nil, err
	}
	s.addVia(overrides.Conf)
	return s, s.applyLimits()
}

func hide(err error, secrets []string) error {
	for _, secret := range secrets {
		// A value this short is no secret, and would match by chance.
		if len(secret) >= 4 && strings.Contains(err.Error(), secret) {
			err = errors.New(strings.ReplaceAll(err.Error(), secret, "***"))
		}
	}
	return err
}

// variant returns the study with or without its full block. It reads both, so
// that a slip in the block is found before the day of the long run.
func (r *reader) variant(root *node, overrides Overrides) *Study {
	// A newer file's unknown keys would hide the real cause.
	if version := root.get("version"); version != nil {
		versionShape.read(r, version)
	}
	s := r.study(root, overrides)
	full := root.get("full")
	if full == nil {
		if overrides.Full {
			r.check(&node{}, errors.New("there is no full: block for --full to apply; add one, or leave the flag out"))
		}
		return s
	}
	r.key = "full"
	planShape.read(r, onlyKeys(full))
	r.key = ""
	if large := r.study(overlay(root, full), overrides); overrides.Full {
		return large
	}
	return s
}

// onlyKeys empties a mapping's values, so that reading it checks the keys alone.
func onlyKeys(n *node) *node {
	bare := *n
	bare.items = slices.Repeat([]*node{{}}, len(n.items))
	return &bare
}
