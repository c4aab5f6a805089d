package program

import (
	"cmp"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/topology/endpoint"
	"github.com/servebench/servebench/internal/warning"
)

// Proxy describes one proxy.
type Proxy struct {
	Name string
	Vias []Via
	// Tools has its program. It is empty where that is servebench itself.
	Tools []Tool
	// BuildFlags has the arguments that make the program describe its build, for Spec.BuildInfo.
	BuildFlags []string
	// DefaultWorkerLimit is the most workers that every version takes, or 0 for no limit.
	DefaultWorkerLimit int
	// Replays says that it sends a GET again on every idle connection while the app closes them, and cannot be told not to.
	Replays bool
	// PoolPerWorker says that each worker has a pool and a limit of its own, and FirstRequestConnects that a client's first request takes nothing from it.
	PoolPerWorker, FirstRequestConnects bool
	// TurnsAway says that it refuses a request past AppLimit, where others queue it.
	TurnsAway bool
	// OwnGzipLevel says that it cannot be set to level 1, which the others use.
	OwnGzipLevel bool
	// Sites says that it can be exported as one site among others.
	Sites bool
	// Symptoms are patterns in its log, and what each means.
	Symptoms []Symptom
	Plan     func(Spec) (Plan, error)
	// ReadConf is for the via that takes the user's own config.
	ReadConf func(Conf) (*Conf, error)
}

// Via is one way in which a proxy reaches an app.
type Via struct {
	Name string
	Link endpoint.Link
	// Settings are the keys that it acts on. Any other is refused, since a setting
	// that is silently ignored would mislabel a contender.
	Settings string
	// TLS says that the proxy ends TLS, and Default that it races unasked.
	TLS, Default bool
}

// Symptom is a pattern in a log, and what it means.
type Symptom struct {
	Pattern *regexp.Regexp
	Warning warning.Warning
}

// Spec is one proxy to start or to export, with every default filled in.
type Spec struct {
	// Production asks for a config to deploy.
	Production bool
	// Rehearsal has that config run in the lab: in Dir, as our user, and with its access log thrown away.
	Rehearsal bool
	Deployment
	Guards
	// Program is its path in the lab, and BuildInfo what it answered to Proxy.BuildFlags, or else the version that a run had.
	Program, BuildInfo string
	// Unpacked is the directory that stands for / in its package, if setup fetched it.
	Unpacked string
	// Dir is its own directory, and Control a free path for a unix socket.
	Dir, Control string
	Listen, App  endpoint.Endpoint
	// Replicas are the app's other copies, which get requests in turn with it.
	Replicas []endpoint.Endpoint
	// Host replaces the client's Host header, if not empty.
	Host string
	// Certificate and Key are PEM files, when it is to end TLS.
	Certificate, Key string
	// Connections is how many clients there will be at once, and OpenFiles the most that a process may have.
	Connections, OpenFiles int
	// Streams is how many requests each HTTP/2 connection will carry at once.
	Streams int

	// Pool is the idle upstream connections to keep; 0 turns keep-alive off.
	Workers, Pool                 int
	Buffering, Gzip, HTTP2, Stock bool
	Params                        map[string]string
	// Static has a longer prefix before one that it starts with.
	Static   []Files
	Template string
	Conf     *Conf
}

// Guards are the settings that protect an app, at some cost. A zero field is off.
type Guards struct {
	// AppIdle is how long an idle connection to the app may be kept.
	AppIdle time.Duration `json:"app_idle,omitempty"`
	// AppLimit is the most requests that the app is given at once.
	AppLimit int `json:"app_limit,omitempty"`
	// BufferBodies keeps the app from waiting for a client that sends or reads slowly.
	BufferBodies bool `json:"buffer_bodies,omitempty"`
}

// GuardKeys are their keys among a via's settings.
const GuardKeys = "app_idle app_limit buffer_bodies"

// LimitPerWorker divides AppLimit among workers that each count only their own connections.
func (g Guards) LimitPerWorker(workers int) int { return (g.AppLimit + workers - 1) / max(1, workers) }

// IdleTime is how long an idle connection to the app is kept. A race has no reason to close one.
func (s Spec) IdleTime() time.Duration { return cmp.Or(s.AppIdle, s.UsualIdle, time.Hour) }

