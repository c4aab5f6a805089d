// Command bench takes the figures in docs/performance.md. Run it from the top
// of the checkout, on an idle machine:
//
//	go run ./bench NAME [FLAGS]
//
// Each benchmark has a file whose init calls register.
package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
)

type benchmark struct {
	summary string
	run     func(ctx context.Context, args []string) error
}

var benchmarks = map[string]benchmark{}

// register adds a benchmark. One with no summary is a server that another
// benchmark starts by running this program again; it is not listed.
func register(name, summary string, run func(ctx context.Context, args []string) error) {
	benchmarks[name] = benchmark{summary, run}
}

func main() {
	if len(os.Args) < 2 || benchmarks[os.Args[1]].run == nil {
		fmt.Fprintln(os.Stderr, "usage: go run ./bench NAME [FLAGS]")
		for _, name := range slices.Sorted(maps.Keys(benchmarks)) {
			if summary := benchmarks[name].summary; summary != "" {
				fmt.Fprintf(os.Stderr, "  %-12s %s\n", name, summary)
			}
		}
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := benchmarks[os.Args[1]].run(ctx, os.Args[2:])
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// buildServebench builds the checkout's binary and returns its path.
func buildServebench(ctx context.Context) (string, error) {
	path, err := filepath.Abs(filepath.Join("bin", "servebench"))
	if err != nil {
		return "", err
	}
	if out, err := exec.CommandContext(ctx, "go", "build", "-o", path, "./cmd/servebench").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building servebench (run bench from the top of the checkout): %w\n%s", err, out)
	}
	return path, nil
}
