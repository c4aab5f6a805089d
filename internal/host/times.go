package host

import (
	"sync"
	"syscall"
	"time"
)

// Times is how some CPUs have spent their time since the machine started.
type Times struct {
	Idle time.Duration
	// Stolen is what a hypervisor gave to other guests.
	Stolen time.Duration
	// Interrupts is their time where it is charged to no process, as by a kernel
	// built with CONFIG_IRQ_TIME_ACCOUNTING.
	Interrupts time.Duration
	Total      time.Duration
}

// Since subtracts an earlier reading.
func (t Times) Since(before Times) Times {
	return Times{t.Idle - before.Idle, t.Stolen - before.Stolen, t.Interrupts - before.Interrupts, t.Total - before.Total}
}

// OwnCPU is what this process, and the children that it has waited for, have used.
func OwnCPU() (sum time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		if syscall.Getrusage(who, &usage) == nil {
			sum += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
		}
	}
	return sum
}

const (
	// beat is how often the process notes that it runs.
	beat = 50 * time.Millisecond
	// shortestPause is longer than a busy machine keeps a process waiting for a CPU.
	shortestPause = 250 * time.Millisecond
)

var pauses struct {
	sync.Mutex
	watch sync.Once
	last  time.Time
	total time.Duration
}

// Paused is the time for which this process has been suspended since the first
// call, as by Ctrl-Z or with its virtual machine.
func Paused() time.Duration {
	pauses.watch.Do(func() {
		pauses.last = time.Now()
		go func() {
			for range time.Tick(beat) {
				Paused()
			}
		}()
	})
	pauses.Lock()
	defer pauses.Unlock()
	now := time.Now()
	if gap := now.Sub(pauses.last); gap > beat+shortestPause {
		pauses.total += gap
	}
	pauses.last = now
	return pauses.total
}
