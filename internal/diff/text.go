package diff

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/servebench/servebench/internal/format"
)

// WriteText writes the diff for a terminal.
func (d *Diff) WriteText(w io.Writer) error {
	var text strings.Builder
	table(&text, [][]string{d.Old.cells("old"), d.New.cells("new")})
	throughput := [][]string{{"contender", "old req/s", "new req/s", "new/old", "95% interval", "outcome"}}
	latency := [][]string{{"contender", "latency p50", "latency p99"}}
	cost := [][]string{{"contender", "tier", "CPU a request", "peak memory"}}
	notes := [][]string{{"Notes"}}
	for _, row := range d.Rows {
		name := row.name()
		throughput = append(throughput, row.cells())
		if row.P50 != nil {
			latency = append(latency, []string{name, row.P50.text(format.Millis), row.P99.text(format.Millis)})
		}
		for _, t := range row.Tiers {
			cost = append(cost, []string{name, t.Name, t.CPU.text(format.Micros), t.Memory.text(format.Bytes[float64])})
		}
		if row.Reason != "" {
			notes = append(notes, []string{"  " + name + ": " + row.Reason})
		}
	}
	differences := [][]string{{"Differences in host, versions and settings"}}
	for _, each := range d.Differences {
		differences = append(differences, []string{fmt.Sprintf("  %s: %s → %s", each.What, cmp.Or(each.Old, "not set"), cmp.Or(each.New, "not set"))})
	}
	if len(d.Differences) == 0 {
		differences = append(differences, []string{"  none"})
	}
	for _, rows := range [][][]string{throughput, latency, cost, notes, differences} {
		if len(rows) > 1 {
			table(&text, rows)
		}
	}
	for _, warning := range d.Warnings {
		table(&text, [][]string{{"warning: " + warning.Message}})
	}
	_, err := io.WriteString(w, text.String()+format.Printable(d.Summary, false)+"\n")
	return err
}

func (s Side) cells(label string) []string {
	return []string{label, s.Path, s.Kind, s.Started.UTC().Format(time.DateTime) + " UTC"}
}

func (r Row) name() string {
	if r.Group == "" {
		return r.Contender
	}
	return r.Contender + " (" + r.Group + ")"
}

func (r Row) cells() []string {
	cells := append([]string{r.name()}, slices.Repeat([]string{format.None}, 4)...)
	if r.RPS != nil {
		cells[1], cells[2] = format.Rate(r.RPS.Old), format.Rate(r.RPS.New)
	}
	if r.Ratio != nil {
		cells[3] = format.Ratio(r.Ratio.Estimate)
	}
	if r.Ratio != nil && r.Ratio.High > 0 {
		cells[4] = format.Ratio(r.Ratio.Low) + " to " + format.Ratio(r.Ratio.High)
	}
	return append(cells, strings.ReplaceAll(r.Outcome, "-", " "))
}

func (c *Change) text(unit func(float64) string) string {
	if c == nil {
		return format.None
	}
	return unit(c.Old) + " → " + unit(c.New)
}

func table(text *strings.Builder, rows [][]string) {
	aligned := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	for _, cells := range rows {
		for i := range cells {
			cells[i] = format.Printable(cells[i], false)
		}
		fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	aligned.Flush()
	text.WriteString("\n")
}
