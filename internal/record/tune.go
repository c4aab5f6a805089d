package record

// Outcomes of tuning.
const (
	TuneGain       = "gain"
	TuneNoGain     = "no-gain"
	TuneUnfinished = "unfinished"
)

// Tune is a search over settings. The race that confirms it is the run's only
// group, whose first contender is the starting point.
type Tune struct {
	// Outcome is "gain", "no-gain" or "unfinished".
	Outcome string `json:"outcome"`
	Summary string `json:"summary"`
	// Start and Best name contenders of the confirming race and of the run's study.
	// Without a gain, Best is Start.
	Start string `json:"start"`
	Best  string `json:"best,omitempty"`
	// Changes are the settings in which Best differs from Start.
	Changes map[string]string `json:"changes,omitempty"`
	// From has the value that each of them has at Start, and Edits the lines that make the change.
	From  map[string]string `json:"from,omitempty"`
	Edits []Edit            `json:"edits,omitempty"`
	// Gain is Best's throughput over Start's, from the confirming race alone.
	Gain   *Interval `json:"gain,omitempty"`
	Trials []Trial   `json:"trials"`
}

// Edit is a change to a config, with made-up addresses, or to the app's environment.
type Edit struct {
	Where  string   `json:"where"`
	Remove []string `json:"remove,omitempty"`
	Add    []string `json:"add,omitempty"`
}

// Trial is one candidate's showing in one round of the search.
type Trial struct {
	Round    int               `json:"round"`
	Name     string            `json:"name"`
	Settings map[string]string `json:"settings"`
	RPS      float64           `json:"rps"`
	// Ratio is its throughput over that of the best so far, which Against names, in the same boot.
	Ratio   float64 `json:"ratio,omitempty"`
	Against string  `json:"against,omitempty"`
	// Kept says that it went on: to the next round, or to the confirming race.
	Kept   bool   `json:"kept"`
	Reason string `json:"reason,omitempty"`
}
