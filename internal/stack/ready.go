package stack

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/servebench/servebench/load"
)

var refusals = []int{http.StatusBadRequest, http.StatusUnauthorized, http.StatusForbidden, http.StatusMethodNotAllowed}

// awaitReady asks for the app's Ready path through the front, as a client would.
// Without one, an app that another program listens for must still give some
// answer, since docker accepts connections long before the container does.
func (in *Instance) awaitReady(ctx context.Context, deadline time.Time) error {
	path, ready := in.contender.App.Ready, func(status int) bool { return status < http.StatusBadRequest }
	if path == "" {
		if app := in.tier(AppTier); app == nil || !app.outside {
			return nil
		}
		path, ready = "/", func(status int) bool {
			return status != http.StatusBadGateway && status != http.StatusServiceUnavailable
		}
	}
	probe, err := in.probe(path)
	if err != nil {
		return err
	}
	start := time.Now()
	var last string
	return poll(ctx, func() (bool, error) {
		probe.Timeout = min(max(time.Until(deadline), time.Second), 30*time.Second)
		response, err := load.Fetch(ctx, probe)
		if err == nil && ready(response.Status) {
			return true, nil
		}
		if t, how := in.dead(); t != nil {
			return false, t.failure("%s before %s was ready", how, path)
		}
		if err != nil {
			last = err.Error()
		} else {
			last = fmt.Sprintf("status %d", response.Status)
		}
		// Waiting does not cure a request that the app understands and turns down.
		if err == nil && slices.Contains(refusals, response.Status) && in.contender.App.StartTimeout == 0 && time.Since(start) > elsewherePatience {
			deadline = start
		}
		if time.Now().Before(deadline) {
			return false, nil
		}
		return false, &StartError{Tier: AppTier, Log: in.LogTail(logLines), Reason: fmt.Sprintf(
			"the app was not ready after %v: %s gave %s; check --ready and the headers that it needs, or raise --start-timeout", time.Since(start).Round(100*time.Millisecond), path, last)}
	})
}

// probe is a request to the front. It leaves certificates for the race to check.
func (in *Instance) probe(path string) (load.Config, error) {
	config, base := load.Config{Connections: 1, Threads: 1, Insecure: true}, in.front
	if base.unix {
		config.UnixSocket, base = base.addr, endpoint{scheme: base.scheme, addr: "localhost:80"}
	}
	target := load.Target{URL: base.String() + "/" + strings.TrimPrefix(path, "/")}
	for _, line := range in.options.ReadyHeader {
		header, err := load.ParseHeader(line)
		if err != nil {
			return config, err
		}
		target.Header = append(target.Header, header)
	}
	config.Targets = []load.Target{target}
	return config, config.Validate()
}
