package generator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/load"
)

// Agent sends load as ordered on in, and replies on out. It stops all load and
// returns as soon as in ends or ctx is cancelled.
func Agent(ctx context.Context, in io.Reader, out io.Writer, version string) error {
	hello, err := json.Marshal(greeting{protocolVersion, version})
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintf(out, "%s%s\n", greetingMark, hello); err != nil {
		return err
	}
	ctx, stop := context.WithCancelCause(ctx)
	a := &agent{
		started: time.Now(), stop: stop, out: json.NewEncoder(out),
		generators: map[int64]*load.Generator{}, running: map[int64]context.CancelCauseFunc{},
	}
	go a.heartbeat(ctx)
	go func() { stop(a.obey(ctx, in)) }()
	<-ctx.Done()
	if err := context.Cause(ctx); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

type agent struct {
	started time.Time
	stop    context.CancelCauseFunc
	// silence is the beats since the last order.
	silence atomic.Int64

	writing sync.Mutex
	out     *json.Encoder

	mu         sync.Mutex
	generators map[int64]*load.Generator
	running    map[int64]context.CancelCauseFunc
}

var errAbandoned = errors.New("the agent heard nothing from servebench, and stopped its load")

func (a *agent) clock() time.Duration { return time.Since(a.started) }

func (a *agent) send(r reply) {
	a.writing.Lock()
	defer a.writing.Unlock()
	if err := a.out.Encode(r); err != nil {
		a.stop(err)
	}
}

// heartbeat also stops the load when the network is cut, which leaves standard input open.
func (a *agent) heartbeat(ctx context.Context) {
	go every(ctx, beat, func() { a.send(reply{}) })
	every(ctx, beat, func() {
		if a.silence.Add(1) < 2*silentBeats {
			return
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		for _, cancel := range a.running {
			cancel(errAbandoned)
		}
	})
}

func (a *agent) obey(ctx context.Context, in io.Reader) error {
	decoder := json.NewDecoder(heardReader{in, &a.silence})
	for {
		var o order
		if err := decoder.Decode(&o); err != nil {
			return fmt.Errorf("reading an order: %w", err)
		}
		switch o.Op {
		case opPing:
			go a.send(reply{ID: o.ID, Clock: a.clock()})
		case opCancel:
			a.mu.Lock()
			if cancel := a.running[o.ID]; cancel != nil {
				cancel(nil)
			}
			a.mu.Unlock()
		default:
			a.begin(ctx, o)
		}
	}
}

// begin carries an order out in the background, so that a cancel can follow it.
func (a *agent) begin(life context.Context, o order) {
	ctx, cancel := context.WithCancelCause(life)
	a.mu.Lock()
	a.running[o.ID] = cancel
	g := a.generators[o.Generator]
	a.mu.Unlock()
	go func() {
		defer cancel(nil)
		r := reply{ID: o.ID}
		if err := a.carryOut(ctx, o, g, &r); err != nil {
			r.Error = err.Error()
			if known, ok := errors.AsType[*load.Error](err); ok {
				r.Cause = known.Cause
			}
		}
		if errors.Is(context.Cause(ctx), errAbandoned) {
			r.Error, r.Result = errAbandoned.Error(), nil
		}
		a.mu.Lock()
		delete(a.running, o.ID)
		a.mu.Unlock()
		// A burst that the agent's own end cut short must be seen as a loss, not as a result.
		if life.Err() == nil {
			a.send(r)
		}
	}()
}

func (a *agent) carryOut(ctx context.Context, o order, g *load.Generator, r *reply) error {
	switch {
	case o.Op == opOpen && o.Config != nil:
		opened, err := load.New(*o.Config)
		if err == nil {
			a.mu.Lock()
			defer a.mu.Unlock()
			a.generators[o.Generator] = opened
		}
		return err
	case o.Op == opLogIn && o.Config != nil:
		user, err := load.LogIn(ctx, *o.Config, o.User)
		r.User = &user
		return err
	case o.Op == opFetch && o.Config != nil:
		var err error
		r.Response, err = load.Fetch(ctx, *o.Config)
		return err
	case g == nil:
		return fmt.Errorf("order %q names no open generator", o.Op)
	case o.Op == opConnect:
		return g.Connect(ctx)
	case o.Op == opRun && o.Burst != nil:
		return a.run(ctx, o, g, r)
	case o.Op == opDisconnect:
		g.Disconnect()
		return nil
	case o.Op == opClose:
		a.mu.Lock()
		delete(a.generators, o.Generator)
		a.mu.Unlock()
		return g.Close()
	}
	return fmt.Errorf("order %q is not understood", o.Op)
}

func (a *agent) run(ctx context.Context, o order, g *load.Generator, r *reply) (err error) {
	if o.Progress {
		o.Burst.OnSecond = func(s load.Second) { a.send(reply{ID: o.ID, Second: &s}) }
	}
	select {
	case <-time.After(o.At - a.clock()):
	case <-ctx.Done():
	}
	r.Late = max(0, a.clock()-o.At)
	longestPause := watchPauses()
	r.Result, err = g.Run(ctx, *o.Burst)
	r.Pause = longestPause()
	return err
}

// watchPauses notices when this process is stopped or starved, which would
// otherwise look like a slow server. The function that it returns ends the watch.
func watchPauses() (longest func() time.Duration) {
	const step = 50 * time.Millisecond
	var worst time.Duration
	last := time.Now()
	look := func() {
		now := time.Now()
		worst, last = max(worst, now.Sub(last)-step), now
	}
	ctx, stop := context.WithCancel(context.Background())
	var watching sync.WaitGroup
	watching.Go(func() { every(ctx, step, look) })
	return func() time.Duration {
		stop()
		watching.Wait()
		look()
		return worst
	}
}

// every calls f at each interval until ctx is done.
func every(ctx context.Context, interval time.Duration, f func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			f()
		case <-ctx.Done():
			return
		}
	}
}

// heardReader ends a silence at any byte, since a long message may arrive slowly.
type heardReader struct {
	io.Reader
	silence *atomic.Int64
}

func (r heardReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.silence.Store(0)
	return n, err
}
