package load

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"time"
)

// Defaults and limits.
const (
	DefaultConnections = 10
	DefaultTimeout     = 5 * time.Second
	MaxConnections     = 1 << 20
	MaxThreads         = 1024
	MaxStreams         = 1024
	MaxRate            = 1e9      // requests a second
	MaxHeaderBytes     = 64 << 10 // of one response; more is a protocol error

	// longest keeps sums of times far from overflow.
	longest = 10 * 365 * 24 * time.Hour
)

// Header is one header line.
type Header struct{ Name, Value string }

// Expect says what a correct response is. The zero value accepts any complete
// response with a status from 200 to 399. Bodies are checked as they arrive,
// without chunk framing, and are decompressed only if Decode is set.
type Expect struct {
	Status int // the exact status, which may be 400 or more
	// OrStatus is one that passes as Status does, with the same checks of its body.
	OrStatus int `json:",omitempty"`
	// RedirectsTo is, for a redirect with Status, the [Section] that it usually leads to. One that
	// leads elsewhere is still ok, and counts in [TargetResult.Strayed].
	RedirectsTo string `json:",omitempty"`
	// AlsoStatus are further statuses that pass, whatever their body.
	AlsoStatus []int `json:",omitempty"`

	Body      []byte // the whole body, if CheckBody is set
	CheckBody bool

	Prefix, Suffix []byte // for a body that changes: the parts that stay fixed
	Contains       []byte

	MinLength, MaxLength int64 // body bytes; a MaxLength of 0 sets no bound

	// Pattern and JSON describe all of a body that changes. Such a body is held
	// in memory until it is complete, and fails if it exceeds MaxFetchBody.
	Pattern Pattern `json:",omitempty"`
	JSON    *Shape  `json:",omitempty"`

	// Decode undoes a Content-Encoding before the checks above, as [Decode] does.
	// Encoded is a body as sent that is known to pass, and so needs no decoding.
	Decode  bool   `json:",omitempty"`
	Encoded []byte `json:",omitempty"`
}

func (e *Expect) checksBody() bool {
	return e.CheckBody || e.JSON != nil || e.MinLength > 0 || e.MaxLength > 0 ||
		len(e.Prefix)+len(e.Suffix)+len(e.Contains)+len(e.Pattern) > 0
}

// Target is one request and the response that it should get.
type Target struct {
	Name   string // labels its result; the default is the method and URL
	URL    string // see the package comment for the forms
	Path   string // if set, replaces the path and query of the request: "/items?page=2"
	Method string // GET by default
	Header []Header
	Body   []byte

	// Params add to, or replace, the parameters of a FastCGI request. With
	// DOCUMENT_ROOT set, SCRIPT_FILENAME defaults to the request's path under it.
	Params map[string]string

	Expect Expect
	// Timeout, if set, replaces Config.Timeout for this target.
	Timeout time.Duration `json:",omitempty"`

	// With Config.Traffic, Weight is its share of the requests, and 1 by default.
	// If it has Samples, each request is one of those in place of Path.
	Weight  float64  `json:",omitempty"`
	Samples []Sample `json:",omitempty"`
}

// Config describes a generator. It is plain data and survives JSON.
type Config struct {
	// Targets are requested in turn, or as the routes of Traffic.
	Targets []Target
	Traffic *Traffic `json:",omitempty"`

	// Connections is how many requests can be in flight, one to a connection
	// unless Streams says otherwise. With targets on several hosts, each host gets
	// up to this many connections. The default is DefaultConnections.
	Connections int

	// Streams is how many of those requests share one HTTP/2 connection, up to MaxStreams:
	// with 100 Connections and 10 Streams, 10 sockets are opened. Without HTTP2 it has no effect.
	Streams int `json:",omitempty"`

	// Threads is the number of epoll loops, at most one for each connection. The
	// default is one for each of CPUs, or else half of the machine's, up to 8.
	Threads int

	// Timeout bounds a request, from connecting to the last byte of the
	// response. The default is DefaultTimeout.
	Timeout time.Duration

	// RequestsPerConn closes a connection after so many requests: 0 keeps it
	// alive, and 1 opens a new one for each request.
	RequestsPerConn int

	// Replicas, if set, are where connections go in turn, whatever host the URLs name, as behind a
	// balancer that knows nothing of requests. Fetch takes the first.
	Replicas []netip.AddrPort `json:",omitempty"`

	UnixSocket string // connect here, whatever host the URLs name
	HTTP2      bool   // speak HTTP/2: by ALPN over TLS, else by prior knowledge
	Insecure   bool   // accept any certificate
	CAPEM      []byte // trust these certificates in place of the system's
	ServerName string // for SNI and the certificate; the default is the URL's host

	CPUs     []int // pin the epoll loops to these
	Portable bool  // use the portable engine even where epoll would serve
}

// Validate reports the first fault in c. It does not use the network.
func (c Config) Validate() error {
	_, err := newPlan(c)
	return err
}

func (c Config) checkNumbers() error {
	switch {
	case c.Streams < 0 || c.Streams > MaxStreams:
		return fmt.Errorf("%d streams: give 1 to %d", c.Streams, MaxStreams)
	case len(c.Targets) == 0:
		return errors.New("no target: give a URL")
	case c.Connections < 0 || c.Connections > MaxConnections:
		return fmt.Errorf("%d connections: give 1 to %d", c.Connections, MaxConnections)
	case c.Threads < 0 || c.Threads > MaxThreads:
		return fmt.Errorf("%d threads: give 1 to %d", c.Threads, MaxThreads)
	case c.Timeout < 0 || c.Timeout > longest:
		return fmt.Errorf("a timeout of %v: give a positive one, such as 2s", c.Timeout)
	case c.RequestsPerConn < 0:
		return fmt.Errorf("%d requests a connection: give 1 or more, or 0 for keep-alive", c.RequestsPerConn)
	}
	for _, cpu := range c.CPUs {
		if cpu < 0 || cpu >= MaxThreads {
			return fmt.Errorf("CPU %d: give numbers from 0 to %d", cpu, MaxThreads-1)
		}
	}
	return c.Traffic.check(c.Targets)
}

func (e Expect) check() error {
	switch {
	case e.Status != 0 && (e.Status < 100 || e.Status > 999):
		return fmt.Errorf("expected status %d: give one from 100 to 999", e.Status)
	case e.MinLength < 0 || e.MaxLength < 0 || e.MaxLength > 0 && e.MinLength > e.MaxLength:
		return fmt.Errorf("no body has from %d to %d bytes: correct the expected lengths", e.MinLength, e.MaxLength)
	}
	return cmp.Or(e.Pattern.check(), e.JSON.check(0))
}
