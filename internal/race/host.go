package race

import (
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/servebench/servebench/internal/host"
)

// Host is the Machine that this program runs on.
type Host struct{}

// Now is the real time.
func (Host) Now() time.Time { return time.Now() }

// Sleep makes a short wait in the kernel, since the runtime rounds it up to a millisecond.
func (Host) Sleep(d time.Duration) {
	if d >= time.Millisecond {
		time.Sleep(d)
		return
	}
	timeout := unix.NsecToTimeval(int64(d))
	_, _ = unix.Select(0, nil, nil, nil, &timeout) // one that a signal cuts short does no harm
}

// ListenOverflows covers this network namespace, and is 0 where it cannot be read.
func (Host) ListenOverflows() int64 {
	n, _ := host.ListenOverflows()
	return n
}

// Times moves in steps of 10 ms.
func (Host) Times(cpus []int) (host.Times, bool) { return host.TimesOf(cpus) }

// OwnCPU includes that of drivers.
func (Host) OwnCPU() time.Duration { return host.OwnCPU() }

// Tick is the kernel's.
func (Host) Tick() time.Duration { return tick() }

var tick = sync.OnceValue(host.SchedulerTick)

// Paused counts from its first call.
func (Host) Paused() time.Duration { return host.Paused() }
