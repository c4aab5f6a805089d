package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
	"github.com/servebench/servebench/serve"
)

func init() {
	register("route-loss", "how often a 5% gate names a rare route that became 50% slower", routeSeries{"route-loss", 10, 1.5}.run)
	register("route-same", "how often a 5% gate fails identical builds with ten routes", routeSeries{"route-same", 20, 1}.run)
	register("routes-app", "", serveRoutes)
}

// Nine routes have usualWeight and a cost of 1 each. The report is 5% of the requests, and at reportCost a tenth of the work.
const (
	usualWeight = 95.0 / 9
	reportCost  = 95.0 / 9 / 5
)

// serveRoutes takes the factor by which its report is slower.
func serveRoutes(ctx context.Context, args []string) error {
	factor, err := strconv.ParseFloat(strings.Join(args, " "), 64)
	if err != nil {
		return errors.New("usage: routes-app FACTOR")
	}
	return serve.RunContext(ctx, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cost := 1.0
		if r.URL.Path == "/report" {
			cost = reportCost * factor
		}
		work(cost)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"path":%q,"ok":true}`, r.URL.Path)
	}))
}

type routeSeries struct {
	name   string
	runs   int
	factor float64
}

func (s routeSeries) run(ctx context.Context, args []string) error {
	r, err := newRunner(ctx, flag.NewFlagSet(s.name, flag.ExitOnError), args, s.runs)
	self, selfErr := os.Executable()
	dir, dirErr := os.MkdirTemp("", "bench")
	if err := errors.Join(err, selfErr, dirErr); err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	traffic, file := "routes:\n  - {name: report, weight: 5, path: /report}\n", filepath.Join(dir, "traffic.yaml")
	for i := range 9 {
		traffic += fmt.Sprintf("  - {name: r%d, weight: %g, path: '/r%[1]d/{{int 1 10000}}'}\n", i, usualWeight)
	}
	if err := os.WriteFile(file, []byte(traffic), 0o644); err != nil {
		return err
	}
	app := func(factor float64) string { return fmt.Sprintf("%s routes-app %g", shellQuote(self), factor) }
	gates, named, totals, others := map[string]int{}, 0, 0, 0
	for i := range r.runs {
		run, err := r.compareValid(ctx, s.name, append(twoApps(app(1), app(s.factor)), "--traffic", file, "--fail-if-slower", "5%")...)
		if err != nil {
			return err
		}
		fails := func(which func(route string) bool) int {
			return count(slices.ContainsFunc(run.Gate.Checks, func(c record.GateCheck) bool { return which(c.Route) && c.Outcome == record.GateFailed }))
		}
		gates[run.Gate.Outcome]++
		named += fails(func(route string) bool {
			return route == "report" && strings.Contains(run.Gate.Summary, "route report")
		})
		totals += fails(func(route string) bool { return route == "" })
		others += fails(func(route string) bool { return route != "" && route != "report" })
		fmt.Printf("run %2d: total %s, report %s, %s\n", i+1, showRatio(stats.Interval(*run.Gate.Checks[0].Ratio)), showRatio(stats.Interval(*run.Gate.Checks[1].Ratio)), showRun(run))
	}
	fmt.Printf("\nof %d gates: %s; the report was named in %d, another route in %d, and the total failed in %d\n", r.runs, showCounts(gates), named, others, totals)
	return nil
}
