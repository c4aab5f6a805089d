package serve_test

import (
	"fmt"
	"log"
	"net/http"

	"github.com/servebench/servebench/serve"
)

func ExampleRun() {
	mux := http.NewServeMux()
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "Hello World") })
	if err := serve.Run(mux); err != nil {
		log.Fatal(err)
	}
}

func ExampleParseAddress() {
	addr, err := serve.ParseAddress("fcgi+unix:///run/app.sock")
	fmt.Println(addr.Protocol, addr.Network, addr.Addr, err)
	// Output: fcgi unix /run/app.sock <nil>
}
