package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/capacity"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/session"
	"github.com/servebench/servebench/load"
)

type capacityFlags struct {
	planFlags
	slo, targetRate string
}

func capacityCommand() *cobra.Command {
	var f capacityFlags
	cmd := &cobra.Command{
		Use:   "capacity [SUITE | FILE.yaml] --slo OBJECTIVE",
		Short: "Find the highest rate that each contender holds within an objective",
		Long: "capacity sends open-loop load in windows of seconds, over several restarts, and closes in on the\n" +
			"highest rate that meets the objective. It gives that rate as an interval, the curve of latency\n" +
			"against load, and the tier that saturates first.",
		Example: `  servebench capacity --app './myapp -port {port}' --via nginx-http --slo 'p99<20ms,errors<0.1%'
  servebench capacity study.yaml --slo 'p50<5ms,p99.9<100ms' --target-rate 20000`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.slo, "slo", "", "the `OBJECTIVE`: bounds on percentiles, mean, max and errors, such as 'p99<20ms,errors<0.1%'")
	flags.StringVar(&f.targetRate, "target-rate", "", "say how many cores this `RATE` needs, and which of several --limits is the cheapest that holds it")
	f.add(cmd)
	flags.Lookup("budget").Usage = "time under load for one group; starting the processes is extra (default 36s for each contender, and at least 48s)"
	flags.Lookup("connections").Usage = "the open loop's connections; a `LIST` makes one group for each (default: as many as the objective needs, up to 1000)"
	flags.Lookup("slice").Hidden = true
	return cmd
}

func (f *capacityFlags) run(cmd *cobra.Command, args []string) (err error) {
	var options capacity.Options
	if cmd.Flags().Changed("target-rate") {
		if options.TargetRate, err = load.ParseRate(f.targetRate); err != nil {
			return usagef("--target-rate: %w", err)
		}
	}
	plan, err := f.study(cmd, args)
	if err != nil {
		return err
	}
	if options.SLO, err = capacity.ParseSLO(cmp.Or(f.slo, plan.Method.SLO)); err != nil {
		return usagef("--slo: %w", err)
	}
	return f.measure(cmd.Context(), session.Options{Kind: record.KindCapacity, Study: plan, NeedsRate: true},
		func(s *session.Session) error { return s.Capacity(cmd.Context(), options) }, nil)
}
