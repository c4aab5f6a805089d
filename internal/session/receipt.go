package session

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools"
)

// receipt is the path of an empty file in the user's cache, which says that they started this
// run, with this plan, in this directory. Whoever writes a run.json cannot make one.
func receipt(run *record.Run) (string, error) {
	cache, err := tools.CacheDir()
	if err != nil {
		return "", err
	}
	here, err := os.Getwd()
	if err != nil {
		return "", err
	}
	data, err := json.Marshal([]any{here, run.Started.Unix(), run.Study})
	return filepath.Join(cache, "unfinished", fmt.Sprintf("%x", sha256.Sum256(data))), err
}

func startedHere(run *record.Run) bool {
	path, err := receipt(run)
	if err == nil {
		_, err = os.Stat(path)
	}
	return err == nil
}

// keepReceipt writes the receipt of a comparison, and returns what removes it. A run that
// gets none still resumes by its command, so a cache that cannot be written to is no error.
func keepReceipt(run *record.Run) (remove func()) {
	// The digest of a plan with secrets would let them be guessed.
	if run.Kind != record.KindCompare || record.LacksValues(record.Masked(run).Study) {
		return func() {}
	}
	path, err := receipt(run)
	if err != nil {
		return func() {}
	}
	_ = os.MkdirAll(filepath.Dir(path), 0o700)
	_ = os.WriteFile(path, nil, 0o600)
	return func() { os.Remove(path) }
}

// builtIn matches the command of a built-in app whose options are all numbers.
var builtIn = regexp.MustCompile(`^\{servebench\} app [a-z-]+( --[a-z-]+( \d{1,4}(ms)?)?)*$`)

// onlyBuiltIn says that a study has no command, address, file or config of its own.
func onlyBuiltIn(s *study.Study) bool {
	for _, g := range s.Groups {
		for _, c := range g.Contenders {
			plain := study.App{Name: c.App.Name, Command: c.App.Command, Speaks: c.App.Speaks, GOMAXPROCS: c.App.GOMAXPROCS}
			if !builtIn.MatchString(c.App.Command) || !reflect.DeepEqual(c.App, plain) || c.Via.Settings.OwnFiles() || g.Request.CAFile != "" {
				return false
			}
		}
	}
	return true
}
