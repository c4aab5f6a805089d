package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"golang.org/x/sys/unix"

	"github.com/servebench/servebench/internal/host"
	"github.com/servebench/servebench/internal/tools"
)

func init() {
	register("pacing", "rate error and send lag at 20,000 a second, beside vegeta", benchPacing)
}

// benchPacing judges both generators from the server's side, by when each
// request arrived, so that neither is taken at its word.
func benchPacing(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("pacing", flag.ExitOnError)
	rate := flags.Int("rate", 20_000, "requests a second")
	duration := flags.Duration("d", 5*time.Second, "length of each run")
	rounds := flags.Int("rounds", 3, "runs of each generator, in turn")
	if err := flags.Parse(args); err != nil {
		return err
	}
	servebench, err := buildServebench(ctx)
	if err != nil {
		return err
	}
	vegeta, err := tools.Find("vegeta")
	if err != nil {
		return err
	}
	generatorCPUs, serverCPUs, err := host.SplitCPUs(nil)
	if err := errors.Join(err, host.PinSelf(serverCPUs)); err != nil {
		return err
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "generator\tarrived\trate\trate error\tlag p50\tlag p99\tlag max\tCPU a request")
	for range *rounds {
		for _, name := range []string{"servebench", "vegeta"} {
			arrivals, cpu, err := timeArrivals(generatorCPUs, func(url string) *exec.Cmd {
				if name == "servebench" {
					return exec.CommandContext(ctx, servebench, "load", "-q", "-c200", "-R", strconv.Itoa(*rate), "-d", duration.String(), url)
				}
				cmd := exec.CommandContext(ctx, vegeta, "attack", "-max-workers=200", "-rate", strconv.Itoa(*rate), "-duration", duration.String())
				cmd.Stdin = strings.NewReader("GET " + url + "\n")
				return cmd
			})
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			n, lags := len(arrivals), sendLags(arrivals, *rate)
			// The ends are left out, since opening connections delays the first requests.
			from, to := n/20, n-1-n/20
			reached := float64(to-from) / (arrivals[to] - arrivals[from]).Seconds()
			fmt.Fprintf(table, "%s\t%d\t%.1f\t%+.3f%%\t%v\t%v\t%v\t%v\n", name, n, reached, (reached/float64(*rate)-1)*100,
				lags[n/2], lags[n*99/100], lags[n-1], (cpu / time.Duration(n)).Round(100*time.Nanosecond))
		}
	}
	return nil
}

// sendLags is how far each arrival was behind the latest even schedule that no
// arrival was ahead of, in rising order.
func sendLags(arrivals []time.Duration, rate int) []time.Duration {
	lags := make([]time.Duration, len(arrivals))
	for i, at := range arrivals {
		lags[i] = at - time.Duration(i)*time.Second/time.Duration(rate)
	}
	slices.Sort(lags)
	start := lags[0]
	for i := range lags {
		lags[i] = (lags[i] - start).Round(time.Microsecond)
	}
	return lags
}

// timeArrivals runs a generator on cpus, and returns when its requests arrived, in order.
func timeArrivals(cpus []int, generator func(url string) *exec.Cmd) (arrivals []time.Duration, cpu time.Duration, err error) {
	var mu sync.Mutex
	url, stop, err := serveCanned(func(at time.Duration) {
		mu.Lock()
		defer mu.Unlock()
		arrivals = append(arrivals, at)
	})
	if err != nil {
		return nil, 0, err
	}
	cmd := generator(url)
	cmd.Stderr = os.Stderr
	ran := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, so that the pinning ends with this goroutine
		if err := host.PinThread(cpus); err != nil {
			ran <- err
			return
		}
		ran <- cmd.Run()
	}()
	err = <-ran
	if stop(); err != nil || len(arrivals) < 2 {
		return nil, 0, errors.Join(err, fmt.Errorf("%d requests arrived", len(arrivals)))
	}
	slices.Sort(arrivals)
	return arrivals, cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime(), nil
}

// serveCanned answers every request without parsing it, after telling arrived
// when it came. stop returns once the clients have hung up.
func serveCanned(arrived func(at time.Duration)) (url string, stop func(), err error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return "", nil, err
	}
	// Connections inherit the option. The kernel's stamp leaves out this server's own delays.
	if raw, err := listener.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_TIMESTAMP, 1) })
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			serving.Go(func() { answerCanned(conn, arrived) })
		}
	})
	return "http://" + listener.Addr().String() + "/", func() {
		listener.Close()
		serving.Wait()
	}, nil
}

func answerCanned(conn *net.TCPConn, arrived func(time.Duration)) {
	defer conn.Close()
	response := []byte("HTTP/1.1 200 OK\r\nContent-Length: 12\r\n\r\nHello World\n")
	request, control := make([]byte, 1024), make([]byte, 64)
	raw, err := conn.SyscallConn()
	for err == nil {
		var n, controlLength int
		if err = raw.Read(func(fd uintptr) bool {
			var readErr error
			n, controlLength, _, _, readErr = unix.Recvmsg(int(fd), request, control, 0)
			return !errors.Is(readErr, unix.EAGAIN)
		}); n <= 0 {
			return
		}
		if err == nil && bytes.HasSuffix(request[:n], []byte("\r\n\r\n")) {
			arrived(kernelStamp(control[:controlLength]))
			_, err = conn.Write(response)
		}
	}
}

// kernelStamp is the time now where the system does not stamp TCP.
func kernelStamp(control []byte) time.Duration {
	if len(control) < unix.CmsgLen(12) {
		return time.Duration(time.Now().UnixNano())
	}
	stamp := control[unix.CmsgLen(0):]
	return time.Duration(binary.LittleEndian.Uint64(stamp))*time.Second + time.Duration(binary.LittleEndian.Uint32(stamp[8:]))*time.Microsecond
}
