package race_test

import (
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/race/racetest"
	"github.com/servebench/servebench/internal/record"
)

// madeUp is a machine with so many cores on each of its sockets, and so many slow cores besides.
func madeUp(sockets, cores, threads, slow int, quota float64) host.Topology {
	topology := host.Topology{Quota: quota}
	for core := range sockets * cores {
		for range threads {
			topology.CPUs = append(topology.CPUs, host.CPU{ID: len(topology.CPUs), Core: core, Node: core / cores, Capacity: 1})
		}
	}
	for core := range slow {
		topology.CPUs = append(topology.CPUs, host.CPU{ID: len(topology.CPUs), Core: sockets*cores + core, Capacity: 0.6})
	}
	return topology
}

func TestLoadScalesWithTheMachine(t *testing.T) {
	for name, topology := range map[string]host.Topology{
		"8 CPUs": madeUp(1, 8, 1, 0, 0), "SMT": madeUp(1, 8, 2, 0, 0), "P and E cores": madeUp(1, 6, 2, 8, 0), "64 CPUs": madeUp(1, 64, 1, 0, 0),
		"two sockets": madeUp(2, 32, 2, 0, 0), "a quota": madeUp(1, 64, 1, 0, 6),
	} {
		t.Run(name, func(t *testing.T) {
			division, err := topology.Split(nil)
			if err != nil {
				t.Fatal(err)
			}
			cores := len(division.Servers)
			// A request costs the app 25 µs, and the generator 10 µs.
			tr := newTrialIn(&racetest.World{Cores: cores, GeneratorRate: 1e5 * float64(len(division.Generator))}, 1,
				apps{"a/direct": {Rate: 40000 * float64(cores), Workers: cores}})
			r := tr.race(t)
			wantWarnings(t, r)
			within(t, "throughput", r.Contenders[0].RPS, 40000*float64(cores), 0.05)
			if c := r.Contenders[0]; c.Bottleneck != "app" || r.Params.Connections < 4*cores {
				t.Errorf("%d connections for %d cores: %s", r.Params.Connections, cores, c.Why)
			}
		})
	}
}

func TestTooFewWorkersAreNamed(t *testing.T) {
	for workers, want := range map[int]string{1: "more workers may help", 4: "too few workers: its 4"} {
		c := newTrialIn(&racetest.World{Cores: 10}, 1, apps{"a/direct": {Rate: 9000, Workers: workers}}).race(t).Contenders[0]
		if c.Bottleneck != "app" || !strings.Contains(c.Why, want) {
			t.Errorf("%d workers on ten CPUs: %s: %s", workers, c.Bottleneck, c.Why)
		}
	}
}

func TestIdleCPUIsCountedWithinAQuota(t *testing.T) {
	for quota, want := range map[float64]float64{0: 0.75, 2: 0.5} {
		tr := newTrialIn(&racetest.World{Cores: 4}, 1, apps{"a/direct": {Rate: 9000}})
		tr.lab.Quota = quota
		within(t, "idle CPU", *tr.race(t).Contenders[0].IdleCPU, want, 0.02)
	}
}

func TestCPUThatGoesElsewhereIsNotBlamedOnTheApp(t *testing.T) {
	for says, tc := range map[string]struct {
		world *racetest.World
		code  string
	}{
		"Other programs took 50%": {&racetest.World{Neighbour: 0.5}, "interference"},
		"hypervisor took 30%":     {&racetest.World{Stolen: 0.3}, "interference"},
		"booked 25%":              {&racetest.World{Interrupts: 0.25}, "interrupt-time"},
	} {
		r := newTrialIn(tc.world, 1, apps{"a/direct": {Rate: 9000}}).race(t)
		wantWarnings(t, r, tc.code)
		if c := r.Contenders[0]; c.Bottleneck == record.LimitWaiting || len(r.Warnings) == 0 || !strings.Contains(r.Warnings[0].Message, says) {
			t.Errorf("%s %+v", c.Why, r.Warnings)
		}
	}
}
