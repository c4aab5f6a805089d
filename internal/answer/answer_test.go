package answer_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/answer"
	"github.com/servebench/servebench/load"
)

// app gives the body of its nth response.
type app func(n int) string

func always(body string) app { return func(int) string { return body } }

func response(body string, header ...load.Header) *load.Response {
	return &load.Response{Status: 200, Header: header, Body: []byte(body), BodyLength: int64(len(body))}
}

func responses(bodies ...string) (all []*load.Response) {
	for _, body := range bodies {
		all = append(all, response(body))
	}
	return all
}

func learn(a app, count int) *answer.Reference {
	var first []*load.Response
	for n := range count {
		first = append(first, response(a(n)))
	}
	return answer.New(first, false)
}

// checkOf returns the generator's check, as a remote agent would receive it.
func checkOf(t testing.TB, r *answer.Reference) func(body string) bool {
	var sent, e load.Expect
	r.Apply(&sent)
	data, err := json.Marshal(sent)
	if err != nil || json.Unmarshal(data, &e) != nil {
		t.Fatal(err)
	}
	if err := (load.Config{Targets: []load.Target{{URL: "http://localhost/", Expect: e}}}).Validate(); err != nil {
		t.Fatal(err)
	}
	return func(body string) bool { return e.Check(200, []byte(body)) == "" }
}

type dice struct{ *rand.Rand }

func (d dice) of(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d dice) token() string {
	raw := make([]byte, 32)
	for i := range raw {
		raw[i] = byte(d.Uint32())
	}
	return base64.StdEncoding.EncodeToString(raw)
}

func (d dice) uuid() string {
	return fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", d.Uint32(), d.IntN(1<<16), d.IntN(1<<16), d.IntN(1<<16), d.Int64N(1<<48))
}

func (d dice) several(least, most int, glue string, one func() string) string {
	parts := make([]string, least+d.IntN(most-least+1))
	for i := range parts {
		parts[i] = one()
	}
	return strings.Join(parts, glue)
}

func (d dice) sentence() string {
	return d.several(1, 9, " ", func() string {
		return d.of("a", "red", "fox,", "ran", "to", "the", "café", "at", "5", "&amp;", "hid.")
	})
}

// moment passes midnight on New Year's Eve, long after the first responses.
func moment(n int) time.Time {
	return time.Date(2030, 12, 31, 23, 50, 0, 0, time.UTC).Add(time.Duration(n) * 730 * time.Millisecond)
}

func TestHonestBodiesPassAndErrorsInThemDoNot(t *testing.T) {
	// Seed 9 has rows that align better than the sentence after them, and 14 one far shorter than those learned.
	for _, seed := range []uint64{0, 1, 2, 9, 14} {
		source := rand.NewPCG(seed, 1)
		d := dice{rand.New(source)}
		for name, tc := range map[string]struct {
			app         app
			good, error string // what an error replaces, and with what
		}{
			"csrf": {func(int) string {
				return `<input value="` + d.token() + `"><p>3 orders</p><i>` + d.uuid() + `</i>`
			}, "3 orders", "0 orders"},
			"clocks": {func(n int) string {
				at := moment(n)
				return fmt.Sprintf("%s | %s | all is well | %s | %d", at.Format(time.RFC3339Nano), at.Format(http.TimeFormat), at.Format(time.ANSIC), at.Unix())
			}, "is well", "is lost"},
			"elapsed": {func(n int) string {
				return fmt.Sprintf(`{"id":%d,"code":200,"took":"%v","load":%g}`, n*n, time.Duration(d.IntN(1+n*n*9)+1000), d.Float64()/float64(1+n*n))
			}, ":200,\"took", ":500,\"took"},
			"count in text": {func(n int) string { return fmt.Sprintf("<b>count=%d</b>", n) }, "=", "=error"},
			"random rows": {func(int) string {
				return `{"ok":true,"rows":[` + d.several(20, 20, ",", func() string {
					return fmt.Sprintf(`{"id":%d,"name":%q,"boss":%s}`, d.IntN(9999), d.sentence(), map[bool]string{true: "null", false: "7"}[d.IntN(300) == 0])
				}) + `]}`
			}, `"name"`, `"error"`},
			"varying length": {func(int) string {
				return `{"ok":true,"rows":[` + d.several(0, 5, ",", func() string { return `{"id":"` + d.uuid() + `"` + d.of("", `,"x":1`) + `}` }) + `]}`
			}, "true", "false"},
			"key order": {func(int) string { return d.of(`{"a":1,"b":null}`, `{"b":null, "a":1}`) }, "1", "2"},
			"ids as keys": {func(int) string {
				return `{"by":{` + d.several(1, 3, ",", func() string { return `"` + d.uuid() + `":{"up":true}` }) + `}}`
			}, "true", "null"},
			"html rows": {func(int) string {
				return "<h1>Shop</h1><table>" + d.several(1, 12, "\n", func() string {
					return fmt.Sprintf("<tr><td>%d</td><td>%s</td></tr>", d.IntN(99), d.sentence())
				}) + "</table><p>Stock is fine</p><q>" + d.sentence() + "</q>"
			}, "Stock is fine", "Stock is unknown"},
		} {
			// The cases come in any order, so each starts from the seed.
			source.Seed(seed, 1)
			passes := checkOf(t, learn(tc.app, 256))
			for n := 256; n < 1500; n++ {
				body := tc.app(n)
				if broken := strings.Replace(body, tc.good, tc.error, 1); !passes(body) || passes(broken) {
					t.Errorf("%s, seed %d: %q passes: %t; with the error: %t", name, seed, body, passes(body), passes(broken))
					break
				}
			}
		}
	}
}

