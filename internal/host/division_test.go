package host

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
)

// chip is some cores of one kind on one node.
type chip struct {
	cores, threads, node int
	capacity             float64
}

// madeUp numbers every core's first thread before any second, as Linux does on servers.
func madeUp(quota float64, chips ...chip) Topology {
	t := Topology{Quota: quota}
	for thread := range 4 {
		core := 0
		for _, c := range chips {
			for range c.cores {
				if thread < c.threads {
					t.CPUs = append(t.CPUs, CPU{ID: len(t.CPUs), Core: core, Node: c.node, Capacity: c.capacity})
				}
				core++
			}
		}
	}
	return t
}

func codes(d Division) string {
	var all []string
	for _, note := range d.Notes {
		all = append(all, note.Code)
	}
	return strings.Join(all, " ")
}

func TestSplit(t *testing.T) {
	plain := func(n int) Topology { return madeUp(0, chip{cores: n, threads: 1}) }
	smt := chip{cores: 4, threads: 2}
	hybrid := []chip{{6, 2, 0, 1}, {8, 1, 0, 0.6}}
	sockets := []chip{{32, 2, 0, 1}, {32, 2, 1, 1}}
	for name, test := range map[string]struct {
		topology                         Topology
		asked, generator, servers, notes string
	}{
		"1 CPU":                  {plain(1), "", "0", "0", ""},
		"2 CPUs":                 {plain(2), "", "0", "1", ""},
		"3 CPUs":                 {plain(3), "", "0-1", "2", ""},
		"8 CPUs":                 {plain(8), "", "0-3", "4-7", ""},
		"16 CPUs":                {plain(16), "", "0-6", "7-15", ""},
		"128 CPUs":               {plain(128), "", "0-55", "56-127", ""},
		"threads":                {madeUp(0, smt), "", "0-1,4-5", "2-3,6-7", ""},
		"one core, two threads":  {madeUp(0, chip{cores: 1, threads: 2}), "", "0", "1", "shared-core"},
		"6 P and 8 E":            {madeUp(0, hybrid...), "", "0,6-14", "1-5,15-19", ""},
		"little cores first":     {madeUp(0, chip{4, 1, 0, 0.4}, chip{4, 1, 0, 1}), "", "0-4", "5-7", ""},
		"two sockets":            {madeUp(0, sockets...), "", "0-31,64-95", "32-63,96-127", ""},
		"four nodes":             {madeUp(0, chip{4, 1, 0, 1}, chip{4, 1, 1, 1}, chip{4, 1, 2, 1}, chip{4, 1, 3, 1}), "", "0-7", "12-15", ""},
		"quota":                  {madeUp(2.5, smt), "", "0", "1", ""},
		"quota under one":        {madeUp(0.5, smt), "", "0", "0", ""},
		"quota, P and E":         {madeUp(4, hybrid...), "", "0-1", "2-3", ""},
		"quota, two sockets":     {madeUp(4, sockets...), "", "32-33", "34-35", ""},
		"asked: half of cores":   {madeUp(0, smt), "2-3", "0-1,4-5", "2-3", ""},
		"asked: first threads":   {madeUp(0, smt), "0-3", "4-7", "0-3", "shared-core"},
		"asked: all":             {plain(2), "0-1", "0-1", "0-1", ""},
		"asked: P and E":         {madeUp(0, hybrid...), "5-6", "0-2,14-16", "5-6", "unlike-cores"},
		"asked: E alone":         {madeUp(0, hybrid...), "13", "0,14", "13", ""},
		"asked: on both sockets": {madeUp(0, sockets...), "31-32", "0-3,64-67", "31-32", "numa"},
		"asked: second socket":   {madeUp(0, sockets...), "63", "32-33,96-97", "63", ""},
	} {
		asked, _ := ParseCPUs(test.asked)
		d, err := test.topology.Split(asked)
		if err != nil || FormatCPUs(d.Generator) != test.generator || FormatCPUs(d.Servers) != test.servers || codes(d) != test.notes {
			t.Errorf("%s: generator %s, servers %s, notes %q, %v", name, FormatCPUs(d.Generator), FormatCPUs(d.Servers), codes(d), err)
		}
	}
	if _, err := plain(2).Split([]int{2}); err == nil || !strings.Contains(err.Error(), "choose among 0-1") {
		t.Errorf("a CPU that is not allowed: %v", err)
	}
	if _, err := plain(0).Split(nil); err == nil {
		t.Error("no CPUs were divided")
	}
	if got := FormatCPUs(madeUp(0, hybrid...).Alike()); got != "0-5,14-19" {
		t.Errorf("the like CPUs of 6 P and 8 E cores are %s", got)
	}
}

