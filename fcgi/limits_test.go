package fcgi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestMalformedInputEndsThatConnectionOnly(t *testing.T) {
	begin := beginRecord(1, roleResponder, flagKeepConn)
	for want, wire := range map[string][]byte{
		"another protocol":  []byte("GET / HTTP/1.1\r\n\r\n"),
		"has 3 bytes":       appendRecord(nil, typeBeginRequest, 1, []byte{0, 1, 0}),
		"began twice":       slices.Concat(begin, begin),
		"runs past the end": slices.Concat(begin, stream(typeParams, 1, []byte("\xff\xff\xff\xff\xff\xff\xff\xffx")), endOf(typeParams, 1)),
		"after their end":   slices.Concat(opening(1, "/"), stream(typeParams, 1, pairs("A", "b"))),
		"body before":       slices.Concat(begin, endOf(typeStdin, 1)),
		"name-value pair":   appendRecord(nil, typeGetValues, 0, []byte{9}),
	} {
		synctest.Test(t, func(t *testing.T) {
			var logged strings.Builder
			dial := start(t, &Server{Handler: http.HandlerFunc(echo), ErrorLog: log.New(&logged, "", 0)})
			good, bad := dial(), dial()
			good.send(opening(1, "/good"))
			bad.send(wire)
			bad.expectClosed()
			good.send(endOf(typeStdin, 1))
			good.expect(1, "200", "/good")
			if !strings.Contains(logged.String(), want) {
				t.Errorf("logged %q, want %q", logged.String(), want)
			}
		})
	}
}

func TestTruncatedRequestNeverPassesForWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dial := start(t, &Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			if body, err := io.ReadAll(r.Body); !errors.Is(err, ErrConnClosed) {
				t.Errorf("read %q, %v", body, err)
			}
		})})
		wire := whole(1, "/", "some body")
		for n := range wire {
			p := dial()
			p.send(wire[:n])
			p.Close()
			synctest.Wait()
		}
	})
}

func TestParamsLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dial := start(t, &Server{Handler: http.HandlerFunc(echo)})
		p := dial()
		p.send(whole(1, "/fits", "", "A", megabyte[100:]))
		p.expect(1, "200", "/fits")
		p.offer(whole(1, "/", "", "A", megabyte))
		p.expect(1, "431", "431 Request Header Fields Too Large\n")
		p.expectClosed()

		p = dial()
		var wire []byte
		for id := uint16(1); id <= paramsPerConn+1; id++ {
			wire = slices.Concat(wire, beginRecord(id, roleResponder, flagKeepConn), stream(typeParams, id, []byte(megabyte)))
		}
		p.offer(wire)
		p.expect(paramsPerConn+1, "431", "431 Request Header Fields Too Large\n")
	})
}

func TestStalledPeersAreDropped(t *testing.T) {
	for _, tc := range []struct {
		name  string
		act   func(*peer)
		limit time.Duration
	}{
		{"silent", func(*peer) {}, 30 * time.Second},
		{"half a header", func(p *peer) { p.send(whole(1, "/", "")); p.reply(); p.send([]byte{1, 1}) }, 30 * time.Second},
		{"half a record", func(p *peer) { p.send(whole(1, "/", "")); p.reply(); p.send(beginRecord(1, 1, 1)[:10]) }, 30 * time.Second},
		{"dripping params", func(p *peer) {
			p.send(beginRecord(1, roleResponder, 0))
			for range 5 {
				time.Sleep(5 * time.Second)
				p.send(stream(typeParams, 1, []byte{1}))
			}
		}, 30 * time.Second},
		{"no body", func(p *peer) { p.send(opening(1, "/")) }, time.Minute},
		{"not reading", func(p *peer) { p.send(whole(1, "/", megabyte)) }, time.Minute},
		{"idle", func(p *peer) { p.send(whole(1, "/", "")); p.reply() }, 10 * time.Minute},
		{"idle after a split request", func(p *peer) {
			for _, b := range whole(1, "/", "") {
				p.send([]byte{b})
			}
			p.reply()
		}, 10 * time.Minute},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &Server{Handler: http.HandlerFunc(echo)}
				p, began := start(t, s)(), time.Now()
				open := func(at time.Duration) (n int) {
					time.Sleep(time.Until(began.Add(at)))
					s.update(func() { n = len(s.conns) })
					return n
				}
				tc.act(p)
				equal(t, "connections just before the limit", open(tc.limit-time.Second), 1)
				equal(t, "connections soon after it", open(tc.limit+tc.limit/10), 0)
			})
		})
	}
}

func TestLongHandlerIsNotTimedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := dialHandler(t, func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(time.Hour)
			fmt.Fprint(w, r.Context().Err())
		})
		p.send(whole(1, "/", ""))
		p.expect(1, "200", "<nil>")
	})
}

func TestRequestDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results := make(chan string, 1)
		dial := start(t, &Server{ReadTimeout: 3 * time.Second, WriteTimeout: 5 * time.Second,
			Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				began, rc := time.Now(), http.NewResponseController(w)
				if r.URL.Path == "/own" {
					_ = rc.SetReadDeadline(began.Add(time.Second))
					_ = rc.SetWriteDeadline(began.Add(9 * time.Second))
				}
				_, readErr := io.ReadAll(r.Body)
				read := time.Since(began)
				writeErr := rc.Flush()
				results <- fmt.Sprint(read, errors.Is(readErr, os.ErrDeadlineExceeded), time.Since(began), errors.Is(writeErr, os.ErrDeadlineExceeded))
			})})
		dial().send(opening(1, "/"))
		equal(t, "the server's deadlines", <-results, "3s true 5s true")
		dial().send(opening(1, "/own"))
		equal(t, "the handler's deadlines", <-results, "1s true 9s true")
	})
}

func TestMaxConns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dial := start(t, &Server{Handler: http.HandlerFunc(echo), MaxConns: 1})
		first, second, began := dial(), dial(), time.Now()
		time.AfterFunc(time.Second, func() { first.Close() })
		second.send(whole(1, "/", ""))
		second.expect(1, "200", "/")
		equal(t, "wait", time.Since(began), time.Second)
	})
}

func TestShutdownAnswersARequestThatCrossesIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(100 * time.Millisecond)
			echo(w, r)
		})}
		dial := start(t, s)
		idle, busy := dial(), dial()
		idle.send(whole(1, "/", ""))
		idle.reply()
		busy.send(whole(1, "/busy", ""))
		done, began := make(chan error), time.Now()
		go func() { done <- s.Shutdown(context.Background()) }()
		goodbye := func(p *peer) {
			h, _ := p.next()
			equal(t, "goodbye", h, header{kind: typeStderr, id: 1})
		}

		goodbye(idle)
		idle.send(whole(1, "/crossed", ""))
		idle.expect(1, "200", "/crossed")
		goodbye(idle)
		idle.Close()
		busy.expect(1, "200", "/busy")
		goodbye(busy)
		busy.expectClosed()
		equal(t, "Shutdown", <-done, nil)
		if took := time.Since(began); took < drainGrace || took > 2*drainGrace {
			t.Errorf("a peer that ignores the goodbye held the server for %v", took)
		}
		equal(t, "Serve", s.Serve(&pipeListener{closed: make(chan struct{})}), http.ErrServerClosed)
	})
}

func TestShutdownGivesUpWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Server{Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })}
		start(t, s)().send(whole(1, "/", ""))
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		equal(t, "Shutdown", s.Shutdown(ctx), context.DeadlineExceeded)
	})
}

func listenTCP(t *testing.T) (net.Listener, func() *peer) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l, func() *peer {
		conn, err := net.Dial("tcp", l.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { conn.Close() })
		_ = conn.SetDeadline(time.Now().Add(patience))
		return &peer{t, conn, map[uint16][]byte{}}
	}
}

func TestUnreadBodyDoesNotResetAClosingConnection(t *testing.T) {
	l, dial := listenTCP(t)
	go func() { _ = Serve(l, http.NotFoundHandler()) }()
	p := dial()
	p.send(beginRecord(1, roleResponder, 0), whole(1, "/", strings.Repeat(megabyte, 16))[headerSize+beginSize:])
	p.expect(1, "404", "404 page not found\n")
	p.expectClosed()
}

func TestHalfClosedPeerGetsItsAnswer(t *testing.T) {
	l, dial := listenTCP(t)
	go func() {
		_ = Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			echo(w, r)
		}))
	}()
	p := dial()
	p.send(whole(1, "/", "body"))
	equal(t, "CloseWrite", p.Conn.(*net.TCPConn).CloseWrite(), nil)
	p.expect(1, "200", "/body")
	p.expectClosed()
}

func TestWebServerAddrs(t *testing.T) {
	for list, allowed := range map[string]bool{"192.0.2.1, 127.0.0.1": true, "192.0.2.1": false} {
		t.Setenv("FCGI_WEB_SERVER_ADDRS", list)
		l, dial := listenTCP(t)
		go func() { _ = (&Server{Handler: http.HandlerFunc(echo), ErrorLog: log.New(io.Discard, "", 0)}).Serve(l) }()
		if p := dial(); allowed {
			p.send(whole(1, "/", ""))
			p.expect(1, "200", "/")
		} else {
			p.expectClosed()
		}
	}
}

func TestNilListenerMeansStandardInput(t *testing.T) {
	l, dial := listenTCP(t)
	file, err := l.(*net.TCPListener).File()
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	stdin := os.Stdin
	os.Stdin = file
	s, done := &Server{Handler: http.HandlerFunc(echo)}, make(chan error)
	go func() { done <- s.Serve(nil) }()
	p := dial()
	p.send(whole(1, "/", ""))
	p.expect(1, "200", "/")
	s.Close()
	equal(t, "Serve", <-done, http.ErrServerClosed)
	os.Stdin = stdin
}
