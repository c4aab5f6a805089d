package generator

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/servebench/servebench/load"
)

// epoch is the zero of this side's clock, which is monotonic.
var epoch = time.Now()

// A link carries orders to one agent, and watches that it is alive.
type link struct {
	name string
	// number counts the agents of a source from 1.
	number  int
	session *session
	// life ends, with the reason, when the agent is lost or the link is closed.
	life context.Context
	lose context.CancelCauseFunc

	writing sync.Mutex

	mu      sync.Mutex
	lastID  int64
	pending map[int64]*call
	samples []clockSample
	// stalls counts the bursts in a row that this agent spoiled.
	stalls int
}

type call struct {
	done     chan reply
	onSecond func(load.Second)
}

// clockSample is one ping: how long it took, and how far the agent's clock is ahead.
type clockSample struct{ roundTrip, offset time.Duration }

func newLink(ctx context.Context, name string, s *session) (*link, error) {
	l := &link{name: name, session: s, pending: map[int64]*call{}}
	l.life, l.lose = context.WithCancelCause(context.Background())
	go func() { l.drop(l.listen()) }()
	go every(l.life, beat, func() {
		if s.silence.Add(1) > silentBeats {
			l.drop(fmt.Errorf("it stalled, and has said nothing for %v", silentBeats*beat))
		}
	})
	for range 3 {
		if err := l.ping(ctx); err != nil {
			l.close()
			return nil, err
		}
	}
	// A ping that fails has already ended the link.
	go every(l.life, beat, func() { _ = l.ping(l.life) })
	return l, nil
}

func (l *link) drop(reason error) {
	if l.alive() {
		l.lose(reason)
		l.session.kill()
	}
}

func (l *link) alive() bool { return l.life.Err() == nil }

func (l *link) close() {
	l.lose(errors.New("it was closed"))
	l.session.end()
}

// listen hands each reply to its call, and returns why no more will come.
func (l *link) listen() error {
	decoder := json.NewDecoder(l.session.out)
	for {
		var r reply
		if err := decoder.Decode(&r); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			ended := l.session.ended()
			if ended.code == 0 && ended.said == "" { // as an agent does that is given no input
				return ended
			}
			return fmt.Errorf("its command ended (%s)", strings.TrimSuffix(ended.state+": "+ended.said, ": "))
		} else if err != nil {
			return fmt.Errorf("its reply is not understood: %w", err)
		}
		l.mu.Lock()
		c := l.pending[r.ID]
		if r.Second == nil {
			delete(l.pending, r.ID)
		}
		l.mu.Unlock()
		switch {
		case c == nil:
		case r.Second == nil:
			c.done <- r
		case c.onSecond != nil:
			c.onSecond(*r.Second)
		}
	}
}

func (l *link) send(o order) {
	l.writing.Lock()
	defer l.writing.Unlock()
	// If the pipe is broken, listen or the silence will end the link and say why.
	_ = json.NewEncoder(l.session.in).Encode(o)
}

// do sends an order and waits for its reply. When ctx is cancelled it still
// waits, for what ran so far. An error means that the agent is lost.
func (l *link) do(ctx context.Context, o order, onSecond func(load.Second)) (reply, error) {
	c := &call{make(chan reply, 1), onSecond}
	l.mu.Lock()
	l.lastID++
	o.ID = l.lastID
	l.pending[o.ID] = c
	l.mu.Unlock()
	l.send(o)

	cancelled := ctx.Done()
	var overdue <-chan time.Time
	for {
		select {
		case r := <-c.done:
			return r, nil
		case <-l.life.Done():
			return reply{}, context.Cause(l.life)
		case <-cancelled:
			l.send(order{ID: o.ID, Op: opCancel})
			cancelled, overdue = nil, time.After(2*silentBeats*beat)
		case <-overdue:
			l.drop(errors.New("it did not stop when told to"))
		}
	}
}

// complaint is the error in a reply, as the agent's own generator would have returned it.
func (l *link) complaint(r reply) error {
	err := fmt.Errorf("generator '%s': %s", l.name, r.Error)
	if r.Cause != "" {
		return &load.Error{Cause: r.Cause, Err: err}
	}
	return err
}

func (l *link) ping(ctx context.Context) error {
	sent := time.Since(epoch)
	r, err := l.do(ctx, order{Op: opPing}, nil)
	if err != nil {
		return err
	}
	roundTrip := time.Since(epoch) - sent
	l.mu.Lock()
	defer l.mu.Unlock()
	// Only recent samples are kept, since two clocks drift apart.
	l.samples = append(l.samples[max(0, len(l.samples)-15):], clockSample{roundTrip, r.Clock - sent - roundTrip/2})
	return nil
}

// clock is the quickest recent ping, whose offset has the least room for error.
func (l *link) clock() clockSample {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.MinFunc(l.samples, func(a, b clockSample) int { return cmp.Compare(a.roundTrip, b.roundTrip) })
}

// noteStall records whether the agent spoiled a burst. One that keeps doing so is dropped.
func (l *link) noteStall(stall error) {
	l.mu.Lock()
	l.stalls++
	if stall == nil {
		l.stalls = 0
	}
	stalls := l.stalls
	l.mu.Unlock()
	if stalls >= 3 {
		l.drop(stall)
	}
}
