package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology/endpoint"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

// trafficFlags replace the one request by a mix, and shape an open loop.
type trafficFlags struct{ file, arrivals string }

func (f *trafficFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.file, "traffic", "", "send the mix in this `FILE`: routes in YAML, an access log, a HAR file, curl commands or vegeta's targets")
	flags.StringVar(&f.arrivals, "arrivals", "", "at a fixed rate, requests come `HOW`: even, or poisson as from independent users (default even)")
	_ = cmd.RegisterFlagCompletionFunc("arrivals", cobra.FixedCompletions(study.Arrivals, cobra.ShellCompDirectiveNoFileComp))
}

// read checks the flags, and gives nil without a file. Its errors are bad input.
func (f *trafficFlags) read(cmd *cobra.Command, request study.Request, urls ...string) (*study.Traffic, error) {
	given := cmd.Flags().Changed
	switch {
	case given("arrivals") && !slices.Contains(study.Arrivals, f.arrivals):
		return nil, fmt.Errorf("--arrivals: %w", study.Unknown("kind of arrivals", f.arrivals, study.Arrivals))
	case !given("traffic"):
		return nil, nil
	case f.file == "":
		return nil, errors.New("--traffic is empty; name a file")
	case given("path") || given("method") || given("body") || given("targets"):
		return nil, errors.New("each route of --traffic has its own path, method and body; leave out --path, -m, --body and --targets")
	}
	return study.ReadTraffic(f.file, request, urls...)
}

// needRate refuses --arrivals where nothing is sent at a rate.
func (f *trafficFlags) needRate(has bool) error {
	if f.arrivals == study.ArrivalsPoisson && !has {
		return usagef("--arrivals shapes load at a fixed rate, and there is none; add -R, or leave --arrivals out")
	}
	return nil
}

// noteTraffic says what was made of a recording, and warns of what the run does not send. t may be nil.
func noteTraffic(t *study.Traffic, urls ...string) (warnings warning.List) {
	if t == nil {
		return nil
	}
	for _, url := range urls {
		if e, err := endpoint.Parse(url); err == nil && strings.Trim(e.Path, "/") != "" {
			warnings.Add(warning.PathUnused)
		}
	}
	r := t.Recording()
	if r == nil {
		return warnings
	}
	fmt.Fprintln(os.Stderr, "Note:", format.Printable(strings.TrimSpace(t.Taken+" "+t.LeftOut), false))
	for _, fault := range r.Faults {
		if text := format.Printable(record.MaskText(fault.Text[:min(len(fault.Text), 8<<10)]), false); text != "" {
			fmt.Fprintf(os.Stderr, "  %s %d: %.100s\n", r.Unit, fault.Number, text)
		}
	}
	if t.LeftOut != "" {
		warnings.Add(warning.TrafficLeftOut.With(t.Taken, t.LeftOut))
	}
	return warnings
}

// loginsAtOnce is few, since a password's hash is slow on purpose and the logins would queue past their timeout.
const loginsAtOnce = 4

// logIn gives each connection its user. With an error, the users still have what they were given.
func logIn(ctx context.Context, source generator.Source, config load.Config) ([]load.User, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	users := make([]load.User, config.Connections)
	var group sync.WaitGroup
	for first := range loginsAtOnce {
		group.Go(func() {
			for i := first; i < len(users) && ctx.Err() == nil; i += loginsAtOnce {
				var err error
				if users[i], err = generator.LogIn(ctx, source, config, i); err != nil {
					stop(fmt.Errorf("user %d could not log in: %w", i+1, err))
				}
			}
		})
	}
	group.Wait()
	return users, context.Cause(ctx)
}
