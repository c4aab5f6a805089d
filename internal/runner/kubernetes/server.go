package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/servebench/servebench/internal/runner"
	"github.com/servebench/servebench/internal/runner/kubernetes/inpod"
	"github.com/servebench/servebench/internal/topology"
	"github.com/servebench/servebench/internal/warning"
)

// server is the runner.Server of pods.
type server struct {
	runner   *Runner
	topology topology.Topology
	// part is the label of its pods.
	part     string
	replicas []*replica
	info     runner.Info
	// added are the containers that the cluster has put beside the app.
	added []string
	stop  sync.Once
}

// replica is one pod. It has a meter once it runs.
type replica struct {
	name  string
	meter *meter

	mu sync.Mutex
	// err is why it has gone. usage and cpu are the last that were read.
	err   error
	usage runner.TierUsage
	cpu   time.Duration
}

func (s *server) Info() runner.Info { return s.info }

// ask puts a question to a pod's meter. An error is final, and says what became of the pod.
func (s *server) ask(ctx context.Context, p *replica, q inpod.Question) (a inpod.Answer, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.err = cmp.Or(p.err, s.runner.silence()); p.err != nil {
		return a, p.err
	}
	switch a, err = p.meter.ask(q); {
	case err != nil:
		p.err = s.diagnose(ctx, p, err)
	case a.OutOfMemory:
		p.err = &runner.StartError{Tier: topology.AppTier, Reason: "the app " + runner.OutOfMemory(s.topology.Limits)}
	case q.Usage != nil:
		p.usage = a.Usage
	}
	p.cpu = max(p.cpu, a.Usage.CPU)
	return a, p.err
}

// statusPatience is how long the kubelet has to report the end of a container.
const statusPatience = 10 * time.Second

// diagnose asks the cluster why a meter has gone.
func (s *server) diagnose(ctx context.Context, p *replica, cause error) error {
	for began := time.Now(); time.Since(began) < statusPatience; {
		pods, err := s.runner.pods(ctx, s.part)
		i := slices.IndexFunc(pods, func(other pod) bool { return other.Metadata.Name == p.name })
		if err != nil || i < 0 {
			return cmp.Or(err, errDeleted(p.name))
		}
		if err := cmp.Or(pods[i].trouble(s.topology.Limits), pause(ctx, lookEvery)); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: the pod %s runs, but the connection into it was lost (%w); see whether 'kubectl exec' works there", runner.ErrLost, p.name, cause)
}

// askAll takes one round trip, however many the replicas.
func (s *server) askAll(q inpod.Question) error {
	errs := make([]error, len(s.replicas))
	inParallel(len(s.replicas), func(i int) { _, errs[i] = s.ask(context.Background(), s.replicas[i], q) })
	return cmp.Or(errs...)
}

func (s *server) Err() error { return s.askAll(inpod.Question{}) }

func (s *server) CPU() (sum time.Duration) {
	_ = s.Err() // the race asks for that
	for _, p := range s.replicas {
		p.mu.Lock()
		sum += p.cpu
		p.mu.Unlock()
	}
	return sum
}

func (s *server) Usage(detail runner.Detail) []runner.TierUsage {
	if s.blind() != "" {
		return nil
	}
	_ = s.askAll(inpod.Question{Usage: &detail}) // the race asks Err
	sum := runner.TierUsage{Name: topology.AppTier, Program: s.topology.App.Name}
	for i, p := range s.replicas {
		p.mu.Lock()
		sum.Add(p.usage, i)
		p.mu.Unlock()
	}
	return []runner.TierUsage{sum}
}

// blind is why some pod gives no figures, or empty.
func (s *server) blind() (why string) {
	for _, p := range s.replicas {
		if p.meter != nil {
			why = cmp.Or(why, p.meter.Blind)
		}
	}
	return why
}

// WatchUpstream has no proxy to watch.
func (*server) WatchUpstream() func() (int64, bool) { return func() (int64, bool) { return 0, false } }

// tailLines are shown of a failure, and keptLines saved with the run.
const tailLines, keptLines = 10, 500

func (s *server) Logs() (logs runner.Logs) {
	if why := s.blind(); why != "" {
		logs.Outside, logs.Warnings = true, []warning.Warning{warning.Unaccounted.With(why)}
	}
	if len(s.added) > 0 {
		logs.Warnings = append(logs.Warnings, warning.Sidecars.With(strings.Join(s.added, " and ")))
	}
	if s.runner.silence() != nil {
		return logs
	}
	logs.Files = make([]runner.File, len(s.replicas))
	inParallel(len(s.replicas), func(i int) {
		// A pod that has gone has no log.
		text, _ := s.runner.kubectl.ask(context.Background(), nil, "logs", s.replicas[i].name, "--container="+mainContainer, fmt.Sprint("--tail=", keptLines))
		logs.Files[i] = runner.File{Name: runner.LogName(topology.AppTier, i), Data: text}
	})
	// The tail is that of a replica that has died, if one has.
	for i, p := range slices.Backward(s.replicas) {
		if lines := strings.FieldsFunc(string(logs.Files[i].Data), func(r rune) bool { return r == '\n' }); p.err != nil || logs.Tail == nil {
			logs.Tail = lines[max(0, len(lines)-tailLines):]
		}
	}
	return logs
}

// Stop waits until the pods have gone, so that the next boot has their room. What it cannot delete goes with the lease.
func (s *server) Stop() {
	s.stop.Do(func() {
		inParallel(len(s.replicas), func(i int) {
			p := s.replicas[i]
			p.mu.Lock()
			defer p.mu.Unlock()
			if p.err = cmp.Or(p.err, errStopped); p.meter != nil {
				p.meter.close()
			}
		})
		if s.runner.silence() == nil {
			_ = s.runner.remove("pods", s.part)
		}
	})
}

var errStopped = errors.New("the app was stopped")
