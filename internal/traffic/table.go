package traffic

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/servebench/servebench/load"
)

// ParseTable reads CSV whose first line names its columns. Spreadsheets in much of the world save it with semicolons.
func ParseTable(text string) (t load.Table, err error) {
	skipped := 0
	if rest, ok := strings.CutPrefix(text, "sep="); ok {
		_, text, _ = strings.Cut(rest, "\n")
		skipped++
	}
	first, _, _ := strings.Cut(strings.TrimLeft(text, "\n"), "\n")
	reader := csv.NewReader(strings.NewReader(text))
	reader.Comma = slices.MaxFunc([]rune{',', ';', '\t'}, func(a, b rune) int { return strings.Count(first, string(a)) - strings.Count(first, string(b)) })
	reader.FieldsPerRecord, reader.TrimLeadingSpace = -1, strings.Contains(first, ", ") || strings.Contains(first, "; ")
	for {
		row, err := reader.Read()
		var syntax *csv.ParseError
		switch {
		case errors.Is(err, io.EOF) && len(t.Rows) == 0:
			return t, errors.New("it has no rows; write the names of its columns on the first line, and the values under them")
		case errors.Is(err, io.EOF):
			return t, nil
		case errors.As(err, &syntax):
			return t, fmt.Errorf(`line %d has a stray quote; put the whole value in quotes, and double each " inside it`, syntax.StartLine+skipped)
		case strings.TrimSpace(strings.Join(row, "")) == "": // an empty row of a spreadsheet
		case t.Columns == nil:
			for _, name := range row {
				t.Columns = append(t.Columns, strings.TrimSpace(name))
			}
			for t.Columns[len(t.Columns)-1] == "" {
				t.Columns = t.Columns[:len(t.Columns)-1]
			}
		case len(row) < len(t.Columns) || strings.Join(row[len(t.Columns):], "") != "":
			line, _ := reader.FieldPos(0)
			return t, fmt.Errorf("line %d has %d values for %d columns; name the columns on the first line, and put a value that holds a %q in quotes",
				line+skipped, len(row), len(t.Columns), reader.Comma)
		default:
			t.Rows = append(t.Rows, row)
		}
	}
}
