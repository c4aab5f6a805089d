package compat

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
)

var release = flag.Bool("release", false, "add what this checkout offers to the lists in testdata")

// optional ends the line of a JSON field that may be left out. Always writing it breaks no reader.
const optional = " optional"

// keepsList fails for each line of a released list that is no longer offered.
func keepsList(t *testing.T, path string, offered []string) {
	t.Helper()
	released := strings.FieldsFunc(string(read(t, path)), func(r rune) bool { return r == '\n' })
	if *release {
		released = slices.Compact(slices.Sorted(slices.Values(append(released, offered...))))
		if err := os.WriteFile(path, []byte(strings.Join(released, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if len(released) == 0 {
		t.Fatalf("%s is empty", path)
	}
	for _, line := range released {
		if !slices.Contains(offered, line) && !slices.Contains(offered, strings.TrimSuffix(line, optional)) {
			t.Errorf("released, and now gone or changed: %s", line)
		}
	}
}

// survives allows new fields in a JSON document, and nothing else.
func survives(t *testing.T, path string, before, after any) {
	t.Helper()
	switch before := before.(type) {
	case map[string]any:
		fields, ok := after.(map[string]any)
		if !ok {
			t.Errorf("%s was an object, and is now %v", path, after)
			return
		}
		for name, value := range before {
			survives(t, path+"."+name, value, fields[name])
		}
	case []any:
		items, ok := after.([]any)
		if !ok || len(items) != len(before) {
			t.Errorf("%s was a list of %d, and is now %.200s", path, len(before), fmt.Sprint(after))
			return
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

func read(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func decode(t *testing.T, data []byte) (document map[string]any) {
	t.Helper()
	if err := json.Unmarshal(data, &document); err != nil {
		t.Fatalf("%v\n%.2000s", err, data)
	}
	return document
}
