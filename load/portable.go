package load

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// errUnread says that a request should be sent again on a new connection.
var errUnread = errors.New("the server closed the connection without reading the request")

// caller carries one request at a time.
type caller struct {
	turn
	plan     *plan
	visitor  *visitor  // nil unless there is a mix
	sessions []*stream // one for each endpoint; nil if closed
	reply    reply
	traffic  traffic
	resent   int64

	// Over HTTP/2 it has these in place of sessions.
	trunks []*trunk
	ctx    context.Context
	flight
}

func (c *caller) prepare(p *plan) {
	c.plan, c.sessions = p, make([]*stream, len(p.endpoints))
	if p.HTTP2 {
		c.trunks = p.newTrunks(&c.traffic)
	}
}

// portable is the engine that needs only package net. It is a single worker.
type portable struct {
	callers []caller

	mu    sync.Mutex // guards tally
	tally *tally
	start time.Time
}

func newPortable(p *plan) *portable {
	w := &portable{callers: make([]caller, p.Connections)}
	for i := range w.callers {
		c := &w.callers[i]
		c.prepare(p)
		c.visitor, c.trunks = p.newVisitor(i), w.callers[i-i%p.Streams].trunks
	}
	return w
}

func (w *portable) run(ctx context.Context, t *tally, ready func() time.Time) error {
	callers := w.callers[:t.connections]
	for i := range callers {
		callers[i].turn, callers[i].resent = turn{}, 0
		callers[i].traffic.drain()
	}
	w.tally, w.start = t, ready()
	before := cpuTime(unix.CLOCK_PROCESS_CPUTIME_ID)
	switch {
	case t.open:
		w.runOpen(ctx, callers)
	case t.plan.HTTP2:
		w.runStreams(ctx, callers)
	default:
		w.runClosed(ctx, callers)
	}
	t.sum.CPU = cpuTime(unix.CLOCK_PROCESS_CPUTIME_ID) - before
	t.sum.Threads = min(usableCPUs(), runtime.GOMAXPROCS(0))
	for i := range callers {
		c := &callers[i]
		t.retire(&c.turn)
		in, out, connects := c.traffic.drain()
		t.sum.BytesIn += in
		t.sum.BytesOut += out
		t.sum.Connects += connects
		t.sum.Resent += c.resent
	}
	w.tally = nil
	return nil
}

func (w *portable) runClosed(ctx context.Context, callers []caller) {
	var group sync.WaitGroup
	for i := range callers {
		c := &callers[i]
		group.Go(func() {
			for r := w.take(ctx, c); r != nil; r = w.take(ctx, c) {
				if connected := w.perform(ctx, c, r); !connected {
					w.pause(ctx, c)
				}
			}
		})
	}
	group.Wait()
}

// pause follows a failure to connect.
func (w *portable) pause(ctx context.Context, c *caller) {
	sleep(ctx, min(refusalPause, w.tally.deadline-c.free))
	c.free = time.Since(w.start)
}

// runOpen hands each request, when it is due, to the caller that has been free
// longest. The caller takes it itself, so the hand-over counts as send lag.
func (w *portable) runOpen(ctx context.Context, callers []caller) {
	free := make(chan *caller, len(callers))
	for i := range callers {
		free <- &callers[i]
	}
	var group sync.WaitGroup
	defer group.Wait()
	ahead := w.tally.schedule
	for ctx.Err() == nil {
		c := <-free
		if !ahead.offers(c.free) {
			return
		}
		_, due := ahead.take()
		sleepUntil(ctx, w.start.Add(due))
		group.Go(func() {
			if r := w.take(ctx, c); r != nil {
				w.perform(ctx, c, r)
			}
			free <- c
		})
	}
}

// sleepUntil spends the last stretch in the kernel, because the runtime rounds
// short waits up to a millisecond.
func sleepUntil(ctx context.Context, when time.Time) {
	const coarse = 2 * time.Millisecond
	if wait := time.Until(when); wait > coarse {
		sleep(ctx, wait-coarse)
	}
	for wait := time.Until(when); wait > 0 && ctx.Err() == nil; wait = time.Until(when) {
		timeout := unix.NsecToTimeval(int64(wait))
		_, _ = unix.Select(0, nil, nil, nil, &timeout) // an interrupted wait is made up by the next
	}
}

