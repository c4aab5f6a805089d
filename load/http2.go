package load

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/http2/hpack"
)

// This file has the life of one HTTP/2 connection, and what it sends.
//
// A request gets no goroutine of its own. The connection's reader counts each response and
// starts the next request, and all that it has started leave in one write before it reads again.

// flight is a caller's request on an HTTP/2 connection.
type flight struct {
	deadline time.Time
	// landed is called once, with no lock held, when err and connected say how it went.
	landed    func()
	err       error
	connected bool
	// turnedAway says that a new connection has ended in good order without taking any request.
	turnedAway bool

	id     uint32
	unsent []byte // of the body
	window int64  // how much of that the server would take
	// received is of the response's body, and owed is the part that the server has no new window for.
	received, owed int64
}

// multiplexed is an HTTP/2 connection.
type multiplexed struct {
	*stream
	mu      sync.Mutex
	flying  []*caller // by rising id
	arrived []*caller // whose landed is still to be called
	started int
	retired bool // it takes no more requests, and closes after its last
	closed  bool
	timer   *time.Timer
	armed   time.Time // when that fires; zero if it will not

	out, spare       []byte
	holding, writing bool
	encoder          *hpack.Encoder
	block            bytes.Buffer
	// window is the connection's for sending, and firstWindow each new stream's.
	window, firstWindow int64

	incoming
}

// newMultiplexed takes over a stream that has been dialled, and has agreed on h2 if it is
// encrypted. Nothing is written until read runs.
func newMultiplexed(s *stream) *multiplexed {
	m := &multiplexed{stream: s, holding: true, out: appendPreface(nil), window: defaultWindow, firstWindow: defaultWindow}
	m.encoder, m.decoder = hpack.NewEncoder(&m.block), hpack.NewDecoder(defaultTableSize, m.takeField)
	m.decoder.SetMaxStringLength(MaxHeaderBytes)
	m.timer = time.AfterFunc(forever, m.expire)
	return m
}

// start sends a caller's request, unless the connection takes no more.
func (m *multiplexed) start(c *caller) bool {
	m.mu.Lock()
	if m.retired || c.ctx.Err() != nil {
		m.mu.Unlock()
		return false
	}
	r := c.reply.request
	c.id, c.unsent, c.window, c.received, c.owed = uint32(2*m.started+1), r.body, m.firstWindow, 0, 0
	m.flying = append(m.flying, c)
	m.started++
	m.retired = r.closes || m.started == m.plan.RequestsPerConn || c.id == lastStream
	m.block.Reset()
	for _, field := range r.fields {
		_ = m.encoder.WriteField(field) // a buffer takes everything
	}
	m.out = appendHeaders(m.out, c.id, m.block.Bytes(), len(r.body) == 0)
	m.sendBody(c)
	m.arm(c.deadline)
	m.flush()
	m.mu.Unlock()
	return true
}

// sendBody sends as much as the server's windows allow. It waits for the server's settings,
// since Go's server resets a stream that overruns a window which it is still to announce.
func (m *multiplexed) sendBody(c *caller) {
	for m.greeted && len(c.unsent) > 0 && min(m.window, c.window) > 0 {
		n := min(int64(len(c.unsent)), m.window, c.window, largestFrame)
		var flags byte
		if n == int64(len(c.unsent)) {
			flags = flagEndStream
		}
		m.out = appendFrame(m.out, frameData, flags, c.id, c.unsent[:n])
		c.unsent, c.window, m.window = c.unsent[n:], c.window-n, m.window-n
	}
}

// flush is called with the lock held, and gives it up meanwhile.
func (m *multiplexed) flush() {
	if m.holding || m.writing || len(m.out) == 0 {
		return
	}
	m.writing = true
	if len(m.out) <= smallRequest {
		m.write()
		return
	}
	// A server may answer, or echo, before it has read a large request.
	go func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.write()
	}()
}

func (m *multiplexed) write() {
	for len(m.out) > 0 {
		data := m.out
		m.out = m.spare[:0]
		m.mu.Unlock()
		_, _ = m.conn.Write(data) // reading tells more than this error would
		m.mu.Lock()
		m.spare = data
	}
	m.writing = false
}

// read runs for as long as the connection is open, so that it also hears of an end while idle.
func (m *multiplexed) read() {
	m.counted.beforeRead = func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.holding = false
		m.flush()
	}
	m.mu.Lock()
	for !m.closed {
		m.mu.Unlock()
		n, err := m.conn.Read(m.buffer[m.held:])
		m.mu.Lock()
		m.holding = true
		if fault := m.takeFrames(n); fault != nil {
			m.end(func(*caller) error { return fault })
		} else if err != nil {
			m.end(func(c *caller) error { return m.explain(c, err) })
		}
		m.deliver()
	}
	m.mu.Unlock()
}

// explain says what the end of the connection means for a request.
func (m *multiplexed) explain(c *caller, err error) error {
	switch {
	case !m.greeted && !m.endpoint.secure:
		return errNoHTTP2
	case causeOf(err) != CauseReset:
		return err
	case len(m.flying) == 1: // with more, nobody can tell which of them the server has read
		return m.explainEnd(&c.reply, err, 1)
	}
	return &Error{CauseReset, c.reply.cutShort()}
}

// finish takes a request off the connection.
func (m *multiplexed) finish(c *caller, err error) {
	i := slices.Index(m.flying, c)
	m.flying, m.arrived = slices.Delete(m.flying, i, i+1), append(m.arrived, c)
	c.err, c.connected = err, true
	if err == nil {
		m.served++
		m.kept = true
		m.endpoint.noteAnswer(m.served)
	}
}

// end finishes every request, and retires the connection.
func (m *multiplexed) end(why func(*caller) error) {
	for _, c := range m.flying {
		c.err, c.connected = why(c), true
	}
	m.flying, m.arrived, m.retired = nil, append(m.arrived, m.flying...), true
}

// deliver tells those who have arrived, and closes a connection that is done. It gives the lock up meanwhile.
func (m *multiplexed) deliver() {
	arrived, done := m.arrived, m.retired && len(m.flying) == 0 && !m.closed
	m.arrived, m.closed = nil, m.closed || done
	m.mu.Unlock()
	if done {
		m.timer.Stop()
		m.stream.close()
	}
	for _, c := range arrived {
		c.land()
	}
	m.mu.Lock()
	if m.arrived == nil {
		m.arrived = arrived[:0]
	}
}

func (m *multiplexed) arm(deadline time.Time) {
	if m.armed.IsZero() || deadline.Before(m.armed) {
		m.armed = deadline
		m.timer.Reset(time.Until(deadline))
	}
}

// expire fails the requests that are overdue. The connection may be dead, so it takes no more after that.
func (m *multiplexed) expire() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.armed = time.Time{}
	now := time.Now()
	for _, c := range slices.Clone(m.flying) {
		if c.deadline.After(now) {
			m.arm(c.deadline)
			continue
		}
		m.out, m.retired = appendNumber(m.out, frameReset, c.id, codeCancel), true
		m.finish(c, &Error{CauseTimeout, c.reply.overdue()})
	}
	m.deliver()
	if !m.closed {
		m.flush()
	}
}

var errHungUp = errors.New("the connection was given up")

func (m *multiplexed) close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.end(func(*caller) error { return errHungUp })
	m.deliver()
}

func (m *multiplexed) state() (retired, closed bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.retired, m.closed
}
