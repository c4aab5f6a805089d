package cli

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/tools"
)

func setupCommand() *cobra.Command {
	var list, quiet, binDir bool
	cmd := &cobra.Command{
		Use:   "setup [TOOL|GROUP...]",
		Short: "Fetch nginx and other missing programs, without root",
		Long: "Fetch the programs that are missing into your cache, and print where each one is.\n" +
			"No service is installed or started. With no argument, fetch nginx.\n\n" + setupGroupsHelp(),
		Example:   "  servebench setup\n  servebench setup suites\n  servebench setup caddy wrk\n  servebench setup --list",
		ValidArgs: slices.Concat(tools.ForUsers()),
		RunE: func(cmd *cobra.Command, args []string) error {
			if binDir {
				dir, err := tools.BinDir()
				fmt.Fprintln(cmd.OutOrStdout(), dir)
				return err
			}
			if len(args) == 0 && list {
				_, args = tools.ForUsers()
			} else if len(args) == 0 {
				args = []string{"nginx"}
			}
			names, err := tools.Expand(args)
			if err != nil {
				return usage(err)
			}
			if !list {
				err = installTools(cmd, names)
			}
			if !quiet && cmd.Context().Err() == nil {
				printToolPaths(cmd, names)
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&list, "list", false, "only say where each program is; fetch nothing")
	cmd.Flags().BoolVar(&binDir, "bin-dir", false, "only print the directory of fetched programs, for PATH")
	cmd.Flags().BoolVarP(&quiet, "quiet", "q", false, "do not print where each program is")
	return cmd
}

func setupGroupsHelp() string {
	help := "Groups:"
	groups, _ := tools.ForUsers()
	for _, group := range groups {
		names, _ := tools.Expand([]string{group})
		help += fmt.Sprintf("\n  %-9s %s", group, strings.Join(names, " "))
	}
	return help
}

// installTools goes on after a failure, so that one absent package costs only itself.
func installTools(cmd *cobra.Command, names []string) error {
	var missing []string
	for _, name := range names {
		err := tools.Install(cmd.Context(), name, cmd.ErrOrStderr())
		if cmd.Context().Err() != nil {
			return cmd.Context().Err()
		}
		if err != nil {
			complain(err)
			missing = append(missing, name)
		}
	}
	if len(missing) > 0 {
		return fmt.Errorf("still missing: %s", strings.Join(missing, ", "))
	}
	return nil
}

func printToolPaths(cmd *cobra.Command, names []string) {
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, name := range names {
		path, err := tools.Find(name)
		if err != nil {
			path = "missing"
		}
		fmt.Fprintf(table, "%s\t%s\n", name, path)
	}
	table.Flush()
}
