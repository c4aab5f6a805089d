package load

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func TestRequestBytes(t *testing.T) {
	for _, c := range []struct {
		target Target
		want   string
	}{
		{Target{URL: "http://a.test"}, "GET / HTTP/1.1|Host: a.test||"},
		{Target{URL: "http://[::1]:8080/"}, "GET / HTTP/1.1|Host: [::1]:8080||"},
		{Target{URL: "http://[fe80::1%25lo]:8080/"}, "GET / HTTP/1.1|Host: [fe80::1]:8080||"},
		{Target{URL: "http://x/", Header: []Header{{"host", "a.test"}}}, "GET / HTTP/1.1|Host: a.test||"},
		{Target{URL: "http://x/", Header: []Header{{"A", "b"}, {"A", " c "}}}, "GET / HTTP/1.1|Host: x|A: b|A: c||"},
		{Target{URL: "http://x/a%2Fb?q=é z#top"}, "GET /a%2Fb?q=%C3%A9%20z HTTP/1.1|Host: x||"},
		{Target{URL: "http://x/old?a", Path: "//new?b"}, "GET //new?b HTTP/1.1|Host: x||"},
		{Target{URL: "http+unix:///run/a.sock"}, "GET / HTTP/1.1|Host: localhost||"},
		{Target{URL: "http+unix:///run/a.sock", Path: "/items?p=2"}, "GET /items?p=2 HTTP/1.1|Host: localhost||"},
		{Target{URL: "http://u:p@x/"}, "GET / HTTP/1.1|Host: x|Authorization: Basic dTpw||"},
		{Target{URL: "http://x/", Method: "POST"}, "POST / HTTP/1.1|Host: x|Content-Length: 0||"},
		{Target{URL: "http://x/", Body: []byte("hi"), Header: []Header{{"content-length", "2"}}}, "GET / HTTP/1.1|Host: x|Content-Length: 2||hi"},
		{Target{URL: "http://x/", Body: []byte("hi"), Header: []Header{{"Transfer-Encoding", "chunked"}}}, "GET / HTTP/1.1|Host: x|Transfer-Encoding: chunked||2|hi|0||"},
		{Target{URL: "http://x/", Header: []Header{{"connection", "Close"}}}, "GET / HTTP/1.1|Host: x|Connection: close||"},
	} {
		p, err := newPlan(Config{Targets: []Target{c.target}})
		if err != nil {
			t.Fatal(err)
		}
		got, _ := p.encoded(p.requests[0], 0)
		equal(t, c.target.URL, string(got), strings.ReplaceAll(c.want, "|", "\r\n"))
		if strings.Contains(p.requests[0].name, ":p@") {
			t.Errorf("the name %q shows the password", p.requests[0].name)
		}
	}
}

