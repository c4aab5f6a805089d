package report_test

import (
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/report/reporttest"
	"github.com/servebench/servebench/internal/study"
)

func firstScreen(t *testing.T, run *record.Run) string {
	_, page, _ := strings.Cut(write(t, run, "html"), "<header>")
	header, _, _ := strings.Cut(page, "</header>")
	return header
}

func TestASweepsTroublesAreOnTheFirstScreen(t *testing.T) {
	run := reporttest.Sweep()
	run.Partial, run.Study = true, &study.Study{Groups: make([]study.Group, 6)}
	for i := range run.Groups[2].Contenders {
		c := &run.Groups[2].Contenders[i]
		c.Status, c.Reason = record.StatusFailed, "the app exited"
	}
	run.Groups[1].Contenders[0].Status, run.Groups[1].Contenders[0].Reason = record.StatusInvalid, "status 502"
	run.Groups[3].Complete = false
	mustContain(t, firstScreen(t, run), "1 has no result and 1 is unfinished", "never began 2 of its 6 groups",
		"hello/direct was invalid in c=100: status 502.", "hello/direct failed in c=500: the app exited.", "3 more did not count")
}

func TestCapacityDrawsItsObjectiveAndGivesARateToPlanFor(t *testing.T) {
	run := reporttest.Capacity()
	for i := range run.Capacity {
		c := &run.Capacity[i]
		c.SLO, c.Outcome = "p95<20ms,mean<=5ms,p99.9<1s,errors<0.1%", record.CapacityFound
		c.Curve[0].Bounded = map[string]float64{"p95": 1.234}
	}
	mustContain(t, firstScreen(t, run), "plan for a peak of 39,712 requests")
	mustContain(t, write(t, run, "html"), "p95 against load", `"y":[1.234]`, "objective 20ms", "mean against load", "objective 5ms", "p99.9 against load", "objective 1s")
}

func TestTuneSetsOnlyRatiosToOneBaselineOnAnAxis(t *testing.T) {
	run := reporttest.Tune()
	// An older run has its confirmed candidate as dropped.
	last := &run.Tune.Trials[len(run.Tune.Trials)-2]
	last.Settings, last.Kept, last.Reason = run.Tune.Changes, false, "no clear gain"
	page := write(t, run, "html")
	mustContain(t, page, "Throughput over start", "Throughput over link=http-unix", ">confirmed<", "in place of http", "keepalive 128;")
	if strings.Contains(page, "no clear gain") {
		t.Error("the table contradicts the verdict")
	}
}

func TestAStrangerIsToldWhatWasComparedAndWhatToDo(t *testing.T) {
	run := reporttest.Compare()
	mustContain(t, firstScreen(t, run), "hello and stdlib and broken, served directly and behind nginx", "servebench export")
	run.Groups[0].Verdict.Kind = record.Undecided
	if strings.Contains(firstScreen(t, run), "servebench export") {
		t.Error("an undecided race says to deploy")
	}
}
