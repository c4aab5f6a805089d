package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

func init() { register("jvm", "a stock JVM against one held to its first compiler", benchJVM) }

// The command ends with the class path, so that options and the class can follow.
var jdkApp = recipe{"jdk", "javac -Xlint:all -Werror Shop.java", "java -cp {dir}"}

// benchJVM races a JVM that is faster when young against the stock one, which is faster once warm.
func benchJVM(ctx context.Context, args []string) error {
	r, err := newRunner(ctx, flag.NewFlagSet("jvm", flag.ExitOnError), args, 1, "jvm")
	if err != nil {
		return err
	}
	java, err := jdkApp.install(ctx)
	if err != nil {
		return err
	}
	var runs []*record.Run
	var right, wrong int
	for i := range r.runs {
		run, err := r.compareValid(ctx, "jvm", "--via", "direct",
			"--app", java+" Shop", "--name", "stock", "--app", java+" -XX:TieredStopAtLevel=1 Shop", "--name", "c1")
		if err != nil {
			return err
		}
		g := run.Groups[0]
		runs = append(runs, run)
		right += count(won(g, g.Contenders[0]))
		wrong += count(won(g, g.Contenders[1]))
		fmt.Printf("run %d: c1/stock %s, %s\n  %s\n", i+1, showRatio(stats.Interval(g.Contenders[1].Ratio)), showRun(run), g.Verdict.Summary)
	}
	fmt.Printf("\nthe stock JVM won %d, the first compiler %d, nobody %d\n%s\n", right, wrong, r.runs-right-wrong, showWarned(runs))
	return nil
}
