package race

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/load"
)

const (
	// firstSamples responses make a reference, or as many as come in sampleTime.
	firstSamples = 8
	sampleTime   = time.Second
	// grace is how long a server that listens may still turn requests away.
	grace = 3 * time.Second
)

func (l *Lane) fetch(ctx context.Context) (*load.Response, error) {
	cfg, err := l.config()
	if err != nil {
		return nil, err
	}
	return l.field.lab.Fetch(ctx, cfg)
}

// sample fetches up to n responses. Errors are left to the slices to count.
func (l *Lane) sample(ctx context.Context, n int) (samples []*load.Response) {
	machine := l.field.lab.Machine
	began := machine.Now()
	for i := 0; i < n && (i < 2 || machine.Now().Sub(began) < sampleTime); i++ {
		response, err := l.fetch(ctx)
		if err != nil {
			break
		}
		samples = append(samples, response)
	}
	return samples
}

// await returns the first answer that does not look like a server still starting.
func (l *Lane) await(ctx context.Context) (*load.Response, error) {
	machine := l.field.lab.Machine
	deadline := machine.Now().Add(max(grace, l.entry.App.StartTimeout))
	for {
		response, err := l.fetch(ctx)
		starting := err != nil || response.Status != l.field.group.Request.ExpectStatus &&
			response.Status >= http.StatusBadGateway && response.Status <= http.StatusGatewayTimeout
		if !starting || ctx.Err() != nil || l.server.Err() != nil || !machine.Now().Before(deadline) {
			return response, err
		}
		machine.Sleep(50 * time.Millisecond)
	}
}

// greet waits for the lane's first answer. In the first boot that makes the
// reference; in later ones it is held against it.
func (l *Lane) greet(ctx context.Context) error {
	first, err := l.await(ctx)
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		l.Drop(record.StatusFailed, fmt.Sprintf("does not answer: %v. If it is slow to start, pass --ready or --start-timeout; "+
			"if it is slow to answer, --timeout.", err))
	case l.entry.ref == nil:
		l.makeReference(append(l.sample(ctx, firstSamples-1), first))
	default:
		l.checkReference(ctx, first)
	}
	return ctx.Err()
}

func (l *Lane) makeReference(samples []*load.Response) {
	request := l.field.group.Request
	usual, _ := commonest(samples, func(a, b *load.Response) bool { return a.Status == b.Status })
	samples = slices.DeleteFunc(samples, func(s *load.Response) bool { return s.Status != usual.Status })
	switch status := usual.Status; {
	case request.ExpectStatus != 0 && status != request.ExpectStatus:
		l.Drop(record.StatusInvalid, fmt.Sprintf("answers with status %d, not the expected %d", status, request.ExpectStatus))
		return
	case request.ExpectStatus == 0 && status >= http.StatusBadRequest:
		l.Drop(record.StatusInvalid, fmt.Sprintf("answers with status %d and %s. %s", status, excerpt(usual.Body), statusAdvice(status)))
		return
	case request.ExpectStatus == 0 && status >= http.StatusMultipleChoices && status != http.StatusNotModified:
		l.field.warn("redirect", fmt.Sprintf("The answer is a %d redirect, often to a login page, and the redirect is what was measured. "+
			"Give the final --path, or credentials with -H.", status), l.Name())
	}
	l.entry.ref = newReference(samples, request.ExpectBody != "")
}

func statusAdvice(status int) string {
	switch {
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return "Pass credentials with -H 'Authorization: ...'."
	case status >= http.StatusInternalServerError:
		return "See its log; if it is still starting, pass --ready PATH."
	}
	return "Check --path and -m, and whether it needs -H 'Host: ...'."
}

// checkReference drops a contender that has come back from a restart with another answer.
func (l *Lane) checkReference(ctx context.Context, first *load.Response) {
	ref := l.entry.ref
	fits := func(s *load.Response) bool {
		ref.learn(s)
		return s.Status == ref.first.Status && encoding(s) == encoding(ref.first) && ref.acceptsBody(s)
	}
	if !fits(first) && !slices.ContainsFunc(l.sample(ctx, 3), fits) && ctx.Err() == nil {
		l.Drop(record.StatusInvalid, "answered differently after a restart: "+difference(first, ref.first)+
			". If that is right, say what every body holds with --expect-body.")
	}
}

// relearn looks again at a body that the generator refused, and says whether
// the reference has widened.
func (l *Lane) relearn(ctx context.Context) bool {
	return slices.ContainsFunc(l.sample(ctx, 3), l.entry.ref.learn)
}

// checkParity drops the vias that answer differently from most vias of their app.
func (b *Boot) checkParity() {
	// A pid or a port in the body sets vias apart until a second boot shows that it changes.
	lenient := b.field.booted == 1
	agreeing := func(x, y *Lane) bool { return agree(x.entry.ref, y.entry.ref, lenient) }
	apps := map[string][]*Lane{}
	for _, lane := range b.live() {
		apps[lane.entry.App.Name] = append(apps[lane.entry.App.Name], lane)
	}
	for _, lane := range b.live() {
		if usual, _ := commonest(apps[lane.entry.App.Name], agreeing); !agreeing(lane, usual) {
			lane.Drop(record.StatusInvalid, fmt.Sprintf("answers differently from %s: %s. If the body may differ, "+
				"say what it must hold with --expect-body.", usual.Name(), difference(lane.entry.ref.first, usual.entry.ref.first)))
		}
	}
}

func agree(a, b *reference, lenient bool) bool {
	if a.first.Status != b.first.Status || encoding(a.first) != encoding(b.first) {
		return false
	}
	return a.acceptsBody(b.first) && b.acceptsBody(a.first) ||
		(lenient || a.changing || b.changing) && sameShape(a.first, b.first) ||
		a.changing && b.changing && (a.acceptsBody(b.first) || b.acceptsBody(a.first))
}
