package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/runner/process"
	"github.com/servebench/servebench/internal/stats"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/load"
)

func init() {
	register("generator", "requests per CPU second, beside wrk, vegeta and h2load", benchGenerator)
}

// generatorTrial is the load that each generator sends in each round.
type generatorTrial struct {
	url, body, dir       string
	connections, seconds int
	tls                  bool
	// streams is 0 for HTTP/1.1.
	streams int
}

// generatorRival is one generator and its figure from each round.
type generatorRival struct {
	name, program string
	send          func(t generatorTrial, ctx context.Context, program string) (ok int64, cpu time.Duration, err error)
	perCPU, rps   []float64
}

func benchGenerator(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("generator", flag.ExitOnError)
	var trial generatorTrial
	flags.IntVar(&trial.connections, "c", 100, "connections")
	flags.IntVar(&trial.seconds, "seconds", 2, "length of each run")
	rounds := flags.Int("rounds", 12, "runs of each generator, in turn")
	app := flags.String("app", "nginx-return", "the server: a built-in app and its flags, such as cpp")
	flags.BoolVar(&trial.tls, "tls", false, "speak TLS, to an nginx that answers by itself")
	flags.IntVar(&trial.streams, "streams", 0, "speak HTTP/2 to that nginx, with so many streams on a connection")
	peers := flags.String("peers", "", "the generators to compare with (default: h2load for HTTP/2, wrk for TLS, and else wrk,vegeta)")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if *rounds < 2 || trial.seconds < 1 {
		return errors.New("an interval needs at least 2 rounds of 1 second")
	}
	usual := "wrk,vegeta"
	if trial.streams > 0 {
		usual = "h2load"
	} else if trial.tls {
		usual = "wrk"
	}
	rivals, err := findGeneratorRivals(ctx, cmp.Or(*peers, usual))
	if err != nil {
		return err
	}
	if trial.dir, err = os.MkdirTemp("", "generator"); err != nil {
		return err
	}
	defer os.RemoveAll(trial.dir)

	generatorCPUs, serverCPUs, err := host.SplitCPUs(nil)
	if err != nil {
		return err
	}
	// Each generator inherits this pinning, and gets one thread on one CPU.
	generatorCPUs = generatorCPUs[:min(len(generatorCPUs), 1)]
	if err := host.PinSelf(generatorCPUs); err != nil {
		return err
	}
	servers, err := process.Open(process.Options{Self: rivals[0].program, ServerCPUs: serverCPUs})
	if err != nil {
		return err
	}
	defer servers.Close()
	if err := trial.startServer(ctx, servers, *app, host.Parallelism(serverCPUs)); err != nil {
		return err
	}
	fmt.Printf("%s on CPUs %v, a body of %d bytes; generators on CPUs %v, %d connections, %d rounds of %d s\n\n",
		*app, serverCPUs, len(trial.body), generatorCPUs, trial.connections, *rounds, trial.seconds)

	order := slices.Clone(rivals)
	for range *rounds {
		for _, rival := range order {
			ok, cpu, err := rival.send(trial, ctx, rival.program)
			if err != nil {
				return fmt.Errorf("%s: %w", rival.name, err)
			}
			rival.perCPU = append(rival.perCPU, float64(ok)/cpu.Seconds())
			rival.rps = append(rival.rps, float64(ok)/float64(trial.seconds))
		}
		slices.Reverse(order) // so that a trend cancels
	}
	return printGeneratorRivals(rivals)
}

func findGeneratorRivals(ctx context.Context, peers string) ([]*generatorRival, error) {
	binary, err := buildServebench(ctx)
	if err != nil {
		return nil, err
	}
	rivals := []*generatorRival{{name: "servebench", program: binary, send: generatorTrial.servebench}}
	for name := range strings.SplitSeq(peers, ",") {
		rival := &generatorRival{name: name}
		switch name {
		case "wrk":
			rival.send = generatorTrial.wrk
		case "vegeta":
			rival.send = generatorTrial.vegeta
		case "h2load":
			rival.send = generatorTrial.h2load
		default:
			return nil, fmt.Errorf("unknown peer %q: give wrk, vegeta or h2load", name)
		}
		if rival.program, err = tools.Find(name); err != nil {
			return nil, err
		}
		rivals = append(rivals, rival)
	}
	return rivals, nil
}

// answeringNginx never asks the app, so that it is as quick as a server with TLS can be.
const answeringNginx = `upstream unused { server {{.Upstream}}; }
server {
    listen {{.Listen}}{{if .TLS}} ssl{{end}}{{if .HTTP2OnListen}} http2{{end}} backlog={{.Backlog}};{{if .HTTP2}} http2 on;{{end}}
    {{if .TLS}}ssl_certificate {{.Certificate}}; ssl_certificate_key {{.Key}}; ssl_protocols TLSv1.3;{{end}}
    keepalive_requests 1000000000;
    return 200 "Hello World";
}`

