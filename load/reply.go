package load

import (
	"bytes"
	"fmt"
)

// maxChunkLine bounds a chunk's size line, extensions included.
const maxChunkLine = 4096

// malformed is a protocol error. Being a constant, it costs nothing to return.
type malformed string

func (m malformed) Error() string { return string(m) }

const (
	errStatusLine malformed = "the reply does not start with an HTTP/1 status line"
	errHeaderLine malformed = "a header line has no name or no colon"
	errLongHeader malformed = "the headers are longer than 64 KiB"
	errLength     malformed = "Content-Length is not one plain number"
	errChunk      malformed = "the chunked body is badly framed"
	errSurplus    malformed = "more bytes follow the end of the response"
)

type stage uint8

const (
	atStatus stage = iota
	atHeader
	atChunkSize
	atChunkEnd
	atTrailer
	inSizedBody
	inChunk
	inOpenBody // ended by the close, or by FastCGI's last record
	complete
)

// head is what a response's status line and headers say about the rest of it.
type head struct {
	status           int
	length           int64  // -1 if not given
	encoded, chunked bool   // there is a Transfer-Encoding; it ends in chunked
	old              bool   // HTTP/1.0
	close, keepAlive bool   // tokens of Connection
	redirects        bool   // there is a Location
	location         string // its value, if the status may be a redirect's
	coding           coding
}

// headMemo is the last head that a thread parsed. A server sends the same bytes
// until its Date changes, and comparing them is much cheaper than parsing them.
type headMemo struct {
	text []byte
	head head
}

// reply reads one response from pieces of any size, in bounded memory.
type reply struct {
	request *request
	stage   stage
	started bool // a byte has come
	head
	headBytes int
	left      int64  // of the sized body or the chunk
	line      []byte // the start of a line that is split between pieces
	body      checker
	records   records

	memo    *headMemo // optional
	capture *Response // optional: Fetch's copy
}

func (r *reply) begin(request *request) {
	r.request, r.stage, r.started, r.headBytes, r.line = request, atStatus, false, 0, r.line[:0]
	r.head = head{length: -1}
	r.body.begin(request.expect)
	if request.endpoint.fcgi {
		r.stage, r.records = atHeader, records{stderr: r.records.stderr[:0]}
	}
}

// feed takes the next bytes from the connection, and reports whether they
// complete the response.
func (r *reply) feed(data []byte) (done bool, err error) {
	first := !r.started
	r.started = true
	switch {
	case r.request.endpoint.fcgi:
		err = r.feedRecords(data)
	case first && r.memo != nil:
		err = r.feedRemembering(data)
	default:
		err = r.feedMessage(data)
	}
	return r.stage == complete && err == nil, err
}

// endsAtClose reports whether an orderly close now completes the response.
func (r *reply) endsAtClose() bool { return r.stage == inOpenBody && !r.request.endpoint.fcgi }

// reusable reports whether the server will take another request after this response.
func (r *reply) reusable() bool {
	if r.request.endpoint.fcgi {
		return !r.records.leaving
	}
	return !r.close && (r.keepAlive || !r.old)
}

func (r *reply) feedRemembering(data []byte) error {
	if m := r.memo; len(m.text) > 0 && bytes.HasPrefix(data, m.text) {
		r.head, r.headBytes = m.head, len(m.text)
		r.startBody()
		return r.feedMessage(data[len(m.text):])
	}
	rest, err := r.feedHead(data)
	if err != nil || r.stage <= atHeader {
		return err
	}
	r.memo.text, r.memo.head = append(r.memo.text[:0], data[:len(data)-len(rest)]...), r.head
	r.startBody()
	return r.feedMessage(rest)
}

func (r *reply) feedMessage(data []byte) (err error) {
	for len(data) > 0 && err == nil {
		switch r.stage {
		case atStatus, atHeader:
			if data, err = r.feedHead(data); r.stage > atHeader {
				r.startBody()
			}
		case inSizedBody, inChunk:
			n := min(r.left, int64(len(data)))
			r.writeBody(data[:n])
			data, r.left = data[n:], r.left-n
			if r.left == 0 && r.stage == inChunk {
				r.stage = atChunkEnd
			} else if r.left == 0 {
				r.stage = complete
			}
		case inOpenBody:
			if !r.bodiless() { // a web server drops what a CGI app sends in reply to HEAD
				r.writeBody(data)
			}
			return nil
		case complete:
			if len(bytes.TrimLeft(data, "\r\n")) > 0 {
				return errSurplus
			}
			return nil
		default:
			data, err = r.feedChunkLine(data)
		}
	}
	return err
}

// cutLine returns the next whole line without its ending, and what follows it.
// If data ends first, it saves the start of the line and reports false.
func (r *reply) cutLine(data []byte) (line, rest []byte, ok bool) {
	end := bytes.IndexByte(data, '\n')
	if end < 0 {
		r.line = append(r.line, data...)
		return nil, nil, false
	}
	line = data[:end]
	if len(r.line) > 0 {
		line = append(r.line, line...)
		r.line = line[:0]
	}
	return bytes.TrimSuffix(line, []byte("\r")), data[end+1:], true
}

