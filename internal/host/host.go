// Package host knows the machine: its CPUs and limits, its processes and sockets, and
// private network namespaces. Linux gets everything; elsewhere a function says that it
// cannot tell.
package host

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"syscall"
)

// Info describes the machine. A zero field could not be read.
type Info struct {
	OS       string `json:"os"`
	Arch     string `json:"arch"`
	Kernel   string `json:"kernel"`
	CPUModel string `json:"cpu_model"`
	// CPUs are those that this process was allowed at its start.
	CPUs []int `json:"cpus"`
	// Quota is the cgroup's limit in cores, or 0.
	Quota  float64 `json:"cpu_quota"`
	Memory int64   `json:"memory_bytes"`
	// OpenFiles is the hard limit on a process's descriptors.
	OpenFiles int `json:"open_files"`
	// Ports is the number of source ports for connections to one address.
	Ports     int  `json:"ports"`
	Somaxconn int  `json:"somaxconn"`
	Root      bool `json:"root"`
}

// Facts reads the machine's description.
func Facts() Info {
	low, high := EphemeralPorts()
	info := Info{
		OS: runtime.GOOS, Arch: runtime.GOARCH, CPUs: AllowedCPUs(), Quota: quota(),
		OpenFiles: MaxOpenFiles(), Ports: high - low + 1, Root: os.Geteuid() == 0,
	}
	describe(&info)
	return info
}

// startCPUs is read before PinSelf can narrow it.
var startCPUs = affinity()

// AllowedCPUs lists the CPUs that this process was allowed at its start.
func AllowedCPUs() []int { return slices.Clone(startCPUs) }

// Parallelism is how many threads can usefully run on cpus, or on all allowed
// CPUs when there are none: their number, or less under a cgroup quota.
func Parallelism(cpus []int) int {
	if len(cpus) == 0 {
		cpus = startCPUs
	}
	if q := quota(); q > 0 {
		return min(len(cpus), int(math.Ceil(q)))
	}
	return len(cpus)
}

func firstCPUs(n int) []int {
	cpus := make([]int, n)
	for i := range cpus {
		cpus[i] = i
	}
	return cpus
}

// MaxOpenFiles is the hard limit on a process's descriptors.
func MaxOpenFiles() int {
	var limit syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return 0
	}
	return int(min(limit.Max, kernelOpenFiles()))
}

// RaiseOpenFiles lets this process and its future children open at least need
// files, and returns the limit now in force.
func RaiseOpenFiles(need int) (int, error) {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 0, fmt.Errorf("reading the limit on open files: %w", err)
	}
	want := uint64(max(need, 0))
	// Only a privileged process may raise the hard limit.
	if want > limit.Max && syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: want, Max: want}) == nil {
		return need, nil
	}
	// Some programs walk every possible descriptor, so a billion would stall them.
	const plenty = 1 << 20
	limit.Cur = min(limit.Max, kernelOpenFiles(), max(want, plenty))
	if err := syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return 0, fmt.Errorf("raising the limit on open files: %w", err)
	}
	if limit.Cur < want {
		return int(limit.Cur), fmt.Errorf("%d open files are needed and the hard limit is %d; use fewer connections, or raise it (ulimit -Hn %d, as root)",
			need, limit.Cur, need)
	}
	return int(limit.Cur), nil
}
