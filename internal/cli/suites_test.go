package cli_test

import (
	"slices"
	"testing"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
)

// suiteChecks are what each suite promises beyond valid contenders.
var suiteChecks = map[string]func(*testing.T, *record.Run){
	"hello": func(t *testing.T, run *record.Run) { wantEqualReplies(t, run, 12, false) },
	"links": func(t *testing.T, run *record.Run) {
		wantEqualReplies(t, run, 12, true)
		if got := run.Groups[0].Contenders[0].Response.HeaderBytes; got != 141 {
			t.Errorf("%d header bytes, want the published 141", got)
		}
		named := false
		for _, w := range run.Warnings {
			named = named || slices.Contains(w.Contenders, "hello/nginx-http-mistake") && w.Code == "no-upstream-keepalive"
		}
		if !named {
			t.Errorf("no warning names the mistake's missing upstream keep-alive: %+v", run.Warnings)
		}
	},
	"concurrency": func(t *testing.T, run *record.Run) {
		wantEqualReplies(t, run, 512, false)
		if len(run.Groups) != 2 || !run.Groups[0].Params.KeepAlive || run.Groups[1].Params.KeepAlive {
			t.Error("want one group with keep-alive, then one without")
		}
	},
	"proxies": func(t *testing.T, run *record.Run) { wantEqualReplies(t, run, 512, false) },
	"database": func(t *testing.T, run *record.Run) {
		wantEqualReplies(t, run, 162, false)
		for _, c := range run.Groups[0].Contenders {
			if len(c.Tiers) != 3 || c.Tiers[2].CPUPerRequest <= 0 || c.Tiers[2].PeakMemoryBytes <= 0 {
				t.Errorf("%s has no database tier with its own cost: %+v", c.Name, c.Tiers)
			}
			if c.OpenLoop == nil || c.OpenLoop.Rate != 100 || len(c.OpenLoop.Buckets) != 4 {
				t.Errorf("%s lacks the published rate and buckets: %+v", c.Name, c.OpenLoop)
			}
		}
	},
	"frameworks": func(t *testing.T, run *record.Run) { wantEqualReplies(t, run, 0, true) },
}

func TestEverySuiteRunsSmall(t *testing.T) {
	long(t)
	for _, suite := range study.Suites() {
		t.Run(suite.Name, func(t *testing.T) {
			plan, err := study.Load(suite.Name, study.Overrides{})
			if err != nil {
				t.Fatal(err)
			}
			var want []string
			for _, c := range plan.Groups[0].Contenders {
				want = append(want, c.Name()+" "+record.StatusOK)
			}
			run := startCompare(t, suite.Name, "-c", "8", "--budget", "2s", "--json").exits(0).printed()
			if len(run.Groups) == 0 {
				t.Fatal("the run has no groups")
			}
			for _, g := range run.Groups {
				wantStatuses(t, g, want...)
			}
			suiteChecks[suite.Name](t, run)
		})
	}
}

func wantEqualReplies(t *testing.T, run *record.Run, bodyBytes int64, headersToo bool) {
	t.Helper()
	first := run.Groups[0].Contenders[0]
	for _, g := range run.Groups {
		for _, c := range g.Contenders {
			if r := c.Response; c.RPS <= 0 || r.Status != 200 || r.BodyBytes != bodyBytes || r.Encoding != "" {
				t.Errorf("%s: %v a second of %+v, want a plain 200 of %d bytes", c.Name, c.RPS, r, bodyBytes)
			}
			if headersToo && c.Response.HeaderBytes != first.Response.HeaderBytes {
				t.Errorf("%s sends %d header bytes, and %s %d", c.Name, c.Response.HeaderBytes, first.Name, first.Response.HeaderBytes)
			}
		}
	}
}
