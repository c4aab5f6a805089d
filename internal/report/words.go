package report

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

const dot = " · "

// join leaves out empty parts.
func join(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(s string) bool { return s == "" }), separator)
}

func when(condition bool, s string) string {
	if condition {
		return s
	}
	return ""
}

func itoa[T int | int64](n T) string { return strconv.FormatInt(int64(n), 10) }

func pairs(m map[string]string, separator string) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		parts = append(parts, key+separator+m[key])
	}
	return strings.Join(parts, ", ")
}

// counts reads "200 (1,000), 502 (3)".
func counts(m map[string]int64) string {
	var parts []string
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if m[key] > 0 {
			parts = append(parts, key+" ("+format.Count(m[key])+")")
		}
	}
	return strings.Join(parts, ", ")
}

// cpuList reads "0-3,8".
func cpuList(cpus []int) string {
	var parts []string
	for i := 0; i < len(cpus); i++ {
		first := i
		for i+1 < len(cpus) && cpus[i+1] == cpus[i]+1 {
			i++
		}
		parts = append(parts, itoa(cpus[first])+when(i > first, "-"+itoa(cpus[i])))
	}
	return strings.Join(parts, ",")
}

func text(s string) cell { return cell{Text: s} }

// positive leaves a figure that was not measured blank.
func positive(v float64, show func(float64) string) cell { return text(when(v > 0, show(v))) }

// hasRange is false for an estimate from too few boots to give an interval.
func hasRange(i *record.Interval) bool { return i != nil && (i.Low != 0 || i.High != 0) }

func rangeOf(i *record.Interval, show func(float64) string) string {
	switch {
	case !hasRange(i):
		return ""
	case i.Low < 0:
		return show(i.Low) + " to " + show(i.High)
	}
	return show(i.Low) + "–" + show(i.High)
}

func estimate(i *record.Interval, show func(float64) string) cell {
	if i == nil {
		return cell{}
	}
	return cell{Text: show(i.Estimate), Range: rangeOf(i, show)}
}

func ratioCell(i *record.Interval) cell {
	if i == nil || i.Estimate == 0 {
		return cell{}
	}
	c := estimate(i, format.Ratio)
	c.Range = strings.ReplaceAll(c.Range, "×", "")
	return c
}

func signed(show func(float64) string) func(float64) string {
	return func(v float64) string { return when(v > 0, "+") + show(v) }
}

// bareMillis is for a column whose heading has the unit.
func bareMillis(ms float64) string {
	if s, ok := strings.CutSuffix(format.Millis(ms), " ms"); ok {
		return s
	}
	return format.Number(ms)
}

// exact is for a number that the user chose, such as a bucket's edge.
func exact(v float64) string { return strconv.FormatFloat(v, 'f', -1, 64) }

func bucketLabel(b record.Bucket) string {
	if b.ToMS == 0 {
		return exact(b.FromMS) + " ms up"
	}
	return exact(b.FromMS) + "–" + exact(b.ToMS) + " ms"
}

func share(part, whole float64) float64 {
	if whole <= 0 {
		return 0
	}
	return part / whole
}

func mebibytes(n int64) float64 { return float64(n) / (1 << 20) }

func describeParams(p record.Params) string {
	keepAlive := "a new connection each"
	if p.KeepAlive {
		keepAlive = "keep-alive"
	}
	inFlight := format.Plural(p.Connections, "connection")
	if p.Streams > 1 {
		inFlight = fmt.Sprintf("%s in flight, %d to an HTTP/2 connection", format.Plural(p.Connections, "request"), p.Streams)
	}
	return join(dot, p.Request, when(p.Connections > 0, inFlight+dot+keepAlive),
		when(p.GOMAXPROCS > 0, "GOMAXPROCS "+itoa(p.GOMAXPROCS)), pairs(p.Vars, "="),
		when(p.Users > 0, format.Plural(p.Users, "user")), when(p.Poisson, "Poisson arrivals"))
}
