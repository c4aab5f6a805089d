package load

import (
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http2/hpack"
)

// The numbers of RFC 9113.
const (
	frameData, frameHeaders, frameReset, frameSettings, framePush = 0, 1, 3, 4, 5
	framePing, frameGoAway, frameWindow, frameContinuation        = 6, 7, 8, 9

	flagEndStream, flagAck, flagEndHeaders, flagPadded, flagPriority = 1, 1, 4, 8, 0x20

	settingTableSize, settingPush, settingStreams, settingWindow = 1, 2, 3, 4

	codeNone, codeRefused, codeCancel = 0, 7, 8

	frameHeadSize    = 9
	largestFrame     = 16384
	defaultWindow    = 65535
	defaultTableSize = 4096
	lastStream       = 1<<31 - 1
)

// ourWindow is so large that no server waits for us. It is renewed when half is used.
const ourWindow = 1 << 30

var codeNames = strings.Fields(`NO_ERROR PROTOCOL_ERROR INTERNAL_ERROR FLOW_CONTROL_ERROR SETTINGS_TIMEOUT STREAM_CLOSED FRAME_SIZE_ERROR
	REFUSED_STREAM CANCEL COMPRESSION_ERROR CONNECT_ERROR ENHANCE_YOUR_CALM INADEQUATE_SECURITY HTTP_1_1_REQUIRED`)

func codeName(code uint32) string {
	if code < uint32(len(codeNames)) {
		return codeNames[code]
	}
	return "code " + strconv.FormatUint(uint64(code), 10)
}

func appendFrame(out []byte, kind, flags byte, stream uint32, payload []byte) []byte {
	out = binary.BigEndian.AppendUint32(out, uint32(len(payload))<<8|uint32(kind))
	return append(binary.BigEndian.AppendUint32(append(out, flags), stream), payload...)
}

// appendNumber is for a frame that holds just one.
func appendNumber(out []byte, kind byte, stream, number uint32) []byte {
	return appendFrame(out, kind, 0, stream, binary.BigEndian.AppendUint32(nil, number))
}

func appendPreface(out []byte) []byte {
	settings := binary.BigEndian.AppendUint32([]byte{0, settingPush, 0, 0, 0, 0, 0, settingWindow}, ourWindow)
	out = appendFrame(append(out, "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"...), frameSettings, 0, 0, settings)
	return appendNumber(out, frameWindow, 0, ourWindow-defaultWindow)
}

func appendHeaders(out []byte, stream uint32, block []byte, endsStream bool) []byte {
	kind, flags := byte(frameHeaders), byte(0)
	if endsStream {
		flags = flagEndStream
	}
	for len(block) > largestFrame {
		out = appendFrame(out, kind, flags, stream, block[:largestFrame])
		block, kind, flags = block[largestFrame:], frameContinuation, 0
	}
	return appendFrame(out, kind, flags|flagEndHeaders, stream, block)
}

// ofOneHop are the headers that HTTP/2 forbids.
var ofOneHop = []string{"connection", "keep-alive", "proxy-connection", "upgrade"}

// listFields gives the request its headers as HTTP/2 has them.
func (r *request) listFields() {
	add := func(name, value string) { r.fields = append(r.fields, hpack.HeaderField{Name: name, Value: value}) }
	r.fields = r.fields[:0]
	add(":method", r.method)
	add(":scheme", r.scheme)
	add(":authority", string(r.host))
	add(":path", string(r.uri))
	for _, h := range r.header {
		if name := strings.ToLower(h.name); !slices.Contains(ofOneHop, name) {
			add(name, string(h.value))
		}
	}
	if r.sized && !r.chunked {
		add("content-length", strconv.Itoa(len(r.body)))
	}
}
