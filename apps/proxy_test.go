package apps

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
)

func TestProxyKeepsHostAndPath(t *testing.T) {
	echo := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/plain")
		fmt.Fprint(w, r.Host, r.RequestURI)
	})}
	defer echo.Close()
	for scheme, l := range map[string]net.Listener{
		"http://":      must(net.Listen("tcp", "127.0.0.1:0")),
		"http+unix://": must(net.Listen("unix", filepath.Join(shortDir(t), "up.sock"))),
	} {
		go func() { _ = echo.Serve(l) }()
		for _, tuned := range []string{"--tuned=false", "--tuned"} {
			c := startApp(t, "http", "go-proxy", "--upstream", scheme+l.Addr().String(), tuned).dial(t)
			c.send("GET /a?b=c HTTP/1.1\r\nHost: a.test\r\n\r\n").expect("a.test/a?b=c")
		}
	}
}

func TestOnlyTheTunedProxyKeepsABurstsConnections(t *testing.T) {
	const burst = 8
	for tuned, want := range map[bool]int32{false: 2*burst - 2, true: burst} {
		var opened atomic.Int32
		var arrived, answered sync.WaitGroup
		upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			arrived.Done()
			arrived.Wait()
			fmt.Fprint(w, Greeting)
		}))
		upstream.Config.ConnState = func(_ net.Conn, state http.ConnState) {
			if state == http.StateNew {
				opened.Add(1)
			}
		}
		upstream.Start()
		proxy := must(Proxy{Upstream: upstream.URL, Tuned: tuned, Pool: 100}.Handler())
		for range 2 {
			arrived.Add(burst)
			for range burst {
				answered.Go(func() { call(proxy, "/") })
			}
			answered.Wait()
		}
		upstream.Close()
		if opened.Load() != want {
			t.Errorf("tuned=%v opened %d connections, want %d", tuned, opened.Load(), want)
		}
	}
}
