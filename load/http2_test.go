package load

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

func overHTTP2(url string, inFlight, streams int) Config {
	c := to(url, inFlight)
	c.HTTP2, c.Streams, c.Insecure = true, streams, true
	return c
}

func http2Server(t testing.TB, handler http.HandlerFunc) (url string, accepted *atomic.Int64) {
	server, accepted := httptest.NewUnstartedServer(handler), new(atomic.Int64)
	server.EnableHTTP2, server.Config.HTTP2 = true, &http.HTTP2Config{MaxConcurrentStreams: 20, MaxReceiveBufferPerStream: 20_000}
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			accepted.Add(1)
		}
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL, accepted
}

func TestStreamsShareAConnectionAndAreInFlightTogether(test *testing.T) {
	t := rig{T: test}
	for _, burst := range []Burst{{Requests: 12}, {Requests: 12, Rate: 1000}} {
		var all sync.WaitGroup
		all.Add(12)
		url, accepted := http2Server(t, func(http.ResponseWriter, *http.Request) { all.Done(); all.Wait() })
		r := t.run(overHTTP2(url, 12, 4), burst)
		t.allOK(r, 12)
		equal(t, "connections", accepted.Load(), 3)
		equal(t, "connects", r.Connects, 3)
	}
}

func TestLargeMessagesCrossOnManyStreams(test *testing.T) {
	t := rig{T: test}
	url, _ := http2Server(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/early" {
			return
		}
		w.WriteHeader(http.StatusEarlyHints)
		w.Header().Set("X-Long", r.Header.Get("X-Long"))
		w.Header().Set("Trailer", "X-After")
		_, _ = io.Copy(w, r.Body)
		w.Header().Set("X-After", "1")
	})
	body := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(body)
	c := overHTTP2(url, 6, 6)
	long := Header{"X-Long", fmt.Sprintf("%x", body[:20_000])}
	c.Targets = []Target{
		{URL: url, Method: "POST", Header: []Header{long}, Body: body, Expect: Expect{Status: 200, Body: body, CheckBody: true}},
		{URL: url + "/early", Method: "POST", Body: body},
		{URL: url, Method: "HEAD"},
	}
	t.allOK(t.run(c, Burst{Requests: 30}), 30)
	if r, err := Fetch(t.Context(), c); err != nil || sha256.Sum256(r.Body) != sha256.Sum256(body) || !strings.Contains(fmt.Sprint(r.Header), fmt.Sprint(long)) {
		t.Errorf("the fetch: %v", err)
	}
}

func TestOneStreamsTroubleIsNotTheOthers(test *testing.T) {
	t := rig{T: test}
	url, _ := http2Server(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/hang":
			<-r.Context().Done()
		case "/abort":
			panic(http.ErrAbortHandler)
		case "/short":
			w.Header().Set("Content-Length", "10")
			fmt.Fprint(w, "hello")
		}
	})
	c := overHTTP2(url, 8, 8)
	c.Targets = []Target{{URL: url}, {URL: url + "/hang", Timeout: 100 * time.Millisecond}, {URL: url + "/abort"}, {URL: url + "/short"}}
	r := t.run(c, Burst{Requests: 40})
	equal(t, "counts", fmt.Sprint(r.OK, r.Targets[1].Errors, r.Targets[2].Errors, r.Targets[3].Errors), "10 map[timeout:10] map[reset:10] map[reset:10]")
}

func TestMoreStreamsThanTheServerAllowsFail(test *testing.T) {
	t := rig{T: test}
	url, _ := http2Server(t, func(http.ResponseWriter, *http.Request) {})
	r := t.run(overHTTP2(url, 21, 21), Burst{Requests: 21})
	if t.allFailed(r, CauseProtocol, 21); !strings.Contains(r.FirstError[CauseProtocol], "allows 20 streams") {
		t.Error(r.FirstError)
	}
	t.allOK(t.run(overHTTP2(url, 20, 20), Burst{Requests: 200}), 200)
}

