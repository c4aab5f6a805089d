package report_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rivo/uniseg"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/report"
	"github.com/servebench/servebench/internal/report/reporttest"
)

var update = flag.Bool("update", false, "rewrite the files in testdata")

func terminal(t *testing.T, run *record.Run, opt report.Options) string {
	t.Helper()
	var out strings.Builder
	if err := report.Terminal(&out, run, opt); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTextOfEachKind(t *testing.T) {
	for kind, run := range reporttest.Runs() {
		path, got := filepath.Join("testdata", kind+".txt"), terminal(t, run, report.Options{Width: 80})
		if *update {
			if err := os.WriteFile(path, []byte(got), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		if want, _ := os.ReadFile(path); got != string(want) {
			t.Errorf("differs from %s (go test -update accepts it):\n%s", path, got)
		}
	}
}

func TestTextFitsAndColourChangesNothingElse(t *testing.T) {
	long := reporttest.Compare()
	long.Groups[0].Contenders[2].Name = strings.Repeat("長", 25) + "/nginx-http-unix"
	runs := reporttest.Runs()
	runs["long names"] = long
	for kind, run := range runs {
		for _, width := range []int{80, 100} {
			coloured := terminal(t, run, report.Options{Width: width, Color: true})
			stripped := regexp.MustCompile("\x1b\\[[0-9;]*m").ReplaceAllString(coloured, "")
			plain := terminal(t, run, report.Options{Width: width})
			if stripped == coloured || strings.Join(strings.Fields(stripped), " ") != strings.Join(strings.Fields(plain), " ") {
				t.Errorf("%s: colour is missing, or changes the text:\n%s", kind, stripped)
			}
			for line := range strings.SplitSeq(stripped, "\n") {
				if uniseg.StringWidth(line) > width {
					t.Errorf("%s: wider than %d: %s", kind, width, line)
				}
			}
		}
	}
}

func TestTextEndsWithTheGate(t *testing.T) {
	run := reporttest.Compare()
	run.Gate = &record.Gate{Margin: 0.05, Outcome: record.GateFailed, Summary: "The gate failed.", Checks: []record.GateCheck{
		{Old: "old/direct", New: "new/direct", Outcome: record.GateFailed, Ratio: &record.Interval{Estimate: 0.85, Low: 0.83, High: 0.87}}}}
	text := write(t, run, "text")
	mustContain(t, text, "0.85× (0.83–0.87)")
	if g := run.Groups[0]; !strings.HasSuffix(text, g.Proxied.Summary+"\n"+g.Verdict.Summary+"\nThe gate failed.\n") {
		t.Errorf("ends otherwise:\n%s", text)
	}
}

func TestTextShowsWhatMatters(t *testing.T) {
	run := reporttest.Compare()
	c := &run.Groups[0].Contenders[1]
	c.IdleCPU, c.Tiers[1].Workers = new(0.18), []float64{0.9, 0.1}
	c.OpenLoop.Reached, c.OpenLoop.Buckets = 3000, []record.Bucket{{ToMS: 2, Count: 3}, {FromMS: 2, Count: 1}}
	run.Warnings = append(run.Warnings, record.Warning{Code: "odd", Message: "About no one here.", Contenders: []string{"gone"}})
	mustContain(t, write(t, run, "text"), "18%", "workers: 90%, 10%", "3,000/s", "0–2 ms", "3 (75%)", "[2] About no one here.")
	c.Tiers[1].Name = "database"
	if text := write(t, run, "text"); strings.Contains(text, "unevenly") {
		t.Errorf("a database's processes are taken for workers:\n%s", text)
	}
}

func TestNoFigureIsInvented(t *testing.T) {
	load := reporttest.Load()
	load.Load.OK, load.Load.RPS, load.Load.Rate, load.Load.Distribution = 0, 0, 0, nil
	if text := write(t, load, "text"); strings.Contains(text, "req/s") || strings.Contains(text, "p99") {
		t.Errorf("a run with no response has figures:\n%s", text)
	}
	soak := reporttest.Soak()
	soak.Soak.DurationS = 60
	mustContain(t, write(t, soak, "text"), "change in 1m", "+614 KiB")
	oneBoot := reporttest.Compare()
	c := &oneBoot.Groups[0].Contenders[1]
	c.RPSInterval, c.Ratio = nil, record.Interval{Estimate: 0.46}
	if text := write(t, oneBoot, "text"); strings.Contains(text, "0.46× (") || strings.Contains(text, "98,765") {
		t.Errorf("one boot has an interval, or an invalid contender a rate:\n%s", text)
	}
}
