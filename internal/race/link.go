package race

import (
	"context"
	"errors"
	"time"

	"github.com/servebench/servebench/internal/finding"
	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/judge"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology/endpoint"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

// This file checks what happens between a proxy and its app.

// linkRequests is enough to meet two of the rarest drops that would make a contender invalid.
const linkRequests = int64(2 / judge.MostFailures)

// checkLink watches a proxy's connections to the app under a little load.
func (l *Lane) checkLink(ctx context.Context) error {
	f := l.field
	if l.entry.topology.Proxy == nil {
		return nil
	}
	defer l.hangUp()
	burst := load.Burst{Duration: min(time.Second, f.Budget/10)}
	if !f.lab.Source.Info().Driver {
		burst.Requests = max(linkRequests, 10*int64(f.Connections))
	}
	upstream := l.server.WatchUpstream()
	r, err := l.untimed(ctx, burst)
	opened, counted := upstream()
	if r == nil {
		return err
	}
	if counted && opened > r.Requests/5 && opened > 2*int64(f.Connections) && !f.reconnects() && l.poolWouldHelp() {
		f.Warnings.Add(warning.NoUpstreamKeepalive, l.Name())
	}
	if (!counted || mayHaveRetried(opened, r.Requests)) && l.entry.Link() != endpoint.UWSGI {
		l.findDrops(ctx)
	}
	return ctx.Err()
}

func (l *Lane) poolWouldHelp() bool {
	t := l.entry.topology
	return (t.Via.Takes("pool") || t.Via.Kind == study.OwnConf) && t.Link() != endpoint.UWSGI && !l.server.Info().WorkerPerConnection &&
		(t.Request.PerConnection == 0 || !t.Proxy.FirstRequestConnects)
}

// mayHaveRetried says whether a proxy's new connections could be retries. It
// retries only on a kept connection, so one that keeps none cannot.
func mayHaveRetried(opened, requests int64) bool {
	return float64(opened) > judge.MostFailures*float64(requests) && opened < requests/2
}

// findDrops asks the app itself. When it closes a kept connection without an
// answer, the proxy sends the request again on another, and the client sees
// nothing. An app may also close one in good order, so connections alone cannot tell.
func (l *Lane) findDrops(ctx context.Context) {
	f, machine := l.field, l.field.lab.Machine
	cfg, err := generator.RequestConfig(l.entry.topology.Request, l.server.Info().AppURL)
	if err != nil {
		return
	}
	// The proxy's pool may hold every worker of the app, which then answers nobody else.
	cfg.HTTP2, cfg.Timeout = false, min(cfg.Timeout, max(time.Second, 10*l.entry.latency))
	l.join(&cfg)
	routes := cfg.Targets
	var sent, dropped int64
	deadline := machine.Now().Add(2 * time.Second)
	for ; sent < linkRequests && machine.Now().Before(deadline); sent++ {
		if cfg.Targets = routes[sent%int64(len(routes)):]; cfg.Traffic != nil {
			cfg.Traffic.Position = f.rng.Int64N(1 << 39)
		}
		var failure *load.Error
		if _, err := f.fetch(ctx, cfg); errors.As(err, &failure) && failure.Cause == load.CauseReset {
			// A slow app gets the time to show whether that was chance.
			if dropped++; dropped == 1 {
				deadline = deadline.Add(5 * time.Second)
			}
		} else if err != nil {
			break
		}
	}
	// An app that drops them all does not take such requests, as when it wants a PROXY header.
	if dropped == 0 || dropped == sent {
		return
	}
	l.entry.Total.Append(&load.Result{Requests: sent, OK: sent - dropped, Failed: dropped, Errors: map[load.Cause]int64{load.CauseReset: dropped}})
	if dropped > 1 && float64(dropped) > judge.MostFailures*float64(sent) {
		l.Drop(record.StatusInvalid, finding.HiddenDrops(dropped, sent))
	}
}
