package load

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
)

// Record types and values of FastCGI 1.
const (
	fcgiBegin  = 1
	fcgiEnd    = 3
	fcgiParams = 4
	fcgiStdin  = 5
	fcgiStdout = 6
	fcgiStderr = 7

	fcgiVersion   = 1
	fcgiResponder = 1
	fcgiKeepConn  = 1
	fcgiRequestID = 1 // a connection carries one request at a time

	fcgiHeaderSize = 8
	fcgiMaxContent = 65535 &^ 7 // a full record then needs no padding
	keptStderr     = 1024       // bytes, to explain a failure
)

const (
	errRecord    malformed = "the reply is not a FastCGI record for our request"
	errRejected  malformed = "the FastCGI server turned the request down"
	errCGIHead   malformed = "the FastCGI request ended before its headers did"
	errCGIStatus malformed = "the Status header does not start with a status code"
	errCGILength malformed = "the body does not have the length that Content-Length gives"
)

// errBrokenOff is how package fcgi ends a response whose handler gave up: with a header of zeros.
var errBrokenOff = &Error{CauseReset, errors.New("the server broke the response off")}

// goodbye is the empty stderr record by which a draining server asks us to close.
const goodbye = "\x01\x07\x00\x01\x00\x00\x00\x00"

// cgiParams returns the variables that a web server would pass on (RFC 3875).
func (r *request) cgiParams(given map[string]string) map[string]string {
	script, query, _ := strings.Cut(string(r.uri), "?")
	if decoded, err := url.PathUnescape(script); err == nil {
		script = decoded
	}
	host := url.URL{Host: string(r.host)}
	params := map[string]string{
		"GATEWAY_INTERFACE": "CGI/1.1",
		"SERVER_SOFTWARE":   "servebench",
		"SERVER_PROTOCOL":   "HTTP/1.1",
		"SERVER_NAME":       host.Hostname(),
		"SERVER_PORT":       cmp.Or(host.Port(), "80"),
		"REMOTE_ADDR":       "127.0.0.1",
		"REMOTE_PORT":       "0",
		"REQUEST_METHOD":    r.method,
		"REQUEST_URI":       string(r.uri),
		"SCRIPT_NAME":       script,
		"QUERY_STRING":      query,
		"HTTP_HOST":         host.Host,
	}
	if r.sized {
		params["CONTENT_LENGTH"] = strconv.Itoa(len(r.body))
	}
	for _, h := range r.header {
		name, separator := "HTTP_"+strings.ToUpper(strings.ReplaceAll(h.name, "-", "_")), ", "
		switch name {
		case "HTTP_CONTENT_TYPE":
			name = "CONTENT_TYPE"
		case "HTTP_COOKIE":
			separator = "; "
		}
		value := string(h.value)
		if earlier, ok := params[name]; ok {
			value = earlier + separator + value
		}
		params[name] = value
	}
	if root := given["DOCUMENT_ROOT"]; root != "" {
		params["SCRIPT_FILENAME"] = path.Join(root, script)
	}
	maps.Copy(params, given)
	return params
}

// encodeParams returns the records that carry the parameters. No pair is split
// between two, because php-fpm reads each record by itself.
func (r *request) encodeParams(given map[string]string) ([]byte, error) {
	params := r.cgiParams(given)
	var out, content []byte
	for _, name := range slices.Sorted(maps.Keys(params)) {
		pair := appendPairLength(appendPairLength(nil, len(name)), len(params[name]))
		pair = append(append(pair, name...), params[name]...)
		switch {
		case name == "":
			return nil, errors.New("a FastCGI param has no name: write it as NAME=value")
		case len(pair) > fcgiMaxContent:
			return nil, fmt.Errorf("FastCGI param %.40s is over %d bytes: shorten it", name, fcgiMaxContent)
		case len(content)+len(pair) > fcgiMaxContent:
			out, content = appendRecord(out, fcgiParams, content), nil
		}
		content = append(content, pair...)
	}
	return appendRecord(appendRecord(out, fcgiParams, content), fcgiParams, nil), nil
}

