package load

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"net/textproto"
	"slices"

	"golang.org/x/net/http2/hpack"
)

// This file has what an HTTP/2 connection does with each frame. All of it runs under its lock.

const (
	errNoHTTP2     malformed = "the server does not seem to speak HTTP/2"
	errFrame       malformed = "an HTTP/2 frame is malformed or out of place"
	errFields      malformed = "the headers cannot be decoded, or are longer than 64 KiB"
	errNoStatus    malformed = "the response has no status"
	errOtherLength malformed = "the body is not as long as Content-Length says"
)

// errMovedOn says that the server has retired the connection in good order, before it took the request.
var errMovedOn = errors.New("the server wants a new connection")

// incoming is the state of reading.
type incoming struct {
	greeted bool // the server's settings have come
	held    int  // bytes of an unfinished frame, at the buffer's start
	owed    int64
	decoder *hpack.Decoder
	memo    blockMemo
	// heading is the stream whose headers are being read, and headed its caller, if it still waits.
	heading    uint32
	headed     *caller
	endsStream bool
	headBytes  int
}

type frame struct {
	kind, flags byte
	stream      uint32
	payload     []byte
}

// takeFrames handles the whole frames in the buffer, which has just got more bytes.
func (m *multiplexed) takeFrames(more int) error {
	data := m.buffer[:m.held+more]
	for len(data) >= frameHeadSize {
		size := int(binary.BigEndian.Uint32(data) >> 8)
		f := frame{kind: data[3], flags: data[4], stream: binary.BigEndian.Uint32(data[5:]) & lastStream}
		switch {
		case !m.greeted && f.kind != frameSettings:
			return errNoHTTP2
		case size > largestFrame:
			return errFrame
		case frameHeadSize+size >= len(m.buffer):
			m.buffer = make([]byte, 2*largestFrame+frameHeadSize)
		}
		if len(data) < frameHeadSize+size {
			break
		}
		f.payload, data = data[frameHeadSize:][:size], data[frameHeadSize+size:]
		if err := m.takeFrame(f); err != nil {
			return err
		}
	}
	m.held = copy(m.buffer, data)
	return nil
}

// callerOf is nil for a stream that is over.
func (m *multiplexed) callerOf(stream uint32) *caller {
	if i, ok := slices.BinarySearchFunc(m.flying, stream, func(c *caller, id uint32) int { return cmp.Compare(c.id, id) }); ok {
		return m.flying[i]
	}
	return nil
}

func (m *multiplexed) takeFrame(f frame) error {
	if continues := f.kind == frameContinuation; continues != (m.heading != 0) || continues && f.stream != m.heading {
		return errFrame
	}
	switch f.kind {
	case frameData:
		return m.takeData(f)
	case frameHeaders, frameContinuation:
		return m.takeHeaders(f)
	case frameSettings:
		return m.takeSettings(f)
	case framePush:
		return errFrame
	case framePing:
		if f.flags&flagAck == 0 {
			m.out = appendFrame(m.out, framePing, flagAck, 0, f.payload)
		}
	case frameGoAway:
		if len(f.payload) < 8 {
			return errFrame
		}
		return m.takeGoAway(binary.BigEndian.Uint32(f.payload)&lastStream, binary.BigEndian.Uint32(f.payload[4:]))
	case frameReset, frameWindow:
		if len(f.payload) != 4 {
			return errFrame
		}
		if number := binary.BigEndian.Uint32(f.payload); f.kind == frameReset {
			m.takeReset(f.stream, number)
		} else {
			m.takeWindow(f.stream, int64(number&lastStream))
		}
	}
	return nil
}

// content is the payload without its padding and its priority.
func (f frame) content() ([]byte, error) {
	before, after := 0, 0
	if f.flags&flagPadded != 0 && len(f.payload) > 0 {
		before, after = 1, int(f.payload[0])
	}
	if f.kind == frameHeaders && f.flags&flagPriority != 0 {
		before += 5
	}
	if before+after > len(f.payload) {
		return nil, errFrame
	}
	return f.payload[before : len(f.payload)-after], nil
}

func (m *multiplexed) takeData(f frame) error {
	data, err := f.content()
	m.renew(0, &m.owed, len(f.payload))
	c := m.callerOf(f.stream)
	switch {
	case err != nil || c == nil:
		return err
	case c.reply.stage == atStatus:
		return errNoStatus
	}
	c.received += int64(len(data))
	if len(data) > 0 && !c.reply.bodiless() {
		c.reply.writeBody(data)
	}
	if f.flags&flagEndStream != 0 {
		m.complete(c)
	} else {
		m.renew(c.id, &c.owed, len(f.payload))
	}
	return nil
}

func (m *multiplexed) renew(stream uint32, owed *int64, used int) {
	if *owed += int64(used); *owed >= ourWindow/2 {
		m.out, *owed = appendNumber(m.out, frameWindow, stream, uint32(*owed)), 0
	}
}

