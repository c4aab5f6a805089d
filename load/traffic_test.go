package load

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/servebench/servebench/fcgi"
)

func mixOf(address string, connections int, traffic Traffic, routes ...Target) Config {
	c := to(address, connections)
	c.Targets, c.Traffic = slices.Clone(routes), &traffic
	for i := range c.Targets {
		c.Targets[i].URL = address
	}
	return c
}

// diary is a handler that notes what it makes of each request.
type diary struct {
	sync.Mutex
	entries []string
	note    func(r *http.Request, body string) string
}

func (d *diary) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	d.Lock()
	defer d.Unlock()
	d.entries = append(d.entries, d.note(r, string(body)))
}

func (d *diary) take() (entries []string) {
	d.Lock()
	defer d.Unlock()
	entries, d.entries = d.entries, nil
	return entries
}

func uris() *diary {
	return &diary{note: func(r *http.Request, _ string) string { return r.RequestURI }}
}

func TestRoutesKeepToTheirWeights(t *testing.T) {
	routes := []Target{{Weight: 80}, {Weight: 14.9}, {Weight: 5}, {Weight: 0.1}}
	for seed := range int64(20) {
		m, counts := newMix(seed, routes, nil), make([]float64, len(routes))
		const n = 200 << deckBits
		for position := range int64(n) {
			counts[m.route(seed<<20+position)]++
		}
		for i, route := range routes {
			if off := counts[i] - n*route.Weight/100; math.Abs(off) > 8 {
				t.Errorf("seed %d: a weight of %v is off by %.0f requests", seed, route.Weight, off)
			}
		}
	}
}

func TestBurstsThatEndByTimeHoldNoMoreOfASlowRoute(t *testing.T) {
	m, random := newMix(1, []Target{{Weight: 95}, {Weight: 5}}, nil), rand.New(rand.NewPCG(1, 1))
	var counts [2]float64
	for range 200_000 {
		for position, spent := random.Int64N(1<<40), 0; spent < 10; position++ {
			route := m.route(position)
			counts[route]++
			spent += []int{1, 100}[route]
		}
	}
	if share := counts[1] / (counts[0] + counts[1]); math.Abs(share/0.05-1) > 0.015 {
		t.Errorf("the slow route is %.2f%% of the requests", 100*share)
	}
}

func TestAPositionGivesTheSameRequestsAgain(t *testing.T) {
	eachEngine(t, func(t rig) {
		d := uris()
		c := mixOf(handlerURL(t, d.ServeHTTP), 4, Traffic{Seed: 7}, Target{Path: "/a/{{int -5 1000000}}", Weight: 3},
			Target{Path: "/b?c={{pick x y z}}"}, Target{Samples: []Sample{{Path: "/{{seq}}"}, {Path: "/two words"}}})
		sent := func(g *Generator, bursts ...Burst) []string {
			for _, b := range bursts {
				t.allOK(t.burst(g, b), b.Requests)
			}
			return slices.Sorted(slices.Values(d.take()))
		}
		g := t.generator(c)
		first := sent(g, Burst{Requests: 200, Position: 50})
		equal(t, "by another generator, in two bursts", slices.Equal(first, sent(t.generator(c), Burst{Requests: 70, Position: 50}, Burst{Requests: 130})), true)
		equal(t, "further on", slices.Equal(first, sent(g, Burst{Requests: 200})), false)
		equal(t, "samples as they are", slices.Contains(first, "/{{seq}}") && slices.Contains(first, "/two%20words"), true)

		for route := range c.Targets {
			alone := sent(g, Burst{Requests: 1, Position: 99, Routes: []int{route}})
			one := c
			one.Targets, one.Traffic = c.Targets[route:], &Traffic{Seed: 7, Position: 99}
			if _, err := Fetch(t.Context(), one); err != nil || !slices.Equal(alone, d.take()) {
				t.Errorf("Fetch did not repeat %q: %v", alone, err)
			}
		}
	})
}

