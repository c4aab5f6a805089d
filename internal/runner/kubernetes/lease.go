package kubernetes

import (
	"context"
	"fmt"
	"time"
)

// A lease is a Job with no pods of its own, which owns all others. While servebench lives it pushes the Job's deadline
// back. Once that passes, the cluster fails the Job, deletes it for its TTL of 0, and so deletes what it owns.
type lease struct {
	uid  string
	stop func()
}

const (
	// leaseLength outlasts two renewals that are lost.
	leaseLength, renewal = 40 * time.Second, 10 * time.Second
	// Expiry is the longest that anything outlives servebench: the lease, and time for the controllers and the kubelet.
	Expiry = 90 * time.Second
)

func (r *Runner) takeLease(ctx context.Context) error {
	template := r.scout("lease", nil)
	job := object{APIVersion: "batch/v1", Kind: "Job", Metadata: fields{"name": r.name, "labels": r.labels("lease")}, Spec: fields{
		"parallelism": 0, "completions": 1, "activeDeadlineSeconds": leaseLength.Seconds(), "ttlSecondsAfterFinished": 0,
		"template": fields{"spec": template.Spec},
	}}
	var made struct{ Metadata struct{ UID string } }
	began := time.Now()
	if err := r.kubectl.read(ctx, &made, job, create...); err != nil {
		return fmt.Errorf("no Job could be made in the namespace %s: %w; check --namespace", r.Namespace, err)
	}
	// It outlives a Ctrl-C, until all is deleted.
	held, release := context.WithCancel(context.WithoutCancel(ctx))
	released := make(chan struct{})
	r.lease = &lease{made.Metadata.UID, func() { release(); <-released }}
	go func() {
		defer close(released)
		ticks := time.NewTicker(renewal)
		defer ticks.Stop()
		for held.Err() == nil {
			select {
			case <-held.Done():
			case <-ticks.C:
				r.renew(held, time.Since(began))
			}
		}
	}()
	return nil
}

// renew gives up in time for the next try. If the lease runs out for its failures, the loss of the pods is reported.
func (r *Runner) renew(ctx context.Context, age time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, renewal)
	defer cancel()
	_, _ = r.kubectl.ask(ctx, nil, "patch", "jobs.batch", r.name, "--type=merge", fmt.Sprintf(`--patch={"spec": {"activeDeadlineSeconds": %.0f}}`, (age+leaseLength).Seconds()))
}
