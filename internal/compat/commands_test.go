package compat

import (
	"fmt"
	"testing"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/cli"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

func TestCommandsAndFlagsStay(t *testing.T) {
	root := cli.Commands()
	root.InitDefaultHelpCmd()
	root.InitDefaultVersionFlag()
	offered := commandLines(root)
	for _, kind := range study.ViaKinds() {
		offered = append(offered, "via "+kind)
	}
	for _, suite := range study.Suites() {
		offered = append(offered, "suite "+suite.Name)
	}
	keepsList(t, "testdata/commands.txt", offered)
}

func commandLines(cmd *cobra.Command) []string {
	cmd.InitDefaultHelpFlag()
	path := cmd.CommandPath()
	lines := []string{path}
	for _, flag := range append(visited(cmd.LocalFlags().VisitAll), visited(cmd.InheritedFlags().VisitAll)...) {
		lines = append(lines, fmt.Sprintf("%s --%s %s", path, flag.Name, flag.Value.Type()))
		if flag.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s -%s is --%s", path, flag.Shorthand, flag.Name))
		}
	}
	for _, child := range cmd.Commands() {
		lines = append(lines, commandLines(child)...)
	}
	return lines
}

func visited[T any](visitAll func(func(T))) (all []T) {
	visitAll(func(item T) { all = append(all, item) })
	return all
}

func TestExitCodesStay(t *testing.T) {
	const hello = "{servebench} app hello"
	for name, c := range map[string]struct {
		code int
		args []string
	}{
		"a result":      {0, []string{"--app", hello}},
		"no result":     {1, []string{"--app", "exit 1"}},
		"unknown flag":  {2, []string{"--no-such-flag"}},
		"bad value":     {2, []string{"--app", hello, "-c", "0"}},
		"a failed gate": {3, []string{"--app", hello, "--app", "exit 1", "--fail-if-slower", "5%"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			quick := []string{"compare", "--via", "direct", "-c", "2", "--budget", "300ms", "--warmup", "10ms", "--no-latency", "--out", t.TempDir()}
			tooltest.Output(t, c.code, append(quick, c.args...)...)
		})
	}
}
