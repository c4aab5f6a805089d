// Package serve runs an [http.Handler] on whichever link the environment names.
package serve

import (
	"net/http"
	"net/http/fcgi"
)

// Run serves handler where LISTEN says, or else on PORT.
func Run(handler http.Handler) error {
	l, addr, err := Listen()
	if err != nil {
		return err
	}
	if addr.Protocol == "fcgi" {
		return fcgi.Serve(l, handler)
	}
	return http.Serve(l, handler)
}
