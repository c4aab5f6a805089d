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

// An asker sends one request, on a connection of its own.
type asker func(context.Context) (*load.Response, error)

func (l *Lane) fetch(ctx context.Context) (*load.Response, error) {
	cfg, err := l.config()
	if err != nil {
		return nil, err
	}
	return l.field.fetch(ctx, cfg)
}

// sample fetches up to n responses, and two however long they take. Errors are left to the slices to count.
func (l *Lane) sample(ctx context.Context, ask asker, n int, limit time.Duration) (samples []*load.Response) {
	machine := l.field.lab.Machine
	began, held := machine.Now(), 0
	for i := 0; i < n && (i < 2 || machine.Now().Sub(began) < limit && held < sampleBytes); i++ {
		response, err := ask(ctx)
		if err != nil {
			break
		}
		samples, held = append(samples, response), held+len(response.Body)
	}
	return samples
}

// firstResponses returns first and those after it, and more of a body that changes.
func (l *Lane) firstResponses(ctx context.Context, first *load.Response) []*load.Response {
	samples := append([]*load.Response{first}, l.sample(ctx, l.fetch, firstSamples-1, sampleTime)...)
	if slices.ContainsFunc(samples, func(s *load.Response) bool { return s.Status == first.Status && !bytes.Equal(s.Body, first.Body) }) {
		samples = append(samples, l.sample(ctx, l.fetch, changingSamples-len(samples), sampleTime)...)
	}
	return samples
}

// awaitAnswer returns the first answer that does not look like a server still starting. A contender that gives none is out.
func (l *Lane) awaitAnswer(ctx context.Context, ask asker) *load.Response {
	machine := l.field.lab.Machine
	deadline := machine.Now().Add(max(grace, l.entry.App.StartTimeout))
	for {
		response, err := ask(ctx)
		starting := err != nil || response.Status != l.field.Group.Request.ExpectStatus &&
			response.Status >= http.StatusBadGateway && response.Status <= http.StatusGatewayTimeout
		switch {
		case ctx.Err() != nil:
			return nil
		case starting && l.field.lost == nil && l.server.Err() == nil && machine.Now().Before(deadline):
			machine.Sleep(50 * time.Millisecond)
			continue
		case err != nil:
			l.Drop(record.StatusFailed, fmt.Sprintf("does not answer: %v. If it is slow to start, pass --ready or --start-timeout; "+
				"if it is slow to answer, --timeout.", err))
		}
		return response
	}
}

// greet waits for each lane's first answer. In the first boot that makes the
// reference; in later ones it is held against it.
func (b *Boot) greet(ctx context.Context) error {
	if b.field.mixed() {
		return b.greetRoutes(ctx)
	}
	for _, l := range b.live() {
		switch first := l.awaitAnswer(ctx, l.fetch); {
		case first == nil:
		case l.entry.ref == nil:
			l.makeReference(l.firstResponses(ctx, first))
		default:
			l.checkReference(ctx, l.entry.ref, l.fetch, first, "")
		}
	}
	return ctx.Err()
}

// usualStatus keeps the samples that have it. It is judged by the earliest, so that a server that fails later is seen to fail under load.
func usualStatus(samples []*load.Response) []*load.Response {
	usual, _ := answer.Commonest(samples[:min(len(samples), firstSamples)], func(a, b *load.Response) bool { return a.Status == b.Status })
	return slices.DeleteFunc(slices.Clone(samples), func(s *load.Response) bool { return s.Status != usual.Status })
}

func (l *Lane) makeReference(samples []*load.Response) {
	request := l.field.Group.Request
	samples = usualStatus(samples)
	if refusal := l.refusal(samples[0], request.ExpectStatus); refusal != "" {
		l.Drop(record.StatusInvalid, refusal)
		return
	}
	if status := samples[0].Status; request.ExpectStatus == 0 && status >= http.StatusMultipleChoices && status != http.StatusNotModified {
		l.field.Warnings.Add(warning.Redirect.With(status, finding.To(samples[0].Get("Location"))), l.Name())
	}
	l.entry.ref = answer.New(samples, request.ExpectBody != "").MaskWith(l.field.secrets.Mask)
	l.entry.latency = l.entry.ref.Latency()
}

