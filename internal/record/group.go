package record

import "github.com/servebench/servebench/internal/study"

// Group is the result of one race.
type Group struct {
	Name   string `json:"name,omitempty"`
	Params Params `json:"params"`
	// SizedFor is the connections that the servers were configured for, before the race chose how many to use.
	SizedFor int `json:"sized_for,omitempty"`
	// Complete is false while the race is under way, and after an interruption.
	Complete bool    `json:"complete"`
	Baseline string  `json:"baseline"`
	Verdict  Verdict `json:"verdict"`
	// Proxied is the verdict among the contenders behind a proxy, where there
	// are two or more of those and some that are not.
	Proxied *Verdict `json:"proxied_verdict,omitempty"`
	// Cheapest is the answer of capacity to a target rate, among several limits.
	Cheapest *Cheapest `json:"cheapest,omitempty"`
	Boots    int       `json:"boots"`
	BudgetS  float64   `json:"budget_s"`
	SliceMS  float64   `json:"slice_ms"`
	// LeadInMS is the load just before each slice, in which a rested server wakes up.
	LeadInMS float64 `json:"lead_in_ms,omitempty"`
	// FinestSliceMS is set where alike contenders got most of their load in slices of this length, with no lead-in.
	FinestSliceMS float64 `json:"finest_slice_ms,omitempty"`
	// Looks is how often the race was allowed to look for a verdict, where that
	// is more than once. They share the 5% risk, so every interval is wider.
	Looks int `json:"looks,omitempty"`
	// Contenders are in the study's order.
	Contenders []Contender `json:"contenders"`
}

// HeldRate is the share of an open loop's requests that must be answered, for its rate to count as held.
const HeldRate = 0.97

// Params is the load that a group was raced under.
type Params struct {
	// Connections is the requests in flight. Over HTTP/2, Streams of them share a connection.
	Connections int `json:"connections"`
	Streams     int `json:"streams,omitempty"`
	// Engine is what sent every contender its load, as in Host.
	Engine     string `json:"engine,omitempty"`
	KeepAlive  bool   `json:"keepalive"`
	GOMAXPROCS int    `json:"gomaxprocs,omitempty"`
	// Request is its name, or else its method and path.
	Request string            `json:"request,omitempty"`
	Vars    map[string]string `json:"vars,omitempty"`
	// LargestBody is of any request. Underscores says that some header's name has one.
	LargestBody int  `json:"largest_body,omitempty"`
	Underscores bool `json:"underscores,omitempty"`
	// Users is how many logged in to each contender in a boot.
	Users int `json:"users,omitempty"`
	// Poisson says that an open loop's requests came at random.
	Poisson bool `json:"poisson,omitempty"`
}

// Kinds of verdict.
const (
	Winner    = "winner"
	Tie       = "tie"
	Undecided = "undecided"
)

// Verdict says which contenders are best, and how sure that is.
type Verdict struct {
	Kind string   `json:"kind"`
	Best []string `json:"best"`
	// Summary is the verdict in words.
	Summary string `json:"summary"`
	// Caveat says what a win without a proxy does not cover.
	Caveat string `json:"caveat,omitempty"`
	// RunnerUp is the fastest contender that is not in Best, or for an undecided
	// race the second fastest, or the rival that only the allowance for slicing
	// keeps from being beaten. Lead is the fastest one's throughput over its own.
	RunnerUp string    `json:"runner_up,omitempty"`
	Lead     *Interval `json:"lead,omitempty"`
	// BudgetToSettleS is the budget that would probably decide an undecided race.
	BudgetToSettleS float64 `json:"budget_to_settle_s,omitempty"`
}

// Statuses of a contender. Only an ok one has figures that count.
const (
	StatusOK      = "ok"
	StatusInvalid = "invalid"
	StatusSkipped = "skipped"
	StatusFailed  = "failed"
)

