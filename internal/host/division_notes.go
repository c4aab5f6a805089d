package host

import (
	"fmt"
	"slices"

	"github.com/servebench/servebench/internal/warning"
)

// Note is a way in which a division bends the figures.
type Note struct {
	warning.Warning
	// Advice is the sentence that ends the message.
	Advice string
	// Siblings says that the trouble is a generator beside the servers.
	Siblings bool
}

// notes judges a division. usual is the servers' CPUs when the user names none.
func (t Topology) notes(d Division, usual []int) (notes []Note) {
	advice := fmt.Sprintf("Use --cpus %s.", FormatCPUs(usual))
	servers, generator := t.only(d.Servers).cores(), t.only(d.Generator).cores()
	together := t.only(slices.Concat(d.Servers, d.Generator)).cores()
	// Sharing the very same CPUs is worse, and the caller has a warning for that.
	if len(together) < len(servers)+len(generator) && !slices.Equal(d.Generator, d.Servers) {
		advice := advice
		if len(t.cores()) == 1 {
			advice = "Allow a second core (4 vCPUs on most clouds), or send the load from another machine with --generator."
		}
		notes = append(notes, Note{warning.SharedCore.With(advice), advice, true})
	}
	if slices.ContainsFunc(servers, func(c core) bool { return c.capacity != servers[0].capacity }) {
		notes = append(notes, Note{warning.UnlikeCores.With(FormatCPUs(d.Servers), advice), advice, false})
	}
	if slices.ContainsFunc(servers, func(c core) bool { return c.node != servers[0].node }) {
		notes = append(notes, Note{warning.NUMA.With(FormatCPUs(d.Servers), advice), advice, false})
	}
	return notes
}
