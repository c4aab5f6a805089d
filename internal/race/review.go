package race

import (
	"fmt"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
)

const (
	// busyRest is the share of a core that a resting contender may use.
	busyRest = 0.05
	// headerGap is the difference in header bytes that begins to cost throughput.
	headerGap = 256
	// warmingUp is the rise within a boot that counts as an unfinished warm-up.
	warmingUp = 1.1
	// heldRate is the share of the common rate that a contender must reach.
	heldRate = 0.97
)

// review returns the warnings so far, and those that the figures call for.
func (f *Field) review(g record.Group) []record.Warning {
	warnings := slices.Clone(f.warnings)
	var first *entry
	for i, e := range f.entries {
		warn := func(code, format string, args ...any) {
			warnings = addWarning(warnings, code, fmt.Sprintf(format, args...), e.Name())
		}
		if e.tally.overflows > 0 {
			warn("listen-overflow", "A listen queue overflowed, so connections were dropped or delayed. "+
				"Raise the server's backlog and net.core.somaxconn (--kernel tuned does the latter), or lower -c.")
		}
		if !e.ok() || e.ref == nil {
			continue
		}
		if first == nil {
			first = e
		}
		reviewAnswer(e, first, warn)
		if len(e.tally.boots) > 0 {
			f.reviewLoad(e, g.Contenders[i], warn)
		}
	}
	if f.plan.short > 0 && f.boots > 0 {
		warnings = addWarning(warnings, "short-slices", fmt.Sprintf("Slices of %v are short for these contenders, which need about %v, "+
			"so throughput may read low. Raise --budget, or --slice if you set it.", f.plan.slice, f.plan.short.Round(10*time.Millisecond)))
	}
	return warnings
}

type warnFunc func(code, format string, args ...any)

// reviewAnswer holds a contender's reference against that of the first.
func reviewAnswer(e, first *entry, warn warnFunc) {
	if e.ref.changing {
		warn("body-changes", "The body changes between requests, so only %s could be checked. "+
			"To check for a text in every body, pass --expect-body.", e.ref.checked())
	}
	if e.App.Name != first.App.Name && !agree(e.ref, first.ref, false) {
		warn("apps-differ", "%s answers differently from %s, so they may not do the same work: %s.",
			e.App.Name, first.App.Name, difference(e.ref.first, first.ref.first))
	}
	got, want := e.ref.first, first.ref.first
	if gap := max(got.HeaderBytes-want.HeaderBytes, want.HeaderBytes-got.HeaderBytes); gap > headerGap && int64(gap) > want.BodyLength/10 {
		warn("headers-differ", "Response headers take %d bytes here and %d for %s, which favours the smaller. Send the same headers for a fair race.",
			got.HeaderBytes, want.HeaderBytes, first.Name())
	}
}

func (f *Field) reviewLoad(e *entry, c record.Contender, warn warnFunc) {
	t := &e.tally
	if e.App.URL != "" {
		warn("no-reboot", "A server given by --url cannot be restarted, pinned or accounted for. "+
			"The intervals leave out what differs between its starts; pass --app to include that.")
	}
	if c.Bottleneck == LimitGenerator {
		warn("generator-limit", "The generator was the limit, so this throughput is a lower bound. "+
			"Compare CPU per request, give the servers fewer CPUs with --cpus, or add a --generator.")
	}
	if t.restTime > time.Second && perSecond(t.restCPU.Seconds(), t.restTime) > busyRest {
		warn("busy-at-rest", "It uses CPU while it has no requests, which takes from whichever contender is being measured. "+
			"Turn its background work off for the race.")
	}
	if t.starved > 0 {
		warn("starved", "Up to %d of %d connections got no answer while others did. Raise the server's connection limit, or lower -c.", t.starved, f.connections)
	}
	if stillWarming(t.slices, f.plan.rounds) {
		warn("warming-up", "It was still getting faster during each boot, so its throughput reads low. Pass a longer --warmup.")
	}
	if open := &e.open.total; open.Requests+open.Unsent > 0 {
		switch due := float64(open.Requests + open.Unsent); {
		case float64(open.OK) < heldRate*due:
			warn("rate-not-held", "It answered only %.0f%% of the requests due at %.0f a second, so its latency is that of an overload. Lower --rate.",
				100*float64(open.OK)/due, f.rate)
		case float64(open.Failed) > MostFailures*due:
			warn("open-loop-failures", "At %.0f requests a second, %s", f.rate, Failures(open))
		}
	}
}

// stillWarming says whether each boot's last slice surely beats its first.
func stillWarming(all []record.Slice, rounds int) bool {
	var first, last []float64
	for boot := range slices.Chunk(all, max(1, rounds)) {
		if len(boot) == rounds && rounds > 1 {
			first, last = append(first, boot[0].RPS), append(last, boot[rounds-1].RPS)
		}
	}
	return stats.PairedRatio(last, first).Low > warmingUp
}
