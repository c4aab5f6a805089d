package generator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/load"
)

// Remote starts an agent through each command prefix, such as "ssh HOST". Its
// generators share their connections and rate among the agents. A Config's
// Threads are for each agent, and its CPUs are ignored. ctx bounds only the start.
func Remote(ctx context.Context, prefixes []string, version string) (Source, error) {
	var names []string
	for i := range prefixes {
		names = append(names, generatorName(prefixes, i))
	}
	return Named(ctx, names, prefixes, version)
}

// launchesAtOnce keeps the logins of many agents from starving the links that are already up, or passing sshd's limit of ten.
const launchesAtOnce = 8

// Named is Remote with a name for each prefix.
func Named(ctx context.Context, names, prefixes []string, version string) (Source, error) {
	r := &remote{links: make([]*link, len(prefixes)), agents: len(prefixes)}
	launching := make(chan struct{}, launchesAtOnce)
	var failed atomic.Bool
	err := errors.Join(inParallel(len(prefixes), func(i int) error {
		launching <- struct{}{}
		defer func() { <-launching }()
		if failed.Load() {
			return nil
		}
		name := names[i]
		s, err := launch(ctx, prefixes[i], version)
		if err == nil {
			r.links[i], err = newLink(ctx, name, s)
		}
		if err != nil {
			failed.Store(true)
			return fmt.Errorf("generator '%s': %w", name, err)
		}
		r.links[i].number = i + 1
		return nil
	})...)
	if err != nil {
		r.links = slices.DeleteFunc(r.links, func(l *link) bool { return l == nil })
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

// generatorName is the prefix, numbered if it was given more than once.
func generatorName(prefixes []string, i int) string {
	name := strings.TrimSpace(prefixes[i])
	if slices.Contains(prefixes[:i], prefixes[i]) {
		return fmt.Sprintf("%s #%d", name, i+1)
	}
	return name
}

type remote struct {
	lastID atomic.Int64
	agents int

	mu sync.Mutex
	// links keeps a lost agent until a Run has reported it.
	links []*link
	// lastLoss is what every call returns once no agent is left.
	lastLoss *LostError
}

// burstsInRoundTrips keeps what the network adds to a burst, a round trip at its
// end and the agents' doubt about when to start, to about 3% of it.
const burstsInRoundTrips = 50

func (r *remote) Info() Info {
	info := Info{Name: "remote", Remote: true, OpenLoop: true, Agents: r.agents}
	for _, l := range r.living() {
		info.MinBurst = max(info.MinBurst, min(burstsInRoundTrips*l.clock().roundTrip, time.Second))
	}
	return info
}

func (r *remote) Close() error {
	r.mu.Lock()
	links := r.links
	r.mu.Unlock()
	return errors.Join(inParallel(len(links), func(i int) error {
		links[i].close()
		return nil
	})...)
}

func (r *remote) Open(ctx context.Context, config load.Config) (Generator, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	config.CPUs, config.Connections = nil, cmp.Or(config.Connections, load.DefaultConnections)
	t := &team{source: r, config: config}
	if err := t.despiteLosses(ctx, func() error { return nil }); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return t, nil
}

func (r *remote) living() []*link {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.links), func(l *link) bool { return !l.alive() })
}

// loss returns a *LostError that names the agents lost since it was last called, or nil.
func (r *remote) loss() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	var names []string
	var reason error
	r.links = slices.DeleteFunc(slices.Clone(r.links), func(l *link) bool {
		if l.alive() {
			return false
		}
		names, reason = append(names, l.name), context.Cause(l.life)
		return true
	})
	switch {
	case names != nil && len(r.links) > 0:
		return &LostError{Generator: strings.Join(names, "' and '"), Err: reason}
	case names != nil:
		r.lastLoss = &LostError{Generator: strings.Join(names, "' and '"), Err: fmt.Errorf("%w; %w", reason, ErrNoGenerators)}
	case r.lastLoss == nil:
		return nil
	}
	return r.lastLoss
}

