package traffic

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"io"
	"regexp"

	"github.com/tidwall/gjson"

	"github.com/servebench/servebench/internal/input"
)

const (
	longestLogLine = 256 << 10
	mostLogLines   = 500_000_000
)

// readLog takes the common and combined formats, and JSON. Either may follow a prefix, as from syslog or docker compose.
func readLog(r io.Reader, c *collector) error {
	return input.Lines(&patient{r, c, hopelessBytes}, longestLogLine, func(number int, line []byte) error {
		// A log that is emptied while it is being written has zeros where it was.
		switch trimmed := bytes.Trim(line, " \t\x00"); {
		case number > mostLogLines:
			return fmt.Errorf("it has more than %d million lines; give a part of it", mostLogLines/1_000_000)
		case c.seen == 0 && number > hopeless:
			return errNothingReadable
		case line == nil:
			c.unread(number, fmt.Sprintf("over %d KiB long", longestLogLine>>10), nil)
		case len(trimmed) == 0 || trimmed[0] == '#':
		case !c.logLine(number, trimmed):
			c.unread(number, "no request with a status", line)
		}
		return nil
	})
}

// patient ends a file in whose first bytes no request was found, even if it has no line ends.
type patient struct {
	io.Reader
	collector *collector
	left      int
}

func (p *patient) Read(buffer []byte) (int, error) {
	if p.left < 0 && p.collector.seen == 0 {
		return 0, errNothingReadable
	}
	n, err := p.Reader.Read(buffer)
	p.left -= n
	return n, err
}

func (c *collector) logLine(number int, line []byte) bool {
	quote := bytes.IndexByte(line, '"')
	if quote < 0 {
		return false
	}
	if before := bytes.TrimRight(line[:quote], " "); bytes.HasSuffix(before, []byte("{")) {
		return c.jsonLine(number, line[len(before)-1:])
	}
	// With three digits on both sides of the request, either may be the status, and the other a size.
	if quote >= 5 && line[quote-5] == ' ' && line[quote-1] == ' ' && leadingStatus(line[quote-4:quote]) != 0 {
		return false
	}
	for rest := line[quote:]; ; {
		// The request is the first text in quotes that a status follows.
		quoted, after, ok := cutQuoted(rest)
		if !ok {
			return false
		}
		if status := leadingStatus(after); status != 0 {
			r, whole := requestLine(unescape(quoted))
			if r.status, r.host = status, virtualHost(line[:quote]); whole || status >= 400 {
				c.add(number, r)
				return true
			}
		}
		rest = after
	}
}

func cutQuoted(text []byte) (quoted, after []byte, ok bool) {
	_, text, _ = bytes.Cut(text, []byte(`"`))
	from := 0
	// Traefik leaves a quote in a path as it is, but a path has no space.
	if method, rest, _ := bytes.Cut(text, []byte(" ")); isMethod(method) {
		if path, version, _ := bytes.Cut(rest, []byte(" ")); bytes.HasPrefix(version, []byte("HTTP/")) {
			from = len(method) + 1 + len(path)
		}
	}
	for i := from; i < len(text); i++ {
		switch text[i] {
		case '\\':
			i++
		case '"':
			return text[:i], text[i+1:], true
		}
	}
	return nil, nil, false
}

// leadingStatus is 0 unless text starts with one. It is -1 for the 000 of a client that left.
func leadingStatus(text []byte) (status int) {
	text = bytes.TrimPrefix(bytes.TrimLeft(text, " \t\""), []byte("status="))
	if len(text) < 3 || len(text) > 3 && text[3]-'0' <= 9 {
		return 0
	}
	for _, digit := range text[:3] {
		if digit-'0' > 9 {
			return 0
		}
		status = 10*status + int(digit-'0')
	}
	if status < 100 {
		return -1
	}
	return status
}

func requestLine(text []byte) (r request, ok bool) {
	r.method, r.target, ok = bytes.Cut(text, []byte(" "))
	if version := bytes.LastIndex(r.target, []byte(" HTTP/")); version >= 0 {
		r.target = r.target[:version]
	}
	return r, ok && isMethod(r.method) && len(r.target) > 0
}

func isMethod(text []byte) bool {
	const longest = len("BASELINE-CONTROL")
	return len(text) > 0 && len(text) <= longest && !bytes.ContainsFunc(text, func(c rune) bool { return (c < 'A' || c > 'Z') && c != '-' })
}

// unescape undoes nginx's \x22 and Apache's \".
func unescape(text []byte) []byte {
	if bytes.IndexByte(text, '\\') < 0 {
		return text
	}
	var plain []byte
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) {
			i++
			if b, err := hex.DecodeString(string(text[i+1 : min(i+3, len(text))])); text[i] == 'x' && err == nil && len(b) == 1 {
				plain, i = append(plain, b[0]), i+2
				continue
			}
		}
		plain = append(plain, text[i])
	}
	return plain
}

// virtualHost finds the name in "HOST CLIENT - USER [TIME] ", which is how Apache's vhost_combined starts.
func virtualHost(start []byte) []byte {
	fields, _, _ := bytes.Cut(start, []byte(" ["))
	host, rest, _ := bytes.Cut(fields, []byte(" "))
	if bytes.Count(rest, []byte(" ")) != 2 || bytes.HasPrefix(rest, []byte("- ")) || !hostAndPort.Match(host) {
		return nil
	}
	return host
}

// hostAndPort matches a name, and no address: one of those is the client's, from X-Forwarded-For.
var hostAndPort = regexp.MustCompile(`^([\w.-]*\.[A-Za-z][\w-]*(:\d+)?|[A-Za-z][\w-]*:\d+)$`)

// jsonLine knows the names of Caddy and Traefik, and nginx's variables, which most of its JSON formats use as names.
func (c *collector) jsonLine(number int, line []byte) bool {
	if !bytes.HasSuffix(line, []byte("}")) {
		return false
	}
	var r request
	var wrapped string
	var visit func(key, value gjson.Result) bool
	visit = func(key, value gjson.Result) bool {
		switch key.Str {
		case "method", "RequestMethod", "request_method":
			r.method = []byte(value.Str)
		case "RequestPath", "request_uri":
			r.target = []byte(value.Str)
		case "uri": // nginx's own has lost its query
			if r.target == nil {
				r.target = []byte(value.Str)
			}
		case "host", "RequestHost", "http_host":
			r.host = []byte(value.Str)
		case "status", "DownstreamStatus":
			if r.status = int(value.Int()); r.status < 100 {
				r.status = -1
			}
		case "request":
			if value.IsObject() {
				value.ForEach(visit)
			} else if whole, ok := requestLine([]byte(value.Str)); ok {
				r.method, r.target = whole.method, whole.target
			}
		case "log": // Docker's own file of a container's output
			wrapped = value.Str
		}
		return true
	}
	gjson.ParseBytes(line).ForEach(visit)
	switch {
	case r.status != 0 && isMethod(r.method) && len(r.target) > 0, r.status >= 400:
		c.add(number, r)
	case wrapped != "":
		return c.logLine(number, bytes.TrimSpace([]byte(wrapped)))
	case gjson.ValidBytes(line) && gjson.GetBytes(line, "level").Exists():
		c.omit(number, noRequest)
	default:
		return false
	}
	return true
}
