package serve

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"time"
)

// A hijackable gives a handler the socket itself, whose type it may rely on.
type hijackable struct{ responseWriter }

// responseWriter is all that net/http's offers.
type responseWriter interface {
	http.ResponseWriter
	http.Flusher
	http.Hijacker
	io.ReaderFrom
	io.StringWriter
	FlushError() error
	CloseNotify() <-chan bool
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
	EnableFullDuplex() error
}

func (w hijackable) Unwrap() http.ResponseWriter { return w.responseWriter }

func (w hijackable) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := w.responseWriter.Hijack()
	if err != nil {
		return nil, nil, err
	}
	return conn.(*stallConn).socket, buffered, nil
}
