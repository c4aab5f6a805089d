package report

import (
	"strings"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

// advice is a search's report, which ends with what to run.
func (b *builder) advice() {
	a := b.run.Advice
	if a == nil {
		return
	}
	b.addSection(section{Summary: true, Blocks: []*block{setup(a)}})
	b.search()
	b.drills()
	b.conclude(a.Summary, a.Outcome)
	if a.Best == nil {
		b.doc.Badge, b.doc.Tone = "no result", bad
	}
	if b.doc.Next = ""; a.Export != "" {
		b.doc.Next = "The config and the units to deploy are in " + a.Export + "."
	}
}

func setup(a *record.Advice) *block {
	if a.Best == nil {
		return nil
	}
	among := "the only one tried"
	if len(a.Tried) > 1 {
		among = "of " + strings.Join(a.Tried, ", ")
	}
	k := &block{Title: "What to run", Code: verbatim(strings.TrimSpace(a.Best.Image+" "+a.Best.Command) + "\n"), Facts: []fact{
		{Label: "Server", Value: a.Best.Server, Detail: among},
		{Label: "Via", Value: a.Best.Via},
		{Label: "Memory", Value: format.Bytes(a.PeakMemoryBytes), Detail: "at its peak, with the proxy"},
	}}
	if len(a.Best.Settings) > 0 {
		k.Facts = append(k.Facts, fact{Label: "Settings", Value: pairs(a.Best.Settings, "=")})
	}
	if a.Best.Limits != "" {
		k.Facts = append(k.Facts, fact{Label: "Limits", Value: a.Best.Limits})
	}
	if a.Outcome == record.GoalUnmet {
		k.Title = "The nearest miss"
	}
	if a.Export != "" {
		k.Lines = []string{"The export is in " + a.Export + "; its README.txt has the commands that install it."}
	}
	return k
}
