package host

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/servebench/servebench/internal/cgroup"
)

// CanPin says whether processes can be tied to CPUs.
const CanPin = true

// tick is the unit of times in /proc, the same on every architecture that Go supports.
const tick = 10 * time.Millisecond

// readText returns "" for a file that cannot be read.
func readText(path string) string {
	data, _ := os.ReadFile(path)
	return strings.TrimSpace(string(data))
}

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// field finds "key: value" among the lines of text.
func field(text, key string) string {
	for line := range strings.Lines(text) {
		if name, value, _ := strings.Cut(line, ":"); strings.TrimSpace(name) == key {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

func kilobytes(text, key string) int64 {
	return number(strings.TrimSuffix(field(text, key), " kB")) << 10
}

func describe(info *Info) {
	info.Kernel = readText("/proc/sys/kernel/osrelease")
	info.CPUModel = field(readText("/proc/cpuinfo"), "model name")
	info.Memory = kilobytes(readText("/proc/meminfo"), "MemTotal")
	if limit := cgroup.Own().Tightest().Memory; limit > 0 {
		info.Memory = min(info.Memory, limit)
	}
	info.Somaxconn = int(number(readText("/proc/sys/net/core/somaxconn")))
}

func quota() float64 { return cgroup.Own().Tightest().CPU }

func kernelOpenFiles() uint64 {
	if n := number(readText("/proc/sys/fs/nr_open")); n > 0 {
		return uint64(n)
	}
	return math.MaxInt32
}

// EphemeralPorts is the range from which the kernel picks source ports.
func EphemeralPorts() (low, high int) {
	if _, err := fmt.Sscan(readText("/proc/sys/net/ipv4/ip_local_port_range"), &low, &high); err != nil {
		return 32768, 60999
	}
	return low, high
}

func affinity() []int { return CPUsOf(0) }

// CPUsOf lists those that a process may run on. 0 is the calling thread.
func CPUsOf(pid int) []int {
	var set unix.CPUSet
	if unix.SchedGetaffinity(pid, &set) != nil {
		return firstCPUs(runtime.NumCPU())
	}
	return slices.DeleteFunc(firstCPUs(maxCPU+1), func(cpu int) bool { return !set.IsSet(cpu) })
}

func pin(thread int, cpus []int) error {
	var set unix.CPUSet
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	if err := unix.SchedSetaffinity(thread, &set); err != nil {
		return fmt.Errorf("pinning to CPUs %s: %w", FormatCPUs(cpus), err)
	}
	return nil
}

// PinThread ties the calling thread, and the processes that it starts, to cpus.
// The caller has locked its goroutine to the thread.
func PinThread(cpus []int) error {
	if len(cpus) == 0 {
		return nil
	}
	return pin(0, cpus)
}

// PinSelf ties every thread of this process to cpus. With none it does nothing.
func PinSelf(cpus []int) error {
	pinned := map[int]bool{}
	// A thread that is not yet pinned may start another, so look until none is new.
	for again := len(cpus) > 0; again; {
		again = false
		for _, thread := range numberedEntries("/proc/self/task") {
			if pinned[thread] {
				continue
			}
			if err := pin(thread, cpus); err != nil && !errors.Is(err, unix.ESRCH) {
				return err
			}
			pinned[thread], again = true, true
		}
	}
	return nil
}

// ListenOverflows counts the connections that found a TCP listen queue full, in
// this network namespace, since it was made.
func ListenOverflows() (int64, bool) {
	lines := strings.Split(readText("/proc/net/netstat"), "\n")
	for i := 0; i+1 < len(lines); i += 2 {
		values := strings.Fields(lines[i+1])
		if at := slices.Index(strings.Fields(lines[i]), "ListenOverflows"); at >= 0 && at < len(values) {
			return number(values[at]), true
		}
	}
	return 0, false
}
