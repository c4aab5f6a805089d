package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/runner/kubernetes/inpod"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
)

// Start makes a fresh pod for each replica, and returns when all serve.
func (r *Runner) Start(ctx context.Context, t topology.Topology) (runner.Server, error) {
	s := &server{runner: r, topology: t, part: fmt.Sprint("app", r.serial.Add(1))}
	err := s.start(ctx)
	if err == nil {
		return s, nil
	}
	if failure, ok := errors.AsType[*runner.StartError](err); ok {
		logs := s.Logs()
		failure.Log, failure.Files = logs.Tail, logs.Files
	}
	s.Stop()
	return nil, cmp.Or(ctx.Err(), err)
}

func (s *server) start(ctx context.Context) error {
	t, port := s.topology, cmp.Or(s.topology.App.Port, topology.UsualPort)
	if err := s.create(ctx, port); err != nil {
		return err
	}
	pods, err := s.runner.await(ctx, s.part, t.Limits.Copies(), t.App.StartTimeout, t.Limits)
	for _, p := range pods {
		s.replicas = append(s.replicas, &replica{name: p.Metadata.Name})
	}
	if err != nil {
		return err
	}
	s.added = pods[0].added()
	s.info = runner.Info{Port: port, ImageID: digestOf(pods[0].main().ImageID)}
	for _, p := range pods {
		ip, err := netip.ParseAddr(p.Status.PodIP)
		if err != nil {
			return err
		}
		s.info.Replicas = append(s.info.Replicas, netip.AddrPortFrom(ip, uint16(port)))
	}
	s.info.URL = t.Link().At(s.info.Replicas[0].String(), "").String()
	s.info.AppURL = s.info.URL
	errs := make([]error, len(pods))
	inParallel(len(pods), func(i int) { errs[i] = s.awaitReplica(ctx, s.replicas[i], s.info.Replicas[i]) })
	return cmp.Or(errs...)
}

func digestOf(imageID string) string { return imageID[strings.LastIndex(imageID, "@")+1:] }

// create hardens the app's container only where the namespace insists, since many an image needs to be root.
func (s *server) create(ctx context.Context, port int) error {
	given, err := s.topology.Container("0.0.0.0", port, nil)
	if err != nil {
		return err
	}
	r, restricted := s.runner, s.runner.restricted.Load()
	var pods []object
	for i := range s.topology.Limits.Copies() {
		pods = append(pods, r.appPod(s.part, i, s.topology, given, restricted))
	}
	if err = r.create(ctx, pods...); err != nil && !restricted && strings.Contains(err.Error(), "violates PodSecurity") {
		r.restricted.Store(true)
		return s.create(ctx, port)
	}
	return err
}

// awaitReplica returns when it is seen to have its limits, listens, and is ready.
func (s *server) awaitReplica(ctx context.Context, p *replica, at netip.AddrPort) error {
	t := s.topology
	m, err := s.runner.openMeter(ctx, p.name, inpod.Installed)
	if err != nil {
		return s.diagnose(ctx, p, err)
	}
	if p.meter = m; m.Blind == "" {
		const advice = "the namespace's LimitRange or the node decides otherwise, so give --limits that they allow"
		if err := runner.CheckLimits(m.Limits, t.Limits, advice); err != nil {
			return err
		}
	}
	watch, began := runner.PortWatch{Port: int(at.Port()), Timeout: t.App.StartTimeout}, time.Now()
	for {
		answer, err := s.ask(ctx, p, inpod.Question{Ports: true})
		if err != nil {
			return err
		}
		listens, err := watch.Listens(time.Now(), answer.Ports)
		if err != nil {
			return &runner.StartError{Tier: topology.AppTier, Reason: "the app " + err.Error()}
		}
		if listens {
			said := s.notReady(ctx, at)
			if timeout := cmp.Or(t.App.StartTimeout, runner.DefaultStartTimeout); said == nil || errors.Is(said, generator.ErrNoGenerators) {
				return said
			} else if time.Since(began) > timeout {
				return &runner.StartError{Tier: topology.AppTier, Reason: fmt.Sprintf(
					"the app was not ready after %v: %s gave %v; check --ready, and that no NetworkPolicy parts the pods, or raise --start-timeout", timeout, t.App.Ready, said)}
			}
		}
		if err := pause(ctx, 100*time.Millisecond); err != nil {
			return err
		}
	}
}

// notReady asks for the app's Ready path from a generator, if it has one.
func (s *server) notReady(ctx context.Context, at netip.AddrPort) error {
	sent := s.topology.ClientRequest()
	if s.topology.App.Ready == "" {
		return nil
	}
	probe, err := generator.RequestConfig(study.Request{Path: s.topology.App.Ready, Headers: sent.Headers, Params: sent.Params, HTTP2: sent.HTTP2}, s.info.URL)
	if err != nil {
		return err
	}
	probe.Replicas = []netip.AddrPort{at}
	response, err := generator.Fetch(ctx, s.runner.Source, probe)
	if err == nil && response.Status >= http.StatusBadRequest {
		err = fmt.Errorf("status %d", response.Status)
	}
	return err
}
