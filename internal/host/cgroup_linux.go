package host

import (
	"path/filepath"
	"slices"
	"strings"
)

// cgroup reads the limits on a process, under cgroup v1 or v2.
type cgroup struct {
	root       string // where the hierarchies are mounted
	membership string // the text of /proc/PID/cgroup
}

func thisCgroup() cgroup { return cgroup{"/sys/fs/cgroup", readText("/proc/self/cgroup")} }

// dirs lists the process's groups for a controller, and all their ancestors,
// whose limits bind it too. A container sees its own group at the root.
func (c cgroup) dirs(controller string) []string {
	var dirs []string
	for line := range strings.SplitSeq(c.membership, "\n") {
		parts := strings.SplitN(line, ":", 3)
		if len(parts) != 3 {
			continue
		}
		mount := c.root
		if parts[1] != "" {
			if !slices.Contains(strings.Split(parts[1], ","), controller) {
				continue
			}
			mount = filepath.Join(c.root, controller)
		}
		for path := filepath.Join("/", parts[2]); path != "/"; path = filepath.Dir(path) {
			dirs = append(dirs, filepath.Join(mount, path))
		}
		dirs = append(dirs, mount)
	}
	return dirs
}

// quota is the tightest CPU limit, in cores, or 0.
func (c cgroup) quota() float64 {
	var tightest float64
	for _, dir := range c.dirs("cpu") {
		allowed, period, v2 := strings.Cut(readText(dir+"/cpu.max"), " ")
		if !v2 {
			allowed, period = readText(dir+"/cpu.cfs_quota_us"), readText(dir+"/cpu.cfs_period_us")
		}
		if number(period) > 0 {
			tightest = tighter(tightest, float64(number(allowed))/float64(number(period)))
		}
	}
	return tightest
}

// memory is the tightest memory limit, in bytes, or 0.
func (c cgroup) memory() int64 {
	var tightest int64
	for _, dir := range c.dirs("memory") {
		for _, file := range []string{"/memory.max", "/memory.limit_in_bytes"} {
			tightest = tighter(tightest, number(readText(dir+file)))
		}
	}
	return tightest
}

// tighter treats zero and less as no limit.
func tighter[T int64 | float64](limit, other T) T {
	if other > 0 && (limit == 0 || other < limit) {
		return other
	}
	return limit
}
