package report

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/record"
)

// maxComment stays under GitHub's limit of 65,536 characters, with room for the ending.
const maxComment = 60_000

type markdown struct {
	told map[int]bool
}

func writeMarkdown(out *bytes.Buffer, run *record.Run) error {
	doc, m := build(run), &markdown{told: map[int]bool{}}
	parts := []string{"### " + escape(doc.Verdict), when(doc.Partial != "", "> **"+doc.Partial+"**")}
	for _, sentence := range doc.Context {
		parts = append(parts, escape(sentence))
	}
	parts = append(parts, m.notes(doc.Notes))
	for _, s := range summariesFirst(doc.Sections) {
		parts = append(parts, m.section(s))
	}
	for _, part := range append(parts, repeatMarkdown(doc)) {
		if out.Len()+len(part) > maxComment {
			out.WriteString("The rest is too long for a comment. `servebench report RUN --format html` has all of it.\n")
			break
		}
		out.WriteString(when(part != "", part+"\n\n"))
	}
	out.Truncate(len(bytes.TrimRight(out.Bytes(), "\n")) + 1)
	return nil
}

func summariesFirst(sections []section) []section {
	var summaries, rest []section
	for _, s := range sections {
		if s.Summary {
			summaries = slices.Insert(summaries, 0, s)
		} else {
			rest = append(rest, s)
		}
	}
	return append(summaries, rest...)
}

// section shows its first block and any contender that did not count, and folds the rest.
func (m *markdown) section(s section) string {
	parts := []string{when(s.Title != "" && !s.Folded, "#### "+escape(s.Title))}
	for _, sentence := range slices.Backward(s.Verdicts) {
		parts = append(parts, escape(sentence))
	}
	parts = append(parts, escape(s.Subtitle))
	var titles, folded []string
	for i, k := range s.Blocks {
		switch {
		case k.PageOnly:
		case i == 0 || s.Folded || len(k.Asides) > 0 || len(k.Notes) > 0 || k.Table == nil || len(s.Blocks[0].Facts) > 0:
			parts = append(parts, m.block(k))
		default:
			titles, folded = append(titles, k.Title), append(folded, m.block(k))
		}
	}
	if len(folded) > 0 {
		parts = append(parts, details(strings.Join(titles, dot), folded...))
	}
	if s.Folded {
		return details(s.Title, parts...)
	}
	return join("\n\n", parts...)
}

var htmlEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "@", "@&#8203;")

func details(summary string, parts ...string) string {
	return "<details><summary>" + htmlEscaper.Replace(summary) + "</summary>\n\n" + join("\n\n", parts...) + "\n\n</details>"
}

func (m *markdown) block(k *block) string {
	parts := []string{when(k.Table == nil && k.Title != "", "**"+escape(k.Title)+"**"), factList(k.Facts), fence(strings.TrimSuffix(string(k.Code), "\n"))}
	if k.Table != nil {
		parts = append(parts, markdownTable(k.Title, k.Table))
	}
	for _, line := range k.Lines {
		parts = append(parts, escape(line))
	}
	for _, a := range k.Asides {
		parts = append(parts, escape(a.Name)+" **"+escape(a.Status)+"**"+superscript(a.Marks)+when(a.Reason != "", ": "+escape(a.Reason)),
			fence(strings.Join(lastLines(a.Log), "\n")))
	}
	return join("\n\n", append(parts, m.notes(k.Notes))...)
}

func factList(facts []fact) string {
	var lines []string
	for _, f := range facts {
		lines = append(lines, "- "+escape(f.Label)+": "+escape(f.Value)+superscript(f.Marks)+when(f.Detail != "", dot+escape(f.Detail)))
	}
	return strings.Join(lines, "\n")
}

func (m *markdown) notes(notes []note) string {
	var lines []string
	for _, n := range notes {
		if !m.told[n.Number] {
			m.told[n.Number] = true
			lines = append(lines, "> ⚠"+superscript([]int{n.Number})+" "+escape(n.Message))
		}
	}
	return strings.Join(lines, "\n>\n")
}

func markdownTable(title string, t *table) string {
	var heads, rules []string
	for i, c := range t.Columns {
		heads = append(heads, when(i == 0, escape(title))+join("<br>", when(c.Over != "", "<sub>"+escape(c.Over)+"</sub>"), escape(c.Head))+superscript(c.Marks))
		rules = append(rules, when(c.Left, ":")+"---"+when(!c.Left, ":"))
	}
	lines := []string{strings.Join(heads, " | "), strings.Join(rules, " | ")}
	for _, r := range t.Rows {
		var cells []string
		for i, c := range r.Cells {
			s := escape(c.Text)
			if c.Bar > 0 {
				s = drawBar(c.Bar, 10)
			} else if r.Best && i == 0 && s != "" {
				s = "**" + s + "**"
			}
			cells = append(cells, s+when(c.Range != "", " ("+escape(c.Range)+")")+superscript(c.Marks))
		}
		lines = append(lines, strings.Join(cells, " | "))
	}
	return "| " + strings.Join(lines, " |\n| ") + " |"
}

func repeatMarkdown(doc *document) string {
	return details("Repeat this run", fence(string(doc.Repeat.Command)), factList(doc.Repeat.Facts))
}

func superscript(marks []int) string {
	return when(len(marks) > 0, " <sup>"+strings.Trim(brackets(marks), " []")+"</sup>")
}

// fence is longer than any run of backticks inside it.
func fence(s string) string {
	ticks := "```"
	for strings.Contains(s, ticks) {
		ticks += "`"
	}
	return when(s != "", ticks+"\n"+s+"\n"+ticks)
}

var (
	markup = regexp.MustCompile("[\\\\`*_\\[\\]|~$#]|://|www\\.")
	// A list, a rule or a heading's underline can only start a line.
	lineStart = regexp.MustCompile(`^(\d+[.)]( |$)|[-+=]+( |$))`)
)

// escape keeps users' text from becoming markup, a link, or a mention that notifies someone.
func escape(s string) string {
	s = markup.ReplaceAllStringFunc(strings.TrimSpace(s), func(m string) string {
		if m == "www." {
			return `www\.`
		}
		return `\` + m
	})
	s = htmlEscaper.Replace(s)
	if lineStart.MatchString(s) {
		return fmt.Sprintf("&#%d;%s", s[0], s[1:])
	}
	return s
}
