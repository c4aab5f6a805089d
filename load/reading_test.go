package load

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestResponsesThatEndWithoutAClose(t *testing.T) {
	for _, c := range []struct {
		name, method, reply, body string
		status                    int
	}{
		{"HEAD with a length", "HEAD", "HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\n", "", 200},
		{"HEAD said to be chunked", "HEAD", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", "", 200},
		{"204 with no length", "GET", "HTTP/1.1 204 No Content\r\n\r\n", "", 204},
		{"304 with a length", "GET", "HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n", "", 304},
		{"103 then 200", "GET", "HTTP/1.1 103 Early Hints\r\nLink: </a>\r\nContent-Length: 7\r\n\r\n" + okReply, "ok", 200},
		{"100 then 200", "POST", "HTTP/1.1 100 Continue\r\n\r\n" + okReply, "ok", 200},
		{"chunked", "GET", "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1;a=b\r\no\r\n01\r\nk\r\n0\r\nSum: 1\r\n\r\n", "ok", 200},
		{"chunked beats a length", "GET", "HTTP/1.1 200 OK\r\nContent-Length: 99\r\nTransfer-Encoding: gzip, Chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n", "ok", 200},
		{"HTTP/1.0 kept alive", "GET", "HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\nContent-Length: 2\r\n\r\nok", "ok", 200},
		{"bare line feeds and no reason", "GET", "HTTP/1.1 302\ncontent-length:2\n\nok", "ok", 302},
		{"a stray line break after the body", "GET", okReply + "\r\n", "ok", 200},
	} {
		t.Run(c.name, func(t *testing.T) {
			eachEngine(t, func(t rig) {
				server := newScript(t, answering(c.reply))
				config := to(server.url, 1)
				config.Targets[0].Method = c.method
				config.Targets[0].Expect = Expect{Body: []byte(c.body), CheckBody: true}
				r := t.run(config, Burst{Requests: 5})
				t.allOK(r, 5)
				equal(t, "status count", r.Status[c.status], 5)
				equal(t, "statuses", len(r.Status), 1)
				equal(t, "bytes in", r.BytesIn, 5*int64(len(c.reply)))
				equal(t, "connects", r.Connects, 1)
			})
		})
	}
}

func TestServersThatCloseAfterEachResponse(t *testing.T) {
	for name, reply := range map[string]string{
		"HTTP/1.0 ended by the close": "HTTP/1.0 200 OK\r\n\r\nok",
		"HTTP/1.1 ended by the close": "HTTP/1.1 200 OK\r\n\r\nok",
		"HTTP/1.0 with a length":      "HTTP/1.0 200 OK\r\nContent-Length: 2\r\n\r\nok",
		"announced":                   "HTTP/1.1 200 OK\r\nConnection: x, close\r\nContent-Length: 2\r\n\r\nok",
		"unannounced":                 okReply,
	} {
		t.Run(name, func(t *testing.T) {
			eachEngine(t, func(t rig) {
				for _, listener := range []net.Listener{listen(t, "tcp", "127.0.0.1:0"), listen(t, "unix", socketPath(t))} {
					server := scriptOn(t, listener, func(p *peer) { _ = p.next() && p.say(reply) })
					config := to(server.url, 3)
					config.Targets[0].Expect = Expect{Body: []byte("ok"), CheckBody: true}
					r := t.run(config, Burst{Requests: 60})
					t.allOK(r, 60)
					equal(t, "requests at the server", server.requests.Load(), 60)
					equal(t, "connections at the server", server.accepted.Load(), 60)
					equal(t, "connects", r.Connects, 60)
				}
			})
		})
	}
}

func TestIdleConnectionClosedByTheServer(t *testing.T) {
	for name, farewell := range map[string]string{"silently": "", "with a 408": "HTTP/1.1 408 Request Timeout\r\n\r\n"} {
		t.Run(name, func(t *testing.T) {
			eachEngine(t, func(t rig) {
				rest := make(chan struct{})
				server := newScript(t, func(p *peer) {
					if p.number > 1 {
						answering(okReply)(p)
					} else if p.next() && p.say(okReply) && p.next() && p.say(okReply) {
						<-rest
						p.say(farewell)
					}
				})
				config := to(server.url, 1)
				config.Targets[0].Method = "POST" // which is never sent again on a guess
				g := t.generator(config)
				t.allOK(t.burst(g, Burst{Requests: 2}), 2)
				close(rest)
				eventually(t, "the server has closed", func() bool { return server.closed.Load() == 1 })
				time.Sleep(20 * time.Millisecond)
				equal(t, "connections while resting", server.accepted.Load(), 1)
				r := t.burst(g, Burst{Requests: 3})
				t.allOK(r, 3)
				equal(t, "connects", r.Connects, 1)
				equal(t, "requests at the server", server.requests.Load(), 5)
			})
		})
	}
}

func TestIdleTimeoutDuringAnOpenLoop(t *testing.T) {
	eachEngine(t, func(t rig) {
		server := newScript(t, func(p *peer) {
			if p.next() && p.say(okReply) {
				time.Sleep(5 * time.Millisecond)
			}
		})
		r := t.run(to(server.url, 1), Burst{Rate: 40, Requests: 8})
		t.allOK(r, 8)
		equal(t, "requests at the server", server.requests.Load(), 8)
		equal(t, "connections at the server", server.accepted.Load(), 8)
	})
}

func TestRequestsThatTheServerReadAndDroppedAreFailures(t *testing.T) {
	for name, abort := range map[string]bool{"closed": false, "reset": true} {
		t.Run(name, func(t *testing.T) {
			eachEngine(t, func(t rig) {
				server := newScript(t, func(p *peer) {
					for p.next() && p.serial%5 != 0 && p.say(okReply) {
					}
					if abort {
						_ = p.Conn.(*net.TCPConn).SetLinger(0)
					}
				})
				r := t.run(to(server.url, 1), Burst{Requests: 50})
				equal(t, "resets", r.Errors[CauseReset], 10)
				equal(t, "ok", r.OK, 40)
				equal(t, "requests at the server", server.requests.Load(), 50)
			})
		})
	}
}

func TestLengthsMayVaryUnlessABodyIsExpected(t *testing.T) {
	eachEngine(t, func(t rig) {
		server := newScript(t, func(p *peer) {
			for p.next() && p.say([]string{okReply, "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok!"}[p.serial%2]) {
			}
		})
		config := to(server.url, 2)
		t.allOK(t.run(config, Burst{Requests: 20}), 20)
		config.Targets[0].Expect = Expect{Body: []byte("ok"), CheckBody: true}
		r := t.run(config, Burst{Requests: 20})
		equal(t, "wrong bodies", r.Errors[CauseBody], 10)
		equal(t, "ok", r.OK, 10)
	})
}

func TestExpectedStatus(t *testing.T) {
	eachEngine(t, func(t rig) {
		config := to(handlerURL(t, http.NotFound), 2)
		t.allFailed(t.run(config, Burst{Requests: 4}), CauseStatus, 4)
		config.Targets[0].Expect.Status = 404
		t.allOK(t.run(config, Burst{Requests: 4}), 4)
		config.Targets[0].URL = newScript(t, answering(okReply)).url
		t.allFailed(t.run(config, Burst{Requests: 4}), CauseStatus, 4)
	})
}

func TestBrokenResponses(t *testing.T) {
	const chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	for _, c := range []struct {
		name, start, forever string
		cause                Cause
	}{
		{"garbage", "\x00\x01binary", "", CauseProtocol},
		{"another protocol", "SSH-2.0-x\r\n", "", CauseProtocol},
		{"two lengths", "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nok", "", CauseProtocol},
		{"a negative length", "HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n", "", CauseProtocol},
		{"a length that overflows", "HTTP/1.1 200 OK\r\nContent-Length: 18446744073709551618\r\n\r\nok", "", CauseProtocol},
		{"more than the length", okReply + "more", "", CauseProtocol},
		{"a bad chunk size", chunked + "zz\r\n", "", CauseProtocol},
		{"a short body", "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nok", "", CauseReset},
		{"no last chunk", chunked + "2\r\nok\r\n", "", CauseReset},
		{"nothing", "", "", CauseReset},
		{"endless headers", "HTTP/1.1 200 OK\r\n", "A: b\r\n", CauseProtocol},
		{"one endless header", "HTTP/1.1 200 OK\r\nA: ", "b", CauseProtocol},
		{"endless interim responses", "", "HTTP/1.1 103 Early Hints\r\n\r\n", CauseProtocol},
		{"endless blank lines", "", "\r\n", CauseProtocol},
		{"an endless chunk size", chunked, "0", CauseProtocol},
		{"endless trailers", chunked + "0\r\n", "A: b\r\n", CauseProtocol},
		{"endless chunks", chunked, "2\r\nok\r\n", CauseTimeout},
		{"an endless body", "HTTP/1.1 200 OK\r\n\r\n", "b", CauseTimeout},
	} {
		t.Run(c.name, func(t *testing.T) {
			eachEngine(t, func(t rig) {
				block := bytes.Repeat([]byte(c.forever), 32<<10)
				server := newScript(t, func(p *peer) {
					for ok := p.next() && p.say(c.start); ok && len(block) > 0; {
						_, err := p.Write(block)
						ok = err == nil
					}
				})
				config := to(server.url, 2)
				config.Targets[0].Expect = Expect{Contains: []byte("never"), Suffix: []byte("ok")}
				if c.cause == CauseTimeout {
					config.Timeout = 150 * time.Millisecond
				}
				var before, after runtime.MemStats
				runtime.ReadMemStats(&before)
				t.allFailed(t.run(config, Burst{Requests: 2}), c.cause, 2)
				runtime.ReadMemStats(&after)
				if used := after.TotalAlloc - before.TotalAlloc; used > 4<<20 {
					t.Errorf("allocated %d bytes", used)
				}
			})
		})
	}
}

func TestLargeBodiesBothWays(t *testing.T) {
	body := []byte(strings.Repeat("0123456789abcde\n", 1<<19))
	eachEngine(t, func(t rig) {
		// Echoing as it reads blocks a client that writes all before it reads.
		config := to(handlerURL(t, func(w http.ResponseWriter, r *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			_, _ = io.Copy(w, r.Body)
		}), 2)
		config.Targets[0].Method, config.Targets[0].Body = "POST", body
		config.Targets[0].Expect = Expect{Body: body, CheckBody: true}
		t.allOK(t.run(config, Burst{Requests: 4}), 4)

		wrong := bytes.Clone(body)
		wrong[len(wrong)-9]++
		config.Targets[0].Expect.Body = wrong
		t.allFailed(t.run(config, Burst{Requests: 1}), CauseBody, 1)
	})
}

func TestAnswerBeforeTheRequestIsWritten(t *testing.T) {
	eachEngine(t, func(t rig) {
		server := newScript(t, func(p *peer) {
			if _, err := http.ReadRequest(p.reader); err == nil {
				p.say("HTTP/1.1 413 Content Too Large\r\nContent-Length: 0\r\n\r\n")
				<-p.over
			}
		})
		config := to(server.url, 1)
		config.Targets[0].Method, config.Targets[0].Body = "POST", make([]byte, 16<<20)
		r := t.run(config, Burst{Requests: 3})
		t.allFailed(r, CauseStatus, 3)
		equal(t, "connects", r.Connects, 3)
	})
}