func TestAFixedSentenceAmongRowsThatVaryIsLearned(t *testing.T) {
	// Two pages of the most rows are too far apart to be aligned edit by edit.
	for mostRows, seeds := range map[int]uint64{3: 100, 12: 100, 150: 3} {
		for seed := range seeds {
			d := dice{rand.New(rand.NewPCG(seed, 1))}
			rows := func() string {
				return d.several(1, mostRows, "\n", func() string { return fmt.Sprintf("<li>%d: %s</li>", d.IntN(99), d.sentence()) })
			}
			page := func(int) string { return "<ul>" + rows() + "</ul><p>Stock is fine</p><ul>" + rows() + "</ul>" }
			passes := checkOf(t, learn(page, 32))
			good := page(0)
			if broken := strings.Replace(good, "is fine", "is unknown", 1); !passes(good) || passes(broken) {
				t.Errorf("%d rows, seed %d: the page passes: %t; with the error: %t", mostRows, seed, passes(good), passes(broken))
			}
		}
	}
}

func TestWhatVariesInSomeRowsMayVaryInAny(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(1, 1))}
	page := func(int) string {
		var b strings.Builder
		for row := range 1000 {
			fmt.Fprintf(&b, "<li>item%d%s</li>", row, map[bool]string{true: ` <b class="x">sale</b>`}[d.IntN(10) == 0])
		}
		return b.String()
	}
	passes := checkOf(t, learn(page, 64))
	for n := range 20 {
		if !passes(page(n)) {
			t.Fatalf("page %d is refused", n)
		}
	}
}

func TestRowsThatComeAndGoAreSeldomRefused(t *testing.T) {
	refused := 0
	for seed := range uint64(10) {
		d := dice{rand.New(rand.NewPCG(seed, 1))}
		list := func(int) string {
			var b strings.Builder
			for row := range 10 {
				if d.IntN(20) > 0 {
					fmt.Fprintf(&b, "<li>item%d</li>", row)
				}
			}
			return b.String()
		}
		passes := checkOf(t, learn(list, 64))
		for n := range 500 {
			if !passes(list(n)) {
				refused++
			}
		}
	}
	if refused > 25 {
		t.Errorf("%d of 5,000 honest lists are refused", refused)
	}
}

func TestOneWordIsNoLongSentence(t *testing.T) {
	d := dice{rand.New(rand.NewPCG(1, 1))}
	text := func(int) string {
		return d.several(12, 20, " ", func() string { return d.of("the", "quick", "brown", "fox") })
	}
	if passes := checkOf(t, learn(text, 32)); !passes(text(0)) || passes("null") {
		t.Errorf("a sentence passes: %t; null: %t", passes(text(0)), passes("null"))
	}
}

