package record

// Outcomes of a search for capacity.
const (
	CapacityFound = "found"
	// CapacityUnmet says that no rate which was tried meets the objective.
	CapacityUnmet = "unmet"
	// CapacityGenerator says that the generator, or its connections, ran out
	// first, so that the rate is a lower bound.
	CapacityGenerator  = "generator"
	CapacityUnfinished = "unfinished"
)

// Capacity is the highest open-loop rate that one contender holds within an objective.
type Capacity struct {
	Group     string `json:"group,omitempty"`
	Contender string `json:"contender"`
	SLO       string `json:"slo"`
	// Outcome is one of the Capacity constants.
	Outcome string `json:"outcome"`
	Summary string `json:"summary"`
	// Rate is nil when no rate met the objective.
	Rate *Interval `json:"rate,omitempty"`
	// Connections is how many the open loop had.
	Connections int `json:"connections,omitempty"`
	// Saturates is the tier that runs out first, "generator", or "waiting" when no CPU does.
	Saturates string `json:"saturates,omitempty"`
	// CoresNeeded is for TargetRate, by tier.
	TargetRate  float64            `json:"target_rate,omitempty"`
	CoresNeeded map[string]float64 `json:"cores_needed,omitempty"`
	// PeakMemoryBytes is the most that its app and its proxy were seen to hold.
	PeakMemoryBytes int64 `json:"peak_memory_bytes,omitempty"`
	// Throttled is that of the app's tier, in the highest window that held.
	Throttled *float64 `json:"throttled,omitempty"`
	// Curve is latency against load, in rising order of rate.
	Curve []Step `json:"curve"`
}

// Held is the rate, or for a search that found no edge the highest that met the objective before one above it missed. A lower bound has no High. It is nil if there is none.
func (c Capacity) Held() *Interval {
	switch c.Outcome {
	case CapacityFound, CapacityUnmet:
		return c.Rate
	case CapacityGenerator:
		return &Interval{Estimate: c.Rate.Estimate, Low: c.Rate.Low}
	}
	var held *Interval
	for _, step := range c.Curve {
		if step.Met {
			held = &Interval{Estimate: step.Rate, Low: step.Rate}
		} else if held != nil {
			break
		}
	}
	return held
}

// Step is one window of open-loop load.
type Step struct {
	Rate    float64 `json:"rate"`
	Reached float64 `json:"reached"`
	Latency Latency `json:"latency_ms"`
	// Bounded has each latency that the objective names, such as "p95".
	Bounded   map[string]float64 `json:"bounded_ms,omitempty"`
	ErrorRate float64            `json:"error_rate"`
	Met       bool               `json:"met"`
	// Missed says how a window that is not Met fell short.
	Missed    string  `json:"missed,omitempty"`
	Boot      int     `json:"boot,omitempty"`
	DurationS float64 `json:"duration_s,omitempty"`
	// Throttled is that of the app's tier, if it has a quota.
	Throttled *float64 `json:"throttled,omitempty"`
}

// Cheapest is the least CPU, and then the least memory, that surely holds a target rate.
type Cheapest struct {
	// Contender is empty if none does.
	Contender string `json:"contender"`
	// Open are the cheaper ones, or without a Contender all those, that may hold it too.
	Open    []string `json:"open,omitempty"`
	Summary string   `json:"summary"`
}
