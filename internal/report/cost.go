package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

// Below these, idle CPU and uneven workers explain nothing.
const (
	notableIdle      = 0.10
	notableImbalance = 1.5
)

// tierNames are in the order of a request's way.
func tierNames(field []record.Contender) []string {
	var names []string
	for _, c := range field {
		for _, t := range c.Tiers {
			if !slices.Contains(names, t.Name) {
				names = append(names, t.Name)
			}
		}
	}
	order := map[string]int{"proxy": -2, "app": -1}
	slices.SortStableFunc(names, func(x, y string) int { return order[x] - order[y] })
	return names
}

func (b *builder) cost(g record.Group, field []record.Contender) *block {
	tiers := tierNames(field)
	if len(tiers) == 0 {
		return nil
	}
	k := &block{Title: "Cost", Caption: "CPU time for each request and peak memory, by tier, child processes included. Bytes on the wire have headers, framing and TLS. A hop's cost is over the same app served directly."}
	const cpuHead, memoryHead = "CPU, µs a request", "peak MiB"
	t := &table{Columns: []column{{Left: true, Marks: b.marks(k, g.Name, "", costTopic)}}}
	for _, name := range tiers {
		t.Columns = append(t.Columns, column{Over: cpuHead, Head: name})
	}
	t.Columns = append(t.Columns, column{Over: cpuHead, Head: "total", Optional: true})
	t.Columns = append(t.Columns, column{Over: "on the wire", Head: "a response", Optional: sendAlike(field)})
	for _, name := range tiers {
		t.Columns = append(t.Columns, column{Over: memoryHead, Head: name})
	}
	t.Columns = append(t.Columns, column{Over: "hop adds", Head: "µs"}, column{Over: "hop adds", Head: "p50 ms"},
		column{Head: "throttled"}, column{Head: "idle"}, column{Head: "limit", Left: true})

	cpu := &chart{Title: "CPU per request", Kind: "bars", X: axis{Unit: "µs"}, Parts: tiers}
	memory := &chart{Title: "Peak memory", Kind: "bars", X: axis{Unit: "MiB"}, Parts: tiers}
	showIdle := slices.ContainsFunc(field, func(c record.Contender) bool { return c.IdleCPU != nil && *c.IdleCPU >= notableIdle })
	for _, c := range field {
		marks := b.marks(k, g.Name, c.Name, costTopic)
		t.add(b.style(c.Name), false, slices.Concat([]cell{{Text: c.Name, Marks: marks}}, tierCells(c, tiers), reasonCells(c, showIdle))...)
		if len(c.Tiers) == 0 {
			continue
		}
		cpuBar := bar{Name: c.Name, Style: b.style(c.Name), Text: format.Micros(c.CPUPerRequest()), Marks: marks}
		memoryBar := bar{Name: c.Name, Style: b.style(c.Name), Text: format.Bytes(c.PeakMemory()), Marks: marks}
		for _, name := range tiers {
			cpuBar.Values = append(cpuBar.Values, short(c.Tier(name).CPUPerRequest))
			memoryBar.Values = append(memoryBar.Values, short(mebibytes(c.Tier(name).PeakMemoryBytes)))
		}
		if c.CPUPerRequest() > 0 {
			cpu.Bars = append(cpu.Bars, cpuBar)
		}
		if c.PeakMemory() > 0 {
			memory.Bars = append(memory.Bars, memoryBar)
		}
	}
	k.Table, k.Charts, k.Lines = t.compact(), drawable(cpu, memory), costLines(field)
	return k
}

// sendAlike says that the bytes on the wire differ by no more than a proxy's own headers would.
func sendAlike(field []record.Contender) bool {
	first := field[0].BytesPerResponse
	return !slices.ContainsFunc(field, func(c record.Contender) bool {
		return math.Abs(c.BytesPerResponse-first) > max(150, first/10)
	})
}

func tierCells(c record.Contender, tiers []string) []cell {
	var cpu, memory []cell
	for _, name := range tiers {
		cpu = append(cpu, positive(c.Tier(name).CPUPerRequest, format.Number))
		memory = append(memory, positive(mebibytes(c.Tier(name).PeakMemoryBytes), format.Number))
	}
	total := text(when(len(tiers) > 1 && c.CPUPerRequest() > 0, format.Number(c.CPUPerRequest())))
	wire := positive(c.BytesPerResponse, func(n float64) string { return format.Bytes(int64(n + 0.5)) })
	return slices.Concat(cpu, []cell{total, wire}, memory)
}

