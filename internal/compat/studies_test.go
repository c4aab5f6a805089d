package compat

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/tools/tooltest"
)

// The files are the released suites, starter and example. NAME.json is the study
// that the release's --dry-run printed for NAME.yaml, and NAME.full.json that with
// --full. internal/study/testdata/format1 has a file with every key.
func TestStudyFilesGiveTheSamePlan(t *testing.T) {
	dir, err := filepath.Abs("testdata/studies")
	if err != nil {
		t.Fatal(err)
	}
	plans, _ := filepath.Glob("testdata/studies/*.json")
	if len(plans) == 0 {
		t.Fatal("there are no plans")
	}
	for _, plan := range plans {
		name, full := strings.CutSuffix(strings.TrimSuffix(plan, ".json"), ".full")
		args := []string{"compare", name + ".yaml", "--dry-run", "--json", "--seed", "1"}
		if full {
			args = append(args, "--full")
		}
		printed := bytes.ReplaceAll(tooltest.Output(t, 0, args...), []byte(dir), []byte("DIR"))
		survives(t, plan, decode(t, read(t, plan)), decode(t, printed)["study"])
	}
}
