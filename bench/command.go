package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/servebench/servebench/internal/record"
)

// servebenchCommand is asked to stop when ctx ends, so that it can stop its servers first.
func servebenchCommand(ctx context.Context, binary string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 15 * time.Second
	return cmd
}

// commandRun runs a servebench command that must end with a result, and returns its run.
func commandRun(ctx context.Context, binary string, args ...string) (*record.Run, error) {
	run, _, err := commandOutput(ctx, binary, args...)
	return run, err
}

// commandOutput also returns the JSON that was printed, even with an error.
// A gate's answer is a result, whatever the exit code.
func commandOutput(ctx context.Context, binary string, args ...string) (*record.Run, []byte, error) {
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return nil, nil, err
	}
	defer os.RemoveAll(dir)
	var stderr bytes.Buffer
	cmd := servebenchCommand(ctx, binary, append(args, "--json", "--out", dir)...)
	cmd.Stderr = &stderr
	printed, exit := cmd.Output()
	if ctx.Err() != nil {
		return nil, printed, ctx.Err()
	}
	run, err := record.Load(dir)
	if exit != nil && (err != nil || run.Partial || run.Gate == nil) {
		return nil, printed, fmt.Errorf("servebench %s: %w\n%s", args[0], exit, &stderr)
	}
	return run, printed, err
}

// shellQuote makes s one word of a shell command.
func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }
