package cli

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/warning"
)

// open makes the run's directory or, for --resume, takes up the saved run.
func (f *compareFlags) open(s *session) (err error) {
	s.run.PlanHash = planHash(s.study)
	if !f.resume {
		return s.create(f.out)
	}
	dir := f.out
	if dir == "" {
		if dir = latestUnfinished(s.run.PlanHash); dir == "" {
			return usagef("--resume: %s holds no unfinished run of this study; name the run's directory with --out", record.RunsDir)
		}
	}
	store, saved, err := record.Reopen(dir)
	if err != nil {
		return usagef("--resume: %w", err)
	}
	if err := s.takeUp(saved); err != nil {
		store.Close()
		return usagef("--resume: the run in %s %w", dir, err)
	}
	s.store = store
	return nil
}

// takeUp carries a saved run's finished groups over. The group that was cut
// short is raced again, since boots an hour apart do not belong in one race.
func (s *session) takeUp(saved *record.Run) error {
	switch {
	case saved.Kind != record.KindCompare || saved.PlanHash != s.run.PlanHash:
		return errors.New("is of another study; repeat its command exactly, as 'servebench report' shows it, or start a new run")
	case !saved.Partial:
		return errors.New("is finished; see it with 'servebench report'")
	case hasGate(saved.Command) && !hasGate(s.run.Command):
		return errors.New("is a gate; pass its --fail-if-slower again, and any flag that adjusted it")
	case !reflect.DeepEqual(saved.Host, s.run.Host):
		s.warnings.Add(warning.ResumedElsewhere)
	}
	s.run.Started, s.run.Command, s.run.Groups, s.earlier = saved.Started, saved.Command, saved.Groups, saved.ElapsedS
	s.run.Seed, s.study.Method.Seed, s.lab.Method.Seed = saved.Seed, saved.Seed, saved.Seed
	for name, version := range saved.Versions {
		if s.run.Versions[name] == "" {
			s.run.Versions[name] = version
		}
	}
	for i, g := range saved.Groups {
		s.groupWarnings[i] = slices.DeleteFunc(slices.Clone(saved.Warnings), func(w record.Warning) bool { return w.Group != g.Name || g.Name == "" })
	}
	return nil
}

func hasGate(command []string) bool {
	return slices.ContainsFunc(command, func(arg string) bool { return strings.HasPrefix(arg, "--fail-if-slower") })
}

// planHash covers the study without its seed, and with secrets masked so that
// the hash gives none away and a renewed token still resumes.
func planHash(s *study.Study) string {
	unseeded := *s
	unseeded.Method.Seed = 0
	data, _ := json.Marshal(record.Masked(&record.Run{Study: &unseeded}).Study)
	return fmt.Sprintf("%.8x", sha256.Sum256(data))
}

func latestUnfinished(hash string) (latest string) {
	paths, _ := filepath.Glob(filepath.Join(record.RunsDir, "*", "run.json"))
	for _, path := range paths {
		if run, err := record.Load(path); err == nil && run.Partial && run.PlanHash == hash {
			latest = filepath.Dir(path)
		}
	}
	return latest
}

// savedStudy is the plan inside a saved run.
func savedStudy(dir string) (*study.Study, error) {
	run, err := record.Load(dir)
	if err != nil {
		return nil, err
	}
	if data, _ := json.Marshal(run.Study); run.Study == nil || bytes.Contains(data, []byte(record.Mask)) {
		return nil, fmt.Errorf("the run in %s lacks its study or the study's secrets; repeat its command with --resume --out %s", dir, dir)
	}
	return run.Study, run.Study.Validate()
}

func isDirectory(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
