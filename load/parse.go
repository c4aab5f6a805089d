package load

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// maxBuckets keeps a histogram readable, and a saved run small.
const maxBuckets = 1000

var (
	fieldName = regexp.MustCompile("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$")
	decimal   = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)$`)
)

// ParseHeader reads "Name: value". The space is optional and the value may be empty.
func ParseHeader(line string) (Header, error) {
	name, value, found := strings.Cut(line, ":")
	name, value = strings.Trim(name, " \t"), strings.Trim(value, " \t")
	switch {
	case !found:
		return Header{}, fmt.Errorf("header %.60q has no colon; write it as 'Name: value'", line)
	case !fieldName.MatchString(name):
		return Header{}, fmt.Errorf("header name %.60q is not valid; use letters, digits and hyphens, as in 'Name: value'", name)
	case strings.ContainsFunc(value, isControl):
		return Header{}, fmt.Errorf("header %s has a line break or control character in its value; give each header by itself", name)
	}
	return Header{Name: name, Value: value}, nil
}

// ParseDuration reads "30s" or "1m30s". A bare number is seconds, as for wrk and ab.
func ParseDuration(text string) (time.Duration, error) {
	spelled := strings.TrimSpace(text)
	if decimal.MatchString(spelled) {
		spelled += "s"
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d < 0 {
		return 0, fmt.Errorf("%.60q is not a duration; write it as 500ms, 30s, 5m or 1h", text)
	}
	return d, nil
}

// ParseCount reads a whole number, which may end in k, M or G as for wrk.
func ParseCount(text string) (int64, error) {
	n, ok := scaledNumber(text)
	// 1.001k is whole, though its product in floating point is not quite.
	if !ok || n > 1<<53 || math.Abs(n-math.Round(n)) > 1e-6 {
		return 0, fmt.Errorf("%.60q is not a count; write it as 100, 5k or 1M", text)
	}
	return int64(math.Round(n)), nil
}

func scaledNumber(text string) (float64, bool) {
	text, scale := strings.TrimSpace(text), 1.0
	for suffix, factor := range map[string]float64{"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9} {
		if digits, found := strings.CutSuffix(text, suffix); found {
			text, scale = digits, factor
			break
		}
	}
	n, err := strconv.ParseFloat(text, 64)
	return n * scale, err == nil && decimal.MatchString(text)
}

// ParseRate reads "100", "100/s", "2k/s", "6000/m" or "5/10ms" as requests a
// second. The rate is above zero.
func ParseRate(text string) (float64, error) {
	count, per, found := strings.Cut(text, "/")
	n, ok := scaledNumber(count)
	period := time.Second
	if found {
		period = ratePeriod(per)
	}
	if !ok || period <= 0 {
		return 0, fmt.Errorf("%.60q is not a rate; write it as 100, 100/s or 6000/m", text)
	}
	rate := n * float64(time.Second) / float64(period)
	if rate <= 0 || rate > MaxRate {
		return 0, fmt.Errorf("rate %.60q is out of range; it must be above 0 and at most %.0f a second", text, MaxRate)
	}
	return rate, nil
}

// ratePeriod reads what follows a rate's slash. It is 0 when that is no period.
func ratePeriod(text string) time.Duration {
	text = strings.TrimSpace(text)
	switch text {
	case "sec", "second":
		return time.Second
	case "min", "minute":
		return time.Minute
	case "hour":
		return time.Hour
	case "us", "µs", "ms", "s", "m", "h":
		text = "1" + text
	}
	period, _ := time.ParseDuration(text)
	return period
}

// ParseRamp reads a rate, or two with ".." between them, as the Rate and RateEnd
// of a Burst. In "100..500/m" the unit serves both. A ramp may start at 0, and a
// plain rate has an end of 0.
func ParseRamp(text string) (rate, end float64, err error) {
	from, to, ramp := strings.Cut(text, "..")
	if !ramp {
		rate, err = ParseRate(text)
		return rate, 0, err
	}
	if _, unit, found := strings.Cut(to, "/"); found && !strings.Contains(from, "/") {
		from += "/" + unit
	}
	count, _, _ := strings.Cut(from, "/")
	if n, ok := scaledNumber(count); !ok || n != 0 {
		rate, err = ParseRate(from)
	}
	if err == nil {
		end, err = ParseRate(to)
	}
	if err != nil {
		return 0, 0, fmt.Errorf("%w; a ramp is written 0..1000/s", err)
	}
	return rate, end, nil
}

// ParseBuckets reads "[0,2ms,4ms]": the lower edges of a histogram, in rising
// order. The first edge returned is always 0, so that no latency is left out.
func ParseBuckets(text string) ([]time.Duration, error) {
	list := strings.TrimSpace(text)
	if strings.HasPrefix(list, "[") && strings.HasSuffix(list, "]") {
		list = list[1 : len(list)-1]
	}
	if strings.Count(list, ",") >= maxBuckets {
		return nil, fmt.Errorf("there are more than %d buckets; give fewer", maxBuckets)
	}
	edges := []time.Duration{0}
	for i, field := range strings.Split(list, ",") {
		edge, err := time.ParseDuration(strings.TrimSpace(field))
		switch {
		case err != nil:
			return nil, fmt.Errorf("bucket edge %.60q is not a duration with a unit; write buckets as [0,2ms,4ms,6ms]", field)
		case i == 0 && edge == 0:
			continue
		case edge <= edges[len(edges)-1]:
			return nil, fmt.Errorf("bucket edge %v follows %v; the edges must rise", edge, edges[len(edges)-1])
		}
		edges = append(edges, edge)
	}
	if len(edges) == 1 {
		return nil, errors.New("buckets need an edge above 0, as in [0,2ms,4ms,6ms]")
	}
	return edges, nil
}