// startServer starts a built-in app, and learns the body that it should send.
func (t *generatorTrial) startServer(ctx context.Context, servers *process.Runner, app string, cores int) error {
	contender := study.Contender{
		App: study.App{Name: "server", Command: "{servebench} app " + app, Build: "{servebench} app --build " + app},
		Via: study.Via{Name: "direct", Kind: "direct"},
	}
	if t.tls || t.streams > 0 {
		contender.Via = study.Via{Name: "nginx", Kind: "nginx-http", Settings: study.Settings{TLS: t.tls, HTTP2: t.streams > 0, Template: answeringNginx}}
	}
	server, err := servers.Start(ctx, topology.Resolve(contender, topology.Load{Connections: t.connections, Cores: cores}))
	if err != nil {
		return err
	}
	t.url = server.Info().URL + "/"
	response, err := load.Fetch(ctx, load.Config{Targets: []load.Target{{URL: t.url}}, Insecure: true, HTTP2: t.streams > 0})
	if err != nil {
		return err
	}
	t.body = string(response.Body)
	return nil
}

func printGeneratorRivals(rivals []*generatorRival) error {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "generator\trequests a second\tCPU a request\trequests a CPU second\tours over theirs (95% interval)")
	for _, rival := range rivals {
		ratio, perCPU := "", stats.GeoMean(rival.perCPU).Estimate
		if rival != rivals[0] {
			ratio = showRatio(stats.PairedRatio(rivals[0].perCPU, rival.perCPU))
		}
		fmt.Fprintf(table, "%s\t%.0f\t%.2f µs\t%.0f\t%s\n", rival.name, stats.GeoMean(rival.rps).Estimate, 1e6/perCPU, perCPU, ratio)
	}
	return table.Flush()
}

// outputAndCPU runs a command, and returns what it printed and all the CPU that
// it used, starting and reporting included.
func outputAndCPU(cmd *exec.Cmd) ([]byte, time.Duration, error) {
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, 0, err
	}
	return out, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), nil
}

// servebench checks the status and the body of every response. The others check less.
func (t generatorTrial) servebench(ctx context.Context, program string) (int64, time.Duration, error) {
	args := []string{"load", "--json", "-t1", fmt.Sprint("-c", t.connections), fmt.Sprintf("-d%ds", t.seconds), "--expect-status=200", "--insecure", t.url}
	if t.streams > 0 {
		args = append(args, "--http2", fmt.Sprint("--streams=", t.streams))
	}
	if t.body != "" {
		args = append(args, "--expect-body", t.body)
	}
	out, cpu, err := outputAndCPU(exec.CommandContext(ctx, program, args...))
	if err != nil {
		return 0, 0, err
	}
	var result record.LoadResult
	if err := json.Unmarshal(out, &result); err != nil {
		return 0, 0, err
	}
	if result.Failed > 0 {
		return 0, 0, fmt.Errorf("requests failed: %v", result.Examples)
	}
	return result.OK, cpu, nil
}

var (
	wrkRequestCount = regexp.MustCompile(`(\d+) requests in`)
	wrkComplaint    = regexp.MustCompile(`Non-2xx|Socket errors`)
)

func (t generatorTrial) wrk(ctx context.Context, program string) (int64, time.Duration, error) {
	out, cpu, err := outputAndCPU(exec.CommandContext(ctx, program, "-t1", fmt.Sprint("-c", t.connections), fmt.Sprintf("-d%ds", t.seconds), t.url))
	if err != nil {
		return 0, 0, err
	}
	count := wrkRequestCount.FindSubmatch(out)
	if count == nil || wrkComplaint.Match(out) {
		return 0, 0, fmt.Errorf("not a clean run:\n%s", out)
	}
	ok, err := strconv.ParseInt(string(count[1]), 10, 64)
	return ok, cpu, err
}

var h2loadCounts = regexp.MustCompile(`(\d+) succeeded, 0 failed, 0 errored`)

func (t generatorTrial) h2load(ctx context.Context, program string) (int64, time.Duration, error) {
	out, cpu, err := outputAndCPU(exec.CommandContext(ctx, program, "-t1", fmt.Sprint("-c", t.connections), fmt.Sprint("-m", t.streams), fmt.Sprint("-D", t.seconds), t.url))
	if err != nil {
		return 0, 0, err
	}
	count := h2loadCounts.FindSubmatch(out)
	if count == nil {
		return 0, 0, fmt.Errorf("not a clean run:\n%s", out)
	}
	ok, err := strconv.ParseInt(string(count[1]), 10, 64)
	return ok, cpu, err
}

// vegeta is charged for its attack only, not for the report that counts it.
func (t generatorTrial) vegeta(ctx context.Context, program string) (int64, time.Duration, error) {
	results, workers := filepath.Join(t.dir, "results"), strconv.Itoa(t.connections)
	attack := exec.CommandContext(ctx, program, "attack", "-rate=0", "-workers", workers, "-max-workers", workers,
		"-max-body=0", fmt.Sprintf("-duration=%ds", t.seconds), "-output", results)
	attack.Stdin = strings.NewReader("GET " + t.url + "\n")
	_, cpu, err := outputAndCPU(attack)
	if err != nil {
		return 0, 0, err
	}
	out, _, err := outputAndCPU(exec.CommandContext(ctx, program, "report", "-type=json", results))
	if err != nil {
		return 0, 0, err
	}
	var report struct {
		Requests int64
		Success  float64
		Errors   []string
	}
	if err := json.Unmarshal(out, &report); err != nil {
		return 0, 0, err
	}
	if report.Success != 1 {
		return 0, 0, fmt.Errorf("requests failed: %v", report.Errors)
	}
	return report.Requests, cpu, nil
}
