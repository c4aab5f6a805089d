package fcgi_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"github.com/servebench/servebench/fcgi"
)

func ExampleServe() {
	l, err := net.Listen("tcp", "127.0.0.1:9000")
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(fcgi.Serve(l, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintln(w, "Hello,", fcgi.ProcessEnv(r)["REMOTE_USER"])
	})))
}

func ExampleServer_Shutdown() {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	srv := &fcgi.Server{Handler: http.NotFoundHandler(), WriteTimeout: time.Minute, MaxParamsBytes: 64 << 10}
	stopped := make(chan error)
	go func() { stopped <- srv.Serve(l) }()

	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	fmt.Println(srv.Shutdown(ctx))
	fmt.Println(<-stopped)
	// Output:
	// <nil>
	// http: Server closed
}
