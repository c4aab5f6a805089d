package cli_test

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

// startCommand is startCompare for another command, with --json.
func startCommand(t *testing.T, command string, args ...string) *trial {
	t.Helper()
	tr := compareIn(t, t.TempDir(), append(args, "--json")...)
	tr.cmd.Args[1] = command
	return tr.start()
}

func TestCapacityOfARealQueue(t *testing.T) {
	long(t)
	t.Parallel()
	// Noise can only lower the figure, and nothing can make a request quicker than its sleep.
	queue := []string{"--app", helloApp + " --workers 2 --sleep 20ms", "--via", "nginx-http", "--budget", "2s"}
	lenient := startCommand(t, "capacity", slices.Concat(queue, []string{"--slo", "p50<2s"})...)
	strict := startCommand(t, "capacity", slices.Concat(queue, []string{"--slo", "p50<10ms", "--target-rate", "500"})...)

	c := lenient.exits(0).printed().Capacity[0]
	if len(c.Curve) < 2 || c.Curve[0].Latency.P50 < 19 || c.Rate != nil && c.Rate.Estimate > 110 {
		t.Errorf("%+v", c)
	}
	if c = strict.exits(0).saved().Capacity[0]; c.Outcome != record.CapacityUnmet || c.Rate != nil || c.CoresNeeded != nil {
		t.Errorf("%+v", c)
	}
}

func TestTuneFindsARealKnob(t *testing.T) {
	long(t)
	t.Parallel()
	tr := startCommand(t, "tune", "--app", helloApp+" --workers 1 --sleep {PAUSE}", "--via", "nginx-http", "-c", "1", "--slice", "50ms",
		"--knob", "PAUSE=100ms,0s,never", "--search", "knobs", "--budget", "2s").exits(0)
	run := tr.printed()
	contenders := run.Study.Groups[0].Contenders
	if run.Tune.Outcome != record.TuneGain || run.Tune.Changes["PAUSE"] != "0s" || len(contenders) != 2 {
		t.Fatalf("%+v", run.Tune)
	}
	if best := contenders[1]; best.Name() != run.Tune.Best || best.App.Env["PAUSE"] != "0s" || contenders[0].App.Env["PAUSE"] != "100ms" {
		t.Errorf("%+v", contenders)
	}
	wantStatuses(t, run.Groups[0], "hello/nginx-http ok", "hello/tuned ok")
}

func TestSoakCatchesRealLeaks(t *testing.T) {
	long(t)
	t.Parallel()
	script, err := filepath.Abs("testdata/leaky.py")
	if err != nil {
		t.Fatal(err)
	}
	load := []string{"--via", "direct", "-c", "4", "-R", "50", "-d", "12s", "--fail-on-drift"}
	// The sleep bounds what the closed loop of the warm-up can leak.
	memory := startCommand(t, "soak", append(load, "--app", helloApp+" --leak 200000 --sleep 10ms")...)
	descriptors := startCommand(t, "soak", append(load, "--app", "'"+tooltest.Need(t, "python3")+"' '"+script+"'")...)
	for metric, tr := range map[string]*trial{"memory_bytes": memory, "descriptors": descriptors} {
		soak := tr.exits(3).printed().Soak
		if !slices.ContainsFunc(soak.Trends, func(t record.Trend) bool { return t.Tier == "app" && t.Metric == metric && t.Drifting }) {
			t.Errorf("%s: %s", metric, soak.Summary)
		}
	}
}

func TestSoakReportsADeath(t *testing.T) {
	t.Parallel()
	soak := startCommand(t, "soak", "--app", pythonApp(t, "dies"), "--via", "direct", "-d", "1m").exits(1).printed().Soak
	if soak.Outcome != record.SoakFailed {
		t.Errorf("%+v", soak)
	}
	wantText(t, soak.Summary, "exited")
}

func TestSoakSaysWhatItLeavesOut(t *testing.T) {
	t.Parallel()
	run := startCommand(t, "soak", "--app", "false", "--via", "direct,nginx-http", "-c", "1,2").exits(1).printed()
	wantText(t, warningOf(run, "first-group").Message, "2 groups", "c=1")
	wantText(t, warningOf(run, "first-contender").Message, "false/direct")
}

func TestInterruptedCapacityKeepsItsCurve(t *testing.T) {
	long(t)
	t.Parallel()
	tr := startCommand(t, "capacity", "--app", helloApp+" --workers 4 --sleep 5ms", "--via", "direct", "--slo", "p50<1s,errors<1%")
	tr.until(func([]host.Process) bool {
		run, err := record.Load(tr.file("run.json"))
		return err == nil && len(run.Capacity) > 0
	})
	if err := tr.cmd.Process.Signal(syscall.SIGINT); err != nil {
		t.Fatal(err)
	}
	if run := tr.exits(130).printed(); !run.Partial || run.Capacity[0].Outcome != record.CapacityUnfinished || len(run.Capacity[0].Curve) == 0 {
		t.Errorf("%+v", run.Capacity)
	}
}

func TestDecisionsRefuseBadInput(t *testing.T) {
	for want, args := range map[string][]string{
		"--slo 'p99<20ms,errors<0.1%'": {"capacity", "--slo", "p99<fast"},
		"there is no objective":        {"capacity"},
		"--target-rate":                {"capacity", "--slo", "p99<1s", "--target-rate", "-5"},
		"fixed rate":                   {"capacity", "--slo", "p99<1s", "--driver", "wrk"},
		"two values":                   {"tune", "--knob", "POOL=4"},
		"another name":                 {"tune", "--knob", "PORT=1,2"},
		"--via nginx-http":             {"tune", "--via", "direct", "--from", "pool=0"},
		"above 0":                      {"soak", "-d", "0"},
	} {
		tr := startCommand(t, args[0], args[1:]...).exits(2)
		wantText(t, tr.stderr.String(), want)
		if _, err := os.Stat(tr.file("run.json")); err == nil {
			t.Errorf("%v saved a run", args)
		}
	}
}
