package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/record"
)

func init() {
	register("targets", "the time and the page's size of load --out, for 1,000 targets and for 10,000", benchTargets)
}

func benchTargets(ctx context.Context, args []string) error {
	r, err := newRunner(ctx, flag.NewFlagSet("targets", flag.ExitOnError), args, 5)
	if err != nil {
		return err
	}
	app, err := startServer(ctx, format.Command([]string{r.binary, "app", "hello"}))
	if err != nil {
		return err
	}
	defer app.stop()
	sizes := []int{1000, 10_000}
	seconds, bytes := map[int][]float64{}, map[int]int64{}
	for range r.runs {
		for _, n := range sizes {
			took, size, err := loadTargets(ctx, r.binary, app.url(), n)
			if err != nil {
				return err
			}
			seconds[n], bytes[n] = append(seconds[n], took.Seconds()), size
		}
	}
	for _, n := range sizes {
		slices.Sort(seconds[n])
		fmt.Printf("%6d targets: %.2f s (median of %d), a page of %s\n", n, seconds[n][r.runs/2], r.runs, format.Bytes(bytes[n]))
	}
	return nil
}

// loadTargets times the whole command, which requests each of n targets once.
func loadTargets(ctx context.Context, binary, url string, n int) (took time.Duration, page int64, err error) {
	dir, err := os.MkdirTemp("", "bench")
	if err != nil {
		return 0, 0, err
	}
	defer os.RemoveAll(dir)
	var targets strings.Builder
	for i := range n {
		fmt.Fprintf(&targets, "GET %sitems/%d\n", url, i)
	}
	cmd := servebenchCommand(ctx, binary, "load", "--targets", "-", "-n", strconv.Itoa(n), "--out", dir)
	cmd.Stdin = strings.NewReader(targets.String())
	began := time.Now()
	if out, err := cmd.CombinedOutput(); err != nil {
		return 0, 0, fmt.Errorf("servebench load: %w\n%s", err, out)
	}
	took = time.Since(began)
	info, err := os.Stat(filepath.Join(dir, record.PageFile))
	if err != nil {
		return 0, 0, err
	}
	return took, info.Size(), nil
}
