package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/servebench/servebench/internal/generator"
)

func agentCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "agent",
		Short: "Send load for another servebench (started by --generator)",
		Long: "Take orders on standard input and send the load that they ask for. --generator starts this\n" +
			"command for you. It opens no port, and stops its load as soon as standard input closes.",
		Example: "  servebench load http://10.0.0.5:8080/ --generator 'ssh loadbox'",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if term.IsTerminal(int(os.Stdin.Fd())) {
				return usagef("the agent needs pipes, not a terminal; start it with --generator, and without -t for ssh or kubectl")
			}
			// On the same machine Ctrl-C reaches both ends, and the other still wants what ran so far.
			signal.Ignore(os.Interrupt)
			ctx, stop := signal.NotifyContext(context.WithoutCancel(cmd.Context()), syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			return generator.Agent(ctx, os.Stdin, os.Stdout, buildVersion())
		},
	}
}
