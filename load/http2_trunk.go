package load

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"
)

// trunk is the HTTP/2 connection that Config.Streams callers share, and is opened again as needed.
type trunk struct {
	plan     *plan
	endpoint *endpoint
	traffic  *traffic

	mu sync.Mutex
	// open ends with the one in use. Those before it finish their last requests.
	open []*multiplexed
	// waiting are for the connection that is being dialled.
	waiting []*caller
}

func (p *plan) newTrunks(t *traffic) (trunks []*trunk) {
	for _, e := range p.endpoints {
		trunks = append(trunks, &trunk{plan: p, endpoint: e, traffic: t})
	}
	return trunks
}

// send starts a request, whose end c.landed hears of, on another goroutine.
func (c *caller) send(ctx context.Context, deadline time.Time, r *request) {
	c.ctx, c.deadline, c.turnedAway = ctx, deadline, false
	c.board(r)
}

func (c *caller) board(r *request) {
	c.reply.begin(r)
	c.trunks[r.endpoint.index].carry(c)
}

// land sends a request again that the server did not take.
func (c *caller) land() {
	if c.err == nil || c.ctx.Err() != nil || !errors.Is(c.err, errUnread) && !errors.Is(c.err, errMovedOn) {
		c.landed()
		return
	}
	if errors.Is(c.err, errUnread) {
		c.resent++
	}
	c.board(c.reply.request)
}

// await is call, over HTTP/2.
func (c *caller) await(ctx context.Context, deadline time.Time, r *request) (connected bool, err error) {
	landed := make(chan struct{})
	c.landed = func() { close(landed) }
	c.send(ctx, deadline, r)
	select {
	case <-landed:
	case <-ctx.Done():
		c.hangUp(r.endpoint)
		<-landed
	}
	return c.connected, c.err
}

func (t *trunk) current() *multiplexed {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.last()
}

func (t *trunk) last() *multiplexed {
	if len(t.open) == 0 {
		return nil
	}
	return t.open[len(t.open)-1]
}

func (t *trunk) carry(c *caller) {
	m := t.current()
	if m != nil && m.start(c) {
		return
	}
	t.mu.Lock()
	if t.last() != m {
		t.mu.Unlock()
		t.carry(c)
		return
	}
	defer t.mu.Unlock()
	t.waiting = append(t.waiting, c)
	if len(t.waiting) == 1 {
		go t.dialFor(c)
	}
}

// dialFor opens a connection within the first waiting request's time.
func (t *trunk) dialFor(first *caller) {
	ctx, cancel := context.WithDeadline(first.ctx, first.deadline)
	defer cancel()
	m, waiting, err := t.dial(ctx, false)
	for _, c := range waiting {
		switch {
		case err == nil && m.start(c):
		case c.ctx.Err() == nil && (err == nil || causeOf(err) == CauseTimeout && time.Now().Before(c.deadline)):
			t.carry(c)
		default:
			c.connected, c.err = false, dialError(t.endpoint, cmp.Or(err, c.ctx.Err()))
			c.landed()
		}
	}
	// Only now may it find the connection closed, which is then a failure of these requests and no cause to dial for ever.
	if err == nil {
		m.read()
	}
}

// dial also returns who has waited for it.
func (t *trunk) dial(ctx context.Context, forLater bool) (m *multiplexed, waiting []*caller, err error) {
	s, err := dialStream(ctx, t.plan, t.endpoint, t.traffic)
	t.mu.Lock()
	defer t.mu.Unlock()
	waiting, t.waiting = t.waiting, nil
	if err != nil {
		return nil, waiting, err
	}
	s.kept = forLater
	m = newMultiplexed(s)
	t.open = append(slices.DeleteFunc(t.open, func(old *multiplexed) bool {
		_, closed := old.state()
		return closed
	}), m)
	return m, waiting, nil
}

// connect makes sure of a connection, while no request is under way.
func (t *trunk) connect(ctx context.Context) error {
	if m := t.current(); m != nil {
		if retired, _ := m.state(); !retired {
			return nil
		}
	}
	m, _, err := t.dial(ctx, true)
	if err == nil {
		go m.read()
	}
	return err
}

func (t *trunk) close() {
	t.mu.Lock()
	open := t.open
	t.open = nil
	t.mu.Unlock()
	for _, m := range open {
		m.close()
	}
}

// runStreams is runClosed over HTTP/2, where each request is started by the end of the one before.
func (w *portable) runStreams(ctx context.Context, callers []caller) {
	var group sync.WaitGroup
	group.Add(len(callers))
	for i := range callers {
		c := &callers[i]
		next := func() {
			if r := w.take(ctx, c); r != nil {
				c.send(ctx, w.start.Add(c.began+r.timeout), r)
			} else {
				group.Done()
			}
		}
		c.landed = func() {
			c.free = w.count(ctx, c, c.err)
			if c.connected || causeOf(c.err) == CauseTimeout {
				next()
				return
			}
			go func() {
				w.pause(ctx, c)
				next()
			}()
		}
		next()
	}
	over := make(chan struct{})
	go func() {
		group.Wait()
		close(over)
	}()
	select {
	case <-over:
	case <-ctx.Done():
		w.disconnect()
		<-over
	}
}
