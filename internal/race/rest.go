package race

import (
	"context"
	"time"
)

// This file accounts for what servers do while they get no requests.

const (
	// fallAsleep lets a server's threads go to sleep after their last reply, which
	// is when their CPU time shows. A longer pause would let its caches go cold.
	fallAsleep = 100 * time.Microsecond
	// quiet is the share of a core below which a server is at rest.
	quiet = 0.05
	// surelyQuiet is longer than a busy thread waits for its turn on a crowded CPU.
	surelyQuiet = 50 * time.Millisecond
	// backgroundSample is how long steady background work is watched to measure it.
	backgroundSample = 200 * time.Millisecond
)

// rest is a lane's running account of CPU.
type rest struct {
	// cpu is the latest reading, taken at readAt.
	cpu    time.Duration
	readAt time.Time
	// restless counts the waits in a row in which it did not come to rest.
	restless int
}

// used is the CPU that the servers have used since the last call, and the time that has passed.
func (l *Lane) used() (cpu, elapsed time.Duration) {
	before := l.rest
	l.cpu, l.readAt = l.server.CPU(), l.field.lab.Machine.Now()
	return l.cpu - before.cpu, l.readAt.Sub(before.readAt)
}

// beyondBackground is the part of CPU used at rest that requests have caused.
func (l *Lane) beyondBackground(cpu, elapsed time.Duration) time.Duration {
	return cpu - time.Duration(l.entry.background*float64(elapsed))
}

// awaitRest waits until the servers have finished what a load of that length left
// them to do, so that it does not slow the next contender. Work that never ends
// is no such thing: once that is plain, it is measured as background and not awaited.
func (l *Lane) awaitRest(ctx context.Context, after time.Duration) {
	// A running thread's CPU time is booked at the scheduler's next tick.
	l.awaitQuiet(ctx, after, l.field.lab.Machine.Tick()*5/4)
}

func (l *Lane) awaitQuiet(ctx context.Context, after, step time.Duration) {
	machine := l.field.lab.Machine
	// Up to nine tenths of a short load's work may be put off, and three quarters of a long one's.
	deadline := machine.Now().Add(time.Second + max(min(10*after, 10*time.Second), 3*after))
	for last := l.server.CPU(); machine.Now().Before(deadline); {
		// A reading from afar takes time of its own.
		began := machine.Now()
		machine.Sleep(step)
		now := l.server.CPU()
		if float64(now-last) < quiet*float64(machine.Now().Sub(began)) || l.entry.background > 0 || ctx.Err() != nil {
			l.restless = 0
			return
		}
		last = now
	}
	if l.restless++; l.restless > 1 {
		l.measureBackground()
	}
}

// restAfterWarmup is awaitRest, with no second chance before work counts as background.
func (l *Lane) restAfterWarmup(ctx context.Context) {
	if l.field.Booted == 1 {
		l.awaitQuiet(ctx, l.loaded, surelyQuiet)
	} else {
		l.awaitRest(ctx, l.loaded)
	}
	if l.restless > 0 || l.entry.background > 0 {
		l.measureBackground()
	}
}

func (l *Lane) measureBackground() {
	machine := l.field.lab.Machine
	before, began := l.server.CPU(), machine.Now()
	machine.Sleep(backgroundSample)
	if l.entry.background = float64(l.server.CPU()-before) / float64(machine.Now().Sub(began)); l.entry.background < quiet {
		l.entry.background = 0
	}
}
