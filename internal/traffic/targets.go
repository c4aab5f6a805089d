package traffic

import (
	"encoding/base64"
	"io"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/servebench/servebench/internal/input"
	"github.com/servebench/servebench/load"
)

// targetStart is a line with a URL or a path, and perhaps a method before it.
const targetStart = `^[ \t]*((?:[A-Z]+|get|post|put|patch|delete|head)[\t\p{Zs}]+)?(https?://\S+|/\S*)(?: +HTTP/[\d.]+)?[ \t]*(?: #.*)?$`

var (
	targetLine = regexp.MustCompile(targetStart)
	// startsTarget is any line that is no header, body or comment, so that a bad one does not take its neighbour along.
	startsTarget = regexp.MustCompile(`^[ \t]*([^\s@#:]+[ \t]*$|[^\s@#:]+[ \t]+[^\s:]|https?://|/|\{)`)
)

// block is some lines of a file that belong together.
type block struct {
	number int
	text   string
}

// blocks reads a file whole, and cuts it before each line that starts one. What comes before the first is a block too.
func blocks(r io.Reader, starts func(line string) bool) (whole string, all []block, err error) {
	data, err := input.Read(r, "it", maxWhole)
	whole = input.Text(data)
	number, from, at := 0, 0, 0
	for line := range strings.Lines(whole) {
		if number++; number == 1 || starts(line) {
			from, all = at, append(all, block{number: number})
		}
		at += len(line)
		all[len(all)-1].text = whole[from:at]
	}
	return whole, all, err
}

var onlyComments = regexp.MustCompile("^(\\s*(#|```).*)*\\s*$")

// readTargets gives load's own reader a target at a time, so that one fault costs one target.
func readTargets(r io.Reader, c *collector) error {
	whole, all, err := blocks(r, startsTarget.MatchString)
	if err != nil {
		return err
	}
	name := filepath.Join(c.Dir, "targets")
	// JSON may be one array, or spread over lines.
	if targets, err := load.ReadTargets(strings.NewReader(whole), name); err == nil {
		c.addTargets(1, targets)
		return nil
	}
	for _, b := range all {
		first, rest, _ := strings.Cut(b.text, "\n")
		match := targetLine.FindStringSubmatch(first)
		if match != nil && match[2][0] == '/' {
			b.text = match[1] + "http://" + noHost + match[2] + "\n" + rest
		}
		switch targets, err := load.ReadTargets(strings.NewReader(b.text), name); {
		case err == nil:
			c.addTargets(b.number, targets)
		case onlyComments.MatchString(b.text):
		case match != nil:
			c.unread(b.number, "a header or the body's file under it is at fault", []byte(first))
		default:
			c.unread(b.number, "no method and URL", []byte(first))
		}
	}
	return nil
}

// noHost stands in for the host of a bare path.
const noHost = "no-host.invalid"

func (c *collector) addTargets(number int, targets []load.Target) {
	for _, t := range targets {
		target := strings.TrimPrefix(t.URL, "http://"+noHost)
		c.add(number, request{method: []byte(t.Method), target: []byte(target), header: withLogin(t.Header, target), body: t.Body})
	}
}

// withLogin turns a URL's name and password into their header.
func withLogin(headers []load.Header, target string) []load.Header {
	u, err := url.Parse(target)
	if err != nil || u.User == nil {
		return headers
	}
	password, _ := u.User.Password()
	return withDefault(headers, "Authorization", basicAuth(u.User.Username()+":"+password))
}

func basicAuth(login string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(login))
}
