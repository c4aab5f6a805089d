package record

// Latency sums up a distribution, in milliseconds.
type Latency struct {
	Mean float64 `json:"mean"`
	P50  float64 `json:"p50"`
	P90  float64 `json:"p90"`
	P99  float64 `json:"p99"`
	P999 float64 `json:"p999"`
	Max  float64 `json:"max"`
}

// Distribution is enough of a histogram to draw it.
type Distribution struct {
	// Percentiles stop where the count no longer supports them.
	Percentiles []Percentile `json:"percentiles"`
	// Histogram has buckets of equal width on a log scale, the same edges in every run.
	Histogram []Bucket `json:"histogram"`
}

// Percentile is the latency that P percent of responses stayed within.
type Percentile struct {
	P  float64 `json:"p"`
	MS float64 `json:"ms"`
}

// Bucket counts latencies from FromMS up to, but not including, ToMS. The last
// of a user's buckets has no upper edge, and its ToMS is 0.
type Bucket struct {
	FromMS float64 `json:"from_ms"`
	ToMS   float64 `json:"to_ms,omitempty"`
	Count  int64   `json:"count"`
}

// Point is one step of a series over time.
type Point struct {
	AtS    float64 `json:"at_s"`
	WidthS float64 `json:"width_s"`
	RPS    float64 `json:"rps"`
	Failed int64   `json:"failed,omitempty"`
	P50MS  float64 `json:"p50_ms"`
	P99MS  float64 `json:"p99_ms"`
}
