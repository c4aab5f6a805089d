package load_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/servebench/servebench/load"
)

func hello() *httptest.Server {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "Hello World")
	}))
}

// A closed loop of exactly 1,000 requests, with every body checked.
func Example() {
	server := hello()
	defer server.Close()

	generator, err := load.New(load.Config{
		Targets: []load.Target{{
			URL:    server.URL,
			Expect: load.Expect{Status: 200, Body: []byte("Hello World\n"), CheckBody: true},
		}},
		Connections: 10,
	})
	if err != nil {
		log.Fatal(err)
	}
	defer generator.Close()

	result, err := generator.Run(context.Background(), load.Burst{Requests: 1000})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.OK, "ok,", result.Failed, "failed")
	// Output: 1000 ok, 0 failed
}

// An open loop sends on a schedule, and times each request from when it was due.
func ExampleGenerator_Run_openLoop() {
	server := hello()
	defer server.Close()

	generator, err := load.New(load.Config{Targets: []load.Target{{URL: server.URL}}})
	if err != nil {
		log.Fatal(err)
	}
	defer generator.Close()

	result, err := generator.Run(context.Background(), load.Burst{Rate: 500, Duration: 200 * time.Millisecond})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Requests+result.Unsent, "requests were due")
	// Output: 100 requests were due
}

func ExampleFetch() {
	server := hello()
	defer server.Close()

	response, err := load.Fetch(context.Background(), load.Config{Targets: []load.Target{{URL: server.URL}}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%d %q\n", response.Status, response.Body)
	// Output: 200 "Hello World\n"
}

func ExampleHistogram() {
	var h load.Histogram
	for ms := range 100 {
		h.Record(time.Duration(ms+1) * time.Millisecond)
	}
	fmt.Println(h.Quantile(0.9).Round(time.Millisecond), h.Max(), h.Between(0, 10500*time.Microsecond))
	// Output: 90ms 100ms 10
}
