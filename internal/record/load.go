package record

// LoadResult is the result of servebench load. With a schema and warnings
// beside its fields, it is what load --json prints.
type LoadResult struct {
	URL         string `json:"url,omitempty"`
	Connections int    `json:"connections"`
	// Streams is the requests in flight on each of those, where that is more than one.
	Streams int `json:"streams,omitempty"`
	Threads int `json:"threads"`
	Counts
	DurationS float64 `json:"duration_s"`
	BytesIn   int64   `json:"bytes_in"`
	BytesOut  int64   `json:"bytes_out"`
	Connects  int64   `json:"connects"`
	// Resent is the requests sent again because a kept connection had just been closed.
	Resent int64 `json:"resent,omitempty"`
	// Examples has one error message, and Advice the next step, for each cause in Errors.
	Examples map[string]string `json:"examples,omitempty"`
	Advice   map[string]string `json:"advice,omitempty"`

	// Rate is the open-loop rate asked for, and RateEnd the end of a ramp. With
	// a rate, Latency runs from when each request was due and RawLatency from
	// when it was sent.
	Rate       float64  `json:"rate,omitempty"`
	RateEnd    float64  `json:"rate_end,omitempty"`
	Poisson    bool     `json:"poisson,omitempty"`
	RawLatency *Latency `json:"raw_latency_ms,omitempty"`
	SendLag    *Latency `json:"send_lag_ms,omitempty"`
	// Queued requests waited for a free connection. Unsent ones never got one.
	Queued int64 `json:"queued,omitempty"`
	Unsent int64 `json:"unsent,omitempty"`

	Distribution *Distribution `json:"distribution,omitempty"`
	Buckets      []Bucket      `json:"buckets,omitempty"`
	Series       []Point       `json:"series,omitempty"`
	Targets      []Target      `json:"targets,omitempty"`
	Generators   []Generator   `json:"generators,omitempty"`

	// Traffic and Routes are those of a mix.
	Traffic *Traffic `json:"traffic,omitempty"`
	Routes  []Route  `json:"routes,omitempty"`
}

// Counts are the figures of a load run, or of one of its targets.
type Counts struct {
	Requests int64            `json:"requests"`
	OK       int64            `json:"ok"`
	Failed   int64            `json:"failed"`
	Errors   map[string]int64 `json:"errors"`
	Status   map[string]int64 `json:"status"`
	RPS      float64          `json:"rps"`
	Latency  Latency          `json:"latency_ms"`
}

// Target is the result for one of several targets.
type Target struct {
	Method string `json:"method"`
	URL    string `json:"url"`
	Counts
}