// Contender is what was measured of one app and via.
type Contender struct {
	Name string `json:"name"`
	App  string `json:"app"`
	Via  string `json:"via"`
	// Limits are those of one replica.
	Limits study.Limits `json:"limits,omitzero"`
	Status string       `json:"status"`
	Reason string       `json:"reason"`
	// Log is the last lines that a failed or invalid contender wrote.
	Log []string `json:"log,omitempty"`
	// Path is the way of a request, from the generator on.
	Path []Hop `json:"path,omitempty"`

	// RPS is the geometric mean over boots of correct responses a second, after
	// Corrections.
	RPS float64 `json:"rps"`
	// RPSInterval is nil with fewer than two boots. It includes the machine's
	// drift, which Ratio, being paired, does not.
	RPSInterval *Interval `json:"rps_interval,omitempty"`
	// Ratio is the throughput over the baseline's. With fewer than two boots
	// there is no interval, and Low and High are 0.
	Ratio Interval `json:"ratio"`
	// Measured and Corrections lead to RPS.
	Measured    *Measured    `json:"measured,omitempty"`
	Corrections []Correction `json:"corrections,omitempty"`
	Warmup      *Warmup      `json:"warmup,omitempty"`
	// Sustained is nil for a contender that was not audited.
	Sustained *Sustained `json:"sustained,omitempty"`
	// Latency is under closed-loop saturation, so it is mostly queueing.
	Latency      Latency       `json:"latency_ms"`
	Distribution *Distribution `json:"distribution,omitempty"`
	OpenLoop     *OpenLoop     `json:"open_loop,omitempty"`
	Tiers        []Tier        `json:"tiers"`
	Generators   []Generator   `json:"generators,omitempty"`
	// Bottleneck is the tier that limits throughput, or "generator", or "waiting"
	// when no CPU is busy. Why says so in a sentence, with the figures.
	Bottleneck string `json:"bottleneck,omitempty"`
	Why        string `json:"why,omitempty"`
	// HopCost is what the via adds to the same app served directly.
	HopCost *HopCost `json:"hop_cost,omitempty"`
	// IdleCPU is the fraction of the servers' CPUs left idle under load.
	IdleCPU *float64 `json:"idle_cpu,omitempty"`

	Requests        int64            `json:"requests"`
	Failed          int64            `json:"failed"`
	Errors          map[string]int64 `json:"errors,omitempty"`
	ListenOverflows int64            `json:"listen_overflows,omitempty"`
	Response        *Response        `json:"response,omitempty"`
	// Routes are those of a mix, in its order.
	Routes []Route `json:"routes,omitempty"`
	// WritesBehind says that it was too slow to be sent all the writes that a rival had, so that its routes were timed on less data.
	WritesBehind bool `json:"writes_behind,omitempty"`
	// BytesPerResponse is as on the wire, with headers, framing and TLS.
	BytesPerResponse float64 `json:"bytes_per_response,omitempty"`

	// BootRPS has one number for each boot: the unit of the statistics. A
	// contender that was rested, being clearly beaten, lacks the last ones.
	BootRPS []float64 `json:"boot_rps,omitempty"`
	Slices  []Slice   `json:"slices,omitempty"`
	// Configs are the generated files of the first boot, by name.
	Configs map[string]string `json:"configs,omitempty"`
	// ConfigChanges are what was changed in the copy of the user's own config.
	ConfigChanges []string `json:"config_changes,omitempty"`
	// Unpooled says that its proxy kept no connection to the app, since each would hold a worker.
	Unpooled bool `json:"unpooled,omitempty"`
	// OwnSocket says that in a drill the app did not start on a socket that was held for it.
	OwnSocket bool `json:"own_socket,omitempty"`
	// GoApp says whether the app was built by Go. Older runs do not know.
	GoApp *bool `json:"go_app,omitempty"`
	// An app that is an image has the ImageID that its name stood for, and the Port that it listens on.
	ImageID string `json:"image_id,omitempty"`
	Port    int    `json:"port,omitempty"`
	// Profile is the path of a CPU profile, inside the run's directory.
	Profile string `json:"profile,omitempty"`
}

// Bottlenecks that are not a tier.
const (
	LimitGenerator = "generator"
	LimitWaiting   = "waiting"
)

// Measured is the sum of a contender's slices, as the clocks gave it.
type Measured struct {
	OK    int64   `json:"ok"`
	WallS float64 `json:"wall_s"`
	// WarmOK and WarmWallS are the slices that followed a lead-in, and the next two those lead-ins.
	WarmOK      int64   `json:"warm_ok,omitempty"`
	WarmWallS   float64 `json:"warm_wall_s,omitempty"`
	LeadInOK    int64   `json:"lead_in_ok,omitempty"`
	LeadInWallS float64 `json:"lead_in_wall_s,omitempty"`
	// CPUS is what its servers used, and RestCPUS the part of that between its slices.
	CPUS     float64 `json:"cpu_s"`
	RestCPUS float64 `json:"rest_cpu_s"`
	// RivalsCPUS is what resting contenders used during its slices.
	RivalsCPUS float64 `json:"rivals_cpu_s"`
}

// Names of corrections.
const (
	// CorrectRivals gives back the time that resting contenders took from its slices.
	CorrectRivals = "rivals-at-rest"
	// CorrectDeferred adds the time for work that it put off past its slices.
	CorrectDeferred = "deferred-work"
	// CorrectQuota adds the time in which its quota would have earned what it had saved at rest.
	CorrectQuota = "quota"
	// CorrectWakingUp gives back the time by which its lead-ins were slower than the slices after them.
	CorrectWakingUp = "waking-up"
	// CorrectRested scales a rested contender to the machine's speed over all boots.
	CorrectRested = "rested"
)

// Correction is one step from responses over wall time to a contender's throughput.
type Correction struct {
	Name   string  `json:"name"`
	Factor float64 `json:"factor"`
}

