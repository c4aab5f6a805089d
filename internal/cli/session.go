package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/runner/process"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/warning"
)

// session is one run of a command that starts servers: its lab, its record and its directory.
type session struct {
	study *study.Study
	lab   *race.Lab
	run   *record.Run
	store *record.Store
	bar   *progressBar

	// The run's warnings are kept apart, since a group's are replaced after each boot.
	warnings      warning.List
	groupWarnings map[int][]record.Warning

	began time.Time
	// earlier is the time spent before a resume.
	earlier float64
	// keepErr is the first failure to store a config or a log.
	keepErr error
}

// newRun starts the record of a run on this machine.
func newRun(kind string) *record.Run {
	facts := host.Facts()
	return &record.Run{
		Schema: record.Schema, Kind: kind, Partial: true, Started: time.Now().Truncate(time.Second),
		Command:  append([]string{"servebench"}, os.Args[1:]...),
		Versions: map[string]string{"servebench": buildVersion(), "go": runtime.Version()},
		Host: record.Host{
			OS: facts.OS, Arch: facts.Arch, Kernel: facts.Kernel, CPUModel: facts.CPUModel, CPUs: len(facts.CPUs),
			CPUQuota: facts.Quota, MemoryBytes: facts.Memory, OpenFiles: facts.OpenFiles,
		},
	}
}

// job is what a command does with a study.
type job struct {
	kind  string
	study *study.Study
	// open, if set, replaces the making of a new run directory.
	open func(*session) error
	// work measures, and calls save as it goes.
	work func(context.Context, *session) error
}

// runJob sets up the lab, does the job, saves and prints the run, and stops
// everything. What was measured is saved and printed whatever went wrong.
func runJob(ctx context.Context, flags *planFlags, j job) error {
	s := &session{study: j.study, run: newRun(j.kind), bar: newProgressBar(), began: time.Now()}
	s.groupWarnings = map[int][]record.Warning{}
	s.run.Study, s.run.Seed = j.study, j.study.Method.Seed
	defer s.bar.close()

	s.warnings = flags.warnings
	if j.study.Method.Kernel == study.KernelTuned {
		release, err := process.ShareCopies(s.contenders())
		if err != nil {
			return err
		}
		defer release()
	}
	if done, err := s.enterNamespace(ctx, flags); done || err != nil {
		return err
	}
	closeLab, err := s.openLab(ctx, flags)
	if err != nil {
		return err
	}
	defer closeLab()

	if j.open == nil {
		j.open = func(s *session) error { return s.create(flags.out) }
	}
	if err := j.open(s); err != nil {
		return err
	}
	defer s.store.Close()
	if err := s.save(); err != nil {
		return err
	}
	if err = s.prepare(ctx); err == nil {
		err = j.work(ctx, s)
	}
	closeLab()
	s.bar.close()
	return s.finish(ctx, flags, err)
}

func (s *session) create(dir string) (err error) {
	if s.store, err = record.Create(dir); errors.Is(err, record.ErrExists) || dir != "" {
		return usage(err)
	}
	return err
}

// finish saves and prints the run. An exitError from the work, such as a
// gate's, is an outcome and leaves the run whole.
func (s *session) finish(ctx context.Context, flags *planFlags, workErr error) error {
	var outcome *exitError
	s.run.Partial = ctx.Err() != nil || workErr != nil && !errors.As(workErr, &outcome)
	saveErr := s.save()
	if saveErr == nil {
		fmt.Fprintf(os.Stderr, "Saved the run in %s\n", s.store.Dir())
		saveErr = writePage(s.store, s.run)
	}
	if workErr != nil && saveErr != nil && saveErr.Error() == workErr.Error() {
		saveErr = nil
	}
	err := errors.Join(printRun(s.run, flags.json), saveErr)
	switch {
	case ctx.Err() != nil:
		return &exitError{exitInterrupted, err}
	case outcome != nil && err != nil:
		return &exitError{outcome.code, errors.Join(outcome.err, err)}
	case err != nil || workErr != nil:
		return errors.Join(workErr, err)
	case !slices.ContainsFunc(s.run.Groups, usable):
		return errors.New("no contender gave a usable result; the reason for each is in the report")
	}
	return nil
}

func usable(g record.Group) bool {
	return slices.ContainsFunc(g.Contenders, func(c record.Contender) bool { return c.Status == record.StatusOK })
}

// save writes run.json.
func (s *session) save() error {
	s.run.ElapsedS = s.earlier + time.Since(s.began).Round(time.Millisecond).Seconds()
	s.run.Warnings = slices.Clone(s.warnings)
	for i := range s.run.Groups {
		s.run.Warnings = append(s.run.Warnings, s.groupWarnings[i]...)
	}
	if err := s.store.Save(s.run); err != nil {
		return err
	}
	return s.keepErr
}

func (s *session) keep(path string, data []byte) {
	if err := s.store.WriteFile(path, data); s.keepErr == nil {
		s.keepErr = err
	}
}

// setGroup puts a race's result in the run, in place of an earlier one for the
// same group, and saves the run.
func (s *session) setGroup(index int, result race.Result) error {
	if len(result.Contenders) == 0 {
		return nil
	}
	if index == len(s.run.Groups) {
		s.run.Groups = append(s.run.Groups, record.Group{})
	}
	s.run.Groups[index] = result.Group
	s.groupWarnings[index] = result.Warnings
	maps.Copy(s.run.Versions, result.Versions)
	return s.save()
}
