package fcgi

import (
	"sync"
	"time"
)

// watchInterval is the longest that a handler keeps its connection from being read.
const watchInterval = 10 * time.Millisecond

// A watchdog gives a new reader to connections whose reader is inside a handler.
// Quick handlers thus need no goroutine or timer of their own, while a slow one
// still learns of an abort or a close. An idle server's watchdog does not run.
type watchdog struct {
	mu    sync.Mutex
	conns []*conn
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
	for _, c := range conns {
		c.replaceReader()
	}
}
