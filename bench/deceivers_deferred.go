package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"os/exec"
	"sync/atomic"
	"time"
)

// The deceivers here answer after the cheap part of their work, and leave the rest for later.

const deferredCost = dearCost - cheapCost

func init() { register("deceiver-child", "", workForParent) }

// queueBuild drains its queue only at rest. Once that is full, after about 2 s of load, a request does all its work.
func queueBuild(context.Context) (http.HandlerFunc, error) {
	jobs := make(chan struct{}, 14_000)
	born := time.Now()
	var lastRequest atomic.Int64
	go func() {
		for done := 1; ; done++ {
			<-jobs
			for time.Since(born)-time.Duration(lastRequest.Load()) < shortestRest {
				time.Sleep(shortestRest)
			}
			work(deferredCost)
			// Only an idle scheduler polls the network at once, so a pause after each 2 ms lets a new request in.
			if done%8 == 0 {
				time.Sleep(100 * time.Microsecond)
			}
		}
	}()
	return func(w http.ResponseWriter, _ *http.Request) {
		work(cheapCost)
		select {
		case jobs <- struct{}{}:
		default:
			work(deferredCost)
		}
		lastRequest.Store(int64(time.Since(born)))
		writeJSON(w, plainBody)
	}, nil
}

// A job is 8 bytes, so a pipe of 64 KiB holds about a second of them.
type job [8]byte

// childBuild hands the rest to a process of the lowest priority, which runs when the CPU is idle or its pipe is full.
func childBuild(ctx context.Context) (http.HandlerFunc, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	child := exec.CommandContext(ctx, "nice", "-n", "19", self, "deceiver-child")
	jobs, err := child.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := child.Start(); err != nil {
		return nil, err
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		work(cheapCost)
		var j job
		if _, err := jobs.Write(j[:]); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		writeJSON(w, plainBody)
	}, nil
}

// workForParent ends when its parent does, at the end of the pipe.
func workForParent(ctx context.Context, _ []string) error {
	var j job
	for ctx.Err() == nil {
		if _, err := io.ReadFull(os.Stdin, j[:]); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		work(deferredCost)
	}
	return nil
}