// Warmup is the load that a contender got before it was measured.
type Warmup struct {
	// Seconds is the longest of any boot.
	Seconds float64 `json:"seconds"`
	// Steady is false if it was still getting faster at the end.
	Steady bool `json:"steady"`
}

// Sustained is a contender's throughput under unbroken load.
type Sustained struct {
	RPS     float64 `json:"rps"`
	Seconds float64 `json:"seconds"`
	// Noise is the factor by which the machine's changing speed may have moved RPS.
	Noise float64 `json:"noise"`
	// Disagrees says that RPS is further from the slices' than noise explains.
	Disagrees bool `json:"disagrees"`
	// Shared takes the place of Disagrees where RPS is above the slices', and its rivals' as far.
	Shared bool `json:"shared,omitempty"`
}

// Hop is one program on a request's way, and the link that leads to it.
type Hop struct {
	Tier    string `json:"tier"`
	Program string `json:"program"`
	// Link is http, https, http-unix, fcgi, fcgi-unix, uwsgi or a service's own protocol.
	Link  string `json:"link"`
	HTTP2 bool   `json:"http2,omitempty"`
}

// Tier is the cost of one program in the path, with its children.
type Tier struct {
	Name            string  `json:"name"`
	Program         string  `json:"program,omitempty"`
	CPUPerRequest   float64 `json:"cpu_us_per_req"`
	PeakMemoryBytes int64   `json:"peak_memory_bytes"`
	// Cores is the CPU time used for each second of load.
	Cores float64 `json:"cores"`
	// Throttled is the share of its quota's periods in which it ran out. It is nil without a quota.
	Throttled *float64 `json:"throttled,omitempty"`
	// Workers is each busy process's share of the tier's CPU, largest first,
	// for a tier with several.
	Workers []float64 `json:"worker_shares,omitempty"`
}

// Generator is the cost of sending the load, on one machine.
type Generator struct {
	Name          string  `json:"name"`
	CPUPerRequest float64 `json:"cpu_us_per_req"`
	// Busy is the fraction of its threads' time spent on CPU.
	Busy float64 `json:"busy"`
}

// HopCost is the difference from the same app served directly.
type HopCost struct {
	CPUPerRequest float64 `json:"cpu_us_per_req"`
	// LatencyMS is the difference in open-loop p50, when that was measured.
	LatencyMS *float64 `json:"latency_ms,omitempty"`
	// SpareCoresRatio estimates the throughput over direct's if the proxy had
	// cores of its own. It is worked out from CPU per request, not measured.
	SpareCoresRatio float64 `json:"spare_cores_ratio_estimate,omitempty"`
}

// Response describes a contender's reference response.
type Response struct {
	Status      int    `json:"status"`
	HeaderBytes int    `json:"header_bytes"`
	BodyBytes   int64  `json:"body_bytes"`
	Encoding    string `json:"encoding,omitempty"`
	// Checked says what was checked of every response.
	Checked string `json:"checked"`
	// Differs is nil if the first app gives the same answer.
	Differs *Difference `json:"differs,omitempty"`
}

// AnswersOtherKind says that its answer is no edit of the first app's, but something else.
func (c Contender) AnswersOtherKind() bool {
	return c.Response != nil && c.Response.Differs != nil && c.Response.Differs.OtherKind
}

// Difference is how an answer departs from that of another contender.
type Difference struct {
	From string `json:"from"`
	// OtherKind says that it is not an edit of that answer, but something else, such as an error.
	OtherKind bool   `json:"other_kind"`
	Text      string `json:"text"`
}

// Slice is one short burst of load, or several that together last about 100 ms.
type Slice struct {
	Boot int `json:"boot"`
	// AtS is when it began, in seconds since the group did.
	AtS       float64 `json:"at_s"`
	DurationS float64 `json:"duration_s"`
	// CPUS is what the servers used meanwhile.
	CPUS   float64 `json:"cpu_s,omitempty"`
	OK     int64   `json:"ok"`
	Failed int64   `json:"failed,omitempty"`
	RPS    float64 `json:"rps"`
	P50MS  float64 `json:"p50_ms"`
	P99MS  float64 `json:"p99_ms"`
}

// OpenLoop is a contender's latency at the group's common rate, timed from
// when each request was due.
type OpenLoop struct {
	Rate    float64 `json:"rate"`
	Reached float64 `json:"reached"`
	Windows int     `json:"windows"`
	// P50 and P99 are in milliseconds, of all windows' requests together. Their
	// intervals come from the spread between windows, so with one, Low and High are 0.
	P50          Interval      `json:"p50_ms"`
	P99          Interval      `json:"p99_ms"`
	Latency      Latency       `json:"latency_ms"`
	SendLagP99MS float64       `json:"send_lag_p99_ms"`
	Distribution *Distribution `json:"distribution,omitempty"`
	// Buckets is the histogram that the study asked for.
	Buckets []Bucket `json:"buckets,omitempty"`
	// Series has a point for each second of the windows, laid end to end.
	Series []Point `json:"series,omitempty"`
}
