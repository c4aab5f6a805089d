package process

import (
	"context"
	"regexp"
	"strings"

	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/topology"
)

var (
	addressInUse  = regexp.MustCompile(`(?i)address (already )?in use|EADDRINUSE|port .*(already (in use|allocated)|is in use)`)
	heldElsewhere = regexp.MustCompile(`(?i)\b(f?lock(ed|file)?|pid ?file)\b|\.(lock|pid)\b|already (running|in use)|another (instance|copy|process|server)`)
)

const (
	collisionAdvice = "give each copy its own ({port}, {dir}), or start one copy yourself and use --url"
	fixedAddress    = "; it wants a fixed address that is in use, so copies of it collide: " + collisionAdvice
)

// explainCollision adds to an app's failure when another copy of it is the likely cause.
func (in *Instance) explainCollision(ctx context.Context, failure *runner.StartError) {
	app := in.tier(topology.AppTier)
	if app == nil || failure.Tier != topology.AppTier || in.portTaken || app.starvation() != "" {
		return
	}
	if app.container != nil && app.container.ownNetwork {
		return
	}
	if app.spec.Socket != nil {
		failure.Reason += "; it was passed its socket, as systemd would, and must then take that in place of opening its own"
		return
	}
	// The message is often far above the end of a stack trace.
	if addressInUse.MatchString(app.program.Log.String()) {
		failure.Collision = true
		failure.Reason += fixedAddress
		return
	}
	how, _ := app.program.Outcome()
	locked := heldElsewhere.MatchString(strings.Join(failure.Log, "\n"))
	if how == "" && !locked {
		return
	}
	for _, other := range in.runner.copiesOf(in) {
		select {
		case <-ctx.Done():
			return
		case <-other.started:
		}
		// On another link, the app may simply not speak this one.
		if other.ready && (locked || other.topology.Link() == in.topology.Link()) {
			failure.Collision = true
			failure.Reason += "; another copy of it runs, so they probably collide over a port or a lock file: " + collisionAdvice
			return
		}
	}
}
