package program

import (
	"fmt"
	"io"
	"net"
	"regexp"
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
	// Symptoms are patterns in its log, and what each means.
	Symptoms []Symptom
	Plan     func(Spec) (Plan, error)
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
	// Production asks for a config to deploy, under this Name, for a run that had this Version.
	Production    bool
	Name, Version string
	// Program is its path in the lab, and BuildInfo what it answered to Proxy.BuildFlags.
	Program, BuildInfo string
	// Dir is its own directory, and Control a free path for a unix socket.
	Dir, Control string
	Listen, App  endpoint.Endpoint
	// Host replaces the client's Host header, if not empty.
	Host string
	// Certificate and Key are PEM files, when it is to end TLS.
	Certificate, Key string
	// Connections is how many clients there will be at once, and OpenFiles the most that a process may have.
	Connections, OpenFiles int

	// Pool is the idle upstream connections to keep; 0 turns keep-alive off.
	Workers, Pool          int
	Buffering, Gzip, Stock bool
	Params                 map[string]string
	Template               string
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
