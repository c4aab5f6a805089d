package host

import (
	"cmp"
	"slices"
)

// CPU is one hardware thread.
type CPU struct {
	// ID is its number in an affinity mask.
	ID int
	// Core is the same for the threads of one core, and for no others in the machine.
	Core int
	// Node is the same for CPUs that share a socket and its memory.
	Node int
	// Capacity is its core's speed as a share of the fastest kind's. Cores of one
	// kind have the same, and 0 stands for 1.
	Capacity float64
}

// Topology is the CPUs that may be used. It is plain data, so a test can make one up.
type Topology struct {
	CPUs []CPU
	// Quota is the cgroup's limit in cores, or 0.
	Quota float64
}

// Alike lists the CPUs of the fastest kind, on the node that has most of them.
func (t Topology) Alike() []int {
	alike, _ := partition(t.cores())
	return cpusOf(alike)
}

// core is a core's allowed threads. Cores are shared out whole, since two
// threads of one slow each other.
type core struct {
	cpus     []int
	node     int
	capacity float64
}

// cores are in the order of their first CPUs.
func (t Topology) cores() []core {
	var cores []core
	index := map[int]int{}
	for _, cpu := range slices.SortedFunc(slices.Values(t.CPUs), func(a, b CPU) int { return a.ID - b.ID }) {
		if _, seen := index[cpu.Core]; !seen {
			index[cpu.Core] = len(cores)
			cores = append(cores, core{node: cpu.Node, capacity: cmp.Or(cpu.Capacity, 1)})
		}
		c := &cores[index[cpu.Core]]
		c.cpus = append(c.cpus, cpu.ID)
	}
	return cores
}

// only keeps the listed CPUs.
func (t Topology) only(cpus []int) Topology {
	t.CPUs = slices.DeleteFunc(slices.Clone(t.CPUs), func(cpu CPU) bool { return !slices.Contains(cpus, cpu.ID) })
	return t
}

// partition finds the cores of the fastest kind on the node that has most of
// them. A tie goes to the later node, as the kernel does its chores on the first.
func partition(cores []core) (alike, others []core) {
	var fastest float64
	for _, c := range cores {
		fastest = max(fastest, c.capacity)
	}
	home, count := 0, map[int]int{}
	for _, c := range cores {
		if c.capacity == fastest {
			count[c.node]++
			if count[c.node] >= count[home] {
				home = c.node
			}
		}
	}
	for _, c := range cores {
		if c.capacity == fastest && c.node == home {
			alike = append(alike, c)
		} else {
			others = append(others, c)
		}
	}
	return alike, others
}

// siblingGain is what further threads add to a core's work. They share its
// execution units, so it is far from double; a quarter is an estimate.
const siblingGain = 0.25

// power is the work that cores can do, in threads of the fastest kind that have a core to themselves.
func power(cores []core) (sum float64) {
	for _, c := range cores {
		sum += c.capacity
		if len(c.cpus) > 1 {
			sum += c.capacity * siblingGain
		}
	}
	return sum
}

func cpusOf(cores []core) (cpus []int) {
	for _, c := range cores {
		cpus = append(cpus, c.cpus...)
	}
	slices.Sort(cpus)
	return cpus
}
