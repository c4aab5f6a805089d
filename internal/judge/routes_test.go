package judge

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/load"
)

// mixedGroup has two builds of equal throughput with ten routes, whose times vary by noise. The new one's r3 takes slower times as long.
func mixedGroup(random *rand.Rand, noise, slower float64) record.Group {
	g := record.Group{SliceMS: 1000}
	for _, app := range []string{"old", "new"} {
		c := record.Contender{Name: app + "/direct", App: app, Via: "direct", Status: record.StatusOK, RPS: 100, BootRPS: []float64{100, 100, 100}}
		for i := range 10 {
			r := record.Route{Name: fmt.Sprint("r", i)}
			for range 8 {
				ms := math.Exp(noise * random.NormFloat64())
				if app == "new" && i == 3 {
					ms *= slower
				}
				r.BootAloneMS = append(r.BootAloneMS, ms)
			}
			c.Routes = append(c.Routes, r)
		}
		g.Contenders = append(g.Contenders, c)
	}
	return g
}

func TestTheGateNamesARouteThatTheTotalHides(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, c := range []struct {
		noise, slower float64
		outcome, says string
	}{
		{0.01, 1.5, record.GateFailed, "% time for the route r3 against old/direct"},
		{0.01, 1, record.GatePassed, "throughput"},
		{0.01, 0.5, record.GatePassed, "throughput"},
		{0.01, 1 / 0.95, record.GateUndecided, "the route r3"},
		{0.3, 1, record.GateUndecided, "raise --budget"},
	} {
		gate, _ := Gate{Margin: 0.05}.Judge([]record.Group{mixedGroup(random, c.noise, c.slower)})
		if gate.Outcome != c.outcome || !strings.Contains(gate.Summary, c.says) || gate.Checks[0].Outcome != record.GatePassed || gate.Checks[4].Route != "r3" {
			t.Errorf("%+v: %s", c, gate.Summary)
		}
	}
}

func TestARouteThatWasTimedOnLessDataDecidesNothingInItsFavour(t *testing.T) {
	for _, c := range []struct {
		behind  int
		slower  float64
		outcome string
	}{{0, 1.5, record.GateUndecided}, {0, 1, record.GatePassed}, {1, 1, record.GateUndecided}, {1, 1.5, record.GateFailed}} {
		g := mixedGroup(rand.New(rand.NewPCG(1, 1)), 0.01, c.slower)
		g.Contenders[c.behind].WritesBehind = true
		if gate, _ := (Gate{Margin: 0.05}).Judge([]record.Group{g}); gate.Outcome != c.outcome {
			t.Errorf("%+v: %s", c, gate.Summary)
		}
	}
}

func TestAllRoutesShareOneRiskOfAFalseFailure(t *testing.T) {
	random, failures := rand.New(rand.NewPCG(2, 2)), 0
	const runs = 1000
	for range runs {
		// With no margin every route stands at the edge, which is the worst case.
		groups := []record.Group{mixedGroup(random, 0.1, 1), mixedGroup(random, 0.1, 1)}
		if gate, _ := (Gate{Groups: len(groups)}).Judge(groups); gate.Outcome == record.GateFailed {
			failures++
		}
	}
	if failures > runs/20 {
		t.Errorf("%d of %d gates failed identical builds", failures, runs)
	}
}

func TestARareRouteCannotFailUnseen(t *testing.T) {
	total := &load.Result{Targets: []load.TargetResult{{Name: "busy", Requests: 1e6, Failed: 900}, {Name: "unlucky", Requests: 20, Failed: 2}, {Name: "rare", Requests: 100, Failed: 30}}}
	if route := FailingRoute(total); route == nil || route.Name != "rare" {
		t.Errorf("%+v", route)
	}
}
