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
	register("identical", "how often two identical apps get a winner", series{runs: 20, budget: "15s"}.run)
	register("costlier", "how often an app with 10% more CPU per request loses", series{runs: 10, budget: "30s", extraCPU: 0.10}.run)
	register("gate-same", "how often a 5% gate fails identical builds", series{runs: 10, budget: "30s", gate: true}.run)
	register("gate-loss", "how often a 5% gate fails a 15% loss", series{runs: 10, budget: "30s", gate: true, extraCPU: 1/0.85 - 1}.run)
}

// series is many races of one app against a copy that does extra work.
type series struct {
	runs     int
	budget   string
	extraCPU float64
	gate     bool
}

func (s series) run(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("series", flag.ExitOnError)
	flags.IntVar(&s.runs, "runs", s.runs, "races")
	flags.StringVar(&s.budget, "budget", s.budget, "the budget of each")
	if err := flags.Parse(args); err != nil {
		return err
	}
	binary, err := buildServebench(ctx)
	if err != nil {
		return err
	}
	dial, err := newDial(ctx, binary, s.extraCPU)
	if err != nil {
		return err
	}
	options := []string{"--budget", s.budget}
	if s.gate {
		options = append(options, "--fail-if-slower", "5%")
	}
	outcomes := map[string]int{}
	var speeds, costs, spreads []float64
	for i := range s.runs {
		work := dial.setting()
		run, err := compareRun(ctx, binary, pair(work, options...)...)
		if err != nil {
			return err
		}
		g := run.Groups[0]
		dial.learn(work, g)
		a, b := g.Contenders[0], g.Contenders[1]
		outcome := g.Verdict.Kind
		switch {
		case s.gate:
			outcome = run.Gate.Outcome
		case outcome == record.Winner:
			outcome += " " + g.Verdict.Best[0]
		}
		outcomes[outcome]++
		speeds, costs, spreads = append(speeds, b.Ratio.Estimate), append(costs, appCPU(b)/appCPU(a)), append(spreads, bootSpread(a, b))
		fmt.Printf("run %2d: work %d, b/a %s, %d boots, %s\n", i+1, work, showRatio(stats.Interval(b.Ratio)), g.Boots, outcome)
	}
	fmt.Printf("outcomes: %v\n", outcomes)
	fmt.Printf("b over a: throughput %s, CPU per request %s\n", showRatio(stats.GeoMean(speeds)), showRatio(stats.GeoMean(costs)))
	fmt.Printf("standard deviation of the ratio between boots: %.1f%%\n", 100*stat.Mean(spreads, nil))
	return nil
}

// baseWork is the same in both apps, so that they take one path through the handler.
const baseWork = 1

func pair(extraWork int, more ...string) []string {
	app := func(work int) string { return fmt.Sprintf("{servebench} app hello --work %d", work) }
	return append([]string{"--app", app(baseWork), "--app", app(baseWork + extraWork), "--name", "a", "--name", "b", "--via", "direct"}, more...)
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
	d.added += appCPU(g.Contenders[1])/appCPU(g.Contenders[0]) - 1
}

func newDial(ctx context.Context, binary string, share float64) (*dial, error) {
	d := &dial{share: share}
	if share == 0 {
		return d, nil
	}
	const guess = 3000
	run, err := compareRun(ctx, binary, pair(guess, "--budget", "10s", "--no-latency")...)
	if err != nil {
		return nil, err
	}
	if d.learn(guess, run.Groups[0]); d.added <= 0 {
		return nil, fmt.Errorf("--work %d added no CPU; is the machine idle?", guess)
	}
	return d, nil
}

// compareRun runs servebench compare, in which every contender must be ok.
func compareRun(ctx context.Context, binary string, args ...string) (*record.Run, error) {
	run, err := commandRun(ctx, binary, append([]string{"compare"}, args...)...)
	if err != nil {
		return nil, err
	}
	for _, g := range run.Groups {
		for _, c := range g.Contenders {
			if c.Status != record.StatusOK {
				return nil, fmt.Errorf("%s is %s: %s", c.Name, c.Status, c.Reason)
			}
		}
	}
	return run, nil
}

func appCPU(c record.Contender) float64 { return c.Tiers[len(c.Tiers)-1].CPUPerRequest }

func bootSpread(a, b record.Contender) float64 {
	logs := make([]float64, len(a.BootRPS))
	for i := range logs {
		logs[i] = math.Log(b.BootRPS[i] / a.BootRPS[i])
	}
	return stat.StdDev(logs, nil)
}

func showRatio(i stats.Interval) string {
	return fmt.Sprintf("%.3f (%.3f to %.3f)", i.Estimate, i.Low, i.High)
}
