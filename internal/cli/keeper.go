package cli

import (
	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/runner/process/keeper"
)

func keeperCommand() *cobra.Command {
	return &cobra.Command{
		Use:     keeper.Command,
		Short:   "Watch over one tier's processes (servebench runs this by itself)",
		Example: "  servebench " + keeper.Command,
		Hidden:  true,
		RunE:    func(_ *cobra.Command, dirs []string) error { return keeper.Main(dirs) },
	}
}