func TestStreamsKeepToTheRequestsOfAConnection(test *testing.T) {
	t := rig{T: test}
	url, accepted := http2Server(t, func(http.ResponseWriter, *http.Request) {})
	c := overHTTP2(url, 4, 4)
	c.RequestsPerConn = 3
	t.allOK(t.run(c, Burst{Requests: 30}), 30)
	equal(t, "connections", accepted.Load(), 10)
}

func TestCancellingCutsStreamsOffUncounted(test *testing.T) {
	t := rig{T: test}
	for _, rate := range []float64{0, 1000} {
		ctx, cancel := context.WithCancel(t.Context())
		url, _ := http2Server(t, func(_ http.ResponseWriter, r *http.Request) {
			if ctx.Err() == nil {
				defer func() { <-r.Context().Done() }()
			}
			cancel()
		})
		g := t.generator(overHTTP2(url, 1, 5))
		if r, err := g.Run(ctx, Burst{Duration: time.Hour, Rate: rate}); !errors.Is(err, context.Canceled) || r.Requests > 0 {
			t.Errorf("%v, %+v", err, r)
		}
		t.allOK(t.burst(g, Burst{Requests: 5}), 5)
	}
}

// framing is a server that calls answer for each request, and closes when that returns false.
func framing(t testing.TB, answer func(p *peer, f *http2.Framer, stream uint32) bool) *script {
	return newScript(t, func(p *peer) {
		f := http2.NewFramer(p, p.reader)
		_, err := p.reader.Discard(len(http2.ClientPreface))
		for err = errors.Join(err, f.WriteSettings()); err == nil; {
			var frame http2.Frame
			if frame, err = f.ReadFrame(); err == nil && frame.Header().Type == http2.FrameHeaders && !answer(p, f, frame.Header().StreamID) {
				return
			}
		}
	})
}

func headerBlock(pairs ...string) []byte {
	var block bytes.Buffer
	for i, e := 0, hpack.NewEncoder(&block); i < len(pairs); i += 2 {
		_ = e.WriteField(hpack.HeaderField{Name: pairs[i], Value: pairs[i+1], Sensitive: true})
	}
	return block.Bytes()
}

func TestEachWayThatAStreamEndsIsCounted(test *testing.T) {
	head := func(f *http2.Framer, stream uint32, ends bool, pairs ...string) error {
		return f.WriteHeaders(http2.HeadersFrameParam{StreamID: stream, BlockFragment: headerBlock(pairs...), EndHeaders: true, EndStream: ends,
			PadLength: 3, Priority: http2.PriorityParam{Weight: 1}})
	}
	for name, c := range map[string]struct {
		answer func(f *http2.Framer, id uint32) error
		want   Cause
	}{
		"padded": {func(f *http2.Framer, id uint32) error {
			return errors.Join(f.WritePing(false, [8]byte{}), head(f, id, false, ":status", "200", "content-length", "2"), f.WriteDataPadded(id, true, []byte("ok"), make([]byte, 9)))
		}, ""},
		"too long": {func(f *http2.Framer, id uint32) error {
			return errors.Join(head(f, id, false, ":status", "200", "content-length", "1"), f.WriteData(id, true, []byte("ok")))
		}, CauseProtocol},
		"closed midway": {func(f *http2.Framer, id uint32) error {
			return errors.Join(head(f, id, false, ":status", "200"), f.WriteData(id, false, []byte("ok")), io.EOF)
		}, CauseReset},
		"no status":       {func(f *http2.Framer, id uint32) error { return head(f, id, true, "a", "b") }, CauseProtocol},
		"only interim":    {func(f *http2.Framer, id uint32) error { return head(f, id, true, ":status", "103") }, CauseProtocol},
		"a body alone":    {func(f *http2.Framer, id uint32) error { return f.WriteData(id, true, []byte("ok")) }, CauseProtocol},
		"always refused":  {func(f *http2.Framer, id uint32) error { return f.WriteRSTStream(id, http2.ErrCodeRefusedStream) }, CauseReset},
		"always retiring": {func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) }, CauseReset},
		"calm":            {func(f *http2.Framer, id uint32) error { return f.WriteGoAway(id, http2.ErrCodeEnhanceYourCalm, nil) }, CauseReset},
	} {
		test.Run(name, func(test *testing.T) {
			t := rig{T: test}
			server := framing(t, func(_ *peer, f *http2.Framer, id uint32) bool { return c.answer(f, id) == nil })
			config := overHTTP2(server.url, 1, 1)
			config.Targets[0].Expect = Expect{Body: []byte("ok"), CheckBody: true}
			if r := t.run(config, Burst{Requests: 3}); c.want == "" {
				t.allOK(r, 3)
			} else {
				t.allFailed(r, c.want, 3)
			}
		})
	}
}

