package traffic

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"

	"github.com/servebench/servebench/load"
)

const (
	// Past either of these, half of the requests at hand are let go, and of later ones half as many are kept.
	mostKept      = 100_000
	mostKeptBytes = 24 << 20
	shownFaults   = 5
	// After so many lines or bytes without a request, the file is of another kind.
	hopeless, hopelessBytes = 10_000, 256 << 20
)

// Why a request is left out.
const (
	otherHost    = "for other hosts"
	failed       = "that ended in an error"
	bodiless     = "that write and have no body on record"
	upgraded     = "that open a WebSocket or a tunnel"
	notForServer = "that went to no web server"
	noRequest    = "that are other messages of the log"
)

var errNothingReadable = errors.New("nothing could be read")

// request is one that a reader found. Its bytes are valid until the next.
type request struct {
	method, target, host []byte
	// status is 0 if the file has no responses, and -1 if this request got none.
	status int
	header []load.Header
	body   []byte
}

// kept is a request of the sample.
type kept struct {
	method string
	host   *hostCount
	load.Sample
}

// collector counts requests, and keeps an even sample of them, in bounded memory.
type collector struct {
	Options
	Recording
	// last is the number of the latest place.
	last    int
	seen    int64
	leftOut map[string]int64
	hosts   map[string]*hostCount
	// wish is the highest of any host so far. The sample is spent on that one alone.
	wish int

	kept      []kept
	keptBytes int
	// halvings is how often the sample has been halved. Its randomness is fixed, so that a file always gives the same routes.
	halvings uint
	random   *rand.PCG
}

func newCollector(o Options, f fileFormat) *collector {
	return &collector{
		Options: o, Recording: Recording{Format: f.name, Unit: f.unit},
		leftOut: map[string]int64{}, hosts: map[string]*hostCount{}, random: rand.NewPCG(1, 1),
	}
}

// unread counts a place that could not be read.
func (c *collector) unread(number int, why string, text []byte) {
	if c.last, c.Unread = number, c.Unread+1; len(c.Faults) < shownFaults {
		c.Faults = append(c.Faults, Fault{number, why, string(text)})
	}
}

func (c *collector) omit(number int, why string) {
	c.last, c.seen = number, c.seen+1
	c.leftOut[why]++
}

var methods = []string{"GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"}

func (c *collector) add(number int, r request) {
	if scheme, rest, ok := bytes.Cut(r.target, []byte("://")); ok && r.target[0] != '/' {
		if !bytes.EqualFold(scheme, []byte("http")) && !bytes.EqualFold(scheme, []byte("https")) {
			c.omit(number, notForServer)
			return
		}
		end := bytes.IndexAny(rest, "/?#")
		if end < 0 {
			end = len(rest)
		}
		r.host, r.target = rest[bytes.LastIndexByte(rest[:end], '@')+1:end], append([]byte("/"), bytes.TrimPrefix(rest[end:], []byte("/"))...)
	}
	r.target, _, _ = bytes.Cut(r.target, []byte("#"))
	method := slices.IndexFunc(methods, func(m string) bool { return m == string(r.method) })
	switch reads := method >= 0 && method < slices.Index(methods, "POST"); {
	case r.status < 0 || r.status >= http.StatusBadRequest:
		c.omit(number, failed)
	case r.status == http.StatusSwitchingProtocols || string(r.method) == http.MethodConnect:
		c.omit(number, upgraded)
	case !bytes.HasPrefix(r.target, []byte("/")):
		c.omit(number, notForServer)
	case !reads && r.status != 0 && len(r.body) == 0:
		c.omit(number, bodiless)
	default:
		c.last, c.seen = number, c.seen+1
		c.take(r)
	}
}

func (c *collector) take(r request) {
	host := c.count(r)
	if host.wish > c.wish {
		c.wish = host.wish
		if c.drop(func(k kept) bool { return k.host.name != "" }); len(c.kept) == 0 {
			c.halvings = 0
		}
	}
	if host.wish < c.wish && host.name != "" || c.random.Uint64()&(1<<c.halvings-1) != 0 {
		return
	}
	k := kept{string(r.method), host, load.Sample{Path: printable(r.target), Header: replayed(r.header), Body: bytes.Clone(r.body)}}
	c.kept, c.keptBytes = append(c.kept, k), c.keptBytes+k.size()
	for len(c.kept) > mostKept || c.keptBytes > mostKeptBytes && len(c.kept) > 1 {
		c.halvings++
		c.drop(func(kept) bool { return c.random.Uint64()&1 == 0 })
	}
}

func (c *collector) drop(which func(kept) bool) {
	c.kept, c.keptBytes = slices.DeleteFunc(c.kept, which), 0
	for _, k := range c.kept {
		c.keptBytes += k.size()
	}
}

func (k kept) size() int {
	size := len(k.Path) + len(k.Body)
	for _, h := range k.Header {
		size += len(h.Name) + len(h.Value)
	}
	return size
}

// printable percent-encodes what cannot stand in a request line.
func printable(target []byte) string {
	var out strings.Builder
	out.Grow(len(target))
	for _, b := range target {
		if b <= ' ' || b > '~' {
			fmt.Fprintf(&out, "%%%02X", b)
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}

// notReplayed are headers about the recorded connection, or about a copy that the recording browser had.
var notReplayed = strings.Fields(`connection keep-alive proxy-connection content-length transfer-encoding te upgrade expect
	if-none-match if-modified-since if-range`)

func replayed(headers []load.Header) (kept []load.Header) {
	for _, h := range headers {
		// HTTP/2's own, such as :path, do not parse.
		parsed, err := load.ParseHeader(h.Name + ":" + h.Value)
		if err == nil && parsed.Name == h.Name && !slices.Contains(notReplayed, strings.ToLower(h.Name)) {
			kept = append(kept, parsed)
		}
	}
	return kept
}

func (c *collector) finish() (*Recording, error) {
	main, r := c.mainHost(), &c.Recording
	ours := func(host *hostCount) bool { return host == main || host.name == "" }
	for name, host := range c.hosts {
		switch {
		case name != host.name: // another spelling
		case ours(host):
			r.Taken, r.Host = r.Taken+host.requests, cmp.Or(r.Host, name)
		default:
			c.leftOut[otherHost] += host.requests
		}
	}
	for _, why := range slices.Sorted(maps.Keys(c.leftOut)) {
		r.LeftOut = append(r.LeftOut, Omission{why, c.leftOut[why]})
	}
	c.kept = slices.DeleteFunc(c.kept, func(k kept) bool { return !ours(k.host) })
	if len(c.kept) == 0 {
		return nil, errors.New(strings.Join(slices.Concat([]string{"it has no request that can be sent."}, r.Omissions(), []string{
			"Give an access log of nginx, Apache, Caddy or Traefik, a HAR file, curl commands, vegeta's targets, or YAML with routes"}), " "))
	}
	r.Routes, r.Kept = group(c.kept), int64(len(c.kept))
	return new(*r), nil
}
