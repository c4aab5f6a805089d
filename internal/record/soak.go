package record

// Outcomes of a soak.
const (
	SoakSteady   = "steady"
	SoakDrifting = "drifting"
	SoakFailed   = "failed"
	SoakTooShort = "too-short"
)

// Soak is one contender under load for a long time.
type Soak struct {
	Contender string `json:"contender"`
	// Outcome is "steady", "drifting", "failed" or "too-short".
	Outcome   string  `json:"outcome"`
	Summary   string  `json:"summary"`
	DurationS float64 `json:"duration_s"`
	// Rate is the open loop's, or 0 for a closed loop.
	Rate float64 `json:"rate,omitempty"`
	// WarmupS is the time at the start that the trends leave out.
	WarmupS float64 `json:"warmup_s,omitempty"`
	// Throttled is that of the app's tier over the whole soak, if it has a quota.
	Throttled *float64 `json:"throttled,omitempty"`
	// Samples are bounded in number: in a long soak each covers more time.
	Samples []SoakSample `json:"samples"`
	Trends  []Trend      `json:"trends"`
}

// SoakSample is the load and the tiers at one time.
type SoakSample struct {
	Point
	Tiers []TierSample `json:"tiers"`
}

// TierSample is what a tier held at one time.
type TierSample struct {
	Name        string  `json:"name"`
	Cores       float64 `json:"cores"`
	MemoryBytes int64   `json:"memory_bytes"`
	Descriptors int     `json:"descriptors"`
	Threads     int     `json:"threads"`
}

// Trend is the slope of one quantity.
type Trend struct {
	// Tier is empty for throughput, errors and latency.
	Tier string `json:"tier,omitempty"`
	// Metric is rps, errors, p99_ms, cpu_us_per_req, memory_bytes, descriptors or threads.
	// Errors are the fraction of requests that failed.
	Metric  string   `json:"metric"`
	PerHour Interval `json:"per_hour"`
	// SpanS is the time at the end that PerHour is about, for a drift that began late.
	SpanS    float64 `json:"span_s,omitempty"`
	Drifting bool    `json:"drifting"`
	// From and To are the levels in the first and last quarter after the warm-up.
	// For a drift that came early or late, they are those before and after it.
	From float64 `json:"from"`
	To   float64 `json:"to"`
	// FromS and ToS are the middles of the times that From and To stand for.
	FromS float64 `json:"from_s,omitempty"`
	ToS   float64 `json:"to_s,omitempty"`
}
