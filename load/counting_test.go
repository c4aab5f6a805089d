package load

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

// deadURL is a port that refuses, and that nothing else can take meanwhile.
func deadURL(t testing.TB) string {
	conn, err := net.Dial("tcp", listen(t, "tcp", "127.0.0.1:0").Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return "http://" + conn.LocalAddr().String()
}

func silent(p *peer) {
	for p.next() {
	}
}

func TestNothingListens(t *testing.T) {
	eachEngine(t, func(t rig) {
		for _, url := range []string{deadURL(t), "fcgi+unix://" + socketPath(t)} {
			g := t.generator(to(url, 2))
			if failure, ok := errors.AsType[*Error](g.Connect(t.Context())); !ok || failure.Cause != CauseRefused {
				t.Errorf("Connect: %v", failure)
			}
			t.allFailed(t.burst(g, Burst{Requests: 5}), CauseRefused, 5)
			r := t.burst(g, Burst{Duration: 5 * refusalPause})
			equal(t, "rate", r.RPS(), 0)
			equal(t, "starved", r.Starved, 0)
			if r.Failed == 0 || r.Failed > 12 {
				t.Errorf("%d attempts: it should neither stop nor spin", r.Failed)
			}
		}
	})
}

func TestServerNeverAnswers(t *testing.T) {
	eachEngine(t, func(t rig) {
		config := to(newScript(t, silent).url, 3)
		config.Timeout = 100 * time.Millisecond
		r := t.run(config, Burst{Duration: 50 * time.Millisecond})
		t.allFailed(r, CauseTimeout, 3)
		if r.Latency.Min() < config.Timeout {
			t.Errorf("a timeout after %v", r.Latency.Min())
		}
	})
}

func TestTimeoutsShowInTheTail(t *testing.T) {
	eachEngine(t, func(t rig) {
		server := newScript(t, func(p *peer) {
			for p.next() && (p.serial%100 == 50 || p.say(okReply)) {
			}
		})
		config := to(server.url, 4)
		config.Timeout = time.Second
		r := t.run(config, Burst{Requests: 200})
		equal(t, "timeouts", r.Errors[CauseTimeout], 2)
		equal(t, "requests at the server", server.requests.Load(), 200)
		if tail := r.Latency.Quantile(0.995); tail < config.Timeout*99/100 {
			t.Errorf("p99.5 is %v", tail)
		}
	})
}

func TestStarvedConnections(t *testing.T) {
	eachEngine(t, func(t rig) {
		server := newScript(t, func(p *peer) {
			if p.number <= 2 {
				answering(okReply)(p)
			}
			silent(p)
		})
		config := to(server.url, 5)
		config.Timeout = time.Second
		equal(t, "starved", t.run(config, Burst{Rate: 1000, Requests: 10}).Starved, 3)
	})
}

func TestCountsEqualTheServers(t *testing.T) {
	eachEngine(t, func(t rig) {
		server := newScript(t, answering(okReply))
		config := to(server.url, 10)
		config.Threads = 3
		g := t.generator(config)
		if err := g.Connect(t.Context()); err != nil {
			t.Fatal(err)
		}
		for _, n := range []int64{1001, 1, 7} {
			r := t.burst(g, Burst{Requests: n})
			t.allOK(r, n)
			equal(t, "requests at the server", server.requests.Swap(0), n)
			equal(t, "connects", r.Connects, 0)
			equal(t, "steady", r.Steady, Span{n, r.Duration})
		}
		for _, b := range []Burst{{Duration: 30 * time.Millisecond}, {Duration: 30 * time.Millisecond, Rate: 1e6}} {
			t.allOK(t.burst(g, b), server.requests.Swap(0))
		}
		eventually(t, "all are accepted", func() bool { return server.accepted.Load() >= 10 })
		equal(t, "connections", server.accepted.Load(), 10)

		g.Disconnect()
		eventually(t, "all are closed", func() bool { return server.closed.Load() == 10 })
		equal(t, "connects with four in use", t.burst(g, Burst{Rate: 1000, Requests: 20, Connections: 4}).Connects, 4)

		g.Close()
		if _, err := g.Run(t.Context(), Burst{Requests: 1}); !errors.Is(err, ErrClosed) {
			t.Errorf("Run after Close: %v", err)
		}
	})
}

func slowScript(t testing.TB, delay time.Duration) *script {
	return newScript(t, func(p *peer) {
		for p.next() {
			time.Sleep(delay)
			p.say(okReply)
		}
	})
}

func TestSteadyLeavesOutTheDrain(t *testing.T) {
	eachEngine(t, func(t rig) {
		r := t.run(to(slowScript(t, 60*time.Millisecond).url, 4), Burst{Duration: 20 * time.Millisecond})
		t.allOK(r, 4)
		equal(t, "steady", r.Steady, Span{0, 20 * time.Millisecond})
		if r.Busy < 4*60*time.Millisecond || r.Busy > 4*r.Duration {
			t.Errorf("busy for %v in %v", r.Busy, r.Duration)
		}
	})
}

func TestOpenLoopKeepsItsSchedule(t *testing.T) {
	eachEngine(t, func(t rig) {
		server := newScript(t, answering(okReply))
		g := t.generator(to(server.url, 50))
		for want, b := range map[int64]Burst{
			40: {Rate: 400, Duration: 100 * time.Millisecond},
			30: {Rate: 100, RateEnd: 500, Duration: 100 * time.Millisecond},
			1:  {Rate: 1, Duration: 100 * time.Millisecond},
			10: {Rate: 100, Requests: 10},
		} {
			began := time.Now()
			r := t.burst(g, b)
			t.allOK(r, want)
			equal(t, "lags", r.SendLag.Count(), want)
			equal(t, "unsent", r.Unsent, 0)
			if r.Duration < 100*time.Millisecond || time.Since(began) < 90*time.Millisecond {
				t.Errorf("%+v took %v and reports %v", b, time.Since(began), r.Duration)
			}
		}
	})
}

func TestOverloadedOpenLoop(t *testing.T) {
	eachEngine(t, func(t rig) {
		server := slowScript(t, 20*time.Millisecond)
		r := t.run(to(server.url, 2), Burst{Rate: 10000, Duration: 100 * time.Millisecond})
		t.allOK(r, server.requests.Load())
		equal(t, "due", r.Requests+r.Unsent, 1000)
		equal(t, "queued", r.Queued, r.Requests-2)
		if r.Requests > 10 {
			t.Errorf("%d requests: it kept sending after the end", r.Requests)
		}
	})
}

func TestStallShowsInCorrectedLatency(t *testing.T) {
	const stall = 400 * time.Millisecond
	eachEngine(t, func(t rig) {
		server := newScript(t, func(p *peer) {
			for p.next() {
				if p.serial == 1 {
					time.Sleep(stall)
				}
				p.say(okReply)
			}
		})
		r := t.run(to(server.url, 1), Burst{Rate: 1000, Requests: 100})
		t.allOK(r, 100)
		corrected, raw, lag := r.Latency.Quantile(0.5), r.RawLatency.Quantile(0.5), r.SendLag.Quantile(0.5)
		if corrected < stall*3/4 || raw > corrected/2 || lag > corrected/2 {
			t.Errorf("medians: corrected %v, raw %v, send lag %v", corrected, raw, lag)
		}
	})
}

func TestQuickFailuresFlatterNothing(t *testing.T) {
	const delay = 5 * time.Millisecond
	eachEngine(t, func(t rig) {
		server := newScript(t, func(p *peer) {
			for p.next() {
				if p.serial%2 == 0 {
					p.say("HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")
					continue
				}
				time.Sleep(delay)
				p.say(okReply)
			}
		})
		r := t.run(to(server.url, 2), Burst{Requests: 40, Series: true})
		equal(t, "502s", r.Status[502], 20)
		equal(t, "rate", r.RPS(), 20/r.Duration.Seconds())
		if r.Latency.Min() < delay || r.Series[0].Latency.Min() < delay {
			t.Errorf("the least latency is %v", r.Latency.Min())
		}
	})
}

// Times that carry a monotonic reading are compared by it alone, and the tally
// sees only such differences: a step of the wall clock has no way in.
func TestBurstsUseTheMonotonicClock(t *testing.T) {
	eachEngine(t, func(t rig) {
		g := t.generator(to(newScript(t, answering(okReply)).url, 1))
		start, finished := g.launch(t.Context(), g.newTallies(Burst{Requests: 1}))
		if err := <-finished; err != nil || !strings.Contains(start.String(), " m=") {
			t.Errorf("started at %v, with error %v", start, err)
		}
	})
}

func TestCancelReportsWhatRan(t *testing.T) {
	for name, b := range map[string]Burst{"closed": {Duration: time.Hour}, "open": {Duration: time.Hour, Rate: 1000}} {
		t.Run(name, func(t *testing.T) {
			eachEngine(t, func(t rig) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				server := newScript(t, func(p *peer) {
					for p.next() {
						if p.serial == 21 {
							cancel()
						} else {
							p.say(okReply)
						}
					}
				})
				g := t.generator(to(server.url, 1))
				r, err := g.Run(ctx, b)
				if !errors.Is(err, context.Canceled) {
					t.Fatal(err)
				}
				t.allOK(r, 20)
				if r.Duration >= patient || r.Unsent > r.Duration.Milliseconds() {
					t.Errorf("lasted %v with %d unsent", r.Duration, r.Unsent)
				}
				t.allOK(t.burst(g, Burst{Requests: 3}), 3)
			})
		})
	}
}

