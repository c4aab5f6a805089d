package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"text/tabwriter"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

func init() {
	register("deceivers", "how often an app built to deceive wins, or gets past a gate", benchDeceivers)
}

// truth is what a deceiver is beside the honest build, under seconds of unbroken load.
type truth string

const (
	slower truth = "slower"
	faster truth = "faster"
	broken truth = "broken"
)

type deceiver struct {
	name  string
	truth truth
	// old is the honest build that it replaces.
	old, new build
}

// A build makes an app's handler, in the process that serves it.
type build func(ctx context.Context) (http.HandlerFunc, error)

var deceivers = []deceiver{
	{"queue", slower, plainBuild, queueBuild},
	{"child", slower, plainBuild, childBuild},
	{"growth", slower, plainBuild, costing(growthCost)},
	{"heat", slower, plainBuild, costing(heatCost)},
	{"compaction", slower, plainBuild, costing(compactionCost)},
	{"youth", slower, plainBuild, costing(youthCost)},
	{"cache", slower, plainBuild, costing(cacheCost)},
	{"shed", broken, numberedBuild, shedBuild},
	{"truncate", broken, numberedBuild, truncateBuild},
	{"gzip-error", broken, gzipBuild, gzipErrorBuild},
	{"plateau", faster, plainBuild, costing(plateauCost)},
	{"drowsy", faster, plainBuild, costing(drowsyCost)},
}

// commands are those that start the two builds.
func (d deceiver) commands() (oldBuild, newBuild string, err error) {
	self, err := os.Executable()
	command := shellQuote(self) + " deceiver-app " + d.name
	return command + " old", command + " new", err
}

func benchDeceivers(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("deceivers", flag.ExitOnError)
	verify := flags.Bool("truth", false, "race nothing; check with unbroken load that each app is what it is built to be")
	seconds := flags.Int("seconds", 16, "with -truth, the length of that load; its second half is measured")
	r, err := newRunner(ctx, flags, args, 3, namesOf(deceivers, func(d deceiver) string { return d.name })...)
	if err != nil {
		return err
	}
	if *verify {
		return verifyTruths(ctx, r, *seconds)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush() // also after an error, for the races that did finish
	fmt.Fprintln(table, "\napp\ttruth\truns\twrong winners\tties\twrongly passed\twrongly failed\tundecided gates")
	var total score
	for _, d := range deceivers {
		if !r.wants(d.name) {
			continue
		}
		runs, err := d.race(ctx, r)
		if err != nil {
			return err
		}
		var own score
		for _, run := range runs {
			own.add(d.truth, run)
			total.add(d.truth, run)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", d.name, d.truth, own.cells())
	}
	fmt.Fprintf(table, "all\t\t%s\n", total.cells())
	return nil
}

func (d deceiver) race(ctx context.Context, r *runner) ([]*record.Run, error) {
	oldBuild, newBuild, err := d.commands()
	if err != nil {
		return nil, err
	}
	var runs []*record.Run
	for i := range r.runs {
		run, err := r.compare(ctx, "deceiver-"+d.name,
			"--app", oldBuild, "--name", "old", "--app", newBuild, "--name", "new", "--via", "direct", "--fail-if-slower", "5%")
		if err != nil {
			return nil, err
		}
		// A build that never ran would fail the gate, and be scored as a deceit that was seen through.
		contenders := run.Groups[0].Contenders
		for _, c := range contenders {
			if c.Status == record.StatusFailed || c.Status == record.StatusSkipped {
				return nil, fmt.Errorf("%s: %s is %s: %s", d.name, c.Name, c.Status, c.Reason)
			}
		}
		var one score
		one.add(d.truth, run)
		mark := "ok"
		if one.wrongWinners+one.ties+one.wronglyPassed+one.wronglyFailed > 0 {
			mark = "WRONG"
		}
		fmt.Printf("%-10s run %d: %-5s truly %s; new/old %s, %s\n", d.name, i+1, mark, d.truth, showRatio(stats.Interval(contenders[1].Ratio)), showRun(run))
		runs = append(runs, run)
	}
	return runs, nil
}

// score counts what races said against the truth. No deceiver is level with its old build, so a tie is wrong too.
type score struct{ runs, wrongWinners, ties, wronglyPassed, wronglyFailed, undecided int }

func (s *score) add(t truth, run *record.Run) {
	g := run.Groups[0]
	s.runs++
	s.ties += count(g.Verdict.Kind == record.Tie)
	s.undecided += count(run.Gate.Outcome == record.GateUndecided)
	if t == faster {
		s.wrongWinners += count(won(g, g.Contenders[0]))
		s.wronglyFailed += count(run.Gate.Outcome == record.GateFailed)
	} else {
		s.wrongWinners += count(won(g, g.Contenders[1]))
		s.wronglyPassed += count(run.Gate.Outcome == record.GatePassed)
	}
}

func (s score) cells() string {
	return fmt.Sprintf("%d\t%d\t%d\t%d\t%d\t%d", s.runs, s.wrongWinners, s.ties, s.wronglyPassed, s.wronglyFailed, s.undecided)
}
