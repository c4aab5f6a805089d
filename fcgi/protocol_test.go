package fcgi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var megabyte = strings.Repeat("0123456789abcdef", 1<<16)

// scatter cuts data into records of random length and padding.
func scatter(rng *rand.Rand, kind byte, id uint16, data []byte) (records [][]byte) {
	for {
		n := min(len(data), 1+rng.IntN(1<<rng.IntN(14)))
		record := appendRecord(nil, kind, id, data[:n])
		record[6] = byte(rng.IntN(256))
		records = append(records, append(record, make([]byte, record[6])...))
		if data = data[n:]; n == 0 {
			return records
		}
	}
}

func TestRequestsSplitPaddedAndInterleavedAnywhere(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := dialHandler(t, echo)
		rng := rand.New(rand.NewPCG(1, 2))
		for range 100 {
			want := map[uint16]string{}
			var queues [][][]byte
			for i := range 1 + rng.IntN(4) {
				id, uri, body := uint16(1+i*300), "/"+megabyte[:rng.IntN(400)], megabyte[i:i+rng.IntN(1<<rng.IntN(18))]
				want[id] = uri + body
				queues = append(queues, slices.Concat([][]byte{beginRecord(id, roleResponder, flagKeepConn)},
					scatter(rng, typeParams, id, pairs("REQUEST_METHOD", "PUT", "REQUEST_URI", uri)), scatter(rng, typeStdin, id, []byte(body))))
			}
			var wire []byte
			for len(queues) > 0 {
				i := rng.IntN(len(queues))
				wire, queues[i] = append(wire, queues[i][0]...), queues[i][1:]
				queues = slices.DeleteFunc(queues, func(q [][]byte) bool { return len(q) == 0 })
			}
			for len(wire) > 0 {
				n := min(len(wire), 1+rng.IntN(1<<rng.IntN(14)))
				p.send(wire[:n])
				wire = wire[n:]
			}
			for range len(want) {
				r := p.reply()
				if r.body != want[r.id] {
					t.Fatalf("request %d: got %d bytes, want %d", r.id, len(r.body), len(want[r.id]))
				}
				delete(want, r.id)
			}
		}
	})
}

func TestSmallResponseIsOneWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := dialHandler(t, echo)
		p.send(whole(1, "/hi", ""))
		got := make([]byte, 1000)
		n, _ := p.Read(got)
		head := "Status: 200 OK\r\nDate: Sat, 01 Jan 2000 00:00:00 GMT\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: 3\r\n\r\n/hi"
		want := "\x01\x06\x00\x01\x00" + string(rune(len(head))) + "\x00\x00" + head +
			"\x01\x06\x00\x01\x00\x00\x00\x00" + "\x01\x03\x00\x01\x00\x08\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00"
		equal(t, "the first write", string(got[:n]), want)
	})
}

func TestConnectionClosesUnlessKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, began := dialHandler(t, echo), time.Now()
		p.send(beginRecord(7, roleResponder, 0), whole(7, "/a", "")[headerSize+beginSize:])
		p.expect(7, "200", "/a")
		p.expectClosed()
		equal(t, "time to close", time.Since(began), 0)
	})
}

func TestManagementRecordsAndRoles(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := start(t, &Server{Handler: http.HandlerFunc(echo), MaxConns: 9, MaxRequestsPerConn: 2})()
		p.send(appendRecord(nil, typeGetValues, 0, pairs("FCGI_MPXS_CONNS", "", "OTHER", "", "FCGI_MAX_REQS", "", "FCGI_MAX_CONNS", "")))
		h, content := p.next()
		equal(t, "type", h.kind, typeGetValuesResult)
		equal(t, "values", string(content), string(pairs("FCGI_MPXS_CONNS", "1", "FCGI_MAX_REQS", "2", "FCGI_MAX_CONNS", "9")))

		p.send(appendRecord(nil, 42, 0, []byte("what")))
		h, content = p.next()
		equal(t, "type", h.kind, typeUnknownType)
		equal(t, "content", string(content), "\x2a\x00\x00\x00\x00\x00\x00\x00")

		p.send(beginRecord(1, 2, flagKeepConn), endOf(typeParams, 1))
		equal(t, "authorizer", p.reply().protocol, statusUnknownRole)

		p.send(opening(1, "/1"), opening(2, "/2"), opening(3, "/3"))
		r := p.reply()
		equal(t, "third request", fmt.Sprint(r.id, r.protocol), fmt.Sprint(3, statusOverloaded))
		p.send(appendRecord(nil, 42, 2, []byte("skipped")), endOf(typeStdin, 3), endOf(typeStdin, 2))
		p.expect(2, "200", "/2")
	})
}

func TestSlowHandlerDoesNotBlockItsConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		p := dialHandler(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/slow" {
				<-release
			}
			echo(w, r)
		})
		p.send(whole(1, "/slow", ""))
		p.send(opening(2, "/slow"), stream(typeStdin, 2, []byte(megabyte)), whole(3, "/quick", ""))
		p.expect(3, "200", "/quick")
		close(release)
		p.expect(1, "200", "/slow")
		p.send(endOf(typeStdin, 2))
		p.expect(2, "200", "/slow"+megabyte)
	})
}

func TestAbortCancelsAndEndsOnce(t *testing.T) {
	for name, first := range map[string][]byte{"body complete": whole(1, "/wait", ""), "body open": opening(1, "/wait")} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var cause, writeErr error
				p := dialHandler(t, func(w http.ResponseWriter, r *http.Request) {
					if r.URL.Path != "/wait" {
						echo(w, r)
						return
					}
					if _, err := io.ReadAll(r.Body); err != nil && !errors.Is(err, ErrRequestAborted) {
						t.Errorf("reading: %v", err)
					}
					<-r.Context().Done()
					cause = context.Cause(r.Context())
					_, writeErr = io.WriteString(w, megabyte)
				})
				p.send(first)
				p.send(endOf(typeAbortRequest, 1), endOf(typeAbortRequest, 1))
				p.expect(1, "", "")
				p.send(whole(1, "/again", ""))
				p.expect(1, "200", "/again")
				synctest.Wait()
				equal(t, "cause", cause, ErrRequestAborted)
				equal(t, "write", writeErr, ErrRequestAborted)
				p.expectClosed()
			})
		})
	}
}

func TestClosedConnectionCancels(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause := make(chan error)
		p := dialHandler(t, func(_ http.ResponseWriter, r *http.Request) {
			<-r.Context().Done()
			cause <- context.Cause(r.Context())
		})
		p.send(whole(1, "/", ""))
		p.Close()
		equal(t, "cause", <-cause, ErrConnClosed)
	})
}

func TestIgnoredBodyLeavesTheConnectionUsable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := dialHandler(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL) })
		for _, uri := range []string{"/first", "/second"} {
			p.send(whole(1, uri, megabyte))
			p.expect(1, "200", uri)
		}

		// An endless upload delays the answer only briefly.
		began := time.Now()
		p.send(opening(1, "/endless"))
		go func() {
			for range 100 {
				time.Sleep(100 * time.Millisecond)
				_, _ = p.Write(stream(typeStdin, 1, []byte("more")))
			}
		}()
		p.expect(1, "200", "/endless")
		equal(t, "delay", time.Since(began), discardWait)
		time.Sleep(time.Minute)
	})
}

func TestWritingBeforeReading(t *testing.T) {
	h := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, megabyte)
		if _, err := io.Copy(w, r.Body); err != nil {
			fmt.Fprint(w, err)
		}
	}
	synctest.Test(t, func(t *testing.T) {
		p := dialHandler(t, h)
		p.send(whole(1, "/", megabyte))
		p.expect(1, "200", megabyte+megabyte)

		p = start(t, &Server{Handler: http.HandlerFunc(h), MaxSpoolBytes: 100_000})()
		p.send(whole(1, "/", megabyte))
		if body := p.reply().body; !strings.HasSuffix(body, ErrSpoolFull.Error()) || len(body) > len(megabyte)+200_000 {
			t.Errorf("got %d bytes, ending in %q", len(body), body[len(body)-40:])
		}
	})
}

func TestBodiesStreamWithBackPressure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := dialHandler(t, func(w http.ResponseWriter, r *http.Request) {
			equal(t, "EnableFullDuplex", http.NewResponseController(w).EnableFullDuplex(), nil)
			_, _ = io.Copy(w, r.Body)
		})
		wire := whole(1, "/", megabyte)
		_ = p.SetWriteDeadline(time.Now().Add(time.Second))
		n, _ := p.Write(wire)
		if n > 200<<10 {
			t.Fatalf("the server took %d bytes while its response was not read", n)
		}
		_ = p.SetWriteDeadline(time.Time{})
		p.offer(wire[n:])
		p.expect(1, "200", megabyte)
	})
}

func TestFlushReachesAPeerThatWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := dialHandler(t, func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Set("Status", "500")
			w.(http.Flusher).Flush()
			echo(w, r)
		})
		p.send(opening(1, "/"))
		if _, head := p.next(); !strings.HasSuffix(string(head), "\r\n\r\n") || strings.Contains(string(head), "500") {
			t.Errorf("got %q, want the headers", head)
		}
		p.send(stream(typeStdin, 1, []byte("late")), endOf(typeStdin, 1))
		p.expect(1, "200", "/late")
	})
}

