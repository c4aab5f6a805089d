package load

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestParseHeader(t *testing.T) {
	for line, want := range map[string]Header{
		"A: b":                   {"A", "b"},
		"A:b":                    {"A", "b"},
		" host :\ta.test:8080 ":  {"host", "a.test:8080"},
		"X-Empty:":               {"X-Empty", ""},
		"Referer: http://a/b: c": {"Referer", "http://a/b: c"},
		"X-Name: Zoë":            {"X-Name", "Zoë"},
	} {
		if got, err := ParseHeader(line); err != nil || got != want {
			t.Errorf("ParseHeader(%q) = %q, %v; want %q", line, got, err, want)
		}
	}
	for _, line := range []string{"", "A", ": b", "A B: c", "A: b\r\nC: d", "A: b\x00", "Ä: b", "A\n: b"} {
		if got, err := ParseHeader(line); err == nil {
			t.Errorf("ParseHeader(%q) = %q; want an error", line, got)
		}
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"30": 30 * time.Second, "0.5": time.Second / 2, "2m": 2 * time.Minute, " 1m30s": 90 * time.Second, "0": 0} {
		if got, err := ParseDuration(text); err != nil || got != want {
			t.Errorf("ParseDuration(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "-1s", "-1", "soon", "1e3", "30 s", "99999999999999"} {
		if got, err := ParseDuration(text); err == nil {
			t.Errorf("ParseDuration(%q) = %v; want an error", text, got)
		}
	}
}

func TestParseCount(t *testing.T) {
	for text, want := range map[string]int64{"0": 0, "010": 10, "1k": 1000, "1.001k": 1001, "5M": 5_000_000} {
		if got, err := ParseCount(text); err != nil || got != want {
			t.Errorf("ParseCount(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "k", "-1", "1.5", "1,000", "1kk", "0x10", "NaN", "99999999999G"} {
		if got, err := ParseCount(text); err == nil {
			t.Errorf("ParseCount(%q) = %v; want an error", text, got)
		}
	}
}

func TestParseRateAndRamp(t *testing.T) {
	for text, want := range map[string][2]float64{
		"100": {100}, "100/s": {100}, "100/1s": {100}, "2k/s": {2000}, "6000/m": {100}, "5/10ms": {500}, "0.5": {0.5}, "60/min": {1},
		"100..500": {100, 500}, "60..120/m": {1, 2}, "0..1k/s": {0, 1000}, "10/s..60/m": {10, 1},
	} {
		if rate, end, err := ParseRamp(text); err != nil || [2]float64{rate, end} != want {
			t.Errorf("ParseRamp(%q) = %v, %v, %v; want %v", text, rate, end, err, want)
		}
	}
	for _, text := range []string{"", "0", "-5", "fast", "100/", "100/0s", "100/-1s", "100/5", "Inf", "2G/ms", "..5", "5..", "5..0", "1..2..3"} {
		if rate, end, err := ParseRamp(text); err == nil {
			t.Errorf("ParseRamp(%q) = %v, %v; want an error", text, rate, end)
		}
	}
}

func TestParseBuckets(t *testing.T) {
	want := []time.Duration{0, 2 * time.Millisecond, 4 * time.Millisecond}
	for _, text := range []string{"[0,2ms,4ms]", "[0, 2ms, 4ms]", "2ms,4ms", "[0s,2000us,0.004s]"} {
		if got, err := ParseBuckets(text); err != nil || !slices.Equal(got, want) {
			t.Errorf("ParseBuckets(%q) = %v, %v; want %v", text, got, err, want)
		}
	}
	for _, text := range []string{"", "[]", "[0]", "[0,2,4]", "[4ms,2ms]", "[2ms,2ms]", "[-1ms,1ms]", "[0,2ms", "[0,,2ms]", strings.Repeat("1s,", 2000)} {
		if got, err := ParseBuckets(text); err == nil {
			t.Errorf("ParseBuckets(%.20q) = %v; want an error", text, got)
		}
	}
}

func TestParseRateIsCountOverPeriod(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 1000 {
		count, period := 1+random.IntN(100_000), time.Duration(1+random.IntN(100_000))*time.Millisecond
		text := fmt.Sprintf("%d/%v", count, period)
		if got, err := ParseRate(text); err != nil || math.Abs(got*period.Seconds()/float64(count)-1) > 1e-9 {
			t.Fatalf("ParseRate(%q) = %v, %v", text, got, err)
		}
	}
}

func FuzzParseOptions(f *testing.F) {
	for _, seed := range []string{"A: b", "100/s", "0..5k/m", "[0,2ms,4ms]", "1.5k", "30"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if h, err := ParseHeader(text); err == nil && strings.ContainsAny(h.Name+h.Value, "\r\n\x00") {
			t.Errorf("header %q could split a request", h)
		}
		if rate, end, err := ParseRamp(text); err == nil {
			if b := (Burst{Duration: time.Second, Rate: rate, RateEnd: end}); b.Validate() != nil || !b.open() {
				t.Errorf("%v..%v is not a usable rate", rate, end)
			}
		}
		if edges, err := ParseBuckets(text); err == nil && (edges[0] != 0 || !slices.IsSorted(edges)) {
			t.Errorf("edges %v do not rise from 0", edges)
		}
		if n, err := ParseCount(text); err == nil && n < 0 {
			t.Errorf("count %d is negative", n)
		}
	})
}
