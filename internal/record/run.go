// Package record is the saved run: the only thing that reports read. Its JSON
// is a contract, so fields are added and never renamed. Of this module it may
// import study, for the plan, load, for histograms, and format.
package record

import (
	"strings"
	"time"

	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/warning"
)

// Schema is the version of run.json that this program writes.
const Schema = 1

// Kinds of run, one for each command that saves one.
const (
	KindCompare  = "compare"
	KindLoad     = "load"
	KindCapacity = "capacity"
	KindTune     = "tune"
	KindSoak     = "soak"
	KindDrill    = "drill"
	KindAdvise   = "advise"
)

// Run is the saved result of a study.
type Run struct {
	Schema int    `json:"schema"`
	Kind   string `json:"kind"`
	// Partial is true until the run has ended by itself.
	Partial  bool      `json:"partial"`
	Started  time.Time `json:"started"`
	ElapsedS float64   `json:"elapsed_s"`
	// Command is the arguments as typed, from "servebench" on.
	Command []string `json:"command"`
	Seed    int64    `json:"seed"`
	// Versions has servebench, go and each program that was started.
	Versions map[string]string `json:"versions"`
	Host     Host              `json:"host"`
	Study    *study.Study      `json:"study,omitempty"`
	// StudyFile is what the study was read from, unless that was a suite or flags.
	StudyFile *StudyFile `json:"study_file,omitempty"`
	// PlanHash tells --resume whether it was given the same study.
	PlanHash string `json:"plan_hash,omitempty"`
	// MaskRules is the version of the rules that masked the plan before it was hashed.
	MaskRules int `json:"mask_rules,omitempty"`

	// Groups has the races. For capacity, soak and drill it has the contenders, with
	// their status and configs, and for tune the confirming race.
	Groups   []Group     `json:"groups"`
	Gate     *Gate       `json:"gate,omitempty"`
	Load     *LoadResult `json:"load,omitempty"`
	Capacity []Capacity  `json:"capacity,omitempty"`
	Tune     *Tune       `json:"tune,omitempty"`
	Soak     *Soak       `json:"soak,omitempty"`
	// Advice comes with the Tune, the Capacity and the Drills that it rests on.
	Advice *Advice `json:"advice,omitempty"`
	// Drills are of the first group's contenders, and DrillSummary is what they come to.
	Drills       []Drill `json:"drills,omitempty"`
	DrillSummary string  `json:"drill_summary,omitempty"`

	// Warnings has every warning of the run, those of its groups included.
	Warnings []Warning `json:"warnings"`

	// Secrets are those that logins were given. They are never saved.
	Secrets []string `json:"-"`

	// masked says that the run was loaded, or has been through Masked.
	masked bool
}

// StudyFile is a study as its author wrote it.
type StudyFile struct {
	// Path is as it was typed.
	Path string `json:"path"`
	// Text is empty if the file may hold a secret, or is over 64 KiB.
	Text string `json:"text"`
}

// Host is the machine that the servers ran on.
type Host struct {
	OS       string `json:"os"`
	Arch     string `json:"arch"`
	Kernel   string `json:"kernel,omitempty"`
	CPUModel string `json:"cpu_model,omitempty"`
	CPUs     int    `json:"cpus"`
	// CPUQuota is the cgroup's limit in cores, or 0.
	CPUQuota      float64 `json:"cpu_quota,omitempty"`
	MemoryBytes   int64   `json:"memory_bytes,omitempty"`
	OpenFiles     int     `json:"open_files,omitempty"`
	GeneratorCPUs []int   `json:"generator_cpus,omitempty"`
	ServerCPUs    []int   `json:"server_cpus,omitempty"`
	// Engine is what sent the load: epoll, portable, remote, or a driver's name.
	Engine string `json:"engine,omitempty"`
	// Sysctls are those that were set, in a private network namespace.
	Sysctls map[string]string `json:"sysctls,omitempty"`
	// Cluster is set where the servers were pods. The other fields are then their node's.
	Cluster *Cluster `json:"cluster,omitempty"`
}

// Cluster is where a run's pods were.
type Cluster struct {
	Context   string `json:"context"`
	Namespace string `json:"namespace"`
	// Node had every contender, and GeneratorNodes has that of each generator.
	Node           string   `json:"node"`
	GeneratorNodes []string `json:"generator_nodes"`
}

// Warning is saved as it was given.
type Warning = warning.Warning

// Interval is an estimate with its 95% interval.
type Interval struct {
	Estimate float64 `json:"estimate"`
	Low      float64 `json:"low"`
	High     float64 `json:"high"`
}

// Outcomes of a gate.
const (
	GatePassed    = "passed"
	GateFailed    = "failed"
	GateUndecided = "undecided"
)

// Gate is the answer of --fail-if-slower.
type Gate struct {
	// Margin is the loss that is allowed, as a fraction.
	Margin  float64     `json:"margin"`
	Outcome string      `json:"outcome"`
	Summary string      `json:"summary"`
	Checks  []GateCheck `json:"checks"`
}

// GateCheck sets the new build against the old on one via.
type GateCheck struct {
	Group string `json:"group,omitempty"`
	Old   string `json:"old"`
	New   string `json:"new"`
	// Route is set for the check of one route of a mix, by its time with nothing else in flight.
	Route   string `json:"route,omitempty"`
	Outcome string `json:"outcome"`
	// Ratio is the new build's speed over the old one's.
	Ratio  *Interval `json:"ratio,omitempty"`
	Reason string    `json:"reason"`
}

// Arguments is the command without --out and --resume, which tie it to the run's directory.
func (r *Run) Arguments() (args []string) {
	for i := 0; i < len(r.Command); i++ {
		switch flag, _, valued := strings.Cut(r.Command[i], "="); {
		case flag == "--out" && !valued:
			i++
		case flag != "--out" && flag != "--resume":
			args = append(args, r.Command[i])
		}
	}
	return args
}
