package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/runner/kubernetes"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/load"
)

func init() { register("pods", "what each generator pod costs a run; under scripts/cluster", manyPods) }

func manyPods(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("pods", flag.ExitOnError)
	counts := flags.String("n", "2,16,32", "the numbers of generators")
	if err := errors.Join(flags.Parse(args), needCluster()); err != nil {
		return err
	}
	version, err := exec.CommandContext(ctx, "servebench", "--version").Output()
	if err != nil {
		return err
	}
	fmt.Println("pods  start  memory here  ms of CPU a second at rest: here, in the API server  shortest slice  a slice of 200 ms: longer by, with its orders")
	for text := range strings.SplitSeq(*counts, ",") {
		n, err := strconv.Atoi(text)
		if err == nil {
			err = measurePods(ctx, n, strings.TrimSpace(strings.TrimPrefix(string(version), "servebench version")))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func measurePods(ctx context.Context, n int, version string) error {
	began := time.Now()
	pods, err := kubernetes.Open(ctx, kubernetes.Options{Cluster: study.Cluster{Generators: n, AgentImage: agentImage}, Version: version, Tell: func(string) {}, Progress: func(string) {}})
	if err != nil {
		return err
	}
	defer pods.Close()
	start := time.Since(began)
	// The app waits, so that the machine's CPUs go to the orders and not to the load.
	app := study.App{Name: "hello", Image: agentImage, Command: "app hello --sleep 5ms"}
	server, err := pods.Start(ctx, topology.Resolve(study.Contender{App: app, Via: study.Via{Kind: study.Direct}}, topology.Load{}))
	if err != nil {
		return err
	}
	defer server.Stop()
	gen, err := pods.Source.Open(ctx, load.Config{Targets: []load.Target{{URL: server.Info().URL}}, Connections: n, Threads: 1})
	if err != nil {
		return err
	}
	defer gen.Close()

	const rest, slice, rounds = 8 * time.Second, 200 * time.Millisecond, 20
	kubectls := host.NewMeter(os.Getpid())
	here := func() time.Duration { cpu, _ := kubectls.CPU(); return cpu + ownCPU() }
	hereBefore, apiBefore := here(), cpuOf("kube-apiserver")
	time.Sleep(rest)
	hereCPU, apiCPU := here()-hereBefore, cpuOf("kube-apiserver")-apiBefore
	_, processes := kubectls.CPU()
	shortest := pods.Source.Info().MinBurst
	var longer, whole []float64
	for range rounds {
		sent := time.Now()
		r, err := gen.Run(ctx, load.Burst{Duration: slice})
		if err != nil {
			return err
		}
		longer, whole = append(longer, (r.Duration-slice).Seconds()*1e3), append(whole, (time.Since(sent)-slice).Seconds()*1e3)
	}
	fmt.Printf("%4d  %3.0f s  %11s  %5.1f, %5.1f  %v  %.1f ms, %.1f ms\n", n, start.Seconds(), format.Bytes(kubectls.Footprint(processes).Memory),
		1e3*hereCPU.Seconds()/rest.Seconds(), 1e3*apiCPU.Seconds()/rest.Seconds(), shortest.Round(time.Millisecond), median(longer), median(whole))
	return nil
}

// ownCPU leaves out that of the processes that this one has started.
func ownCPU() time.Duration {
	return cpuWhere(func(p host.Process) bool { return p.PID == os.Getpid() })
}

func cpuOf(name string) time.Duration {
	return cpuWhere(func(p host.Process) bool { return p.Name == name })
}

// cpuWhere looks among all processes of the namespace.
func cpuWhere(is func(host.Process) bool) time.Duration {
	all := host.Descendants(1)
	if i := slices.IndexFunc(all, is); i >= 0 {
		return all[i].CPU
	}
	return 0
}
