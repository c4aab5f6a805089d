package serve

import (
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
)

const addressForms = "use http://HOST:PORT, http+unix:///PATH, fcgi://HOST:PORT or fcgi+unix:///PATH"

// An Address is a place to listen, and the protocol to speak there.
type Address struct {
	Protocol string // "http" or "fcgi"
	Network  string // "tcp" or "unix"
	Addr     string // HOST:PORT, or the socket's path
}

// String returns the address in the form that [ParseAddress] reads.
func (a Address) String() string {
	if a.Network == "unix" {
		return a.Protocol + "+unix://" + a.Addr
	}
	return a.Protocol + "://" + a.Addr
}

// ParseAddress reads http://HOST:PORT, http+unix:///PATH, fcgi://HOST:PORT or
// fcgi+unix:///PATH. An empty HOST means every interface. PATH is taken as it
// is written, without URL decoding.
func ParseAddress(s string) (Address, error) {
	scheme, rest, found := strings.Cut(strings.TrimSpace(s), "://")
	protocol, unix := strings.CutSuffix(strings.ToLower(scheme), "+unix")
	if !found || protocol != "http" && protocol != "fcgi" {
		return Address{}, fmt.Errorf("%q is not an address to listen on; %s", s, addressForms)
	}
	if unix {
		if !strings.HasPrefix(rest, "/") || strings.HasSuffix(rest, "/") {
			return Address{}, fmt.Errorf("%q needs the absolute path of a socket, as in %s+unix:///run/app.sock", s, protocol)
		}
		return Address{protocol, "unix", rest}, nil
	}
	host, port, err := net.SplitHostPort(strings.TrimSuffix(rest, "/"))
	if err != nil || !validPort(port) || strings.ContainsAny(host, "/[] ") {
		return Address{}, fmt.Errorf("%q needs a port from 0 to 65535 and no path, as in %s://127.0.0.1:9000", s, protocol)
	}
	return Address{protocol, "tcp", net.JoinHostPort(host, port)}, nil
}

// AddressFromEnv returns the address in LISTEN, or else HTTP on PORT on every
// interface. On a socket from systemd neither is needed, and the protocol is
// then HTTP.
func AddressFromEnv() (Address, error) {
	if listen := strings.TrimSpace(os.Getenv("LISTEN")); listen != "" {
		addr, err := ParseAddress(listen)
		if err != nil {
			return Address{}, fmt.Errorf("LISTEN: %w", err)
		}
		return addr, nil
	}
	port := strings.TrimSpace(os.Getenv("PORT"))
	switch {
	case validPort(port):
		return Address{"http", "tcp", ":" + port}, nil
	case port != "":
		return Address{}, fmt.Errorf("PORT: %q is not a number from 0 to 65535", port)
	case activated():
		return Address{Protocol: "http"}, nil
	}
	return Address{}, errors.New("nowhere to listen: set PORT=8080, or LISTEN; " + addressForms)
}

func validPort(s string) bool {
	_, err := strconv.ParseUint(s, 10, 16)
	return err == nil
}
