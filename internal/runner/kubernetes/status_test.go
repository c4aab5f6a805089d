package kubernetes

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/runner/kubernetes/inpod"
	"github.com/servebench/servebench/internal/study"
)

// Package clustertest has the troubles that a small cluster can be made to have.
func TestOnlyTheAppsOwnTroubleCountsAgainstIt(t *testing.T) {
	const killed = `"containerStatuses": [{"name": "mesh"}, {"name": "main", "state": {"terminated": {"exitCode": 137, "reason": "Error"}}}]`
	for _, test := range []struct {
		status, want string
		lost         bool
	}{
		{killed, "exited with status 137", false},
		{strings.Replace(killed, "Error", "OOMKilled", 1), "ran out of memory at its limit of 64Mi", false},
		{`"reason": "Evicted", "message": "The node was low on memory", ` + killed, "was evicted (The node was low on memory)", true},
		{`"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}], ` + killed, "was evicted (PreemptionByScheduler)", true},
		{`"initContainerStatuses": [{"name": "install", "state": {"terminated": {"exitCode": 1}}}]`, "exited with status 1", true},
		{`"phase": "Failed", "reason": "OutOfcpu"`, "turned the pod", true},
	} {
		var p pod
		if err := json.Unmarshal([]byte(`{"status": {`+test.status+`}}`), &p); err != nil {
			t.Fatal(err)
		}
		if err := p.trouble(study.Limits{Memory: 64 << 20}); err == nil || !strings.Contains(err.Error(), test.want) || errors.Is(err, runner.ErrLost) != test.lost {
			t.Errorf("%s: got %v", test.status, err)
		}
	}
}

func TestAPodWithNoCgroupGivesNoFiguresAndSaysSo(t *testing.T) {
	s := &server{runner: &Runner{}, replicas: []*replica{{meter: &meter{}}, {meter: &meter{Greeting: inpod.Greeting{Blind: "none is mounted"}}}}}
	s.runner.unreachable.Store(&runner.ErrLost)
	if logs := s.Logs(); s.Usage(runner.Footprint) != nil || !logs.Outside || len(logs.Warnings) != 1 || logs.Warnings[0].Code != "unaccounted" {
		t.Errorf("%+v", logs)
	}
}
