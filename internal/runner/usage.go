package runner

import (
	"maps"
	"time"

	"github.com/servebench/servebench/internal/host"
)

// Account reads the usage of one program, whether that is a tier or one of its replicas.
type Account struct {
	// workers numbers its processes, by PID, in the order in which they were seen.
	workers map[int]int
}

// Read looks for the processes that a meter covers, and takes each for a worker.
func (a *Account) Read(meter *host.Meter, detail Detail) TierUsage {
	if a.workers == nil {
		a.workers = map[int]int{}
	}
	cpu, processes := meter.CPU()
	usage := TierUsage{CPU: cpu, Workers: map[int]time.Duration{}}
	for _, p := range processes {
		if a.workers[p.PID] == 0 {
			a.workers[p.PID] = len(a.workers) + 1
		}
		usage.Workers[a.workers[p.PID]] = p.CPU
		if detail == Compilers {
			usage.Compiling += host.Compiling(p.PID)
			if p.RunsJavaScript() {
				usage.JavaScript++
			}
		}
	}
	if detail == Footprint {
		f := meter.Footprint(processes)
		usage.Memory, usage.PeakMemory, usage.Descriptors, usage.Threads = f.Memory, f.Peak, f.Descriptors, f.Threads
	}
	return usage
}

// Add takes in one of the tier's replicas, by its number.
func (u *TierUsage) Add(more TierUsage, replica int) {
	const apart = 1 << 24
	u.CPU, u.Compiling, u.JavaScript = u.CPU+more.CPU, u.Compiling+more.Compiling, u.JavaScript+more.JavaScript
	u.Memory, u.PeakMemory = u.Memory+more.Memory, u.PeakMemory+more.PeakMemory
	u.Descriptors, u.Threads = u.Descriptors+more.Descriptors, u.Threads+more.Threads
	u.Periods, u.Throttled = u.Periods+more.Periods, u.Throttled+more.Throttled
	u.Workers = maps.Collect(maps.All(u.Workers))
	for worker, cpu := range more.Workers {
		u.Workers[replica*apart+worker] = cpu
	}
}
