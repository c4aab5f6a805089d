package load

import (
	"context"
	"slices"
	"strings"
	"time"
)

// MaxFetchBody is how much of a body [Fetch] keeps.
const MaxFetchBody = 16 << 20

// Response is one response, as [Fetch] returns it.
type Response struct {
	Status int
	Header []Header // in the order sent; sorted for HTTP/2

	// HeaderBytes is the size of the status line, headers and trailers. For
	// HTTP/2 it is what the headers would take as text.
	HeaderBytes int

	Body       []byte // the first MaxFetchBody bytes
	BodyLength int64  // of all of it
	Truncated  bool   // Body is not all of it

	Elapsed time.Duration // connecting included
}

// Get returns the value of the first header with that name, in any case, or "".
func (r *Response) Get(name string) string {
	for _, h := range r.Header {
		if strings.EqualFold(h.Name, name) {
			return h.Value
		}
	}
	return ""
}

// Fetch sends the first target's request once, on a connection of its own, with
// the very bytes that [Generator.Run] sends. It applies no [Expect]: any
// complete response is returned. If none comes, the error is an [*Error].
func Fetch(ctx context.Context, c Config) (*Response, error) {
	response, _, err := fetch(ctx, c)
	return response, err
}

// fetch also returns the request that it sent.
func fetch(ctx context.Context, c Config) (*Response, *request, error) {
	if c.Traffic != nil && len(c.Targets) > 0 {
		// Checking every sample would cost more than sending one.
		first := c.Targets[0]
		if len(first.Samples) > 0 {
			first.Samples = first.Samples[chanceAt(c.Traffic.Seed, c.Traffic.Position).sample(first.Samples):][:1]
		}
		c.Targets = []Target{first}
	}
	c.Streams = 0
	p, err := newPlan(c)
	if err != nil {
		return nil, nil, err
	}
	request := p.requests[0]
	if c.Traffic != nil {
		request = p.newVisitor(0).fill(p, request, Draw{Position: c.Traffic.Position, User: c.Traffic.FirstUser})
	}
	lookup, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if err := request.endpoint.resolve(lookup); err != nil {
		return nil, nil, err
	}

	response := &Response{}
	one := caller{reply: reply{capture: response}}
	one.prepare(p)
	defer one.hangUp(request.endpoint)
	start := time.Now()
	if _, err := one.call(ctx, start.Add(request.timeout), request); err != nil {
		if ctx.Err() != nil {
			return nil, nil, ctx.Err()
		}
		return nil, nil, &Error{causeOf(err), err}
	}
	response.Status, response.HeaderBytes, response.Elapsed = one.reply.status, one.reply.headBytes, time.Since(start)
	if c.HTTP2 {
		slices.SortStableFunc(response.Header, func(a, b Header) int { return strings.Compare(a.Name, b.Name) })
	}
	return response, request, nil
}

func (r *Response) addHeader(name, value []byte) {
	if r != nil {
		r.Header = append(r.Header, Header{string(name), string(value)})
	}
}

// continueHeader joins a folded line to the header before it.
func (r *Response) continueHeader(line []byte) {
	if r != nil && len(r.Header) > 0 {
		r.Header[len(r.Header)-1].Value += " " + string(trimBlanks(line))
	}
}

func (r *Response) addBody(data []byte) {
	r.Body = append(r.Body, data[:min(len(data), MaxFetchBody-len(r.Body))]...)
	r.BodyLength += int64(len(data))
	r.Truncated = r.BodyLength > MaxFetchBody
}
