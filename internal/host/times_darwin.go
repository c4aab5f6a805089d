package host

import "time"

// TimesOf cannot tell on macOS.
func TimesOf([]int) (Times, bool) { return Times{}, false }

// SchedulerTick is the step in which ps gives CPU time.
func SchedulerTick() time.Duration { return 10 * time.Millisecond }
