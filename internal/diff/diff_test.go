package diff

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
)

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func raced(boots ...float64) *record.Run {
	plan := study.Contender{App: study.App{Name: "a", Command: "./a"}, Via: study.Via{Name: "nginx-http", Kind: "nginx-http"}}
	return &record.Run{
		Kind: record.KindCompare, Host: record.Host{OS: "linux", CPUs: 2}, Versions: map[string]string{"nginx": "1.22.1"},
		Study: &study.Study{Groups: []study.Group{{Contenders: []study.Contender{plan}}}},
		Groups: []record.Group{{Params: record.Params{Connections: 100, KeepAlive: true, Request: "GET /"}, Contenders: []record.Contender{{
			Name: "a/nginx-http", App: "a", Via: "nginx-http", Status: record.StatusOK, BootRPS: boots,
			Tiers: []record.Tier{{Name: "app", CPUPerRequest: 20, PeakMemoryBytes: 1 << 20}},
		}}}},
	}
}

func only(run *record.Run) *record.Contender { return &run.Groups[0].Contenders[0] }

func codes(d *Diff) (all []string) {
	for _, warning := range d.Warnings {
		all = append(all, warning.Code)
	}
	return all
}

func TestOutcomes(t *testing.T) {
	for want, boots := range map[string][]float64{
		Higher: {1200, 1190, 1210}, Lower: {800, 810, 790, 805}, Level: {1010, 1008, 1012, 1011}, Undecided: {700, 1500, 1100},
	} {
		d := Compare("a", "b", raced(1000, 995, 1005, 1002, 998), raced(boots...))
		equal(t, d.Rows[0].Outcome, want)
		equal(t, codes(d), []string{"not-interleaved"})
		equal(t, d.Differences, []Difference{})
	}
}

func TestIntervalCoversTheTruth(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	noisy := func(rps, spread float64, n int) *record.Run {
		boots := make([]float64, n)
		for i := range boots {
			boots[i] = rps * math.Exp(spread*random.NormFloat64())
		}
		return raced(boots...)
	}
	covered := 0
	for range 1000 {
		if r := Compare("a", "b", noisy(1000, 0.02, 10), noisy(900, 0.1, 5)).Rows[0].Ratio; r.Low <= 0.9 && 0.9 <= r.High {
			covered++
		}
	}
	if covered < 930 || covered > 970 {
		t.Errorf("the 95%% interval held the true ratio in %d of 1,000 tries", covered)
	}
}

func TestWeakEvidenceDecidesNothing(t *testing.T) {
	row := Compare("a", "b", raced(1000, 1001), raced(2000)).Rows[0]
	equal(t, []any{row.Outcome, row.Ratio.High}, []any{Undecided, 0.0})

	limited := raced(2000, 2001, 2002)
	only(limited).Bottleneck = "generator"
	equal(t, Compare("a", "b", raced(1000, 1001, 1002), limited).Rows[0].Outcome, Undecided)

	equal(t, codes(Compare("a", "a", raced(1, 2), raced(1, 2))), []string{"same-run"})
}

func TestEveryDifferenceIsNamed(t *testing.T) {
	before, after := raced(1000, 1010), raced(1000, 1020)
	after.Partial, after.Host.CPUs, after.Host.Sysctls = true, 8, map[string]string{"net.core.somaxconn": "65535"}
	after.Versions = map[string]string{"nginx": "1.29.7"}
	after.Groups[0].Params.KeepAlive = false
	after.Study.Method = study.Method{Slice: time.Second, Seed: 9}
	plan := &after.Study.Groups[0]
	plan.Budget, plan.Request.Body = time.Minute, []byte("x")
	plan.Contenders[0].App.Env = map[string]string{"GOGC": "off"}
	plan.Contenders[0].Via.Settings = study.Settings{Pool: new(0), Template: "a\nb"}
	only(before).Response, only(after).Response = &record.Response{BodyBytes: 12}, &record.Response{BodyBytes: 99}

	d := Compare("a", "b", before, after)
	equal(t, d.Differences, []Difference{
		{"host cpus", "2", "8"}, {"host sysctls.net.core.somaxconn", "", "65535"}, {"version nginx", "1.22.1", "1.29.7"},
		{"method slice", "", "1s"}, {"load keepalive", "true", "false"}, {"request body", "", "x"}, {"budget", "30s", "1m0s"},
		{"app a env.GOGC", "", "off"}, {"via nginx-http settings.pool", "", "0"},
		{"via nginx-http settings.template", "", "(3 bytes, sha256 7e18f737311b)"}, {"a/nginx-http response body_bytes", "12", "99"},
	})
	equal(t, codes(d), []string{"not-interleaved", "different-host", "partial"})
}

