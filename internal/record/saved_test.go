package record

import (
	"encoding/json"
	"fmt"
	"os"
	"reflect"
	"testing"
)

// testdata/compare is a run as servebench compare saved it. Never refresh it:
// it stands for the runs that users have kept.
func TestOldRunSurvivesWhole(t *testing.T) {
	run, err := Load("testdata/compare")
	if err != nil {
		t.Fatal(err)
	}
	if g := run.Groups[0]; len(g.Contenders) != 7 || len(g.Contenders[0].Slices) == 0 || g.Contenders[1].Configs == nil || g.Contenders[0].OpenLoop == nil {
		t.Fatalf("the run has lost its substance: %+v", g)
	}
	original, err := os.ReadFile("testdata/compare/" + RunFile)
	if err != nil {
		t.Fatal(err)
	}
	var before, after any
	if err := json.Unmarshal(original, &before); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(mustSave(t, newStore(t), run), &after); err != nil {
		t.Fatal(err)
	}
	survives(t, "run", before, after)
}

// survives allows new fields, and nothing else.
func survives(t *testing.T, path string, before, after any) {
	t.Helper()
	switch before := before.(type) {
	case map[string]any:
		fields, _ := after.(map[string]any)
		for name, value := range before {
			survives(t, path+"."+name, value, fields[name])
		}
	case []any:
		items, ok := after.([]any)
		if !ok || len(items) != len(before) {
			t.Fatalf("%s had %d items, and now has %d", path, len(before), len(items))
		}
		for i, item := range before {
			survives(t, fmt.Sprintf("%s[%d]", path, i), item, items[i])
		}
	default:
		if !reflect.DeepEqual(before, after) {
			t.Errorf("%s was %v, and is now %v", path, before, after)
		}
	}
}