func TestUniqueValuesNeverRepeat(t *testing.T) {
	d := &diary{note: func(_ *http.Request, body string) string { return body }}
	address := handlerURL(t, d.ServeHTTP)
	eachEngine(t, func(t rig) {
		for part := range 2 {
			c := mixOf(address, 8, Traffic{FirstSeq: 10, Part: part, Parts: 2}, Target{Method: "POST", Body: []byte("{{seq}} {{uuid}} {{seq}} {{uuid}}")})
			t.allOK(t.run(c, Burst{Requests: 500, Position: 1}), 500)
		}
	})
	entries := d.take()
	keys := strings.Fields(strings.Join(entries, " "))
	equal(t, "different keys", len(slices.Compact(slices.Sorted(slices.Values(keys)))), 4*len(entries))
	equal(t, "a UUID of version 4", regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`).MatchString(keys[1]), true)
}

func TestValuesStayTextOnEveryProtocol(t *testing.T) {
	const nasty = "a/b?c=d&e #\"\\ é{{seq}}<x>%41+;"
	d := &diary{note: func(r *http.Request, body string) string {
		var fields struct{ In, Bare any }
		form, _ := url.ParseQuery(body)
		_ = json.Unmarshal([]byte(body), &fields)
		return fmt.Sprint(r.URL.Path, "|", r.URL.Query()["q"], "|", r.Header["X-A"], r.Header["X-B"], "|", form["f"], "|", fields.In, "|", fields.Bare)
	}}
	h2 := httptest.NewUnstartedServer(d)
	h2.EnableHTTP2 = true
	h2.StartTLS()
	defer h2.Close()
	listener := listen(t, "tcp", "127.0.0.1:0")
	go func() { _ = fcgi.Serve(listener, d) }()
	data := map[string]Table{"t": {Columns: []string{"v", "lines"}, Rows: [][]string{{nasty, "1\r\nX-B: 2"}}}}
	header := []Header{{"X-A", "{{t.lines}}"}}
	routes := []Target{
		{Method: "POST", Path: "/x/{{t.v}}?q={{ t.v }}", Header: header, Body: []byte("f={{pick t.v}}")},
		{Method: "PUT", Path: "/{{{{", Body: []byte(`{"In": "\"{{t.v}}", "Bare": {{t.lines}}}`)},
	}
	want := []string{"/x/" + nasty + "|[" + nasty + "]|[1%0D%0AX-B: 2] []|[" + nasty + "]|<nil>|<nil>", "/{{|[]|[] []|[]|\"" + nasty + "|1\r\nX-B: 2"}
	eachEngine(t, func(t rig) {
		for _, address := range []string{handlerURL(t, d.ServeHTTP), h2.URL, "fcgi://" + listener.Addr().String()} {
			c := mixOf(address, 2, Traffic{Data: data}, routes...)
			c.HTTP2, c.Insecure, c.RequestsPerConn = address == h2.URL, true, 3
			t.allOK(t.run(c, Burst{Requests: 40}), 40)
			if got := slices.Compact(slices.Sorted(slices.Values(d.take()))); !slices.Equal(got, want) {
				t.Errorf("%s saw\n%q, not\n%q", address, got, want)
			}
		}
	})
}

func FuzzAValueStaysOneJSONValue(f *testing.F) {
	for _, seed := range []string{"", "1", "01", "true", `"`, `\`, "1,2", "\x00", `1}`, "-1.5e3", "é"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		c := compiler{Traffic: &Traffic{}, captured: []string{"v"}}
		compiled, err := c.compile(`[{{v}}, "a{{v}}", {{uuid}}]`, escapeInJSON)
		var list []any
		filled := compiled.append(nil, &values{user: &User{Values: map[string]string{"v": value}}})
		decoder := json.NewDecoder(strings.NewReader(string(filled)))
		if decoder.UseNumber(); err != nil || decoder.Decode(&list) != nil || len(list) != 3 || list[1] != string([]rune("a"+value)) {
			t.Fatalf("%q gave %s", value, filled)
		}
	})
}

func FuzzAnyTemplateIsRefusedOrSentAsOneRequestLine(f *testing.F) {
	for _, seed := range []string{"{{int 1 2}}", "{{", "{{{seq}}}", "{{{{", `{{pick "a b" ''}}`, "{{}}", "{{int -4611686018427387904 4611686018427387903}}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := newPlan(mixOf("http://localhost", 1, Traffic{}, Target{Path: "/" + text}))
		if err != nil {
			return
		}
		sent := string(p.newVisitor(0).fill(p, p.requests[0], Draw{}).keeping)
		if strings.Count(sent, "\n") != 3 || strings.Count(sent, " ") != 3 {
			t.Fatalf("%q was sent as %q", text, sent)
		}
	})
}

