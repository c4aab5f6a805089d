package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/servebench/servebench/internal/format"
	"github.com/servebench/servebench/internal/tools"
)

func init() {
	register("memory", "load's peak memory over 1 and 10 minutes, beside wrk's", benchMemory)
}

// memoryRun is one generator's run, against a server of its own.
type memoryRun struct {
	name     string
	argv     []string
	duration time.Duration

	requests atomic.Int64
	peak     int64
	err      error
}

// benchMemory runs everything at once, since memory does not depend on a quiet machine.
func benchMemory(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("memory", flag.ExitOnError)
	short := flags.Duration("short", time.Minute, "length of the short run, and of wrk's")
	long := flags.Duration("long", 10*time.Minute, "length of the long run")
	connections := flags.Int("c", 1000, "connections of each run")
	delay := flags.Duration("delay", 0, "the server's wait before each answer, to leave the CPUs to others")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if runtime.GOOS != "linux" {
		return errors.New("this benchmark reads /proc, and needs Linux")
	}
	servebench, err := buildServebench(ctx)
	if err != nil {
		return err
	}
	wrk, err := tools.Find("wrk")
	if err != nil {
		return err
	}
	runs := []*memoryRun{
		{name: "servebench", argv: []string{servebench, "load", "-q"}, duration: *short},
		{name: "servebench", argv: []string{servebench, "load", "-q"}, duration: *long},
		{name: "wrk", argv: []string{wrk}, duration: *short},
	}
	var running sync.WaitGroup
	for _, run := range runs {
		running.Go(func() { run.err = run.measure(ctx, *connections, *delay) })
	}
	running.Wait()

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "generator\tconnections\tduration\trequests\tpeak RSS")
	for _, run := range runs {
		if run.err != nil {
			return fmt.Errorf("%s: %w", run.name, run.err)
		}
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\n", run.name, *connections, format.Duration(run.duration), format.Count(run.requests.Load()), format.Bytes(run.peak))
	}
	table.Flush()
	fmt.Printf("long less short: %+.1f MiB; long less wrk: %+.1f MiB\n",
		float64(runs[1].peak-runs[0].peak)/(1<<20), float64(runs[1].peak-runs[2].peak)/(1<<20))
	return nil
}

func (m *memoryRun) measure(ctx context.Context, connections int, delay time.Duration) error {
	url, stop, err := serveCanned(func(time.Duration) {
		m.requests.Add(1)
		time.Sleep(delay)
	})
	if err != nil {
		return err
	}
	defer stop()
	args := append(m.argv[1:], "-t1", "-c", strconv.Itoa(connections), "-d", fmt.Sprintf("%.0fs", m.duration.Seconds()), url)
	cmd := exec.CommandContext(ctx, m.argv[0], args...)
	cmd.Stderr = os.Stderr
	if err := cmd.Start(); err != nil {
		return err
	}
	inherited := highWaterMark(os.Getpid())
	ended := make(chan error)
	go func() { ended <- cmd.Wait() }()
	for {
		select {
		case <-time.After(20 * time.Millisecond):
			m.peak = max(m.peak, highWaterMark(cmd.Process.Pid))
		case err := <-ended:
			// The final figure covers the last moments too, but a child starts with its
			// parent's, so it means something only above that.
			if final := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10; final > inherited {
				m.peak = max(m.peak, final)
			}
			return err
		}
	}
}

var highWaterLine = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// highWaterMark is a process's peak resident bytes, or 0 once it has ended.
func highWaterMark(pid int) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := highWaterLine.FindSubmatch(status)
	if match == nil {
		return 0
	}
	kilobytes, _ := strconv.ParseInt(string(match[1]), 10, 64)
	return kilobytes << 10
}
