package race_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/servebench/servebench/internal/race/racetest"
	"github.com/servebench/servebench/internal/record"
)

func TestBodiesThatChange(t *testing.T) {
	for name, body := range map[string]func(via, boot int, n int64) string{
		"a counter":               func(_, _ int, n int64) string { return fmt.Sprintf(`{"id":%d,"ok":true}`, n) },
		"a slow clock":            func(_, _ int, n int64) string { return fmt.Sprintf("It is 10:%02d now", n/1500) },
		"a pid":                   func(via, boot int, _ int64) string { return fmt.Sprintf("pid %d here", 100*boot+via) },
		"an uptime with no name":  func(_, _ int, n int64) string { return fmt.Sprintf("x %d", n/40) },
		"a time taken under load": func(_, _ int, n int64) string { return fmt.Sprintf(`{"ms":%d}`, n%1000/999) },
		"random words": func(via, _ int, n int64) string {
			return "<p>" + []string{"red", "green", "rose"}[(n+int64(via))%3] + "</p>"
		},
	} {
		t.Run(name, func(t *testing.T) {
			app := func(via int, rate float64) racetest.App {
				return racetest.App{Rate: rate, Answer: func(boot int, n int64) (int, string) { return 200, body(via, boot, n) }}
			}
			r := newTrial(1, apps{"a/direct": app(1, 9000), "a/nginx-http": app(2, 6000)}).race(t)
			wantWarnings(t, r, "body-changes")
			for _, c := range r.Contenders {
				if c.Status != record.StatusOK || c.Failed > 0 || !strings.Contains(c.Response.Checked, "the status and the") {
					t.Errorf("%s is %s with %d failures: %s; checked %s", c.Name, c.Status, c.Failed, c.Reason, c.Response.Checked)
				}
			}
		})
	}
}

func TestViasThatAlwaysDifferInANumberDisagree(t *testing.T) {
	always := func(int, int64) bool { return true }
	r := newTrial(1, apps{"a/direct": answering(always, 200, "sum 4"), "a/nginx-http": answering(always, 200, "sum 5")}).race(t)
	if r.Contenders[0].Status != record.StatusOK || r.Contenders[1].Status != record.StatusInvalid {
		t.Errorf("%s and %s", r.Contenders[0].Status, r.Contenders[1].Status)
	}
}

func TestAViaThatOftenGivesAnEmptyAnswerIsInvalidInEitherPlace(t *testing.T) {
	app := func(every int64) racetest.App {
		return saying(func(_ int, n int64) string {
			if every > 0 && n%every == 0 {
				return `{"user":null,"cart":[]}`
			}
			return fmt.Sprintf(`{"user":"u%d","cart":[{"sku":"a","n":1}]}`, n)
		})
	}
	for every, want := range map[[2]int64]string{{0, 2}: "ok invalid", {2, 0}: "invalid ok", {2, 2}: "ok ok", {3, 2}: "ok ok"} {
		r := newTrial(1, apps{"a/direct": app(every[0]), "a/nginx-http": app(every[1])}).race(t)
		if a, b := r.Contenders[0], r.Contenders[1]; fmt.Sprint(a.Status, " ", b.Status) != want {
			t.Errorf("%v: %s and %s: %s%s", every, a.Status, b.Status, a.Reason, b.Reason)
		}
	}
}

func saying(body func(boot int, n int64) string) racetest.App {
	return racetest.App{Rate: 5000, Answer: func(boot int, n int64) (int, string) { return 200, body(boot, n) }}
}

func TestAnErrorIsNotTakenForAClock(t *testing.T) {
	for name, bodies := range map[string][2]string{
		"in digits alone":    {`{"code":200,"rows":25}`, `{"code":500,"rows":0}`},
		"a number that rose": {`{"missing":0}`, `{"missing":25}`},
		"in changing JSON":   {`{"id":#,"state":"ok","at":#}`, `{"id":#,"state":"down","at":#}`},
		"in changing text":   {"<b>#</b> 25 rows <i>#</i>", "<b>#</b> 0 rows <i>#</i>"},
	} {
		for when, broken := range map[string]func(boot int, n int64) bool{
			"under load":      func(_ int, n int64) bool { return n > 300 },
			"in a later boot": func(boot int, _ int64) bool { return boot > 1 },
		} {
			app := saying(func(boot int, n int64) string {
				body := bodies[0]
				if broken(boot, n) {
					body = bodies[1]
				}
				return strings.ReplaceAll(body, "#", fmt.Sprint(n))
			})
			if c := newTrial(1, apps{"a/direct": app}).race(t).Contenders[0]; c.Status != record.StatusInvalid {
				t.Errorf("%s, %s: %s", name, when, c.Status)
			}
		}
	}
}

func TestAnEchoRacesBehindAProxy(t *testing.T) {
	echo := func(headers string) racetest.App {
		return saying(func(boot int, _ int64) string { return fmt.Sprintf(`{"Host":"127.0.0.1:%d"%s}`, 40000+boot, headers) })
	}
	for _, c := range newTrial(1, apps{"a/direct": echo(""), "a/nginx-http": echo(`,"X-Forwarded-For":"127.0.0.1"`)}).race(t).Contenders {
		if c.Status != record.StatusOK || c.Failed > 0 {
			t.Errorf("%s is %s with %d failures: %s", c.Name, c.Status, c.Failed, c.Reason)
		}
	}
}
