package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/finding"
	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/progress"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/session"
	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/load"
)

func loadCommand() *cobra.Command {
	var f loadFlags
	cmd := &cobra.Command{
		Use:   "load [URL]",
		Short: "Send load to a running server, as wrk, ab and vegeta do",
		Long: "Send load to a running server, and check every response. Only a complete response with a\n" +
			"status from 200 to 399 counts towards the rate. With -R, latency runs from when each request was due.\n\n" +
			"URL is http://, https://, fcgi://, http+unix:///SOCKET or fcgi+unix:///SOCKET.",
		Example: "  servebench load -t2 -c100 -d30s --latency http://localhost:8080/\n" +
			"  servebench load --as ab -n 1000 -c 10 -k http://localhost:8080/\n" +
			"  servebench load -R 100/s --buckets '[0,2ms,4ms,6ms]' --targets targets.txt\n" +
			"  servebench load fcgi+unix:///run/php/fpm.sock --param SCRIPT_FILENAME=/srv/index.php",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 && f.as == "" {
				return pointToAs(fmt.Errorf("one URL is expected, not %q and %q; quote a value with spaces, and use --targets for several URLs", args[0], args[1]))
			}
			return nil
		},
		RunE: f.run,
	}
	f.add(cmd)
	return cmd
}

func (f *loadFlags) run(cmd *cobra.Command, args []string) error {
	plan, err := f.plan(cmd, args)
	if err != nil {
		return usage(err)
	}
	noteTimeLimitHabit(cmd, plan.config.Threads)
	warnings := append(f.request.path.warnings(), noteTraffic(plan.traffic, plan.url)...)
	var store *record.Store
	if f.out != "" {
		if store, err = record.Create(f.out); err != nil {
			return usage(err)
		}
		defer store.Close()
	}
	source, err := f.generator.open(cmd.Context())
	if err != nil {
		return err
	}
	defer source.Close()
	if err := generator.Check(source, plan.config, plan.burst); err != nil {
		return usage(err)
	}

	run := session.NewRun(record.KindLoad, buildVersion())
	maskValues(run.Command, slices.Concat(f.secrets, f.habits.cookies, []string{f.habits.basicAuth}))
	started := time.Now()
	result, err := f.send(cmd.Context(), source, plan)
	if run.Seed = plan.seed; plan.traffic != nil {
		for _, user := range plan.config.Traffic.Users {
			run.Secrets = append(run.Secrets, record.SecretsOfUser(user)...)
		}
	}
	if result == nil {
		return f.neverRan(run, plan, err)
	}
	run.ElapsedS, run.Partial = time.Since(started).Seconds(), cmd.Context().Err() != nil
	run.Host.Engine = source.Info().Name
	if f.generator.driver != "" {
		if version := tools.Version(context.WithoutCancel(cmd.Context()), f.generator.driver); version != "" {
			run.Versions[f.generator.driver] = version
		}
	}
	run.Load = loadRecord(plan, result)
	run.Warnings = append(warnings, loadWarnings(plan, result, source.Info(), err)...)
	err = f.print(run)
	if f.glossary != "" && len(run.Warnings)+len(run.Load.Advice) > 0 {
		fmt.Fprintf(os.Stderr, "Note: the advice names load's own flags. With --as %s, %s.\n", f.as, f.glossary)
	}
	if store != nil {
		err = errors.Join(err, cmp.Or(store.Save(run), session.SavePage(store, run)))
	}
	return errors.Join(err, noCorrectResponse(cmd.Context(), &result.Result, run))
}

// send returns a Result whenever there is something to report, with or without an error.
func (f *loadFlags) send(ctx context.Context, source generator.Source, plan loadPlan) (*generator.Result, error) {
	line := &progress.Line{}
	if !f.quiet {
		line = progress.Show(false)
	}
	defer line.Close()
	if t := plan.config.Traffic; t != nil && len(t.Login) > 0 {
		line.Set("logging in", 0)
		users, err := logIn(ctx, source, plan.config)
		if t.Users = users; err != nil {
			return nil, err
		}
	}
	g, err := source.Open(ctx, plan.config)
	if err != nil {
		return nil, err
	}
	defer g.Close()
	line.Set("connecting", 0)
	if err := g.Connect(ctx); err != nil {
		return nil, err
	}
	line.Set("sending", 0)
	plan.burst.OnSecond = runningTotal(plan.burst, line.Set)
	return g.Run(ctx, plan.burst)
}

// runningTotal reports the requests so far, and each second's figures.
func runningTotal(burst load.Burst, report func(activity string, done float64)) func(load.Second) {
	var ended, failed int64
	return func(s load.Second) {
		ended, failed = ended+s.OK+s.Failed, failed+s.Failed
		text := fmt.Sprintf("%s requests  %s failed  %s req/s", format.Count(ended), format.Count(failed), format.Rate(s.RPS()))
		if s.Latency.Count() > 0 {
			text += "  p99 " + format.Millis(s.Latency.Quantile(0.99).Seconds()*1e3)
		}
		// It ends at whichever limit comes first, and 0 is none.
		report(text, max(float64(ended)/float64(cmp.Or(burst.Requests, math.MaxInt64)), float64(s.Start+s.Width)/float64(cmp.Or(burst.Duration, math.MaxInt64))))
	}
}

// neverRan explains why no load was sent. A script that asked for JSON gets the
// attempt to connect as one failed request.
func (f *loadFlags) neverRan(run *record.Run, plan loadPlan, err error) error {
	if _, ok := errors.AsType[*generator.LostError](err); ok {
		return fmt.Errorf("%w\nThe load is not reported, since the server would look slower than it is. Run it again", err)
	}
	failure, ok := errors.AsType[*load.Error](err)
	if !ok || failure.Cause == "" {
		return err
	}
	if failure.Cause == load.CauseDescriptors {
		return usage(err)
	}
	err = fmt.Errorf("%s\n%s", record.MaskText(err.Error()), finding.Advice(&load.Result{}, failure.Cause, 0))
	if len(f.generator.prefixes) > 0 {
		err = fmt.Errorf("%w The generator's machine must reach that address; localhost there is its own", err)
	}
	if !f.json {
		return err
	}
	run.Partial = false
	run.Load = loadRecord(plan, &generator.Result{Result: load.Result{
		Requests: 1, Failed: 1,
		Errors:     map[load.Cause]int64{failure.Cause: 1},
		FirstError: map[load.Cause]string{failure.Cause: failure.Error()},
	}})
	return errors.Join(err, f.print(run))
}

func (f *loadFlags) print(run *record.Run) error {
	shown := record.Masked(run)
	if !f.json {
		if !f.latency {
			shown.Load.Distribution = nil
		}
		return printRun(shown, false)
	}
	return printDocument(struct {
		Schema  int    `json:"schema"`
		Engine  string `json:"engine,omitempty"`
		Partial bool   `json:"partial"`
		*record.LoadResult
		Warnings []record.Warning `json:"warnings"`
	}{record.Schema, shown.Host.Engine, shown.Partial, shown.Load, shown.Warnings})
}

// noCorrectResponse is the error of a run that ended by itself and has no rate to give.
func noCorrectResponse(ctx context.Context, r *load.Result, run *record.Run) error {
	switch {
	case r.OK > 0 || ctx.Err() != nil:
		return nil
	case r.Failed == 0:
		return errors.New("no response arrived; check that the server answers, and that -d is long enough for a request")
	}
	cause := commonestCause(r)
	return fmt.Errorf("no request succeeded (%s: %s)", cause, record.Masked(run).Load.Examples[string(cause)])
}
