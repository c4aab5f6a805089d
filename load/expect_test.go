package load

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/fcgi"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// matchesSlowly tries every length of every gap.
func matchesSlowly(p Pattern, text []byte) bool {
	if len(p) == 0 {
		return len(text) == 0
	}
	for n := p[0].Min; n <= min(p[0].Max, len(text)); n++ {
		if rest, ok := bytes.CutPrefix(text[n:], p[0].Text); ok && p[0].Gap.Holds(text[:n]) && matchesSlowly(p[1:], rest) {
			return true
		}
	}
	return false
}

func TestPatternAgreesWithTryingEveryWay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	passed := 0
	for range 50000 {
		e := Expect{Pattern: make(Pattern, 1+random.IntN(3))}
		for i := range e.Pattern {
			least := random.IntN(2)
			e.Pattern[i] = Piece{Gap(random.IntN(4)), least, least + random.IntN(7), randomText(random, "a1 <", pick(random, 0, 1, 2))}
		}
		text := randomText(random, "a11 <", 8)
		want := matchesSlowly(e.Pattern, text)
		if got := e.Check(200, text) == ""; got != want {
			t.Fatalf("%q against %+v: passed is %v", text, e.Pattern, got)
		}
		if want {
			passed++
		}
	}
	if passed < 1000 {
		t.Errorf("only %d cases passed, which tests too little", passed)
	}
}

var orderShape = &Shape{Types: TypeObject, Fields: []Field{
	{Name: []byte("code"), Shape: Shape{Types: TypeNumber, Value: Pattern{{Text: []byte("200")}}}},
	{Name: []byte("note"), Optional: true, Shape: Shape{Types: TypeString | TypeNull}},
	{Name: []byte("rows"), Shape: Shape{Types: TypeArray, MinItems: 1, MaxItems: 3, Items: &Shape{Types: TypeNumber | TypeBool}}},
}}

var orders = map[string]bool{
	`{"code":200,"rows":[1]}`:                                    true,
	` { "rows" : [ true , -2e3 ] , "note":"a\"}", "code":200}  `: true,
	`{"code":200,"note":null,"rows":[1]}`:                        true,
	`{"code":500,"rows":[1]}`:                                    false,
	`{"code":"200","rows":[1]}`:                                  false,
	`{"code":200}`:                                               false,
	`{"code":200,"rows":[]}`:                                     false,
	`{"code":200,"rows":[1,2,3,4]}`:                              false,
	`{"code":200,"rows":[1,]}`:                                   false,
	`{"code":200,"rows":[null]}`:                                 false,
	`{"code":200,"rows":[1],"error":"x"}`:                        false,
	`{"code":200,"rows":[1]}Fatal error`:                         false,
	`{"code":200,"rows":[1]`:                                     false,
	``:                                                           false,
}

func TestShapeSurvivesJSONAndJudgesBodies(t *testing.T) {
	data, err := json.Marshal(Expect{JSON: orderShape})
	var e Expect
	if err != nil || json.Unmarshal(data, &e) != nil || e.check() != nil {
		t.Fatalf("%s: %v", data, err)
	}
	for body, want := range orders {
		equal(t, body, e.Check(200, []byte(body)) == "", want)
	}
	equal(t, "cause", e.Check(500, []byte(`{"code":200,"rows":[1]}`)), CauseStatus)
}

