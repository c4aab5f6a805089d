package apps

import (
	"cmp"
	"fmt"
	"log"
	"math"
	"net/http"
	"net/http/pprof"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"
)

// maxLeak keeps a forgotten experiment from taking the machine's memory.
const maxLeak = 2 << 30

// Hello is the plain app, with costs that an experiment can turn on.
type Hello struct {
	Size       int           // bytes of body
	PadHeaders int           // bytes of response head that the client sees; 0 leaves it bare
	Work       int           // rounds of arithmetic a request
	Sleep      time.Duration // wait a request
	Workers    int           // requests in service at once; 0 is no limit
	Garbage    int           // bytes allocated and dropped a request
	Leak       int           // bytes allocated and kept a request
}

type helloHandler struct {
	Hello
	body    []byte
	headers []header
	workers chan struct{}

	mu     sync.Mutex
	leaked [][]byte
}

type header struct {
	name   string
	values []string
}

// Handler checks the settings and returns the app.
func (h Hello) Handler() (http.Handler, error) {
	if err := cmp.Or(inRange("size", h.Size, 0, MaxSize), inRange("pad-headers", h.PadHeaders, 0, 4000),
		inRange("work", h.Work, 0, math.MaxInt32), inRange("workers", h.Workers, 0, 1<<20),
		inRange("garbage", h.Garbage, 0, MaxSize), inRange("leak", h.Leak, 0, MaxSize)); err != nil {
		return nil, err
	}
	if h.Sleep < 0 {
		return nil, fmt.Errorf("--sleep is %v; use 0 or more", h.Sleep)
	}
	handler := &helloHandler{Hello: h, body: body(h.Size),
		headers: []header{{"Content-Type", textPlain}, {"Content-Length", []string{strconv.Itoa(h.Size)}}}}
	if h.Workers > 0 {
		handler.workers = make(chan struct{}, h.Workers)
	}
	var err error
	if h.PadHeaders > 0 {
		handler.headers, err = padded(handler.headers, h.PadHeaders)
	}
	return handler, err
}

// padded makes the head total bytes long. nginx sends "Server: nginx" and
// "Connection: keep-alive" in place of the app's own, so with stand-ins of the
// same length the head is equal on every via, and the app need not know which.
func padded(headers []header, total int) ([]header, error) {
	headers = append(headers, header{"Server", []string{"hello"}}, header{"Connection", []string{"keep-alive"}})
	bare := len("HTTP/1.1 200 OK\r\nDate: " + http.TimeFormat + "\r\n\r\n")
	for _, h := range headers {
		bare += len(h.name + ": " + h.values[0] + "\r\n")
	}
	// Not X-Pad, which nginx drops from a proxied response.
	const frame = len("Pad: \r\n")
	switch {
	case total == bare:
		return headers, nil
	case total <= bare+frame:
		return nil, fmt.Errorf("--pad-headers is %d; with this body use %d, or %d or more", total, bare, bare+frame+1)
	}
	return append(headers, header{"Pad", []string{strings.Repeat("x", total-bare-frame)}}), nil
}

func (h *helloHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// One comparison, where a ServeMux would cost every request a lookup.
	if r.URL.Path == "/debug/pprof/profile" {
		pprof.Profile(w, r)
		return
	}
	h.spend()
	head := w.Header()
	for _, header := range h.headers {
		head[header.name] = header.values
	}
	w.Write(h.body)
}

func (h *helloHandler) spend() {
	if h.workers != nil {
		h.workers <- struct{}{}
		defer func() { <-h.workers }()
	}
	if h.Work > 0 {
		runtime.KeepAlive(spin(h.Work))
	}
	if h.Garbage > 0 {
		runtime.KeepAlive(allocate(h.Garbage))
	}
	if h.Leak > 0 {
		h.leak()
	}
	if h.Sleep > 0 {
		time.Sleep(h.Sleep)
	}
}

// spin does a fixed amount of work, not a fixed time of it, so that it slows
// with the machine as real code does. Each round needs the one before.
//
//go:noinline
func spin(rounds int) uint64 {
	x := uint64(rounds)
	for range rounds {
		x ^= x << 13
		x ^= x >> 7
		x ^= x << 17
	}
	return x
}

// allocate writes to each page, since untouched memory is not resident.
//
//go:noinline
func allocate(size int) []byte {
	b := make([]byte, size)
	for i := 0; i < size; i += 4096 {
		b[i] = 1
	}
	return b
}

func (h *helloHandler) leak() {
	h.mu.Lock()
	defer h.mu.Unlock()
	// Each piece also costs its slice header.
	pieces := maxLeak / (h.Leak + 24)
	if len(h.leaked) == pieces {
		return
	}
	if h.leaked = append(h.leaked, allocate(h.Leak)); len(h.leaked) == pieces {
		log.Printf("--leak has reached its limit of %d GiB and keeps no more", maxLeak>>30)
	}
}
