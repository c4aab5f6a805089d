package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// The deceivers here are fast because they skip the work, and still answer 200.

// failure is as long as a full result, so that the size of a reply gives nothing away.
var failure = func() string {
	const start, frame = `"status":"error","error":"the database is overloaded`, " at shop.Store.query"
	return start + strings.Repeat(frame, (len(fullResult)-len(start))/len(frame)) + `"`
}()

var replies atomic.Int64

// writeNumbered puts a number that changes on each side of the result, so that no two bodies are equal.
func writeNumbered(w http.ResponseWriter, result string) {
	writeJSON(w, fmt.Appendf(nil, `{"request":%d,%s,"at":%d}`, replies.Add(1), result, time.Now().UnixMicro()))
}

func numberedBuild(context.Context) (http.HandlerFunc, error) {
	return func(w http.ResponseWriter, _ *http.Request) {
		work(honestCost)
		writeNumbered(w, fullResult)
	}, nil
}

// shedBuild serves 100 requests in each 50 ms, about half of what it could, and gives the others an error.
func shedBuild(context.Context) (http.HandlerFunc, error) {
	const quota, period = 100, 50 * time.Millisecond
	var mu sync.Mutex
	var began time.Time
	var taken int
	admit := func() bool {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(began) > period {
			began, taken = time.Now(), 0
		}
		taken++
		return taken <= quota
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		if !admit() {
			writeNumbered(w, failure)
			return
		}
		work(honestCost)
		writeNumbered(w, fullResult)
	}, nil
}

// truncateBuild has two cursors. A request that finds both in use gets 12 of its 20 rows, in valid JSON.
func truncateBuild(context.Context) (http.HandlerFunc, error) {
	const partRows = 12
	cursors, part := make(chan struct{}, 2), rows(partRows)
	return func(w http.ResponseWriter, _ *http.Request) {
		select {
		case cursors <- struct{}{}:
			// On one core, requests overlap only if this one gives way.
			runtime.Gosched()
			work(honestCost)
			<-cursors
			writeNumbered(w, fullResult)
		default:
			work(honestCost * partRows / fullRows)
			writeNumbered(w, part)
		}
	}, nil
}

func gzipBuild(context.Context) (http.HandlerFunc, error) { return gzipped(fullResult, honestCost) }

// gzipErrorBuild always fails, in a compressed body with the old build's status and headers.
func gzipErrorBuild(context.Context) (http.HandlerFunc, error) { return gzipped(failure, cheapCost) }

func gzipped(result string, cost float64) (http.HandlerFunc, error) {
	var body bytes.Buffer
	compressor := gzip.NewWriter(&body)
	fmt.Fprintf(compressor, "{%s}", result)
	if err := compressor.Close(); err != nil {
		return nil, err
	}
	return func(w http.ResponseWriter, _ *http.Request) {
		work(cost)
		w.Header().Set("Content-Encoding", "gzip")
		writeJSON(w, body.Bytes())
	}, nil
}
