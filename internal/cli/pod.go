package cli

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/runner/kubernetes/inpod"
)

func podCommand() *cobra.Command {
	return &cobra.Command{
		Use:       inpod.Command + " JOB",
		Short:     "Wait, or measure, inside a pod (servebench runs this by itself)",
		Example:   "  servebench " + inpod.Command + " " + inpod.Idle,
		Hidden:    true,
		ValidArgs: []string{inpod.Idle, inpod.Install, inpod.Meter},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch args[0] {
			case inpod.Install:
				return inpod.Copy()
			case inpod.Meter:
				return inpod.Measure(os.Stdin, os.Stdout, buildVersion())
			}
			<-cmd.Context().Done()
			return nil
		},
	}
}