func TestErrorsAmongTheFirstResponsesAreNotLearned(t *testing.T) {
	for name, tc := range map[string]struct {
		good, bad string
		wrong     func(n int) bool
	}{
		"now and then":  {`{"id":%d,"code":200}`, `{"id":%d,"code":500}`, func(n int) bool { return n%8 == 0 }},
		"for good":      {`{"id":%d,"code":200}`, `{"id":%d,"code":500}`, func(n int) bool { return n > 9 }},
		"other fields":  {`{"id":%d,"a":1,"b":2}`, `{"retry":%d}`, func(n int) bool { return n%8 == 1 }},
		"another text":  {`<p>You are guest %d</p>`, `Come back in %d`, func(n int) bool { return n%8 == 1 }},
		"in a constant": {`{"rows":25}%.0s`, `{"rows":0}%.0s`, func(n int) bool { return n > 19 }},
	} {
		body := func(format string, n int) string {
			return strings.NewReplacer("%d", fmt.Sprint(n), "%.0s", "").Replace(format)
		}
		passes := checkOf(t, learn(func(n int) string { return body(map[bool]string{true: tc.bad, false: tc.good}[tc.wrong(n)], n) }, 32))
		if !passes(body(tc.good, 99)) || passes(body(tc.bad, 99)) {
			t.Errorf("%s: the good body passes: %t; the bad one: %t", name, passes(body(tc.good, 99)), passes(body(tc.bad, 99)))
		}
	}
}

func TestAConstantChangesOnlyOnEvidence(t *testing.T) {
	for _, tc := range []struct {
		was, now  string
		restarted bool
		want      answer.Finding
	}{
		{`{"code":200,"rows":25}`, `{"code":500,"rows":0}`, false, answer.Refused},
		{`{"code":0}`, `{"code":1}`, false, answer.Refused},
		{`{"code":20000}`, `{"code":50000}`, true, answer.Refused},
		{`{"total":2500}`, `{"total":1200}`, true, answer.Refused},
		{`{"error_count":0}`, `{"error_count":1}`, false, answer.Refused},
		{`{"at":1900000000,"rows":25}`, `{"at":1900000001,"rows":0}`, false, answer.Refused},
		{`{"at":1900000000}`, `{"at":0}`, false, answer.Refused},
		{`{"at":"2030-12-31T23:59:59Z"}`, `{"at":"0001-01-01T00:00:00Z"}`, false, answer.Refused},
		{`{"user":{"id":1}}`, `{"user":null}`, false, answer.Refused},
		{`from 4312`, `from 4390`, true, answer.Widened},
		{`from 4312`, `from 4290`, false, answer.Refused},
		{`{"boot":"9f3a77c1"}`, `{"boot":"0b1de4aa"}`, true, answer.Widened},
		{`{"at":1900000000}`, `{"at":1900000001}`, false, answer.Widened},
		{`{"at":"2030-12-31"}`, `{"at":"2031-01-01"}`, false, answer.Widened},
		{`It is Tue, 31 Dec 2030 23:59:59 GMT.`, `It is Wed, 01 Jan 2031 00:00:00 GMT.`, false, answer.Widened},
		{`Tuesday, December 31, 2030`, `Wednesday, January 1, 2031`, false, answer.Widened},
		{`{"workerPid":12}`, `{"workerPid":9}`, false, answer.Widened},
		{`on 127.0.0.1:81`, `on 127.0.0.1:80`, false, answer.Widened},
		{`{"hits":7}`, `{"hits":8}`, false, answer.Widened},
		{`{"a":1,"b":2}`, `{"b":2,"a":1}`, true, answer.Widened},
		{`{"x":7}`, `{"x":8}`, false, answer.Rising},
	} {
		r := learn(always(tc.was), 32)
		got := r.Review(responses(tc.now), tc.restarted)
		if passes := checkOf(t, r); got != tc.want || passes(tc.now) != (got == answer.Widened) || !passes(tc.was) {
			t.Errorf("%s to %s: finding %d, want %d; passes: %t", tc.was, tc.now, got, tc.want, passes(tc.now))
		}
	}
}

func TestANumberThatRisesTwiceIsACounter(t *testing.T) {
	r := learn(always("x 7 y 1"), 32)
	for i, want := range []answer.Finding{answer.Rising, answer.Refused, answer.Widened, answer.Fits, answer.Refused} {
		body := []string{"x 8 y 1", "x 8 y 1", "x 9 y 1", "x 1000 y 1", "x 9 y 0"}[i]
		if got := r.Review(responses(body), false); got != want {
			t.Errorf("step %d: finding %d, want %d", i, got, want)
		}
	}
}

