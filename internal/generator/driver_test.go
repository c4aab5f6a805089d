package generator

import (
	"compress/gzip"
	"context"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/servebench/servebench/internal/tools/tooltest"
	"github.com/servebench/servebench/load"
)

// counted is a server that counts its requests, and tells the handler each one's number.
type counted struct {
	*httptest.Server
	requests atomic.Int64
}

func serveCounted(t *testing.T, handle func(n int64, w http.ResponseWriter, r *http.Request)) *counted {
	s := &counted{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(s.requests.Add(1), w, r) }))
	t.Cleanup(s.Close)
	return s
}

func slowHello(_ int64, w http.ResponseWriter, _ *http.Request) {
	time.Sleep(5 * time.Millisecond)
	w.Write([]byte("hello"))
}

func configFor(url string) load.Config {
	return load.Config{Targets: []load.Target{{URL: url}}, Connections: 3, Timeout: 20 * time.Second}
}

func runDriver(ctx context.Context, t *testing.T, name string, config load.Config, burst load.Burst) (*Result, error) {
	t.Helper()
	tooltest.Need(t, name)
	source, err := Driver(name)
	if err != nil {
		t.Fatal(err)
	}
	g, err := source.Open(ctx, config)
	if err != nil {
		return nil, err
	}
	defer g.Close()
	if err := g.Connect(ctx); err != nil {
		return nil, err
	}
	return g.Run(ctx, burst)
}

func eachDriver(t *testing.T, test func(t *testing.T, name string)) {
	t.Parallel()
	for _, name := range Drivers() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, name)
		})
	}
}

func TestDriversSendTheRequestAndCountErrorsAsFailed(t *testing.T) {
	const body, awkward = "a\x00\"]]\\b\n", `"]] os.exit(1) -- $x`
	eachDriver(t, func(t *testing.T, name string) {
		server := serveCounted(t, func(n int64, w http.ResponseWriter, r *http.Request) {
			got, err := io.ReadAll(r.Body)
			user, password, _ := r.BasicAuth()
			saw := []string{r.Method, r.RequestURI, r.Host, r.Header.Get("X-Text"), r.Header.Get("Content-Type"), user, password, string(got)}
			if want := "PATCH|/?q=1|a.test|" + awkward + "|a/b|u|p|" + body; err == nil && strings.Join(saw, "|") != want {
				t.Errorf("the server saw %q", saw)
			}
			if n%2 == 0 {
				w.WriteHeader(http.StatusBadGateway)
			}
			slowHello(n, w, r)
		})
		config := configFor(strings.Replace(server.URL, "//", "//u:p@", 1) + "?q=1")
		config.Threads = 2
		target := &config.Targets[0]
		target.Method, target.Body = "PATCH", []byte(body)
		target.Header = []load.Header{{Name: "host", Value: "a.test"}, {Name: "X-Text", Value: awkward}, {Name: "content-type", Value: "a/b"}}
		r, err := runDriver(t.Context(), t, name, config, load.Burst{Duration: time.Second})
		if err != nil {
			t.Fatal(err)
		}
		// wrk and ab abandon the requests that are in flight at the end.
		served := server.requests.Load()
		if r.Requests > served || r.Requests < served-3 || r.OK > (served+1)/2 || r.OK < served/2-3 || r.Errors[load.CauseStatus] != r.Failed {
			t.Errorf("the server answered %d, half with 502; got %d ok and %v", served, r.OK, r.Errors)
		}
		if p50 := r.Latency.Quantile(0.5); p50 < 4900*time.Microsecond || p50 > r.Duration || r.Latency.Count() < r.OK {
			t.Errorf("p50 is %v of %d latencies, for a server that sleeps 5 ms", p50, r.Latency.Count())
		}
		if r.CPU <= 0 || r.BytesIn <= 0 || r.Duration < time.Second/2 || r.Generators[0].Name != name {
			t.Errorf("got %+v", r)
		}
	})
}

func TestDriversCountExactly(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"ab", "vegeta"} {
		for perConnection := range 2 {
			server := serveCounted(t, func(int64, http.ResponseWriter, *http.Request) {})
			config := configFor(server.URL)
			config.RequestsPerConn = perConnection
			r, err := runDriver(t.Context(), t, name, config, load.Burst{Requests: 101})
			if err != nil || r.OK != 101 || r.Requests != 101 || server.requests.Load() != 101 {
				t.Errorf("%s: the server saw %d; got %+v, %v", name, server.requests.Load(), r, err)
			}
		}
	}
}

