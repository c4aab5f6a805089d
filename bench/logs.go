package main

import (
	"bufio"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/servebench/servebench/internal/format"
)

func init() {
	register("logs", "the time and memory in which init --traffic reads a million lines of a log, and ten million", benchLogs)
}

// logLines have the verbs for a path and a status.
var logLines = map[string]string{
	"nginx": `203.0.113.7 - - [02/Mar/2026:10:15:32 +0000] "GET %s HTTP/1.1" %d 5123 "https://shop.example/items" "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"`,
	"caddy": `{"level":"info","ts":1772446532.123456,"logger":"http.log.access","msg":"handled request","request":{"remote_ip":"203.0.113.7","remote_port":"51234",` +
		`"proto":"HTTP/2.0","method":"GET","host":"shop.example","uri":"%s","headers":{"Accept":["text/html,application/xhtml+xml"],"Accept-Encoding":["gzip, deflate, br"],` +
		`"User-Agent":["Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"]},"tls":{"resumed":false,"version":772,"cipher_suite":4865,"proto":"h2"}},` +
		`"bytes_read":0,"user_id":"","duration":0.00123,"size":5123,"status":%d,"resp_headers":{"Server":["Caddy"],"Content-Type":["text/html; charset=utf-8"]}}`,
}

func benchLogs(ctx context.Context, args []string) error {
	r, err := newRunner(ctx, flag.NewFlagSet("logs", flag.ExitOnError), args, 3, "nginx", "caddy")
	dir, dirErr := os.MkdirTemp("", "bench")
	if err := errors.Join(err, dirErr); err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	file := filepath.Join(dir, "access.log")
	for _, kind := range r.only {
		for _, lines := range []int{1e6, 1e7} {
			if err := writeLog(file, logLines[kind], lines); err != nil {
				return err
			}
			var seconds []float64
			var peak int64
			for range r.runs {
				cmd, began := servebenchCommand(ctx, r.binary, "init", "--traffic", file, "--out", "-"), time.Now()
				if err := cmd.Run(); err != nil {
					return err
				}
				seconds, peak = append(seconds, time.Since(began).Seconds()), max(peak, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
			}
			if runtime.GOOS == "linux" { // which counts in KiB
				peak <<= 10
			}
			fmt.Printf("%s, %s lines: %.1f s (median; %.1f to %.1f), at most %s\n", kind, format.Count(lines), median(seconds), slices.Min(seconds), slices.Max(seconds), format.Bytes(peak))
		}
	}
	return nil
}

// writeLog gives nearly every line a path of its own, which is the worst case for memory.
func writeLog(path, line string, lines int) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 1))
	paths := []string{"/items/%d", "/items/%d/reviews?page=2", "/search?q=word%x", "/users/name%x", "/static/%x.css", "/blog/a-post-about-%x"}
	for range lines {
		status := 200
		if random.IntN(50) == 0 {
			status = 404
		}
		fmt.Fprintf(out, line+"\n", fmt.Sprintf(paths[random.IntN(len(paths))], random.IntN(1e9)), status)
	}
	return errors.Join(out.Flush(), file.Sync(), file.Close())
}
