package compat

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/diff"
	"github.com/servebench/servebench/internal/doctor"
	"github.com/servebench/servebench/internal/export"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/tools/tooltest"
	"github.com/servebench/servebench/load"
)

// A document's Go type gives the fields that one example would leave out, and
// the command's output shows that it still prints that type.
func TestJSONFieldsStay(t *testing.T) {
	const run = "testdata/runs/compare"
	for name, c := range map[string]struct {
		goType reflect.Type
		args   []string
		// besides are the keys that the command adds to the type.
		besides []string
	}{
		"run":     {reflect.TypeFor[record.Run](), []string{"report", run}, nil},
		"diff":    {reflect.TypeFor[diff.Diff](), []string{"diff", run, run}, nil},
		"doctor":  {reflect.TypeFor[doctor.Report](), []string{"doctor"}, nil},
		"export":  {reflect.TypeFor[export.Export](), []string{"export", run, "--out", t.TempDir()}, []string{"dir"}},
		"dry-run": {nil, []string{"compare", "testdata/dry-run.yaml", "--dry-run"}, nil},
		"suites":  {nil, []string{"suites"}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			printed := decode(t, tooltest.Output(t, 0, append(c.args, "--json")...))
			offered := valueFields("", printed)
			if c.goType != nil {
				offered = typeFields(t, "", c.goType)
				wantTopLevel(t, printed, offered)
				for _, key := range c.besides {
					offered = append(offered, valueFields("."+key, printed[key])...)
				}
			}
			// Which programs a suite lacks depends on the machine.
			offered = slices.DeleteFunc(offered, func(line string) bool { return strings.HasPrefix(line, ".suites[].missing_tools[]") })
			keepsList(t, "testdata/json/"+name+".txt", offered)
		})
	}
}

func wantTopLevel(t *testing.T, printed map[string]any, fields []string) {
	t.Helper()
	for _, line := range fields {
		key, _, _ := strings.Cut(line[1:], " ")
		if _, ok := printed[key]; !ok && !strings.ContainsAny(key, ".[") && !strings.HasSuffix(line, optional) {
			t.Errorf("the command does not print %s", line)
		}
	}
}

// valueFields lists what lies at and below a path of a document, as "PATH TYPE".
func valueFields(path string, value any) (lines []string) {
	switch value := value.(type) {
	case map[string]any:
		if path != "" {
			lines = append(lines, path+" object")
		}
		for name, field := range value {
			lines = append(lines, valueFields(path+"."+name, field)...)
		}
	case []any:
		lines = append(lines, path+" array")
		for _, item := range value {
			lines = append(lines, valueFields(path+"[]", item)...)
		}
	case string:
		lines = append(lines, path+" string")
	case float64:
		lines = append(lines, path+" number")
	case bool:
		lines = append(lines, path+" boolean")
	}
	return lines
}

// typeFields is valueFields for all that encoding/json can write of a type. Its first line is the path's own.
func typeFields(t *testing.T, path string, goType reflect.Type) []string {
	switch kind := goType.Kind(); {
	case kind == reflect.Pointer:
		return typeFields(t, path, goType.Elem())
	case goType == reflect.TypeFor[time.Time](), kind == reflect.String, kind == reflect.Slice && goType.Elem().Kind() == reflect.Uint8:
		return []string{path + " string"}
	case goType == reflect.TypeFor[load.Histogram]():
		return histogramFields(t, path)
	case kind == reflect.Struct && path == "":
		return structFields(t, path, goType)
	case kind == reflect.Struct:
		return append([]string{path + " object"}, structFields(t, path, goType)...)
	case kind == reflect.Map:
		return append([]string{path + " object"}, typeFields(t, path+".*", goType.Elem())...)
	case kind == reflect.Slice, kind == reflect.Array:
		return append([]string{path + " array"}, typeFields(t, path+"[]", goType.Elem())...)
	case kind == reflect.Bool:
		return []string{path + " boolean"}
	case kind == reflect.Interface:
		return []string{path + " any"}
	case kind == reflect.Float32, kind == reflect.Float64:
		return []string{path + " number"}
	}
	return []string{path + " integer"}
}

func structFields(t *testing.T, path string, goType reflect.Type) (lines []string) {
	for field := range goType.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			// An embedded struct's fields are written in place, with no object of its own.
			for _, line := range typeFields(t, "", field.Type) {
				lines = append(lines, path+line)
			}
		case field.IsExported() && name != "-":
			below := typeFields(t, path+"."+cmp.Or(name, field.Name), field.Type)
			if strings.Contains(options, "omit") {
				below[0] += optional
			}
			lines = append(lines, below...)
		}
	}
	return lines
}

// histogramFields goes by an example, since a histogram writes its own JSON.
func histogramFields(t *testing.T, path string) []string {
	var h load.Histogram
	h.Record(time.Millisecond)
	data, err := json.Marshal(&h)
	if err != nil {
		t.Fatal(err)
	}
	return valueFields(path, decode(t, data))
}
