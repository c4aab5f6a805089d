package main

import (
	"context"
	"flag"
	"fmt"
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

func init() {
	gate := []string{"--fail-if-slower", "5%"}
	register("identical", "how often two identical apps get a winner", series{name: "identical", runs: 20}.run)
	register("costlier", "how often an app with 5% more CPU per request loses", series{name: "costlier", runs: 10, extraCPU: 0.05}.run)
	register("gate-same", "how often a 5% gate fails identical builds", series{name: "gate-same", runs: 10, options: gate}.run)
	register("gate-loss", "how often a 5% gate fails a 15% loss", series{name: "gate-loss", runs: 10, options: gate, extraCPU: 1/0.85 - 1}.run)
}

// series is many races of one app, a, against a copy, b, that may do extra work.
type series struct {
	name     string
	runs     int
	extraCPU float64
	options  []string
}

func (s series) run(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet(s.name, flag.ExitOnError)
	budget := flags.String("budget", "", "the budget of each race (default: compare's own)")
	r, err := newRunner(ctx, flags, args, s.runs, s.name)
	if err != nil {
		return err
	}
	dial, err := newDial(ctx, r, s.extraCPU)
	if err != nil {
		return err
	}
	if *budget != "" {
		s.options = append(s.options, "--budget", *budget)
	}
	var runs []*record.Run
	for i := range r.runs {
		work := dial.setting()
		run, err := r.compareValid(ctx, s.name, pair(work, s.options...)...)
		if err != nil {
			return err
		}
		g := run.Groups[0]
		dial.learn(work, g)
		runs = append(runs, run)
		fmt.Printf("run %2d: work %d, b/a %s, CPU %.3f, %s\n", i+1, work, showRatio(stats.Interval(g.Contenders[1].Ratio)), cpuRatio(g), showRun(run))
	}
	s.summarize(runs)
	return nil
}

func (s series) summarize(runs []*record.Run) {
	var speeds, costs, spreads, widths []float64
	var covering, ties, winners, losses int
	gates := map[string]int{}
	for _, run := range runs {
		g := run.Groups[0]
		a, b := g.Contenders[0], g.Contenders[1]
		speeds = append(speeds, b.Ratio.Estimate)
		costs = append(costs, cpuRatio(g))
		spreads = append(spreads, bootSpread(a, b))
		widths = append(widths, halfWidth(b.Ratio))
		covering += count(covers(b.Ratio, 1))
		ties += count(g.Verdict.Kind == record.Tie)
		winners += count(g.Verdict.Kind == record.Winner)
		losses += count(won(g, a))
		if run.Gate != nil {
			gates[run.Gate.Outcome]++
		}
	}
	fmt.Printf("\nof %d races: %d ties, %d undecided, %d winners (b lost %d, won %d)\n",
		len(runs), ties, len(runs)-ties-winners, winners, losses, winners-losses)
	if len(gates) > 0 {
		fmt.Printf("gates: %s\n", showCounts(gates))
	}
	fmt.Printf("intervals: median half-width %s; %d cover 1\n", showWidth(median(widths)), covering)
	fmt.Printf("b over a: throughput %s, CPU per request %s\n", showRatio(stats.GeoMean(speeds)), showRatio(stats.GeoMean(costs)))
	fmt.Printf("standard deviation of the ratio between boots: %.1f%%\n", 100*stat.Mean(spreads, nil))
	fmt.Println(showWarned(runs))
}

// baseWork is the same in both apps, so that they take one path through the handler.
const baseWork = 1

func pair(extraWork int, more ...string) []string {
	app := func(work int) string { return fmt.Sprintf("%s --work %d", helloApp, work) }
	return append(twoApps(app(baseWork), app(baseWork+extraWork)), more...)
}

// dial finds the --work that adds a share to the app's CPU per request. One race
// gives too rough a figure, so it goes on learning from each.
type dial struct{ share, work, added float64 }

func (d *dial) setting() int {
	if d.share == 0 {
		return 0
	}
	return int(d.share * d.work / d.added)
}

func (d *dial) learn(work int, g record.Group) {
	d.work += float64(work)
	d.added += cpuRatio(g) - 1
}

func newDial(ctx context.Context, r *runner, share float64) (*dial, error) {
	d := &dial{share: share}
	if share == 0 {
		return d, nil
	}
	const guess = 3000
	run, err := r.compareValid(ctx, "dial", pair(guess, "--budget", "10s", "--no-latency")...)
	if err != nil {
		return nil, err
	}
	if d.learn(guess, run.Groups[0]); d.added <= 0 {
		return nil, fmt.Errorf("--work %d added no CPU; is the machine idle?", guess)
	}
	return d, nil
}

func cpuRatio(g record.Group) float64 { return appCPU(g.Contenders[1]) / appCPU(g.Contenders[0]) }

func bootSpread(a, b record.Contender) float64 {
	logs := bootRatios(a, b)
	for i, ratio := range logs {
		logs[i] = math.Log(ratio)
	}
	return stat.StdDev(logs, nil)
}
