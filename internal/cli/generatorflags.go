package cli

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/generator"
)

// generatorFlags say where load comes from.
type generatorFlags struct {
	driver   string
	prefixes []string
}

func (f *generatorFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.driver, "driver", "", "send the load with the real `TOOL`: "+strings.Join(generator.Drivers(), ", "))
	_ = cmd.RegisterFlagCompletionFunc("driver", cobra.FixedCompletions(generator.Drivers(), cobra.ShellCompDirectiveNoFileComp))
	flags.StringArrayVar(&f.prefixes, "generator", nil, "send the load from behind this command `PREFIX`, such as 'ssh HOST' (repeatable)")
}

// open starts the agents, if any. The caller closes the Source.
func (f *generatorFlags) open(ctx context.Context) (generator.Source, error) {
	switch {
	case f.driver != "" && len(f.prefixes) > 0:
		return nil, usagef("--driver runs only on this machine; give it or --generator, not both")
	case slices.ContainsFunc(f.prefixes, func(prefix string) bool { return strings.TrimSpace(prefix) == "" }):
		return nil, usagef("--generator is empty; give a command that runs another, such as 'ssh HOST'")
	case len(f.prefixes) > 0:
		return generator.Remote(ctx, f.prefixes, buildVersion())
	case f.driver != "":
		source, err := generator.Driver(f.driver)
		if !slices.Contains(generator.Drivers(), f.driver) {
			return nil, usage(err)
		}
		return source, err
	}
	return generator.Local(), nil
}
