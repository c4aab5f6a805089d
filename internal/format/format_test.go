package format

import (
	"math"
	"testing"
	"time"
)

func TestFormats(t *testing.T) {
	for _, c := range [][2]string{
		{Count(0), "0"}, {Count(999), "999"}, {Count(-123456), "-123,456"}, {Count(1234567), "1,234,567"},
		{Rate(52310.4), "52,310"}, {Rate(27.54), "27.5"}, {Rate(99.97), "100"}, {Rate(999.9), "1,000"},
		{Rate(0), "0"}, {Rate(math.NaN()), None},
		{Percent(0.123), "12%"}, {Percent(0.034), "3.4%"}, {Percent(0.05), "5%"}, {Percent(0.001), "0.1%"},
		{Percent(0.99999), "99.9%"}, {Percent(1), "100%"}, {Percent(-0.5), "-50%"}, {Percent(math.Inf(1)), None},
		{Ratio(1), "1.00×"}, {Ratio(0.483), "0.48×"}, {Ratio(12.34), "12.3×"}, {Ratio(0.0042), "0.0042×"},
		{Bytes(12), "12 B"}, {Bytes(1024), "1.00 KiB"}, {Bytes(1<<20 - 1), "1.00 MiB"}, {Bytes(-3 << 30), "-3.00 GiB"},
		{Millis(0.0851), "0.085 ms"}, {Millis(12.34), "12.3 ms"}, {Millis(999.7), "1.00 s"}, {Millis(7600), "7.60 s"},
		{Micros(18.24), "18.2 µs"},
		{Duration(150 * time.Millisecond), "150ms"}, {Duration(1520 * time.Millisecond), "1.5s"},
		{Duration(2 * time.Minute), "2m"}, {Duration(time.Hour), "1h"}, {Seconds(5400), "1h30m"}, {Seconds(70.2), "1m10s"},
		{Plural(1, "boot"), "1 boot"}, {Plural(1000, "connection"), "1,000 connections"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
