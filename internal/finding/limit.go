package finding

import "fmt"

// These sentences say what limits a contender's throughput. Shares are fractions.

// GeneratorBusy is for a generator that held the servers back.
func GeneratorBusy(busy float64) string {
	return fmt.Sprintf("The generator was %.0f%% busy, so the servers could have done more.", 100*min(1, busy))
}

// ServersBusy is for servers that used their CPUs up, of which lost went elsewhere.
func ServersBusy(busy, lost float64, tier string, share float64) string {
	text := fmt.Sprintf("The servers' CPU was %.0f%% busy, and the %s took %.0f%% of what they used.", 100*min(1, busy), tier, 100*share)
	if lost > 0 {
		text += fmt.Sprintf(" %.0f%% of that CPU went to other work.", 100*lost)
	}
	return text
}

// AtQuota is for an app that its limit holds back.
func AtQuota(cores float64, replicas int, throttled float64) string {
	whose := "its limit"
	if replicas > 1 {
		whose = "each replica's limit"
	}
	return fmt.Sprintf("The app used up %s of %g cores, and was throttled in %.0f%% of its periods.", whose, cores, 100*throttled)
}

// Throttled is for an app that its quota holds back, though it does not use all of it.
func Throttled(throttled, used, cores float64) string {
	return fmt.Sprintf("The app was throttled in %.0f%% of its periods, though it used only %.2f of its %.3g cores: its work comes in bursts, or lies unevenly on its replicas.", 100*throttled, used, cores)
}

// TooFewWorkers is for a tier whose workers each fill a core, with cores to spare.
func TooFewWorkers(tier string, workers int, idle float64) string {
	if workers == 1 {
		return fmt.Sprintf("The %s kept one core busy while %.0f%% of the CPU stood idle; more workers may help.", tier, 100*idle)
	}
	return fmt.Sprintf("The %s has too few workers: its %d each kept a core busy while %.0f%% of the CPU stood idle.", tier, workers, 100*idle)
}

// UnevenWorkers is for a tier in which only some workers fill a core.
func UnevenWorkers(tier string, busy, workers int, idle float64) string {
	return fmt.Sprintf("Only %d of the %s's %d workers kept a core busy, and %.0f%% of the CPU stood idle; more connections may spread the load.",
		busy, tier, workers, 100*idle)
}

// Waiting is for servers that no CPU holds back.
func Waiting(idle float64) string {
	return fmt.Sprintf("The servers' CPU was %.0f%% idle: requests wait on something else, such as a lock, a pool or I/O.", 100*idle)
}
