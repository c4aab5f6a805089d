package race

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/servebench/servebench/internal/answer"
	"github.com/servebench/servebench/internal/finding"
	"github.com/servebench/servebench/internal/record"
	"github.com/servebench/servebench/internal/warning"
	"github.com/servebench/servebench/load"
)

const (
	// A reference is made of firstSamples responses, or of changingSamples if they
	// differ: then what happens in one body of 50 is seen 99 times in 100.
	firstSamples    = 32
	changingSamples = 256
	// Each lot ends early after sampleTime, or once sampleBytes are held.
	sampleTime  = time.Second
	sampleBytes = 4 << 20
	// A second look takes laterSamples, to reach several workers, or as many as come in laterTime.
	laterSamples = 16
	laterTime    = 50 * time.Millisecond
	// A number that has risen once is watched for riseTime, in which a count of seconds rises again.
	riseTime = 1200 * time.Millisecond
	risePoll = 100 * time.Millisecond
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

// sample fetches up to n responses, and two however long they take. Errors are left to the slices to count.
func (l *Lane) sample(ctx context.Context, n int, limit time.Duration) (samples []*load.Response) {
	machine := l.field.lab.Machine
	began, held := machine.Now(), 0
	for i := 0; i < n && (i < 2 || machine.Now().Sub(began) < limit && held < sampleBytes); i++ {
		response, err := l.fetch(ctx)
		if err != nil {
			break
		}
		samples, held = append(samples, response), held+len(response.Body)
	}
	return samples
}

// firstResponses returns first and those after it, and more of a body that changes.
func (l *Lane) firstResponses(ctx context.Context, first *load.Response) []*load.Response {
	samples := append([]*load.Response{first}, l.sample(ctx, firstSamples-1, sampleTime)...)
	if slices.ContainsFunc(samples, func(s *load.Response) bool { return s.Status == first.Status && !bytes.Equal(s.Body, first.Body) }) {
		samples = append(samples, l.sample(ctx, changingSamples-len(samples), sampleTime)...)
	}
	return samples
}

// await returns the first answer that does not look like a server still starting.
func (l *Lane) await(ctx context.Context) (*load.Response, error) {
	machine := l.field.lab.Machine
	deadline := machine.Now().Add(max(grace, l.entry.App.StartTimeout))
	for {
		response, err := l.fetch(ctx)
		starting := err != nil || response.Status != l.field.Group.Request.ExpectStatus &&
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
		l.makeReference(l.firstResponses(ctx, first))
	default:
		l.checkReference(ctx, first)
	}
	return ctx.Err()
}

func (l *Lane) makeReference(samples []*load.Response) {
	request := l.field.Group.Request
	// The status is judged by the earliest, so that a server that fails later is seen to fail under load.
	usual, _ := answer.Commonest(samples[:min(len(samples), firstSamples)], func(a, b *load.Response) bool { return a.Status == b.Status })
	samples = slices.DeleteFunc(samples, func(s *load.Response) bool { return s.Status != usual.Status })
	refusal := finding.Refusal{Status: usual.Status, Said: string(readable(usual)), Location: usual.Get("Location")}
	switch status := usual.Status; {
	case request.ExpectStatus != 0 && status != request.ExpectStatus:
		l.Drop(record.StatusInvalid, fmt.Sprintf("answers with status %d, not the expected %d. %s", status, request.ExpectStatus, refusal.Advice()))
		return
	case request.ExpectStatus == 0 && status >= http.StatusBadRequest:
		l.Drop(record.StatusInvalid, fmt.Sprintf("answers with status %d and %.48q. %s", status, l.field.secrets.Mask(refusal.Said), refusal.Advice()))
		return
	case request.ExpectStatus == 0 && status >= http.StatusMultipleChoices && status != http.StatusNotModified:
		l.field.Warnings.Add(warning.Redirect.With(status, finding.To(refusal.Location)), l.Name())
	}
	l.entry.ref = answer.New(samples, request.ExpectBody != "").MaskWith(l.field.secrets.Mask)
}

// readable is a response's body, decoded if it can be.
func readable(r *load.Response) []byte {
	plain, _ := load.Decode(r.Get("Content-Encoding"), r.Body) // without it, the status still says enough
	return plain
}

// checkReference drops a contender that has come back from a restart with another answer.
func (l *Lane) checkReference(ctx context.Context, first *load.Response) {
	ref := l.entry.ref
	if ref.Mismatch(first) == "" {
		return
	}
	samples := append([]*load.Response{first}, l.sample(ctx, laterSamples, laterTime)...)
	l.reviewSamples(ctx, samples, true)
	if !slices.ContainsFunc(samples, func(s *load.Response) bool { return ref.Mismatch(s) == "" }) && ctx.Err() == nil {
		l.Drop(record.StatusInvalid, "answered differently after a restart: "+ref.Mismatch(first)+
			". If that is right, say what every body holds with --expect-body.")
	}
}

// relearn looks again at a body that the generator refused, and says whether
// the reference has widened.
func (l *Lane) relearn(ctx context.Context) bool {
	if l.field.Group.Request.ExpectBody != "" {
		return false
	}
	found := l.reviewSamples(ctx, l.sample(ctx, laterSamples, laterTime), false)
	return found == answer.Widened || found == answer.Fits && l.entry.ref.Loosen()
}

// reviewSamples holds samples against the reference, and watches a number that has begun to rise.
func (l *Lane) reviewSamples(ctx context.Context, samples []*load.Response, restarted bool) answer.Finding {
	ref, machine := l.entry.ref, l.field.lab.Machine
	if found := ref.Review(samples, restarted); found != answer.Rising {
		return found
	}
	for began := machine.Now(); machine.Now().Sub(began) < riseTime && ctx.Err() == nil; {
		machine.Sleep(risePoll)
		if ref.Review(l.sample(ctx, 1, 0), restarted) == answer.Widened {
			return answer.Widened
		}
	}
	return answer.Refused
}

// checkParity drops the vias that answer differently from most vias of their app.
func (b *Boot) checkParity() {
	firstBoot := b.field.Booted == 1
	agreeing := func(x, y *Lane) bool { return x == y || answer.Disagreement(x.entry.ref, y.entry.ref, firstBoot) == "" }
	apps := map[string][]*Lane{}
	for _, lane := range b.live() {
		apps[lane.entry.App.Name] = append(apps[lane.entry.App.Name], lane)
	}
	usuals := map[string]*Lane{}
	for app, lanes := range apps {
		usuals[app], _ = answer.Commonest(lanes, agreeing)
	}
	for _, lane := range b.live() {
		if usual := usuals[lane.entry.App.Name]; !agreeing(usual, lane) {
			lane.Drop(record.StatusInvalid, fmt.Sprintf("answers differently from %s: %s. If the body may differ, "+
				"say what it must hold with --expect-body.", usual.Name(), answer.Disagreement(usual.entry.ref, lane.entry.ref, firstBoot)))
		}
	}
}
