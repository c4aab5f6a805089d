package cli_test

import (
	"testing"

	"github.com/servebench/servebench/internal/record"
)

// One worker that sleeps sets each app's throughput, so that noise cannot change the outcome.
const quickApp, slowApp = helloApp + " --workers 1 --sleep 1ms", helloApp + " --workers 1 --sleep 40ms"

func TestGateExitCodes(t *testing.T) {
	long(t)
	for name, tc := range map[string]struct {
		old, now      string
		flags         []string
		code          int
		outcome, says string
	}{
		"slower":         {quickApp, slowApp, nil, 3, record.GateFailed, "a loss beyond"},
		"faster":         {slowApp, quickApp, nil, 0, record.GatePassed, "rules out"},
		"new is broken":  {quickApp, "exit 1", nil, 3, record.GateFailed, "is failed"},
		"old is broken":  {"exit 1", quickApp, nil, 1, record.GateUndecided, "the old build"},
		"another answer": {slowApp + " --size 4000", quickApp, nil, 3, record.GateFailed, "another kind of answer"},
		"and allowed":    {slowApp + " --size 4000", quickApp, []string{"--allow-different"}, 0, record.GatePassed, "rules out"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			args := []string{"--app", tc.old, "--app", tc.now, "--via", "direct", "-c", "1", "--budget", "1s", "--warmup", "50ms", "--fail-if-slower", "5%", "--json"}
			gate := startCompare(t, append(args, tc.flags...)...).exits(tc.code).printed().Gate
			wantText(t, gate.Outcome+": "+gate.Summary, tc.outcome+": ", tc.says)
		})
	}
}

// A JVM that has had 300 ms of load is still compiling, so a gate cannot pass it.
func TestAnUndecidedGateFailsOnlyIfAsked(t *testing.T) {
	long(t)
	jvm := javaApp(t)
	args := []string{"--app", jvm, "--app", jvm, "--via", "direct", "-c", "2", "--budget", "300ms", "--max-warmup", "300ms", "--fail-if-slower", "5%", "--json"}
	run := startCompare(t, append(args, "--fail-if-undecided")...).exits(3).printed()
	if c := run.Groups[0].Contenders[1]; run.Gate.Outcome != record.GateUndecided || !c.Unsteady() || warningOf(run, "not-steady").Code == "" {
		t.Errorf("%+v, warm-up %+v", run.Gate, c.Warmup)
	}
	startCompare(t, args...).exits(0)
}
