package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

func init() { register("default", "the time and precision of compare with no arguments", benchDefault) }

func benchDefault(ctx context.Context, args []string) error {
	r, err := newRunner(ctx, flag.NewFlagSet("default", flag.ExitOnError), args, 1, "default")
	if err != nil {
		return err
	}
	var runs []*record.Run
	var elapsed []float64
	widths := map[string][]float64{}
	for i := range r.runs {
		run, err := r.compareValid(ctx, "default")
		if err != nil {
			return err
		}
		runs = append(runs, run)
		elapsed = append(elapsed, run.ElapsedS)
		fmt.Printf("run %d: %s\n", i+1, showRun(run))
		g := run.Groups[0]
		for _, c := range g.Contenders {
			if c.Name != g.Baseline {
				widths[c.Name] = append(widths[c.Name], halfWidth(c.Ratio))
				fmt.Printf("  %-30s %s %s\n", c.Name, showRatio(stats.Interval(c.Ratio)), showWidth(halfWidth(c.Ratio)))
			}
		}
	}
	g := runs[0].Groups[0]
	fmt.Printf("\nmedian time %.0f s; median half-width of each ratio to %s:\n", median(elapsed), g.Baseline)
	for _, c := range g.Contenders {
		if len(widths[c.Name]) > 0 {
			fmt.Printf("  %-30s %s\n", c.Name, showWidth(median(widths[c.Name])))
		}
	}
	fmt.Println(showWarned(runs))
	return nil
}
