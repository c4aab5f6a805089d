// Package apps holds the built-in apps. Each listens where LISTEN says.
//
// The plain ones run inside servebench. The others are kept as source under
// _standalone and built on first use, so that their memory is their own and
// their dependencies stay out of this module. Of this module it imports only
// serve and internal/tools.
package apps

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/fcgi"
	"time"

	"github.com/servebench/servebench/serve"
)

// Greeting is the plain body. A body of another size repeats or cuts it.
const Greeting = "Hello World\n"

// MaxSize is the largest body that a built-in app sends.
const MaxSize = 64 << 20

// drainTime is how long a stopping app may take over the requests that it has.
const drainTime = 5 * time.Second

var textPlain = []string{"text/plain"}

func body(size int) []byte {
	return bytes.Repeat([]byte(Greeting), size/len(Greeting)+1)[:size]
}

// inRange is the check behind each numeric flag.
func inRange(flag string, n, low, high int) error {
	if n < low || n > high {
		return fmt.Errorf("--%s is %d; use %d to %d", flag, n, low, high)
	}
	return nil
}

// Serve serves handler where LISTEN says, until ctx ends. With stdlibFCGI, a
// FastCGI link uses net/http/fcgi instead of this module's server.
func Serve(ctx context.Context, handler http.Handler, stdlibFCGI bool) error {
	addr, err := serve.AddressFromEnv()
	if err != nil {
		return err
	}
	if stdlibFCGI && addr.Protocol == "fcgi" {
		l, _, err := serve.Listen()
		if err != nil {
			return err
		}
		defer context.AfterFunc(ctx, func() { l.Close() })()
		if err := fcgi.Serve(l, handler); ctx.Err() == nil {
			return err
		}
		return nil
	}

	// serve.Run stops on its own signals, but ctx can end without one of them.
	done := make(chan error, 1)
	go func() { done <- serve.Run(handler) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(drainTime):
		return nil
	}
}