func TestBadInputIsNamed(t *testing.T) {
	one := func(target Target) Config { return Config{Targets: []Target{target}} }
	good := []Target{{URL: "http://x/"}}
	for want, c := range map[string]interface{ Validate() error }{
		"no target":           Config{},
		"has no scheme":       one(Target{URL: "localhost:8080"}),
		"unknown scheme":      one(Target{URL: "ftp://x/"}),
		"no host":             one(Target{URL: "http:///a"}),
		"1 to 65535":          one(Target{URL: "http://x:70000/"}),
		"invalid port":        one(Target{URL: "http://x:y/"}),
		"xn--":                one(Target{URL: "http://bücher.test/"}),
		"no standard port":    one(Target{URL: "fcgi://x/"}),
		"absolute path":       one(Target{URL: "http+unix://a.sock"}),
		"over 107 bytes":      one(Target{URL: "http+unix:///" + strings.Repeat("a", 107)}),
		"bad method":          one(Target{URL: "http://x/", Method: "GET /"}),
		"start it with /":     one(Target{URL: "http://x/", Path: "items"}),
		"control characters":  one(Target{URL: "http://x/", Path: "/a\r\nB: c"}),
		"bad header name":     one(Target{URL: "http://x/", Header: []Header{{"A b", "c"}}}),
		"line break":          one(Target{URL: "http://x/", Header: []Header{{"A", "b\r\nC: d"}}}),
		"body has 0 bytes":    one(Target{URL: "http://x/", Header: []Header{{"Content-Length", "5"}}}),
		"are for FastCGI":     one(Target{URL: "http://x/", Params: map[string]string{"A": "b"}}),
		"shorten it":          one(Target{URL: "fcgi://x:1/", Params: map[string]string{"A": strings.Repeat("b", 1<<16)}}),
		"expected status 20":  one(Target{URL: "http://x/", Expect: Expect{Status: 20}}),
		"target 2":            Config{Targets: []Target{good[0], {URL: "x"}}},
		"cannot carry HTTP/2": Config{Targets: []Target{{URL: "fcgi://x:1"}}, HTTP2: true},
		"-1 connections":      Config{Targets: good, Connections: -1},
		"no certificate":      Config{Targets: good, CAPEM: []byte("text")},
		"never end":           Burst{Rate: 5},
		"a rate of -1":        Burst{Rate: -1, Requests: 1},
		"without a duration":  Burst{Rate: 1, RateEnd: 2, Requests: 1},
	} {
		if err := c.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestLocalhostOnOneFamily(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "[::1]:0"} {
		t.Run(address, func(t *testing.T) {
			probe, err := net.Listen("tcp", address)
			if err != nil {
				t.Skip("this machine has no such loopback address:", err)
			}
			probe.Close()
			eachEngine(t, func(t rig) {
				listener := listen(t, "tcp", address)
				server := scriptOn(t, listener, answering(okReply))
				url := fmt.Sprintf("http://localhost:%d/", listener.Addr().(*net.TCPAddr).Port)
				t.allOK(t.run(to(url, 4), Burst{Requests: 20}), 20)
				t.allOK(t.run(to(server.url, 4), Burst{Requests: 20}), 20)
			})
		})
	}
}

func TestUnixSocketOverridesTheHost(t *testing.T) {
	eachEngine(t, func(t rig) {
		path := socketPath(t)
		scriptOn(t, listen(t, "unix", path), func(p *peer) {
			for p.next() && p.request.Host == "a.invalid" && p.request.RequestURI == "/x" && p.say(okReply) {
			}
		})
		config := to("http://a.invalid/x", 2)
		config.UnixSocket = path
		t.allOK(t.run(config, Burst{Requests: 10}), 10)
	})
}

func TestRequestsPerConnection(t *testing.T) {
	for _, each := range []int{1, 3} {
		eachEngine(t, func(t rig) {
			var asked atomic.Int64
			server := newScript(t, func(p *peer) {
				for p.next() { // and it does not close when asked to
					if p.request.Close {
						asked.Add(1)
					}
					p.say(okReply)
				}
			})
			config := to(server.url, 1)
			config.RequestsPerConn = each
			r := t.run(config, Burst{Requests: 30})
			t.allOK(r, 30)
			equal(t, "connects", r.Connects, int64(30/each))
			equal(t, "connections at the server", server.accepted.Load(), r.Connects)
			equal(t, "requests that asked for a close", asked.Load(), r.Connects)
		})
	}
}

func TestSeveralTargetsOnSeveralHosts(t *testing.T) {
	eachEngine(t, func(t rig) {
		a := newScript(t, answering(okReply))
		b := scriptOn(t, listen(t, "unix", socketPath(t)), answering("HTTP/1.1 500 No\r\nContent-Length: 0\r\n\r\n"))
		for _, burst := range []Burst{{Requests: 3}, {Requests: 300}, {Requests: 30, Rate: 1000}} {
			config := to("", 2)
			config.Targets = []Target{{URL: a.url + "/1"}, {Name: "broken", URL: b.url}, {URL: a.url + "/2"}}
			r := t.run(config, burst)
			third := burst.Requests / 3
			equal(t, "first target's ok", r.Targets[0].OK, third)
			equal(t, "second target's 500s", r.Targets[1].Status[500], third)
			equal(t, "third target's latencies", r.Targets[2].Latency.Count(), third)
			equal(t, "name", r.Targets[2].Name, "GET "+a.url+"/2")
			equal(t, "example", r.FirstError[CauseStatus], "broken: status 500")
			equal(t, "requests at the first host", a.requests.Swap(0), 2*third)
			if n := a.accepted.Swap(0); n > 2 {
				t.Errorf("%d connections to the first host, want at most 2", n)
			}
		}
	})
}

func TestFetchSendsWhatRunSends(t *testing.T) {
	eachEngine(t, func(t rig) {
		const head = "HTTP/1.1 503 Busy\r\nb: 1\r\n  2\r\nContent-Length: 2\r\n\r\n"
		seen := make(chan string, 2)
		server := newScript(t, func(p *peer) {
			var raw strings.Builder
			p.reader.Reset(io.TeeReader(p.Conn, &raw))
			p.next()
			seen <- raw.String()
			p.say(head + "no")
		})
		config := to(server.url, 1)
		config.Targets[0].Header, config.Targets[0].Body = []Header{{"A", "b"}}, []byte("body")
		response, err := Fetch(t.Context(), config)
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "response", fmt.Sprintf("%d %v %s", response.Status, response.Header, response.Body), "503 [{b 1 2} {Content-Length 2}] no")
		equal(t, "header bytes", response.HeaderBytes, len(head))
		r := t.run(config, Burst{Requests: 1})
		fetched := <-seen
		equal(t, "request", <-seen, fetched)
		equal(t, "bytes out", r.BytesOut, int64(len(fetched)))
	})
}

