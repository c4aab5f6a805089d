package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

type compareFlags struct {
	planFlags
	gate                               gateFlags
	rate, buckets                      string
	maxBudget                          secondsValue
	noLatency, profile, dryRun, resume bool
}

func compareCommand() *cobra.Command {
	var f compareFlags
	cmd := &cobra.Command{
		Use:   "compare [SUITE | FILE.yaml]",
		Short: "Race ways of serving an app, and say which is best",
		Long: "compare starts each app once for each way of serving it, checks that all ways answer alike,\n" +
			"races them in short interleaved slices over several restarts, and saves the run.\n" +
			"With no arguments it races a built-in Go app.",
		Example: `  servebench compare
  servebench compare --app './myapp -port {port}' --path /items
  servebench compare --url http://127.0.0.1:8080/ --via direct,nginx-http,caddy-http
  servebench compare --app ./old --app ./new --via direct --fail-if-slower 5%
  servebench compare frameworks`,
		RunE: f.run,
	}
	f.add(cmd)
	f.base.add(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&f.rate, "rate", "R", "", "compare latency at this `RATE`, such as 500/s (default: half of the slowest throughput)")
	flags.StringVar(&f.buckets, "buckets", "", "report that latency in these `BUCKETS`, such as '[0,2ms,4ms,6ms]'")
	flags.BoolVar(&f.noLatency, "no-latency", false, "spend the whole budget on throughput")
	flags.Var(&f.maxBudget, "max-budget", "go on past --budget while the race or the gate is undecided, up to this long")
	f.gate.add(cmd)
	flags.BoolVar(&f.profile, "profile", false, "save a CPU profile of each app that offers pprof")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print the plan and how long it will take")
	flags.BoolVar(&f.resume, "resume", false, "finish an interrupted run: repeat its command with this flag, or name its directory")
	return cmd
}

func (f *compareFlags) run(cmd *cobra.Command, args []string) error {
	s, err := f.plan(cmd, args)
	if err != nil {
		return usage(err)
	}
	gate, err := f.gate.rule(s)
	if err != nil {
		return usage(err)
	}
	if f.dryRun {
		for _, w := range f.warnings {
			fmt.Fprintln(os.Stderr, "Warning:", w.Message)
		}
		return printPlan(s, f.json)
	}
	return runJob(cmd.Context(), &f.planFlags, job{kind: record.KindCompare, study: s, open: f.open,
		work: func(ctx context.Context, s *session) error {
			s.lab.Profile, s.lab.Gate = f.profile, gate
			if err := raceGroups(ctx, s); err != nil || gate == nil {
				return err
			}
			return applyGate(s.run, gate)
		}})
}

func (f *compareFlags) plan(cmd *cobra.Command, args []string) (*study.Study, error) {
	if f.resume && len(args) == 1 && isDirectory(args[0]) {
		f.out = args[0]
		s, err := savedStudy(args[0])
		if err != nil {
			return nil, err
		}
		return s, pinCommits(cmd.Context(), s, f.base.ref != "", &f.warnings)
	}
	s, err := f.study(cmd, args)
	if err != nil {
		return nil, err
	}
	if f.noLatency && f.rate+f.buckets != "" {
		return nil, errors.New("--rate and --buckets are for the latency phase, which --no-latency turns off; give one or the other")
	}
	s.Method.MaxBudget = cmp.Or(time.Duration(f.maxBudget), s.Method.MaxBudget)
	for i := range s.Groups {
		if budget := s.Groups[i].TimeUnderLoad(); cmd.Flags().Changed("max-budget") && time.Duration(f.maxBudget) < budget {
			return nil, fmt.Errorf("--max-budget is less than the budget of %s; raise it, or lower --budget", format.Duration(budget))
		}
		if err := f.setLatency(&s.Groups[i].Latency); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (f *compareFlags) setLatency(latency *study.Latency) (err error) {
	if f.rate != "" {
		if latency.Rate, err = load.ParseRate(f.rate); err != nil {
			return fmt.Errorf("--rate: %w", err)
		}
	}
	if f.buckets != "" {
		if latency.Buckets, err = load.ParseBuckets(f.buckets); err != nil {
			return fmt.Errorf("--buckets: %w", err)
		}
	}
	// A gate judges throughput, and needs all the evidence that it can get.
	latency.Off = f.rate+f.buckets == "" && (latency.Off || f.noLatency || f.gate.margin != "")
	return nil
}

// raceGroups races each group that the run does not yet have whole.
func raceGroups(ctx context.Context, s *session) error {
	groups := measurableGroups(s)
	var total, done time.Duration
	for _, g := range groups {
		total += g.TimeUnderLoad()
	}
	for i, g := range groups {
		s.bar.part(g.Name, float64(done)/float64(total), float64(done+g.TimeUnderLoad())/float64(total))
		done += g.TimeUnderLoad()
		if i < len(s.run.Groups) && s.run.Groups[i].Complete {
			continue
		}
		result, err := s.lab.Race(ctx, g, func(result race.Result) error { return s.setGroup(i, result) })
		if saveErr := s.setGroup(i, result); err == nil {
			err = saveErr
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// measurableGroups leaves out the groups for GOMAXPROCS "all" where that is 1
// and so repeats another, and says that the sweep cannot be measured.
func measurableGroups(s *session) []study.Group {
	groups := s.study.Groups
	swept := slices.ContainsFunc(groups, func(g study.Group) bool { return g.GOMAXPROCS != groups[0].GOMAXPROCS })
	if !swept || s.lab.ServerCores >= 2 {
		return groups
	}
	s.warnings.Add(warning.OneServerCPU)
	if !slices.ContainsFunc(groups, func(g study.Group) bool { return g.GOMAXPROCS == 1 }) {
		return groups
	}
	return slices.DeleteFunc(slices.Clone(groups), func(g study.Group) bool { return g.GOMAXPROCS == study.AllCPUs })
}
