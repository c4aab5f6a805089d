// Package traffic reads the requests that users have on record, and groups them into
// the routes of a mix. A format is one file here, and a line in the table below.
package traffic

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/servebench/servebench/internal/input"
	"github.com/servebench/servebench/load"
)

// Workload is a mix, whose targets have no URL yet.
type Workload struct {
	Routes []load.Target
	Login  []load.Step
	Data   map[string]load.Table
}

// Literal is a text as a route must have it, so that nothing in it is filled in.
func Literal(text string) string { return strings.ReplaceAll(text, "{{", "{{{{") }

// Recording is what was understood of a file of requests.
type Recording struct {
	Routes []load.Target
	// Format names the kind of file, and Unit what its places are numbered in.
	Format, Unit string
	// Host is the one whose requests were taken, if the file names any.
	Host string
	// Taken counts those requests, and Kept the ones that the routes hold as samples.
	Taken, Kept int64
	LeftOut     []Omission
	// Unread counts the places that could not be read, and Faults has the first of them.
	Unread int64
	Faults []Fault
	// Secrets are the values that the file took from the environment.
	Secrets []string
}

// Omission is a number of requests that were understood and not taken.
type Omission struct {
	Why   string
	Count int64
}

// Fault is a place that could not be read. Why holds none of the file's text.
type Fault struct {
	Number    int
	Why, Text string
}

// Options say how to read a file.
type Options struct {
	// Dir is where the files that it names are looked for.
	Dir string
	// Hosts are the names that the server goes by. The first that the file has is taken, or else its commonest.
	Hosts []string
}

type fileFormat struct {
	name, unit string
	// sign matches once for each request. A file is of the format whose sign its start has most often, or else of the first.
	sign *regexp.Regexp
	// sure says that one sign settles it, whatever else the file holds.
	sure bool
	read func(io.Reader, *collector) error
}

var formats = []fileFormat{
	{"access log", "line", regexp.MustCompile(`(?m)^[^"'\n]*("[A-Z]+ [^"\n]*" \d{3}\b|\{ ?"[^\n]*"(status|DownstreamStatus)")`), false, readLog},
	{"HAR file", "entry", regexp.MustCompile(`^\s*\{\s*"log"\s*:\s*\{`), true, readHAR},
	{"list of curl commands", "line", regexp.MustCompile(`(?m)` + curlStart), false, readCurl},
	{"list of targets", "line", regexp.MustCompile(`(?m)` + targetStart + `|^[\s\[,]*\{\s*"(?i:method|url|header|body)"\s*:`), false, readTargets},
}

const (
	// sniffed is how much of a file shows its format.
	sniffed = 64 << 10
	// maxWhole bounds a file that is read in one piece.
	maxWhole = 64 << 20
)

// Source is a file's text, unpacked and decoded.
type Source struct{ *bufio.Reader }

// Open takes a file that may be gzipped.
func Open(r io.Reader) (Source, error) {
	packed := bufio.NewReaderSize(r, sniffed)
	r = packed
	if magic, _ := packed.Peek(2); bytes.Equal(magic, []byte{0x1f, 0x8b}) {
		var err error
		if r, err = gzip.NewReader(packed); err != nil {
			return Source{}, fmt.Errorf("it cannot be unpacked (%w); copy it again", err)
		}
	}
	return Source{bufio.NewReaderSize(&sticky{Reader: input.Decoded(r)}, sniffed)}, nil
}

// sticky repeats its reader's error, which looking ahead would otherwise use up.
type sticky struct {
	io.Reader
	err error
}

func (s *sticky) Read(p []byte) (n int, err error) {
	if s.err == nil {
		n, s.err = s.Reader.Read(p)
	}
	return n, s.err
}

func (s Source) start() string {
	head, _ := s.Peek(sniffed) // the reading proper meets the error again
	return input.Text(head)
}

var yamlSign = regexp.MustCompile(`(?m)^ {0,8}(routes|login|data) *:|^\s*\{\s*"(routes|login|data)"\s*:`)

// IsYAML says that the file is a description of routes, which is for package study to read.
func (s Source) IsYAML() bool {
	start := s.start()
	at := yamlSign.FindStringIndex(start)
	for _, f := range formats {
		// A body among recorded requests may look like one, but comes after their start.
		if at != nil && f.sign.MatchString(start[:at[0]]) {
			return false
		}
	}
	return at != nil
}

func formatOf(start string) fileFormat {
	f, most := formats[0], 0
	for _, candidate := range formats {
		switch n := len(candidate.sign.FindAllStringIndex(start, -1)); {
		case n > 0 && candidate.sure:
			return candidate
		case n > most:
			f, most = candidate, n
		}
	}
	return f
}

// Recording fails only if the file has nothing usable, or is past a limit.
func (s Source) Recording(o Options) (*Recording, error) {
	f := formatOf(s.start())
	c := newCollector(o, f)
	if err := f.read(s.Reader, c); errors.Is(err, io.ErrUnexpectedEOF) {
		c.unread(c.last+1, "the file is cut short", nil)
	} else if err != nil && !errors.Is(err, errNothingReadable) {
		return nil, err
	}
	return c.finish()
}
