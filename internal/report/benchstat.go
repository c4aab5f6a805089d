package report

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

// writeBenchstat writes Go's benchmark format. A race gives a line for each
// boot, since slices of one process are not independent samples.
func writeBenchstat(out *bytes.Buffer, run *record.Run) error {
	for _, config := range [][2]string{{"goos", run.Host.OS}, {"goarch", run.Host.Arch}, {"pkg", "servebench"}, {"cpu", run.Host.CPUModel}} {
		if config[1] != "" {
			fmt.Fprintf(out, "%s: %s\n", config[0], format.Printable(config[1], false))
		}
	}
	out.WriteString("Unit req/s better=higher\n")
	comment := func(s string) { fmt.Fprintf(out, "# %s\n", format.Printable(s, false)) }
	if run.Partial {
		comment("partial run: it stopped before its end")
	}
	for _, w := range run.Warnings {
		comment("warning: " + w.Message)
	}
	// benchstat takes a name's last -N for a CPU count, so every name gets a real one.
	cpus := cmp.Or(len(run.Host.ServerCPUs), run.Host.CPUs, 1)
	result := func(name string, n int64, values string) {
		fmt.Fprintf(out, "Benchmark%s-%d\t%d\t%s\n", name, cpus, max(n, 1), values)
	}
	routes := func(name string, routes []record.Route) {
		for _, r := range routes {
			for _, ms := range r.BootAloneMS {
				if ms > 0 {
					result(name+benchKey("route", r.Name), 1, fmt.Sprintf("%g alone-sec", ms/1000))
				}
			}
			if r.OK > 0 {
				result(name+benchKey("route", r.Name), r.OK, fmt.Sprintf("%g p50-sec\t%g p99-sec", r.Latency.P50/1000, r.Latency.P99/1000))
			}
		}
	}
	if run.Load != nil {
		routes("Route", run.Load.Routes)
	}
	for _, g := range run.Groups {
		for _, c := range g.Contenders {
			if c.Status != record.StatusOK {
				comment(join(": ", c.Name+" "+c.Status, c.Reason))
				continue
			}
			routes("Route"+benchKey("group", g.Name)+benchKey("app", c.App)+benchKey("via", c.Way()), c.Routes)
			for _, rps := range c.BootRPS {
				if rps > 0 {
					result("Serve"+benchKey("group", g.Name)+benchKey("app", c.App)+benchKey("via", c.Way()), c.Requests/int64(len(c.BootRPS)), exact(rps)+" req/s")
				}
			}
		}
	}
	if l := run.Load; l != nil && l.OK > 0 {
		result("Load", l.OK, fmt.Sprintf("%s req/s\t%g p50-sec\t%g p99-sec", exact(l.RPS), l.Latency.P50/1000, l.Latency.P99/1000))
	}
	for _, c := range run.Capacity {
		if c.Rate != nil && c.Outcome == "found" {
			result("Capacity"+benchKey("group", c.Group)+benchKey("contender", c.Contender), 1, exact(c.Rate.Estimate)+" req/s")
		} else {
			comment(about(c.Contender, c.Summary))
		}
	}
	for _, d := range run.Drills {
		if d.Outcome != record.DrillSkipped {
			result("Drill"+benchKey("contender", d.Contender)+benchKey("drill", d.Drill), d.Requests, itoa(d.Lost)+" lost")
		}
	}
	if soak := run.Soak; soak != nil && len(soak.Samples) > 0 {
		result("Soak"+benchKey("contender", soak.Contender), 1, exact(meanRate(soak))+" req/s")
	}
	return nil
}

// benchKey replaces what would end the name or start another key.
func benchKey(key, value string) string {
	return when(value != "", "/"+key+"="+strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '/' {
			return '_'
		}
		return r
	}, format.Printable(value, false)))
}