// takeHeaders decodes those of a stream that is over too, since later ones refer to them.
func (m *multiplexed) takeHeaders(f frame) (err error) {
	block := f.payload
	if f.kind == frameHeaders {
		m.heading, m.endsStream, m.headBytes = f.stream, f.flags&flagEndStream != 0, 0
		if block, err = f.content(); err != nil || f.stream == 0 {
			return errFrame
		}
	}
	m.headed = m.callerOf(f.stream)
	if err := m.decode(f, block); err != nil || f.flags&flagEndHeaders == 0 {
		return err
	}
	c := m.headed
	m.heading = 0
	if c == nil {
		return nil
	}
	r := &c.reply
	r.started, r.headBytes = true, r.headBytes+m.headBytes
	switch {
	case r.stage != atStatus: // trailers
	case r.status == 0 || r.status < 200 && m.endsStream:
		return errNoStatus
	case r.status < 200:
		r.head = head{length: -1}
	default:
		r.stage = inOpenBody
		r.body.setCoding(r.coding)
	}
	if m.endsStream {
		m.complete(c)
	}
	return nil
}

// decode takes a frame's part of a block of headers.
func (m *multiplexed) decode(f frame, block []byte) error {
	c, last := m.headed, f.flags&flagEndHeaders != 0
	usual := f.kind == frameHeaders && last && c != nil && c.reply.stage == atStatus && c.reply.capture == nil
	if usual && m.memo.recall(block) {
		c.reply.head, m.headBytes = m.memo.head, m.memo.size
		return nil
	}
	m.memo.catchUp(m.decoder)
	if _, err := m.decoder.Write(block); err != nil || m.headBytes > MaxHeaderBytes || last && m.decoder.Close() != nil {
		return errFields
	}
	if usual {
		m.memo.remember(block, c.reply.head, m.headBytes)
	}
	return nil
}

func (m *multiplexed) takeField(field hpack.HeaderField) {
	m.headBytes += len(field.Name) + len(field.Value) + len(": \r\n")
	if m.headed == nil || m.headed.reply.stage != atStatus || m.headBytes > MaxHeaderBytes {
		return
	}
	r := &m.headed.reply
	switch field.Name {
	case ":status":
		if status, ok := parseStatus([]byte(field.Value)); ok {
			r.status = status
		}
		return
	case "content-length":
		if length, ok := parseDecimal([]byte(field.Value)); ok {
			r.length = length
		}
	case "content-encoding":
		r.coding = codingOf([]byte(field.Value))
	case "location":
		r.location = field.Value
	}
	if r.capture != nil && r.status >= 200 {
		r.capture.Header = append(r.capture.Header, Header{textproto.CanonicalMIMEHeaderKey(field.Name), field.Value})
	}
}

// complete ends a response, which may have come before all of the request was sent.
func (m *multiplexed) complete(c *caller) {
	if len(c.unsent) > 0 {
		m.out = appendNumber(m.out, frameReset, c.id, codeCancel)
	}
	switch r := &c.reply; {
	case r.length < 0 || r.length == c.received || r.bodiless():
		m.finish(c, nil)
	case c.received < r.length:
		m.finish(c, &Error{CauseReset, errOtherLength})
	default:
		m.finish(c, errOtherLength)
	}
}

func (m *multiplexed) takeSettings(f frame) error {
	const size = 6
	if len(f.payload)%size != 0 {
		return errFrame
	}
	if m.greeted = true; f.flags&flagAck != 0 {
		return nil
	}
	m.out = appendFrame(m.out, frameSettings, flagAck, 0, nil)
	for setting := range slices.Chunk(f.payload, size) {
		switch value := binary.BigEndian.Uint32(setting[2:]); binary.BigEndian.Uint16(setting) {
		case settingTableSize:
			m.encoder.SetMaxDynamicTableSize(value)
		case settingStreams:
			// To send fewer would put a figure under a load that was not sent.
			if int64(value) < int64(m.plan.Streams) {
				return fmt.Errorf("the server allows %d streams on a connection, not %d: use fewer", value, m.plan.Streams)
			}
		case settingWindow:
			for _, c := range m.flying {
				c.window += int64(value) - m.firstWindow
			}
			m.firstWindow = int64(value)
		}
	}
	m.takeWindow(0, 0)
	return nil
}

func (m *multiplexed) takeWindow(stream uint32, more int64) {
	if c := m.callerOf(stream); c != nil {
		c.window += more
		m.sendBody(c)
	} else if stream == 0 {
		m.window += more
		for _, c := range m.flying {
			m.sendBody(c)
		}
	}
}

func (m *multiplexed) takeReset(stream, code uint32) {
	switch c := m.callerOf(stream); {
	case c == nil:
	case code == codeRefused && m.kept && !c.reply.started:
		// A refusal on the next connection too is then a failure.
		m.retired = true
		m.finish(c, errUnread)
	default:
		m.finish(c, &Error{CauseReset, fmt.Errorf("the server reset the stream with %s", codeName(code))})
	}
}

// takeGoAway lets the requests that the server has taken go on. It promises not to have touched the others.
func (m *multiplexed) takeGoAway(taken, code uint32) error {
	if code != codeNone {
		return &Error{CauseReset, fmt.Errorf("the server ended the connection with %s", codeName(code))}
	}
	m.retired = true
	for len(m.flying) > 0 && m.flying[len(m.flying)-1].id > taken {
		c, why := m.flying[len(m.flying)-1], errMovedOn
		// A server that reloads turns a new connection away once. One that does so twice is failing.
		if taken == 0 && !m.kept {
			if c.turnedAway {
				why = &Error{CauseReset, errClosedEarly}
			}
			c.turnedAway = true
		}
		m.finish(c, why)
	}
	return nil
}
