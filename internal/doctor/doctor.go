// Package doctor says whether a machine is fit to measure on, and how to mend
// what is not.
package doctor

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
	"text/tabwriter"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/tools"
)

// Status is how much a finding matters.
type Status string

// A Warn harms the default comparison; a Note limits only some suites or flags.
const (
	OK   Status = "ok"
	Note Status = "note"
	Warn Status = "warn"
)

// Finding is one thing that was checked. All but OK ones have a Fix.
type Finding struct {
	Name   string `json:"name"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

// Report is what doctor prints.
type Report struct {
	Schema int       `json:"schema"`
	Host   host.Info `json:"host"`
	// Versions has each program that was found; a version may be empty.
	Versions map[string]string `json:"versions"`
	Noise    Noise             `json:"noise"`
	Findings []Finding         `json:"findings"`
}

// machine is all that was observed; the findings follow from it alone.
type machine struct {
	host.Info
	generator, servers []int
	cpuNotes           []host.Note
	namespace          error
	versions           map[string]string
	noise              Noise
}

// Examine looks at this machine. It takes about two seconds.
func Examine(ctx context.Context) (Report, error) {
	m := machine{Info: host.Facts(), namespace: host.CheckNamespace(ctx), versions: versions(ctx)}
	division, err := host.DivideCPUs(nil)
	if err != nil {
		return Report{}, err
	}
	m.generator, m.servers, m.cpuNotes = division.Generator, division.Servers, division.Notes
	if m.noise, err = measureNoise(ctx, m.servers); err != nil {
		return Report{}, err
	}
	return Report{Schema: 1, Host: m.Info, Versions: m.versions, Noise: m.noise, Findings: m.findings()}, nil
}

func versions(ctx context.Context) map[string]string {
	found := map[string]string{}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, p := range needs {
		if _, err := tools.Find(p.name); err == nil {
			asking.Go(func() {
				version := tools.Version(ctx, p.name)
				mu.Lock()
				defer mu.Unlock()
				found[p.name] = version
			})
		}
	}
	asking.Wait()
	return found
}

// Write prints the findings as an aligned block, and one closing sentence.
func (r Report) Write(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	var warned []string
	for _, f := range r.Findings {
		fmt.Fprintf(table, "%s\t%s\t%s\n", f.Status, f.Name, f.Detail)
		if f.Fix != "" {
			fmt.Fprintf(table, "\t\tfix: %s\n", f.Fix)
		}
		if f.Status == Warn {
			warned = append(warned, f.Name)
		}
	}
	if len(warned) == 0 {
		fmt.Fprintln(table, "\nThis machine is ready for 'servebench compare'.")
	} else {
		fmt.Fprintf(table, "\nBefore you compare, see to: %s.\n", strings.Join(warned, ", "))
	}
	return table.Flush()
}
