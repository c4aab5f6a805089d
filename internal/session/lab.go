package session

import (
	"context"
	"errors"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/race"
	"github.com/servebench/servebench/internal/runner/process"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

// openLab divides the CPUs, and opens the runner and the source of load. It
// refuses what cannot run before anything is started.
func (s *Session) openLab(ctx context.Context) (closeLab func(), err error) {
	s.lab = &race.Lab{Method: s.Study.Method, Secrets: s.Study.Secrets, Machine: race.Host{}, Fetch: load.Fetch, LogIn: load.LogIn, Keep: s.keep, Conceal: s.conceal, Progress: s.progress.Set}
	if s.Study.Method.Runner == study.RunnerKubernetes {
		return s.openCluster(ctx)
	}
	division, err := s.divideCPUs()
	if err != nil {
		return nil, badInput("--cpus: %w", err)
	}
	s.useCPUs(division, host.CanPin)
	if s.lab.OpenFiles, err = host.RaiseOpenFiles(host.MaxOpenFiles()); err != nil && s.lab.OpenFiles == 0 {
		return nil, err
	}
	for _, g := range s.Study.Groups {
		if err := s.lab.Check(g); err != nil {
			return nil, badInput("%w", err)
		}
	}
	if address, err := netip.ParseAddr(s.Listen); s.Listen != "" && (err != nil || address.IsUnspecified()) {
		return nil, badInput("--listen: %q is not one address; give the IP address at which the generators reach this machine", s.Listen)
	}

	if s.lab.Source, err = s.Source(ctx); err != nil {
		return nil, err
	}
	info := s.lab.Source.Info()
	if len(info.Unverified) > 0 {
		s.Warnings.Add(warning.Unverified.With(info.Name, strings.Join(info.Unverified, "; ")))
	}
	if s.NeedsRate && !info.OpenLoop {
		s.lab.Source.Close()
		return nil, badInput("%s cannot send at a fixed rate; leave out --driver, or use --driver vegeta", info.Name)
	}
	if mixed := slices.ContainsFunc(s.Study.Groups, func(g study.Group) bool { return g.Request.Traffic != nil }); info.Driver && (mixed || s.Study.Method.Poisson()) {
		s.lab.Source.Close()
		return nil, badInput("%s cannot send traffic's routes, or spread requests at random; leave out --driver", info.Name)
	}
	servers, err := s.openRunner(ctx)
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

// openRunner refuses limits and images that this machine cannot run.
func (s *Session) openRunner(ctx context.Context) (*process.Runner, error) {
	options := process.Options{ServerCPUs: s.run.Host.ServerCPUs, Listen: s.Listen}
	if runner := s.Study.Method.Runner; runner != study.RunnerProcess {
		options.Engine = runner
	}
	servers, err := process.Open(options)
	if err != nil {
		return nil, err
	}
	if err := servers.Check(ctx, s.contenders()); err != nil {
		servers.Close()
		return nil, badInput("%w", err)
	}
	return servers, nil
}

// divideCPUs gives the generator and the servers their own CPUs. With remote
// generators the servers may have all those that are alike.
func (s *Session) divideCPUs() (host.Division, error) {
	servers, err := host.ParseCPUs(s.Study.Method.CPUs)
	if err != nil {
		return host.Division{}, err
	}
	if s.Remote && servers == nil && host.CanPin {
		servers = host.ThisTopology().Alike()
	}
	return host.DivideCPUs(servers)
}

// useCPUs sets the lab up for a division, and warns of what it falls short in.
func (s *Session) useCPUs(division host.Division, canPin bool) {
	for _, note := range division.Notes {
		if !s.Remote || !note.Siblings {
			s.Warnings.Add(note.Warning)
		}
	}
	generators, servers := division.Generator, division.Servers
	facts, lab := &s.run.Host, s.lab
	facts.ServerCPUs, lab.ServerCPUs, lab.Workers = servers, servers, host.Parallelism(servers)
	lab.ServerCores, lab.Quota = float64(lab.Workers), facts.CPUQuota
	if lab.Quota > 0 {
		// A quota is granted by the period, so a short slice may use more than it.
		lab.ServerCores = float64(max(len(servers), 1))
	}
	if s.Remote {
		return
	}
	facts.GeneratorCPUs, lab.GeneratorCPUs = generators, generators
	lab.Threads = host.Parallelism(generators)
	lab.SharedCPU = slices.Equal(generators, servers)
	switch {
	case !canPin:
		lab.Threads = max(1, lab.Threads/3)
		s.Warnings.Add(warning.NoPinning)
	case lab.SharedCPU:
		lab.Threads = max(1, lab.Threads/3)
		s.Warnings.Add(warning.SharedCPU)
	}
	if facts.CPUQuota > 0 && facts.CPUQuota < float64(facts.CPUs) {
		s.Warnings.Add(warning.CPUQuota.With(facts.CPUQuota))
	}
}

// prepare builds the apps while every CPU is free, and then pins this process.
// The race reports the contenders that could not be prepared.
func (s *Session) prepare(ctx context.Context) error {
	for _, c := range s.contenders() {
		s.progress.Set("preparing "+c.Name(), 0)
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
func (s *Session) contenders() (all []topology.Topology) {
	cores := host.Parallelism(s.run.Host.ServerCPUs)
	for _, g := range s.Study.Groups {
		for _, c := range g.Contenders {
			all = append(all, topology.Resolve(c, topology.Load{Cores: cores, Request: g.Request}))
		}
	}
	return all
}
