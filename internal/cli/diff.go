package cli

import (
	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/diff"
	"github.com/servebench/servebench/internal/record"
)

func diffCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "diff OLD_RUN NEW_RUN",
		Short: "Compare two saved runs",
		Long: "Set each contender of the new run against the old, and name every difference in host, versions\n" +
			"and settings. A run is its directory or its run.json. Exits 1 when the runs cannot be compared.\n\n" +
			"The runs were not interleaved, so the machine's drift is in every ratio. To judge a change,\n" +
			"race both builds with 'servebench compare --app OLD --app NEW'.",
		Example: "  servebench diff runs/monday runs/friday\n  servebench diff old.json new.json --json",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			var runs [2]*record.Run
			for i, path := range args {
				var err error
				if runs[i], err = record.Load(path); err != nil {
					return usage(err)
				}
			}
			result := diff.Compare(args[0], args[1], runs[0], runs[1])
			var err error
			if asJSON {
				err = printDocument(result)
			} else {
				err = result.WriteText(cmd.OutOrStdout())
			}
			if err == nil && !result.Comparable {
				return &exitError{code: exitNoResult}
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON document")
	return cmd
}