func TestFetchCapsTheBody(t *testing.T) {
	url := handlerURL(t, func(w http.ResponseWriter, _ *http.Request) { w.Write(make([]byte, MaxFetchBody+1)) })
	response, err := Fetch(t.Context(), to(url, 1))
	if err != nil {
		t.Fatal(err)
	}
	equal(t, "kept", len(response.Body), MaxFetchBody)
	equal(t, "length", response.BodyLength, MaxFetchBody+1)
	equal(t, "truncated", response.Truncated, true)
}

// protocolServer answers with the protocol, the SNI name and the request that it saw.
func protocolServer(t *testing.T, secure, http2 bool) (*httptest.Server, *atomic.Int64) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			<-r.Context().Done()
		}
		state := r.TLS
		if state == nil {
			state = &tls.ConnectionState{}
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s|%s|%s|%s", r.Proto, state.ServerName, r.RequestURI, body)
	}))
	accepted := &atomic.Int64{}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			accepted.Add(1)
		}
	}
	if server.EnableHTTP2 = http2; secure {
		server.StartTLS()
	} else {
		server.Config.Protocols = &http.Protocols{}
		server.Config.Protocols.SetUnencryptedHTTP2(http2)
		server.Config.Protocols.SetHTTP1(!http2)
		server.Start()
	}
	t.Cleanup(server.Close)
	return server, accepted
}

func TestTLS(test *testing.T) {
	t := rig{T: test}
	server, _ := protocolServer(test, true, false)
	config := to(strings.Replace(server.URL, "127.0.0.1", "localhost", 1), 2)
	t.allFailed(t.run(config, Burst{Requests: 2}), CauseTLS, 2)

	config.Insecure, config.Targets[0].Expect.Prefix = true, []byte("HTTP/1.1|localhost|")
	g := t.generator(config)
	equal(t, "engine", g.Engine(), "portable")
	if err := g.Connect(t.Context()); err != nil {
		t.Fatal(err)
	}
	time.Sleep(20 * time.Millisecond) // for the session tickets, which must not pass for a close
	r := t.burst(g, Burst{Requests: 20})
	t.allOK(r, 20)
	equal(t, "connects", r.Connects, 0)

	config.Insecure, config.ServerName = false, "example.com"
	config.CAPEM = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	config.Targets[0].Expect.Prefix = []byte("HTTP/1.1|example.com|")
	t.allOK(t.run(config, Burst{Requests: 4}), 4)
}

func TestHTTP2(t *testing.T) {
	for _, secure := range []bool{false, true} {
		t.Run(fmt.Sprint("secure=", secure), func(test *testing.T) {
			t := rig{T: test}
			server, accepted := protocolServer(test, secure, true)
			config := to(server.URL+"/a%2Fb?c", 3)
			config.HTTP2, config.Insecure = true, true
			config.Targets[0].Method, config.Targets[0].Body = "POST", []byte("hi")
			config.Targets[0].Expect = Expect{Body: []byte("HTTP/2.0||/a%2Fb?c|hi"), CheckBody: true}
			g := t.generator(config)
			if err := g.Connect(t.Context()); err != nil {
				t.Fatal(err)
			}
			t.allOK(t.burst(g, Burst{Requests: 100}), 100)
			eventually(t, "three connections are accepted", func() bool { return accepted.Load() >= 3 })
			equal(t, "connections", accepted.Load(), 3)
			if response, err := Fetch(t.Context(), config); err != nil || string(response.Body) != "HTTP/2.0||/a%2Fb?c|hi" {
				t.Errorf("fetched %v, %v", response, err)
			}

			config.Targets[0].Path, config.Timeout = "/hang", 100*time.Millisecond
			t.allFailed(t.run(config, Burst{Requests: 2}), CauseTimeout, 2)

			old, _ := protocolServer(test, secure, false)
			config.Targets[0].URL, config.Targets[0].Path, config.Timeout = old.URL, "/", patient
			_, err := Fetch(t.Context(), config)
			if failure, ok := errors.AsType[*Error](err); !ok || failure.Cause != CauseProtocol {
				t.Errorf("against a server without HTTP/2: %v", err)
			}
		})
	}
}
