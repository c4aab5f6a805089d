package capacity

import (
	"slices"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/race/racetest"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
)

func TestTheCheapestLimitsThatHoldTheTarget(t *testing.T) {
	var g study.Group
	for _, limits := range []study.Limits{{}, {CPU: 0.8}, {CPU: 0.3, Replicas: 2, Memory: 1 << 28}, {CPU: 0.6, Memory: 1 << 28}, {CPU: 0.3}} {
		g.Contenders = append(g.Contenders, study.Contender{App: study.App{Name: "a"}, Via: study.Via{Name: "direct", Kind: "direct"}, Limits: limits})
	}
	slo, _ := ParseSLO("p99<50ms")
	for target, want := range map[float64]string{200: "a/direct@cpu=0.3", 450: "a/direct@cpu=0.6,memory=256Mi", 5000: ""} {
		w := &racetest.World{Apps: func(study.Contender) racetest.App { return racetest.App{Rate: 1000} }}
		r, err := Find(t.Context(), w.Lab(1), g, Options{SLO: slo, TargetRate: target}, func(Result) error { return nil })
		if err != nil || r.Cheapest.Contender != want || len(r.Cheapest.Open) > 0 || r.Capacities[0].Throttled != nil || r.Capacities[4].Throttled == nil {
			t.Errorf("%v a second: %+v, %v", target, r.Cheapest, err)
		}
	}
}

func TestCheaperLimitsThatWereNotRuledOutAreNamed(t *testing.T) {
	var contenders []record.Contender
	for i, name := range []string{"slow", "near", "held back", "died", "beyond the machine", "sure"} {
		contenders = append(contenders, record.Contender{Name: name, Limits: study.Limits{CPU: float64(i + 1)}})
	}
	rate := func(name, outcome string, low, high float64) record.Capacity {
		return record.Capacity{Contender: name, Outcome: outcome, Rate: &record.Interval{Estimate: high, Low: low, High: high}}
	}
	got := cheapest(contenders, []record.Capacity{rate("slow", record.CapacityFound, 80, 99), rate("near", record.CapacityFound, 99, 130),
		rate("held back", record.CapacityGenerator, 50, 60), rate("beyond the machine", record.CapacityFound, 80, 90), rate("sure", record.CapacityGenerator, 100, 110)}, 100, func(c record.Contender) bool { return c.Limits.CPU > 4 })
	if got.Contender != "sure" || !slices.Equal(got.Open, []string{"near", "held back", "died", "beyond the machine"}) || !strings.Contains(got.Summary, "on 6 cores in all") {
		t.Errorf("%+v", got)
	}
	if got := cheapest(contenders[:1], nil, 100, nil); got != nil {
		t.Errorf("with nothing to choose from: %+v", got)
	}
}