func reasonCells(c record.Contender, showIdle bool) []cell {
	var cpu, latency, idle cell
	if hop := c.HopCost; hop != nil {
		cpu.Text = signed(format.Number)(hop.CPUPerRequest)
		if hop.LatencyMS != nil {
			latency.Text = signed(bareMillis)(*hop.LatencyMS)
		}
	}
	if showIdle && c.IdleCPU != nil {
		idle.Text = wholePercent(*c.IdleCPU)
	}
	return []cell{cpu, latency, throttled(c.Tier("app").Throttled), idle, text(c.Bottleneck)}
}

// throttled is empty without a quota.
func throttled(share *float64) cell {
	if share == nil {
		return cell{}
	}
	return text(wholePercent(*share))
}

func wholePercent(fraction float64) string { return itoa(int(fraction*100+0.5)) + "%" }

// costLines explain the fastest contender, and whatever else is out of the ordinary.
func costLines(field []record.Contender) []string {
	var lines []string
	if field[0].Why != "" {
		lines = append(lines, about(field[0].Name, field[0].Why))
	}
	var estimates []string
	for _, c := range field {
		if c.HopCost != nil && c.HopCost.SpareCoresRatio > 0 {
			estimates = append(estimates, c.Name+" "+format.Ratio(c.HopCost.SpareCoresRatio))
		}
	}
	if len(estimates) > 0 {
		lines = append(lines, "Each proxy shared its app's CPUs. With cores to spare, its costliest tier would allow about this much "+
			"of direct's throughput (an estimate, not measured): "+strings.Join(estimates, ", ")+".")
	}
	for _, c := range field {
		for _, t := range c.Tiers {
			// A database's processes have jobs of their own, so they are never even.
			if n := len(t.Workers); n > 1 && t.Name != "database" && t.Workers[0]*float64(n) >= notableImbalance {
				lines = append(lines, c.Name+": the "+t.Name+"'s CPU is spread unevenly over its workers: "+workerShares(t)+".")
			}
		}
		if c.Profile != "" {
			lines = append(lines, c.Name+": CPU profile in "+c.Profile)
		}
	}
	return lines
}

// about makes sure that a sentence names its subject.
func about(name, sentence string) string {
	return when(!strings.Contains(sentence, name), name+": ") + sentence
}

func workerShares(t record.Tier) string {
	var shares []string
	for _, s := range t.Workers {
		shares = append(shares, wholePercent(s))
	}
	return strings.Join(shares, ", ")
}

func (b *builder) reasons(field []record.Contender) *block {
	k := &block{Title: "The way of a request", PageOnly: true}
	for _, c := range field {
		if len(c.Path) > 0 || c.Why != "" {
			k.Paths = append(k.Paths, b.path(c))
		}
	}
	if len(k.Paths) == 0 {
		return nil
	}
	return k
}

func (b *builder) path(c record.Contender) path {
	generator := node{Name: "generator", Limit: c.Bottleneck == "generator"}
	busiest := 0.0
	for _, g := range c.Generators {
		busiest = max(busiest, g.Busy)
		generator.Detail = wholePercent(busiest) + " busy"
	}
	p := path{Name: c.Name, Style: b.style(c.Name), Why: c.Why, Nodes: []node{generator}}
	for _, hop := range c.Path {
		t := c.Tier(hop.Tier)
		p.Nodes = append(p.Nodes, node{Link: hop.Link + when(hop.HTTP2, ", HTTP/2"), Name: cmp.Or(hop.Program, hop.Tier), Limit: hop.Tier != "" && c.Bottleneck == hop.Tier,
			Detail: when(t.Cores > 0, fmt.Sprintf("%.2f cores", t.Cores))})
		if len(t.Workers) > 1 {
			p.Why = join(" ", p.Why, "CPU by worker of the "+t.Name+": "+workerShares(t)+".")
		}
	}
	return p
}
