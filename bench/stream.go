package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"syscall"
	"text/tabwriter"
	"time"

	"github.com/servebench/servebench/internal/proxytest"
	"github.com/servebench/servebench/serve"
)

func init() {
	register("stream", "the app's peak memory for 1 GiB up and 1 GiB down through nginx", benchStream)
	register("stream-app", "", func(ctx context.Context, _ []string) error {
		return serve.RunContext(ctx, http.HandlerFunc(streamApp))
	})
}

// With buffering off, nginx passes each side's pace on to the other and needs no disk.
const nginxUnbuffered = `
fastcgi_buffering off; fastcgi_request_buffering off; fastcgi_buffer_size 64k; fastcgi_busy_buffers_size 64k; fastcgi_buffers 4 64k;
proxy_buffering off; proxy_request_buffering off; proxy_buffer_size 64k; proxy_busy_buffers_size 64k; proxy_buffers 4 64k;
client_body_buffer_size 64k;`

func streamData(size int64) io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }

func streamDigest(r io.Reader) (string, error) {
	sum := crc32.NewIEEE()
	n, err := io.Copy(sum, r)
	return fmt.Sprintf("%d bytes, CRC %08x", n, sum.Sum32()), err
}

func streamApp(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/up":
		digest, _ := streamDigest(r.Body) // a short read shows in the digest
		fmt.Fprint(w, digest)
	case "/down":
		size, _ := strconv.ParseInt(r.URL.RawQuery, 10, 64)
		_, _ = io.Copy(w, streamData(size))
	default:
		fmt.Fprintf(w, "%.1f MiB", float64(ownPeakRSS())/(1<<20))
	}
}

// ownPeakRSS prefers /proc, since Linux's getrusage also counts the parent from before the exec.
func ownPeakRSS() int64 {
	if runtime.GOOS == "linux" {
		status, _ := os.ReadFile("/proc/self/status")
		if m := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status); m != nil {
			kib, _ := strconv.ParseInt(string(m[1]), 10, 64)
			return kib << 10
		}
	}
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	if runtime.GOOS == "linux" {
		return usage.Maxrss << 10
	}
	return usage.Maxrss
}

func benchStream(ctx context.Context, args []string) error {
	flags := flag.NewFlagSet("stream", flag.ContinueOnError)
	mib := flags.Int64("mib", 1024, "MiB to send each way")
	if err := flags.Parse(args); err != nil {
		return err
	}
	dir, err := proxytest.Dir()
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	want, _ := streamDigest(streamData(*mib << 20))

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	defer table.Flush()
	fmt.Fprintf(table, "server\t%d MiB up\t%[1]d MiB down\tapp's peak RSS\n", *mib)
	for _, row := range [][2]string{{"fcgi", "fcgi"}, {"net/http", "http"}} {
		addr := serve.Address{Protocol: row[1], Network: "unix", Addr: filepath.Join(dir, "app.sock")}
		cells, err := streamBehindNginx(ctx, addr, *mib<<20, want)
		if err != nil {
			return fmt.Errorf("%s: %w", row[0], err)
		}
		fmt.Fprintf(table, "%s\t%s\n", row[0], cells)
	}
	return nil
}

func streamBehindNginx(ctx context.Context, addr serve.Address, size int64, want string) (cells string, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	socket, err := proxytest.OpenSocket(addr)
	if err != nil {
		return "", err
	}
	defer socket.Close()
	app, err := socket.Start(nil, self, "stream-app")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, proxytest.Terminate(app)) }()
	nginx, err := proxytest.Start("nginx", proxytest.Nginx(addr, nginxUnbuffered))
	if err != nil {
		return "", err
	}
	defer nginx.Stop()

	text := func(r io.Reader) (string, error) {
		b, err := io.ReadAll(r)
		return string(b), err
	}
	began := time.Now()
	up, upErr := streamFetch(ctx, nginx.URL+"/up", size, text)
	turned := time.Now()
	down, downErr := streamFetch(ctx, fmt.Sprintf("%s/down?%d", nginx.URL, size), 0, streamDigest)
	ended := time.Now()
	peak, peakErr := streamFetch(ctx, nginx.URL+"/peak", 0, text)
	if err := errors.Join(upErr, downErr, peakErr); err != nil {
		return "", err
	}
	if up != want || down != want {
		return "", fmt.Errorf("sent %s, but %q arrived at the app and %q at the client", want, up, down)
	}
	return fmt.Sprintf("%.1f s\t%.1f s\t%s", turned.Sub(began).Seconds(), ended.Sub(turned).Seconds(), peak), nil
}

// streamFetch posts size bytes and passes the response to read.
func streamFetch(ctx context.Context, url string, size int64, read func(io.Reader) (string, error)) (string, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, http.NoBody)
	if err != nil {
		return "", err
	}
	if size > 0 {
		req.Body, req.ContentLength = io.NopCloser(streamData(size)), size
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", url, resp.Status)
	}
	return read(resp.Body)
}
