// Package judge turns what a race measured into figures, warnings and a verdict. It does
// no I/O and reads no clock. docs/method.md explains the rules, and this file has their
// thresholds.
package judge

import "time"

// Failures.
const (
	// MostFailures is the share of failed requests beyond which a contender is invalid.
	MostFailures = 0.001
	// leastAppShare of its proxy's CPU is less than even the C++ server needs to answer what that passes on.
	leastAppShare = 0.1
	// mostRouteFailures is the same for one route of a mix. It is wider, and needs
	// fewestRouteFailures, since a rare route has few requests to judge by.
	mostRouteFailures, fewestRouteFailures = 0.01, 3
)

// The verdict.
const (
	// FewestBoots leaves a t interval two degrees of freedom; with one it is three times as wide.
	FewestBoots = 3
	// FineSlice is the usual length of a slice: many requests of a quick app, and
	// short beside the tenths of a second in which a machine's speed changes.
	FineSlice = 10 * time.Millisecond
	// LeadIn covers the time for which a rested server is slowest. A Go server takes
	// 20 ms, and is still a tenth slow after 12.
	LeadIn = 25 * time.Millisecond
	// QuotaSlice is the least under a quota: ten of its periods, so that the app is throttled as it would be without rests.
	QuotaSlice = time.Second
	// slicingBias is how far fine slices may move the ratio of two unlike contenders that
	// wake up quickly from that under long ones; "go run ./bench slices" measures it.
	slicingBias = 0.05
	// unbiasedSlice is the length from which a slice counts as unbroken load.
	unbiasedSlice = time.Second

	// Two contenders are alike, and lose alike by slicing, if they differ by no
	// more than these in memory and speed, in the share of their work done at rest, and in
	// how busy they keep their CPUs.
	alikeSize     = 1.25
	alikeRestWork = 0.01
	alikeIdle     = 0.05
	// suspectAlpha is the risk of giving every slice a lead-in for nothing, which only costs precision.
	suspectAlpha = 0.01
	// partAlpha is the risk of correcting two that wake up alike by different factors. Chance
	// parts them just when it has made the factors differ much, and their ratio is then far off.
	partAlpha = 0.001

	// A contender rests once it is behind by restingLead at the risk restingAlpha.
	// That can be asked after every boot, since it names no winner: the final test still has to beat it.
	restingLead  = 1.05
	restingAlpha = 0.02
)

// Warming up.
const (
	// improvement is the gain over the best speed so far that counts as still warming.
	improvement = 1.08
	// largeGain is more than a machine's own change of speed, which is up to about 1.6 times.
	largeGain = 1.8
	// An app is steady once it has not improved for shortCalm, or longCalm
	// times that after a large gain, since compilers work in steps.
	shortCalm = time.Second
	longCalm  = 3
	// compiling is the share of the time from which a JIT counts as at work.
	compiling = 0.04
	// compilerWindow is the least time over which that is read.
	compilerWindow = 2 * time.Second
	// backlogged is the share for one with a queue of work, which gets about half a core beside one request.
	backlogged = 0.2
	// practiceRequests is what each process that runs JavaScript must serve; Express reaches its
	// speed after about 6,000. Requests so slow that this takes longestPractice repeat their hot code more.
	practiceRequests = 10_000
	longestPractice  = 10 * time.Second
)

// The audit.
const (
	// ShortestAudit has two halves of a second, between which a trend shows.
	ShortestAudit = 2 * time.Second
	// leastDisagreement, a logarithm, is beyond what an honest app loses by slicing.
	leastDisagreement = 0.15
	// leastLoss is the same for an audit below the slices, on a quiet machine:
	// slicing does not make an honest app faster.
	leastLoss = 0.07
	// grossLoss, a logarithm, is an audit so far below the slices that no noise lets it pass a gate.
	grossLoss = 0.3
	// leastTrend, a logarithm, is the gap from which an audit's second half stands for it.
	leastTrend = 0.1
	// noiseSpreads times the spread of a contender's speed from moment to moment
	// is what an audit may be off by. An audit spans many moments, and a
	// disagreement has to repeat, so the factor can be small.
	noiseSpreads = 1.5
	// mostSensitive is how much more the machine may move one busy app than another.
	mostSensitive = 2
	// leastNoise and mostNoise bound the noise, as logarithms.
	leastNoise, mostNoise = 0.03, 0.45
	// nearLeader is the share of the leader's throughput from which a contender bears on the verdict.
	nearLeader = 0.9
	// hint is the speed of a warm-up, over that of the slices, from which it counts for that.
	hint = 1.4
	// auditedApps is how many apps have their best via audited, however far behind,
	// since an app may become fast only after seconds of load.
	auditedApps = 4
	// A suspect audit is repeated. A machine that keeps to one speed for seconds makes
	// two agree by chance about once in ten races, so a disagreement is put to a third.
	repeatedAudits, mostAudits = 2, 3
)

// Diagnosis and warnings. All but headerGap are shares.
const (
	// GeneratorBusy is the share of its threads' time from which a generator holds the servers back.
	GeneratorBusy = 0.9
	// saturated is the share of its CPU from which a server or a worker counts as always busy.
	saturated = 0.85
	// An app is held by its quota if it uses quotaReached of that, and is throttled in mostlyThrottled of its periods.
	quotaReached, mostlyThrottled = 0.9, 0.5
	// fairShare is the least that a busy process gets of a CPU which it shares with one or two others.
	fairShare = 0.3
	// interference is the share of the CPUs that others may take unremarked.
	interference = 0.1
	// busyRest is the share of a core that a resting contender may use.
	busyRest = 0.05
	// headerGap is the difference in header bytes that begins to cost throughput.
	headerGap = 256
)