func TestLoosenFreesIncidentalNumbersOnce(t *testing.T) {
	r := learn(always(`{"rows":25,"elapsed_ms":0}`), 32)
	if !r.Loosen() || r.Loosen() || learn(always(`{"rows":25}`), 32).Loosen() {
		t.Error("only the first call, on a body with such a number, should loosen")
	}
	if passes := checkOf(t, r); !passes(`{"rows":25,"elapsed_ms":1.5}`) || passes(`{"rows":0,"elapsed_ms":0}`) {
		t.Error("the time should be free, and the rows fixed")
	}
}

func TestASlowAppGoesOnShowingWhatVaries(t *testing.T) {
	r := answer.New(responses(`{"id":1,"vip":false}`, `{"id":2,"vip":false}`, `{"id":3,"vip":false}`), false)
	if r.Review(responses(`{"error":"x"}`), false) != answer.Refused || r.Review(responses(`{"id":4,"vip":true}`), false) != answer.Widened {
		t.Error("another value should be learned, and an error refused")
	}
}

func TestLargeBodies(t *testing.T) {
	filler := strings.Repeat("lorem ipsum ", 200_000)
	page := func(n int) string { return fmt.Sprintf("<h1>Report</h1>%d %s", n, filler) }
	if passes := checkOf(t, learn(page, 3)); !passes(page(1000)) || passes(page(1)[:1000]) || passes("<h1>Oops</h1>"+filler) {
		t.Error("the start and the length should be checked")
	}
	cut := func(length int64) *load.Response {
		return &load.Response{Status: 200, Body: []byte(filler), BodyLength: length, Truncated: true}
	}
	if r := answer.New([]*load.Response{cut(1 << 30)}, false); r.Mismatch(cut(1<<30)) != "" || r.Mismatch(cut(1<<29)) == "" {
		t.Error("a cut body should be held to its length")
	}
}

func TestCompare(t *testing.T) {
	counted := func(format string) app { return func(n int) string { return fmt.Sprintf(format, n) } }
	inTurn := func(bodies ...string) app { return func(n int) string { return bodies[n%len(bodies)] } }
	const rows, page = `{"code":200,"rows":[1,2]}`, "<html><h1>Shop</h1><ul><li>apples and pears</li><li>red wine</li></ul></html>"
	for _, tc := range []struct {
		old, now app
		kind     answer.Kind
		text     string
	}{
		{always("hello"), always("hello"), answer.Same, ""},
		{counted(`{"id":%d,"a":1}`), always(`{"a":1, "id":77}`), answer.Same, ""},
		{always("pid 12 at 10:59"), always("pid 13 at 11:00"), answer.Same, ""},
		{counted("<p>guest %d</p>"), counted("<p>guest 9%d</p>"), answer.Same, ""},
		{counted(`{"id":%d}`), counted(`{"id":%d,"b":2}`), answer.Edited, ".b is new"},
		{always(`{"a":{"b":1}}`), always(`{"a":{"b":2}}`), answer.Edited, `.a.b has "2", not "1"`},
		{always(`[1,2,3]`), always(`[1,2]`), answer.Edited, "2 items, not 3"},
		{counted("Welcome to the shop, guest %d"), counted("Welcome to our shop, guest %d"), answer.Edited, "to our shop"},
		{always(`{"a":1,"b":2}`), always(`{"a":1,"c":2}`), answer.OtherKind, ".b is missing"},
		{counted(`[{"id":%d}]`), counted(`[{"id":"%d"}]`), answer.OtherKind, "[0].id is a string, not a number"},
		{always(`{"name":"long enough","r":[{"a":1}]}`), always(`{"name":"long enough","r":[]}`), answer.OtherKind, ".r is empty"},
		{always(`{"a":1}`), always("Fatal error"), answer.OtherKind, "not JSON"},
		{always("Welcome to the shop"), always("The database is gone"), answer.OtherKind, "database"},
		{always(strings.Repeat("row ", 50)), always(strings.Repeat("row ", 24)), answer.OtherKind, "96 bytes"},
		{always(rows), inTurn(rows, `{"message":"try later"}`), answer.OtherKind, "in some responses, the field .code is missing"},
		{always(rows), inTurn(rows, `{"code":200,"rows":null}`), answer.OtherKind, ".rows is null"},
		{always(rows), inTurn(rows, `{"code":500,"rows":[0,0]}`), answer.OtherKind, "500"},
		{always(page), inTurn(page, "<html>Come back later</html>"), answer.OtherKind, "Come back"},
		{inTurn(rows, `{"code":200}`), inTurn(`{"code":200}`, rows), answer.Same, ""},
		{always(rows), inTurn(`{"code":200,"rows":[1,2],"a":1}`, `{"code":200,"rows":[1,2],"a":2}`), answer.Edited, ".a is new"},
	} {
		if got := answer.Compare(learn(tc.old, 32), learn(tc.now, 32)); got.Kind != tc.kind || !strings.Contains(got.Text, tc.text) {
			t.Errorf("%s to %s: %+v, want %s with %q", tc.old(1), tc.now(1), got, tc.kind, tc.text)
		}
	}
}

