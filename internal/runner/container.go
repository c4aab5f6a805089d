package runner

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/cgroup"
	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/study"
)

// This file has what the runners say alike of limits and containers.

// DefaultStartTimeout is how long an app has to listen and be ready.
const DefaultStartTimeout = 2 * time.Minute

// Period is that of a quota.
const Period = cgroup.Period

// ErrLost marks the error of a server that went for no fault of its own, as by an eviction. No verdict may rest on that.
var ErrLost = errors.New("the run cannot go on")

// Quota is the part of limits that a cgroup holds.
func Quota(l study.Limits) cgroup.Limits { return cgroup.Limits{CPU: l.CPU, Memory: l.Memory} }

// OutOfMemory completes a sentence that starts with a tier.
func OutOfMemory(l study.Limits) string {
	if l.Memory == 0 {
		return "was killed when its machine ran out of memory (an OOM kill); run fewer contenders or workers"
	}
	return fmt.Sprintf("ran out of memory at its limit of %s (an OOM kill); raise the limit, or run fewer workers", study.FormatSize(l.Memory))
}

// CheckLimits is the error of an app that runs under other limits than were asked for, or nil. advice is its next step.
func CheckLimits(found cgroup.Limits, asked study.Limits, advice string) error {
	if asked.Replicas = 0; found.Matches(Quota(asked)) {
		return nil
	}
	return &StartError{Tier: "app", Reason: fmt.Sprintf("the app was to have the limits %s, and its cgroup has %s; %s", asked, study.Limits{CPU: found.CPU, Memory: found.Memory}, advice)}
}

// otherPortPatience leaves an app time to open its own port after one for metrics or a debugger.
const otherPortPatience = 20 * time.Second

// PortWatch follows a container that has a network to itself, until it listens.
type PortWatch struct {
	Port int
	// Timeout is the app's own, or 0.
	Timeout time.Duration

	began, elsewhere time.Time
}

// Listens takes the ports that are open now. Its error completes a sentence that starts with the app.
func (w *PortWatch) Listens(now time.Time, open host.Ports) (bool, error) {
	if w.began = cmp.Or(w.began, now); len(open.Public) > 0 {
		w.elsewhere = cmp.Or(w.elsewhere, now)
	}
	timeout := cmp.Or(w.Timeout, DefaultStartTimeout)
	switch {
	case slices.Contains(open.Public, w.Port):
		return true, nil
	case slices.Contains(open.Loopback, w.Port):
		return false, fmt.Errorf("listens on port %d of its container's loopback, which nothing outside can reach; have it listen on 0.0.0.0", w.Port)
	case len(open.Public) > 0 && (now.Sub(w.elsewhere) > cmp.Or(w.Timeout, otherPortPatience) || now.Sub(w.began) > timeout):
		return false, fmt.Errorf("listens on port %d, not on %d; give --port %[1]d, or have it read PORT; if it is only slow, raise --start-timeout", open.Public[0], w.Port)
	case now.Sub(w.began) > timeout:
		return false, fmt.Errorf("did not listen on port %d within %v; have it read PORT, or give --port; if it is only slow, raise --start-timeout", w.Port, timeout)
	}
	return false, nil
}
