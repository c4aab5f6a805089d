package report

import (
	"reflect"
	"regexp"
	"slices"

	"github.com/servebench/servebench/internal/format"
)

// A document is what a report says, with no layout. Fields are exported for the page's template.
type document struct {
	Kind string
	// Verdict is the one sentence; Context are those that qualify it.
	Verdict string
	Context []string
	Badge   string
	Tone    tone
	Partial string
	Meta    []string
	// About says what was compared, and Next what to do with the result. Only the page has them.
	About, Next string
	// Notes are the warnings that belong to no figure.
	Notes    []note
	Sections []section
	Repeat   repeat
}

var sentenceEnd = regexp.MustCompile(`\. `)

// Headline splits a long verdict after its first sentence, so that the page can set the rest smaller.
func (d *document) Headline() [2]string {
	const longest = 110
	if at := sentenceEnd.FindStringIndex(d.Verdict); at != nil && len(d.Verdict) > longest {
		return [2]string{d.Verdict[:at[1]], d.Verdict[at[1]:]}
	}
	return [2]string{d.Verdict}
}

// A tone colours a word that already says the same.
type tone string

const (
	good tone = "good"
	warn tone = "warn"
	bad  tone = "bad"
)

type section struct {
	Title, Subtitle string
	// Verdicts end the section of one group among several.
	Verdicts []string
	Blocks   []*block
	// Summary sections open a page, and close the terminal's report.
	Summary bool
	Folded  bool
}

// A block is one topic. Only the page shows charts, paths, and blocks that are PageOnly.
type block struct {
	Title, Caption string
	Facts          []fact
	Charts         []*chart
	Table          *table
	// Code is lines to copy.
	Code   verbatim
	Lines  []string
	Asides []aside
	Paths  []path
	// Notes are the warnings whose marks stand in this block.
	Notes    []note
	PageOnly bool
	// OffPage blocks list what the page has a chart for.
	OffPage bool
}

type note struct {
	Number  int
	Message string
}

type fact struct {
	Label, Value, Detail string
	Marks                []int
}

// A table's first column names its rows.
type table struct {
	Columns []column
	Rows    []row
}

type column struct {
	// Over is a heading that neighbouring columns share.
	Over, Head string
	Marks      []int
	Left       bool
	// Optional columns give way in a narrow terminal.
	Optional bool
	// Picture columns draw with characters what the page has a chart for.
	Picture bool
}

type row struct {
	// Style picks a contender's colour, shape and dashes. 0 is none.
	Style int
	Best  bool
	Cells []cell
}

type cell struct {
	Text string
	// Range is the 95% interval.
	Range string
	Marks []int
	Tone  tone
	// Bar is a length from 0 to 1, in a Picture column.
	Bar float64
}

// An aside is a contender that has no figures.
type aside struct {
	Name, Status, Reason string
	Log                  []string
	Marks                []int
}

type path struct {
	Name  string
	Style int
	Nodes []node
	Why   string
}

type node struct {
	// Link leads to the node.
	Link, Name, Detail string
	Limit              bool
}

type repeat struct {
	Command verbatim
	Masked  bool
	Facts   []fact
	Files   []file
}

type file struct {
	Name, Owner string
	Text        verbatim
}

// verbatim is text that keeps its lines.
type verbatim string

// add appends a row.
func (t *table) add(style int, best bool, cells ...cell) {
	t.Rows = append(t.Rows, row{style, best, cells})
}

// without is a copy of t that lacks the columns that drop picks.
func (t *table) without(drop func(i int, c column) bool) *table {
	out := &table{Rows: slices.Clone(t.Rows)}
	for r := range out.Rows {
		out.Rows[r].Cells = nil
	}
	for i, c := range t.Columns {
		if drop(i, c) {
			continue
		}
		out.Columns = append(out.Columns, c)
		for r := range out.Rows {
			out.Rows[r].Cells = append(out.Rows[r].Cells, t.Rows[r].Cells[i])
		}
	}
	return out
}

// compact drops the columns that no row fills, so that builders need not know what was measured.
func (t *table) compact() *table {
	return t.without(func(i int, _ column) bool {
		return i > 0 && !slices.ContainsFunc(t.Rows, func(r row) bool { return r.Cells[i].Text != "" || r.Cells[i].Bar > 0 })
	})
}

// Figures is t without its Picture columns.
func (t *table) Figures() *table { return t.without(func(_ int, c column) bool { return c.Picture }) }

// RangeWidth is the length of a column's longest interval, by which the page lines up its figures.
func (t *table) RangeWidth(column int) (longest int) {
	for _, r := range t.Rows {
		longest = max(longest, width(r.Cells[column].Range))
	}
	return longest
}

// A span is a run of columns under one heading.
type span struct {
	Title        string
	First, Count int
}

// Spans is nil when no column has a heading over it.
func (t *table) Spans() []span {
	var spans []span
	for i, c := range t.Columns {
		if n := len(spans); n > 0 && spans[n-1].Title == c.Over {
			spans[n-1].Count++
		} else {
			spans = append(spans, span{c.Over, i, 1})
		}
	}
	if len(spans) == 1 && spans[0].Title == "" {
		return nil
	}
	return spans
}

// cleanAll makes every string under v harmless to show, so that no builder can forget to.
func cleanAll(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(format.Printable(v.String(), v.Type() == reflect.TypeFor[verbatim]()))
	case reflect.Pointer:
		cleanAll(v.Elem())
	case reflect.Struct:
		for i := range v.NumField() {
			cleanAll(v.Field(i))
		}
	case reflect.Slice:
		for i := range v.Len() {
			cleanAll(v.Index(i))
		}
	}
}
