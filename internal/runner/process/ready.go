package process

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/load"
)

// readyTurns allows for a proxy whose workers each keep their own turn.
const readyTurns = 4

var refusals = []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusMethodNotAllowed}

// awaitReady asks for the app's Ready path through the front, as a client would.
// Without one, an app that another program listens for must still give some
// answer, since docker accepts connections long before the container does. So must one whose socket we hold.
func (in *Instance) awaitReady(ctx context.Context, deadline time.Time) error {
	path, ready := in.topology.App.Ready, func(status int) bool { return status < http.StatusBadRequest }
	app := in.tier(topology.AppTier)
	if path == "" {
		if app == nil || !app.outside && app.spec.Socket == nil {
			return nil
		}
		path, ready = "/", func(status int) bool {
			return status != http.StatusBadGateway && status != http.StatusServiceUnavailable
		}
	}
	// It leaves certificates for the race to check.
	sent := in.topology.ClientRequest()
	probe, err := generator.RequestConfig(study.Request{Path: path, Headers: sent.Headers, Params: sent.Params, HTTP2: sent.HTTP2, Insecure: true}, in.front.String())
	if err := cmp.Or(err, probe.Validate()); err != nil {
		return err
	}
	// A request on a socket that we hold would wait in vain for an app that has ended.
	var ended <-chan struct{}
	if app != nil {
		ended = app.program.Ended()
	}
	alive, cancel := runner.Until(ctx, ended)
	defer cancel()
	start := time.Now()
	var last string
	// The proxy takes the replicas in turn, so a run of good answers has met them all.
	good, needed := 0, 1+readyTurns*len(in.replicas)
	return poll(ctx, func() (bool, error) {
		probe.Timeout = min(max(time.Until(deadline), time.Second), 30*time.Second)
		response, err := load.Fetch(alive, probe)
		if good++; err == nil && ready(response.Status) {
			return good >= needed, nil
		}
		good = 0
		if t, how := in.dead(); t != nil {
			return false, t.death(how, "before "+path+" was ready")
		}
		if err != nil {
			last = err.Error()
		} else {
			last = fmt.Sprintf("status %d", response.Status)
		}
		// Waiting does not cure a request that the app understands and turns down.
		if err == nil && slices.Contains(refusals, response.Status) && in.topology.App.StartTimeout == 0 && time.Since(start) > elsewherePatience {
			deadline = start
		}
		if time.Now().Before(deadline) {
			return false, nil
		}
		return false, &runner.StartError{Tier: topology.AppTier, Log: in.logTail(logLines), Reason: fmt.Sprintf(
			"the app was not ready after %v: %s gave %s; check --ready and the headers that it needs, or raise --start-timeout", time.Since(start).Round(100*time.Millisecond), path, last)}
	})
}
