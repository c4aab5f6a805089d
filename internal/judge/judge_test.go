package judge

import (
	"testing"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/load"
)

// The rules are tested on whole races, in package race. These are the figures that its simulator cannot make.

func TestAStallInOneWindowShowsInTheHeadline(t *testing.T) {
	windows := make([]load.Result, 5)
	for i := range windows {
		windows[i] = load.Result{OK: 1000, Duration: time.Second, Latency: load.NewHistogram()}
		windows[i].Latency.RecordN(time.Millisecond, 1000)
	}
	for ms := range 300 {
		windows[2].Latency.Record(time.Duration(ms) * time.Millisecond)
	}
	open := openLoop(windows, 1000, nil)
	if p99 := open.P99; p99.Estimate < 240 || p99.Estimate > 255 || p99.Low > p99.Estimate || p99.High < p99.Estimate || open.P50.Estimate > 1.01 {
		t.Errorf("p99 %+v, p50 %+v", p99, open.P50)
	}
}

func TestAHopWithCoresToSpareIsEstimatedFromTheCostliestTier(t *testing.T) {
	contender := func(idle float64, tiers ...record.Tier) record.Contender {
		return record.Contender{App: "a", BootRPS: []float64{1}, IdleCPU: &idle, Tiers: tiers, Path: []record.Hop{{Tier: tiers[0].Name}}}
	}
	proxy, app := record.Tier{Name: "proxy", CPUPerRequest: 40}, record.Tier{Name: "app", CPUPerRequest: 30}
	all := []record.Contender{contender(0, app), contender(0, proxy, app), contender(0.5, proxy, app)}
	addHopCosts(all)
	if shared, spare := all[1].HopCost, all[2].HopCost; shared.CPUPerRequest != 40 || shared.SpareCoresRatio != 0.75 || spare.SpareCoresRatio != 0 {
		t.Errorf("on full CPUs %+v, and with CPU to spare already %+v", shared, spare)
	}
}

func TestUnevenWorkersAreNotCalledWaiting(t *testing.T) {
	tiers := []record.Tier{{Name: "proxy", Cores: 2.2, Workers: []float64{0.43, 0.2, 0.17, 0.1, 0.1}}}
	if limit, why := limitWithSpareCPU(tiers, 0, 0.6); limit != "proxy" {
		t.Errorf("%s: %s", limit, why)
	}
	threads := []record.Tier{{Name: "app", Cores: 3.9}}
	if limit, why := limitWithSpareCPU(threads, 4, 0.6); limit != "app" {
		t.Errorf("with GOMAXPROCS 4, %s: %s", limit, why)
	}
	if limit, why := limitWithSpareCPU(threads, 0, 0.6); limit != record.LimitWaiting {
		t.Errorf("with a thread for each CPU, %s: %s", limit, why)
	}
}