func appendPairLength(out []byte, n int) []byte {
	if n < 128 {
		return append(out, byte(n))
	}
	return binary.BigEndian.AppendUint32(out, uint32(n)|1<<31)
}

func appendRecord(out []byte, kind byte, content []byte) []byte {
	padding := -len(content) & 7
	out = append(out, fcgiVersion, kind, 0, fcgiRequestID, byte(len(content)>>8), byte(len(content)), byte(padding), 0)
	return append(append(out, content...), make([]byte, padding)...)
}

func encodeFastCGI(params, body []byte, last bool) []byte {
	begin := [8]byte{1: fcgiResponder, 2: fcgiKeepConn}
	if last {
		begin[2] = 0
	}
	out := append(appendRecord(nil, fcgiBegin, begin[:]), params...)
	for content := range slices.Chunk(body, fcgiMaxContent) {
		out = appendRecord(out, fcgiStdin, content)
	}
	return appendRecord(out, fcgiStdin, nil)
}

// records is a reply's position among its FastCGI records.
type records struct {
	header           [fcgiHeaderSize]byte
	have             int // bytes of header
	content, padding int // bytes still to come
	end              [8]byte
	stderr           []byte
	leaving          bool // a goodbye followed the end
}

// feedRecords passes the content of the stdout records on as a CGI response.
func (r *reply) feedRecords(data []byte) (err error) {
	f := &r.records
	for len(data) > 0 && err == nil {
		var n int
		switch {
		case r.stage == complete && strings.HasPrefix(goodbye+goodbye, string(data)):
			// There are two if the drain began just as the request was answered.
			f.leaving = true
			return nil
		case r.stage == complete:
			return errSurplus
		case f.have == 0 && data[0] == 0 && r.stage == inOpenBody:
			return errBrokenOff
		case f.have < fcgiHeaderSize:
			n = copy(f.header[f.have:], data)
			f.have += n
			err = f.readHeader()
		case f.content > 0:
			n = min(f.content, len(data))
			err = r.readContent(data[:n])
			f.content -= n
		default:
			n = min(f.padding, len(data))
			f.padding -= n
		}
		data = data[n:]
		if err == nil && f.have == fcgiHeaderSize && f.content+f.padding == 0 {
			if f.have = 0; f.header[1] == fcgiEnd {
				err = r.endRequest()
			}
		}
	}
	return err
}

func (f *records) readHeader() error {
	if f.header[0] != fcgiVersion {
		return errRecord
	}
	if f.have < fcgiHeaderSize {
		return nil
	}
	kind, id := f.header[1], binary.BigEndian.Uint16(f.header[2:])
	f.content, f.padding = int(binary.BigEndian.Uint16(f.header[4:])), int(f.header[6])
	known := kind == fcgiStdout || kind == fcgiStderr || kind == fcgiEnd && f.content == len(f.end)
	if !known || id != fcgiRequestID {
		return errRecord
	}
	return nil
}

func (r *reply) readContent(data []byte) error {
	f := &r.records
	switch f.header[1] {
	case fcgiStdout:
		return r.feedMessage(data)
	case fcgiStderr:
		f.stderr = append(f.stderr, data[:min(len(data), keptStderr-len(f.stderr))]...)
	default:
		copy(f.end[len(f.end)-f.content:], data)
	}
	return nil
}

// logged is what the app wrote to stderr, without a line that was cut.
func (f *records) logged() []byte {
	if len(f.stderr) == keptStderr {
		return bytes.TrimSpace(f.stderr[:bytes.LastIndexByte(f.stderr, '\n')+1])
	}
	return bytes.TrimSpace(f.stderr)
}

// startCGIBody supplies the status that a CGI response may leave out.
func (r *reply) startCGIBody() {
	if r.status == 0 && r.redirects {
		r.status = 302
	}
	r.status = cmp.Or(r.status, 200)
}

func (r *reply) endRequest() error {
	const protocolStatus = 4 // its offset in the record
	switch {
	case r.records.end[protocolStatus] != 0:
		return errRejected
	case r.stage != inOpenBody:
		return errCGIHead
	case r.length >= 0 && r.length != r.body.length && !r.bodiless():
		return errCGILength
	}
	r.stage = complete
	return nil
}
