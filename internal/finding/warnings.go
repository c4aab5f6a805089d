// Package finding puts what a race found into words: warnings, with their codes
// and next steps, verdicts, and the gate's reasons. It decides nothing. Of this
// module it may import record, format and load.
package finding

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/load"
)

// Finding is a warning that does not yet name its contenders.
type Finding struct{ Code, Message string }

func newFinding(code, text string, args ...any) Finding {
	return Finding{code, fmt.Sprintf(text, args...)}
}

// List is warnings in the order in which they were first given.
type List []record.Warning

// Add adds a warning, or adds the contenders to an equal one.
func (l *List) Add(f Finding, contenders ...string) {
	i := slices.IndexFunc(*l, func(w record.Warning) bool { return w.Code == f.Code && w.Message == f.Message })
	if i < 0 {
		*l = append(*l, record.Warning{Code: f.Code, Message: f.Message, Contenders: contenders})
		return
	}
	for _, name := range contenders {
		if w := &(*l)[i]; !slices.Contains(w.Contenders, name) {
			w.Contenders = append(slices.Clone(w.Contenders), name)
		}
	}
}

// Warnings that have no figures in them.
var (
	Collision = Finding{"collision", "Copies of the app collide, so its ways of serving cannot run side by side. " +
		"Give each copy its own {port} and {dir}, or start the app yourself and pass --url."}
	NoUpstreamKeepalive = Finding{"no-upstream-keepalive", "The proxy opens a new connection to the app for most requests, which costs much throughput. " +
		"Give it an upstream pool (in nginx, 'keepalive N'), and see that the app keeps connections open."}
	NoProfile      = Finding{"no-profile", "No CPU profile was saved. A Go app offers one by serving net/http/pprof at /debug/pprof/."}
	ListenOverflow = Finding{"listen-overflow", "A listen queue overflowed, so connections were dropped or delayed. " +
		"Raise the server's backlog and net.core.somaxconn (--kernel tuned does the latter), or lower -c."}
	NoReboot = Finding{"no-reboot", "A server given by --url cannot be restarted, pinned or accounted for. " +
		"The intervals leave out what differs between its starts; pass --app to include that."}
	GeneratorLimit = Finding{"generator-limit", "The generator was the limit, so this throughput is a lower bound. " +
		"Compare CPU per request, give the servers fewer CPUs with --cpus, or add a --generator."}
	BusyAtRest = Finding{"busy-at-rest", "It uses CPU while it has no requests, which takes from whichever contender is being measured. " +
		"Turn its background work off for the race."}
	SlicesReadLow = Finding{"slices-read-low", "Unbroken load was faster than the slices, and by as much for its rivals, as on a virtual machine whose host is busy. " +
		"The ratios hold, and the rates read low. For the rates, pass --slice 1s --budget 5m."}
	WarmingUp = Finding{"warming-up", "It was still getting faster when its warm-up ended, so its throughput reads low and nobody wins against it. " +
		"Pass a longer --warmup, or none."}
	Paused = Finding{"paused", "servebench was suspended during the race. The load that this spoiled was discarded and sent again."}
)

// NotSteady is for a contender that was still improving at the limit of its warm-up.
func NotSteady(limit time.Duration) Finding {
	return newFinding("not-steady", "It was still getting faster after %s of load, so its throughput reads low and nobody wins against it. "+
		"Pass --max-warmup %s.", format.Duration(limit), format.Duration(max(4*limit, 2*time.Minute)))
}

// Outgrown is for a contender that seemed steady until its audit.
func Outgrown(enough time.Duration) Finding {
	return newFinding("not-steady", "It became faster under unbroken load after its warm-up had ended, so its throughput reads low and nobody wins against it. "+
		"Pass --warmup %s.", format.Duration(enough.Round(time.Second)))
}

// SlicesDisagree is for a contender whose audit does not bear its slices out.
func SlicesDisagree(sliced float64, s record.Sustained) Finding {
	cause := "It gains by resting or by being young, as with a rate limit, a queue or work on a timer"
	if s.RPS > sliced {
		cause = "It loses by resting, or speeds up late"
	}
	return newFinding("slices-disagree", "Unbroken load gave %s requests a second, and slices %s; its intervals cover both. %s. "+
		"To race it as it runs under lasting load, pass --warmup 15s --slice 10s --budget 5m.", format.Rate(s.RPS), format.Rate(sliced), cause)
}

// Unaudited is for a contender that bears on a verdict and got no unbroken load.
func Unaudited(enough time.Duration) Finding {
	return newFinding("unaudited", "The budget left no time to check the slices against unbroken load, "+
		"so a rate limit or work on a timer would not show. Pass --budget %s.", format.Duration(enough))
}

