package traffic

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/servebench/servebench/internal/input"
	"github.com/servebench/servebench/load"
)

const curlStart = `^[ \t]*(?:\$ +)?curl(?:\.exe)?[ \t]`

var (
	curlLine = regexp.MustCompile(curlStart)
	fence    = regexp.MustCompile("(?m)^```.*")
	// Without -g, curl makes many URLs of these, and a browser escapes the brackets that it copies.
	glob       = regexp.MustCompile(`[^\\](\[\w+-\w+(:\d+)?\]|\{[^}"]*,[^}"]*\})`)
	globEscape = regexp.MustCompile(`\\([][{}])`)
)

func readCurl(r io.Reader, c *collector) error {
	_, all, err := blocks(r, curlLine.MatchString)
	if err != nil {
		return err
	}
	for _, b := range all {
		lines := strings.Split(b.text, "\n")
		unread := func(line int, why string) { c.unread(b.number+line-1, why, []byte(lines[min(line, len(lines))-1])) }
		found, fault := calls(fence.ReplaceAllString(curlLine.ReplaceAllString(b.text, "curl "), ""))
		for _, call := range found {
			if err := c.addCurl(b.number, call); err != nil {
				unread(int(call.Pos().Line()), err.Error())
			}
		}
		if fault > 0 {
			unread(fault, "a quote or a bracket is not closed")
		} else if len(found) == 0 && !onlyComments.MatchString(b.text) {
			unread(1, "no curl command")
		}
	}
	return nil
}

// curl is what a command's options have said.
type curl struct {
	dir, method string
	urls        []string
	header      []load.Header
	// implied are the headers that options stand for, unless -H names them.
	implied          []load.Header
	data             []string
	inQuery, literal bool
}

// The options that are understood, with their short forms. Those that take does not name leave the request as it is.
var (
	curlValues = strings.Fields(`-X:request -H:header -d:data data-raw data-binary data-ascii data-urlencode json -b:cookie -u:user
		-A:user-agent -e:referer url oauth2-bearer -r:range -o:output -w:write-out -m:max-time connect-timeout -c:cookie-jar -D:dump-header
		-x:proxy cacert resolve retry max-redirs`)
	curlSwitches = strings.Fields(`-G:get -I:head compressed -s:silent -S:show-error -v:verbose -i:include -k:insecure -L:location -f:fail
		fail-with-body -g:globoff -N:no-buffer -O:remote-name -4:ipv4 -6:ipv6 http1.1 http2 http3 path-as-is no-progress-meter`)
)

// longName finds -x or --name in a list of options.
func longName(options []string, option string) string {
	for _, entry := range options {
		short, long, _ := strings.Cut(entry, ":")
		if long = cmp.Or(long, short); option == "--"+long || option == short && short != long {
			return long
		}
	}
	return ""
}

func (c *collector) addCurl(number int, call *syntax.CallExpr) error {
	args, err := c.arguments(call)
	if err != nil {
		return err
	}
	command := curl{dir: c.Dir}
	if err := command.parse(args[1:]); err != nil {
		return err
	}
	for _, target := range command.urls {
		c.add(number, command.request(target))
	}
	return nil
}

func (c *curl) parse(args []string) error {
	for len(args) > 0 {
		option, joined := args[0], ""
		if args = args[1:]; !strings.HasPrefix(option, "-") {
			c.urls = append(c.urls, option)
			continue
		}
		if len(option) > 2 && option[1] != '-' {
			option, joined = option[:2], option[2:]
		}
		var err error
		switch valued, plain := longName(curlValues, option), longName(curlSwitches, option); {
		case valued != "" && joined != "":
			err = c.take(valued, joined)
		case valued != "" && len(args) > 0:
			err, args = c.take(valued, args[0]), args[1:]
		case plain != "" && joined != "":
			err, args = c.take(plain, ""), slices.Insert(args, 0, "-"+joined)
		case plain != "":
			err = c.take(plain, "")
		default:
			name, _, _ := strings.Cut(option, "=")
			err = fmt.Errorf("curl's %.30s is not understood", name)
		}
		if err != nil {
			return err
		}
	}
	if len(c.urls) == 0 || !isMethod([]byte(cmp.Or(c.method, "GET"))) {
		return errors.New("it lacks a URL or a method")
	}
	for i := 0; i < len(c.urls) && !c.literal; i++ {
		if glob.MatchString(c.urls[i]) {
			return errors.New("its URL stands for many")
		}
		c.urls[i] = globEscape.ReplaceAllString(c.urls[i], "$1")
	}
	return nil
}

