package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/session"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/warning"
)

// measure runs a session, and prints its run whatever went wrong. outcome, if
// set, may choose the exit code of a run that is whole.
func (f *planFlags) measure(ctx context.Context, o session.Options, work func(*session.Session) error, outcome func(*record.Run) *exitError) error {
	o.Version, o.Warnings, o.Out, o.Listen, o.NeedsKernel = buildVersion(), f.warnings, f.out, f.listen, f.kernel != ""
	o.Source, o.Remote = f.generator.open, len(f.generator.prefixes) > 0
	run, err := session.Do(ctx, o, work)
	if rerun, ok := errors.AsType[*session.Rerun](err); ok {
		return &exitError{rerun.Code, rerun.Err}
	}
	if run != nil {
		err = errors.Join(err, printRun(run, f.json))
	}
	switch {
	case errors.As(err, new(*study.Error)):
		return usage(err)
	case run == nil || run.Partial:
		return err
	case outcome != nil && outcome(run) != nil:
		exit := outcome(run)
		return &exitError{exit.code, errors.Join(exit.err, err)}
	case err == nil && !slices.ContainsFunc(run.Groups, usable):
		return errors.New("no contender gave a usable result; the reason for each is in the report")
	}
	return err
}

func usable(g record.Group) bool {
	return slices.ContainsFunc(g.Contenders, func(c record.Contender) bool { return c.Status == record.StatusOK })
}

// keepFirstGroup is for a command that takes one load. It replaces the study's groups by g.
func (f *planFlags) keepFirstGroup(kind string, s *study.Study, g study.Group) {
	if len(s.Groups) > 1 {
		f.warnings.Add(warning.FirstGroup.With(kind, len(s.Groups), g.Name))
	}
	s.Groups = []study.Group{g}
}
