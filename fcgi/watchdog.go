package fcgi

import (
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// watchInterval is the longest that a handler keeps its connection from being read.
	watchInterval = 10 * time.Millisecond
	// An interval with this many connections and requests means that requests are queueing.
	crowdConns, crowdRequests = 32, 100
)

// A watchdog gives a new reader to connections whose reader is inside a handler.
// Quick handlers thus need no goroutine or timer of their own, while a slow one
// still learns of an abort or a close. An idle server's watchdog does not run.
type watchdog struct {
	mu    sync.Mutex
	conns []*conn
	// crowded says that the last interval was a busy one, on a single CPU.
	crowded atomic.Bool
}

func (w *watchdog) watch(c *conn) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.conns) == 0 {
		time.AfterFunc(watchInterval, w.check)
	}
	w.conns = append(w.conns, c)
}

func (w *watchdog) check() {
	w.mu.Lock()
	conns := w.conns
	w.conns = make([]*conn, 0, len(conns))
	w.mu.Unlock()
	requests := 0
	for _, c := range conns {
		requests += c.replaceReader()
	}
	oneCPU := runtime.NumCPU() == 1 && runtime.GOMAXPROCS(0) == 1
	w.crowded.Store(oneCPU && len(conns) >= crowdConns && requests >= crowdRequests)
}
