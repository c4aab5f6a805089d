package host

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
)

const (
	// efficiencyCapacity estimates an Intel E core beside a P core: some three
	// quarters of the clock, and four fifths of the work in a cycle.
	efficiencyCapacity = 0.6
	// capacityTolerance covers cores of one design that firmware rates a little apart.
	capacityTolerance = 0.05
	// clockTolerance covers favoured cores, which are of the same kind as the
	// rest and may boost up to about an eighth higher.
	clockTolerance = 0.15
	// leastSocket is the fewest CPUs of a real socket. Hypervisors often present
	// every one or two CPUs as a socket, which says nothing of where they run.
	leastSocket = 4
)

// ThisTopology describes the CPUs that this process was allowed at its start.
func ThisTopology() Topology {
	return Topology{CPUs: sysfs{os.DirFS("/sys")}.describe(startCPUs), Quota: quota()}
}

// sysfs is a tree laid out like /sys. Where files are missing, CPUs count as
// like cores with one thread each, on one node.
type sysfs struct{ fs.FS }

func (s sysfs) text(path string) string {
	data, _ := fs.ReadFile(s, path)
	return strings.TrimSpace(string(data))
}

func (s sysfs) list(path string) []int {
	cpus, _ := ParseCPUs(s.text(path))
	return cpus
}

func cpuFile(cpu int, name string) string {
	return fmt.Sprintf("devices/system/cpu/cpu%d/%s", cpu, name)
}

func (s sysfs) describe(allowed []int) []CPU {
	capacities, nodes := s.capacities(allowed), s.nodes(allowed)
	var cpus []CPU
	for _, id := range allowed {
		cpu := CPU{ID: id, Core: id, Node: nodes[id], Capacity: capacities[id]}
		// core_id repeats in each socket, so a core goes by its first thread.
		if siblings := s.list(cpuFile(id, "topology/thread_siblings_list")); len(siblings) > 0 {
			cpu.Core = siblings[0]
		}
		cpus = append(cpus, cpu)
	}
	return cpus
}

// nodes numbers each pair of NUMA node and socket, since a socket may hold
// several nodes, and firmware may present several sockets as one node.
func (s sysfs) nodes(allowed []int) map[int]int {
	memory := map[int]string{}
	lists, _ := fs.Glob(s, "devices/system/node/node*/cpulist")
	for _, path := range lists {
		for _, cpu := range s.list(path) {
			memory[cpu] = path
		}
	}
	type place struct{ memory, socket string }
	nodes, numbers := map[int]int{}, map[place]int{}
	for _, cpu := range allowed {
		at := place{memory: memory[cpu]}
		if socket := s.list(cpuFile(cpu, "topology/core_siblings_list")); len(socket) >= leastSocket {
			at.socket = FormatCPUs(socket)
		}
		if _, seen := numbers[at]; !seen {
			numbers[at] = len(numbers)
		}
		nodes[cpu] = numbers[at]
	}
	return nodes
}

// capacities believes Intel's lists of P and E cores first. The E cores are
// rated among themselves too, because some chips have a slower sort of them.
func (s sysfs) capacities(allowed []int) map[int]float64 {
	efficient := s.list("devices/cpu_atom/cpus")
	if len(efficient) == 0 || len(s.list("devices/cpu_core/cpus")) == 0 {
		return s.rate(allowed)
	}
	capacities := map[int]float64{}
	for _, cpu := range allowed {
		capacities[cpu] = 1
	}
	efficient = slices.DeleteFunc(efficient, func(cpu int) bool { return !slices.Contains(allowed, cpu) })
	for cpu, share := range s.rate(efficient) {
		capacities[cpu] = efficiencyCapacity * share
	}
	return capacities
}

// rate takes the scheduler's capacities, as on Arm. An x86 kernel may give the
// same for unlike cores, so when they show no difference the top clocks decide.
func (s sysfs) rate(cpus []int) map[int]float64 {
	shares := s.kinds(cpus, "cpu_capacity", capacityTolerance)
	if slices.ContainsFunc(cpus, func(cpu int) bool { return shares[cpu] < 1 }) {
		return shares
	}
	return s.kinds(cpus, "cpufreq/cpuinfo_max_freq", clockTolerance)
}

// kinds gives each CPU a share of the highest figure in their files of that name.
// From the top down, a figure starts a new kind when it is more than tolerance
// under the present kind's first. If any figure is missing, all are of one kind.
func (s sysfs) kinds(cpus []int, name string, tolerance float64) map[int]float64 {
	figures, shares := map[int]float64{}, map[int]float64{}
	for _, cpu := range cpus {
		shares[cpu] = 1
		if n, err := strconv.Atoi(s.text(cpuFile(cpu, name))); err == nil && n > 0 {
			figures[cpu] = float64(n)
		}
	}
	if len(figures) < len(cpus) {
		return shares
	}
	var top, kind float64
	for _, cpu := range slices.SortedFunc(maps.Keys(figures), func(a, b int) int { return cmp.Compare(figures[b], figures[a]) }) {
		top = max(top, figures[cpu])
		if kind == 0 || figures[cpu] < kind*(1-tolerance) {
			kind = figures[cpu]
		}
		shares[cpu] = kind / top
	}
	return shares
}