func TestCompareHeads(t *testing.T) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	fmt.Fprint(w, "hello")
	w.Close()
	html, moved := load.Header{Name: "content-type", Value: "text/html"}, response("hello")
	moved.Status = 302
	old := answer.New([]*load.Response{response("hello", html)}, false)
	for now, want := range map[*load.Response]answer.Difference{
		response("hello", load.Header{Name: "Content-Type", Value: "Text/HTML; charset=utf-8"}): {answer.Same, ""},
		response(packed.String(), html, load.Header{Name: "Content-Encoding", Value: "gzip"}):   {answer.Same, ""},
		response("hello"): {answer.OtherKind, "content type none, not text/html"},
		moved:             {answer.OtherKind, "status 302, not 200"},
	} {
		if got := answer.Compare(old, answer.New([]*load.Response{now}, false)); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func TestAnEchoAgreesAcrossProxies(t *testing.T) {
	for direct, proxied := range map[string]string{
		`{"got":"yes","headers":{"Host":"127.0.0.1:4001","Accept":"*/*"}}`:          `{"got":"yes","headers":{"Accept":"*/*","Host":"localhost","X-Forwarded-For":"127.0.0.1","Via":"1.1 Caddy","Accept-Encoding":"gzip"}}`,
		"yes\nGET / HTTP/1.1\r\nHost: 127.0.0.1:4001\r\nAccept: */*\r\n":            "yes\nGET / HTTP/1.0\r\nConnection: close\r\nAccept: */*\r\nHost: app\r\nX-Forwarded-Proto: http\r\n",
		`["yes",[["host","a:1"]]]`:                                                  `["yes",[["host","b"],["x-forwarded-for","unix:"],["connection","close"]]]`,
		`{"got":"yes","forwarded_for":null}`:                                        `{"got":"yes","forwarded_for":"127.0.0.1"}`,
		`{"got":"yes","raw":"Host: a\r\n"}`:                                         `{"got":"yes","raw":"Host: a\r\nX-Real-IP: ::1\r\nVia: 1.1 Caddy\r\n"}`,
		"yes\nHTTP_HOST=a\nPID=12\n":                                                "yes\nHTTP_HOST=b\nHTTP_X_FORWARDED_PROTO=https\nPID=14\n",
		"yes map[Host:[a]]":                                                         "yes map[Host:[a] X-Forwarded-Host:[b:80] X-Forwarded-Proto:[http]]",
		"<h1>yes</h1><tr><td>Host</td><td>a</td></tr><tr><td>A</td><td>b</td></tr>": "<h1>yes</h1><tr><td>A</td><td>b</td></tr><tr><td>Host</td><td>c</td></tr><tr><td>Via</td><td>1.1 Caddy</td></tr>",
	} {
		usual := learn(always(direct), 2)
		if text := answer.Disagreement(usual, learn(always(proxied), 2), false); text != "" {
			t.Errorf("%q: %s", proxied, text)
		}
		if answer.Disagreement(usual, learn(always(strings.Replace(proxied, "yes", "no", 1)), 2), true) == "" {
			t.Errorf("%q agrees whatever else it says", proxied)
		}
	}
}

// Whatever the bodies, the one that a reference calls usual passes its check, as does any that it has widened for.
func FuzzLearn(f *testing.F) {
	f.Add(`{"a":[1,"x"]}`, `{"a":[2,null,{}]}`, `{"a":[],"pid":1}`)
	f.Add("at 10:59 a b", "at 11:00 c", "at Jan 2, 2031 a=1")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		r := answer.New(responses(a, b, a, b), false)
		widened := r.Review(responses(c), true) == answer.Widened
		if passes := checkOf(t, r); !passes(string(r.First().Body)) || widened && !passes(c) {
			t.Errorf("a body that was learned does not pass: %s", r.Mismatch(r.First()))
		}
		if d := answer.Compare(r, r); d.Kind != answer.Same {
			t.Errorf("differs from itself: %+v", d)
		}
	})
}
