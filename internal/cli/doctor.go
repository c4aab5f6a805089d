package cli

import (
	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/doctor"
)

func doctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that this machine is fit to measure on",
		Long: "Check the programs, limits, CPUs, namespaces and noise of this machine, and give a fix for\n" +
			"each finding. It changes nothing, and exits 0 whatever it finds.",
		Example: "  servebench doctor\n  servebench doctor --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := doctor.Examine(cmd.Context())
			if err != nil {
				return err
			}
			if !asJSON {
				return report.Write(cmd.OutOrStdout())
			}
			return printDocument(report)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON document")
	return cmd
}
