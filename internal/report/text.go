package report

import (
	"bytes"
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rivo/uniseg"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

const (
	defaultWidth = 100
	minWidth     = 40
	// Logs are cut to keep the verdict on the screen; the run's directory has them whole.
	maxLogLines = 8
	maxLogWidth = 300
)

// SGR parameters.
const (
	bold   = "1"
	dim    = "2"
	red    = "31"
	green  = "32"
	yellow = "33"
	cyan   = "36"
)

var toneColours = map[tone]string{good: green, warn: yellow, bad: red}

type terminal struct {
	out *bytes.Buffer
	Options
	// told has the footnotes that were printed; each is printed once.
	told map[int]bool
}

func writeText(out *bytes.Buffer, run *record.Run, opt Options) {
	doc := build(run)
	opt.Width = min(max(cmp.Or(opt.Width, defaultWidth), minWidth), defaultWidth+20)
	t := &terminal{out: out, Options: opt, told: map[int]bool{}}
	for _, summary := range []bool{false, true} {
		for _, s := range doc.Sections {
			if s.Summary == summary {
				t.section(s)
			}
		}
	}
	t.notes(doc.Notes)
	t.gap()
	t.wrap("", "", doc.Partial, yellow)
	for _, sentence := range doc.Context {
		t.wrap("", "", sentence, "")
	}
	t.sentence(doc.Verdict)
}

func (t *terminal) section(s section) {
	t.gap()
	if s.Title != "" {
		t.line(t.paint("── "+s.Title+" "+strings.Repeat("─", max(0, min(t.Width, 80)-4-width(s.Title))), bold))
	}
	t.wrap("", "", s.Subtitle, dim)
	var notes []note
	for _, k := range s.Blocks {
		if !k.PageOnly {
			t.block(k)
			notes = append(notes, k.Notes...)
		}
	}
	t.notes(notes)
	for i, sentence := range s.Verdicts {
		if i == 0 {
			t.gap()
		}
		t.wrap("", "", sentence, when(i == len(s.Verdicts)-1, bold))
	}
}

func (t *terminal) block(k *block) {
	t.gap()
	if k.Table != nil {
		t.table(k.Title, k.Table)
	} else if k.Title != "" {
		t.line(t.paint(k.Title, bold))
	}
	t.facts(k.Facts)
	for line := range strings.Lines(string(k.Code)) {
		t.wrap("    ", "      ", strings.TrimSuffix(line, "\n"), dim)
	}
	for _, line := range k.Lines {
		t.wrap("  ", "    ", line, "")
	}
	for _, a := range k.Asides {
		t.wrap("  ", "    ", a.Name+" "+a.Status+brackets(a.Marks)+when(a.Reason != "", ": "+a.Reason), cmp.Or(when(a.Status == record.StatusSkipped, yellow), red))
		for _, line := range lastLines(a.Log) {
			t.line(t.paint("    │ "+line, dim))
		}
	}
}

var stackFrame = regexp.MustCompile(`^\s+at \S`)

// lastLines keeps only the first frame of a stack of Node or the JVM, whose error stands above it.
func lastLines(log []string) []string {
	if len(log) > maxLogLines {
		log = slices.CompactFunc(slices.Clone(log), func(a, b string) bool { return stackFrame.MatchString(a) && stackFrame.MatchString(b) })
	}
	lines := slices.Clone(log[max(0, len(log)-maxLogLines):])
	for i, line := range lines {
		if runes := []rune(line); len(runes) > maxLogWidth {
			lines[i] = string(runes[:maxLogWidth]) + "…"
		}
	}
	return lines
}

func (t *terminal) facts(facts []fact) {
	labels, values := 0, 0
	for _, f := range facts {
		labels = max(labels, width(f.Label))
		if f.Detail != "" {
			values = max(values, width(f.Value+brackets(f.Marks)))
		}
	}
	for _, f := range facts {
		start := gutter + pad(f.Label, labels, true) + gutter + pad(t.paint(f.Value, bold)+t.paint(brackets(f.Marks), yellow), values, true) + gutter
		if f.Detail == "" {
			t.line(start)
		}
		t.wrap(start, strings.Repeat(" ", width(start)), f.Detail, "")
	}
}

func (t *terminal) notes(notes []note) {
	first := true
	for _, n := range slices.SortedFunc(slices.Values(notes), func(x, y note) int { return x.Number - y.Number }) {
		if t.told[n.Number] {
			continue
		}
		if first {
			t.gap()
		}
		t.told[n.Number], first = true, false
		mark := "[" + itoa(n.Number) + "] "
		t.wrap(mark, strings.Repeat(" ", len(mark)), n.Message, yellow)
	}
}

// sentence keeps the verdict on one line where no one is watching, so that tail -1 gets all of it.
func (t *terminal) sentence(s string) {
	if t.Color {
		t.wrap("", "", s, bold)
	} else {
		t.line(s)
	}
}

func (t *terminal) wrap(first, rest, s, colour string) {
	line, empty := first, true
	for word := range strings.FieldsSeq(s) {
		if !empty && width(line)+1+width(word) > t.Width {
			t.line(t.paint(line, colour))
			line, empty = rest, true
		}
		line, empty = line+when(!empty, " ")+word, false
	}
	if !empty {
		t.line(t.paint(line, colour))
	}
}

func (t *terminal) line(s string) { t.out.WriteString(strings.TrimRight(s, " ") + "\n") }

// gap leaves one blank line, however often it is called.
func (t *terminal) gap() {
	if t.out.Len() > 0 && !bytes.HasSuffix(t.out.Bytes(), []byte("\n\n")) {
		t.out.WriteByte('\n')
	}
}

func (t *terminal) paint(s, colour string) string {
	if !t.Color || colour == "" || s == "" {
		return s
	}
	return "\x1b[" + colour + "m" + s + "\x1b[0m"
}

func brackets(marks []int) string {
	var numbers []string
	for _, n := range marks {
		numbers = append(numbers, itoa(n))
	}
	return when(len(marks) > 0, " ["+strings.Join(numbers, ",")+"]")
}

// width is in terminal columns, colours aside.
func width(s string) int { return uniseg.StringWidth(format.ColourCode.ReplaceAllString(s, "")) }

func pad(s string, to int, left bool) string {
	spaces := strings.Repeat(" ", max(0, to-width(s)))
	if left {
		return s + spaces
	}
	return spaces + s
}
