package host

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

const (
	// generatorNeed is the generator's power for each unit of the servers'. A request
	// costs it about 10 µs, and the cheapest server about 13; with less, the race
	// would measure the generator.
	generatorNeed = 10.0 / 13
	// generatorPlenty is where it stops taking cores. This leaves room for TLS and
	// large bodies; further threads would each have too few connections to stay awake.
	generatorPlenty = 2
)

// Division says who runs where. Both lists are sorted, and they are the same
// when there is no CPU to spare. A CPU in neither stays idle.
type Division struct {
	Generator, Servers []int
	Notes              []Note
}

// DivideCPUs splits this machine's allowed CPUs, as Topology.Split does. The
// division is empty where pinning is not possible.
func DivideCPUs(servers []int) (Division, error) {
	if !CanPin {
		if len(servers) > 0 {
			return Division{}, errors.New("CPUs can be chosen only on Linux; leave the list out")
		}
		return Division{}, nil
	}
	return ThisTopology().Split(servers)
}

// SplitCPUs is DivideCPUs without the notes.
func SplitCPUs(servers []int) (generator, server []int, err error) {
	d, err := DivideCPUs(servers)
	return d.Generator, d.Servers, err
}

// Split divides the CPUs between the generator and the servers. Given no servers,
// it chooses as many whole cores of the fastest kind, on one node, as the other
// cores can keep busy.
func (t Topology) Split(servers []int) (Division, error) {
	all := cpusOf(t.cores())
	if len(all) == 0 {
		return Division{}, errors.New("there are no CPUs to divide")
	}
	for _, cpu := range servers {
		if !slices.Contains(all, cpu) {
			return Division{}, fmt.Errorf("CPU %d is not available; choose among %s", cpu, FormatCPUs(all))
		}
	}
	paid := t.withinQuota()
	usual := paid.chooseServers()
	if len(servers) == 0 {
		t, servers = paid, usual
	}
	d := Division{Servers: cpusOf(t.only(servers).cores())}
	d.Generator = t.chooseGenerator(d.Servers)
	d.Notes = t.notes(d, usual)
	return d, nil
}

// withinQuota keeps no more CPUs than the quota pays for, because a cgroup that
// overspends is stopped for the rest of the period. A second thread costs as
// much of it as a core does, so every core's first thread comes before any second.
func (t Topology) withinQuota() Topology {
	if t.Quota <= 0 || t.Quota >= float64(len(t.CPUs)) {
		return t
	}
	alike, others := partition(t.cores())
	cores := slices.Concat(alike, bestFirst(others, alike[0].node))
	var cpus []int
	for thread := 0; len(cpus) < len(t.CPUs); thread++ {
		for _, c := range cores {
			if thread < len(c.cpus) {
				cpus = append(cpus, c.cpus[thread])
			}
		}
	}
	return t.only(cpus[:max(1, int(t.Quota))])
}

// chooseServers hands like cores over to the generator until it has what it
// needs. It begins with the lowest, as CPU 0 takes most interrupts.
func (t Topology) chooseServers() []int {
	servers, others := partition(t.cores())
	if len(servers) == 1 && len(others) == 0 {
		threads := servers[0].cpus
		return threads[len(threads)/2:]
	}
	for len(servers) > 1 && power(others) < generatorNeed*power(servers) {
		servers, others = servers[1:], append(others, servers[0])
	}
	return cpusOf(servers)
}

// chooseGenerator takes cores that the servers do not touch; failing that, their
// sibling threads; and failing that, the servers' own CPUs.
func (t Topology) chooseGenerator(servers []int) []int {
	taken := func(cpu int) bool { return slices.Contains(servers, cpu) }
	theirs := t.only(servers).cores()
	free := bestFirst(slices.DeleteFunc(t.cores(), func(c core) bool { return slices.ContainsFunc(c.cpus, taken) }), theirs[0].node)
	if len(free) > 0 {
		n := 1
		for n < len(free) && power(free[:n]) < generatorPlenty*power(theirs) {
			n++
		}
		return cpusOf(free[:n])
	}
	if siblings := slices.DeleteFunc(cpusOf(t.cores()), taken); len(siblings) > 0 {
		return siblings
	}
	return slices.Clone(servers)
}

// bestFirst sorts cores by speed, and then by node, beginning with home.
func bestFirst(cores []core, home int) []core {
	rank := func(c core) int {
		if c.node == home {
			return -1
		}
		return c.node
	}
	slices.SortStableFunc(cores, func(a, b core) int { return cmp.Or(cmp.Compare(b.capacity, a.capacity), rank(a)-rank(b)) })
	return cores
}