func TestANewConnectionThatIsTurnedAwayOnceLosesNoRequest(test *testing.T) {
	t := rig{T: test}
	var reloaded atomic.Bool
	server := framing(t, func(_ *peer, f *http2.Framer, id uint32) bool {
		if !reloaded.Swap(true) {
			return f.WriteGoAway(0, http2.ErrCodeNo, nil) == nil
		}
		return f.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: headerBlock(":status", "200"), EndHeaders: true, EndStream: true}) == nil
	})
	t.allOK(t.run(overHTTP2(server.url, 1, 1), Burst{Requests: 3}), 3)
}

func TestRepeatedHeadersKeepTheTableRight(test *testing.T) {
	t, random := rig{T: test}, rand.New(rand.NewPCG(3, 4))
	// These add "status: 2NN" to the table, and refer to its newest entries.
	adding := func(status int) []byte { return append([]byte{0x48, 3}, fmt.Sprint(status)...) }
	var blocks [][]byte
	var table []int
	want := map[int]int64{}
	for len(blocks) < 3000 {
		status, back := 200+random.IntN(4), random.IntN(max(1, min(len(table), 60)))
		refers := len(table) > 0 && random.IntN(2) == 0
		for range []int{1, 2, 3, 200}[random.IntN(4)] {
			if refers {
				status, blocks = table[len(table)-1-back], append(blocks, []byte{0x80 | byte(62+back)})
			} else {
				table, blocks = append(table, status), append(blocks, adding(status))
			}
			want[status]++
		}
	}
	server := framing(t, func(_ *peer, f *http2.Framer, id uint32) bool {
		return f.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: blocks[id/2], EndHeaders: true, EndStream: true}) == nil
	})
	equal(t, "statuses", fmt.Sprint(t.run(overHTTP2(server.url, 3, 3), Burst{Requests: int64(len(blocks))}).Status), fmt.Sprint(want))
}

// FuzzHTTP2Frames feeds the same bytes whole and in pieces, which must end alike.
func FuzzHTTP2Frames(f *testing.F) {
	whole := appendHeaders(appendFrame(nil, frameSettings, 0, 0, nil), 1, headerBlock(":status", "200", "location", "/a"), false)
	whole = appendFrame(whole, frameData, flagEndStream, 1, []byte("ok"))
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		changed := bytes.Clone(whole)
		changed[random.IntN(len(changed))] = byte(random.IntN(16))
		f.Add(changed, uint8(random.IntN(20)))
	}
	p, err := newPlan(overHTTP2("http://a", 1, 1))
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, data []byte, piece uint8) {
		outcome := func(piece int) string {
			m, c := newMultiplexed(&stream{plan: p, endpoint: p.endpoints[0], buffer: make([]byte, streamBufferSize)}), &caller{ctx: t.Context()}
			defer m.timer.Stop()
			c.deadline = time.Now().Add(time.Hour)
			c.reply.begin(p.requests[0])
			m.start(c)
			var err error
			for rest := data; len(rest) > 0 && err == nil; {
				n := copy(m.buffer[m.held:], rest[:min(piece, len(rest))])
				rest = rest[n:]
				err = m.takeFrames(n)
			}
			return fmt.Sprint(err, len(m.arrived), c.err, c.reply.head, c.received)
		}
		equal(t, "in pieces", outcome(1+int(piece)), outcome(1+len(data)))
	})
}
