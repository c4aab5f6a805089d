package host

import (
	"fmt"
	"slices"
)

// The codes of notes.
const (
	SharedCore  = "shared-core"
	UnlikeCores = "unlike-cores"
	NUMA        = "numa"
)

// Note is a way in which a division bends the figures.
type Note struct {
	Code string
	// Effect and Advice are a sentence each.
	Effect, Advice string
}

// Message says what is wrong, and ends with what to do.
func (n Note) Message() string { return n.Effect + " " + n.Advice }

// notes judges a division. usual is the servers' CPUs when the user names none.
func (t Topology) notes(d Division, usual []int) (notes []Note) {
	advice := fmt.Sprintf("Use --cpus %s.", FormatCPUs(usual))
	servers, generator := t.only(d.Servers).cores(), t.only(d.Generator).cores()
	together := t.only(slices.Concat(d.Servers, d.Generator)).cores()
	// Sharing the very same CPUs is worse, and the caller has a warning for that.
	if len(together) < len(servers)+len(generator) && !slices.Equal(d.Generator, d.Servers) {
		note := Note{SharedCore, "The generator and the servers are on threads of the same core, " +
			"so each slows the other, which raises CPU per request and narrows the ratios.", advice}
		if len(t.cores()) == 1 {
			note.Advice = "Allow a second core (4 vCPUs on most clouds), or send the load from another machine with --generator."
		}
		notes = append(notes, note)
	}
	if slices.ContainsFunc(servers, func(c core) bool { return c.capacity != servers[0].capacity }) {
		notes = append(notes, Note{UnlikeCores, fmt.Sprintf("The servers' CPUs (%s) mix fast and slow cores, "+
			"so a contender's figures depend on where its threads land.", FormatCPUs(d.Servers)), advice})
	}
	if slices.ContainsFunc(servers, func(c core) bool { return c.node != servers[0].node }) {
		notes = append(notes, Note{NUMA, fmt.Sprintf("The servers' CPUs (%s) span sockets or NUMA nodes, "+
			"so a contender's figures depend on where its threads and memory land.", FormatCPUs(d.Servers)), advice})
	}
	return notes
}
