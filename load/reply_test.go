package load

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// outcome is all that the engines learn from a response.
type outcome struct {
	complete, reusable bool
	status             int
	body               string
}

// parse feeds pieces to a reply and then closes the connection.
func parse(r *request, memo *headMemo, pieces ...[]byte) outcome {
	reply := reply{memo: memo, capture: &Response{}}
	reply.begin(r)
	for _, piece := range pieces {
		if len(piece) == 0 {
			continue
		}
		if _, err := reply.feed(piece); err != nil {
			return outcome{}
		}
	}
	if reply.stage != complete && !reply.endsAtClose() {
		return outcome{}
	}
	return outcome{true, reply.reusable(), reply.status, string(reply.capture.Body)}
}

func parseWithNetHTTP(method string, data []byte) outcome {
	reader := bufio.NewReader(bytes.NewReader(data))
	for {
		response, err := http.ReadResponse(reader, &http.Request{Method: method})
		if err != nil {
			return outcome{}
		}
		if response.StatusCode/100 == 1 && response.StatusCode != 101 {
			continue
		}
		body, err := io.ReadAll(response.Body)
		if err != nil {
			return outcome{}
		}
		return outcome{true, !response.Close, response.StatusCode, string(body)}
	}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func randomText(random *rand.Rand, alphabet string, most int) []byte {
	text := make([]byte, random.IntN(most+1))
	for i := range text {
		text[i] = alphabet[random.IntN(len(alphabet))]
	}
	return text
}

func randomResponse(random *rand.Rand, method string) []byte {
	status, version := pick(random, 200, 200, 200, 204, 301, 304, 404, 502), pick(random, "1.1", "1.1", "1.0")
	out := fmt.Appendf(nil, "%sHTTP/%s %d%s\r\n",
		pick(random, "", "", "HTTP/1.1 100 Continue\r\n\r\n", "HTTP/1.1 103 Early Hints\r\nLink: <a>\r\n\r\n"),
		version, status, pick(random, "", " ", " OK", " Two Words"))
	for range random.IntN(4) {
		out = append(out, pick(random, "Server: a:b", "Empty:", "X-Content-Length: 5", "Folded: a\r\n\tb",
			"Connection: close", "connection:Keep-Alive", "CONNECTION: a , close")+pick(random, "\r\n", "\n")...)
	}
	body := randomText(random, "ab0\r\n", 40)
	switch framing := random.IntN(3); {
	case framing == 0:
		out = fmt.Appendf(out, pick(random, "Content-Length: %d\r\n", "content-length:\t0%d \r\n"), len(body))
	case framing == 1 && version == "1.1":
		out = append(out, pick(random, "Transfer-Encoding: chunked\r\n", "transfer-encoding: CHUNKED\r\nContent-Length: 3\r\n")...)
		var framed []byte
		for chunk := range slices.Chunk(body, 1+random.IntN(20)) {
			framed = fmt.Appendf(framed, pick(random, "%x\r\n%s\r\n", "00%X\r\n%s\r\n", "%x;a=b\r\n%s\r\n"), len(chunk), chunk)
		}
		body = append(framed, pick(random, "0\r\n\r\n", "0\r\nSum: 1\r\n\r\n")...)
	}
	if method == "HEAD" || status == 204 || status == 304 {
		body = nil
	}
	return append(append(out, "\r\n"...), body...)
}

func TestParserAgreesWithNetHTTPAtEverySplit(t *testing.T) {
	random, memo := rand.New(rand.NewPCG(5, 6)), &headMemo{}
	for range 1000 {
		r := &request{manner: manner{method: pick(random, "GET", "GET", "GET", "HEAD"), endpoint: &endpoint{}, expect: &Expect{}}}
		data := randomResponse(random, r.method)
		want := parseWithNetHTTP(r.method, data)
		if got := parse(r, nil, slices.Collect(slices.Chunk(data, 1))...); got != want || !want.complete {
			t.Fatalf("%s, a byte at a time, %q:\ngot  %+v\nwant %+v", r.method, data, got, want)
		}
		for i := range len(data) + 1 {
			if got := parse(r, memo, data[:i], data[i:]); got != want {
				t.Fatalf("%s, %q then %q:\ngot  %+v\nwant %+v", r.method, data[:i], data[i:], got, want)
			}
			if got, want := parse(r, memo, data[:i]), parseWithNetHTTP(r.method, data[:i]); got != want {
				t.Fatalf("%s, cut off at %q:\ngot  %+v\nwant %+v", r.method, data[:i], got, want)
			}
		}
	}
}

// checkSplits holds for any input: how it is cut up changes nothing.
func checkSplits(t *testing.T, r *request, data []byte, size uint8) outcome {
	memo := &headMemo{}
	whole := parse(r, memo, data)
	equal(t, "read again", parse(r, memo, data), whole)
	equal(t, "read in pieces", parse(r, memo, slices.Collect(slices.Chunk(data, int(size)+1))...), whole)
	return whole
}

func FuzzHTTPResponse(f *testing.F) {
	random := rand.New(rand.NewPCG(7, 8))
	for i := range 30 {
		f.Add(randomResponse(random, "GET"), uint8(i))
	}
	f.Fuzz(func(t *testing.T, data []byte, size uint8) {
		ours := checkSplits(t, &request{manner: manner{method: "GET", endpoint: &endpoint{}, expect: &Expect{}}}, data, size)
		// net/http joins a folded line even to a header that frames the body.
		folded := bytes.Contains(data, []byte("\n ")) || bytes.Contains(data, []byte("\n\t"))
		if theirs := parseWithNetHTTP("GET", data); ours.complete && theirs.complete && !folded {
			equal(t, "status", ours.status, theirs.status)
			equal(t, "body", ours.body, theirs.body)
		}
	})
}

func TestCheckerAgreesWithCheckingTheWholeBody(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	var c checker
	passed := 0
	for range 50000 {
		body := randomText(random, "ab", 14)
		sometimes := func(most int) []byte { return randomText(random, "ab", pick(random, 0, 0, most)) }
		e := Expect{
			Body: pick(random, body, body, sometimes(3)), CheckBody: random.IntN(2) == 0,
			Prefix: sometimes(3), Suffix: sometimes(4), Contains: sometimes(6),
			MinLength: pick[int64](random, 0, 0, 5), MaxLength: pick[int64](random, 0, 0, 9),
		}
		n := int64(len(body))
		want := (!e.CheckBody || bytes.Equal(body, e.Body)) && bytes.HasPrefix(body, e.Prefix) && bytes.HasSuffix(body, e.Suffix) &&
			bytes.Contains(body, e.Contains) && n >= e.MinLength && (e.MaxLength == 0 || n <= e.MaxLength)
		c.begin(&e)
		for piece := range slices.Chunk(body, 1+random.IntN(9)) {
			c.write(piece)
		}
		if got := c.judge(200) == ""; got != want {
			t.Fatalf("%q against %+v: passed is %v", body, e, got)
		}
		if want {
			passed++
		}
	}
	if passed < 5000 {
		t.Errorf("only %d cases passed, which tests too little", passed)
	}
}

func TestHeadersUpToTheLimitAreRead(t *testing.T) {
	const frame = "HTTP/1.1 204 No Content\r\nA: %s\r\n\r\n"
	for extra, want := range map[int]bool{0: true, 1: false} {
		data := fmt.Appendf(nil, frame, strings.Repeat("b", MaxHeaderBytes-len(frame)+len("%s")+extra))
		equal(t, "complete", checkSplits(t, &request{manner: manner{endpoint: &endpoint{}, expect: &Expect{}}}, data, 200).complete, want)
	}
}
