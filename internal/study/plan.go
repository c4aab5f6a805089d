// Package study holds the plan of an experiment as plain data. Flags, study
// files and the built-in suites all produce a Study. It starts nothing.
package study

import (
	"cmp"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/recipes"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

// Study is a list of groups, and the method that they share.
type Study struct {
	Name        string  `json:"name"`
	Description string  `json:"description,omitempty"`
	Groups      []Group `json:"groups"`
	Method      Method  `json:"method"`
	// Knobs are the user's own settings for tune to search.
	Knobs []Knob `json:"knobs,omitempty"`
	// Secrets are the values that a study file took from the environment. They
	// are kept out of whatever is saved or printed.
	Secrets []string `json:"-"`
	// Source is no part of the plan, and is empty for a suite or flags.
	Source Source `json:"-"`
}

// Source is a study file: its path as it was given, and its text.
type Source struct{ Path, Text string }

// Method says how groups are raced. A zero field takes its default.
type Method struct {
	Slice  time.Duration `json:"slice,omitempty"`
	Warmup time.Duration `json:"warmup,omitempty"`
	// MaxWarmup bounds the warm-up that a contender gets when Warmup is 0.
	MaxWarmup time.Duration `json:"max_warmup,omitempty"`
	// MaxBudget is how far an undecided race may go past its budget.
	MaxBudget time.Duration `json:"max_budget,omitempty"`
	// AllowDifferent and FailIfUndecided adjust the gate of --fail-if-slower.
	AllowDifferent  bool  `json:"allow_different,omitempty"`
	FailIfUndecided bool  `json:"fail_if_undecided,omitempty"`
	Seed            int64 `json:"seed"`
	// CPUs are the servers' CPUs, such as "2-5". The generator gets the rest.
	CPUs string `json:"cpus,omitempty"`
	// Kernel is KernelHost or KernelTuned.
	Kernel string `json:"kernel,omitempty"`
	// Arrivals shapes every open loop.
	Arrivals string `json:"arrivals,omitempty"`
	// SLO is the objective of capacity and tune, and Memory the cap of tune, in bytes.
	SLO    string `json:"slo,omitempty"`
	Memory int64  `json:"memory,omitempty"`
	// Drills are those that follow a race, or that the command of that name runs.
	Drills []string `json:"drills,omitempty"`
	// Runner is one of Runners, or empty.
	Runner  string  `json:"runner,omitempty"`
	Cluster Cluster `json:"cluster,omitzero"`
}

// The drills.
const (
	SlowClients = "slow-clients"
	Idle        = "idle"
	Restart     = "restart"
	Crash       = "crash"
	Overload    = "overload"
	ColdStart   = "cold-start"
)

// Drills are in the order in which they are reported.
var Drills = []string{SlowClients, Idle, Restart, Crash, Overload, ColdStart}

// ArrivalsPoisson spreads requests at random, where they are otherwise evenly spaced.
const ArrivalsPoisson = "poisson"

// Arrivals are the kinds of them.
var Arrivals = []string{"even", ArrivalsPoisson}

// Poisson says whether those are the arrivals.
func (m Method) Poisson() bool { return m.Arrivals == ArrivalsPoisson }

// Kernel profiles.
const (
	KernelHost  = "host"
	KernelTuned = "tuned"
)

// Group is the contenders that are compared under one load.
type Group struct {
	// Name tells the group from the others of its study, such as "c=100 gomaxprocs=1".
	Name string `json:"name,omitempty"`
	// Connections is the requests in flight, or 0 to choose just enough to saturate every contender.
	// A contender that speaks HTTP/2 gets them on fewer connections, Request.Streams to each.
	Connections int `json:"connections,omitempty"`
	// GOMAXPROCS is the swept value, for the record; each App carries its own.
	// It is 0 when not swept, and AllCPUs for every server CPU.
	GOMAXPROCS int `json:"gomaxprocs,omitempty"`
	// Vars are the other swept values, by name.
	Vars    map[string]string `json:"vars,omitempty"`
	Request Request           `json:"request"`
	// Budget is the time under load. 0 takes DefaultBudget.
	Budget     time.Duration `json:"budget,omitempty"`
	Latency    Latency       `json:"latency"`
	Contenders []Contender   `json:"contenders"`

	// limits are those that its contenders have yet to be multiplied by.
	limits []Limits
}

// AllCPUs as a GOMAXPROCS value means one for each CPU that the servers have.
const AllCPUs = -1

// TimeUnderLoad is the group's budget. The default grows with the field, so
// that each contender still gets enough slices.
func (g Group) TimeUnderLoad() time.Duration {
	if g.Budget > 0 {
		return g.Budget
	}
	const (
		alone = 30 * time.Second
		// pair leaves each of two 11 s of slices, which a noisy machine needs to show a tie.
		pair = 45 * time.Second
		// each is 3 s of open loop, and as much again for slices and for an audit.
		each = 9 * time.Second
	)
	if len(g.Contenders) < 2 {
		return alone
	}
	budget := max(pair, time.Duration(len(g.Contenders))*each)
	// A quota makes slices long, and so few.
	if g.HasQuota() {
		budget *= 2
	}
	return budget
}

// HasQuota says that some contender's CPU is limited.
func (g Group) HasQuota() bool {
	return slices.ContainsFunc(g.Contenders, func(c Contender) bool { return c.Limits.CPU > 0 })
}

// WarmupLimit is the longest automatic warm-up of one contender in one boot,
// for a command with that budget.
func (m Method) WarmupLimit(budget time.Duration) time.Duration {
	return cmp.Or(m.MaxWarmup, min(4*budget, 2*time.Minute))
}

// Latency sets the open-loop phase, which runs every contender at one rate.
type Latency struct {
	Off bool `json:"off,omitempty"`
	// Rate is in requests a second. 0 takes half of the slowest contender's throughput.
	Rate float64 `json:"rate,omitempty"`
	// Buckets are the lower edges of a histogram to report.
	Buckets []time.Duration `json:"buckets,omitempty"`
}

// Request is what every contender of a group is sent.
type Request struct {
	Name   string `json:"name,omitempty"`
	Method string `json:"method,omitempty"`
	// Path, with its query. Empty means the path of the app's URL, or "/".
	Path string `json:"path,omitempty"`
	// Headers are "Name: value" lines.
	Headers []string `json:"headers,omitempty"`
	Body    []byte   `json:"body,omitempty"`
	// Params are extra FastCGI params, for FastCGI spoken directly.
	Params  map[string]string `json:"params,omitempty"`
	Timeout time.Duration     `json:"timeout,omitempty"`
	// PerConnection is 0 for keep-alive, 1 for a new connection each, or the requests a connection.
	PerConnection int `json:"per_connection,omitempty"`
	ExpectStatus  int `json:"expect_status,omitempty"`
	// ExpectBody is text that every body must contain.
	ExpectBody string `json:"expect_body,omitempty"`
	HTTP2      bool   `json:"http2,omitempty"`
	// Streams is how many requests share an HTTP/2 connection.
	Streams  int    `json:"streams,omitempty"`
	Insecure bool   `json:"insecure,omitempty"`
	CAFile   string `json:"ca_file,omitempty"`
	// Traffic, if set, takes the place of the method, the path and the body.
	Traffic *Traffic `json:"traffic,omitempty"`
	// OfferGzip has those of its routes that name no Accept-Encoding ask for gzip. It comes from the via.
	OfferGzip bool `json:"-"`
}

// Contender is an app and a via, with their settings.
type Contender struct {
	App    App    `json:"app"`
	Via    Via    `json:"via"`
	Limits Limits `json:"limits,omitzero"`
}

// Name is APP/VIA, and @LIMITS if it has some.
func (c Contender) Name() string { return c.App.Name + "/" + c.Way() }

// Way is all of its name but the app, and so the same for two builds that are to be compared.
func (c Contender) Way() string { return c.Via.Name + c.Limits.Suffix() }

// App is a program that answers requests. It has a Command, an Image or a URL.
type App struct {
	Name string `json:"name"`
	// Command is run by sh. {port} {addr} {socket} {listen} {dir} {servebench}
	// and each service's values, such as {db.dsn}, are filled in, here and in Env.
	Command string `json:"command,omitempty"`
	// Image runs as a container, with Command as its arguments. Port is where it listens, if it does not read PORT.
	Image string `json:"image,omitempty"`
	Port  int    `json:"port,omitempty"`
	// URL is a server that is already running.
	URL string            `json:"url,omitempty"`
	Dir string            `json:"dir,omitempty"`
	Env map[string]string `json:"env,omitempty"`
	// Ref runs the app in a copy of its git repository. Commit is what Ref named when the plan was made.
	Ref    string `json:"ref,omitempty"`
	Commit string `json:"commit,omitempty"`
	// Build is run by sh, once, before the first boot.
	Build  string          `json:"build,omitempty"`
	Speaks []endpoint.Link `json:"speaks,omitempty"`
	// Ready is a path that answers with a status below 400 once the app is ready.
	Ready        string        `json:"ready,omitempty"`
	StartTimeout time.Duration `json:"start_timeout,omitempty"`
	// GOMAXPROCS is 0 or AllCPUs for one on each server CPU.
	GOMAXPROCS int `json:"gomaxprocs,omitempty"`
	// Recipe, if set, is where its command comes from.
	Recipe *recipes.Launch `json:"recipe,omitempty"`
	// Reload names the signal, such as HUP, on which it takes new code without closing its socket.
	Reload string `json:"reload,omitempty"`
	// InheritSocket says whether it takes its socket from systemd in production. Nil means to judge by its command.
	InheritSocket *bool `json:"inherit_socket,omitempty"`
	// Requires names programs without which the app is skipped.
	Requires []string  `json:"requires,omitempty"`
	Services []Service `json:"services,omitempty"`
}

// Service is a backing program. Each contender gets its own, as a tier.
type Service struct {
	Name string `json:"name"`
	// Kind is one of ServiceKinds.
	Kind string `json:"kind"`
	// Seed is what the service runs once, such as SQL, before the first boot.
	Seed string `json:"seed,omitempty"`
	// Command is run by sh, with its own {port}, {addr} and {dir}.
	Command string `json:"command,omitempty"`
}

// Via is a way to reach an app.
type Via struct {
	// Name labels the via; it is the Kind unless the study says otherwise.
	Name string `json:"name"`
	// Kind is one of ViaKinds.
	Kind     string   `json:"kind"`
	Settings Settings `json:"settings"`
}

// Settings adjust a via's proxy. A zero field takes the value that an expert would choose.
type Settings struct {
	Workers int `json:"workers,omitempty"`
	// Pool is the idle upstream connections kept; 0 turns upstream keep-alive off.
	Pool      *int  `json:"pool,omitempty"`
	Buffering *bool `json:"buffering,omitempty"`
	Gzip      bool  `json:"gzip,omitempty"`
	// TLS has the proxy end TLS. With HTTP2 it offers that, and the generator speaks it.
	TLS   bool `json:"tls,omitempty"`
	HTTP2 bool `json:"http2,omitempty"`
	// Static has the directories that the proxy serves itself, by the start of their URLs.
	Static map[string]string `json:"static,omitempty"`
	// Stock leaves go-proxy's ReverseProxy as it comes.
	Stock bool `json:"stock,omitempty"`
	// Params are extra FastCGI params, such as SCRIPT_FILENAME.
	Params map[string]string `json:"params,omitempty"`
	// Template is the text of the user's own nginx template.
	Template string `json:"template,omitempty"`
	// Conf is the user's own nginx config.
	Conf *program.Conf `json:"conf,omitempty"`
	program.Guards
}

// Knob is an environment variable of the app, also filled in as {NAME} in its
// command, with the values that tune may try. The first is the starting point.
type Knob struct {
	Name   string   `json:"name"`
	Values []string `json:"values"`
}
