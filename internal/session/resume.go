package session

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/warning"
)

// resume takes up the saved run.
func (s *Session) resume() error {
	dir := s.Out
	if dir == "" {
		if dir = latestUnfinished(s.run.PlanHash); dir == "" {
			return badInput("--resume: %s holds no unfinished run of this study; name the run's directory with --out", record.RunsDir)
		}
	}
	store, saved, err := record.Reopen(dir)
	if err != nil {
		return badInput("--resume: %w", err)
	}
	if err := s.takeUp(saved); err != nil {
		store.Close()
		return badInput("--resume: the run in %s %w", dir, err)
	}
	s.store = store
	return nil
}

// takeUp carries a saved run's finished groups over. The group that was cut
// short is raced again, since boots an hour apart do not belong in one race.
func (s *Session) takeUp(saved *record.Run) error {
	switch {
	case saved.Kind != record.KindCompare || saved.PlanHash != s.run.PlanHash:
		return errors.New("is of another study; finish it with 'servebench compare --resume DIR', or start a new run")
	case !saved.Partial:
		return errors.New("is finished; see it with 'servebench report'")
	case hasGate(saved.Command) && !hasGate(s.run.Command):
		return errors.New("is a gate; pass its --fail-if-slower again, and any flag that adjusted it")
	case !reflect.DeepEqual(saved.Host, s.run.Host):
		s.Warnings.Add(warning.ResumedElsewhere)
	}
	s.run.Started, s.run.Command, s.run.Groups, s.earlier = saved.Started, saved.Command, saved.Groups, saved.ElapsedS
	s.run.Seed, s.Study.Method.Seed, s.lab.Method.Seed = saved.Seed, saved.Seed, saved.Seed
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

// SavedStudy is the plan inside a saved run.
func SavedStudy(dir string) (*study.Study, error) {
	run, err := record.Load(dir)
	if err != nil {
		return nil, err
	}
	if data, _ := json.Marshal(run.Study); run.Study == nil || bytes.Contains(data, []byte(record.Mask)) {
		return nil, fmt.Errorf("the run in %s lacks its study or the study's secrets; repeat its command with --resume --out %s", dir, dir)
	}
	return run.Study, run.Study.Validate()
}
