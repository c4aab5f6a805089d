package fcgi

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// Record types.
const (
	typeBeginRequest    = 1
	typeAbortRequest    = 2
	typeEndRequest      = 3
	typeParams          = 4
	typeStdin           = 5
	typeStdout          = 6
	typeStderr          = 7
	typeGetValues       = 9
	typeGetValuesResult = 10
	typeUnknownType     = 11
)

// Protocol statuses of END_REQUEST.
const (
	statusComplete    = 0
	statusOverloaded  = 2
	statusUnknownRole = 3
)

const (
	version       = 1
	roleResponder = 1
	flagKeepConn  = 1
	headerSize    = 8
	beginSize     = 8
	maxContent    = 65535
)

type header struct {
	kind    byte
	id      uint16
	length  int
	padding int
}

// parseHeader reads the first headerSize bytes of b.
func parseHeader(b []byte) (header, error) {
	if b[0] != version {
		return header{}, fmt.Errorf("%q does not start a FastCGI record; is the peer speaking another protocol?", string(b[:headerSize]))
	}
	return header{b[1], binary.BigEndian.Uint16(b[2:]), int(binary.BigEndian.Uint16(b[4:])), int(b[6])}, nil
}

// appendRecord adds one record. Padding is optional and would only give the peer more to skip.
func appendRecord(dst []byte, kind byte, id uint16, content []byte) []byte {
	return append(appendHeader(dst, kind, id, len(content)), content...)
}

func appendHeader(dst []byte, kind byte, id uint16, length int) []byte {
	return append(dst, version, kind, byte(id>>8), byte(id), byte(length>>8), byte(length), 0, 0)
}

// appendStdout adds head and then body, in as few records as hold them.
func appendStdout(dst []byte, id uint16, head, body []byte) []byte {
	for len(head)+len(body) > 0 {
		h := min(len(head), maxContent)
		b := min(len(body), maxContent-h)
		dst = appendHeader(dst, typeStdout, id, h+b)
		dst = append(append(dst, head[:h]...), body[:b]...)
		head, body = head[h:], body[b:]
	}
	return dst
}

func appendEnd(dst []byte, id uint16, status byte) []byte {
	return appendRecord(dst, typeEndRequest, id, []byte{0, 0, 0, 0, status, 0, 0, 0})
}

// appendGoodbye adds an empty STDERR record, since FastCGI has no way to say
// "send no more". nginx drops a kept connection that has stray bytes on it, yet
// skips this record if it has just sent a request there. So nginx is the one to
// close, and no request can cross the close.
func appendGoodbye(dst []byte, id uint16) []byte {
	return appendHeader(dst, typeStderr, id, 0)
}

// appendBreak adds the header of no valid record, since FastCGI has no way to say "this
// response is incomplete". Caddy, and nginx without fastcgi_keep_conn, take a close
// between two records for the response's end.
func appendBreak(dst []byte) []byte {
	return append(dst, make([]byte, headerSize)...)
}

var errBadPair = errors.New("a name-value pair runs past the end of its stream")

// cutPair takes one name-value pair off the front of s.
func cutPair(s string) (name, value, rest string, err error) {
	nameLen, s, ok1 := cutLength(s)
	valueLen, s, ok2 := cutLength(s)
	if !ok1 || !ok2 || nameLen > len(s) || valueLen > len(s)-nameLen {
		return "", "", "", errBadPair
	}
	return s[:nameLen], s[nameLen : nameLen+valueLen], s[nameLen+valueLen:], nil
}

func cutLength(s string) (n int, rest string, ok bool) {
	switch {
	case len(s) >= 1 && s[0] < 0x80:
		return int(s[0]), s[1:], true
	case len(s) >= 4:
		return int(s[0]&0x7f)<<24 | int(s[1])<<16 | int(s[2])<<8 | int(s[3]), s[4:], true
	}
	return 0, "", false
}

// eachPair calls visit for every pair in s, up to the first malformed one.
func eachPair(s string, visit func(name, value string)) error {
	for s != "" {
		name, value, rest, err := cutPair(s)
		if err != nil {
			return err
		}
		visit(name, value)
		s = rest
	}
	return nil
}

func appendPair(dst []byte, name, value string) []byte {
	for _, n := range [...]int{len(name), len(value)} {
		if n < 0x80 {
			dst = append(dst, byte(n))
		} else {
			dst = binary.BigEndian.AppendUint32(dst, uint32(n)|1<<31)
		}
	}
	return append(append(dst, name...), value...)
}
