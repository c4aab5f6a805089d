//go:build !linux || race || !(amd64 || arm64)

package fcgi

import (
	"io"
	"net"
)

// newSocket takes no shortcut here. The race detector needs the ordinary calls
// to see that a write comes before its read.
func newSocket(conn net.Conn) io.ReadWriter { return conn }
