package record

// Advice is what to run a project on.
type Advice struct {
	Language string `json:"language"`
	// Framework is the recipe's name.
	Framework string `json:"framework"`
	// Outcome is the goal's.
	Outcome string `json:"outcome"`
	// Tried has the servers that gave figures.
	Tried []string `json:"tried"`
	// Best is the nearest miss if the outcome is "unmet", and nil if the search did not end.
	Best *Setup `json:"best,omitempty"`
	SLO  string `json:"slo,omitempty"`
	// Rate is what it holds within the objective. A High of 0 makes it a lower bound.
	Rate            Interval `json:"rate"`
	PeakMemoryBytes int64    `json:"peak_memory_bytes"`
	Summary         string   `json:"summary"`
	// Export is the directory of the files to deploy.
	Export string `json:"export,omitempty"`
}

// Setup is a server with its settings, behind a via.
type Setup struct {
	Contender string            `json:"contender"`
	Server    string            `json:"server"`
	Via       string            `json:"via"`
	Command   string            `json:"command"`
	Image     string            `json:"image,omitempty"`
	Limits    string            `json:"limits,omitempty"`
	Settings  map[string]string `json:"settings"`
}