func TestGroupsMatchByLoadAndOneAppByVia(t *testing.T) {
	before, after := raced(1000, 1001), raced(500, 501)
	small := raced(10, 11).Groups[0]
	small.Name, small.Params.Connections, before.Groups[0].Name = "c=1", 1, "c=100"
	before.Groups = append([]record.Group{small}, before.Groups...)
	only(after).Name, only(after).App = "b/nginx-http", "b"

	rows := Compare("a", "b", before, after).Rows
	equal(t, []string{rows[0].Was, rows[0].Outcome, rows[1].Group, rows[1].Outcome}, []string{"a/nginx-http", Lower, "c=1", NotCompared})
}

func loaded(rps, rate float64, failed int64) *record.Run {
	counts := record.Counts{Requests: 1000, Failed: failed, RPS: rps, Latency: record.Latency{P50: 1, P99: 2}}
	return &record.Run{Kind: record.KindLoad, Load: &record.LoadResult{URL: "http://localhost/", Rate: rate, Counts: counts}}
}

func searched(slo, outcome string, low, high float64) *record.Run {
	rate := &record.Interval{Estimate: low, Low: low, High: high}
	return &record.Run{Kind: record.KindCapacity, Capacity: []record.Capacity{{Contender: "a/direct", SLO: slo, Outcome: outcome, Rate: rate}}}
}

func TestLoadAndCapacityRuns(t *testing.T) {
	row := Compare("a", "b", loaded(100, 0, 0), loaded(200, 0, 0)).Rows[0]
	equal(t, []any{row.Outcome, *row.Ratio}, []any{Undecided, record.Interval{Estimate: 2}})
	row = Compare("a", "b", loaded(100, 100, 0), loaded(99, 100, 0)).Rows[0]
	equal(t, []any{row.Ratio == nil, *row.P99}, []any{true, Change{2, 2}})

	for want, low := range map[string]float64{Higher: 111, Undecided: 105, Lower: 80} {
		equal(t, Compare("a", "b", searched("p99<1ms", "found", 100, 110), searched("p99<1ms", "found", low, low+10)).Rows[0].Outcome, want)
	}
}

func TestNoFigureIsInvented(t *testing.T) {
	spoiled := func(spoil func(*record.Run)) *record.Run {
		run := raced(2000, 2010)
		spoil(run)
		return run
	}
	good, found := raced(1000, 1010), searched("p99<1ms", "found", 100, 110)
	for says, runs := range map[string][2]*record.Run{
		"one kind":            {good, loaded(1, 0, 0)},
		"no figure":           {{Kind: record.KindSoak}, {Kind: record.KindSoak}},
		"invalid in the new":  {good, spoiled(func(r *record.Run) { only(r).Status = record.StatusInvalid })},
		"not measured":        {good, raced()},
		"different requests":  {good, spoiled(func(r *record.Run) { r.Groups[0].Params.Request = "GET /other" })},
		"only in the old run": {good, spoiled(func(r *record.Run) { only(r).Name, only(r).Via = "a/direct", "direct" })},
		"500 of 1,000":        {loaded(100, 0, 0), loaded(200, 0, 500)},
		"paced":               {loaded(100, 0, 0), loaded(50, 50, 0)},
		"objectives differ":   {found, searched("p99<2ms", "found", 200, 210)},
		"found no limit":      {found, searched("p99<1ms", "generator", 200, 210)},
	} {
		d := Compare("a", "b", runs[0], runs[1])
		var text strings.Builder
		data, _ := json.Marshal(d.Rows)
		if err := d.WriteText(&text); err != nil || d.Comparable || !strings.Contains(text.String(), says) || strings.Contains(string(data), `"rps"`) || strings.Contains(string(data), `"ratio"`) {
			t.Errorf("want no figures and %q, got %v\n%s", says, err, &text)
		}
	}
}

func TestText(t *testing.T) {
	after := raced(1200, 1190, 1210)
	only(after).Tiers[0].CPUPerRequest = 15
	after.Versions["nginx"] = "\x1b[2J"
	var text strings.Builder
	equal(t, Compare("a", "b", raced(1000, 990, 1010), after).WriteText(&text), nil)
	for _, want := range []string{"1,000      1,200      1.20×", "higher", "20.0 µs → 15.0 µs", "1.22.1 → \\x1b[2J", "not interleaved"} {
		if !strings.Contains(text.String(), want) {
			t.Errorf("no %q in\n%s", want, &text)
		}
	}
}
