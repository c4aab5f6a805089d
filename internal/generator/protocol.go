package generator

import (
	"time"

	"github.com/servebench/servebench/load"
)

// The protocol is one line of greeting from the agent, and then a JSON document
// on each line: orders on the agent's standard input, and replies on its output.
// Raise protocolVersion with any change to these types, or to those of load
// that they carry.
const protocolVersion = 4

// greetingMark comes before the greeting, which tells it from what a login script prints.
const greetingMark = "servebench-agent "

// Each side speaks at every beat, so silence means trouble. Silence is counted
// in beats, not in time, so that a side that was itself paused blames nobody.
const (
	beat        = 250 * time.Millisecond
	silentBeats = 20
)

type greeting struct {
	Protocol int    `json:"protocol"`
	Version  string `json:"version"`
}

// Orders.
const (
	opPing       = "ping"
	opOpen       = "open"
	opLogIn      = "login"
	opFetch      = "fetch"
	opConnect    = "connect"
	opRun        = "run"
	opCancel     = "cancel" // ends the order with the same ID, which then replies
	opDisconnect = "disconnect"
	opClose      = "close"
)

type order struct {
	ID        int64        `json:"id"`
	Op        string       `json:"op"`
	Generator int64        `json:"generator,omitempty"`
	Config    *load.Config `json:"config,omitempty"`
	Burst     *load.Burst  `json:"burst,omitempty"`
	// User is the number of the one to log in.
	User int `json:"user,omitempty"`
	// At is when to start, on the agent's clock.
	At time.Duration `json:"at,omitempty"`
	// Progress asks for a reply with each Second, before the last one.
	Progress bool `json:"progress,omitempty"`
}

// A reply with no ID is a heartbeat.
type reply struct {
	ID       int64          `json:"id,omitempty"`
	Error    string         `json:"error,omitempty"`
	Cause    load.Cause     `json:"cause,omitempty"`
	Second   *load.Second   `json:"second,omitempty"`
	Result   *load.Result   `json:"result,omitempty"`
	User     *load.User     `json:"user,omitempty"`
	Response *load.Response `json:"response,omitempty"`
	// Clock is the time since the agent started. No wall clock is ever read.
	Clock time.Duration `json:"clock,omitempty"`
	// Late is how long after At the burst began.
	Late time.Duration `json:"late,omitempty"`
	// Pause is the longest time for which the agent did not run during the burst.
	Pause time.Duration `json:"pause,omitempty"`
}
