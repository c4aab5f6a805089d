package load

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// reserveDescriptors makes room for so many more open files, raising the limit
// if the process is allowed to.
func reserveDescriptors(more int) error {
	open, _ := os.ReadDir("/dev/fd") // without it, the estimate is a little low
	need := uint64(len(open) + more)
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) != nil || limit.Cur >= need {
		return nil
	}
	if unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: need, Max: max(limit.Max, need)}) == nil {
		return nil
	}
	return &Error{CauseDescriptors, fmt.Errorf(
		"these connections need %d file descriptors and the limit is %d: raise it (ulimit -n %[1]d), or use fewer connections",
		need, limit.Cur)}
}

// cpuTime reads the CPU clock of the process or of the calling thread.
func cpuTime(clock int32) time.Duration {
	var used unix.Timespec
	if unix.ClockGettime(clock, &used) != nil {
		return 0
	}
	return time.Duration(used.Nano())
}
