package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/stats"
	"github.com/servebench/servebench/internal/tools"
)

func init() {
	register("mix", "a mix as its server counts it, and what it costs the generator beside wrk", benchMix)
}

func benchMix(ctx context.Context, args []string) error {
	r, err := newRunner(ctx, flag.NewFlagSet("mix", flag.ExitOnError), args, 15, "counts", "cost")
	dir, dirErr := os.MkdirTemp("", "bench")
	if err := errors.Join(err, dirErr); err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if r.wants("counts") {
		err = countMix(ctx, r.binary, dir)
	}
	if err == nil && r.wants("cost") {
		err = costMix(ctx, r, dir)
	}
	return err
}

// countMix creates over 100,000 keys of each kind, from this machine and then from two agents.
func countMix(ctx context.Context, binary, dir string) error {
	weights := map[string]float64{"items": 80, "orders": 15, "report": 5}
	var mu sync.Mutex
	counts, keys, created := map[string]float64{}, map[string]bool{}, 0
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mu.Lock()
		defer mu.Unlock()
		counts[strings.Split(r.URL.Path, "/")[1]]++
		for key := range strings.FieldsSeq(string(body)) {
			keys[key], created = true, created+1
		}
	}))
	defer server.Close()
	file := filepath.Join(dir, "counts.yaml")
	err := os.WriteFile(file, []byte(`routes: [{weight: 80, path: "/items/{{int 1 10000}}"}, {weight: 15, path: /orders, body: "{{uuid}} {{seq}}"}, {weight: 5, path: /report}]`), 0o644)
	agent := "env PATH=" + shellQuote(filepath.Dir(binary)+":"+os.Getenv("PATH"))
	for _, flags := range [][]string{{"-t2"}, {"--generator", agent, "--generator", agent}} {
		const requests = 350_000
		if err == nil {
			_, err = commandRun(ctx, binary, append([]string{"load", "--traffic", file, "-c32", fmt.Sprint("-n", requests), server.URL}, flags...)...)
		}
		if err != nil {
			return err
		}
		worst := 0.0
		for route, weight := range weights {
			worst = max(worst, math.Abs(counts[route]/requests/(weight/100)-1))
		}
		fmt.Printf("%s: the server counted %v, each within %.3f%% of its weight\n", flags[0], counts, 100*worst)
		clear(counts)
	}
	fmt.Printf("%d UUIDs and %[1]d numbers were created, with %d duplicates\n\n", created/2, created-len(keys))
	return nil
}

// costFiles are twenty routes, every fourth a write, as traffic and as a script for wrk.
func costFiles() (traffic, script string) {
	traffic, script = "routes:\n", `local random, format, n = math.random, string.format, 0
local words, json = {"red", "green", "blue"}, {["Content-Type"] = "application/json"}
local function uuid()
  return format("%08x-%04x-4%03x-%04x-%06x%06x", random(0, 0x7fffffff), random(0, 0xffff), random(0, 0xfff), random(0x8000, 0xbfff), random(0, 0xffffff), random(0, 0xffffff))
end
local deck = {}
local function route(weight, make) for _ = 1, weight do deck[#deck + 1] = make end end
function request() return deck[random(#deck)]() end
`
	for i := range 20 {
		if i%4 == 3 {
			traffic += fmt.Sprintf(`  - {weight: %d, path: /r%d, headers: {Content-Type: application/json}, body: '{"id":"{{uuid}}","n":{{seq}}}'}`+"\n", i+1, i)
			script += fmt.Sprintf(`route(%d, function() n = n + 1; return wrk.format("POST", "/r%d", json, '{"id":"' .. uuid() .. '","n":' .. n .. "}") end)`+"\n", i+1, i)
		} else {
			traffic += fmt.Sprintf(`  - {weight: %d, path: "/r%d/{{int 1 100000}}?c={{pick red green blue}}"}`+"\n", i+1, i)
			script += fmt.Sprintf(`route(%d, function() return wrk.format("GET", "/r%d/" .. random(100000) .. "?c=" .. words[random(3)]) end)`+"\n", i+1, i)
		}
	}
	return traffic, script
}

func costMix(ctx context.Context, r *runner, dir string) error {
	traffic, script := costFiles()
	trafficFile, scriptFile := filepath.Join(dir, "cost.yaml"), filepath.Join(dir, "cost.lua")
	wrk, err := tools.Find("wrk")
	generatorCPUs, _, cpuErr := host.SplitCPUs(nil)
	if err := errors.Join(err, cpuErr, os.WriteFile(trafficFile, []byte(traffic), 0o644), os.WriteFile(scriptFile, []byte(script), 0o644)); err != nil {
		return err
	}
	app, err := startServer(ctx, "SERVEBENCH_DIR="+shellQuote(dir)+" "+shellQuote(r.binary)+" app nginx-return")
	if err != nil {
		return err
	}
	defer app.stop()
	if err := host.PinSelf(generatorCPUs[:min(len(generatorCPUs), 1)]); err != nil {
		return err
	}
	same := []string{"-t1", "-c100", "-d2s", app.url()}
	commands := map[string][]string{
		"fixed": {r.binary, "load", "--json"}, "mix": {r.binary, "load", "--json", "--traffic", trafficFile}, "wrk": {wrk, "-s", scriptFile},
	}
	order, costs := slices.Sorted(maps.Keys(commands)), map[string][]float64{}
	for range r.runs {
		for _, name := range order {
			cost, err := cpuPerRequest(exec.CommandContext(ctx, commands[name][0], slices.Concat(commands[name][1:], same)...))
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			costs[name] = append(costs[name], cost.Seconds()*1e6)
		}
		slices.Reverse(order) // so that a trend cancels
	}
	for _, name := range slices.Sorted(maps.Keys(costs)) {
		fmt.Printf("%-5s %.2f µs of CPU a request; the mix over it: %s\n", name, stats.GeoMean(costs[name]).Estimate, showRatio(stats.PairedRatio(costs["mix"], costs[name])))
	}
	return nil
}

// cpuPerRequest runs wrk or load --json.
func cpuPerRequest(cmd *exec.Cmd) (time.Duration, error) {
	out, cpu, err := outputAndCPU(cmd)
	if err != nil {
		return 0, err
	}
	var result record.LoadResult
	if count := wrkRequestCount.FindSubmatch(out); count != nil && !wrkComplaint.Match(out) {
		result.OK, err = strconv.ParseInt(string(count[1]), 10, 64)
	} else {
		err = json.Unmarshal(out, &result)
	}
	if err != nil || result.Failed > 0 || result.OK == 0 {
		return 0, fmt.Errorf("not a clean run:\n%s", out)
	}
	return cpu / time.Duration(result.OK), nil
}