// refusal says why a usual response has no status to race on, or is empty.
func (l *Lane) refusal(usual *load.Response, expected int) string {
	if usual.Status == expected || expected == 0 && usual.Status < http.StatusBadRequest {
		return ""
	}
	refusal := finding.Refusal{Status: usual.Status, Said: string(readable(usual)), Location: usual.Get("Location")}
	if expected != 0 {
		return fmt.Sprintf("answers with status %d, not the expected %d. %s", usual.Status, expected, refusal.Advice())
	}
	// Masking takes its time, and this much is far more than is quoted.
	const masked = 64 << 10
	said := l.field.mask(refusal.Said[:min(len(refusal.Said), masked)])
	return fmt.Sprintf("answers with status %d and %.48q. %s", usual.Status, said, refusal.Advice())
}

// readable is a response's body, decoded if it can be.
func readable(r *load.Response) []byte {
	plain, _ := load.Decode(r.Get("Content-Encoding"), r.Body) // without it, the status still says enough
	return plain
}

// checkReference drops a contender that has come back from a restart with another answer.
func (l *Lane) checkReference(ctx context.Context, ref *answer.Reference, ask asker, first *load.Response, whose string) {
	if ref.Mismatch(first) == "" {
		return
	}
	samples := append([]*load.Response{first}, l.sample(ctx, ask, laterSamples, laterTime)...)
	l.reviewSamples(ctx, ref, ask, samples, true)
	if !slices.ContainsFunc(samples, func(s *load.Response) bool { return ref.Mismatch(s) == "" }) && ctx.Err() == nil {
		l.Drop(record.StatusInvalid, whose+"answered differently after a restart: "+ref.Mismatch(first)+
			". If that is right, say what every body holds with --expect-body.")
	}
}

// widensFor says whether a burst's refused responses have turned out to be right.
func (l *Lane) widensFor(ctx context.Context, r *load.Result) bool {
	if l.field.mixed() {
		widened := false
		for _, target := range r.Targets {
			widened = l.relearnRoute(ctx, target.Refused) || widened
		}
		return widened
	}
	return r.Errors[load.CauseBody] > 0 && l.relearn(ctx, l.entry.ref, l.fetch)
}

// relearn looks again at a body that the generator refused, and says whether
// the reference has widened.
func (l *Lane) relearn(ctx context.Context, ref *answer.Reference, ask asker) bool {
	if ref.Described() {
		return false
	}
	found := l.reviewSamples(ctx, ref, ask, l.sample(ctx, ask, laterSamples, laterTime), false)
	return found == answer.Widened || found == answer.Fits && ref.Loosen()
}

// reviewSamples holds samples against the reference, and watches a number that has begun to rise.
func (l *Lane) reviewSamples(ctx context.Context, ref *answer.Reference, ask asker, samples []*load.Response, restarted bool) answer.Finding {
	machine := l.field.lab.Machine
	if found := ref.Review(samples, restarted); found != answer.Rising {
		return found
	}
	for began := machine.Now(); machine.Now().Sub(began) < riseTime && ctx.Err() == nil; {
		machine.Sleep(risePoll)
		if ref.Review(l.sample(ctx, ask, 1, 0), restarted) == answer.Widened {
			return answer.Widened
		}
	}
	return answer.Refused
}

// checkParity drops the vias that answer differently from most vias of their app.
func (b *Boot) checkParity() {
	firstBoot := b.field.Booted == 1
	disagreement := func(x, y *Lane) string {
		switch {
		case !b.field.mixed():
			return answer.Disagreement(x.entry.ref, y.entry.ref, firstBoot)
		case firstBoot: // after that, each has written its own data
			return onRoutes(x.entry, y.entry, answer.RoutesDisagree)
		}
		return ""
	}
	agreeing := func(x, y *Lane) bool { return x == y || disagreement(x, y) == "" }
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
			lane.dropAsUnlike(usual, disagreement(usual, lane))
		}
	}
	if firstBoot {
		for _, lane := range b.live() {
			lane.checkLapses(apps[lane.entry.App.Name])
		}
	}
}

// checkLapses drops a via that gives the others' answer only part of the time.
func (l *Lane) checkLapses(vias []*Lane) {
	for _, sound := range vias {
		var found string
		switch {
		case sound == l || !sound.OK():
		case l.field.mixed():
			found = onRoutes(sound.entry, l.entry, answer.RouteLapses)
		default:
			found = answer.Lapses(sound.entry.ref, l.entry.ref)
		}
		if found != "" {
			l.dropAsUnlike(sound, found)
			return
		}
	}
}

func (l *Lane) dropAsUnlike(other *Lane, how string) {
	l.Drop(record.StatusInvalid, fmt.Sprintf("answers differently from %s: %s. If the body may differ, "+
		"say what it must hold with --expect-body.", other.Name(), how))
}
