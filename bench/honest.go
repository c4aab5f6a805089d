package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

func init() {
	register("honest", "how often an honest app is called unsteady or deceiving", benchHonest)
}

// honestPairs differ within each pair, since a contender is audited only if a verdict rests on it.
var honestPairs = []matchup{
	{"plain", twoApps(helloApp+" --work 100000", helloApp+" --work 70000")},
	{"garbage", twoApps(helloApp+" --garbage 262144", helloApp+" --garbage 65536")},
	{"sleeping", twoApps(helloApp+" --sleep 10ms", helloApp+" --sleep 5ms")},
	{"nginx", []string{"--app", helloApp, "--speaks", "http,fcgi-unix", "--via", "nginx-http,nginx-fcgi-unix"}},
}

func benchHonest(ctx context.Context, args []string) error {
	r, err := newRunner(ctx, flag.NewFlagSet("honest", flag.ExitOnError), args, 3, namesOf(honestPairs, matchupName)...)
	if err != nil {
		return err
	}
	var all []*record.Run
	var summary string
	for _, m := range honestPairs {
		if !r.wants(m.name) {
			continue
		}
		var runs []*record.Run
		for i := range r.runs {
			run, err := r.compareValid(ctx, "honest-"+m.name, m.args...)
			if err != nil {
				return err
			}
			runs = append(runs, run)
			fmt.Printf("%-9s run %d: %s, %s\n", m.name, i+1, showRatio(stats.Interval(run.Groups[0].Contenders[1].Ratio)), showRun(run))
		}
		all = append(all, runs...)
		summary += fmt.Sprintf("%-9s %s\n", m.name, showWarned(runs))
	}
	fmt.Printf("\n%s%-9s %s\n", summary, "all", showWarned(all))
	return nil
}