// feedHead reads up to the end of the final head, past any interim responses.
// It then leaves the stage at inOpenBody for startBody to refine.
func (r *reply) feedHead(data []byte) ([]byte, error) {
	for len(data) > 0 && r.stage <= atHeader {
		line, rest, ok := r.cutLine(data)
		r.headBytes += len(data) - len(rest)
		data = rest
		var err error
		switch {
		case !ok && r.stage == atStatus && !couldStartStatus(r.line):
			err = errStatusLine
		case r.headBytes > MaxHeaderBytes:
			err = errLongHeader
		case !ok, len(line) == 0 && r.stage == atStatus:
		case r.stage == atStatus:
			err = r.readStatus(line)
		case len(line) > 0:
			err = r.readHeader(line)
		case r.status/100 == 1 && r.status != 101 && !r.request.endpoint.fcgi:
			r.stage = atStatus
		default:
			r.stage = inOpenBody
		}
		if err != nil {
			return nil, err
		}
	}
	return data, nil
}

const versionPrefix = "HTTP/1."

// couldStartStatus lets garbage fail at once, even if no line break ever comes.
func couldStartStatus(start []byte) bool {
	n := min(len(start), len(versionPrefix))
	return string(start[:n]) == versionPrefix[:n] || string(start) == "\r"
}

func (r *reply) readStatus(line []byte) error {
	if len(line) < len("HTTP/1.1 200") || string(line[:7]) != versionPrefix || line[7]-'0' > 9 || line[8] != ' ' {
		return errStatusLine
	}
	status, ok := parseStatus(bytes.TrimLeft(line[9:], " "))
	if !ok {
		return errStatusLine
	}
	r.stage, r.head = atHeader, head{status: status, length: -1, old: line[7] == '0'}
	if r.capture != nil {
		r.capture.Header = nil
	}
	return nil
}

// parseStatus reads "404" or "404 Not Found".
func parseStatus(text []byte) (int, bool) {
	if len(text) < 3 || len(text) > 3 && text[3] != ' ' {
		return 0, false
	}
	status, ok := parseDecimal(text[:3])
	return int(status), ok && status >= 100
}

func (r *reply) readHeader(line []byte) error {
	if line[0] == ' ' || line[0] == '\t' {
		r.capture.continueHeader(line)
		return nil
	}
	name, value, ok := bytes.Cut(line, []byte(":"))
	if !ok || len(name) == 0 {
		return errHeaderLine
	}
	value = trimBlanks(value)
	switch {
	case isWord(name, "content-length"):
		length, ok := parseDecimal(value)
		if !ok || r.length >= 0 && r.length != length {
			return errLength
		}
		r.length = length
	case isWord(name, "transfer-encoding"):
		r.encoded = !r.old
		r.chunked = r.encoded && isWord(trimBlanks(value[bytes.LastIndexByte(value, ',')+1:]), "chunked")
	case isWord(name, "connection"):
		r.close = r.close || hasToken(value, "close")
		r.keepAlive = r.keepAlive || hasToken(value, "keep-alive")
	case isWord(name, "content-encoding"):
		r.coding = codingOf(value)
	case isWord(name, "location"):
		r.redirects = true
		if r.status == 0 || r.status/100 == 3 {
			r.location = string(value)
		}
	case isWord(name, "status") && r.request.endpoint.fcgi:
		if r.status, ok = parseStatus(value); !ok {
			return errCGIStatus
		}
		return nil
	}
	r.capture.addHeader(name, value)
	return nil
}

func (r *reply) bodiless() bool {
	return r.status == 204 || r.status == 304 || r.status < 200 || r.request.method == "HEAD"
}

// startBody decides how the body is framed, by section 6.3 of RFC 9112.
func (r *reply) startBody() {
	r.body.setCoding(r.coding)
	switch {
	case r.request.endpoint.fcgi:
		r.startCGIBody()
	case r.bodiless(), r.length == 0 && !r.encoded:
		r.stage = complete
		r.close = r.close || r.status == 101 // what follows is no longer HTTP
	case r.chunked:
		r.stage = atChunkSize
	case r.length > 0 && !r.encoded:
		r.stage, r.left = inSizedBody, r.length
	default:
		r.stage, r.close = inOpenBody, true
	}
}

func (r *reply) feedChunkLine(data []byte) ([]byte, error) {
	held := len(r.line)
	line, rest, ok := r.cutLine(data)
	taken := len(data) - len(rest)
	switch {
	case r.stage == atTrailer:
		if r.headBytes += taken; r.headBytes > MaxHeaderBytes {
			return nil, errLongHeader
		}
		if ok && len(line) == 0 {
			r.stage = complete
		}
	case held+taken > maxChunkLine, r.stage == atChunkEnd && len(line) > 0:
		return nil, errChunk
	case !ok:
	case r.stage == atChunkEnd:
		r.stage = atChunkSize
	default:
		size, _, _ := bytes.Cut(line, []byte(";"))
		if r.left, ok = parseHex(trimBlanks(size)); !ok {
			return nil, errChunk
		}
		if r.stage = inChunk; r.left == 0 {
			r.stage = atTrailer
		}
	}
	return rest, nil
}

func (r *reply) writeBody(data []byte) {
	r.body.write(data)
	if r.capture != nil {
		r.capture.addBody(data)
	}
}

// explain says why a complete response failed its check.
func (r *reply) explain() string {
	text := r.body.explain(r.status)
	if logged := r.records.logged(); len(logged) > 0 && r.request.endpoint.fcgi {
		text += fmt.Sprintf("; the app logged %q", logged)
	}
	return text
}
