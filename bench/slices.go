package main

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

func init() {
	register("slices", "ratios of unlike contenders, in default slices and in long ones", benchSlices)
}

var unlikePairs = []matchup{
	{"garbage", twoApps(helloApp, helloApp+" --garbage 65536")},
	{"nginx", []string{"--app", helloApp, "--via", "direct,nginx-http"}},
}

func benchSlices(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("slices", flag.ExitOnError)
	long := flags.Duration("long", 4*time.Minute, "the budget of one pair's races in 1 s slices, in all; a part follows each default race")
	r, err := newRunner(ctx, flags, args, 3, namesOf(unlikePairs, matchupName)...)
	if err != nil {
		return err
	}
	var summary string
	for _, m := range unlikePairs {
		if !r.wants(m.name) {
			continue
		}
		lines, err := sliceBias(ctx, r, m, (*long / time.Duration(r.runs)).Round(time.Millisecond))
		if err != nil {
			return err
		}
		summary += lines
	}
	fmt.Print(summary)
	return nil
}

// ratios gathers the second contender's throughput over the first's from several races.
type ratios struct {
	reported       []record.Interval
	byRace, byBoot []float64
}

func (s *ratios) add(label string, run *record.Run) {
	a, b := run.Groups[0].Contenders[0], run.Groups[0].Contenders[1]
	s.reported = append(s.reported, b.Ratio)
	s.byRace = append(s.byRace, b.Ratio.Estimate)
	s.byBoot = append(s.byBoot, bootRatios(a, b)...)
	fmt.Printf("%-16s %s, %s\n", label, showRatio(stats.Interval(b.Ratio)), showRun(run))
}

// sliceBias alternates the two kinds of race, so that both meet the machine's drift, and returns their summary.
func sliceBias(ctx context.Context, r *runner, m matchup, part time.Duration) (string, error) {
	var short, long ratios
	for range r.runs {
		run, err := r.compareValid(ctx, "slices-"+m.name+"-default", m.args...)
		if err != nil {
			return "", err
		}
		short.add(m.name+" default", run)
		options := []string{"--slice", "1s", "--no-latency", "--budget", part.String(), "-c", strconv.Itoa(run.Groups[0].Params.Connections)}
		run, err = r.compareValid(ctx, "slices-"+m.name+"-long", slices.Concat(m.args, options)...)
		if err != nil {
			return "", err
		}
		long.add(m.name+" long", run)
	}
	reference := stats.GeoMean(long.byBoot)
	covering := 0
	for _, interval := range short.reported {
		covering += count(covers(interval, reference.Estimate))
	}
	// Boots give the narrower interval. Races give one that also holds if the boots of a race err together.
	return fmt.Sprintf("\n%s: default %s in %d boots; 1 s slices %s in %d boots\n"+
		"  default over long: %s by boots, %s by races\n"+
		"  %d of %d default intervals cover the long ratio, itself %s\n",
		m.name, showRatio(stats.GeoMean(short.byBoot)), len(short.byBoot), showRatio(reference), len(long.byBoot),
		showRatio(stats.WelchRatio(short.byBoot, long.byBoot)), showRatio(stats.PairedRatio(short.byRace, long.byRace)),
		covering, r.runs, showWidth(halfWidth(record.Interval(reference)))), nil
}
