// Package format writes numbers and text for people, so that a figure reads the same in
// a sentence, a table and a page. It imports the standard library only.
package format

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// None stands for a number that is not finite, or was not measured.
const None = "-"

// Count is a whole number with its thousands apart: 1,234,567.
func Count[T ~int | ~int64](n T) string { return group(strconv.FormatInt(int64(n), 10)) }

// Number has three significant digits, and every digit before the point: 0.0421, 12.3, 52,310.
func Number(v float64) string { return significant(v, 3) }

// Rate is requests a second, without the unit: 52,310 or 27.5.
func Rate(perSecond float64) string { return Number(perSecond) }

// Percent takes a fraction: 0.123 is 12%, 0.034 is 3.4%. It says 100% only of the whole.
func Percent(fraction float64) string {
	p := fraction * 100
	if !finite(p) {
		return None
	}
	if p >= 99.5 && p < 100 {
		return strconv.FormatFloat(math.Floor(p*10)/10, 'f', 1, 64) + "%"
	}
	return trimZeros(significant(p, 2)) + "%"
}

// Ratio is a multiple: 1.25×, 0.48×, 12.3×.
func Ratio(r float64) string {
	switch {
	case !finite(r):
		return None
	case math.Abs(r) >= 9.995:
		return Number(r) + "×"
	case r != 0 && math.Abs(r) < 0.0995:
		return significant(r, 2) + "×"
	}
	return strconv.FormatFloat(r, 'f', 2, 64) + "×"
}

// Bytes is a size in units of 1,024: 512 B, 12.3 MiB.
func Bytes[T ~int | ~int64 | ~float64](n T) string {
	v := float64(n)
	if !finite(v) {
		return None
	}
	if math.Abs(v) < 1023.5 {
		return significant(math.Round(v), 1) + " B"
	}
	unit := ""
	for _, unit = range []string{"KiB", "MiB", "GiB", "TiB"} {
		if v /= 1024; math.Abs(v) < 1023.5 {
			break
		}
	}
	return Number(v) + " " + unit
}

// Millis is a latency given in milliseconds: 0.085 ms, 12.3 ms, 7.60 s.
func Millis(ms float64) string {
	switch size := math.Abs(ms); {
	case !finite(ms):
		return None
	case size >= 999.5:
		return Number(ms/1000) + " s"
	case size < 0.09995:
		return significant(ms, 2) + " ms"
	}
	return Number(ms) + " ms"
}

// Micros is CPU time given in microseconds: 18.2 µs, 1,250 µs.
func Micros(us float64) string {
	if !finite(us) {
		return None
	}
	return Number(us) + " µs"
}

// Duration is rounded, and in the form that flags take: 150ms, 1.5s, 45s, 2m, 1h30m.
func Duration(d time.Duration) string {
	switch size := d.Abs(); {
	case size >= 10*time.Second:
		d = d.Round(time.Second)
	case size >= time.Second:
		d = d.Round(100 * time.Millisecond)
	case size >= 10*time.Millisecond:
		d = d.Round(time.Millisecond)
	case size >= time.Millisecond:
		d = d.Round(100 * time.Microsecond)
	}
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

// Seconds is Duration for a number of seconds.
func Seconds(s float64) string {
	if !finite(s) || math.Abs(s) > math.MaxInt64/float64(time.Second) {
		return None
	}
	return Duration(time.Duration(s * float64(time.Second)))
}

// Plural counts a regular noun: 1 boot, 1,000 connections.
func Plural[T ~int | ~int64](n T, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return Count(n) + " " + noun + "s"
}

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

func significant(v float64, digits int) string {
	if !finite(v) {
		return None
	}
	if v == 0 {
		return "0"
	}
	// Rounding can carry into the next power of ten, so the exponent is read after it.
	_, after, _ := strings.Cut(strconv.FormatFloat(v, 'e', digits-1, 64), "e")
	exponent, _ := strconv.Atoi(after)
	return group(strconv.FormatFloat(v, 'f', min(max(digits-1-exponent, 0), 9), 64))
}

func trimZeros(s string) string {
	if !strings.Contains(s, ".") {
		return s
	}
	return strings.TrimSuffix(strings.TrimRight(s, "0"), ".")
}

func group(s string) string {
	end := strings.IndexByte(s, '.')
	if end < 0 {
		end = len(s)
	}
	first := len(s) - len(strings.TrimPrefix(s, "-"))
	for i := end - 3; i > first; i -= 3 {
		s = s[:i] + "," + s[i:]
	}
	return s
}

// Significant rounds to so many significant digits, for numbers that are saved.
func Significant(x float64, digits int) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', digits, 64), 64)
	return x
}
