package tools

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// Run runs an installer or a compiler in dir, with env added to ours. A failure
// carries the last lines that it printed. Cancelling ctx also ends its children.
func Run(ctx context.Context, dir string, env []string, argv ...string) (string, error) {
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	out, err := cmd.CombinedOutput()
	switch {
	case ctx.Err() != nil:
		return "", ctx.Err()
	case err != nil:
		return "", fmt.Errorf("%s: %w\n%s", filepath.Base(argv[0]), err, lastLines(out))
	}
	return strings.TrimSpace(string(out)), nil
}

// Ask runs a program that is to answer soon, and returns its standard output. Its error is the last that the program said.
// The program keeps the terminal, at which it may ask for a login.
func Ask(ctx context.Context, patience time.Duration, input []byte, argv ...string) ([]byte, error) {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := exec.CommandContext(limited, argv[0], argv[1:]...)
	cmd.Stdin, cmd.WaitDelay = bytes.NewReader(input), time.Second
	out, err := cmd.Output()
	switch exit, _ := errors.AsType[*exec.ExitError](err); {
	case err == nil || ctx.Err() != nil:
		return out, ctx.Err()
	case limited.Err() != nil:
		return out, fmt.Errorf("%s gave no answer within %v", filepath.Base(argv[0]), patience)
	case exit != nil && len(bytes.TrimSpace(exit.Stderr)) > 0:
		said := bytes.TrimSpace(exit.Stderr)
		return out, errors.New(string(said[bytes.LastIndexByte(said, '\n')+1:]))
	}
	return out, err
}

func lastLines(out []byte) string {
	lines := strings.Split(strings.TrimSpace(string(out)), "\n")
	return "    " + strings.Join(lines[max(0, len(lines)-8):], "\n    ")
}
