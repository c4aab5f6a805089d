package load

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
)

// coding is a Content-Encoding.
type coding uint8

const (
	codingNone coding = iota // also one that is not known, whose bytes are checked as they come
	codingGzip
	codingDeflate
	codingBrotli
	codingZstd
)

// ErrTooLong is returned by [Decode] for a body that decodes to more than [MaxFetchBody] bytes.
var ErrTooLong = errors.New("it is longer than 16 MiB")

func codingOf(value []byte) coding {
	switch {
	case isWord(value, "gzip"), isWord(value, "x-gzip"):
		return codingGzip
	case isWord(value, "deflate"):
		return codingDeflate
	case isWord(value, "br"):
		return codingBrotli
	case isWord(value, "zstd"):
		return codingZstd
	}
	return codingNone
}

// Decode undoes a Content-Encoding of gzip, deflate, br or zstd. With any other
// it returns body itself, as it does an empty one. With [ErrTooLong] it returns
// the start of the decoded body.
func Decode(contentEncoding string, body []byte) ([]byte, error) {
	c := codingOf([]byte(strings.TrimSpace(contentEncoding)))
	if c == codingNone || len(body) == 0 {
		return body, nil
	}
	d := decoders.Get().(*decoder)
	defer decoders.Put(d)
	plain, err := d.decode(c, body)
	return bytes.Clone(plain), err
}

// decoder keeps its readers, whose windows and tables cost more to make than a
// small body does to decode. A pool shares them among connections.
type decoder struct {
	in     bytes.Reader
	limit  io.LimitedReader
	out    bytes.Buffer
	gzip   gzip.Reader
	flate  io.ReadCloser
	zlib   io.ReadCloser
	brotli *brotli.Reader
	zstd   *zstd.Decoder
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// decode returns bytes that are valid until its next call.
func (d *decoder) decode(c coding, body []byte) ([]byte, error) {
	d.in.Reset(body)
	d.out.Reset()
	reader, err := d.open(c, body)
	if err == nil {
		d.limit = io.LimitedReader{R: reader, N: MaxFetchBody + 1}
		_, err = d.out.ReadFrom(&d.limit)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("it is not in the encoding that it names: %w", err)
	case d.out.Len() > MaxFetchBody:
		return d.out.Bytes()[:MaxFetchBody], ErrTooLong
	}
	return d.out.Bytes(), nil
}

func (d *decoder) open(c coding, body []byte) (_ io.Reader, err error) {
	switch {
	case c == codingGzip:
		return &d.gzip, d.gzip.Reset(&d.in)
	case c == codingBrotli:
		if d.brotli == nil {
			d.brotli = brotli.NewReader(nil)
		}
		return d.brotli, d.brotli.Reset(&d.in)
	case c == codingZstd:
		if d.zstd == nil {
			// With a concurrency of 1 it starts no goroutine, and so needs no Close.
			d.zstd, err = zstd.NewReader(&d.in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(MaxFetchBody))
			return d.zstd, err
		}
		return d.zstd, d.zstd.Reset(&d.in)
	case !hasZlibHeader(body): // some servers send "deflate" bare
		if d.flate == nil {
			d.flate = flate.NewReader(&d.in)
		}
		return d.flate, d.flate.(flate.Resetter).Reset(&d.in, nil)
	case d.zlib == nil:
		d.zlib, err = zlib.NewReader(&d.in)
		return d.zlib, err
	}
	return d.zlib, d.zlib.(zlib.Resetter).Reset(&d.in, nil)
}

// hasZlibHeader looks for method 8 in two bytes that make a multiple of 31.
func hasZlibHeader(body []byte) bool {
	return len(body) >= 2 && body[0]&0x0f == 8 && (int(body[0])<<8|int(body[1]))%31 == 0
}
