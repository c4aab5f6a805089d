package host

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ExactCPU says whether CPU times have nanosecond precision. Without cgo they
// come from ps, in hundredths of a second.
const ExactCPU = false

// ps lists every process but ps itself, and the resident bytes of each.
func ps() (all []Process, resident map[int]int64) {
	cmd := exec.Command("/bin/ps", "-axo", "pid=,ppid=,rss=,time=,comm=")
	out, err := cmd.Output()
	if err != nil {
		return nil, nil
	}
	resident = map[int]int64{}
	for line := range strings.Lines(string(out)) {
		f := strings.Fields(line)
		if len(f) < 5 {
			continue
		}
		pid, _ := strconv.Atoi(f[0])
		parent, _ := strconv.Atoi(f[1])
		kilobytes, _ := strconv.ParseInt(f[2], 10, 64)
		cpu, _ := time.ParseDuration(strings.Replace(f[3], ":", "m", 1) + "s")
		if pid != cmd.Process.Pid {
			all = append(all, Process{PID: pid, Parent: parent, Name: filepath.Base(strings.Join(f[4:], " ")), CPU: cpu})
			resident[pid] = kilobytes << 10
		}
	}
	return all, resident
}

func processClock(int) (time.Duration, bool) { return 0, false }

func (p Process) program() string { return p.Name }

// Compiling cannot tell on macOS.
func Compiling(int) time.Duration { return 0 }

func tree(pid int) (root Process, below []Process) {
	all, _ := ps()
	return treeAmong(all, pid)
}

func stillRuns(p Process) bool {
	all, _ := ps()
	return slices.ContainsFunc(all, func(other Process) bool { return other.PID == p.PID })
}

func footprint(processes []Process) Footprint {
	var f Footprint
	_, resident := ps()
	for _, p := range processes {
		f.Memory += resident[p.PID]
	}
	return f
}

// readProcess is for the members of a cgroup, which macOS does not have.
func readProcess(int) (Process, bool) { return Process{}, false }
