package host

import (
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// TimesOf sums over cpus, or all allowed ones. It moves in steps of 10 ms.
func TimesOf(cpus []int) (t Times, ok bool) {
	if len(cpus) == 0 {
		cpus = startCPUs
	}
	for line := range strings.Lines(readText("/proc/stat")) {
		rest, isCPU := strings.CutPrefix(line, "cpu")
		if !isCPU || strings.HasPrefix(rest, " ") {
			continue
		}
		// The CPU, then user, nice, system, idle, iowait, irq, softirq and steal.
		f := strings.Fields(rest)
		if len(f) < 9 || !slices.Contains(cpus, int(number(f[0]))) {
			continue
		}
		sum := func(fields []string) (d time.Duration) {
			for _, ticks := range fields {
				d += time.Duration(number(ticks)) * tick
			}
			return d
		}
		t.Idle += sum(f[4:6])
		// Other kernels sample at each tick, which never interrupts an interrupt, so they show no irq time.
		if number(f[6]) > 0 {
			t.Interrupts += sum(f[6:8])
		}
		t.Stolen += sum(f[8:9])
		t.Total += sum(f[1:9])
	}
	return t, t.Total > 0
}

// SchedulerTick is the longest that the CPU time of a running thread takes to show.
// The coarse clock moves once a tick, so its resolution gives the kernel's rate.
func SchedulerTick() time.Duration {
	var resolution unix.Timespec
	if unix.ClockGetres(unix.CLOCK_MONOTONIC_COARSE, &resolution) != nil {
		return tick
	}
	return time.Duration(resolution.Nano())
}
