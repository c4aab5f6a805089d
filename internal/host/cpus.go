package host

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// maxCPU is the highest number that an affinity mask holds.
const maxCPU = 1023

// ParseCPUs reads a list such as "0,2-5" into sorted CPU numbers. An empty list gives nil.
func ParseCPUs(list string) ([]int, error) {
	if strings.TrimSpace(list) == "" {
		return nil, nil
	}
	var cpus []int
	for part := range strings.SplitSeq(list, ",") {
		from, to, isRange := strings.Cut(part, "-")
		if !isRange {
			to = from
		}
		first, err1 := strconv.Atoi(strings.TrimSpace(from))
		last, err2 := strconv.Atoi(strings.TrimSpace(to))
		if err1 != nil || err2 != nil || first > last || last > maxCPU {
			return nil, fmt.Errorf("%q is not a list of CPUs; write numbers from 0 to %d and ranges, as in 0,2-5", list, maxCPU)
		}
		for cpu := first; cpu <= last; cpu++ {
			cpus = append(cpus, cpu)
		}
	}
	slices.Sort(cpus)
	return slices.Compact(cpus), nil
}

// FormatCPUs writes sorted CPU numbers in the form that ParseCPUs reads.
func FormatCPUs(cpus []int) string {
	var parts []string
	for i := 0; i < len(cpus); i++ {
		first := cpus[i]
		for i+1 < len(cpus) && cpus[i+1] == cpus[i]+1 {
			i++
		}
		if cpus[i] == first {
			parts = append(parts, strconv.Itoa(first))
		} else {
			parts = append(parts, fmt.Sprintf("%d-%d", first, cpus[i]))
		}
	}
	return strings.Join(parts, ",")
}

// SplitCPUs divides the allowed CPUs between the generator and the servers.
// With nil servers it chooses. Both get the same CPUs when there are none to
// spare, and both are nil where pinning is not possible.
func SplitCPUs(servers []int) (generator, server []int, err error) {
	if !CanPin {
		if len(servers) > 0 {
			return nil, nil, fmt.Errorf("CPUs can be chosen only on Linux; leave the list out")
		}
		return nil, nil, nil
	}
	return topology{cores(startCPUs), quota()}.split(servers)
}

// topology is the allowed CPUs, grouped by the core that they are threads of.
type topology struct {
	cores [][]int
	quota float64
}

func (t topology) split(servers []int) (generator, server []int, err error) {
	if len(servers) > 0 {
		return t.splitAround(servers)
	}
	units := t.units()
	if len(units) == 1 {
		return units[0], units[0], nil
	}
	// Two fifths: a request costs the generator less than it costs any server.
	n := max(1, (2*len(units)+2)/5)
	return flatten(units[:n]), flatten(units[n:]), nil
}

// units are the pieces to share out: whole cores, since two threads of one core
// slow each other. Under a quota they add up to no more CPUs than it pays for,
// because a cgroup that overspends is stopped for the rest of the period.
func (t topology) units() [][]int {
	all := flatten(t.cores)
	if t.quota > 0 && t.quota < float64(len(all)) {
		var spread []int
		for thread := 0; len(spread) < len(all); thread++ {
			for _, core := range t.cores {
				if thread < len(core) {
					spread = append(spread, core[thread])
				}
			}
		}
		all = spread[:max(1, int(math.Floor(t.quota)))]
		var kept [][]int
		for _, core := range t.cores {
			if core = slices.DeleteFunc(slices.Clone(core), func(cpu int) bool { return !slices.Contains(all, cpu) }); len(core) > 0 {
				kept = append(kept, core)
			}
		}
		t.cores = kept
	}
	if len(t.cores) == 1 {
		return slices.Collect(slices.Chunk(all, 1))
	}
	return t.cores
}

// splitAround gives the generator the cores that the servers do not touch, or
// failing that their sibling threads.
func (t topology) splitAround(servers []int) (generator, server []int, err error) {
	all := flatten(t.cores)
	taken := func(cpu int) bool { return slices.Contains(servers, cpu) }
	for _, cpu := range servers {
		if !slices.Contains(all, cpu) {
			return nil, nil, fmt.Errorf("CPU %d is not available; choose among %s", cpu, FormatCPUs(all))
		}
	}
	generator = flatten(slices.DeleteFunc(slices.Clone(t.cores), func(core []int) bool { return slices.ContainsFunc(core, taken) }))
	if len(generator) == 0 {
		generator = slices.DeleteFunc(all, taken)
	}
	if len(generator) == 0 {
		generator = servers
	}
	return generator, servers, nil
}

func flatten(cores [][]int) []int {
	cpus := slices.Concat(cores...)
	slices.Sort(cpus)
	return cpus
}
