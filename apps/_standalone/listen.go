// Each framework app is its main.go and this file. All do the same work: route
// GET /, set Content-Type, and send an empty body, with no middleware.
package main

import (
	"log"
	"net"
	"os"
	"strings"
)

// listen opens the address in LISTEN, or ends the program.
func listen() net.Listener {
	log.SetFlags(0)
	scheme, addr, _ := strings.Cut(strings.TrimSpace(os.Getenv("LISTEN")), "://")
	network := map[string]string{"http": "tcp", "http+unix": "unix"}[scheme]
	if network == "" {
		log.Fatalf("LISTEN is %q; this app needs http://HOST:PORT or http+unix:///PATH", os.Getenv("LISTEN"))
	}
	l, err := net.Listen(network, strings.TrimSuffix(addr, "/"))
	if err == nil && network == "unix" {
		// A proxy may run as another user.
		err = os.Chmod(addr, 0o666)
	}
	if err != nil {
		log.Fatal(err)
	}
	return l
}