// Idle is IdleTime in a form that every proxy reads.
func (s Spec) Idle() string {
	switch d := s.IdleTime(); {
	case d%time.Hour == 0:
		return fmt.Sprint(d.Hours(), "h")
	case d%time.Second == 0:
		return fmt.Sprint(d.Seconds(), "s")
	default:
		return fmt.Sprint(d.Milliseconds(), "ms")
	}
}

// Compressible are the types of content that production compresses. A stream of events is not among them, since gzip would hold it back.
var Compressible = []string{"text/html", "text/plain", "text/css", "text/xml", "text/javascript", "application/javascript", "application/json",
	"application/manifest+json", "application/xml", "application/wasm", "image/svg+xml", "image/x-icon", "font/ttf"}

// Compressible gives the templates that list.
func (Spec) Compressible() []string { return Compressible }

// Files are a directory that a proxy serves itself. Both fields end in a slash.
type Files struct{ Prefix, Dir string }

// Deployment is what only a config for production has.
type Deployment struct {
	Name string
	// Site asks for only a part of a config, and Domains are the names to answer to.
	Site    bool
	Domains []string
	// IPv6 says to listen on every address of that too. Redirect, if set, is where plain HTTP is sent on to TLS.
	IPv6     bool
	Redirect string
	// UsualIdle stands in for Guards.AppIdle.
	UsualIdle time.Duration
	// LargestBody is of a request, in MiB. Underscores lets header names have them.
	LargestBody int
	Underscores bool
}

// Conf is the user's own config of a proxy.
type Conf struct {
	// Path names the file. Server and Upstream choose among its parts, and Root replaces its document root.
	Path     string `json:"path"`
	Server   string `json:"server,omitempty"`
	Upstream string `json:"upstream,omitempty"`
	Root     string `json:"root,omitempty"`

	// The rest is read from it. Text has its includes, and Address is where it expects the app.
	Text    string        `json:"text"`
	Link    endpoint.Link `json:"link"`
	Address string        `json:"address,omitempty"`
	TLS     bool          `json:"tls,omitempty"`
	HTTP2   bool          `json:"http2,omitempty"`
}

// OriginMark stands in each line of a Conf's Text, before the file and line that it is from.
const OriginMark = "  # from "

// Claims are the headers, besides X-Forwarded-For, -Proto and -Host, by which a client can tell an app
// where a request comes from. Proxy becomes HTTP_PROXY, which apps mistake for their own setting. No via passes them on.
var Claims = []string{"Forwarded", "Proxy", "X-Forwarded-Port", "X-Forwarded-Prefix", "X-Forwarded-Protocol", "X-Forwarded-Scheme", "X-Forwarded-Ssl", "X-Real-IP"}

// Claims gives the templates that list.
func (Spec) Claims() []string { return Claims }

// TLS says that the proxy ends it.
func (s Spec) TLS() bool { return s.Certificate != "" }

// Scheme is the one that clients use.
func (s Spec) Scheme() string {
	if s.TLS() {
		return "https"
	}
	return "http"
}

// VersionNumber finds one in what a program says of itself.
var VersionNumber = regexp.MustCompile(`\d+\.\d+\.\d+`)

// AtLeast compares the proxy's version. An unknown one counts as new.
func (s Spec) AtLeast(version ...int) bool {
	have := make([]int, 3)
	_, err := fmt.Sscanf(VersionNumber.FindString(s.BuildInfo), "%d.%d.%d", &have[0], &have[1], &have[2])
	return err != nil || slices.Compare(have, version) >= 0
}

// Backlog is the listen queue's length: room for every client to connect at once.
// The kernel caps it at somaxconn.
func (s Spec) Backlog() int { return max(4096, 2*s.Connections) }

// Sockets is how many one worker may need: all the clients, which can land on
// it alone, as many again upstream, the idle pool, and room for those that are closing.
func (s Spec) Sockets() int { return 2*s.Connections + s.Pool + s.Connections/4 + 256 }

// Query sends text to a control socket, and reads until it closes.
func Query(socket, text string) (string, error) {
	const patience = 5 * time.Second
	conn, err := net.DialTimeout("unix", socket, patience)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, text); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(io.LimitReader(conn, 1<<20))
	if err != nil {
		return "", fmt.Errorf("reading from %s: %w", socket, err)
	}
	return string(answer), nil
}
