package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

func init() {
	register("limits", "half a core over no limit, as a process, a container and a pod; the last two under scripts/cluster", halfACore)
	register("pods-costlier", "how often a build that costs 20% more loses in pods; under scripts/cluster", costlierInPods)
}

const (
	// agentImage is the one that scripts/cluster loads.
	agentImage = "servebench-agent:test"
	// boundWork makes a request take some hundred microseconds, so that the generator is far from its limit.
	boundWork = 200_000
)

var inPods = []string{"--runner=kubernetes", "--agent-image=" + agentImage, "--generators=2"}

func boundImage(work int) string { return fmt.Sprintf("%s app hello --work %d", agentImage, work) }

func needCluster() error {
	if os.Getenv("CLUSTER_STATE") == "" {
		return errors.New("this needs an engine or a cluster; run it as scripts/cluster go run ./bench NAME")
	}
	return nil
}

// halfACore gives the app one thread, so that it has one core where it has no limit.
func halfACore(ctx context.Context, args []string) error {
	r, err := newRunner(ctx, flag.NewFlagSet("limits", flag.ExitOnError), args, 3, "process", "container", "pod")
	if err != nil {
		return err
	}
	apps := map[string][]string{
		"process":   {"--app", fmt.Sprintf("%s --work %d", helloApp, boundWork)},
		"container": {"--image", boundImage(boundWork)},
		"pod":       append([]string{"--image", boundImage(boundWork)}, inPods...),
	}
	for _, name := range r.only {
		if err := needCluster(); err != nil && name != "process" {
			return err
		}
		var ratios []float64
		for range r.runs {
			run, err := r.compareValid(ctx, "limits-"+name, append(apps[name], "--via=direct", "--gomaxprocs=1", "--limits=none", "--limits=cpu=0.5", "--no-latency", "--budget=45s")...)
			if err != nil {
				return err
			}
			free, half := run.Groups[0].Contenders[0], run.Groups[0].Contenders[1]
			ratios = append(ratios, half.Ratio.Estimate)
			fmt.Printf("%s: %s; under unbroken load %.3f; throttled %.2f; cores %.3f of %.3f; %s\n", name, showRatio(stats.Interval(half.Ratio)), sustained(half)/sustained(free),
				*half.Tier("app").Throttled, half.Tier("app").Cores, free.Tier("app").Cores, showRun(run))
		}
		fmt.Printf("%s, all runs: %s\n", name, showRatio(stats.GeoMean(ratios)))
	}
	return nil
}

func sustained(c record.Contender) float64 {
	if c.Sustained == nil {
		return 0
	}
	return c.Sustained.RPS
}

func costlierInPods(ctx context.Context, args []string) error {
	r, err := newRunner(ctx, flag.NewFlagSet("pods-costlier", flag.ExitOnError), args, 3, "free", "limited")
	if err = errors.Join(err, needCluster()); err != nil {
		return err
	}
	for _, name := range r.only {
		// The work is nine tenths or more of a request's cost.
		flags := slices.Concat(inPods, []string{"--name=a", "--image", boundImage(boundWork), "--name=b", "--image", boundImage(boundWork * 121 / 100), "--fail-if-slower=5%", "--budget=45s"})
		if name == "limited" {
			flags = append(flags, "--limits=cpu=0.5")
		}
		var runs []*record.Run
		for range r.runs {
			run, err := r.compareValid(ctx, "pods-"+name, flags...)
			if err != nil {
				return err
			}
			runs = append(runs, run)
			fmt.Printf("%s: b/a %s, CPU %.3f, %s\n", name, showRatio(stats.Interval(run.Groups[0].Contenders[1].Ratio)), cpuRatio(run.Groups[0]), showRun(run))
		}
		series{}.summarize(runs)
	}
	return nil
}