func (c *curl) take(option, value string) (err error) {
	imply := func(name, value string) { c.implied = append(c.implied, load.Header{Name: name, Value: value}) }
	switch option {
	case "request":
		c.method = strings.ToUpper(value)
	case "head":
		c.method = "HEAD"
	case "get":
		c.inQuery = true
	case "globoff":
		c.literal = true
	case "url":
		c.urls = append(c.urls, value)
	case "header":
		if name, empty := strings.CutSuffix(value, ";"); empty && !strings.Contains(name, ":") {
			value = name + ":"
		}
		header, problem := load.ParseHeader(value)
		if c.header = append(c.header, header); problem != nil {
			return errors.New("a header is not Name: value")
		}
	case "cookie":
		if imply("Cookie", value); !strings.Contains(value, "=") {
			return errors.New("its cookies are in a file")
		}
	case "user":
		imply("Authorization", basicAuth(value))
	case "oauth2-bearer":
		imply("Authorization", "Bearer "+value)
	case "user-agent", "referer":
		imply(option, value)
	case "range":
		imply("Range", "bytes="+value)
	case "compressed":
		imply("Accept-Encoding", "deflate, gzip, br, zstd")
	case "json":
		imply("Content-Type", "application/json")
		imply("Accept", "application/json")
		fallthrough
	case "data", "data-ascii", "data-binary", "data-raw", "data-urlencode":
		value, err = c.datum(option, value)
		c.data = append(c.data, value)
	}
	return err
}

func (c *curl) datum(option, value string) (string, error) {
	file, fromFile := strings.CutPrefix(value, "@")
	switch name, content, named := strings.Cut(value, "="); {
	case option == "data-urlencode" && strings.Contains(name, "@"):
		return "", errors.New("--data-urlencode names a file")
	case option == "data-urlencode" && named:
		return strings.TrimPrefix(name+"="+url.QueryEscape(content), "="), nil
	case option == "data-urlencode":
		return url.QueryEscape(value), nil
	case !fromFile || option == "data-raw":
		return value, nil
	case !filepath.IsAbs(file):
		file = filepath.Join(c.dir, file)
	}
	data, err := input.ReadFile(file, mostKeptBytes)
	switch {
	case err != nil:
		return "", fmt.Errorf("the body's file is not beside this one, or is over %d MiB", mostKeptBytes>>20)
	case option == "data" || option == "data-ascii":
		return strings.NewReplacer("\r", "", "\n", "").Replace(string(data)), nil
	}
	return string(data), nil
}

func (c *curl) request(target string) request {
	if !strings.Contains(target, "://") && !strings.HasPrefix(target, "/") {
		target = "http://" + target
	}
	r := request{method: []byte(cmp.Or(c.method, "GET")), header: withLogin(slices.Clone(c.header), target)}
	for _, h := range c.implied {
		r.header = withDefault(r.header, h.Name, h.Value)
	}
	switch data := strings.Join(c.data, "&"); {
	case len(c.data) == 0:
	case c.inQuery && strings.Contains(target, "?"):
		target += "&" + data
	case c.inQuery:
		target += "?" + data
	default:
		r.method, r.body = []byte(cmp.Or(c.method, "POST")), []byte(data)
		r.header = withDefault(r.header, "Content-Type", "application/x-www-form-urlencoded")
	}
	r.target = []byte(target)
	return r
}
