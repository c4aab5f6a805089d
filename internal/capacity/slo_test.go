package capacity

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/load"
)

func mustSLO(t testing.TB, text string) SLO {
	t.Helper()
	slo, err := ParseSLO(text)
	if err != nil {
		t.Fatal(err)
	}
	return slo
}

func TestObjectivesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"p99<20ms,errors<0.1%":               "p99<20ms,errors<0.1%",
		" P99 < 20 ms ; Errors <= 1 % ,\r\n": "p99<20ms,errors<=1%",
		"p999<1s and p(95)≤0.5s":             "p99.9<1s,p95<=500ms,errors<0.1%",
		"median<500us && avg<1ms":            "p50<500µs,mean<1ms,errors<0.1%",
		"p100<2s,errors<=0":                  "max<2s,errors<=0%",
		"errors<.5%":                         "errors<0.5%",
	} {
		if got := mustSLO(t, text).String(); got != want {
			t.Errorf("%q reads as %q, want %q", text, got, want)
		}
	}
}

func TestMalformedObjectives(t *testing.T) {
	for text, want := range map[string]string{
		"": "no objective", ",": "no objective", "p99": "not a bound", "p99>20ms": "not a bound", "p99=20ms": "not a bound",
		"p99<20": "unit", "p99<0s": "above 0", "p99<-1ms": "above 0", "p99<2h": "at most", "p99<<2ms": "unit",
		"p101<1s": "nothing known", "p0.99<1s": "nothing known", "latency<1s": "nothing known",
		"errors<0.1": "% sign", "errors<100%": "below 100", "errors<nan%": "percentage", "errors<0%": "never hold",
		"p99<1s,p99<2s": "repeats", "errors<1%,errors<2%": "repeats", strings.Repeat("p", 1<<20): "longer than",
	} {
		_, err := ParseSLO(text)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), Example) {
			t.Errorf("%.40q: %v, want %q and the example", text, err, want)
		}
	}
}

func TestRandomObjectivesReadAsTheyWereMade(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	pick := func(from ...string) string { return from[rng.IntN(len(from))] }
	for range 2000 {
		want := SLO{errorOp: operator(pick("<", "<=")), errorPercent: float64(1+rng.IntN(9999)) / 100}
		text := fmt.Sprintf("errors%s%s%g%%", pick("", " "), want.errorOp, want.errorPercent)
		for _, i := range rng.Perm(990)[:rng.IntN(5)] {
			b := latencyBound{float64(i+10) / 10, operator(pick("<", "<=")), time.Duration(1+rng.IntN(1e6)) * time.Microsecond}
			want.latencies = append(want.latencies, b)
			text += fmt.Sprintf("%s%s%g%s%s%dus", pick(",", " ; ", " and "), pick("p", "P"), b.percentile, pick("", "\t"), b.op, b.limit.Microseconds())
		}
		if got := mustSLO(t, text); !reflect.DeepEqual(got, want) {
			t.Fatalf("%q reads as %v", text, got)
		}
	}
}

func FuzzParseSLO(f *testing.F) {
	for _, seed := range []string{"p99<20ms,errors<0.1%", "p(99.9)≤1s and max<2s", "errors<=0", "p<", "\xff<1s"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		slo, err := ParseSLO(text)
		if err != nil {
			return
		}
		if again, err := ParseSLO(slo.String()); err != nil || !reflect.DeepEqual(again, slo) {
			t.Fatalf("%q prints as %q, which reads as %q, %v", text, slo, again, err)
		}
	})
}

func TestUnsentRequestsCountAgainstEveryBound(t *testing.T) {
	r := &load.Result{Requests: 980, OK: 980, Unsent: 20, Latency: load.NewHistogram()}
	r.Latency.RecordN(time.Millisecond, 980)
	for text, want := range map[string]string{
		"p99<20ms":           "2% of the requests failed or were never sent",
		"p99<20ms,errors<5%": "20 requests could not be sent",
		"p95<20ms,errors<5%": "",
	} {
		if got := mustSLO(t, text).missed(r); got != want {
			t.Errorf("%s: %q, want %q", text, got, want)
		}
	}
}
