package main

import (
	"context"
	"flag"
	"fmt"
	"math"
	"time"
)

func init() {
	register("capacity", "capacity against queueing theory, on an app with a known limit", benchCapacity)
}

func benchCapacity(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("capacity", flag.ExitOnError)
	workers := flags.Int("workers", 4, "requests that the app serves at once")
	sleep := flags.Duration("sleep", 10*time.Millisecond, "the time that each takes")
	slo := flags.String("slo", "p99<20ms,errors<0.1%", "the objective")
	runs := flags.Int("runs", 1, "searches")
	if err := flags.Parse(args); err != nil {
		return err
	}
	binary, err := buildServebench(ctx)
	if err != nil {
		return err
	}
	// Evenly spaced arrivals meet no queue until every worker is always busy.
	theory := float64(*workers) / sleep.Seconds()
	fmt.Printf("D/D/%d with %v a request holds %.0f a second\n", *workers, *sleep, theory)
	for range *runs {
		run, err := commandRun(ctx, binary, "capacity", "--slo", *slo, "--via", "direct",
			"--app", fmt.Sprintf("{servebench} app hello --workers %d --sleep %v", *workers, *sleep))
		if err != nil {
			return err
		}
		c := run.Capacity[0]
		if fmt.Println(c.Summary); c.Rate != nil {
			off := c.Rate.Estimate/theory - 1
			fmt.Printf("%+.1f%% from theory (within 10%%: %t), in %.0f s and %d windows\n", 100*off, math.Abs(off) <= 0.1, run.ElapsedS, len(c.Curve))
		}
	}
	return nil
}
