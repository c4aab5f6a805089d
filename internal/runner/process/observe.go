package process

import (
	"cmp"
	"context"
	"debug/buildinfo"
	"fmt"
	"maps"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/programs/program"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/internal/topology"
)

// Info is known once the contender has started.
func (in *Instance) Info() runner.Info { return in.info }

// describe fills in Info. A version is asked for once in the life of a Runner.
func (in *Instance) describe(ctx context.Context) {
	in.info.URL, in.info.AppURL, in.info.GoApp, in.info.Versions = in.front.String(), in.app.String(), in.builtByGo(), map[string]string{}
	maps.Copy(in.info.Versions, in.runner.pythonVersions(ctx, in.topology.App))
	if app := in.tier(topology.AppTier); app != nil && app.container != nil {
		in.describeImage(ctx, app.container)
	}
	names := slices.Clone(in.topology.App.Requires)
	if proxy := in.topology.Proxy; proxy != nil {
		names = append(names, program.Names(proxy.Tools)...)
	}
	for _, t := range in.topology.Tiers {
		if t.Kind != nil {
			names = append(names, t.Kind.Tools[0].Name)
		}
	}
	for _, name := range names {
		tool := cmp.Or(in.runner.options.Programs[name], name)
		// An unknown program might take --version for work to do.
		if !slices.Contains(tools.Names(), tool) {
			continue
		}
		if version, _ := once(in.runner, "version "+tool, func() (string, error) { return tools.Version(ctx, tool), nil }); version != "" {
			in.info.Versions[name] = version
		}
	}
}

// builtByGo looks at the app's processes or, where there is no /proc, at the programs that its command names.
func (in *Instance) builtByGo() bool {
	app, t := in.topology.App, in.tier(topology.AppTier)
	if t == nil {
		return false
	}
	var programs []string
	_, processes := t.program.Meter.CPU()
	for _, p := range processes {
		programs = append(programs, fmt.Sprintf("/proc/%d/exe", p.PID))
	}
	if runtime.GOOS != "linux" {
		for word := range strings.FieldsSeq(strings.Replace(app.Command, "{servebench} app hello", in.runner.options.Self, 1)) {
			onPath, _ := exec.LookPath(word)
			programs = append(programs, onPath, filepath.Join(app.Dir, word))
		}
	}
	return slices.ContainsFunc(programs, func(path string) bool {
		_, err := buildinfo.ReadFile(path)
		return err == nil
	})
}

// CPU reads the processes that Usage last found.
func (in *Instance) CPU() (sum time.Duration) {
	for _, t := range in.allTiers() {
		sum += t.program.Meter.QuickCPU()
	}
	return sum
}

// Usage adds up the app's replicas.
func (in *Instance) Usage(detail runner.Detail) (all []runner.TierUsage) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, t := range in.tiers {
		t.emptyLargeLogs()
		if len(all) == 0 || all[len(all)-1].Name != t.Name {
			all = append(all, runner.TierUsage{Name: t.Name, Program: t.Program})
		}
		usage := t.account.Read(t.program.Meter, detail)
		usage.Stats = t.group.Stats()
		all[len(all)-1].Add(usage, t.replica)
	}
	return all
}

// WatchUpstream asks a proxy that can tell. For the others, the kernel's table shows the
// connections to the app's port, which only the proxy knows. It forgets one a minute after its end.
func (in *Instance) WatchUpstream() func() (opened int64, ok bool) {
	proxy := in.tier(topology.ProxyTier)
	if proxy != nil && proxy.plan.Opened != nil {
		if before, err := proxy.plan.Opened(); err == nil {
			return func() (int64, bool) {
				after, err := proxy.plan.Opened()
				return max(0, after-before), err == nil
			}
		}
	}
	if proxy == nil || in.tier(topology.AppTier) == nil || in.app.Unix || len(in.replicas) > 0 {
		return func() (int64, bool) { return 0, false }
	}
	before, sawBefore := host.PeersOf(in.app.Port())
	return func() (int64, bool) {
		after, sawAfter := host.PeersOf(in.app.Port())
		return after.OpenedSince(before), sawBefore && sawAfter
	}
}
