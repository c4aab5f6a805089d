//go:build !linux || !(amd64 || arm64)

package fcgi

import (
	"io"
	"net"
)

// newSocket takes no shortcut here.
func newSocket(conn net.Conn) io.ReadWriter { return conn }
