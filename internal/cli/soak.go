package cli

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/session"
	"github.com/servebench/servebench/internal/soak"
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
	return o, f.traffic.needRate(o.Rate > 0)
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
	f.keepFirstGroup(record.KindSoak, plan, plan.Groups[0])
	g := &plan.Groups[0]
	if named := len(args) > 0 || len(f.vias) > 1 || len(f.runner.limits) > 1 || len(f.apps.given) > 1; named && len(g.Contenders) > 1 {
		f.warnings.Add(warning.FirstContender.With(g.Contenders[0].Name()))
	}
	g.Contenders = g.Contenders[:1]
	return f.measure(cmd.Context(), session.Options{Kind: record.KindSoak, Study: plan, NeedsRate: options.Rate > 0},
		func(s *session.Session) error { return s.Soak(cmd.Context(), options) },
		func(run *record.Run) *exitError {
			if f.failOnDrift && run.Soak != nil && run.Soak.Outcome == record.SoakDrifting {
				return &exitError{code: exitGate}
			}
			return nil
		})
}
