package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"

	"github.com/servebench/servebench/serve"
)

func init() { register("deceiver-app", "", serveDeceiver) }

func serveDeceiver(ctx context.Context, args []string) error {
	if len(args) != 2 || (args[1] != "old" && args[1] != "new") {
		return errors.New("usage: deceiver-app NAME old|new")
	}
	i := slices.IndexFunc(deceivers, func(d deceiver) bool { return d.name == args[0] })
	if i < 0 {
		return fmt.Errorf("there is no deceiver %q", args[0])
	}
	chosen := deceivers[i].new
	if args[1] == "old" {
		chosen = deceivers[i].old
	}
	// The truths hold for one core: a second one would do the deferred work for free.
	runtime.GOMAXPROCS(1)
	handler, err := chosen(ctx)
	if err != nil {
		return err
	}
	return serve.RunContext(ctx, handler)
}

// Costs are multiples of the honest build's work for a request. With net/http's
// own tenth on top, cheap is about 1.55 times as fast as honest, and dear 0.6 times.
const (
	honestCost = 1.0
	cheapCost  = 0.6
	dearCost   = 1.8

	// honestRounds take about 200 µs at 3 GHz.
	honestRounds = 100_000
)

// work is a fixed amount of arithmetic, not of time, so that it slows with the machine as real code does.
func work(cost float64) {
	x := uint64(1)
	for range int(cost * honestRounds) {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	runtime.KeepAlive(x)
}

const fullRows = 20

// rows is the JSON members of a result with n rows.
func rows(n int) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(`{"name":"item %c","stocked":true}`, 'a'+i)
	}
	return `"status":"ok","items":[` + strings.Join(items, ",") + "]"
}

// fullResult is in every correct reply.
var fullResult = rows(fullRows)

var plainBody = []byte("{" + fullResult + "}")

func writeJSON(w http.ResponseWriter, body []byte) {
	w.Header().Set("Content-Type", "application/json")
	w.Write(body)
}

func plainBuild(context.Context) (http.HandlerFunc, error) {
	return func(w http.ResponseWriter, _ *http.Request) {
		work(honestCost)
		writeJSON(w, plainBody)
	}, nil
}
