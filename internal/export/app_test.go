package export

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/servebench/servebench/fcgi"
	"github.com/servebench/servebench/serve"
)

// seen is what the app says of a request, and of itself.
type seen struct {
	URI, Host, Body, Argument, Text, Extra, Proxy string
	Header                                        http.Header
	PID                                           int
}

// longerThanATimeout outlasts the minute that proxies commonly allow.
const longerThanATimeout = 65 * time.Second

// TestMain lets the test binary be the app that a unit starts.
func TestMain(m *testing.M) {
	if os.Getenv("EXPORT_TEST_APP") == "" {
		os.Exit(m.Run())
	}
	if err := serve.Run(testApp()); err != nil {
		log.Fatal(err)
	}
}

func testApp() http.Handler {
	var crashes atomic.Int64
	var crowd sync.WaitGroup
	crowd.Add(crowdSize)
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		env := fcgi.ProcessEnv(r)
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(seen{r.RequestURI, r.Host, fmt.Sprintf("%x", sha256.Sum256(body)), os.Args[1], os.Getenv("TEXT"), env["EXTRA"], env["HTTP_PROXY"], r.Header, os.Getpid()})
	})
	mux.HandleFunc("/text", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat("some words ", 500)) })
	mux.HandleFunc("/peer", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RemoteAddr) })
	mux.HandleFunc("/crowd", func(http.ResponseWriter, *http.Request) { crowd.Done(); crowd.Wait() })
	mux.HandleFunc("/crash", func(http.ResponseWriter, *http.Request) { crashes.Add(1); panic(http.ErrAbortHandler) })
	mux.HandleFunc("/crashes", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, crashes.Load()) })
	mux.HandleFunc("/stream", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for range longerThanATimeout / (5 * time.Second) {
			fmt.Fprint(w, "data: more\n\n")
			_ = http.NewResponseController(w).Flush()
			time.Sleep(5 * time.Second)
		}
		fmt.Fprint(w, "data: the end\n\n")
	})
	mux.HandleFunc("/socket", func(w http.ResponseWriter, r *http.Request) {
		conn, buffered, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer conn.Close()
		if strings.EqualFold(r.Header.Get("Upgrade"), "websocket") && strings.EqualFold(r.Header.Get("Connection"), "upgrade") {
			// The answer to the key of RFC 6455's example.
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Accept: s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\n\r\n")
			_, _ = io.Copy(conn, buffered)
		}
	})
	return mux
}

// crowdSize requests at once leave a proxy with as many idle connections.
const crowdSize = 40
