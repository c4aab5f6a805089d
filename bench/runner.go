package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/record"
)

// runner runs servebench for the benchmarks of the racing method, and holds the flags that they share.
type runner struct {
	binary string
	runs   int
	only   []string
	keep   string
}

// newRunner adds the shared flags to a benchmark's own, parses args and builds
// servebench. cases are the names that -only accepts.
func newRunner(ctx context.Context, flags *flag.FlagSet, args []string, runs int, cases ...string) (*runner, error) {
	r := &runner{only: cases}
	flags.IntVar(&r.runs, "runs", runs, "runs of each case")
	flags.StringVar(&r.keep, "keep", "", "save each run's JSON in this `DIR`")
	flags.StringVar(&r.binary, "binary", "", "judge the servebench at this `PATH` (default: build the checkout)")
	flags.Func("only", "run only these `NAMES`, with commas between: "+strings.Join(cases, ", "), func(list string) error {
		r.only = strings.Split(list, ",")
		for _, name := range r.only {
			if !slices.Contains(cases, name) {
				return fmt.Errorf("there is no case %q", name)
			}
		}
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if flags.NArg() > 0 {
		return nil, fmt.Errorf("%q is not a flag; to choose a case, use -only", flags.Arg(0))
	}
	if r.runs < 1 {
		return nil, errors.New("-runs must be 1 or more")
	}
	if r.keep != "" {
		if err := os.MkdirAll(r.keep, 0o755); err != nil {
			return nil, err
		}
	}
	if r.binary != "" {
		return r, nil
	}
	var err error
	r.binary, err = buildServebench(ctx)
	return r, err
}

func (r *runner) wants(name string) bool { return slices.Contains(r.only, name) }

// compare runs servebench compare. label names the kept file.
func (r *runner) compare(ctx context.Context, label string, args ...string) (*record.Run, error) {
	run, printed, err := commandOutput(ctx, r.binary, append([]string{"compare"}, args...)...)
	return run, errors.Join(err, r.save(label, printed))
}

// compareValid is compare for a race in which every contender must be ok.
func (r *runner) compareValid(ctx context.Context, label string, args ...string) (*record.Run, error) {
	run, err := r.compare(ctx, label, args...)
	if err != nil {
		return nil, err
	}
	for _, g := range run.Groups {
		for _, c := range g.Contenders {
			if c.Status != record.StatusOK {
				return nil, fmt.Errorf("%s is %s: %s", c.Name, c.Status, c.Reason)
			}
		}
	}
	return run, nil
}

// save puts the time in the file's name, so that a later benchmark overwrites nothing.
func (r *runner) save(label string, printed []byte) error {
	if r.keep == "" || len(printed) == 0 {
		return nil
	}
	name := label + time.Now().Format("-20060102-150405.000") + ".json"
	return os.WriteFile(filepath.Join(r.keep, name), printed, 0o644)
}

// namesOf lists the names in a table of cases.
func namesOf[Case any](cases []Case, name func(Case) string) []string {
	var names []string
	for _, c := range cases {
		names = append(names, name(c))
	}
	return names
}