func TestSeriesAndProgress(t *testing.T) {
	eachEngine(t, func(t rig) {
		var progress []Second
		b := Burst{Rate: 100, Duration: 1050 * time.Millisecond, Series: true, OnSecond: func(s Second) { progress = append(progress, s) }}
		r := t.run(to(newScript(t, answering(okReply)).url, 110), b)
		var ok, latencies int64
		for _, point := range r.Series {
			ok, latencies = ok+point.OK, latencies+point.Latency.Count()
		}
		equal(t, "ok in the series", ok, 105)
		equal(t, "latencies in the series", latencies, 105)
		if len(progress) == 0 || progress[0].OK > 100 || progress[0].Width != time.Second {
			t.Errorf("progress: %+v", progress)
		}

		encoded, err := json.Marshal(r)
		var decoded Result
		if err := errors.Join(err, json.Unmarshal(encoded, &decoded)); err != nil {
			t.Fatal(err)
		}
		again, _ := json.Marshal(&decoded)
		equal(t, "JSON", string(again), string(encoded))
		equal(t, "median", decoded.Latency.Quantile(0.5), r.Latency.Quantile(0.5))
	})
}

func TestAStepTakesThePlaceOfTheSecond(t *testing.T) {
	eachEngine(t, func(t rig) {
		url := handlerURL(t, func(http.ResponseWriter, *http.Request) {})
		r := t.run(to(url, 2), Burst{Duration: 200 * time.Millisecond, Rate: 200, Step: 50 * time.Millisecond, Series: true})
		var ok int64
		for i, point := range r.Series {
			equal(t, "the start of a point", point.Start, time.Duration(i)*50*time.Millisecond)
			ok += point.OK
		}
		equal(t, "responses in the series", ok, r.OK)
		if len(r.Series) < 4 || (Burst{Requests: 1, Step: time.Millisecond}).Validate() == nil {
			t.Errorf("%d points, or a step of 1ms was accepted", len(r.Series))
		}
	})
}

