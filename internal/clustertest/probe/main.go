// Command probe is an app for an image. It counts its requests, and /count and /given say what it has seen.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/servebench/servebench/serve"
)

// loaded is more requests than the checks of an answer take.
const loaded = 200

func main() {
	listen := flag.String("listen", "", "listen here, whatever LISTEN says")
	delay := flag.Duration("delay", 0, "answer 503 for this long")
	flag.Parse()
	began := time.Now()
	var count atomic.Int64
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case time.Since(began) < *delay:
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.URL.Path == "/count":
			fmt.Fprint(w, count.Load())
		case r.URL.Path == "/given":
			_ = json.NewEncoder(w).Encode(append(flag.Args(), os.Getenv("GIVEN")))
		default:
			if count.Add(1) == loaded {
				log.Print("loaded")
			}
			fmt.Fprintln(w, "counted")
		}
	})
	if *listen != "" {
		log.Fatal(http.ListenAndServe(*listen, handler))
	}
	if err := serve.Run(handler); err != nil {
		log.Fatal(err)
	}
}
