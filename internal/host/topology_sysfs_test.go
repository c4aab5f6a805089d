package host

import (
	"fmt"
	"testing"
	"testing/fstest"
)

// sysTree is a made-up /sys.
type sysTree fstest.MapFS

func (t sysTree) file(path, text string) sysTree {
	t[path] = &fstest.MapFile{Data: []byte(text + "\n")}
	return t
}

// each writes a file for every CPU in a list.
func (t sysTree) each(list, name, text string) sysTree {
	cpus, _ := ParseCPUs(list)
	for _, cpu := range cpus {
		t.file(cpuFile(cpu, name), text)
	}
	return t
}

// groups gives the CPUs of each list a file that holds the list.
func (t sysTree) groups(name string, lists ...string) sysTree {
	for _, list := range lists {
		t.each(list, "topology/"+name, list)
	}
	return t
}

func (t sysTree) nodes(lists ...string) sysTree {
	for node, list := range lists {
		t.file(fmt.Sprintf("devices/system/node/node%d/cpulist", node), list)
	}
	return t
}

func TestSysfsIsRead(t *testing.T) {
	const clock, threads, socket = "cpufreq/cpuinfo_max_freq", "thread_siblings_list", "core_siblings_list"
	hybrid := func() sysTree {
		return sysTree{}.file("devices/cpu_core/cpus", "0-11").file("devices/cpu_atom/cpus", "12-19").
			groups(threads, "0-1", "2-3", "4-5", "6-7", "8-9", "10-11")
	}
	for name, test := range map[string]struct {
		tree                               sysTree
		allowed, generator, servers, notes string
	}{
		"no files":           {sysTree{}, "0-3", "0-1", "2-3", ""},
		"nonsense":           {sysTree{}.each("0-3", "topology/"+threads, "?").each("0-3", "cpu_capacity", "-1").nodes("x"), "0-3", "0-1", "2-3", ""},
		"two siblings":       {sysTree{}.groups(threads, "0-1"), "0-1", "0", "1", "shared-core"},
		"a cpuset of halves": {sysTree{}.groups(threads, "0,2", "1,3"), "2-3", "2", "3", ""},
		"6 P and 8 E":        {hybrid(), "0-19", "0-1,12-19", "2-11", ""},
		"only E allowed":     {hybrid(), "12-19", "12-15", "16-19", ""},
		"low-power E":        {hybrid().each("12-17", clock, "3800000").each("18-19", clock, "2500000"), "14-19", "14,18-19", "15-17", ""},
		"Arm":                {sysTree{}.each("0-3", "cpu_capacity", "414").each("4-5", "cpu_capacity", "1024").each("6-7", "cpu_capacity", "1002"), "0-7", "0-4", "5-7", ""},
		"favoured cores":     {sysTree{}.each("0-7", clock, "4900000").each("1-2", clock, "5300000"), "0-7", "0-3", "4-7", ""},
		"compact cores":      {sysTree{}.each("0-11", "cpu_capacity", "1024").each("0-3", clock, "5100000").each("4-11", clock, "3300000"), "0-11", "4-11", "0-3", ""},
		"a clock is missing": {sysTree{}.each("0", clock, "5000000").each("1-2", clock, "1000000"), "0-3", "0-1", "2-3", ""},
		"interleaved nodes":  {sysTree{}.nodes("0,2,4,6", "1,3,5,7", ""), "0-7", "0,2,4,6", "1,3,5,7", ""},
		"sockets, one node":  {sysTree{}.nodes("0-15").groups(socket, "0-7", "8-15"), "0-15", "0-7", "8-15", ""},
		"nodes, one socket":  {sysTree{}.nodes("0-7", "8-15").groups(socket, "0-15"), "0-15", "0-7", "8-15", ""},
		"a socket each vCPU": {sysTree{}.nodes("0-3").groups(socket, "0", "1", "2", "3"), "0-3", "0-1", "2-3", ""},
	} {
		allowed, _ := ParseCPUs(test.allowed)
		d, err := Topology{CPUs: sysfs{fstest.MapFS(test.tree)}.describe(allowed)}.Split(nil)
		if err != nil || FormatCPUs(d.Generator) != test.generator || FormatCPUs(d.Servers) != test.servers || codes(d) != test.notes {
			t.Errorf("%s: generator %s, servers %s, notes %q, %v", name, FormatCPUs(d.Generator), FormatCPUs(d.Servers), codes(d), err)
		}
	}
}
