package input

import (
	"bufio"
	"bytes"
	"io"

	"golang.org/x/text/transform"
)

// Decoded is Text's decoding, for a file too large to hold.
func Decoded(r io.Reader) io.Reader {
	return transform.NewReader(r, decoder())
}

// Lines calls each with the lines of decoded text, numbered as Text would have them, until it
// returns an error. A line is valid during the call. One of over longest bytes is given as nil.
func Lines(r io.Reader, longest int, each func(number int, line []byte) error) error {
	const lookahead = len("\r\r\n")
	scanner, overlong := bufio.NewScanner(r), false
	scanner.Buffer(make([]byte, 64<<10), longest+2*lookahead)
	scanner.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := bytes.IndexByte(data, '\n')
		if end < 0 {
			end = len(data)
		}
		if cr := bytes.IndexByte(data[:end], '\r'); cr >= 0 {
			end = cr
		}
		rest := data[end:]
		switch {
		case bytes.HasPrefix(rest, []byte("\r\r\n")):
			return end + 3, data[:end], nil
		case bytes.HasPrefix(rest, []byte("\r\n")):
			return end + 2, data[:end], nil
		case len(rest) >= lookahead || len(rest) > 0 && (atEOF || rest[0] == '\n'):
			return end + 1, data[:end], nil
		case atEOF && len(data) > 0:
			return end, data, nil
		case end > longest:
			// One byte stays, so that a line which ends the file is still given.
			overlong = true
			return end - 1, nil, nil
		}
		return 0, nil, nil
	})
	for number := 1; scanner.Scan(); number++ {
		line := bytes.TrimSuffix(bytes.TrimPrefix(scanner.Bytes(), []byte("\ufeff")), []byte("\x1a"))
		if overlong || len(line) > longest {
			line, overlong = nil, false
		}
		if err := each(number, line); err != nil {
			return err
		}
	}
	return scanner.Err()
}
