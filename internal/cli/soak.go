package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/soak"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

const defaultSoak = 5 * time.Minute

type soakFlags struct {
	planFlags
	duration    secondsValue
	rate        string
	failOnDrift bool
}

func soakCommand() *cobra.Command {
	var f soakFlags
	cmd := &cobra.Command{
		Use:   "soak [SUITE | FILE.yaml]",
		Short: "Load one contender for a long time, and say whether it drifts",
		Long: "soak keeps the first contender under load for minutes or hours. It tracks throughput, errors and p99,\n" +
			"and each tier's memory, descriptors and threads, and says steady or drifting, with the slope.",
		Example: `  servebench soak --app './myapp -port {port}' --via nginx-http -d 1h -R 500
  servebench soak --app '{servebench} app hello --leak 1000' -R 2000 -d 20s`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.VarP(&f.duration, "duration", "d", "how long to soak (default 5m)")
	flags.StringVarP(&f.rate, "rate", "R", "", "send at this `RATE`, such as 500/s (default: as fast as it answers)")
	flags.BoolVar(&f.failOnDrift, "fail-on-drift", false, "exit 3 if it is drifting")
	f.add(cmd)
	flags.Lookup("budget").Hidden = true
	flags.Lookup("slice").Hidden = true
	return cmd
}

func (f *soakFlags) options(cmd *cobra.Command) (o soak.Options, err error) {
	if cmd.Flags().Changed("duration") && f.duration <= 0 {
		return o, usagef("-d must be above 0, as in -d 10m")
	}
	o.Duration = cmp.Or(time.Duration(f.duration), time.Duration(f.budget), defaultSoak)
	if f.failOnDrift && o.Duration < soak.Shortest {
		return o, usagef("--fail-on-drift needs a trend, which takes -d %v at least", soak.Shortest)
	}
	if cmd.Flags().Changed("rate") {
		if o.Rate, err = load.ParseRate(f.rate); err != nil {
			return o, usagef("--rate: %w", err)
		}
	}
	return o, nil
}

func (f *soakFlags) run(cmd *cobra.Command, args []string) error {
	options, err := f.options(cmd)
	if err != nil {
		return err
	}
	plan, err := f.study(cmd, args)
	if err != nil {
		return err
	}
	groups, g := plan.Groups, plan.Groups[0]
	g.Contenders = g.Contenders[:1]
	plan.Groups = []study.Group{g}

	j := job{kind: record.KindSoak, study: plan, work: func(ctx context.Context, s *session) error {
		s.warnFirstGroup(groups)
		if named := len(args) > 0 || len(f.vias) > 1 || len(f.apps.given) > 1; named && len(groups[0].Contenders) > 1 {
			s.warnings.Add(warning.FirstContender.With(g.Contenders[0].Name()))
		}
		return f.soak(ctx, s, options)
	}}
	if options.Rate > 0 {
		j.open = f.openForRates
	}
	return runJob(cmd.Context(), &f.planFlags, j)
}

func (f *soakFlags) soak(ctx context.Context, s *session, options soak.Options) error {
	save := func(result soak.Result) error {
		if result.Soak.Contender != "" {
			s.run.Soak = &result.Soak
		}
		return s.setGroup(0, result.Result)
	}
	result, err := soak.Run(ctx, s.lab, s.study.Groups[0], options, save)
	if err := cmp.Or(err, save(result)); err != nil {
		return err
	}
	if f.failOnDrift && result.Soak.Outcome == record.SoakDrifting {
		return &exitError{code: exitGate}
	}
	return nil
}
