// Package cli turns arguments into calls on the other packages, and their
// errors into exit codes. Each command has a file, and a line in the table.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/format"
)

// Exit codes. Scripts depend on them.
const (
	exitNoResult    = 1
	exitUsage       = 2
	exitGate        = 3
	exitInterrupted = 130
)

// version is set by the linker in release archives.
var version string

// commands is the table of commands. Help lists them by name.
var commands = []func() *cobra.Command{
	adviseCommand, compareCommand, capacityCommand, tuneCommand, soakCommand, drillCommand, loadCommand,
	reportCommand, diffCommand, exportCommand,
	suitesCommand, initCommand, doctorCommand, setupCommand, appCommand,
	agentCommand, keeperCommand, podCommand,
}

// exitError chooses the exit code. With a nil err nothing is printed.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit code %d", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// usage marks err as bad input. Any other error from a command exits 1.
func usage(err error) error {
	if err == nil {
		return nil
	}
	return &exitError{exitUsage, err}
}

func usagef(format string, args ...any) error { return usage(fmt.Errorf(format, args...)) }

// Main runs one command and returns its exit code. SIGINT, SIGTERM and SIGHUP
// cancel the command's context; a second signal ends the process at once.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	context.AfterFunc(ctx, stop)

	started := false
	root := Commands()
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	root.SetArgs(shieldTheirs(args))
	cmd, err := root.ExecuteContextC(ctx)

	var exit *exitError
	switch {
	case ctx.Err() != nil:
		if err != nil && !errors.Is(err, context.Canceled) && !errors.As(err, &exit) {
			complain(err)
		}
		return exitInterrupted
	case err == nil:
		return 0
	case !started:
		complain(fmt.Errorf("%w\nRun '%s --help' for usage", err, cmd.CommandPath()))
		return exitUsage
	case errors.As(err, &exit):
		if exit.err != nil {
			complain(err)
		}
		return exit.code
	default:
		complain(err)
		return exitNoResult
	}
}

func complain(err error) {
	fmt.Fprintf(os.Stderr, "servebench: %s\n", format.Printable(err.Error(), true))
}

// Commands is the tree of commands, hidden ones included.
func Commands() *cobra.Command {
	root := &cobra.Command{
		Use:   "servebench",
		Short: "Find out how an app is best served",
		Long: "servebench starts real servers, checks that they send the same answer, races them in short\n" +
			"interleaved slices, and names a winner only when the evidence carries it.",
		Example:       "  servebench advise ~/shop\n  servebench compare\n  servebench compare --app './myapp -port {port}' --path /items",
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	for _, command := range commands {
		root.AddCommand(command())
	}
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(servebench completion bash)"
	}
	return root
}

// buildVersion is the release's version, else the one that go install stamped.
func buildVersion() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}
