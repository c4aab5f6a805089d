package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/record"
)

// compareInTurns runs servebench compare, and calls turn after each of its boots, with the race suspended.
func (r *runner) compareInTurns(ctx context.Context, label string, turn func() error, args ...string) (*record.Run, error) {
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var stdout, stderr bytes.Buffer
	cmd := servebenchCommand(ctx, r.binary, slices.Concat([]string{"compare", "--json", "--out", dir}, args)...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()

	newBoot := watchBoots(dir)
	for {
		select {
		case err := <-ended:
			if err != nil {
				return nil, fmt.Errorf("servebench compare: %w\n%s", err, &stderr)
			}
			run, err := record.Load(dir)
			return run, errors.Join(err, turn(), r.save(label, stdout.Bytes()))
		case <-time.After(20 * time.Millisecond):
		}
		if !newBoot() {
			continue
		}
		if err := suspended(cmd.Process.Pid, turn); err != nil {
			cancel()
			return nil, errors.Join(err, <-ended)
		}
	}
}

// watchBoots returns a function that says whether a race has saved another boot, and goes on.
func watchBoots(dir string) func() bool {
	var saved time.Time
	return func() bool {
		info, err := os.Stat(filepath.Join(dir, "run.json"))
		if err != nil || info.ModTime().Equal(saved) {
			return false
		}
		saved = info.ModTime()
		run, err := record.Load(dir)
		return err == nil && len(run.Groups) > 0 && run.Groups[0].Boots > 0 && !run.Groups[0].Complete
	}
}

// suspended does something while a process and all below it are stopped.
func suspended(root int, do func() error) error {
	// A signal fails only for a process that has ended.
	signal := func(s syscall.Signal) {
		_ = syscall.Kill(root, s)
		// The second pass finds those that were forked during the first.
		for range 2 {
			for _, p := range host.Descendants(root) {
				_ = syscall.Kill(p.PID, s)
			}
		}
	}
	signal(syscall.SIGSTOP)
	defer signal(syscall.SIGCONT)
	return do()
}
