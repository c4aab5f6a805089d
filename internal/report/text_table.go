package report

import (
	"slices"
	"strings"
)

const gutter = "  "

var barWidths = []int{24, 18, 12, 8, 6, 4}

// table gives up bar length, optional columns, pictures, and at last the names' place on their row, until it fits.
func (t *terminal) table(title string, all *table) {
	tables := []*table{all}
	for i, c := range slices.Backward(all.Columns) {
		if c.Optional {
			tables = append(tables, tables[len(tables)-1].without(func(j int, _ column) bool { return j == i }))
		}
	}
	tables = append(tables, tables[len(tables)-1].Figures())

	var lines []tableLine
	for _, namesInRow := range []bool{true, false} {
		for _, table := range tables {
			for _, bar := range barWidths {
				if lines = t.layOut(title, table, bar, namesInRow); t.fits(lines) {
					t.lines(lines)
					return
				}
			}
		}
	}
	t.lines(lines)
}

// A tableLine that is a name on its own may be as long as it likes.
type tableLine struct {
	text string
	name bool
}

func (t *terminal) fits(lines []tableLine) bool {
	return !slices.ContainsFunc(lines, func(l tableLine) bool { return !l.name && width(strings.TrimRight(l.text, " ")) > t.Width })
}

func (t *terminal) lines(lines []tableLine) {
	for _, l := range lines {
		t.line(l.text)
	}
}

func (t *terminal) layOut(title string, table *table, bar int, namesInRow bool) []tableLine {
	// columns[i][0] is the heading, and all of a column's strings are equally wide.
	columns := make([][]string, len(table.Columns))
	for i := range columns {
		columns[i] = t.column(table, i, bar)
	}
	names := columns[0]
	heading := t.paint(title, bold) + t.paint(brackets(table.Columns[0].Marks), yellow)
	columns[0] = []string{heading}
	for _, name := range names[1:] {
		columns[0] = append(columns[0], gutter+when(namesInRow, name))
	}
	widen(columns[0], 0, true)

	var lines []tableLine
	if spans := table.Spans(); spans != nil {
		var overs []string
		for _, s := range spans {
			room := -len(gutter)
			for _, c := range columns[s.First : s.First+s.Count] {
				room += width(c[0]) + len(gutter)
			}
			widen(columns[s.First], width(columns[s.First][0])+width(s.Title)-room, false)
			overs = append(overs, pad(t.paint(s.Title, dim), room, table.RangeWidth(s.First) > 0))
		}
		lines = append(lines, tableLine{text: strings.Join(overs, gutter)})
	}
	for r := range names {
		if r > 0 && !namesInRow {
			lines = append(lines, tableLine{gutter + names[r], true})
		}
		var parts []string
		for _, c := range columns {
			parts = append(parts, c[r])
		}
		lines = append(lines, tableLine{text: strings.Join(parts, gutter)})
	}
	return lines
}

// column lines up the figures, their intervals and their marks, each among their own kind.
func (t *terminal) column(table *table, i, bar int) []string {
	c := table.Columns[i]
	var figures, ranges, marks []string
	for _, r := range table.Rows {
		cell := r.Cells[i]
		figure := t.paint(cell.Text, join(";", when(r.Best && i < 2, bold), toneColours[cell.Tone]))
		if cell.Bar > 0 {
			figure = t.paint(drawBar(cell.Bar, bar), when(r.Best, green)+when(!r.Best, cyan))
		}
		figures = append(figures, figure)
		ranges = append(ranges, t.paint(when(cell.Range != "", " ("+cell.Range+")"), dim))
		marks = append(marks, t.paint(brackets(cell.Marks), yellow))
	}
	widen(figures, 0, c.Left)
	widen(ranges, 0, true)
	widen(marks, 0, true)
	head := t.paint(c.Head, dim)
	if len(figures) > 0 && width(ranges[0])+width(marks[0]) > 0 {
		// The heading stands over the figures, not over what follows them.
		head = pad(pad(head, width(figures[0]), c.Left)+t.paint(brackets(c.Marks), yellow), width(figures[0]+ranges[0]+marks[0]), true)
	} else {
		head += t.paint(brackets(c.Marks), yellow)
	}
	out := []string{head}
	for r := range figures {
		out = append(out, figures[r]+ranges[r]+marks[r])
	}
	widen(out, 0, c.Left)
	return out
}

// widen pads strings to the widest of them, and to at least atLeast.
func widen(list []string, atLeast int, left bool) {
	for _, s := range list {
		atLeast = max(atLeast, width(s))
	}
	for i, s := range list {
		list[i] = pad(s, atLeast, left)
	}
}

func drawBar(length float64, columns int) string {
	eighths := max(1, int(min(length, 1)*float64(columns*8)+0.5))
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}