func TestBadPatternsAndShapesAreRefused(t *testing.T) {
	endless := &Shape{Types: TypeArray}
	endless.Items = endless
	for want, e := range map[string]Expect{
		"expected pattern": {Pattern: Pattern{{Min: -1}}},
		"holds itself":     {JSON: endless},
		"sort them":        {JSON: &Shape{Fields: []Field{{Name: []byte("b")}, {Name: []byte("a")}}}},
	} {
		if err := (Config{Targets: []Target{{URL: "http://localhost/", Expect: e}}}).Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzMatch(f *testing.F) {
	for body := range orders {
		f.Add([]byte(body))
	}
	p := Pattern{{Max: 9, Text: []byte(":")}, {Gap: GapNumber, Min: 1, Max: 5, Text: []byte(",")}, {Max: 30}}
	code := regexp.MustCompile(`"(code"\s*:\s*200|rows"\s*:\s*\[)`)
	f.Fuzz(func(t *testing.T, body []byte) {
		equal(t, "pattern", (&Expect{Pattern: p}).Check(200, body) == "", matchesSlowly(p, body))
		if (&Expect{JSON: orderShape}).Check(200, body) == "" && len(code.FindAll(body, -1)) < 2 {
			t.Errorf("%q passed", body)
		}
	})
}

var encoders = map[string]func(io.Writer) io.WriteCloser{
	"gzip":    func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
	"deflate": func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
	"Deflate": func(w io.Writer) io.WriteCloser { bare, _ := flate.NewWriter(w, 1); return bare },
	"br":      func(w io.Writer) io.WriteCloser { return brotli.NewWriterLevel(w, 1) },
	"zstd":    func(w io.Writer) io.WriteCloser { z, _ := zstd.NewWriter(w); return z },
}

func encode(encoding, text string) []byte {
	var out bytes.Buffer
	w := encoders[encoding](&out)
	fmt.Fprint(w, text)
	w.Close()
	return out.Bytes()
}

func TestEncodedBodiesAreDecodedOnEveryLink(t *testing.T) {
	type canned struct {
		encoding string
		body     []byte
	}
	var replies []canned
	for encoding := range encoders {
		good := encode(encoding, `{"code":200,"rows":[1]}`)
		replies = append(replies, canned{encoding, good}, canned{encoding, good}, canned{"", []byte(`{"code":200,"rows":[2]}`)},
			canned{encoding, encode(encoding, `{"code":500,"rows":[1]}`)}, canned{encoding, good[:len(good)/2]})
	}
	var served atomic.Int64
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		reply := replies[int(served.Add(1))%len(replies)]
		w.Header().Set("Content-Encoding", reply.encoding)
		w.Write(reply.body)
	})
	h2 := httptest.NewUnstartedServer(handler)
	h2.EnableHTTP2 = true
	h2.StartTLS()
	defer h2.Close()
	listener := listen(t, "tcp", "127.0.0.1:0")
	go func() { _ = fcgi.Serve(listener, handler) }() // ends with the listener
	eachEngine(t, func(t rig) {
		for _, url := range []string{handlerURL(t, handler), h2.URL, "fcgi://" + listener.Addr().String()} {
			config := to(url, 1)
			config.HTTP2, config.Insecure = url == h2.URL, url == h2.URL
			for decode, want := range map[bool]int64{true: 30, false: 10} {
				config.Targets[0].Expect = Expect{JSON: orderShape, Decode: decode}
				r := t.run(config, Burst{Requests: 50})
				equal(t, url+" ok", r.OK, want)
				equal(t, url+" refused", r.Errors[CauseBody], 50-want)
			}
		}
	})
}

func TestDecodingIsBounded(t *testing.T) {
	bomb := encode("gzip", strings.Repeat("a", MaxFetchBody+1))
	if plain, err := Decode("gzip", bomb); err == nil || len(plain) != MaxFetchBody {
		t.Errorf("%d bytes and %v", len(plain), err)
	}
	var c checker
	c.begin(&Expect{Contains: []byte("a"), Decode: true})
	c.setCoding(codingGzip)
	c.write(bomb)
	equal(t, "finding", c.explain(200), fmt.Sprintf("the body, of %d bytes, cannot be decoded: it is longer than 16 MiB", len(bomb)))
}

func TestCheckingAllocatesNothing(t *testing.T) {
	// Not being gzip, the last passes only if it is not decoded.
	for body, e := range map[string]*Expect{
		`{"code":200,"rows":[1]}`: {JSON: orderShape},
		"id 12":                   {Pattern: Pattern{{Text: []byte("id ")}, {Gap: GapNumber, Max: 9}}},
		"known":                   {Body: []byte("ok"), CheckBody: true, Decode: true, Encoded: []byte("known")},
	} {
		var c checker
		pieces := slices.Collect(slices.Chunk([]byte(body), 3))
		allocations := testing.AllocsPerRun(100, func() {
			c.begin(e)
			c.setCoding(codingGzip)
			for _, piece := range pieces {
				c.write(piece)
			}
			if c.judge(200) != "" {
				t.Fatal(c.explain(200))
			}
		})
		equal(t, "allocations", allocations, 0)
	}
}

func TestAnExampleQuotesAServersTextWholeOrNotAtAll(t *testing.T) {
	const phrase = "correct horse battery staple"
	quotes := 0
	for gap := range keptStderr + 1 {
		dots := strings.Repeat(".", gap)
		var json, logging reply
		json.request = &request{manner: manner{endpoint: &endpoint{}, expect: &Expect{}}}
		json.body.begin(&Expect{JSON: &Shape{Types: TypeObject}})
		json.body.write([]byte(`{"error":"` + dots + phrase + `"}`))
		logging.request = &request{manner: manner{endpoint: &endpoint{place: place{fcgi: true}}, expect: &Expect{}}}
		logging.body.begin(&Expect{})
		json.status, logging.status, logging.records.header[1] = 200, 500, fcgiStderr
		_ = logging.readContent([]byte("first\n" + dots + phrase))
		for want, said := range map[string]string{"error": json.explain(), "first": logging.explain()} {
			quotes += strings.Count(said, phrase)
			if !strings.Contains(said, want) || strings.Contains(said, ".c") && !strings.Contains(said, phrase) {
				t.Fatalf("after %d bytes: %s", gap, said)
			}
		}
	}
	if quotes == 0 {
		t.Error("nothing was quoted")
	}
}
