package cli

import (
	"fmt"
	"math"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
)

type suiteListing struct {
	study.SuiteInfo
	Description   string   `json:"description"`
	EstimateS     float64  `json:"estimate_s"`
	FullEstimateS float64  `json:"full_estimate_s"`
	MissingTools  []string `json:"missing_tools"`
}

func suitesCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "suites",
		Short:   "List the built-in suites",
		Long:    "List the built-in suites, with about how long each takes. A suite is a study file like any other.",
		Example: "  servebench suites\n  servebench compare links\n  servebench init links",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			suites, err := listSuites()
			if err != nil {
				return err
			}
			if asJSON {
				return printDocument(map[string]any{"schema": record.Schema, "suites": suites})
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "suite\ttakes\t--full\twhat it compares")
			missing := ""
			for _, s := range suites {
				fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", s.Name, roughly(s.EstimateS), roughly(s.FullEstimateS), s.Summary)
				if len(s.MissingTools) > 0 {
					missing += fmt.Sprintf("%s lacks programs; run 'servebench setup %s'.\n", s.Name, strings.Join(s.MissingTools, " "))
				}
			}
			fmt.Fprintf(table, "\n%sRun one with 'servebench compare SUITE', or copy its file with 'servebench init SUITE'.\n", missing)
			return table.Flush()
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON document")
	return cmd
}

func listSuites() ([]suiteListing, error) {
	var suites []suiteListing
	for _, info := range study.Suites() {
		var plans [2]dryRun
		for i, full := range []bool{false, true} {
			s, err := study.Load(info.Name, study.Overrides{Full: full})
			if err != nil {
				return nil, err
			}
			plans[i] = planOf(s)
		}
		suites = append(suites, suiteListing{info, plans[0].Description, plans[0].EstimateS, plans[1].EstimateS, plans[0].MissingTools})
	}
	return suites, nil
}

// roughly rounds an estimate, so that it does not look exact.
func roughly(seconds float64) string {
	step := 5.0
	switch {
	case seconds >= 300:
		step = 60
	case seconds >= 60:
		step = 15
	}
	return format.Seconds(max(step, math.Round(seconds/step)*step))
}