// Interference is for CPU time that went to neither the servers nor the generator.
func Interference(whose string, programs, stolen float64) Finding {
	if stolen > programs {
		return newFinding("interference", "The hypervisor took %s of the %s CPU time, so throughput reads low and ratios are noisier. "+
			"Use a machine with dedicated CPUs.", format.Percent(stolen), whose)
	}
	return newFinding("interference", "Other programs took %s of the %s CPU time, so throughput reads low and ratios are noisier. "+
		"Stop them, or move the servers with --cpus.", format.Percent(programs), whose)
}

// InterruptTime is for a kernel that books the network's work to no process.
func InterruptTime(share float64) Finding {
	return newFinding("interrupt-time", "This kernel booked %s of the servers' CPU time as interrupts, to no process. "+
		"Throughput includes it and CPU per request does not; add that share when you size a machine.", format.Percent(share))
}

// ShortSlices is for slices well below the length that the contenders need.
func ShortSlices(slice, need time.Duration) Finding {
	return newFinding("short-slices", "Slices of %s are short for these contenders, which need about %s, "+
		"so throughput may read low. Raise --budget, or --slice if you set it.", format.Duration(slice), format.Duration(need))
}

// GeneratorLost is for a burst that a remote generator spoiled.
func GeneratorLost(err error) Finding {
	return newFinding("generator-lost", "%v. Its round was discarded, and the other generators went on.", err)
}

// Redirect is for an answer that only points elsewhere.
func Redirect(status int) Finding {
	return newFinding("redirect", "The answer is a %d redirect, often to a login page, and the redirect is what was measured. "+
		"Give the final --path, or credentials with -H.", status)
}

// BodyChanges says what is left to check of a body that changes.
func BodyChanges(checked string) Finding {
	return newFinding("body-changes", "The body changes between requests, so an error that fits what varies would pass. Each response was checked for %s. "+
		"To check for a text in every body, pass --expect-body.", checked)
}

// AppsDiffer is for two apps that answer differently.
func AppsDiffer(app, first, difference string) Finding {
	return newFinding("apps-differ", "%s answers differently from %s, so they may not do the same work: %s.", app, first, difference)
}

// HeadersDiffer is for response headers of very different sizes.
func HeadersDiffer(bytes, firstBytes int, first string) Finding {
	return newFinding("headers-differ", "Response headers take %d bytes here and %d for %s, which favours the smaller. "+
		"Send the same headers for a fair race.", bytes, firstBytes, first)
}

// Starved is for connections that a server left unanswered.
func Starved(starved, connections int) Finding {
	return newFinding("starved", "Up to %d of %d connections got no answer while others did. "+
		"Raise the server's connection limit, or lower -c.", starved, connections)
}

// RateNotHeld is for an open loop that a contender fell behind.
func RateNotHeld(answered, rate float64) Finding {
	return newFinding("rate-not-held", "It answered only %.0f%% of the requests due at %.0f a second, "+
		"so its latency is that of an overload. Lower --rate.", 100*answered, rate)
}

// OpenLoopFailures is for requests that failed at the common rate.
func OpenLoopFailures(rate float64, r *load.Result) Finding {
	return newFinding("open-loop-failures", "At %.0f requests a second, %s", rate, Failures(r))
}

// HiddenDrops is the reason why an app whose proxy retries for it is invalid.
func HiddenDrops(dropped, requests int64) string {
	return fmt.Sprintf("the app closed the connection without an answer for %d of %d requests that were sent to it directly, "+
		"and the proxy hides that by sending them again. See the app's log.", dropped, requests)
}

// Failures says what went wrong in r, and what to do about its most common cause.
func Failures(r *load.Result) string {
	causes := slices.Sorted(maps.Keys(r.Errors))
	causes = slices.DeleteFunc(causes, func(c load.Cause) bool { return r.Errors[c] == 0 })
	slices.SortStableFunc(causes, func(a, b load.Cause) int { return int(r.Errors[b] - r.Errors[a]) })
	if len(causes) == 0 {
		return "no request was answered"
	}
	counts := make([]string, len(causes))
	for i, cause := range causes {
		counts[i] = fmt.Sprintf("%s %d", cause, r.Errors[cause])
	}
	text := fmt.Sprintf("%d of %d requests failed (%s)", r.Failed, r.Requests, strings.Join(counts, ", "))
	if example := r.FirstError[causes[0]]; example != "" {
		text += ": " + example
	}
	return text + ". " + causes[0].Advice()
}
