package main

import (
	"context"
	"flag"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/stack"
	"github.com/servebench/servebench/internal/stats"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/load"
)

func init() { register("slices", "sliced throughput against continuous throughput", sliceBias) }

func sliceBias(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("slices", flag.ExitOnError)
	pairs := flags.Int("pairs", 100, "turns of each kind of load, for each app")
	turn := flags.Duration("turn", time.Second, "the length of a turn")
	only := flags.String("only", "", "measure only the app of this name")
	if err := flags.Parse(args); err != nil {
		return err
	}
	lab, stop, err := pinnedLab(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = stop() }()
	for _, app := range []struct {
		name, flags string
		// An app that sleeps is hardly touched by noise, and needs few pairs.
		pairs int
	}{{"fast", "", *pairs}, {"sleeps", "--sleep 20ms", max(4, *pairs/10)}, {"garbage", "--garbage 65536", *pairs}} {
		if !strings.HasPrefix(app.name, *only) {
			continue
		}
		ratio, slice, err := slicedOverContinuous(ctx, lab, "{servebench} app hello "+app.flags, app.pairs, *turn)
		if err != nil {
			return err
		}
		fmt.Printf("%-8s slices of %v, %d pairs: sliced over continuous %s\n", app.name, slice, app.pairs, showRatio(ratio))
	}
	return nil
}

// pinnedLab is a lab such as compare sets up.
func pinnedLab(ctx context.Context) (lab *race.Lab, stop func() error, err error) {
	binary, err := buildServebench(ctx)
	if err != nil {
		return nil, nil, err
	}
	generators, servers, err := host.SplitCPUs(nil)
	if err != nil {
		return nil, nil, err
	}
	if err := host.PinSelf(generators); err != nil {
		return nil, nil, err
	}
	processes, err := stack.Open(stack.Options{Self: binary, ServerCPUs: servers})
	if err != nil {
		return nil, nil, err
	}
	lab = &race.Lab{
		Starter: race.Processes{Stack: processes}, Source: generator.Local(), Machine: race.Host{}, Fetch: load.Fetch,
		GeneratorCPUs: generators, ServerCPUs: servers,
		Threads: host.Parallelism(generators), ServerCores: float64(host.Parallelism(servers)),
	}
	runtime.GOMAXPROCS(lab.Threads + 1)
	return lab, processes.Close, nil
}

// slicedOverContinuous boots two copies of an app. In turns, they are raced in
// the slices that compare would choose, and one of them is loaded without a break.
func slicedOverContinuous(ctx context.Context, lab *race.Lab, command string, pairs int, turn time.Duration) (stats.Interval, time.Duration, error) {
	group := study.Group{Connections: 100}
	for _, name := range []string{"a", "b"} {
		group.Contenders = append(group.Contenders,
			study.Contender{App: study.App{Name: name, Command: command}, Via: study.Via{Name: "direct", Kind: "direct"}})
	}
	field, err := lab.Field(ctx, group)
	if err != nil {
		return stats.Interval{}, 0, err
	}
	boot, err := field.Boot(ctx)
	if err != nil {
		return stats.Interval{}, 0, err
	}
	defer boot.Stop()
	if len(boot.Lanes) != 2 {
		return stats.Interval{}, 0, fmt.Errorf("%s did not start", command)
	}
	slice := time.Duration(field.Result().SliceMS * float64(time.Millisecond))

	sliced, continuous := make([]float64, pairs), make([]float64, pairs)
	for i := 0; i < 2*pairs && err == nil; i++ {
		// The order is sliced, continuous, continuous, sliced, so that a trend cancels.
		if i%4 == 0 || i%4 == 3 {
			sliced[i/2], err = slicedRate(ctx, boot.Lanes, turn)
		} else {
			continuous[i/2], err = continuousRate(ctx, boot.Lanes[i/4%2], turn)
		}
	}
	return stats.PairedRatio(sliced, continuous), slice, err
}

func slicedRate(ctx context.Context, lanes []*race.Lane, turn time.Duration) (float64, error) {
	var ok int64
	var span time.Duration
	for span < turn {
		for _, lane := range lanes {
			s, err := lane.Slice(ctx)
			if err != nil {
				return 0, err
			}
			ok, span = ok+s.OK, span+s.Span
		}
	}
	return float64(ok) / span.Seconds(), nil
}

// continuousRate counts the replies that came before the deadline, as wrk does.
func continuousRate(ctx context.Context, lane *race.Lane, turn time.Duration) (float64, error) {
	s, err := lane.Measure(ctx, load.Burst{Duration: turn})
	if err != nil {
		return 0, err
	}
	return float64(s.Steady.OK) / s.Steady.Duration.Seconds(), nil
}
