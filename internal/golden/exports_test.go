package golden

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
	"github.com/servebench/servebench/internal/tools/tooltest"
)

func TestExports(t *testing.T) {
	run := madeUpRun(t)
	saved := filepath.Join(t.TempDir(), record.RunFile)
	data, err := json.Marshal(run)
	must(t, err)
	must(t, os.WriteFile(saved, data, 0o644))
	export := func(flags ...string) map[string]string {
		dir := t.TempDir()
		tooltest.Output(t, 0, append([]string{"export", saved, "--out", dir}, flags...)...)
		return filesIn(t, dir)
	}

	got := map[string]string{
		"flags.txt": joined(export("--contender", "hello/nginx-http", "--name", "shop", "--listen", "192.0.2.1:8080", "--upstream", "[::1]:3000", "--inherit-socket=false")),
		"site.txt":  joined(export("--contender", "set/nginx-front", "--name", "shop", "--site", "--domain", "shop.example.com,www.example.com", "--cores", "8")),
	}
	for _, c := range run.Groups[0].Contenders {
		files := export("--contender", c.Name)
		// A via's settings act on its proxy alone, so the units are kept once for each kind of via.
		if strings.HasPrefix(c.Name, "set/") {
			for _, name := range []string{"set.service", "set.socket", "sysctl.conf"} {
				delete(files, name)
			}
		} else if c.Via != study.Direct {
			delete(files, "sysctl.conf")
		}
		got[fileFor(c.Name)] = joined(files)
	}
	matches(t, "exports", got)
}

// madeUpRun is the study as if it had been raced, with nothing that varies from race to race.
func madeUpRun(t *testing.T) *record.Run {
	var plan struct{ Study *study.Study }
	must(t, json.Unmarshal(tooltest.Output(t, 0, "compare", everyVia, "--dry-run", "--json"), &plan))
	group := record.Group{Name: plan.Study.Groups[0].Name, Complete: true, Params: record.Params{Connections: 100}}
	for _, c := range plan.Study.Groups[0].Contenders {
		group.Contenders = append(group.Contenders, record.Contender{Name: c.Name(), App: c.App.Name, Via: c.Via.Name, Status: record.StatusOK, RPS: 1000})
	}
	return &record.Run{
		Schema: record.Schema, Kind: record.KindCompare, Started: time.Date(2026, time.January, 2, 12, 0, 0, 0, time.UTC),
		Host:  record.Host{CPUs: 4, ServerCPUs: []int{2, 3}, Sysctls: map[string]string{"net.core.somaxconn": "65535"}},
		Study: plan.Study, Groups: []record.Group{group}, Versions: map[string]string{"nginx": "1.22.1"},
	}
}
