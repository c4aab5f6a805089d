package diff

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/study"
)

// Difference is one fact or setting in which the runs differ. A side that lacks it is "".
type Difference struct {
	What string `json:"what"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

// differ adds each field in which two values differ, once.
func (d *Diff) differ(scope string, before, after any) {
	a, b := flatten(before), flatten(after)
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		difference := Difference{strings.TrimSpace(scope + " " + name), a[name], b[name]}
		if a[name] != b[name] && !slices.Contains(d.Differences, difference) {
			d.Differences = append(d.Differences, difference)
		}
	}
}

func (d *Diff) differInStudy(before, after *record.Run) {
	// The seed only orders the slices, and is new in each run.
	a, b := before.Study.Method, after.Study.Method
	a.Seed, b.Seed = 0, 0
	d.differ("method", a, b)
	d.differ("knob", knobs(before.Study), knobs(after.Study))

	for _, groups := range matchGroups(before.Groups, after.Groups) {
		if lone, _ := groups.lone(); lone != nil {
			continue
		}
		d.differ(strings.TrimSpace("load "+groups.new.Name), groups.old.Params, groups.new.Params)
		oldPlan, newPlan := planOf(before, groups.old.Name), planOf(after, groups.new.Name)
		d.differ("request", oldPlan.Request, newPlan.Request)
		d.differ("latency", oldPlan.Latency, newPlan.Latency)
		d.differ("budget", oldPlan.TimeUnderLoad(), newPlan.TimeUnderLoad())
		for _, c := range matchContenders(groups.old.Contenders, groups.new.Contenders) {
			if lone, _ := c.lone(); lone == nil {
				d.differInContender(c, contenderOf(oldPlan, c.old.Name), contenderOf(newPlan, c.new.Name))
			}
		}
	}
}

func (d *Diff) differInContender(results pair[record.Contender], before, after study.Contender) {
	d.differ("app "+results.new.App, before.App, after.App)
	d.differ("via "+results.new.Via, before.Via, after.Via)
	if results.old.Response != nil && results.new.Response != nil {
		d.differ(results.new.Name+" response", results.old.Response, results.new.Response)
	}
}

func knobs(s *study.Study) map[string][]string {
	values := map[string][]string{}
	for _, knob := range s.Knobs {
		values[knob.Name] = knob.Values
	}
	return values
}

func planOf(run *record.Run, name string) study.Group {
	if i := slices.IndexFunc(run.Study.Groups, func(g study.Group) bool { return g.Name == name }); i >= 0 {
		return run.Study.Groups[i]
	}
	return study.Group{}
}

func contenderOf(g study.Group, name string) study.Contender {
	if i := slices.IndexFunc(g.Contenders, func(c study.Contender) bool { return c.Name() == name }); i >= 0 {
		return g.Contenders[i]
	}
	return study.Contender{}
}

// flatten gives each field that is set, by its path in run.json. It goes by
// reflection, so that a setting added later is compared too.
func flatten(value any) map[string]string {
	fields := map[string]string{}
	walk(reflect.ValueOf(value), "", fields)
	return fields
}

func walk(v reflect.Value, path string, fields map[string]string) {
	inside := func(name string) string { return strings.TrimPrefix(path+"."+name, ".") }
	switch kind := v.Kind(); {
	case kind != reflect.Bool && kind != reflect.Struct && v.IsZero() || kind == reflect.Slice && v.Len() == 0:
	case kind == reflect.Pointer && v.Elem().Kind() != reflect.Struct:
		// A pointer is how a setting says that its zero was chosen.
		fields[path] = fmt.Sprint(v.Elem())
	case kind == reflect.Pointer:
		walk(v.Elem(), path, fields)
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if field.IsExported() && name != "-" {
				walk(value, inside(cmp.Or(name, field.Name)), fields)
			}
		}
	case kind == reflect.Map:
		for key, value := range v.Seq2() {
			fields[inside(fmt.Sprint(key))] = cmp.Or(brief(fmt.Sprint(value)), `""`)
		}
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		for i := range v.Len() {
			walk(v.Index(i), inside(fmt.Sprint(i)), fields)
		}
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		fields[path] = brief(string(v.Bytes()))
	default:
		fields[path] = brief(fmt.Sprint(v))
	}
}

// brief stands a digest in for a template, a seed or a body, which no line would hold.
func brief(text string) string {
	if len(text) <= 400 && !strings.Contains(text, "\n") && utf8.ValidString(text) {
		return text
	}
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("(%d bytes, sha256 %x)", len(text), sum[:6])
}
