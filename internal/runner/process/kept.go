package process

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/generator"
	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/load"
)

const (
	// A request is held up once it has waited leastWait, and several times as long as any before it.
	leastWait, waitFactor = 300 * time.Millisecond, 4
	// The trial ends after mostKept connections or keptTime.
	mostKept, keptTime = 256, 10 * time.Second
)

// workerPerConnection says that a FastCGI app gives each kept connection a whole worker, as php-fpm does.
// Once a proxy's pools hold them all, the other requests would then wait until they time out.
func (in *Instance) workerPerConnection(ctx context.Context) bool {
	t := in.topology
	if !in.app.FastCGI() {
		return false
	}
	// A trial would have PHP start workers that the race does not need, and so add to its memory.
	if app := in.tier(topology.AppTier); app != nil {
		_, processes := app.program.Meter.CPU()
		if slices.ContainsFunc(processes, func(p host.Process) bool { return strings.HasPrefix(p.Name, "php") }) {
			return true
		}
	}
	found, _ := once(in.runner, fmt.Sprintf("kept %q", []any{t.App.Name, t.App.Image, t.App.Command, t.App.URL, t.App.Env}), func() (string, error) {
		request := study.Request{Path: t.Request.Path, Headers: t.Request.Headers, Params: t.Settings.Params, Timeout: keptTime}
		config, err := generator.RequestConfig(request, in.app.String())
		config.Connections, config.Portable = 1, true
		// One hiccup could look the same, so it has to happen twice.
		return strconv.FormatBool(err == nil && heldUp(ctx, config) && heldUp(ctx, config)), nil
	})
	return found == "true"
}

// heldUp sends one request on each of many connections, and keeps them. It reports whether one then gets no answer until the others close.
func heldUp(ctx context.Context, config load.Config) bool {
	ctx, cancel := context.WithTimeout(ctx, keptTime)
	var kept []*load.Generator
	closeKept := func() {
		for _, g := range kept {
			g.Close()
		}
	}
	defer closeKept()
	defer cancel()
	var slowest time.Duration
	for range mostKept {
		g, err := load.New(config)
		if err != nil {
			return false
		}
		began, answered := time.Now(), make(chan bool, 1)
		go func() {
			r, err := g.Run(ctx, load.Burst{Requests: 1})
			answered <- err == nil && len(r.Status) > 0
		}()
		var overdue <-chan time.Time
		if len(kept) > 0 {
			overdue = time.After(max(leastWait, waitFactor*slowest))
		}
		select {
		case ok := <-answered:
			kept, slowest = append(kept, g), max(slowest, time.Since(began))
			if !ok {
				return false
			}
		case <-overdue:
			closeKept()
			kept = []*load.Generator{g}
			freed := time.Now()
			return <-answered && time.Since(freed) < max(leastWait, waitFactor*slowest)
		}
	}
	return false
}
