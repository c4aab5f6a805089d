package fcgi

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// A plainPipe passes for a socket, whose writes may go on after a timeout.
type plainPipe struct{ net.Conn }

func (plainPipe) SyscallConn() (syscall.RawConn, error) { return nil, errors.ErrUnsupported }

func openAt(s *Server, at time.Time) (n int) {
	time.Sleep(time.Until(at))
	s.update(func() { n = len(s.conns) })
	return n
}

func TestAStallCountsFromTheLastByte(t *testing.T) {
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		begin   []byte
		move    func(*peer)
	}{
		"a slow reader": {echo, whole(1, "/", megabyte), func(p *peer) { _, _ = p.Read(make([]byte, 10)) }},
		"a slow upload": {echo, opening(1, "/"), func(p *peer) { p.send(stream(typeStdin, 1, []byte("x"))) }},
		"a slow upload to a handler that writes first": {
			func(w http.ResponseWriter, r *http.Request) {
				w.(http.Flusher).Flush()
				_, _ = io.Copy(w, r.Body)
			},
			slices.Concat(opening(1, "/", "CONTENT_LENGTH", "9000000"), stream(typeStdin, 1, []byte(megabyte))),
			func(p *peer) { p.send(stream(typeStdin, 1, []byte("x"))) },
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := &Server{Handler: c.handler}
				p := start(t, s)()
				p.send(c.begin)
				for range 10 {
					time.Sleep(55 * time.Second)
					c.move(p)
				}
				last := time.Now()
				equal(t, "connections just before the limit", openAt(s, last.Add(59*time.Second)), 1)
				equal(t, "connections soon after it", openAt(s, last.Add(65*time.Second)), 0)
			})
		})
	}
}

func TestAWrappedConnectionIsNeverWrittenToAfterATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Server{Handler: http.HandlerFunc(echo)}
		p, began := startOn(t, s, func(c net.Conn) net.Conn { return c })(), time.Now()
		p.send(whole(1, "/", megabyte))
		_, _ = p.Read(make([]byte, 10))
		equal(t, "connections just before the limit", openAt(s, began.Add(59*time.Second)), 1)
		equal(t, "connections soon after it", openAt(s, began.Add(62*time.Second)), 0)
	})
}

func TestAnIdleStreamIsKeptAndItsCloseIsNotified(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waited := make(chan time.Duration, 1)
		p := dialHandler(t, func(w http.ResponseWriter, _ *http.Request) {
			began := time.Now()
			w.(http.Flusher).Flush()
			<-w.(interface{ CloseNotify() <-chan bool }).CloseNotify()
			waited <- time.Since(began)
		})
		p.send(whole(1, "/", "body"))
		p.next()
		time.Sleep(time.Hour)
		p.Close()
		equal(t, "the handler's wait", <-waited, time.Hour)
	})
}

func TestRunningRequestsShareOneBoundOnParams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		p := dialHandler(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/wait" {
				<-release
			}
		})
		defer close(release)
		large := func(id uint16, path string) []byte { return whole(id, path, "", "A", megabyte[1000:]) }
		for range 2 * paramsPerConn { // those that have ended no longer count
			p.send(large(1, "/"))
			p.expect(1, "200", "")
		}
		for id := uint16(1); id <= paramsPerConn; id++ {
			p.send(large(id, "/wait"))
		}
		p.offer(large(9, "/wait"))
		p.expect(9, "431", "431 Request Header Fields Too Large\n")
	})
}

func TestTemporaryFilesShareOneBound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		release := make(chan struct{})
		s := &Server{MaxTotalSpoolBytes: 3 << 19, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.(http.Flusher).Flush()
			<-release
			_, err := io.Copy(io.Discard, r.Body)
			fmt.Fprint(w, errors.Is(err, ErrSpoolFull))
		})}
		dial := start(t, s)
		first, second := dial(), dial()
		for _, p := range []*peer{first, second} {
			p.offer(whole(1, "/", megabyte))
			p.next()
		}
		close(release)
		first.expect(1, "200", "false")
		second.expect(1, "200", "true")
		synctest.Wait()
		equal(t, "bytes that still count", s.spooled.Load(), 0)
		second.offer(whole(1, "/", megabyte))
		second.expect(1, "200", "false")
	})
}

func TestAnUploadThatWasAnsweredEarlyMayNotStallEither(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &Server{Handler: http.NotFoundHandler()}
		dial := start(t, s)
		stalled, finished := dial(), dial()
		for _, p := range []*peer{stalled, finished} {
			p.send(opening(1, "/"))
			p.reply()
		}
		finished.send(endOf(typeStdin, 1))
		equal(t, "connections after a stall", openAt(s, time.Now().Add(65*time.Second)), 1)
		stalled.expectClosed()
	})
}
