package process

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/warning"
)

// commonSymptoms read the same in every proxy's log.
var commonSymptoms = []program.Symptom{
	{Pattern: regexp.MustCompile(`(?i)too many open files`), Warning: warning.ProxyDescriptors},
	{Pattern: regexp.MustCompile(`(?i)can(not|'t) assign requested address`), Warning: warning.ProxyPorts},
}

// remoteClients are programs whose work is done by a daemon or another machine.
var remoteClients = []string{"docker", "docker-compose", "nerdctl", "kubectl", "podman-remote"}

// Logs has each tier's config and output, what the figures do not cover, and the trouble that the proxy has logged.
func (in *Instance) Logs() runner.Logs {
	logs := runner.Logs{Tail: in.logTail(10)}
	for _, t := range in.allTiers() {
		if t.worksOutside() {
			logs.Outside, logs.Warnings = true, append(logs.Warnings, warning.OutsideProcesses.With(t.Name))
		}
		log, config := t.log(), t.Name+"-"+t.plan.ConfigName
		if t.Name == topology.ProxyTier {
			config = t.plan.ConfigName
			for _, symptom := range slices.Concat(in.topology.Proxy.Symptoms, commonSymptoms) {
				if symptom.Pattern.MatchString(log) {
					logs.Warnings = append(logs.Warnings, symptom.Warning)
				}
			}
		}
		if t.plan.Config != "" {
			logs.Files = append(logs.Files, in.runner.file(config, t.plan.Config))
		}
		if log != "" {
			logs.Files = append(logs.Files, in.runner.file(runner.LogName(t.Name, t.replica), log))
		}
	}
	return logs
}

func (t *tier) worksOutside() bool {
	_, processes := t.program.Meter.CPU()
	return t.outside || slices.ContainsFunc(processes, func(p host.Process) bool { return slices.Contains(remoteClients, p.Name) })
}

// largestLog keeps an access log from filling the disk in a long run. Nobody reads it: only its cost is of interest.
const largestLog = 32 << 20

func (t *tier) emptyLargeLogs() {
	for _, name := range t.plan.Logs {
		path := filepath.Join(t.Dir, name)
		if info, err := os.Stat(path); err == nil && info.Size() > largestLog {
			_ = os.Truncate(path, 0) // tried again at the next look
		}
	}
}

// file is a config or a log to keep, without the services' password.
func (r *Runner) file(name, text string) runner.File {
	return runner.File{Name: name, Data: []byte(r.withoutPassword(text))}
}

func (r *Runner) withoutPassword(text string) string {
	return strings.ReplaceAll(text, r.password(), "***")
}

// logTail returns the last n lines of the tier that died, or else about n lines
// from the app and the proxy. Each starts with its tier's name.
func (in *Instance) logTail(n int) []string {
	tiers := []*tier{in.tier(topology.AppTier), in.tier(topology.ProxyTier)}
	if t, _ := in.dead(); t != nil {
		tiers = []*tier{t}
	}
	tiers = slices.DeleteFunc(tiers, func(t *tier) bool { return t == nil || len(t.program.Log.Tail(1)) == 0 })
	var lines []string
	for i, t := range tiers {
		left := len(tiers) - i
		for _, line := range t.program.Log.Tail((n - len(lines) + left - 1) / left) {
			lines = append(lines, t.Name+": "+in.runner.withoutPassword(line))
		}
	}
	return lines
}
