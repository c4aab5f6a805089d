package record

// Capacity is the highest open-loop rate that one contender holds within an objective.
type Capacity struct {
	Group     string `json:"group,omitempty"`
	Contender string `json:"contender"`
	SLO       string `json:"slo"`
	// Outcome is "found", "unmet" (no rate meets the objective), "generator"
	// (the generator ran out first, so Rate is a lower bound) or "unfinished".
	Outcome string `json:"outcome"`
	Summary string `json:"summary"`
	// Rate is nil when no rate met the objective.
	Rate *Interval `json:"rate,omitempty"`
	// Saturates is the tier that runs out first.
	Saturates string `json:"saturates,omitempty"`
	// CoresNeeded is for TargetRate, by tier.
	TargetRate  float64            `json:"target_rate,omitempty"`
	CoresNeeded map[string]float64 `json:"cores_needed,omitempty"`
	// Curve is latency against load, in rising order of rate.
	Curve []Step `json:"curve"`
}

// Step is one window of open-loop load.
type Step struct {
	Rate      float64 `json:"rate"`
	Reached   float64 `json:"reached"`
	Latency   Latency `json:"latency_ms"`
	ErrorRate float64 `json:"error_rate"`
	Met       bool    `json:"met"`
}