func TestPanicAndGoexitSpareTheConnection(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged strings.Builder
		p := start(t, &Server{ErrorLog: log.New(&logged, "", 0), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch r.URL.Path {
			case "/panic":
				fmt.Fprint(w, "half")
				panic("boom")
			case "/exit":
				runtime.Goexit()
			}
			echo(w, r)
		})})()
		for _, uri := range []string{"/panic", "/exit"} {
			p.send(whole(1, uri, ""))
			p.expect(1, "502", "502 Bad Gateway\n")
		}
		p.send(whole(1, "/fine", ""))
		p.expect(1, "200", "/fine")
		equal(t, "panics logged", strings.Count(logged.String(), ": boom"), 1)
	})
}

func TestRetainedRequestSeesNoOtherData(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests []*http.Request
		var writers []http.ResponseWriter
		p := dialHandler(t, func(w http.ResponseWriter, r *http.Request) {
			for _, old := range writers {
				if _, err := fmt.Fprint(old, "stale"); err == nil {
					t.Error("a finished response took a write")
				}
			}
			requests, writers = append(requests, r), append(writers, w)
			w.Header().Set("X-Id", r.Header.Get("X-Id"))
			fmt.Fprint(w, "fresh")
		})
		for i := range 20 {
			id := fmt.Sprint(i)
			p.send(whole(1, "/"+id, "body "+id, "HTTP_X_ID", id, "HTTP_X_NEXT", "next", "REMOTE_USER", id))
			p.expect(1, "200", "fresh")
		}
		for i, r := range requests {
			r.Header.Add("X-Id", "added")
			body, err := io.ReadAll(r.Body)
			equal(t, "retained", fmt.Sprint(r.URL, r.Header, ProcessEnv(r), writers[i].Header(), len(body), err, r.Context().Err()),
				fmt.Sprintf("/%d map[X-Id:[%[1]d added] X-Next:[next]] map[REMOTE_USER:%[1]d] map[X-Id:[%[1]d]] 0 %v %v", i, http.ErrBodyReadAfterClose, context.Canceled))
		}
	})
}

func TestParams(t *testing.T) {
	for _, tc := range []struct {
		params []string
		want   string
	}{
		{[]string{"REQUEST_URI", "/a%2Fb?x", "SCRIPT_NAME", "/other"}, "/a%2Fb?x /a/b"},
		{[]string{"SCRIPT_NAME", "/app", "PATH_INFO", "/50% a?b", "QUERY_STRING", "q=1"}, "/app/50%25%20a%3Fb?q=1 /app/50% a?b"},
		{[]string{"SCRIPT_NAME", "/", "PATH_INFO", "/x"}, "/x /x"},
		{[]string{"PATH_INFO", "/only"}, "/only /only"},
		{[]string{"REQUEST_URI", "//double"}, "//double //double"},
		{[]string{"HTTPS", "on"}, "/ / tls"},
		{[]string{"HTTPS", "off", "REQUEST_SCHEME", "http"}, "/ /"},
		{[]string{"REMOTE_ADDR", "::1", "REMOTE_PORT", "9"}, "/ / [::1]:9"},
		{[]string{"SERVER_NAME", "a.test", "SERVER_PORT", "8080"}, "/ / a.test:8080"},
		{[]string{"SERVER_NAME", "a.test", "HTTP_HOST", "b.test"}, "/ / b.test"},
		{[]string{"SERVER_PROTOCOL", "HTTP/2"}, "/ / HTTP/2.0"},
		{[]string{"CONTENT_LENGTH", "5"}, "/ / unexpected EOF"},
		{[]string{"CONTENT_LENGTH", "five"}, "400 Bad Request"},
		{[]string{"REQUEST_URI", "/%zz"}, "400 Bad Request"},
		{[]string{"REQUEST_METHOD", ""}, "400 Bad Request"},
	} {
		synctest.Test(t, func(t *testing.T) {
			p := dialHandler(t, func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprintln(w, r.RequestURI, r.URL.Path, r.Host, strings.TrimPrefix(r.RemoteAddr, "pipe"), strings.TrimPrefix(r.Proto, "HTTP/1.1"))
				if r.TLS != nil {
					fmt.Fprint(w, "tls")
				}
				if _, err := io.ReadAll(r.Body); err != nil {
					fmt.Fprint(w, err)
				}
			})
			p.send(whole(1, "", "", tc.params...))
			equal(t, fmt.Sprint(tc.params), strings.Join(strings.Fields(p.reply().body), " "), tc.want)
		})
	}
}

func TestHeadersLongerThanARecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := dialHandler(t, func(w http.ResponseWriter, r *http.Request) { w.Header().Set("X-Big", r.Header.Get("X-Big")) })
		p.send(whole(1, "/", "", "HTTP_X_BIG", megabyte[:200_000]))
		equal(t, "header intact", p.reply().header.Get("X-Big") == megabyte[:200_000], true)
	})
}
