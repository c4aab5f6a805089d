package haproxy

import (
	"fmt"
	"regexp"
	"strconv"

	"github.com/servebench/servebench/internal/stack/proxy"
)

// groupThreads is the most threads in a group, one for each bit of a word.
// HAProxy 2.6 has a single group.
const groupThreads = 64

// ThreadGroups is the fewest groups that hold that many threads.
func ThreadGroups(threads int) int { return (threads + groupThreads - 1) / groupThreads }

var maxThreads = regexp.MustCompile(`MAX_THREADS=(\d+)`)

// checkThreads refuses more threads than the build has room for. Running fewer
// would put a figure under a setting that was not measured.
func checkThreads(s proxy.Spec) error {
	match := maxThreads.FindStringSubmatch(s.Build)
	if match == nil {
		return nil
	}
	if most, err := strconv.Atoi(match[1]); err == nil && s.Workers > most {
		return fmt.Errorf("workers is %d, and this HAProxy was built for %d threads at most; give 1 to %d", s.Workers, most, most)
	}
	return nil
}