func TestVegetaChecksBodiesAndHoldsARate(t *testing.T) {
	t.Parallel()
	server := serveCounted(t, func(_ int64, w http.ResponseWriter, r *http.Request) { w.Write([]byte(r.RequestURI)) })
	config := configFor(server.URL + "/right")
	config.Targets[0].Expect.Contains = []byte("right")
	config.Targets = append(config.Targets, load.Target{URL: server.URL + "/wrong", Expect: config.Targets[0].Expect})
	r, err := runDriver(t.Context(), t, "vegeta", config, load.Burst{Requests: 20, Rate: 100})
	if err != nil || r.Targets[0].OK != 10 || r.Targets[1].Errors[load.CauseBody] != 10 || r.Duration < 190*time.Millisecond {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestVegetaDecodesBodies(t *testing.T) {
	t.Parallel()
	server := serveCounted(t, func(n int64, w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packer := gzip.NewWriter(w)
		defer packer.Close()
		if _, err := packer.Write([]byte([]string{"right", "wrong"}[n%2])); err != nil {
			t.Error(err)
		}
	})
	config := configFor(server.URL)
	config.Targets[0].Expect = load.Expect{Body: []byte("right"), CheckBody: true, Decode: true}
	r, err := runDriver(t.Context(), t, "vegeta", config, load.Burst{Requests: 20})
	if err != nil || r.OK != 10 || r.Errors[load.CauseBody] != 10 {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestDriversSpeakTLS(t *testing.T) {
	eachDriver(t, func(t *testing.T, name string) {
		server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if (r.ProtoMajor == 2) != (name == "vegeta") {
				w.WriteHeader(http.StatusHTTPVersionNotSupported)
			}
			slowHello(0, w, r)
		}))
		server.EnableHTTP2, server.Config.ErrorLog = name == "vegeta", log.New(t.Output(), "", 0)
		server.StartTLS()
		defer server.Close()
		config := configFor(server.URL)
		config.HTTP2, config.CAPEM = server.EnableHTTP2, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
		if r, err := runDriver(t.Context(), t, name, config, load.Burst{Duration: time.Second}); err != nil || r.OK == 0 || r.Failed > 0 {
			t.Errorf("got %+v, %v", r, err)
		}
	})
}

func TestDriversReportWhatRanWhenCancelled(t *testing.T) {
	eachDriver(t, func(t *testing.T, name string) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		server := serveCounted(t, func(n int64, w http.ResponseWriter, r *http.Request) {
			if slowHello(n, w, r); n == 60 {
				cancel()
			}
		})
		r, err := runDriver(ctx, t, name, configFor(server.URL), load.Burst{Duration: time.Minute})
		if !errors.Is(err, context.Canceled) || r.OK < 50 || r.Duration >= time.Minute {
			t.Errorf("got %+v, %v", r, err)
		}
	})
}

func TestDriversGiveNoRateWithoutAnswers(t *testing.T) {
	eachDriver(t, func(t *testing.T, name string) {
		server := serveCounted(t, func(int64, http.ResponseWriter, *http.Request) {
			time.Sleep(5 * time.Millisecond)
			panic(http.ErrAbortHandler)
		})
		if r, err := runDriver(t.Context(), t, name, configFor(server.URL), load.Burst{Duration: time.Second}); err == nil && r.OK > 0 {
			t.Errorf("a server that hangs up gave %d ok", r.OK)
		}
		// A client's port is taken, so no other server can have it, and does not listen.
		client, err := net.Dial("tcp", server.Listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		r, err := runDriver(t.Context(), t, name, configFor("http://"+client.LocalAddr().String()), load.Burst{Duration: time.Second})
		if failure, ok := errors.AsType[*load.Error](err); !ok || failure.Cause != load.CauseRefused {
			t.Errorf("with nothing listening got %+v, %v", r, err)
		}
	})
}

func TestDriversRefuseWhatTheyCannotDo(t *testing.T) {
	server := serveCounted(t, slowHello)
	for _, c := range []struct {
		driver, want string
		change       func(*load.Config, *load.Burst)
	}{
		{"wrk", "number of requests", func(_ *load.Config, b *load.Burst) { b.Requests = 5 }},
		{"wrk", "HEAD", func(c *load.Config, _ *load.Burst) { c.Targets[0].Method = "HEAD" }},
		{"wrk", "HTTP/2", func(c *load.Config, _ *load.Burst) { c.HTTP2 = true }},
		{"wrk", "text in a body", func(c *load.Config, _ *load.Burst) { c.Targets[0].Expect.Contains = []byte("x") }},
		{"ab", "hold a rate", func(_ *load.Config, b *load.Burst) { b.Rate = 5 }},
		{"ab", "whole seconds", func(c *load.Config, _ *load.Burst) { c.Timeout = time.Second / 2 }},
		{"ab", "several targets", func(c *load.Config, _ *load.Burst) { c.Targets = append(c.Targets, c.Targets[0]) }},
		{"vegeta", "ramp", func(_ *load.Config, b *load.Burst) { b.RateEnd = 5 }},
		{"vegeta", "FastCGI", func(c *load.Config, _ *load.Burst) { c.Targets[0].URL = "fcgi" + server.URL[4:] }},
		{"vegeta", "requests on a connection", func(c *load.Config, _ *load.Burst) { c.RequestsPerConn = 5 }},
	} {
		config, burst := configFor(server.URL), load.Burst{Duration: time.Second}
		c.change(&config, &burst)
		_, err := runDriver(t.Context(), t, c.driver, config, burst)
		if _, ok := errors.AsType[*UnsupportedError](err); !ok || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v; want a refusal about %s", c.driver, err, c.want)
		}
	}
	if n := server.requests.Load(); n != 0 {
		t.Errorf("%d requests were sent", n)
	}
}

// After a stall wrk adds a sample for every request that it might have sent meanwhile.
func TestWrksMadeUpSamplesAreNoLatency(t *testing.T) {
	t.Parallel()
	const stall = 400 * time.Millisecond
	server := serveCounted(t, func(n int64, _ http.ResponseWriter, _ *http.Request) {
		if n%200 == 100 {
			time.Sleep(stall)
		}
	})
	r, err := runDriver(t.Context(), t, "wrk", configFor(server.URL), load.Burst{Duration: 2 * time.Second})
	if err != nil {
		t.Fatal(err)
	}
	// With them, about half of all samples would be spread evenly up to the stall.
	if p90 := r.Latency.Quantile(0.9); p90 > stall/4 || r.Latency.Max() < stall*9/10 || r.Latency.Count() != r.OK {
		t.Errorf("p90 %v and max %v, in %d latencies of %d responses", p90, r.Latency.Max(), r.Latency.Count(), r.OK)
	}
}
