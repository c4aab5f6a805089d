package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/servebench/servebench/internal/record"
)

func init() {
	register("tune", "what tune gains from a known mistake, and how often it claims a gain from nothing", benchTune)
}

func benchTune(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("tune", flag.ExitOnError)
	part := flags.String("part", "both", "gain, idle or both")
	runs := flags.Int("runs", 10, "searches over knobs that do nothing")
	gainBudget := flags.String("gain-budget", "2m", "the budget of the search for a gain")
	idleBudget := flags.String("idle-budget", "10s", "the budget of each search over knobs that do nothing")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *part != "gain" && *part != "idle" && *part != "both" {
		return fmt.Errorf("-part is %q; give gain, idle or both", *part)
	}
	binary, err := buildServebench(ctx)
	if err != nil {
		return err
	}
	if *part != "idle" {
		run, err := commandRun(ctx, binary, "tune", "--via", "nginx-http", "--from", "pool=0", "--budget", *gainBudget)
		if err != nil {
			return err
		}
		fmt.Printf("from nginx without upstream keep-alive, in %.0f s: %s\n", run.ElapsedS, run.Tune.Summary)
	}
	if *part == "gain" {
		return nil
	}
	return tuneIdleKnobs(ctx, binary, *runs, *idleBudget)
}

// tuneIdleKnobs may use a small budget, since the chance of a false gain is
// that of one test in the confirming race, whatever its length.
func tuneIdleKnobs(ctx context.Context, binary string, runs int, budget string) error {
	gains := 0
	for i := range runs {
		run, err := commandRun(ctx, binary, "tune", "--via", "direct", "--search", "knobs", "--budget", budget,
			"--knob", "IDLE_A=1,2,3,4", "--knob", "IDLE_B=1,2,3,4")
		if err != nil {
			return err
		}
		if run.Tune.Outcome == record.TuneGain {
			gains++
		}
		fmt.Printf("run %2d: %s\n", i+1, run.Tune.Summary)
	}
	fmt.Printf("with knobs that do nothing, a gain was claimed in %d of %d runs\n", gains, runs)
	return nil
}