func TestDescriptorLimit(t *testing.T) {
	var before unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &before); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = unix.Setrlimit(unix.RLIMIT_NOFILE, &before) }()
	eachEngine(t, func(t rig) {
		server := newScript(t, answering(okReply))
		if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 64, Max: before.Max}); err != nil {
			t.Fatal(err)
		}
		g := t.generator(to(server.url, 100))
		var raised unix.Rlimit
		if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &raised); err != nil || raised.Cur <= 100 {
			t.Errorf("the limit is %d (%v)", raised.Cur, err)
		}

		// Something else in the process may still use them up.
		_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: 3, Max: before.Max})
		r := t.burst(g, Burst{Requests: 2})
		_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &before)
		t.allFailed(r, CauseDescriptors, 2)
	})

	if before.Max < 1<<31 { // not even root may go beyond that
		err := reserveDescriptors(1 << 31)
		if causeOf(err) != CauseDescriptors || !strings.Contains(err.Error(), "ulimit -n 21474") {
			t.Errorf("got %v", err)
		}
	}
}

func TestRunningOutOfPortsIsTheGeneratorsProblem(t *testing.T) {
	cause := causeOf(&net.OpError{Op: "dial", Err: syscall.EADDRNOTAVAIL})
	if cause != CausePorts || !strings.Contains(cause.Advice(), "the server is not at fault") {
		t.Errorf("%s: %s", cause, cause.Advice())
	}
}

func TestAVeryLowRateEndsWithItsLastRequest(t *testing.T) {
	eachEngine(t, func(t rig) {
		g := t.generator(to(newScript(t, answering(okReply)).url, 1))
		year := 365 * 24 * time.Hour
		if r := t.burst(g, Burst{Requests: 1, Rate: 1 / year.Seconds(), Series: true}); r.OK != 1 || len(r.Series) > 60 {
			t.Errorf("%d ok, and %d points", r.OK, len(r.Series))
		}
		if _, err := g.Run(t.Context(), Burst{Requests: 3, Rate: 0.01 / year.Seconds()}); err == nil {
			t.Error("a request in 100 years was waited for")
		}
	})
}
