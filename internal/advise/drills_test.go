package advise

import (
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
)

func TestAFixInTheUsersOwnConfigIsNotTheExports(t *testing.T) {
	for _, c := range []struct{ via, setting, says string }{
		{"nginx-http", "app_idle", "the export cures that"},
		{study.OwnConf, "app_idle", "a change to your nginx config"},
		{study.OwnConf, study.InheritKey, "the export cures that"},
	} {
		fix := &record.Fix{Confirmed: true, Settings: map[string]string{c.setting: "1"}}
		run := &record.Run{Drills: []record.Drill{{DrillTrial: record.DrillTrial{Outcome: record.DrillFailed}, Fix: fix}}}
		if said := sumDrills(run, study.Contender{Via: study.Via{Kind: c.via}}); !strings.Contains(said, c.says) {
			t.Errorf("%+v: %s", c, said)
		}
	}
}
