package cli

import (
	"context"
	"errors"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/runner/process"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

// openLab divides the CPUs, and opens the stack and the source of load. It
// refuses what cannot run before anything is started.
func (s *session) openLab(ctx context.Context, flags *planFlags) (closeLab func(), err error) {
	s.lab = &race.Lab{Method: s.study.Method, Machine: race.Host{}, Fetch: load.Fetch, Keep: s.keep, Progress: s.bar.set}
	if err := s.divideCPUs(len(flags.generator.prefixes) > 0); err != nil {
		return nil, usagef("--cpus: %w", err)
	}
	if s.lab.OpenFiles, err = host.RaiseOpenFiles(host.MaxOpenFiles()); err != nil && s.lab.OpenFiles == 0 {
		return nil, err
	}
	for _, g := range s.study.Groups {
		if err := s.lab.Check(g); err != nil {
			return nil, usage(err)
		}
	}
	if address, err := netip.ParseAddr(flags.listen); flags.listen != "" && (err != nil || address.IsUnspecified()) {
		return nil, usagef("--listen: %q is not one address; give the IP address at which the generators reach this machine", flags.listen)
	}

	if s.lab.Source, err = flags.generator.open(ctx); err != nil {
		return nil, err
	}
	s.describeSource(s.lab.Source.Info())
	servers, err := process.Open(process.Options{ServerCPUs: s.run.Host.ServerCPUs, Listen: flags.listen})
	if err != nil {
		s.lab.Source.Close()
		return nil, err
	}
	s.lab.Runner = servers
	return sync.OnceFunc(func() {
		s.lab.Source.Close()
		servers.Close()
	}), nil
}

// divideCPUs gives the generator and the servers their own CPUs. With remote
// generators the servers may have all those that are alike.
func (s *session) divideCPUs(remote bool) error {
	servers, err := host.ParseCPUs(s.study.Method.CPUs)
	if err != nil {
		return err
	}
	if remote && servers == nil && host.CanPin {
		servers = host.ThisTopology().Alike()
	}
	division, err := host.DivideCPUs(servers)
	if err != nil {
		return err
	}
	for _, note := range division.Notes {
		if !remote || !note.Siblings {
			s.warnings.Add(note.Warning)
		}
	}
	generators, servers := division.Generator, division.Servers
	facts, lab := &s.run.Host, s.lab
	facts.ServerCPUs, lab.ServerCPUs, lab.ServerCores = servers, servers, float64(host.Parallelism(servers))
	lab.Workers = host.Parallelism(servers)
	if lab.Quota = facts.CPUQuota; lab.Quota > 0 {
		// A quota is granted by the period, so a short slice may use more than it.
		lab.ServerCores = float64(max(len(servers), 1))
	}
	if remote {
		return nil
	}
	facts.GeneratorCPUs, lab.GeneratorCPUs = generators, generators
	lab.Threads = host.Parallelism(generators)
	switch lab.SharedCPU = slices.Equal(generators, servers); {
	case !host.CanPin:
		lab.Threads = max(1, lab.Threads/3)
		s.warnings.Add(warning.NoPinning)
	case lab.SharedCPU:
		lab.Threads = max(1, lab.Threads/3)
		s.warnings.Add(warning.SharedCPU)
	}
	if facts.CPUQuota > 0 && facts.CPUQuota < float64(facts.CPUs) {
		s.warnings.Add(warning.CPUQuota.With(facts.CPUQuota))
	}
	return nil
}

func (s *session) describeSource(info generator.Info) {
	s.run.Host.Engine = info.Name
	if len(info.Unverified) > 0 {
		s.warnings.Add(warning.Unverified.With(info.Name, strings.Join(info.Unverified, "; ")))
	}
}

// prepare builds the apps while every CPU is free, and then pins this process.
// The race reports the contenders that could not be prepared.
func (s *session) prepare(ctx context.Context) error {
	for _, c := range s.contenders() {
		s.bar.set("preparing "+c.Name(), 0)
		_ = s.lab.Runner.Prepare(ctx, c)
	}
	if err := errors.Join(ctx.Err(), host.PinSelf(s.lab.GeneratorCPUs)); err != nil {
		return err
	}
	// The generator's threads hold their processors; the rest of the program needs one too.
	runtime.GOMAXPROCS(max(s.lab.Threads, 1) + 1)
	return nil
}

// contenders are sized for their builds, which come before any load.
func (s *session) contenders() (all []topology.Topology) {
	cores := host.Parallelism(s.run.Host.ServerCPUs)
	for _, g := range s.study.Groups {
		for _, c := range g.Contenders {
			all = append(all, topology.Resolve(c, topology.Load{Cores: cores, Request: g.Request}))
		}
	}
	return all
}

// enterNamespace gives the study its kernel profile. done says that the command
// has run again inside a namespace, and err then carries its exit code.
func (s *session) enterNamespace(ctx context.Context, flags *planFlags) (done bool, err error) {
	if s.study.Method.Kernel != study.KernelTuned {
		return false, nil
	}
	contenders := s.contenders()
	outside := len(flags.generator.prefixes) > 0 || flags.listen != "" ||
		slices.ContainsFunc(contenders, func(c topology.Topology) bool { return c.App.URL != "" })
	switch {
	case outside && flags.kernel != "":
		return false, usagef("--kernel tuned runs in a private network, which --url, --listen and --generator cannot reach; leave one of them out")
	case outside:
		s.warnings.Add(warning.KernelOutOfReach)
		return false, nil
	case !host.InNamespace():
		// Builds may need the network, which the namespace lacks.
		s.bar.set("building", 0)
		err := process.Prebuild(ctx, process.Options{}, contenders)
		if s.bar.clear(); err != nil {
			return false, err
		}
	}
	ns, code, done, err := host.EnterNamespace(ctx)
	if done && code != 0 {
		return true, &exitError{code, err}
	}
	s.run.Host.Sysctls = ns.Applied
	s.warnings = append(s.warnings, ns.Shortfall()...)
	return done, err
}
