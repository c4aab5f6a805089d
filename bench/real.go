package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"syscall"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

func init() {
	register("real", "Express, Spring Boot and Django: the race against their steady rates", benchReal)
}

type realApp struct {
	recipe
	// warmup is the unbroken load after which its rate has stopped rising, on one core.
	warmup time.Duration
}

var realApps = []realApp{
	{recipe{"express", "npm ci --ignore-scripts --no-audit --no-fund", "NODE_ENV=production node {dir}/server.js"}, 15 * time.Second},
	{recipe{"spring", "mvn --batch-mode --quiet package", "java -jar {dir}/target/shop.jar"}, time.Minute},
	// With a timeout, gunicorn would replace its warm workers after a SIGSTOP.
	{recipe{"django", "python3 -m venv venv && venv/bin/pip install --quiet -r requirements.txt",
		"{dir}/venv/bin/gunicorn --chdir {dir} --workers 2 --timeout 0 --no-control-socket --bind 127.0.0.1:$PORT shop"}, 3 * time.Second},
}

// rewarm refills the caches after a SIGSTOP, and lets overdue timers fire.
const rewarm = 2 * time.Second

// realTrial is how each race is set against unbroken load.
type realTrial struct {
	*runner
	connections, windows int
	warmup               time.Duration
}

func benchReal(ctx context.Context, args []string) error {
	var t realTrial
	flags := flag.NewFlagSet("real", flag.ExitOnError)
	flags.IntVar(&t.connections, "c", saturating, "connections of the unbroken load")
	flags.IntVar(&t.windows, "windows", 10, "seconds of unbroken load that are measured before each race, and after it")
	flags.DurationVar(&t.warmup, "warmup", 0, "unbroken load before the first window (default: what each app needs)")
	installOnly := flags.Bool("install", false, "only build the apps, and print the commands that start them")
	var err error
	t.runner, err = newRunner(ctx, flags, args, 1, namesOf(realApps, func(a realApp) string { return a.name })...)
	if err != nil {
		return err
	}
	if t.windows < 1 {
		return errors.New("-windows must be 1 or more")
	}
	var summary string
	for _, app := range realApps {
		if !t.wants(app.name) {
			continue
		}
		command, err := app.install(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("%-8s %s\n", app.name, command)
		if *installOnly {
			continue
		}
		line, err := t.measure(ctx, app, command)
		if err != nil {
			return err
		}
		summary += line
	}
	fmt.Print("\n", summary)
	return nil
}

// measure puts each race between two sets of windows on one warm copy, since
// the machine's speed drifts. It returns the app's line of the summary.
func (t realTrial) measure(ctx context.Context, app realApp, command string) (string, error) {
	warm, err := startServer(ctx, command)
	if err != nil {
		return "", err
	}
	defer warm.stop()
	if t.warmup > 0 {
		app.warmup = t.warmup
	}
	label := "real-" + app.name
	before, err := t.steadyRates(ctx, label+"-steady", warm, t.connections, app.warmup, t.windows)
	if err != nil {
		return "", err
	}
	var runs []*record.Run
	var quotients, elapsed []float64
	windows := slices.Clone(before)
	for i := range t.runs {
		run, err := t.raceAlone(ctx, label, warm, command)
		if err != nil {
			return "", err
		}
		after, err := t.steadyRates(ctx, label+"-steady", warm, t.connections, rewarm, t.windows)
		if err != nil {
			return "", err
		}
		raced, steady := run.Groups[0].Contenders[0].RPS, stat.Mean(slices.Concat(before, after), nil)
		fmt.Printf("%-8s run %d: race/steady %.2f; race %.0f a second, steady at -c %d %s before and %s after; %s\n",
			app.name, i+1, raced/steady, raced, t.connections, showRates(before), showRates(after), showRun(run))
		runs = append(runs, run)
		quotients = append(quotients, raced/steady)
		elapsed = append(elapsed, run.ElapsedS)
		windows = append(windows, after...)
		before = after
	}
	// Neighbouring races share windows, and neighbouring windows the machine's speed, so a t interval would be too narrow.
	mean, deviation := stat.MeanStdDev(windows, nil)
	return fmt.Sprintf("%-8s race/steady %.2f; steady %s, standard deviation %.0f%%; a race takes %.0f s; %s\n",
		app.name, stats.GeoMean(quotients).Estimate, showRates(windows), 100*deviation/mean, median(elapsed), showWarned(runs)), nil
}

// raceAlone races the app while the warm copy is stopped, so that the copy's timers and compilers take no CPU.
func (t realTrial) raceAlone(ctx context.Context, label string, warm *server, command string) (*record.Run, error) {
	if err := warm.signal(syscall.SIGSTOP); err != nil {
		return nil, err
	}
	run, err := t.compareValid(ctx, label, "--app", command, "--via", "direct")
	return run, errors.Join(err, warm.signal(syscall.SIGCONT))
}

// showRates gives the mean, the least and the greatest.
func showRates(rates []float64) string {
	return fmt.Sprintf("%.0f (windows %.0f to %.0f)", stat.Mean(rates, nil), slices.Min(rates), slices.Max(rates))
}
