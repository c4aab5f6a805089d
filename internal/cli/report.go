package cli

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/report"
)

func reportCommand() *cobra.Command {
	var format, output string
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "report RUN",
		Short: "Show a saved run again, as text, a page, Markdown or data",
		Long: "Show a saved run. RUN is its directory, or its run.json.\n\n" +
			"  text        the terminal report\n" +
			"  html        one page with charts, which works offline\n" +
			"  md          Markdown for a pull request comment\n" +
			"  csv         a table for a spreadsheet\n" +
			"  json        the run itself\n" +
			"  benchstat   Go's benchmark format, a line for each boot",
		Example: "  servebench report runs/monday\n  servebench report runs/monday -o monday.html\n" +
			"  servebench report runs/monday --format md | gh pr comment --body-file -",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("name one saved run, such as a directory under %s", record.RunsDir)
			}
			return nil
		},
		RunE: func(_ *cobra.Command, args []string) error {
			switch {
			case asJSON:
				format = "json"
			case format == "":
				format = report.FormatFor(output)
			case format == "markdown":
				format = "md"
			case !slices.Contains(report.Formats(), format):
				return usagef("unknown format %q; choose one of %s", format, strings.Join(report.Formats(), ", "))
			}
			return showRun(args[0], format, output)
		},
	}
	cmd.Flags().StringVarP(&format, "format", "f", "", strings.Join(report.Formats(), ", ")+" (default: by the extension of -o, else text)")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to this `FILE` instead of stdout")
	cmd.Flags().BoolVar(&asJSON, "json", false, "the same as --format json")
	cmd.MarkFlagsMutuallyExclusive("format", "json")
	_ = cmd.RegisterFlagCompletionFunc("format", cobra.FixedCompletions(report.Formats(), cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func showRun(path, format, output string) error {
	run, err := record.Load(path)
	if err != nil {
		return usage(err)
	}
	if output == "" || output == "-" {
		if format == "text" {
			return printRun(run, false)
		}
		return report.Write(os.Stdout, run, format)
	}
	info, err := os.Lstat(output)
	if err == nil && (filepath.Base(output) == record.RunFile || sameFile(output, path) || sameFile(output, filepath.Join(path, record.RunFile))) {
		return usagef("%s is a saved run, which is never overwritten; choose another file with -o", output)
	}
	var out bytes.Buffer
	if err := report.Write(&out, run, format); err != nil {
		return err
	}
	if info != nil && !info.Mode().IsRegular() {
		// A pipe, a device or a link is written to, not replaced.
		return os.WriteFile(output, out.Bytes(), 0o666)
	}
	if err := record.Replace(output, out.Bytes()); err != nil {
		return fmt.Errorf("cannot write %s: %w; choose another file with -o", output, err)
	}
	return nil
}

func sameFile(a, b string) bool {
	first, errA := os.Stat(a)
	second, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(first, second)
}

// printRun writes a run's result to stdout, in colour only on a terminal.
func printRun(run *record.Run, asJSON bool) error {
	if asJSON {
		return report.Write(os.Stdout, run, "json")
	}
	var opt report.Options
	if fd := int(os.Stdout.Fd()); term.IsTerminal(fd) {
		opt.Color = os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
		opt.Width, _, _ = term.GetSize(fd)
	}
	return report.Terminal(os.Stdout, run, opt)
}