func (w *portable) take(ctx context.Context, c *caller) *request {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ctx.Err() != nil || !w.tally.offers(c.free) {
		return nil
	}
	return w.tally.start(&c.turn, c.visitor, time.Since(w.start))
}

// perform sends a request and counts its outcome.
func (w *portable) perform(ctx context.Context, c *caller, r *request) (connected bool) {
	connected, err := c.call(ctx, w.start.Add(c.began+r.timeout), r)
	w.count(ctx, c, err)
	if err == nil && !c.plan.HTTP2 && !c.sessions[r.endpoint.index].settle(&c.reply) {
		c.hangUp(r.endpoint)
	}
	c.free = time.Since(w.start)
	return connected || causeOf(err) == CauseTimeout
}

// count returns the time at which the request ended.
func (w *portable) count(ctx context.Context, c *caller, err error) time.Duration {
	now := time.Since(w.start)
	w.mu.Lock()
	defer w.mu.Unlock()
	if err == nil {
		w.tally.answer(&c.turn, now, &c.reply)
	} else if !ended(ctx) {
		w.tally.fail(&c.turn, now, causeOf(err), err)
	}
	return now
}

// ended is ctx.Err() != nil, but also true in the moment between a deadline and
// the context's hearing of it, when a dial has already failed for it.
func ended(ctx context.Context) bool {
	deadline, ok := ctx.Deadline()
	return ctx.Err() != nil || ok && !time.Now().Before(deadline)
}

// call leaves a complete response in c.reply, or else closes the connection.
func (c *caller) call(ctx context.Context, deadline time.Time, r *request) (connected bool, err error) {
	if c.plan.HTTP2 {
		return c.await(ctx, deadline, r)
	}
	e := r.endpoint
	for {
		if err := c.open(ctx, deadline, e); err != nil {
			return false, dialError(e, err)
		}
		c.reply.begin(r)
		if err = c.sessions[e.index].exchange(ctx, deadline, &c.reply); err == nil {
			return true, nil
		}
		c.hangUp(e)
		if causeOf(err) == CauseTimeout {
			return true, &Error{CauseTimeout, c.reply.overdue()}
		}
		if !errors.Is(err, errUnread) || ctx.Err() != nil {
			return true, err
		}
		c.resent++
	}
}

func dialError(e *endpoint, err error) error {
	if causeOf(err) == CauseTimeout {
		return &Error{CauseTimeout, errConnectTimeout}
	}
	return connectError(e, err)
}

// open makes sure of a session. One that is opened with no deadline is for later use.
func (c *caller) open(ctx context.Context, deadline time.Time, e *endpoint) error {
	if s := c.sessions[e.index]; s != nil && !s.stale() {
		return nil
	}
	c.hangUp(e)
	if !deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	s, err := dialStream(ctx, c.plan, e, &c.traffic)
	if err != nil {
		return err
	}
	s.kept, s.rested, c.sessions[e.index] = deadline.IsZero(), time.Now(), s
	return nil
}

func (c *caller) hangUp(e *endpoint) {
	if c.plan.HTTP2 {
		c.trunks[e.index].close()
	}
	if s := c.sessions[e.index]; s != nil {
		s.close()
		c.sessions[e.index] = nil
	}
}

func (w *portable) open(ctx context.Context, connection int, e *endpoint) error {
	switch c := &w.callers[connection]; {
	case !c.plan.HTTP2:
		return c.open(ctx, time.Time{}, e)
	case connection%c.plan.Streams == 0:
		return c.trunks[e.index].connect(ctx)
	}
	return nil
}

func (w *portable) disconnect() {
	for i := range w.callers {
		for _, e := range w.callers[i].plan.endpoints {
			w.callers[i].hangUp(e)
		}
	}
}

func (w *portable) close() { w.disconnect() }