// A team is one generator, spread over the agents.
type team struct {
	source  *remote
	config  load.Config
	id      int64
	members []*link
}

// regroup shares the connections among the living agents, if those have changed,
// so that the server sees the same number after a loss as before.
func (t *team) regroup(ctx context.Context) (changed bool, err error) {
	links := t.source.living()
	if len(links) == 0 {
		return false, t.source.loss()
	}
	if links = links[:min(len(links), sockets(t.config.Connections, t.streams()))]; slices.Equal(links, t.members) {
		return false, nil
	}
	_ = t.Close() // the lost have nothing to close
	t.id, t.members = t.source.lastID.Add(1), links
	return true, t.tell(ctx, func(i int) order {
		config := t.config
		all, n, firstUser := config.Connections, len(links), 0
		for before := range i {
			firstUser += shareWhole(all, t.streams(), n, before)
		}
		config.Connections, config.Traffic = shareWhole(all, t.streams(), n, i), t.source.part(config.Traffic, links[i], firstUser)
		config.Threads = min(config.Threads, config.Connections)
		config.Replicas = dealt(config.Replicas, n, i)
		return order{Op: opOpen, Config: &config}
	})
}

// dealt is the order in which the i'th of n agents connects to the replicas. A burst takes the first connections of each
// agent in turn, so that however few it takes, they lie evenly.
func dealt(replicas []netip.AddrPort, n, i int) (own []netip.AddrPort) {
	for k := range replicas {
		own = append(own, replicas[(i+k*n)%len(replicas)])
	}
	return own
}

// streams is how many requests in flight share a connection.
func (t *team) streams() int {
	if !t.config.HTTP2 {
		return 1
	}
	return max(1, t.config.Streams)
}

// despiteLosses does an untimed step with the agents that survive it. The next Run names the others.
func (t *team) despiteLosses(ctx context.Context, step func() error) error {
	for {
		_, err := t.regroup(ctx)
		if err == nil {
			err = step()
		}
		if errors.Is(err, ErrNoGenerators) || ctx.Err() != nil || !slices.ContainsFunc(t.members, func(l *link) bool { return !l.alive() }) {
			return err
		}
	}
}

// tell gives each member an order, and returns the first complaint of one that is not lost.
func (t *team) tell(ctx context.Context, orderFor func(i int) order) error {
	errs := inParallel(len(t.members), func(i int) error {
		o := orderFor(i)
		o.Generator = t.id
		if r, err := t.members[i].do(ctx, o, nil); err == nil && r.Error != "" {
			return t.members[i].complaint(r)
		}
		return nil
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return cmp.Or(errs...)
}

func (t *team) tellAll(ctx context.Context, op string) error {
	return t.tell(ctx, func(int) order { return order{Op: op} })
}

func (t *team) Connect(ctx context.Context) error {
	return t.despiteLosses(ctx, func() error { return t.tellAll(ctx, opConnect) })
}

func (t *team) Disconnect() { _ = t.tellAll(context.Background(), opDisconnect) }

func (t *team) Close() error {
	err := t.tellAll(context.Background(), opClose)
	t.members = nil
	return err
}

// share is the i'th of n parts of total. The parts add up exactly, larger ones first.
func share[T int | int64](total T, n, i int) T {
	if T(i) < total%T(n) {
		return total/T(n) + 1
	}
	return total / T(n)
}

func sockets(inFlight, streams int) int { return (inFlight + streams - 1) / streams }

// shareWhole is share for requests in flight, and cuts no connection in two. The last one may have fewer streams.
func shareWhole(inFlight, streams, n, i int) int {
	all := sockets(inFlight, streams)
	part := share(all, n, i) * streams
	if i == min(n, all)-1 {
		part -= all*streams - inFlight
	}
	return part
}

// inParallel calls f for 0 to n-1 at once, and returns each call's error.
func inParallel(n int, f func(i int) error) []error {
	errs := make([]error, n)
	var calls sync.WaitGroup
	for i := range n {
		calls.Go(func() { errs[i] = f(i) })
	}
	calls.Wait()
	return errs
}
