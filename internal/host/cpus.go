package host

import (
	"fmt"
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