func TestAMixIsCheckedBeforeItIsSent(t *testing.T) {
	data := map[string]Table{"users": {Columns: []string{"name"}, Rows: [][]string{{"a"}}}}
	for path, want := range map[string]string{
		"/{{token}}": "{{users.COLUMN}}", "/{{int 2 1}}": "the lower first", "/{{users.age}}": `no column "age"`,
		"/{{seq": "has no }}", "/{{pick}}": "nothing to choose", "/{{seq a}}": "count from",
	} {
		err := mixOf("http://localhost", 1, Traffic{Data: data}, Target{Name: "mine", Path: path}).Validate()
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "route mine") {
			t.Errorf("%s: %v", path, err)
		}
	}
	if err := (Config{Targets: []Target{{URL: "http://localhost", Path: "/{{token}}"}}}).Validate(); err != nil {
		t.Errorf("braces outside a mix: %v", err)
	}
}

func TestFillingInMakesNoGarbage(t *testing.T) {
	users := []User{{Cookies: []Cookie{{"a", "b", "/"}}}}
	p, _ := newPlan(mixOf("http://localhost", 1, Traffic{Users: users},
		Target{Path: "/{{int 1 9}}/{{pick a b}}", Header: []Header{{"Id", "{{uuid}}"}}, Body: []byte(`{"n":{{seq}}}`)}, Target{Samples: []Sample{{"/a", []Header{{"A", "b"}}, nil}}}))
	v := p.newVisitor(0)
	equal(t, "allocations", testing.AllocsPerRun(100, func() { v.fill(p, p.requests[0], Draw{}); v.fill(p, p.requests[1], Draw{}) }), 0)
}

func TestARouteHasItsOwnTimeoutAndNamesWhatWasRefused(t *testing.T) {
	eachEngine(t, func(t rig) {
		c := mixOf(handlerURL(t, func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/slow":
				<-r.Context().Done()
			case "/3":
				w.WriteHeader(http.StatusAccepted)
			}
		}), 2, Traffic{}, Target{Path: "/{{int 1 5}}", Expect: Expect{Status: 201, OrStatus: 200}}, Target{Path: "/slow", Timeout: 10 * time.Millisecond})
		g := t.generator(c)
		t.allFailed(t.burst(g, Burst{Requests: 2, Routes: []int{1}}), CauseTimeout, 2)
		r := t.burst(g, Burst{Requests: 100, Routes: []int{0}, User: 7, Series: true})
		c.Traffic = &Traffic{Position: r.Targets[0].Refused.Position}
		equal(t, "users from 7 on, and the series has a request too", r.Targets[0].Refused.User >= 7 && r.OK > 0 && slices.ContainsFunc(r.Series, func(s Second) bool { return s.Refused != nil }), true)
		if again, err := Fetch(t.Context(), c); err != nil || again.Status != http.StatusAccepted {
			t.Errorf("%+v, %v", again, err)
		}
	})
}

func TestPoissonArrivalsHaveExponentialGapsAndKeepTheirNumber(t *testing.T) {
	for _, b := range []Burst{{Rate: 1000, Duration: 50 * time.Second}, {Rate: 1000, Requests: 50_000}, {RateEnd: 2000, Duration: 50 * time.Second}} {
		b.Poisson, b.Seed = true, 3
		var places []float64
		for _, s := range divide(b, []int{1, 1, 1}, 0, 1) {
			half := s.unsent(25 * time.Second)
			for s.offers(0) {
				_, due := s.take()
				if places = append(places, s.pacer.count(due)); due < 25*time.Second {
					half--
				}
			}
			equal(t, "what was due halfway is well guessed", max(half, -half) < 300 && s.unsent(forever) == 0, true)
		}
		slices.Sort(places)
		equal(t, "requests", len(places), 50_000)
		equal(t, "the last is near the end", places[len(places)-1] <= 50_000 && places[len(places)-1] > 49_980, true)
		for _, gap := range []float64{0.1, 1, 3} {
			longer := 0.0
			for i := range places[1:] {
				if places[i+1]-places[i] > gap {
					longer++
				}
			}
			if got := longer / 50_000; math.Abs(got-math.Exp(-gap)) > 0.01 {
				t.Errorf("%+v: %.3f of the gaps are over %v times the mean", b, got, gap)
			}
		}
	}
	eachEngine(t, func(t rig) {
		t.allOK(t.run(to(newScript(t, answering(okReply)).url, 4), Burst{Rate: 2000, Requests: 100, Poisson: true}), 100)
	})
}
