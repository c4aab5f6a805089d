// Package cgroup finds, reads and makes control groups, of version 1 or 2. Where a system has none, it finds none.
package cgroup

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Group has a process's directory for each controller, or none. Under version 2 they are all the same.
type Group struct{ CPU, Account, Memory string }

// Limits are a quota in cores and a cap in bytes. A zero field is no limit.
type Limits struct {
	CPU    float64
	Memory int64
}

// Stats count from the start of a group.
type Stats struct {
	// Periods are those of its quota in which it had work, and Throttled those in which it ran out.
	Periods, Throttled int64
}

// Of is the group of a process, as far as this one can see it.
func Of(pid int) Group {
	return locate(read("/proc/"+strconv.Itoa(pid)+"/cgroup"), read("/proc/self/mountinfo"))
}

// Own is the group of this process.
func Own() Group { return locate(read("/proc/self/cgroup"), read("/proc/self/mountinfo")) }

func locate(membership, mounts string) Group {
	return Group{dirFor("cpu", membership, mounts), dirFor("cpuacct", membership, mounts), dirFor("memory", membership, mounts)}
}

// dirFor prefers version 1, since a controller that is bound to that is missing from version 2.
func dirFor(controller, membership, mounts string) string {
	var path, kind string
	for line := range strings.SplitSeq(membership, "\n") {
		switch parts := strings.SplitN(line, ":", 3); {
		case len(parts) < 3:
		case slices.Contains(strings.Split(parts[1], ","), controller):
			path, kind = parts[2], "cgroup"
		case parts[1] == "" && kind == "":
			path, kind = parts[2], "cgroup2"
		}
	}
	// A later mount may hide an earlier one.
	for _, line := range slices.Backward(strings.Split(mounts, "\n")) {
		where, what, _ := strings.Cut(line, " - ")
		place, system := strings.Fields(where), strings.Fields(what)
		if len(place) < 5 || len(system) < 3 || system[0] != kind || kind == "cgroup" && !slices.Contains(strings.Split(system[2], ","), controller) {
			continue
		}
		// A container has its own group mounted as the top. One outside our namespace is named by way of "..".
		top, mounted := place[3], place[4]
		if below, inside := strings.CutPrefix(path+"/", strings.TrimSuffix(top, "/")+"/"); inside && !strings.HasPrefix(below, "../") {
			return filepath.Join(mounted, below)
		}
	}
	return ""
}

// read gives nothing for a file that a group lacks, or of a group that has gone.
func read(path ...string) string {
	if path[0] == "" {
		return ""
	}
	data, _ := os.ReadFile(filepath.Join(path...))
	return strings.TrimSpace(string(data))
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64) // "max" is no limit
	return n
}

// counter finds "name N" among the lines of text.
func counter(text, name string) int64 {
	for line := range strings.SplitSeq(text, "\n") {
		if value, found := strings.CutPrefix(line, name+" "); found {
			return number(value)
		}
	}
	return 0
}

// Limits are the group's own, without those of the groups above it.
func (g Group) Limits() (l Limits) {
	allowed, period, v2 := strings.Cut(read(g.CPU, "cpu.max"), " ")
	if !v2 {
		allowed, period = read(g.CPU, "cpu.cfs_quota_us"), read(g.CPU, "cpu.cfs_period_us")
	}
	if number(allowed) > 0 && number(period) > 0 {
		l.CPU = float64(number(allowed)) / float64(number(period))
	}
	// Version 1 writes no limit as the largest number of whole pages.
	if bytes := number(read(g.Memory, "memory.max") + read(g.Memory, "memory.limit_in_bytes")); bytes < 1<<62 {
		l.Memory = bytes
	}
	return l
}

// Tightest has the limits of the groups above it too, which bind it as well.
func (g Group) Tightest() Limits {
	l, parent := g.Limits(), Group{CPU: above(g.CPU), Memory: above(g.Memory)}
	if parent == (Group{}) {
		return l
	}
	theirs := parent.Tightest()
	return Limits{tighter(l.CPU, theirs.CPU), tighter(l.Memory, theirs.Memory)}
}

// above is empty at the top.
func above(dir string) string {
	if _, err := os.Stat(filepath.Join(filepath.Dir(dir), "cgroup.procs")); err != nil || dir == "" {
		return ""
	}
	return filepath.Dir(dir)
}

func tighter[T int64 | float64](limit, other T) T {
	if other > 0 && (limit == 0 || other < limit) {
		return other
	}
	return limit
}

// Matches allows for rounding: the kernel keeps whole pages, of up to 64 KiB, and a quota whole microseconds.
func (l Limits) Matches(asked Limits) bool {
	return math.Abs(l.CPU-asked.CPU) < 0.0005 && max(l.Memory-asked.Memory, asked.Memory-l.Memory) < 64<<10
}

// Used is the CPU time of all that has ever run in the group.
func (g Group) Used() time.Duration {
	if nanoseconds := read(g.Account, "cpuacct.usage"); nanoseconds != "" {
		return time.Duration(number(nanoseconds))
	}
	return time.Duration(counter(read(g.Account, "cpu.stat"), "usage_usec")) * time.Microsecond
}

// Resident is the memory of its processes. A page of a file counts for the group that read it first.
func (g Group) Resident() int64 {
	text := read(g.Memory, "memory.stat")
	return counter(text, "anon") + counter(text, "file_mapped") + counter(text, "total_rss") + counter(text, "total_mapped_file")
}

// Stats stay zero without a quota.
func (g Group) Stats() Stats {
	text := read(g.CPU, "cpu.stat")
	return Stats{counter(text, "nr_periods"), counter(text, "nr_throttled")}
}

// OutOfMemory says that the kernel has killed one of its processes for that.
func (g Group) OutOfMemory() bool {
	return counter(read(g.Memory, "memory.events")+read(g.Memory, "memory.oom_control"), "oom_kill") > 0
}

// Processes lists those that are in it, and in any group below.
func (g Group) Processes() (pids []int) {
	if g.Account == "" {
		return nil
	}
	_ = filepath.WalkDir(g.Account, func(dir string, entry os.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			for pid := range strings.FieldsSeq(read(dir, "cgroup.procs")) {
				pids = append(pids, int(number(pid)))
			}
		}
		return nil // the group may just be going
	})
	return pids
}

// write fails for a file that the kernel does not offer.
func write(dir, file, text string) error {
	f, err := os.OpenFile(filepath.Join(dir, file), os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = f.WriteString(text)
	return errors.Join(err, f.Close())
}
