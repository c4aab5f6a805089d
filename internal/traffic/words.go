package traffic

import (
	"fmt"
	"strings"

	"github.com/servebench/servebench/internal/format"
)

// Summary says what was taken, in a sentence.
func (r *Recording) Summary() string {
	summary := fmt.Sprintf("The %s gave %s", r.Format, format.Plural(r.Taken, "request"))
	if r.Host != "" {
		summary += fmt.Sprintf(" for %.100s", r.Host)
	}
	summary += ", in " + format.Plural(len(r.Routes), "route")
	if r.Kept < r.Taken {
		summary += "; their weights and values are those of an even sample of " + format.Count(r.Kept)
	}
	return summary + "."
}

// Omissions say what was not taken, in sentences that hold none of the file's text.
func (r *Recording) Omissions() (sentences []string) {
	var parts []string
	for _, o := range r.LeftOut {
		parts = append(parts, o.Why+": "+format.Count(o.Count))
	}
	if len(parts) > 0 {
		sentences = append(sentences, "Left out were those "+strings.Join(parts, "; those ")+".")
	}
	parts = nil
	for i, f := range r.Faults {
		parts = append(parts, fmt.Sprintf("%s %d", r.Unit, f.Number))
		if i+1 == len(r.Faults) || r.Faults[i+1].Why != f.Why {
			parts[i] += " (" + f.Why + ")"
		}
	}
	if more := r.Unread - int64(len(parts)); more > 0 {
		parts = append(parts, "and "+format.Count(more)+" more")
	}
	if len(parts) > 0 {
		count := strings.Replace(format.Plural(r.Unread, r.Unit), "entrys", "entries", 1)
		sentences = append(sentences, count+" could not be read: "+strings.Join(parts, ", ")+".")
	}
	return sentences
}