// randomTopology has up to four nodes and three kinds of core, and may be cut by a cpuset or a quota.
func randomTopology(random *rand.Rand) Topology {
	var chips []chip
	for node := range 1 + random.IntN(4) {
		for _, capacity := range []float64{1, 0.6, 0.4}[:1+random.IntN(3)] {
			chips = append(chips, chip{1 + random.IntN(1<<random.IntN(5)), 1 << random.IntN(3), node, capacity})
		}
	}
	random.Shuffle(len(chips), func(i, j int) { chips[i], chips[j] = chips[j], chips[i] })
	t := madeUp(0, chips...)
	random.Shuffle(len(t.CPUs), func(i, j int) { t.CPUs[i], t.CPUs[j] = t.CPUs[j], t.CPUs[i] })
	if random.IntN(3) == 0 {
		t.CPUs = t.CPUs[:1+random.IntN(len(t.CPUs))]
	}
	if random.IntN(3) == 0 {
		t.Quota = random.Float64() * float64(len(t.CPUs)+1)
	}
	return t
}

func TestAnyMachineIsDividedSoundly(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 2000 {
		machine := randomTopology(random)
		d, err := machine.Split(nil)
		check := func(ok bool, fault string) {
			t.Helper()
			if !ok {
				t.Fatalf("%s: %+v, %v from %+v", fault, d, err, machine)
			}
		}
		check(err == nil && len(d.Servers) > 0 && len(d.Generator) > 0, "somebody has no CPU")
		servers, generator := machine.only(d.Servers), machine.only(d.Generator)
		check(len(servers.CPUs) == len(d.Servers) && len(generator.CPUs) == len(d.Generator), "a CPU is not allowed")
		first := servers.CPUs[0]
		check(!slices.ContainsFunc(servers.CPUs, func(c CPU) bool { return c.Node != first.Node || c.Capacity != first.Capacity }), "the servers' cores differ")
		check(!slices.ContainsFunc(machine.CPUs, func(c CPU) bool { return c.Capacity > first.Capacity }), "a faster core was passed over")

		paid := len(machine.CPUs)
		if machine.Quota > 0 {
			paid = min(paid, max(1, int(machine.Quota)))
		}
		used := machine.only(slices.Concat(d.Servers, d.Generator))
		check(len(used.CPUs) <= paid, "the quota is overspent")
		switch {
		case paid == 1:
			check(slices.Equal(d.Generator, d.Servers) && codes(d) == "", "one CPU is not simply shared")
		case len(machine.cores()) == 1:
			check(len(used.CPUs) == len(d.Servers)+len(d.Generator) && codes(d) == "shared-core", "siblings go unmentioned")
		default:
			check(len(used.cores()) == len(servers.cores())+len(generator.cores()) && codes(d) == "", "a core is shared")
			check(len(servers.cores()) == 1 || power(generator.cores()) >= generatorNeed*power(servers.cores())-1e-9, "the generator is too small")
		}

		slices.Reverse(machine.CPUs)
		again, _ := machine.Split(nil)
		check(reflect.DeepEqual(again, d), "the order of the list matters")
	}
}

func TestFollowingANotesAdviceEndsIt(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	seen := map[string]bool{}
	for range 1000 {
		machine := randomTopology(random)
		var asked []int
		for _, cpu := range machine.CPUs[:1+random.IntN(len(machine.CPUs))] {
			asked = append(asked, cpu.ID)
		}
		d, err := machine.Split(asked)
		if err != nil || !slices.Equal(d.Servers, slices.Sorted(slices.Values(asked))) || len(d.Generator) == 0 {
			t.Fatalf("asked for %v, got %+v, %v", asked, d, err)
		}
		for _, note := range d.Notes {
			_, list, ok := strings.Cut(note.Message, "--cpus ")
			if !ok {
				continue
			}
			seen[note.Code] = true
			advised, err := ParseCPUs(strings.TrimSuffix(list, "."))
			if next, _ := machine.Split(advised); err != nil || len(next.Notes) > 0 {
				t.Fatalf("%q leads to %+v, %v on %+v", note.Message, next, err, machine)
			}
		}
	}
	if len(seen) != 3 {
		t.Errorf("only %v were tried", seen)
	}
}
