package host

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// ExactCPU says whether CPU times have nanosecond precision.
const ExactCPU = true

func procPath(pid int, file string) string { return "/proc/" + strconv.Itoa(pid) + "/" + file }

func listNumbered(path string) ([]int, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	names, err := dir.Readdirnames(-1)
	numbers := make([]int, 0, len(names))
	for _, name := range names {
		if n, err := strconv.Atoi(name); err == nil {
			numbers = append(numbers, n)
		}
	}
	return numbers, err
}

// numberedEntries gives nothing for the directory of a process that has ended.
func numberedEntries(path string) []int {
	numbers, _ := listNumbered(path)
	return numbers
}

// parseStat reads /proc/PID/stat. The name may hold spaces and brackets.
func parseStat(text string) (Process, bool) {
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	if open < 0 || end < open {
		return Process{}, false
	}
	f := strings.Fields(text[end+1:])
	if len(f) < 20 {
		return Process{}, false
	}
	return Process{
		PID: int(number(strings.TrimSpace(text[:open]))), Parent: int(number(f[1])), Name: text[open+1 : end],
		CPU:     time.Duration(number(f[11])+number(f[12])) * tick,
		reaped:  time.Duration(number(f[13])+number(f[14])) * tick,
		started: number(f[19]),
	}, true
}

func readProcess(pid int) (Process, bool) {
	p, ok := parseStat(readText(procPath(pid, "stat")))
	if cpu, exact := processClock(pid); ok && exact {
		p.CPU = cpu
	}
	return p, ok
}

// processClock reads the clock that clock_getcpuclockid(3) names.
func processClock(pid int) (time.Duration, bool) {
	var clock unix.Timespec
	err := unix.ClockGettime(int32(^pid<<3|2), &clock)
	return time.Duration(clock.Nano()), err == nil
}

// compilerThreads start the names of the threads in which the JVM and .NET
// compile hot code, as the kernel cuts them.
var compilerThreads = []string{"C1 Compiler", "C2 Compiler", "JVMCI", "JIT Compilation", ".NET Tiered"}

// Compiling is the CPU that a process's just-in-time compilers have used, as far
// as they are known by name and still run.
func Compiling(pid int) (cpu time.Duration) {
	for _, id := range numberedEntries(procPath(pid, "task")) {
		thread, _ := parseStat(readText(procPath(pid, "task/"+strconv.Itoa(id)+"/stat")))
		if slices.ContainsFunc(compilerThreads, func(name string) bool { return strings.HasPrefix(thread.Name, name) }) {
			cpu += thread.CPU
		}
	}
	return cpu
}

// program is the path of the file that it runs. Its own name is whatever title it has set.
func (p Process) program() string {
	path, _ := os.Readlink(procPath(p.PID, "exe"))
	return path
}

func stillRuns(p Process) bool {
	now, ok := readProcess(p.PID)
	return ok && now.started == p.started
}

var kernelListsChildren = sync.OnceValue(func() bool {
	_, err := os.Stat(fmt.Sprintf("/proc/self/task/%d/children", os.Getpid()))
	return err == nil
})

// tree reads parents before their children, so that a child which ends
// meanwhile is never counted both as itself and in its parent.
func tree(pid int) (root Process, below []Process) {
	if !kernelListsChildren() {
		return treeAmong(allProcesses(), pid)
	}
	root, _ = readProcess(pid)
	found := map[int]bool{}
	for queue := []int{pid}; len(queue) > 0; queue = queue[1:] {
		for _, child := range children(queue[0]) {
			if p, ok := readProcess(child); ok && !found[child] {
				found[child] = true
				below, queue = append(below, p), append(queue, child)
			}
		}
	}
	return root, below
}

func children(pid int) []int {
	var pids []int
	for _, thread := range numberedEntries(procPath(pid, "task")) {
		for child := range strings.FieldsSeq(readText(procPath(pid, "task/"+strconv.Itoa(thread)+"/children"))) {
			pids = append(pids, int(number(child)))
		}
	}
	return pids
}

func allProcesses() []Process {
	var all []Process
	for _, pid := range numberedEntries("/proc") {
		if p, ok := readProcess(pid); ok {
			all = append(all, p)
		}
	}
	return all
}

// footprint shares out anonymous pages among the processes that map them, and
// counts each program's file pages once. Plain PSS would also share those with
// other contenders, and so shrink as the field grows.
func footprint(processes []Process) Footprint {
	var f Footprint
	filePages := map[string]int64{}
	for _, p := range processes {
		status := readText(procPath(p.PID, "status"))
		own := kilobytes(status, "VmRSS") - kilobytes(status, "RssFile")
		if len(processes) > 1 {
			if rollup := readText(procPath(p.PID, "smaps_rollup")); field(rollup, "Pss_Anon") != "" {
				own = kilobytes(rollup, "Pss_Anon") + kilobytes(rollup, "Pss_Shmem")
			}
		}
		program := p.program()
		filePages[program] = max(filePages[program], kilobytes(status, "RssFile"))
		f.Memory += own
		f.Peak = max(f.Peak, kilobytes(status, "VmHWM"))
		f.Threads += int(number(field(status, "Threads")))
		f.Descriptors += len(numberedEntries(procPath(p.PID, "fd")))
	}
	for _, size := range filePages {
		f.Memory += size
	}
	return f
}
