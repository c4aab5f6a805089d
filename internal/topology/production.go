package topology

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology/endpoint"
)

// This file has what production changes. An export writes it, and a drill runs it.

const (
	// StopTimeout is how long a unit has to end after SIGTERM, and RestartDelay the wait before it starts again after a crash.
	StopTimeout, RestartDelay = 35 * time.Second, time.Second
	// ReplayPool is the idle connections of a proxy that sends a failing GET again on each of them.
	ReplayPool = 4

	// leastClients is the room that a production proxy gets, however few clients the run had.
	leastClients = 2048
	// leastBody is the limit on a request's body, in MiB, unless the run sent a larger one.
	leastBody = 10
	// unknownIdle is under the time for which common servers keep an idle connection: gunicorn 2 s, Node and uvicorn 5 s.
	unknownIdle, longestIdle = time.Second, time.Minute
)

var (
	// idleFlag is gunicorn's or uvicorn's.
	idleFlag     = regexp.MustCompile(`--(?:timeout-)?keep-alive[= ](\d{1,6})\b`)
	namesAddress = regexp.MustCompile(`\{(host|port|addr|socket|listen)\}|\$\{?(PORT|LISTEN)\b`)
	// quoted also covers the "&" of a redirection such as 2>&1.
	quoted = regexp.MustCompile(`(?s)\\.|'[^']*'|"(?:[^"\\]|\\.)*"|[<>]&`)
	// compound is any command that exec could not simply be put before.
	compound   = regexp.MustCompile("[;&|()\n`]|^\\s*(\\w+=|[#!{]\\s|(exec|\\.|source|eval|command|time)\\s)")
	endsInExec = regexp.MustCompile(`(^|[;&\n])\s*(\w+=\S*\s+)*exec\s[^;&|\n]+\s*$`)
)

// ProductionSpec is Spec with production's timeouts, limits and headroom.
func (t Topology) ProductionSpec(front, app endpoint.Endpoint) program.Spec {
	s := t.Spec(front, app)
	s.Production, s.Name, s.UsualIdle, s.Connections = true, AppTier, t.usualIdle(), max(leastClients, 2*s.Connections)
	largest, underscores := t.Request.Extremes()
	s.LargestBody, s.Underscores = BodyLimit(largest), underscores
	if t.Proxy != nil && t.Proxy.Replays && t.Via.Settings.Pool == nil {
		s.Pool = min(s.Pool, ReplayPool)
	}
	return s
}

// BodyLimit is production's limit on a request's body, in MiB, given the bytes of the largest that was sent.
func BodyLimit(largest int) int { return max(leastBody, 2*(largest>>20+1)) }

// usualIdle is how long a proxy may keep an idle connection and still close it first. If the app does, a request may be under way, and is lost.
func (t Topology) usualIdle() time.Duration {
	if match := idleFlag.FindStringSubmatch(t.App.Command); match != nil {
		seconds, _ := strconv.Atoi(match[1]) // it is digits
		return min(max(time.Duration(seconds/2)*time.Second, unknownIdle), longestIdle)
	}
	if strings.Contains(t.App.Command, "{servebench} app hello") {
		return longestIdle
	}
	return unknownIdle
}

// Reloads says whether a deploy sends the app its signal in place of a restart. A unit can signal only its first process.
func (t Topology) Reloads() bool {
	return t.App.Reload != "" && t.App.Image == "" && Execs(WithExec(t.App.Command))
}

// Inherits says whether systemd is to hold the app's socket. Where the study does not say, that is a guess.
func (t Topology) Inherits() bool {
	if t.App.Image != "" {
		return false
	}
	if given := t.App.InheritSocket; given != nil {
		return *given
	}
	return Execs(WithExec(t.App.Command)) && len(t.App.Links()) > 1 && !NamesAddress(t.App)
}

// WithExec has a command take the place of its shell, if it can. systemd passes a socket to the first process only.
func WithExec(command string) string {
	if command = strings.TrimSpace(command); compound.MatchString(unquoted(command)) {
		return command
	}
	return "exec " + command
}

// Execs says that a command ends by taking the place of its shell.
func Execs(command string) bool { return endsInExec.MatchString(unquoted(command)) }

// unquoted leaves only the text in which sh would see separators.
func unquoted(command string) string { return quoted.ReplaceAllString(command, "x") }

// NamesAddress says that an app is told its address, and so opens it by itself.
func NamesAddress(app study.App) bool { return namesAddress.MatchString(AppText(app)) }

// AppText is an app's command and the values of its variables.
func AppText(app study.App) string {
	return app.Command + "\n" + strings.Join(slices.Collect(maps.Values(app.Env)), "\n")
}
